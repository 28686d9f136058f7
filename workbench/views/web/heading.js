// What the current step is: its pass or its pattern, in a sentence, and how its result stands.

import { button, fill, h } from "./dom.js";
import { MARKS, counted, firstParagraph, speedAgainst, timeWithSpread } from "./words.js";

const BY_DIFFERENCES = "it agrees with differences"; // As `check/checker.py` says of a gradient.
const VERDICTS = { identical: "Identical result", rounding: "Differs by rounding", wrong: "Wrong" };

/** @param {import("./panel.js").Scene} scene */
function offerToCheck(scene) {
  if (!scene.link.isLive) return h("span.faint", "This model was saved without being checked.");
  const start = () => scene.asker()("measure");
  return [
    h("span.faint", "A whole model takes minutes to check. Cut out a layer in the graph, or"),
    button("check every stage", start, { class: "link" }),
  ];
}

export class Heading {
  #title = h("h3");
  #sentence = h("p.sentence");
  #status = h("p.status");
  #slider = h("input", { type: "range", min: 0, "aria-label": "Rewrite" });

  constructor(go, showCulprit) {
    this.showCulprit = showCulprit;
    const words = h(
      "div",
      { "aria-live": "polite" },
      h(".title", this.#title, this.#slider),
      this.#sentence,
    );
    this.element = h(".heading", words, this.#status);
    this.#slider.addEventListener("input", () => go({ rewrite: Number(this.#slider.value) }));
  }

  /** @param {import("./panel.js").Scene} scene */
  draw({ outline, place }) {
    const stage = outline.stages[place.stage];
    const count = stage.rewrites.length;
    this.#slider.hidden = place.rewrite === null || count < 2;
    if (place.rewrite === null) {
      const did = count ? counted(count, "rewrite") : "changed nothing";
      const options = stage.spelling.slice(stage.name.length);
      fill(
        this.#title,
        `${place.stage}. ${stage.name}`,
        h("span.faint", options, place.stage > 0 && ` · ${did}`),
      );
      return fill(this.#sentence, firstParagraph(stage.doc));
    }
    const [pattern, op] = stage.rewrites[place.rewrite];
    const { name, doc } = outline.patterns[pattern];
    Object.assign(this.#slider, { max: count - 1, value: place.rewrite });
    const among = count > 1 ? ` of ${count}, counted from 0` : ", the only one";
    fill(this.#title, name, h("span.faint", ` on ${op} · rewrite ${place.rewrite}${among}`));
    fill(
      this.#sentence,
      doc ? firstParagraph(doc) : "This pattern has no docstring to say what it does.",
    );
  }

  /** @param {import("./panel.js").Scene} scene */
  drawStatus(scene) {
    const { outline, place, progress, isBlamed } = scene;
    const { culprit, problem, numpy } = progress;
    if (progress.held) return fill(this.#status, offerToCheck(scene));
    const measured = progress.stages[place.stage] ?? progress.previews[place.stage];
    const isSeeking = measured?.verdict === "wrong" && !progress.over;
    const blame =
      culprit &&
      !isBlamed &&
      button(`✗ ${outline.stages[culprit.stage].name} is wrong: see why`, this.showCulprit, {
        class: "link alarm",
      });
    if (isBlamed) {
      const what =
        culprit.rewrite === null
          ? "The IR is right, but its kernel is wrong"
          : "This rewrite broke the program";
      return fill(this.#status, h("span.complaint", h("b", `✗ ${what}: `), culprit.detail));
    }
    if (!measured)
      return fill(
        this.#status,
        problem
          ? h("span.complaint", `It cannot be run: ${problem.split("\n")[0]}`)
          : h("span.faint", "Compiling and timing…"),
        !problem &&
          !progress.stages.length &&
          h(
            "span.late",
            "This is slow. If the program never ends, mend it and run the cell again.",
          ),
      );
    const detail = measured.detail.replace(/^differs /, "");
    const verdict = h(
      `span.${measured.verdict}`,
      h(
        "b",
        `${MARKS[measured.verdict]} ${measured.detail === BY_DIFFERENCES ? "Agrees with differences" : VERDICTS[measured.verdict]}`,
      ),
      detail && ` (${detail})`,
      measured.verdict !== "wrong" && ` on ${counted(measured.trials, "set")} of inputs`,
    );
    const doubt =
      measured.undecided > 0 &&
      h(
        "span.undecided",
        h("b", `? ${counted(measured.undecided, "element")} undecided`),
        `: ${measured.doubt}`,
      );
    const isPartway = place.rewrite !== null;
    const isAlike = !isPartway && !outline.stages[place.stage].ownResults;
    const speed = numpy && isAlike && `, ${speedAgainst(measured.median, numpy)}`;
    const where = outline.device?.includes("software") && " on a software GPU";
    const time = measured.median && h("span", h("b", timeWithSpread(measured)), where, speed);
    fill(
      this.#status,
      h("span", isPartway && h("span.faint", "Whole pass: "), verdict),
      doubt,
      time,
      measured.refusal &&
        h("span.undecided", `Judged on the CPU. On the GPU, ${measured.refusal}.`),
      isSeeking && h("span.faint", "Looking for the cause…"),
      blame,
    );
  }
}
