// What an input, a result or any SSA value holds, alone or against another stage.

import { button, h, iconButton, menu, scroller, segmented } from "./dom.js";
import { Edits, field, refill } from "./fields.js";
import { Panel } from "./panel.js";
import { Program } from "./program.js";
import { heatMap, table } from "./sheet.js";
import { counted, digits } from "./words.js";

const MAX_LISTED = 400; // Values in the menu. Any other can be picked in the text.

export class ValuesPanel extends Panel {
  waitingFor = "Running the program in the interpreter…";
  #what = ["result", 0];
  #against = null; // The label of the stage to compare with, and what to take from it.
  #visit = 0;
  #corner = null;
  #form = "table";
  #across = null; // Held once a number has been typed, so that a long one moves no field.
  #edits = new Edits(this);

  /** With a `source`, and perhaps an `other`, it shows just that. */
  constructor(selection, fixed = null) {
    super("values", selection);
    this.fixed = fixed;
  }

  show(scene) {
    this.scene = scene;
    return this.#follow().then(() => super.show(scene));
  }

  /** Takes the value that is selected, if that is new. */
  async #follow() {
    const { op, value } = this.selection;
    if (op == null || (op === this.followed?.op && value === this.followed.value)) return;
    this.followed = { op, value };
    const data = await this.scene
      .asker()("program", this.scene.run)
      .catch(() => null);
    const id = value ?? (data && Program.of(data).ops.get(op)?.results[0]);
    if (id != null) this.#pick(["value", id]);
  }

  selected() {
    this.#follow().then(() => this.refresh());
  }

  measured() {
    if (this.isProvisional && this.scene.progress.over) this.refresh();
  }

  #pick(what) {
    [this.#what, this.#visit, this.#corner, this.#across] = [what, 0, null, null];
    if (this.#against) this.#against = { stage: this.#against.stage };
    this.#edits.dropComplaints();
  }

  #set(change) {
    return (...given) => {
      change(...given);
      this.refresh();
    };
  }

  /** @param {Ask} ask */
  async draw(ask) {
    const [source, other] = this.fixed
      ? [this.fixed.source, this.fixed.other]
      : await this.#drawMenus(ask);
    if (!source) return refill(this.body, h("p.faint", "This program has no values."));
    this.isProvisional = source[0] === "result" && this.scene.progress?.over === false;
    const { isLive } = this.scene.link;
    const isEditable = source[0] === "input" && !other && isLive;
    const layout = isEditable && this.#across ? [this.#across] : [];
    const page = await ask("array", source, other, this.#corner, ...layout);
    const visit = this.#set((row, column) => {
      if (isLive) [this.#corner, this.#form] = [[row, column], "table"];
    });
    const forms = segmented(
      "Form",
      { table: "Table", heat: "Heat map" },
      this.#form,
      this.#set((form) => (this.#form = form)),
    );
    const isTable = this.#form === "table";
    const fields = isEditable && ((...cell) => this.#elementField(source[2], page.across, ...cell));
    refill(
      this.body,
      h(
        ".tools",
        forms,
        h("span", summary(page)),
        h("span.gap"),
        page.cells && isTable && this.#pager(page),
      ),
      page.cells &&
        (isTable ? scroller("The elements", table(page, fields)) : heatMap(page, visit)),
      isEditable &&
        isTable &&
        h("p.faint", "Type over a number to change it. Every stage is then run again."),
      h(".complaints", this.#edits.complaints()),
    );
  }

  #elementField(position, across, label, stored, row, column) {
    const name = `${label} of ${this.scene.outline.inputs[position].split(" ")[0]}`;
    const commit = (text) => {
      this.#across = across;
      this.#edits.send(name, text, ["set_element", position, row, column, text]);
    };
    const text = this.#edits.textOf(name, stored);
    return field(label, text, commit, { size: Math.max(4, text.length) });
  }

  /** The inputs, the results and the values of one moment, as choices for a menu. */
  #choices(program, wanted) {
    const { inputs, results } = this.scene.outline;
    const isListed = (id, n) => n < MAX_LISTED || id === wanted[1];
    const ids = [...program.definers].filter(
      ([id, op]) => op.constant !== "index" || id === wanted[1],
    );
    return [
      ...(this.scene.outline.stages?.[this.scene.place.stage].ownResults ?? results).map(
        (type, n) => [["result", n], `Result${results.length > 1 ? ` ${n}` : ""} : ${type}`],
      ),
      ...inputs.map((input, n) => [["input", n], `Input ${input}`]),
      ...ids
        .filter(([id], n) => isListed(id, n))
        .map(([id, op]) => [["value", id], `${program.values[id].join(" : ")} (${op.name})`]),
    ];
  }

  /** Gives the two sources that the menus stand for. */
  /** @param {Ask} ask */
  async #drawMenus(ask) {
    const { run, outline, link } = this.scene;
    const settled = async (moment, wanted) => {
      const program = Program.of(await ask("program", moment));
      const choices = this.#choices(program, wanted);
      const [what] = choices.find(([each]) => String(each) === String(wanted)) ?? choices[0] ?? [];
      const visit = what?.[0] === "value" && String(what) === String(this.#what) ? this.#visit : 0;
      return {
        program,
        choices,
        what,
        source: what && [what[0], what[0] === "input" ? 0 : moment, what[1], visit],
      };
    };
    const own = await settled(run, this.#what);
    if (!own.what) return [];
    const stages = labelled(outline.stages);
    if (!stages.has(this.#against?.stage)) this.#against = null; // The pipeline may have changed.
    const against = this.#against;
    const other =
      against && (await settled(stages.get(against.stage).end, against.what ?? own.what));
    const offered = [...stages]
      .filter(([label, { start, end }], n) => !n || end > start || label === against?.stage)
      .map(([label]) => [label, `against ${label}`]);
    const compare = this.#set(
      (stage) => ([this.#against, this.#corner] = [stage ? { stage } : null, null]),
    );
    const pickOther = this.#set((what) => ([this.#against.what, this.#corner] = [what, null]));
    refill(
      this.tools,
      menu(
        "Value",
        own.choices,
        own.what,
        this.#set((what) => this.#pick(what)),
      ),
      link.isLive &&
        own.what[0] === "value" &&
        repeats(own.program, own.what[1]) &&
        this.#visitField(),
      menu("Compare with", [["", "Compare with…"], ...offered], against?.stage ?? "", compare),
      other && menu("Other value", other.choices, other.what, pickOther),
      this.scene.note(run),
      h("span.gap"),
      link.isLive && outline.inputs.length > 0 && this.#inputButtons(),
    );
    return [own.source, other?.source ?? null];
  }

  #inputButtons() {
    const { kinds, changes } = this.scene.link.content;
    /** @param {Command} command */
    const replace = (...command) => {
      this.#across = null;
      this.#edits.dropComplaints();
      this.#edits.send("Inputs", "", command);
    };
    const draw = (kind) => replace("draw_inputs", (this.kind = kind ?? this.kind ?? kinds[0]));
    const choices = kinds.map((kind) => [kind, kind]);
    return h(
      "span.cluster",
      this.#what[0] === "input" && menu("Kind of inputs", choices, this.kind, draw),
      button("Draw inputs again", () => draw()),
      button("Undo", () => replace("undo_inputs"), {
        title: "Go back to the inputs before the last change",
        disabled: !changes,
      }),
    );
  }

  #visitField() {
    const commit = this.#set((text) => (this.#visit = Math.max(0, Math.floor(text) || 0)));
    const count = { class: "count", type: "number", min: 0 };
    return h(
      "label",
      { title: "Which time that the value is computed, from 0" },
      "Iteration ",
      field("Iteration", this.#visit, commit, count),
    );
  }

  /** @param {Sheet} page */
  #pager({ corner, sheet, cells, page_size: pageSize }) {
    const size = [cells.length, cells[0].length];
    if (!this.scene.link.isLive)
      return (
        String(size) !== String(sheet) && h("span.faint", "A saved page holds only this part.")
      );
    const turn = (symbol, words, axis, by) => {
      const start = by < 0 ? Math.max(0, corner[axis] - pageSize[axis]) : corner[axis] + size[axis];
      const disabled = by < 0 ? corner[axis] === 0 : start >= sheet[axis];
      const go = this.#set(() => (this.#corner = corner.with(axis, start)));
      return sheet[axis] > size[axis] && iconButton(symbol, words, go, { disabled });
    };
    return h(
      "span.cluster",
      turn("↑", "Earlier rows", 0, -1),
      turn("↓", "Later rows", 0, 1),
      turn("←", "Earlier columns", 1, -1),
      turn("→", "Later columns", 1, 1),
    );
  }
}

/** The stages by their names. A name that comes again gets a number. */
function labelled(stages) {
  const label = ({ name }, n) => {
    const earlier = stages.slice(0, n).filter((stage) => stage.name === name).length;
    return earlier ? `${name} (${earlier + 1})` : name;
  };
  return new Map(stages.map((stage, n) => [label(stage, n), stage]));
}

/** Whether a value is inside a loop, or in a function that may be called many times. */
function repeats(program, value) {
  const definer = program.definers.get(value);
  const owner = definer.arguments.includes(value) ? definer : definer.outer;
  return !owner.symbol || program.root.children.filter((op) => op.name === "func.func").length > 1;
}

/** @param {Sheet} page */
function summary({ type, shape, low, high, differing, origins: [origin, otherOrigin] }) {
  const size = shape.reduce((product, n) => product * n, 1);
  const made = h(
    "span.faint",
    ` (${[...new Set([origin, otherOrigin ?? origin])].join(", against ")})`,
  );
  if (!size) return [h("code", type), ", with no elements", made];
  if (differing === undefined)
    return [h("code", type), size > 1 && `, from ${digits(low)} to ${digits(high)}`, made];
  const largest = `, by up to ${digits(Math.max(-low, high), 2)}`;
  const words = differing
    ? `≠ ${differing.toLocaleString("en")} of ${counted(size, "element")} differ${largest}`
    : "= Identical";
  return [h("b", words), made];
}
