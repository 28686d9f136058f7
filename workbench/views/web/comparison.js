// Two lowerings of one program: a timeline for each, and their chosen stages side by side.

import { CostPanel } from "./cost.js";
import { fill, h, handleKeys } from "./dom.js";
import { GraphPanel } from "./graph.js";
import { Scene } from "./panel.js";
import { Step } from "./program.js";
import { Tabs } from "./tabs.js";
import { TextPanel } from "./text.js";
import { Timeline, longestTime } from "./timeline.js";
import { duration, markOf, speedAgainst, verdictOf } from "./words.js";
import { WorkPanel } from "./work.js";

/** A scene whose "step" goes from the left stage to the right one. */
class Between extends Scene {
  isComparison = true;

  /** @param {Scene[]} sides */
  constructor(sides) {
    super(sides[0].link, 0, sides[0].after, sides[1].after);
    this.sides = sides;
  }

  /** A long constant may be on either side.
   * @returns {Ask} */
  asker(signal) {
    const [left, right] = this.sides.map((side) => side.asker(signal));
    return (kind, ...details) => left(kind, ...details).catch(() => right(kind, ...details));
  }

  async step(signal) {
    const { before, after } = this;
    const [left, right] = this.sides.map((side) => side.asker(signal));
    const [old, now, runs] = await Promise.all([
      left("program", before),
      right("program", after),
      left("between", before, after),
    ]);
    return new Step(old, now, runs);
  }
}

/** Two panels of a kind, which act as one. */
class Pair {
  constructor(Kind) {
    this.panels = [new Kind(), new Kind()];
    this.element = h(
      ".pair",
      this.panels.map((panel) => panel.element),
    );
  }

  show({ sides }) {
    return Promise.all(this.panels.map((panel, n) => panel.show(sides[n])));
  }

  hide() {
    this.panels.forEach((panel) => panel.hide());
  }

  measured() {
    this.panels.forEach((panel) => panel.measured());
  }
}

export class Comparison {
  #tab = "ir";
  #outcome = h("p.outcome", { role: "status" });

  /** @param {import("./links.js").AnyLink} link */
  constructor(link) {
    this.link = link;
    const { outlines, titles } = link.content;
    this.stages = outlines.map(({ stages }) => stages.length - 1);
    this.timelines = titles.map(
      (title, side) => new Timeline(title, (stage) => this.#go(side, stage)),
    );
    this.tabs = new Tabs(
      {
        ir: ["IR", new TextPanel(undefined, { layout: "split" })],
        graph: ["Graph", new Pair(GraphPanel)],
        work: ["Work", new Pair(WorkPanel)],
        cost: ["Cost", new Pair(CostPanel)],
      },
      (tab) => {
        this.#tab = tab;
        this.draw();
      },
    );
    const sides = this.timelines.map(({ element }, side) =>
      h(".side", h("h3.clipped", { title: titles[side] }, titles[side]), element),
    );
    this.element = h(
      ".view.comparison",
      { tabindex: 0, role: "group", "aria-label": "Comparison" },
      h(".pair", sides),
      this.#outcome,
      this.tabs.row,
      this.tabs.page,
    );
    handleKeys(this.element, this.tabs.keys);
    link.addEventListener("progress", () => {
      this.#drawProgress();
      this.tabs.panel.measured();
    });
  }

  #go(side, stage) {
    this.stages[side] = stage;
    this.draw();
  }

  draw() {
    const sides = this.stages.map((stage, side) => {
      const { end } = this.link.content.outlines[side].stages[stage];
      return new Scene(this.link, side, end, end, { stage, rewrite: null });
    });
    this.#drawProgress();
    return this.tabs.show(this.#tab, new Between(sides));
  }

  #drawProgress() {
    const { content, progress } = this.link;
    const longest = longestTime(progress);
    this.timelines.forEach((timeline, side) =>
      timeline.draw(content.outlines[side], progress[side], this.stages[side], longest),
    );
    const [left, right] = this.stages.map((stage, side) => progress[side].stages[stage]);
    const problem = progress.find((each) => each.problem)?.problem;
    if (problem) return fill(this.#outcome, h("span.complaint", `It cannot be run: ${problem}`));
    if (!left || !right) return fill(this.#outcome, h("span.faint", "Compiling and timing…"));
    const summary = (stage) =>
      `${stage.median ? duration(stage.median) : "not run"} (${markOf(stage)} ${verdictOf(stage)})`;
    const speed =
      left.median &&
      right.median &&
      h(
        "b",
        `The right is ${speedAgainst(right.median, { median: left.median, name: "the left" })}. `,
      );
    fill(this.#outcome, speed, `${summary(left)} on the left, and ${summary(right)} on the right.`);
  }
}
