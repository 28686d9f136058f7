// The IR as text: alone, as a unified diff, or side by side; with folding and search.

import { button, clamp, fill, h, handleKeys, segmented } from "./dom.js";
import { Listing, highlight } from "./listing.js";
import { Panel } from "./panel.js";
import { LONG_CONSTANT } from "./program.js";
import { counted } from "./words.js";

const LAYOUTS = { after: "After", unified: "Diff", split: "Side by side" };
const MARKS = {
  // A class, a sign and its meaning.
  "+": ["added", "+", "Added"],
  "-": ["removed", "−", "Removed"],
  "~": ["rewired", "~", "The same op, on other values"],
  " ": ["", ""],
};
const MAX_CONSTANT = 20_000; // Characters. The saved .mlir has them all.

/** Each row is a list of cells: one, or two side by side, of which one may be null. */
function rowsOf({ before, after, runs }, layout) {
  const cell = (program, line, mark) => {
    return { program, line, mark, op: program.ops.get(program.owners[line]) };
  };
  const rows = [];
  let unpaired = [];
  for (const [mark, i, j, count] of runs) {
    const removed = [];
    for (let n = 0; n < count; n++) {
      const old = mark === "+" ? null : cell(before, i + n, mark);
      const now = mark === "-" ? null : cell(after, j + n, mark);
      if (layout !== "split") {
        if (now || layout === "unified") rows.push([now ?? old]);
      } else if (mark === "+" && n < unpaired.length) {
        unpaired[n][1] = now;
      } else {
        rows.push([old, now]);
        if (!now) removed.push(rows.at(-1));
      }
    }
    unpaired = removed;
  }
  return rows;
}

const isChange = (row) => row.some((cell) => cell && cell.mark !== " ");
const hasBody = (op) => op.last > op.first;

export class TextPanel extends Panel {
  #listing = new Listing("The program");
  #folded = new Set();
  #constants = new Map(); // Those that have been opened, by key.
  #matches = [];
  #cursor = -1; // The row that the keys move from.
  #summary = h("span.summary");
  #layouts = h("span");
  #found = h("span.faint", { role: "status" });
  onSplit = (_isSplit) => {}; // The explorer makes room for two columns.
  search = h("input.search", { type: "search", placeholder: "Search", "aria-label": "Search" });

  constructor(selection, { layout = "unified" } = {}) {
    super("ir", selection);
    this.layout = layout;
    this.tools.append(this.#layouts, this.#summary, h("span.gap"), this.#found, this.search);
    this.body.append(this.#listing.element);
    this.body.classList.add("flush");
    this.search.addEventListener("input", () => this.#nextMatch(0));
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.#nextMatch(event.shiftKey ? -1 : 1);
    });
    handleKeys(this.#listing.element, {
      ArrowDown: () => this.#moveSelection(1),
      ArrowUp: () => this.#moveSelection(-1),
      Enter: () => this.#open(this.rows[this.#cursor]?.findLast(Boolean)),
    });
    // The inspector opens below a picked op, and might cover it.
    const keepInView = () => selection?.op != null && this.#listing.reveal(this.#cursor);
    new ResizeObserver(keepInView).observe(this.body);
    handleKeys(this.element, { n: () => this.nextChange(), "/": () => this.search.focus() });
  }

  hide() {
    this.onSplit(false);
    super.hide();
  }

  async draw(_ask, signal) {
    this.step = await this.scene.step(signal);
    const hasChanges = this.step.runs.some(([mark]) => mark !== " ");
    const layout = hasChanges || this.scene.isComparison ? this.layout : "after";
    this.all = rowsOf(this.step, layout);
    this.element.classList.toggle("split", layout === "split");
    this.onSplit(layout === "split");
    this.#drawTools(hasChanges);
    this.#filter();
    this.#findMatches();
    // New constants go to the top of a function, far from what the step is about.
    const telling = (row) => row.some((cell) => cell && cell.mark !== " " && !cell.op.constant);
    const wanted = [
      this.#rowOfSelection(),
      this.rows.findIndex(telling),
      this.rows.findIndex(isChange),
    ];
    this.#cursor = wanted.find((row) => row >= 0) ?? -1;
    this.#listing.set(this.rows.length, (n) => this.#row(n), Math.max(0, this.#cursor));
  }

  #drawTools(hasChanges) {
    const choose = (layout) => {
      this.layout = layout;
      this.refresh();
    };
    const layouts = this.scene.isComparison ? { ...LAYOUTS, after: "Right only" } : LAYOUTS;
    const count = (wanted) =>
      this.step.runs.reduce((sum, [mark, , , lines]) => sum + (mark === wanted ? lines : 0), 0);
    const words = `+${count("+")} −${count("-")} lines. Go to the next change`;
    const label = [h("span.plus", `+${count("+")}`), " ", h("span.minus", `−${count("-")}`), " ↓"];
    const properties = {
      class: "quiet",
      title: `${words} (n)`,
      "aria-label": words,
      "data-key": "next",
    };
    fill(this.#layouts, hasChanges && segmented("Layout", layouts, this.layout, choose));
    fill(this.#summary, hasChanges && button(label, () => this.nextChange(), properties));
  }

  #foldKey(op) {
    return op.symbol ?? op.id;
  }

  #filter() {
    const isHidden = ({ op, line }) => {
      for (let outer = op; outer; outer = outer.outer) {
        if (this.#folded.has(this.#foldKey(outer)) && line > outer.first) return true;
      }
      return false;
    };
    this.rows = this.all.filter((row) => row.some((cell) => cell && !isHidden(cell)));
  }

  #redraw() {
    this.#filter();
    this.#listing.redraw(this.rows.length);
  }

  #row(n) {
    const row = this.rows[n];
    const isFound = this.#matches[this.match] === row;
    return h(
      isFound ? ".row.found" : ".row",
      row.map((cell) => (cell ? this.#cell(cell, n) : h(".line.absent"))),
    );
  }

  #cell(cell, row) {
    const { program, op, line, mark } = cell;
    const isFolded = this.#folded.has(this.#foldKey(op));
    const code = highlight(program.lines[line], "MLIR", {
      keyword: (text) => h("span.keyword", { "data-tip": this.#meaning(program, text) }, text),
      value: (text) => this.#value(program, op, text),
      constant: (text) => this.#constant(text),
    });
    const folds = line === op.first && hasBody(op);
    if (folds && isFolded) code.append(h("span.chip", counted(op.last - op.first, "line")));
    const words = `${isFolded ? "Unfold" : "Fold"} ${op.name}`;
    const toggle = { class: "fold", tabindex: -1, "aria-label": words, "aria-expanded": !isFolded };
    const onclick = (event) => {
      if (event.target.matches("button") || !getSelection().isCollapsed) return;
      this.#cursor = row;
      this.selection.set(op.id, Number(event.target.dataset.value) || null);
    };
    const element = h(
      ".line",
      { class: MARKS[mark][0], onclick },
      h("span.mark", { "data-tip": MARKS[mark][2] }, MARKS[mark][1]),
      folds ? button(isFolded ? "▸" : "▾", () => this.#toggle(op), toggle) : h("span.fold"),
      code,
    );
    element.classList.toggle("selected", op === program.printed(this.selection.op));
    element.classList.toggle("match", this.#isMatch(cell));
    return element;
  }

  #meaning(program, word) {
    const name = [word, `func.${word}`, `builtin.${word}`].find((each) => program.meanings[each]);
    return name && `${name}: ${program.meanings[name]}`;
  }

  #value(program, op, text) {
    const id = program.valueNamed(op, text);
    const picked = this.selection.value ?? program.ops.get(this.selection.op)?.results[0];
    const properties = { "data-value": id, "data-tip": program.values[id]?.join(" : ") };
    return h(
      id !== undefined && id === picked ? "span.value.picked" : "span.value",
      properties,
      text,
    );
  }

  #constant(text) {
    const [[, key, length]] = text.matchAll(LONG_CONSTANT);
    const opened = this.#constants.get(key);
    const label = opened ? "fold" : `… ${counted(Number(length), "character")}`;
    const toggle = button(label, () => this.#toggleConstant(key), { class: "chip", tabindex: -1 });
    const shown = opened?.slice(0, MAX_CONSTANT).concat(opened.length > MAX_CONSTANT ? "…" : "");
    return h("span", toggle, h("span.number", shown));
  }

  async #toggleConstant(key) {
    if (!this.#constants.delete(key)) {
      this.#constants.set(
        key,
        await this.scene
          .asker()("constant", key)
          .catch((e) => e.message),
      );
    }
    this.#listing.element.focus({ preventScroll: true });
    this.#redraw();
  }

  #toggle(op) {
    if (!this.#folded.delete(this.#foldKey(op))) this.#folded.add(this.#foldKey(op));
    this.#listing.element.focus({ preventScroll: true });
    this.#redraw();
  }

  /** What Enter does: fold or unfold the op's region, or its long constant. */
  #open(cell) {
    if (!cell) return;
    if (hasBody(cell.op)) return this.#toggle(cell.op);
    const line = cell.program.lines[cell.line];
    for (const [, key] of line.matchAll(LONG_CONSTANT)) this.#toggleConstant(key);
  }

  /** Unfolds whatever hides one of `all` the rows, and scrolls to it. */
  #goTo(row, always = false) {
    for (const { op, line } of row?.filter(Boolean) ?? []) {
      for (let outer = op; outer; outer = outer.outer) {
        if (line > outer.first) this.#folded.delete(this.#foldKey(outer));
      }
    }
    this.#redraw();
    if (row) this.#listing.reveal((this.#cursor = this.rows.indexOf(row)), always);
  }

  #startsSelection = (cell) => cell && cell.line === cell.program.printed(this.selection.op)?.first;

  #rowOfSelection() {
    return this.rows.findIndex((row) => row.some(this.#startsSelection));
  }

  selected() {
    if (!this.all) return;
    const here = this.rows[this.#cursor];
    const isHere = here?.some((cell) => cell?.op.id === this.selection.op);
    this.#goTo(isHere ? here : this.all.find((row) => row.some(this.#startsSelection)));
  }

  #moveSelection(by) {
    const start = this.selection.op == null ? Math.max(0, this.#cursor) : this.#cursor + by;
    for (let n = start; n >= 0 && n < this.rows.length; n += by) {
      const cell = this.rows[n].findLast((each) => each && each.line === each.op.first);
      if (!cell) continue;
      this.#cursor = n;
      return this.selection.set(cell.op.id);
    }
  }

  nextChange() {
    const starts = this.all.filter((row, n) => isChange(row) && !(n && isChange(this.all[n - 1])));
    const here = this.all.indexOf(this.rows[this.#cursor]);
    this.#goTo(starts.find((row) => this.all.indexOf(row) > here) ?? starts[0], true);
  }

  #isMatch(cell) {
    const wanted = this.search.value.toLowerCase();
    return Boolean(wanted && cell?.program.lines[cell.line].toLowerCase().includes(wanted));
  }

  #findMatches(match = 0) {
    this.#matches = this.all.filter((row) => row.some((cell) => this.#isMatch(cell)));
    const count = this.#matches.length;
    this.match = count && clamp((match + count) % count, 0, count - 1);
    fill(this.#found, this.search.value && (count ? `${this.match + 1} of ${count}` : "No match"));
  }

  #nextMatch(by) {
    if (!this.all) return;
    this.#findMatches(by && this.match + by);
    this.#goTo(this.#matches[this.match]);
  }
}
