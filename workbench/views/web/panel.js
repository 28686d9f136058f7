// What the panels share: the scene that they are given, and how they wait for answers.

import { fill, h } from "./dom.js";
import { Step } from "./program.js";

const SLOW_MILLISECONDS = 200; // A quicker answer shows no sign of waiting, which would flicker.

/** Two moments of one viewer's program: `before`, and `after`, which is the one on show.
 *
 * In a lowering it also has a `place`: the stage, and the rewrite or null. */
export class Scene {
  isComparison = false;

  /** @param {import("./links.js").AnyLink} link
   * @param {number} side
   * @param {Moment} before
   * @param {Moment} after
   * @param {Place} [place] */
  constructor(link, side, before, after, place) {
    this.link = link;
    this.side = side;
    this.before = before;
    this.after = after;
    this.place = place;
    this.outline = link.content.outlines[side];
  }

  get progress() {
    return this.link.progress[this.side];
  }

  /** Whether this is the step at which the values first went wrong. */
  get isBlamed() {
    const { culprit } = this.progress;
    return culprit?.stage === this.place.stage && culprit.rewrite === this.place.rewrite;
  }

  /** The moment whose program is run. A saved page has run only the end of each pass. */
  get run() {
    return this.link.isLive ? this.after : this.outline.stages[this.place.stage].end;
  }

  /** Words for a panel that shows `moment`, if that is later than the step. */
  note(moment) {
    return moment !== this.after && h("span.faint", "At the end of this pass");
  }

  /** A function that asks one question, until `signal` is aborted.
   * @returns {Ask} */
  asker(signal) {
    return async (...question) => (await this.link.ask([[this.side, ...question]], signal))[0];
  }

  /** @param {Command} command */
  command(command) {
    return this.link.command([this.side, ...command]);
  }

  /** Its three questions go in a single message. */
  async step(signal) {
    const { side, before, after } = this;
    const questions = [
      [side, "program", before],
      [side, "program", after],
      [side, "change", before, after],
    ];
    const [old, now, runs] = await this.link.ask(questions, signal);
    return new Step(old, now, runs);
  }
}

/** The op, and perhaps the value, that the reader has picked. It sends the event "change". */
export class Selection extends EventTarget {
  /** @type {OpId | null} */ op = null;
  /** @type {ValueId | null} */ value = null;

  set(op = null, value = null) {
    this.op = op;
    this.value = value;
    this.dispatchEvent(new Event("change"));
  }
}

/** A subclass fills `tools` and `body` in `draw`, and may say what it is `waitingFor`. */
export class Panel {
  waitingFor = "Waiting for the kernel…";
  tools = h(".tools");
  body = h(".body");
  #notice = h(".notice", { role: "status" });
  #work = new AbortController();

  constructor(name, selection = new Selection()) {
    this.name = name;
    this.selection = selection;
    this.element = h(`.panel.${name}-panel`, this.tools, this.body, this.#notice);
    selection.addEventListener("change", () => this.isShown && this.selected());
  }

  /** @param {Scene} scene */
  show(scene) {
    this.scene = scene;
    this.isShown = true;
    return this.refresh();
  }

  hide() {
    this.isShown = false;
    this.#work.abort();
  }

  /** Draws again. Whatever the last drawing was still waiting for is given up. */
  async refresh() {
    this.#work.abort();
    const { signal } = (this.#work = new AbortController());
    const waiting = () => signal.aborted || this.#say("waiting", h("progress"), this.waitingFor);
    const timer = setTimeout(waiting, SLOW_MILLISECONDS);
    this.element.ariaBusy = true;
    try {
      await this.draw(this.scene.asker(signal), signal);
      if (!signal.aborted) this.#say("");
    } catch (problem) {
      if (!signal.aborted) this.#say("failed", h("pre", problem.message));
    } finally {
      clearTimeout(timer);
      if (!signal.aborted) this.element.ariaBusy = false;
    }
  }

  /** Shows that some work is under way, and then its problem, if it has one. */
  async waitFor(work, words) {
    this.#say("waiting", h("progress"), words);
    await work.then(
      () => this.#say(""),
      (problem) => this.#say("failed", h("pre", problem.message)),
    );
  }

  #say(state, ...words) {
    this.element.dataset.state = state;
    fill(this.#notice, words);
  }

  /** @param {Ask} _ask
   * @param {AbortSignal} _signal */
  draw(_ask, _signal) {}

  /** The selection has changed. */
  selected() {}

  /** More stages have been measured. */
  measured() {}
}
