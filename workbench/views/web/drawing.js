// A program as SVG: ops are boxes, values are arrows, and an open region is a frame around boxes.

import { svg } from "./dom.js";
import { layOut, rank } from "./layout.js";
import { counted } from "./words.js";

const LETTER = 7.3; // The width of a character of a box's text, and of an arrow's label.
const SMALL_LETTER = 6.1;
const LINE = 15;
const PADDING = 10;
const LONGEST_EDGE = 8; // In layers. A value from further off is named again beside its user.
const SIGNS = { "+": "+ ", "-": "− ", "~": "~ " };
const CLASSES = { "+": "added", "-": "removed", "~": "rewired" };

/** "tensor<4x8xf32>" as "4×8×f32". */
function shapeOf(type) {
  const inner = /^\w+<([^,>]*)/.exec(type)?.[1] ?? type;
  return shorten(inner.replace(/(?<=[\d?\]])x/g, "×"), 28);
}

function shorten(text, length = 44) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** The ops directly inside that get a box. A terminator that gives nothing says nothing. */
export function boxesIn({ children }) {
  const hasLayers = children.some((op) => op.group); // Then a constant shows where it is used.
  const isBare = (op) => !op.operands.length && /\.(return|yield)$/.test(op.name);
  return children.filter(
    (op) => op.constant !== "index" && !(hasLayers && op.constant) && !isBare(op),
  );
}

function descendants(op) {
  return op.children.flatMap((child) => [child, ...descendants(child)]);
}

export class Drawing {
  /** `marks` come from `Step.marks`, and `isOpen(op)` says which regions show their insides. */
  constructor(program, marks, isOpen) {
    this.program = program;
    this.marks = marks;
    this.isOpen = isOpen;
    const { width, height, nodes, elements } = this.#contents(program.root);
    this.width = width;
    this.height = height;
    this.element = svg("g", {}, elements);
    this.boxes = new Map(); // By op id, in the order of the text: where its title is.
    this.#locate(nodes, 0, 0);
  }

  #locate(nodes, left, top) {
    for (const { op, value, x, y, width, lines, contents, inset } of nodes) {
      if (value !== undefined) continue;
      const title = Math.min(width, lines[0].length * LETTER + 2 * PADDING);
      this.boxes.set(op.id, {
        op,
        x: left + x,
        y: top + y,
        width: title,
        isOpen: Boolean(contents),
      });
      if (contents) this.#locate(contents.nodes, left + x + inset[0], top + y + inset[1]);
    }
  }

  #name(value) {
    return shorten(this.program.values[value][0], 20);
  }

  /** An index constant would be an arrow into nearly every box, so those are left out. */
  #isDrawn(value, user) {
    const constant = this.program.definers.get(value)?.constant;
    return constant !== "index" && !(constant && user.group);
  }

  #sized(node, lines) {
    const width = Math.max(...lines.map((line) => line.length)) * LETTER + 2 * PADDING;
    return Object.assign(node, { lines, width, height: lines.length * LINE + 9 });
  }

  #pill(value, role) {
    return this.#sized({ role, value, op: this.program.definers.get(value) }, [this.#name(value)]);
  }

  #box(op) {
    const isOpen = op.children.length > 0 && this.isOpen(op);
    const results = op.results
      .slice(0, 3)
      .map((value) => this.#name(value))
      .join(", ");
    const title = `${results && `${results} = `}${op.name}`;
    const toggle = op.children.length ? (isOpen ? "▾ " : "▸ ") : "";
    const lines = [toggle + (SIGNS[this.marks.get(op.id)] ?? "") + title];
    lines.push(
      ...(op.symbol ? [shorten(`@${op.symbol}`)] : op.details.map((text) => shorten(text))),
    );
    if (op.children.length && !isOpen) {
      const inside = descendants(op).filter((each) => !each.group);
      const changed = inside.filter((each) => this.marks.has(each.id)).length;
      lines.push(counted(inside.length, "op") + (changed ? `, ${changed} changed` : ""));
    }
    const node = this.#sized({ role: isOpen ? "frame" : "op", op }, lines);
    if (isOpen) {
      node.contents = this.#contents(op);
      node.width = Math.max(node.width, node.contents.width + 2 * PADDING);
      node.inset = [(node.width - node.contents.width) / 2, node.height + PADDING / 2];
      node.height += node.contents.height + 2 * PADDING;
    }
    return node;
  }

  /** The nodes and edges directly inside an op. A buffer's arrow starts at its latest writer. */
  #connect(parent) {
    const [nodes, edges, sources] = [[], [], new Map()];
    const add = (node, values) => {
      nodes.push(node);
      for (const value of values) sources.set(value, node);
    };
    for (const value of parent.arguments) add(this.#pill(value, "argument"), [value]);
    for (const op of boxesIn(parent)) {
      const all = [op, ...descendants(op)];
      const own = new Set(
        all.flatMap((each) => (each === op ? op.arguments : [...each.results, ...each.arguments])),
      );
      const outside = (key) =>
        [...new Set(all.flatMap((each) => each[key]))].filter((v) => !own.has(v));
      const used = outside("operands").filter((value) => this.#isDrawn(value, op));
      for (const value of used) if (!sources.has(value)) add(this.#pill(value, "outside"), [value]);
      const node = this.#box(op);
      edges.push(...used.map((value) => ({ from: sources.get(value), to: node, value })));
      add(node, [...op.results, ...outside("writes"), ...(op.group ? own : [])]);
    }
    rank(nodes, edges);
    const far = edges.filter(({ from, to }) => to.rank - from.rank > LONGEST_EDGE);
    for (const edge of far) edge.from = this.#pill(edge.value, "outside");
    return [[...far.map((edge) => edge.from), ...nodes], edges];
  }

  #contents(parent) {
    const [nodes, edges] = this.#connect(parent);
    for (const { from, value } of edges) {
      from.shapes ??= new Set();
      from.shapes.add(shapeOf(this.program.values[value][1]));
      from.label = shorten([...from.shapes].join(", "), 36);
      from.overhang = Math.max(0, from.label.length * SMALL_LETTER + 6 - from.width / 2);
    }
    const size = layOut(nodes, edges);
    const labels = nodes
      .filter((node) => node.label)
      .map(({ centre, y, height, label }) =>
        svg("text", { class: "shape", x: centre + 6, y: y + height + 12 }, label),
      );
    return {
      ...size,
      nodes,
      elements: [edges.map(arrow), nodes.map((node) => this.#node(node)), labels],
    };
  }

  #node({ role, op, value, x, y, width, height, lines, contents, inset }) {
    const isPill = value !== undefined;
    const mark = isPill ? "" : (CLASSES[this.marks.get(op.id)] ?? "");
    const tip = isPill
      ? this.program.values[value].join(" : ")
      : op.group
        ? `The layer ${op.group}`
        : `${op.name}: ${this.program.meanings[op.name]}`;
    const texts = lines.map((line, n) =>
      svg("text", { class: n ? "detail" : "title", x: PADDING, y: 16 + n * LINE }, line),
    );
    const toggle = { class: "toggle", width: 24, height: 24, "aria-expanded": Boolean(contents) };
    return svg(
      "g",
      {
        class: `node ${role} ${mark}${!isPill && op.group ? " layer" : ""}`,
        transform: `translate(${x} ${y})`,
        "data-op": op.id,
        "data-value": value,
      },
      svg("rect", { width, height, rx: isPill ? 12 : 5 }),
      svg("g", { "data-tip": tip }, texts),
      !isPill && op.children.length > 0 && svg("rect", toggle),
      contents && svg("g", { transform: `translate(${inset})` }, contents.elements),
    );
  }
}

function arrow({ points }) {
  let path = `M${points[0][0]}L${points[0][1]}`;
  for (let n = 1; n < points.length; n++) {
    const [[x0, y0], [x1, y1]] = [points[n - 1][1], points[n][0]];
    const middle = (y0 + y1) / 2;
    path += `C${x0},${middle + 6} ${x1},${middle} ${x1},${y1}L${points[n][1]}`;
  }
  return svg("path", { class: "edge", d: `${path}m-3.5,-6l3.5,6l3.5,-6` });
}
