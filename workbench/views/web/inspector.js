// All about the selected op: where it came from, what it becomes, and who declined it.

import { button, fill, h, iconButton } from "./dom.js";
import { cutButton } from "./extras.js";
import { History } from "./history.js";
import { Panel } from "./panel.js";
import { Program } from "./program.js";
import { counted, prose } from "./words.js";

const MAX_KINDS = 8;

export class Inspector extends Panel {
  /** `go(place)` moves the explorer. */
  constructor(selection, go) {
    super("inspector", selection);
    this.go = go;
  }

  /** @param {Ask} ask */
  async draw(ask) {
    const [history, ...versions] = await Promise.all([
      History.of(this.scene, ask),
      ask("program", this.scene.after),
      ask("program", this.scene.before),
    ]);
    this.history = history;
    const life = history.ops.get(this.selection.op);
    if (life !== this.life) this.body.scrollTop = 0;
    this.life = life;
    const program = versions.map(Program.of).find((each) => each.ops.has(life.id));
    const op = program?.ops.get(life.id);
    const value = this.selection.value ?? op?.results[0];
    const origin = history.ancestors(life).at(-1) ?? life;
    const hasValue = Program.of(versions[0]).values[value] !== undefined;
    fill(
      this.tools,
      h("code.keyword", life.name),
      h(
        "span.faint.clipped",
        op ? prose(program.meanings[life.name]) : "It is not in this version.",
      ),
      h("span.gap"),
      origin.born === 0 && origin.types && cutButton(this, `Cut out ${origin.name}`, origin.id),
      hasValue && button(`Show ${program.values[value][0]}`, () => this.go({ tab: "values" })),
      iconButton("×", "Close", () => this.selection.set()),
    );
    fill(
      this.body,
      section("Where from?", this.#origins(life)),
      h(
        ".sections",
        section("What does it become?", this.#fate(life)),
        section("Why not?", this.#refusals(life)),
      ),
    );
  }

  /** Goes to the step that led to a moment, and picks an op that it made or removed. */
  #visit(moment, life) {
    this.go(this.history.rewriteTo(moment).place);
    this.selection.set(life.id);
  }

  /** A link to an op, at the step that made it. */
  #opLink(life, count = 1) {
    const visit = () => this.#visit(life.born, life);
    const label = count > 1 ? `${life.name} ×${count}` : life.name;
    return button(label, visit, { class: "link op", title: life.types });
  }

  #opLinks(lives) {
    const kinds = [...Map.groupBy(lives, (life) => life.name).values()];
    const links = kinds
      .slice(0, MAX_KINDS)
      .map((group) => [this.#opLink(group[0], group.length), " "]);
    return [links, kinds.length > MAX_KINDS && `and ${kinds.length - MAX_KINDS} more kinds`];
  }

  #rewriteLink(moment, life) {
    const { pass, pattern } = this.history.rewriteTo(moment);
    return button(pattern, () => this.#visit(moment, life), {
      class: "link",
      title: `In the pass ${pass}`,
    });
  }

  #origins(life) {
    const chain = [life, ...this.history.ancestors(life)];
    const steps = chain
      .slice(0, -1)
      .map((made, n) =>
        h("li", "← ", this.#opLink(chain[n + 1]), " by ", this.#rewriteLink(made.born, made)),
      );
    const [place, excerpt] = this.history.sources[life.location];
    const line = excerpt.split("\n")[0].trim();
    const source = h(
      "li",
      h("code", place),
      line && h("code.source.clipped", { title: line }, line),
    );
    return h("ol", source, steps);
  }

  #fate(life) {
    const offspring = this.history.offspring(life);
    const steps = [...offspring].map(([moment, made]) =>
      h("li", "→ ", this.#opLinks(made), "by ", this.#rewriteLink(moment, made[0])),
    );
    if (life.died === null) steps.push(h("li", "It stays to the end."));
    else if (!offspring.has(life.died))
      steps.push(h("li", "Erased by ", this.#rewriteLink(life.died, life)));
    const survivors = this.history.survivors(life).filter((each) => each !== life);
    const last =
      survivors.length > 0 &&
      h("li", `In the end, ${counted(survivors.length, "op")}: `, this.#opLinks(survivors));
    return h("ol", steps, last);
  }

  #refusals(life) {
    const { stages } = this.scene.outline;
    const item = ([stage, pattern, reason]) =>
      h(
        "li",
        button(pattern, () => this.go({ stage, rewrite: null }), { class: "link" }),
        h("span.faint", ` in ${stages[stage].name}`),
        " declined: ",
        prose(reason),
      );
    const items = (skips) => life.declined.filter((r) => r[3] === skips).map(item);
    const [near, far] = [items(false), items(true)];
    const none = far.length ? "No pattern came close." : "No pattern declined this op.";
    const label = `${counted(far.length, "pattern")} for other cases`;
    return h(
      "div",
      near.length ? h("ul", near) : h("p.faint", none),
      far.length > 0 && h("details.skipped", h("summary", label), h("ul", far)),
    );
  }

  selected() {
    if (this.selection.op != null && this.selection.op >= 0) this.refresh();
  }
}

function section(title, contents) {
  return h("section", { "aria-label": title }, h("h4", title), contents);
}
