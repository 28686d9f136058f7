// The work of a loop nest, step by step, from a trace that `views/work.py` made.

import { clamp, fill, h, iconButton, menu, scroller } from "./dom.js";
import { Footprint } from "./footprint.js";
import { Panel } from "./panel.js";
import { Program } from "./program.js";
import { counted } from "./words.js";

const MAX_ARRAYS = 4; // With more, only those that the step touches are drawn.
const PLAY_SECONDS = 12; // For a whole trace, unless a step would then last longer than this:
const LONGEST_STEP_MILLISECONDS = 500;

export class WorkPanel extends Panel {
  waitingFor = "Tracing a run in the interpreter…";
  #at = 0;
  #timer = null;
  #nests = h("span.tools");
  #buttons = h("span.cluster");
  #slider = h("input.gap", { type: "range", min: 0, "aria-label": "Step of the trace" });

  constructor(selection, { nest = null } = {}) {
    super("work", selection);
    this.nest = nest;
    this.tools.append(this.#nests, this.#buttons, this.#slider);
    this.body.tabIndex = 0;
    this.#slider.addEventListener("input", () => this.#go(Number(this.#slider.value)));
    let width = 0;
    new ResizeObserver(() => {
      if (this.trace && width !== this.element.clientWidth) this.#go(this.#at);
      width = this.element.clientWidth;
    }).observe(this.element);
  }

  hide() {
    this.#pause();
    super.hide();
  }

  /** @param {Ask} ask */
  async draw(ask) {
    this.#pause();
    const { nests, main } = await ask("nests", this.scene.run);
    const ids = nests.map(([id]) => id);
    const nest = [this.nest, await this.#nestOfSelection(ask, ids), main].find((id) =>
      ids.includes(id),
    );
    const choose = (id) => {
      this.nest = id;
      this.refresh();
    };
    fill(
      this.#nests,
      nests.length > 1 && menu("Loop nest", nests, nest, choose),
      this.scene.note(this.scene.run),
    );
    this.trace = await ask("trace", this.scene.run, nest);
    this.length = ("phases" in this.trace ? this.trace.phases : this.trace.steps).length;
    this.#slider.max = Math.max(0, this.length - 1);
    if ("phases" in this.trace) return this.#go(0);
    const { trace } = this;
    const size = ({ sheet }) => sheet[0] * sheet[1];
    const arrays = trace.arrays
      .filter((array) => size(array) > 1)
      .sort((a, b) => size(b) - size(a));
    this.footprints = arrays.map((array) => new Footprint(trace, array));
    this.#go(0);
  }

  /** @param {Ask} ask */
  async #nestOfSelection(ask, ids) {
    if (this.selection.op == null) return;
    let op = Program.of(await ask("program", this.scene.run)).ops.get(this.selection.op);
    while (op && !ids.includes(op.id)) op = op.outer;
    return op?.id;
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = null;
  }

  #playOrPause() {
    const last = this.length - 1;
    if (this.#timer) {
      this.#pause();
      return this.#go(this.#at);
    }
    const advance = () => {
      if (this.#at + 1 >= last || !this.element.isConnected) this.#pause();
      this.#go(this.#at + 1);
    };
    this.#timer = setInterval(
      advance,
      clamp((PLAY_SECONDS * 1000) / last, 60, LONGEST_STEP_MILLISECONDS),
    );
    this.#go(this.#at < last ? this.#at : 0);
  }

  #go(number) {
    const at = (this.#at = this.#slider.value = clamp(number, 0, this.length - 1));
    this.#drawButtons();
    if ("phases" in this.trace) return fill(this.body, phase(this.trace, at));
    const { steps, complete } = this.trace;
    if (!steps.length) return fill(this.body, h("p.faint", "This touches no array."));
    const step = steps[at];
    const touched = new Set(step.accesses.map((access) => access.array));
    const isFew = this.footprints.length <= MAX_ARRAYS;
    const shown = this.footprints.filter(({ array }) => isFew || touched.has(array.number));
    const [first, ...others] = shown.map((each) =>
      each.draw(at, Math.max(200, this.element.clientWidth - 44)),
    );
    const ops = [...Map.groupBy(step.accesses, (access) => access.op).keys()].join(", ");
    const where = [step.thread !== null && `thread ${step.thread}`, step.counters, ops].filter(
      Boolean,
    );
    fill(
      this.body,
      h(
        "p.caption",
        h("b", `Step ${at + 1} of ${complete ? "" : "the first "}${steps.length}`),
        " ",
        h("code", where.join(" · ")),
      ),
      first,
      lanes(step),
      step.held.length > 0 && held(step.held),
      others,
      h("p.faint", legend(this.trace)),
    );
  }

  /** The buttons stay while it plays, since one that is replaced in mid-click loses the click. */
  #drawButtons() {
    if (this.wasPlaying === Boolean(this.#timer)) return;
    this.wasPlaying = Boolean(this.#timer);
    const [symbol, words] = this.#timer ? ["❚❚", "Pause the trace"] : ["▷", "Play the trace"];
    fill(
      this.#buttons,
      iconButton("‹", "Earlier step", () => this.#go(this.#at - 1)),
      iconButton("›", "Later step", () => this.#go(this.#at + 1)),
      iconButton(symbol, words, () => this.#playOrPause(), { "data-key": "play" }),
    );
  }
}

/** What the threads of a launch touch between two barriers. Python has drawn it.
 * @param {LaunchTrace} trace */
function phase({ phases, complete, title, counts, problem }, at) {
  const picture = scroller("The threads");
  picture.classList.add("phase");
  picture.innerHTML = phases[at] ?? "It touches no memory.";
  const number = `Phase ${at + 1} of ${complete ? "" : "the first "}${phases.length}`;
  const figures = counts.map(([name, count]) => h("span", h("b", count), ` ${name}`));
  return [
    problem && h("p.complaint", `✗ ${problem}`),
    h("p.caption", h("b", phases.length > 0 && number), ` ${title}. A barrier ends each phase.`),
    picture,
    figures.length > 0 && h("p.counts", "In the whole launch:", figures),
    h(
      "p.faint",
      "A number is a thread, a colour its subgroup, and + stands for more threads. ",
      "In global memory a line is one transaction; in workgroup memory a column is one bank.",
    ),
  ];
}

/** The lanes of the step's first vector, or of its first that has some masked.
 * @param {{accesses: Access[]}} step */
function lanes({ accesses }) {
  const vectors = accesses.filter((access) => access.lanes);
  const access = vectors.find((each) => each.lanes.join("").includes("0")) ?? vectors[0];
  if (!access) return null;
  const all = access.lanes.join("");
  const off = all.replaceAll("1", "").length;
  const lane = (bit) => (bit === "1" ? h("span.on") : h("span.off", "×"));
  return h(
    "figure.lanes",
    h(
      "h4",
      counted(all.length, "lane"),
      h("span.faint", off ? ` of which ${off} masked (×)` : " none masked"),
    ),
    off > 0 && access.lanes.map((row) => h("div", [...row].map(lane))),
  );
}

function held(values) {
  const rows = values.flatMap(({ name, rows }) =>
    rows.map((row, n) =>
      h(
        "tr",
        !n && h("th", { scope: "row", rowspan: rows.length }, name),
        row.map((text) => h("td", text)),
      ),
    ),
  );
  const title = values[0].role === "carried" ? "Accumulator" : "Result";
  return h(
    "figure.held",
    h("h4", title, h("span.faint", " after this step")),
    scroller("Its lanes", h("table.numbers", rows)),
  );
}

/** @param {Trace} trace */
function legend({ shares, tiles }) {
  const ranges = shares.slice(1).map((end, n) => `thread ${n} has ${shares[n]} to ${end - 1}`);
  return [
    "A number is the step that touches a box, and this step's boxes have a heavy outline. ",
    tiles.length > 0 && "The dashed outline is its tile. ",
    ranges.length > 0 && `Of the parallel iterations, ${ranges.join(", ")}.`,
  ];
}
