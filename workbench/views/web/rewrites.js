// What a pass did and what it declined to do, pattern by pattern.

import { button, fill, h } from "./dom.js";
import { History } from "./history.js";
import { highlight } from "./listing.js";
import { Panel } from "./panel.js";
import { counted, firstParagraph, laterParagraphs, prose } from "./words.js";

const MAX_LINKS = 40;
const MAX_REFUSALS = 200;

export class RewritesPanel extends Panel {
  constructor(selection, go) {
    super("rewrites", selection);
    this.go = go;
  }

  /** @param {Ask} ask */
  async draw(ask) {
    const { place, outline } = this.scene;
    const stage = outline.stages[place.stage];
    if (!place.stage)
      return fill(this.body, h("p.faint", "This is the input: no pass has run yet."));
    const refusals = (await History.of(this.scene, ask)).refusalsIn(place.stage);
    const numbered = stage.rewrites.map(([pattern, op], rewrite) => ({ pattern, op, rewrite }));
    const applied = [...Map.groupBy(numbered, ({ pattern }) => outline.patterns[pattern])];
    const groups = Map.groupBy(refusals, (r) => [r.pattern, r.life.name, r.reason].join());
    const [near, far] = [false, true].map((skips) =>
      [...groups.values()].filter(([first]) => first.isSkip === skips),
    );
    fill(
      this.body,
      laterParagraphs(stage.doc),
      this.#source(null, "Show the pass's source"),
      h("h4", "Rewrote"),
      applied.length ? applied.map((pair) => this.#applied(...pair)) : h("p.faint", "Nothing."),
      h("h4", "Declined"),
      near.length ? this.#listed(near) : h("p.faint", far.length ? "No near miss." : "Nothing."),
      far.length > 0 &&
        h("details.skipped", h("summary", "Ops that a pattern is not for"), this.#listed(far)),
    );
  }

  #listed(declined) {
    const items = declined.slice(0, MAX_REFUSALS).map((same) => this.#declined(same));
    const more = declined.length - MAX_REFUSALS;
    return h(
      "div",
      h("ul", items),
      more > 0 && h("p.faint", `And ${more} more. Pick an op to see its own.`),
    );
  }

  #applied({ name, doc }, uses) {
    const links = uses.slice(0, MAX_LINKS).map(({ op, rewrite }) =>
      button(`${rewrite}. ${op}`, () => this.go({ rewrite, tab: "ir" }), {
        class: "chip",
        "aria-current": rewrite === this.scene.place.rewrite,
      }),
    );
    return h(
      ".card",
      h(
        "p",
        h("code.pattern", name),
        h("span.faint", ` ${counted(uses.length, "time")}. `),
        firstParagraph(doc),
      ),
      laterParagraphs(doc),
      h(
        ".chips",
        links,
        uses.length > MAX_LINKS && h("span.faint", `and ${uses.length - MAX_LINKS} more`),
      ),
      this.#source(name),
    );
  }

  /** A fold with the Python of a pattern, or of the pass. It is fetched once the fold is opened. */
  #source(pattern, label = "Show source") {
    const { link, place } = this.scene;
    const [ask, contents] = [this.scene.asker(), h("div", h("progress"))];
    const load = async () => {
      const source = await ask("source", place.stage, pattern);
      fill(contents, h("p.faint", source.place), h("pre", pythonLines(source.lines)));
    };
    const ontoggle = () => load().catch(({ message }) => fill(contents, h("p.faint", message)));
    return link.isLive && h("details.python-source", { ontoggle }, h("summary", label), contents);
  }

  #declined(same) {
    const { life, pattern, reason } = same[0];
    const visit = () => {
      this.selection.set(life.id);
      this.go({ rewrite: null, tab: "ir" });
    };
    const op = button(life.name, visit, { class: "link op" });
    return h(
      "li",
      h("code.pattern", pattern),
      " on ",
      op,
      same.length > 1 && ` (${same.length} times)`,
      ": ",
      prose(reason),
      this.#source(pattern),
    );
  }
}

/** A docstring is prose, in which `and` and `for` are no keywords. */
function pythonLines(lines) {
  let quotes = 0;
  return lines.map((line) => {
    const isProse = quotes % 2 === 1 || line.includes('"""');
    quotes += line.split('"""').length - 1;
    return isProse ? h("span.code.comment", line || " ") : highlight(line || " ", "Python");
  });
}
