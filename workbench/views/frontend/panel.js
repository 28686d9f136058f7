// What the panels share: the scene that they are given, and how they wait for answers.

import { fill, h } from "./dom.js";
import { Step } from "./program.js";

const SLOW_MILLISECONDS = 200; // A quicker answer shows no sign of waiting, which would flicker.

/** Two moments of one viewer's program: `before`, and `after`, which is the one on show.
 *
 * In a lowering it also has a `place`: the stage, and the rewrite or null. */
export class Scene {
  constructor(link, side, before, after, place) {
    Object.assign(this, { link, side, before, after, place });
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

  /** A function that asks one question. Its `all` asks several, in a single message. */
  asker(signal) {
    const all = (...questions) =>
      this.link.ask(
        questions.map((each) => [this.side, ...each]),
        signal,
      );
    return Object.assign(async (...question) => (await all(question))[0], { all });
  }

  command(...question) {
    return this.link.command([this.side, ...question]);
  }

  async step(ask) {
    const { before, after } = this;
    return new Step(
      ...(await ask.all(["program", before], ["program", after], ["change", before, after])),
    );
  }
}

/** The op, and perhaps the value, that the reader has picked. It sends the event "change". */
export class Selection extends EventTarget {
  set(op = null, value = null) {
    Object.assign(this, { op, value });
    this.dispatchEvent(new Event("change"));
  }
}

/** A subclass fills `tools` and `body` in `draw(ask)`, and may say what it is `waitingFor`. */
export class Panel {
  waitingFor = "Waiting for the kernel…";
  tools = h(".tools");
  body = h(".body");
  #notice = h(".notice", { role: "status" });
  #work = new AbortController();

  constructor(name, selection = new Selection()) {
    Object.assign(this, { name, selection });
    this.element = h(`.panel.${name}-panel`, this.tools, this.body, this.#notice);
    selection.addEventListener("change", () => this.isShown && this.selected());
  }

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
      await this.draw(this.scene.asker(signal));
      if (!signal.aborted) this.#say("");
    } catch (problem) {
      if (!signal.aborted) this.#say("failed", h("pre", problem.message));
    } finally {
      clearTimeout(timer);
      if (!signal.aborted) this.element.ariaBusy = false;
    }
  }

  #say(state, ...words) {
    this.element.dataset.state = state;
    fill(this.#notice, words);
  }

  /** The selection has changed. */
  selected() {}

  /** More stages have been measured. */
  measured() {}
}
