import assert from "node:assert/strict";
import { beforeEach, mock, test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { KernelLink } from "../../../workbench/views/web/links.js";

/** A link to a widget's model, whose kernel answers only when it is told to. */
function connect(answers = {}, progress = []) {
  const [listeners, sent, content] = [{}, [], { version: 1, answers }];
  const link = new KernelLink({
    get: (name) => ({ content, progress })[name],
    on: (event, listener) => (listeners[event] = listener),
    send: (message) => sent.push(message),
  });
  const reply = ({ id }, ...values) =>
    listeners["msg:custom"]({ id }, [new TextEncoder().encode(JSON.stringify(values))]);
  return { link, sent, reply, listeners, content };
}

beforeEach(() => {
  mock.timers.reset();
  mock.timers.enable({ apis: ["setTimeout"] });
});

function waitSeconds(seconds) {
  for (let n = 0; n < 100 * seconds; n++) mock.timers.tick(10);
}

const [FIRST, SECOND] = [0, 1].map((moment) => [0, "program", moment]);

test("only what is not known yet is asked for, and only once", async () => {
  const { link, sent, reply } = connect({ [JSON.stringify(FIRST)]: "first" });
  const asked = link.ask([FIRST, SECOND, SECOND]);
  assert.deepEqual(sent[0].questions, [SECOND]);
  reply(sent[0], "second");
  assert.deepEqual(await asked, ["first", "second", "second"]);
  assert.deepEqual([await link.ask([SECOND]), sent.length], [["second"], 1]);
});

test("an answer that comes after a knob was turned is not kept", async () => {
  const { link, sent, reply, content } = connect();
  const asked = link.ask([FIRST]);
  content.version++;
  reply(sent[0], "of the old lowering");
  await asked;
  link.ask([FIRST]);
  assert.equal(sent.length, 2);
});

test("a command waits for the one before, even if that fails", async () => {
  const { link, sent, listeners } = connect();
  const first = link.command([0, "set_threads", "x"]);
  link.command([0, "set_threads", "2"]);
  await turn();
  assert.equal(sent.length, 1);
  listeners["msg:custom"]({ id: sent[0].id, problem: "no number" });
  await assert.rejects(first, /no number/);
  await turn();
  assert.deepEqual(sent[1].questions, [[0, "set_threads", "2"]]);
});

test("a question that is given up is cancelled in the kernel", async () => {
  const [{ link, sent }, work] = [connect(), new AbortController()];
  const asked = link.ask([FIRST], work.signal);
  work.abort();
  await assert.rejects(asked, { name: "AbortError" });
  assert.deepEqual([sent[1].cancel, sent[1].waiting], [sent[0].id, []]);
});

test("when the kernel goes, every question fails with advice", async () => {
  const { link, listeners } = connect();
  const asked = link.ask([FIRST]);
  listeners["comm:close"]();
  await assert.rejects(asked, /Run the cell again/);
  await assert.rejects(link.ask([SECOND]), /Run the cell again/);
});

test("a silent kernel is nudged, one nudge at a time, until it has answered", () => {
  const { link, sent, reply } = connect();
  link.ask([FIRST]);
  waitSeconds(5);
  assert.deepEqual([sent.length, sent[1].waiting], [2, [sent[0].id]]);
  reply({ id: sent[1].nudge });
  waitSeconds(1);
  reply(sent[0], "first");
  reply({ id: sent[2].nudge });
  waitSeconds(5);
  assert.equal(sent.length, 3);
});

test("it is nudged while it measures, and after a change that has not arrived", () => {
  const progress = [{ over: false }];
  const { link, sent, reply, listeners } = connect({}, progress);
  link.drawn();
  waitSeconds(1);
  progress[0].over = true;
  reply({ id: sent[1].nudge });
  waitSeconds(5);
  link.ask([[0, "undo_inputs"]]);
  listeners["msg:custom"]({ id: sent[2].id, version: 2 }, [new TextEncoder().encode("[null]")]);
  waitSeconds(1);
  assert.deepEqual([sent.length, sent[3].version], [4, 1]);
});
