// The graph panel: panning, zooming, folding and picking in a `Drawing`.

import { button, clamp, download, fill, h, handleKeys, iconButton, segmented, svg } from "./dom.js";
import { Drawing, boxesIn } from "./drawing.js";
import { withLayers } from "./layers.js";
import { Panel } from "./panel.js";

const MAX_BOXES = 60; // Regions start open, from the outside in, while no more than this show.
const MAX_BOXES_OF_FUNCTIONS = 150;
const MAX_LAYERS_CHANGED = 8; // With more, no one change is what a step is about.
const READABLE = 0.8; // The smallest scale that a graph opens at.
const MARGIN = 16;
const SAVED_STYLES = ["fill", "stroke", "stroke-width", "stroke-dasharray", "font", "paint-order"];

/** The first op that a step changed. New constants go to the top, far from what it is about. */
function firstChange(program, marks) {
  const changed = [...marks.keys()].map((id) => program.ops.get(id));
  return changed.find((op) => !op.constant && !op.symbol) ?? changed[0];
}

/** The ops whose regions start open: those around the first change, and then from the outside in.
 *
 * Among siblings, those that hold a change come first. */
function openAtFirst(program, marks) {
  const changed = new Set();
  for (const id of marks.keys()) {
    for (let op = program.ops.get(id); op && !changed.has(op); op = op.outer) changed.add(op);
  }
  const open = new Set();
  const isEverywhere = [...changed].filter((op) => op.group).length > MAX_LAYERS_CHANGED;
  for (let op = !isEverywhere && firstChange(program, marks)?.outer; op; op = op.outer) {
    if (boxesIn(op).length <= MAX_BOXES_OF_FUNCTIONS) open.add(op);
  }
  const queue = [program.root];
  let boxes = 0;
  for (const op of queue) {
    const inside = boxesIn(op);
    const isPlain = !op.symbol && inside.length <= 1 && !inside[0]?.children.length; // As a fill is.
    const most = op.symbol ? MAX_BOXES_OF_FUNCTIONS : MAX_BOXES;
    const isNeeded = op === program.root || open.has(op);
    // A layer starts closed, unless it is a mere wrapper around most of the model.
    const isLayer = op.group && op.outer.children.filter((each) => each.group).length > 2;
    const isLeaf = op.group && !inside.some((each) => each.group);
    if (!isNeeded && (isPlain || isLayer || isLeaf || boxes + inside.length > most)) continue;
    boxes += inside.length;
    open.add(op);
    queue.push(...inside.toSorted((a, b) => Number(changed.has(b)) - Number(changed.has(a))));
  }
  return open;
}

export class GraphPanel extends Panel {
  #chosen = new Map(); // The regions that the reader has opened (true) or closed (false).
  #view = { x: 0, y: 0, scale: 1 };
  #side = "after";
  #room = null; // The size of the canvas. Asking the browser would make it lay the graph out twice.
  #canvas = svg("svg", { class: "canvas", tabindex: 0, role: "group", "aria-label": "The graph" });

  constructor(selection) {
    super("graph", selection);
    this.body.append(this.#canvas);
    this.body.classList.add("flush");
    this.#listenToPointer();
    const pan = (x, y) => () => this.#move(x, y);
    handleKeys(this.#canvas, {
      ArrowDown: () => this.#moveSelection(1),
      ArrowUp: () => this.#moveSelection(-1),
      Enter: () => this.#toggle(this.selection.op),
      "Shift+ArrowLeft": pan(60, 0),
      "Shift+ArrowRight": pan(-60, 0),
      "Shift+ArrowUp": pan(0, 60),
      "Shift+ArrowDown": pan(0, -60),
      "+": () => this.#zoom(1.25),
      "=": () => this.#zoom(1.25),
      "-": () => this.#zoom(0.8),
      0: () => this.#fit(),
    });
    // A notebook draws a cell before it is on the screen, when there is no size to fit to.
    new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width) return;
      const hadSize = Boolean(this.#room);
      this.#room = contentRect;
      if (!hadSize && this.drawing) this.#place();
    }).observe(this.body);
  }

  async draw(_ask, signal) {
    const step = await this.scene.step(signal);
    const hasChanges = step.runs.some(([mark]) => mark !== " ");
    const program = hasChanges ? step[this.#side] : step.after;
    this.marks = step.marks(program);
    this.program = withLayers(program);
    this.open = openAtFirst(this.program, this.marks);
    const choose = (side) => {
      this.#side = side;
      this.refresh();
    };
    fill(
      this.tools,
      hasChanges && segmented("Version", { before: "Before", after: "After" }, this.#side, choose),
      h("span.gap"),
      iconButton("−", "Zoom out", () => this.#zoom(0.8)),
      iconButton("+", "Zoom in", () => this.#zoom(1.25)),
      button("Fit", () => this.#fit()),
      button("Save SVG", () => download("graph.svg", "image/svg+xml", this.#asFile())),
    );
    this.#openAroundSelection();
    this.#redraw();
    this.#place();
  }

  #isOpen = (op) => this.#chosen.get(op.symbol ?? op.id) ?? this.open.has(op);

  #redraw() {
    this.drawing = new Drawing(this.program, this.marks, this.#isOpen);
    this.#canvas.replaceChildren(this.drawing.element);
    this.#markSelection();
    this.#move(0, 0);
  }

  /** All of it if that can be read; else what is selected, or the first change, or the top. */
  #place() {
    if (!this.#room) return;
    this.#fit(READABLE);
    const { boxes } = this.drawing;
    let op = this.program.ops.get(this.selection.op) ?? firstChange(this.program, this.marks);
    while (op && !boxes.has(op.id)) op = op.outer;
    const top = [...boxes.values()].find((box) => !box.isOpen && !box.op.constant);
    const spare = this.#room.width - MARGIN - this.drawing.width * this.#view.scale;
    this.#bringIntoView(boxes.get(op?.id) ?? top, spare < 0);
    if (spare < 0) this.#move(clamp(this.#view.x, spare, MARGIN) - this.#view.x, 0);
  }

  #fit(smallest = 0.01) {
    const { width, height } = this.drawing;
    const { width: across, height: down } = this.#room;
    const fitting = Math.min((across - 2 * MARGIN) / width, (down - 2 * MARGIN) / height);
    const scale = clamp(fitting, smallest, 1);
    const centred = (room, size) => Math.max(MARGIN, (room - size * scale) / 2);
    this.#view = { x: centred(across, width), y: centred(down, height), scale };
    this.#move(0, 0);
  }

  #move(right, down) {
    const view = this.#view;
    view.x += right;
    view.y += down;
    this.drawing?.element.setAttribute(
      "transform",
      `translate(${view.x} ${view.y}) scale(${view.scale})`,
    );
  }

  /** The point at (x, y) stays where it is. */
  #zoom(factor, x = this.#room.width / 2, y = this.#room.height / 2) {
    const view = this.#view;
    const change = clamp(view.scale * factor, 0.01, 4) / view.scale;
    view.scale *= change;
    this.#move((view.x - x) * (change - 1), (view.y - y) * (change - 1));
  }

  #bringIntoView(box, centred = false) {
    if (!box || !this.#room) return;
    const { x, y, scale } = this.#view;
    const [left, top, width] = [x + box.x * scale, y + box.y * scale, box.width * scale];
    const isBeside = centred || left < 0 || left + width > this.#room.width;
    const isBeyond = top < 0 || top + 3 * MARGIN > this.#room.height;
    this.#move(
      isBeside ? (this.#room.width - width) / 2 - left : 0,
      isBeyond ? this.#room.height / 3 - top : 0,
    );
  }

  /** The op's title stays under the pointer, though all around it is laid out anew. */
  #toggle(id) {
    const before = this.drawing.boxes.get(id);
    if (!before?.op.children.length) return;
    this.#chosen.set(before.op.symbol ?? id, !before.isOpen);
    this.#redraw();
    const [after, { scale }] = [this.drawing.boxes.get(id), this.#view];
    this.#move((before.x - after.x) * scale, (before.y - after.y) * scale);
  }

  #openAroundSelection() {
    const closed = [];
    for (let op = this.program.ops.get(this.selection.op)?.outer; op?.outer; op = op.outer) {
      if (!this.#isOpen(op)) closed.push(op);
    }
    for (const op of closed) this.#chosen.set(op.symbol ?? op.id, true);
    return closed.length > 0;
  }

  #markSelection() {
    this.#canvas.querySelector(".selected")?.classList.remove("selected");
    const own = `.node[data-op="${this.selection.op}"]:not([data-value])`;
    this.#canvas.querySelector(own)?.classList.add("selected");
  }

  selected() {
    if (!this.drawing) return;
    if (this.#openAroundSelection()) this.#redraw();
    this.#markSelection();
    if (this.selection.value == null)
      this.#bringIntoView(this.drawing.boxes.get(this.selection.op));
  }

  #moveSelection(by) {
    const ids = [...this.drawing.boxes.keys()];
    this.selection.set(ids[clamp(ids.indexOf(this.selection.op) + by, 0, ids.length - 1)]);
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    let drag = null;
    canvas.addEventListener("pointerdown", ({ button, pointerId, target, clientX, clientY }) => {
      if (button !== 0) return;
      drag = { target, clientX, clientY, travelled: 0 };
      canvas.setPointerCapture(pointerId);
    });
    canvas.addEventListener("pointermove", ({ clientX, clientY }) => {
      if (!drag) return;
      const [right, down] = [clientX - drag.clientX, clientY - drag.clientY];
      drag = { ...drag, clientX, clientY, travelled: drag.travelled + Math.hypot(right, down) };
      this.#move(right, down);
    });
    canvas.addEventListener("pointerup", () => {
      if (drag?.travelled < 5) this.#click(drag.target);
      drag = null;
    });
    canvas.addEventListener("wheel", (event) => {
      // Until the graph has been clicked, the wheel scrolls the notebook.
      if (!event.ctrlKey && !canvas.matches(":focus")) return;
      event.preventDefault();
      const frame = canvas.getBoundingClientRect();
      const factor = Math.exp(-clamp(event.deltaY, -50, 50) / 250);
      this.#zoom(factor, event.clientX - frame.left, event.clientY - frame.top);
    });
  }

  #click(target) {
    const { op, value } = target.closest(".node")?.dataset ?? {};
    if (target.matches(".toggle")) this.#toggle(Number(op));
    else this.selection.set(op && Number(op), value && Number(value));
  }

  /** A file has no style sheet, so each element carries the styles that it has on the screen. */
  #asFile() {
    const copy = this.drawing.element.cloneNode(true);
    const originals = this.drawing.element.querySelectorAll("rect, text, path");
    copy.querySelectorAll("rect, text, path").forEach((element, n) => {
      const style = getComputedStyle(originals[n]);
      for (const key of SAVED_STYLES) element.style.setProperty(key, style.getPropertyValue(key));
    });
    copy.setAttribute("transform", `translate(${MARGIN} ${MARGIN})`);
    const size = {
      width: this.drawing.width + 2 * MARGIN,
      height: this.drawing.height + 2 * MARGIN,
    };
    const paper = svg("rect", { ...size, fill: getComputedStyle(this.#canvas).backgroundColor });
    const file = svg("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` }, paper, copy);
    return new XMLSerializer().serializeToString(file);
  }
}
