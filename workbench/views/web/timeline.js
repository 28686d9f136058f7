// The list of stages, which is also the chart of their times.

import { button, fill, h, scrollWithin } from "./dom.js";
import { counted, duration, markOf, timeWithSpread, verdictOf } from "./words.js";

/** The longest time in some progress reports, which a full bar stands for. */
export function longestTime(reports) {
  const timings = reports.flatMap(({ stages, previews, numpy }) => [
    ...stages,
    ...Object.values(previews),
    numpy,
  ]);
  return Math.max(0, ...timings.map((timing) => timing?.median ?? 0));
}

/** A bar for the median, and a whisker over the middle half of the samples. */
export function bar({ median, spread = 0 }, longest) {
  const share = (seconds) => `${Math.min(100, (100 * seconds) / longest)}%`;
  const whisker = `left: ${share(Math.max(0, median - spread / 2))}; width: ${share(spread)}`;
  return h(
    "span.bar",
    h("span.median", { style: `width: ${share(median)}` }),
    spread > 0 && h("span.whisker", { style: whisker }),
  );
}

export class Timeline {
  #list = h("ol.stages");
  #foot = h(".foot");

  /** A click on stage n calls `choose(n)`. */
  constructor(label, choose) {
    this.choose = choose;
    this.element = h("nav.timeline", { "aria-label": label }, this.#list, this.#foot);
  }

  /** The buttons are kept, since one that is replaced in mid-click loses the click.
   * @param {Outline} outline
   * @param {Progress} progress */
  draw({ stages, device }, progress, current, longest = longestTime([progress])) {
    if (this.stages !== stages) {
      this.stages = stages;
      this.progress = null;
      this.buttons = stages.map((_, n) => button("", () => this.choose(n), { "data-key": n }));
      fill(
        this.#list,
        this.buttons.map((each) => h("li", each)),
      );
    }
    if (this.progress !== progress || this.longest !== longest) {
      this.progress = progress;
      this.longest = longest;
      stages.forEach((stage, n) =>
        this.#drawStage(stage, n, progress.stages[n] ?? progress.previews[n], longest),
      );
      fill(this.#foot, foot(progress, stages.length, longest), device && h("p.faint", device));
    }
    this.buttons.forEach((each, n) => (each.ariaCurrent = n === current ? "step" : null));
    const state = `${current} ${progress.over}`; // The finished foot is taller.
    if (this.state !== state) {
      requestAnimationFrame(() => scrollWithin(this.#list, this.buttons[current]));
    }
    this.state = state;
  }

  #drawStage({ name, rewrites }, n, measured, longest) {
    const isIdle = n > 0 && !rewrites.length;
    const isWrong = measured?.verdict === "wrong";
    const element = this.buttons[n];
    const result = [measured?.median && timeWithSpread(measured), measured && verdictOf(measured)];
    const facts = [
      ...(isWrong ? result.toReversed() : result), // What shows comes first, for voice control.
      n > 0 && (isIdle ? "changed nothing" : counted(rewrites.length, "rewrite")),
    ];
    element.className = `stage ${isIdle ? "idle" : ""} ${isWrong ? "wrong" : ""}`;
    element.ariaLabel = element.title = `${name}: ${facts.filter(Boolean).join(", ")}`;
    const time = isWrong ? "wrong" : measured?.median && duration(measured.median);
    fill(
      element,
      h("span.dot", isIdle ? "○" : "●"),
      h("span.name", name),
      " ",
      measured &&
        !isIdle && [
          h("span.time", time),
          h("span.verdict", markOf(measured)),
          measured.median && bar(measured, longest),
        ],
    );
  }
}

/** @param {Progress} progress */
function foot({ stages, over, held, problem, numpy }, count, longest) {
  if (problem || held) return h("p.faint", held ? "Not checked." : "Not run.");
  if (!over) {
    const words =
      stages.length < count
        ? `Compiling and timing: ${stages.length} of ${count}`
        : "Checking the results…";
    return h("p.measuring", h("progress", { max: count + 1, value: stages.length }), words);
  }
  return [
    h(
      ".stage.numpy",
      { title: `${numpy.name}: ${timeWithSpread(numpy)}` },
      h("span.dot"),
      h("span.name", numpy.name),
      h("span.time", duration(numpy.median)),
      h("span.verdict"),
      bar(numpy, longest),
    ),
    h("p.faint.key", "=\u00a0identical \u00a0≈\u00a0rounding \u00a0✗\u00a0wrong"),
    stages.some(({ undecided }) => undecided) && h("p.faint.key", "? some elements undecided"),
  ];
}
