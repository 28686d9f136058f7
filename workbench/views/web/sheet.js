// An array as a table or as a heat map. Both draw a page from `views/arrays.py`.

import { h } from "./dom.js";
import { counted, digits, indexText } from "./words.js";

const LEVELS = 250;
const NOT_FINITE = 255;
// Blue and orange stay apart for colour-blind readers. Zero is clear, and so suits any theme.
const [NEGATIVE, POSITIVE, SPECIAL] = [
  [33, 120, 220],
  [235, 115, 10],
  [200, 0, 200],
];

/** With `field(label, text, row, column)`, the cells are what that makes.
 * @param {Sheet} page */
export function table({ shape, corner: [top, left], cells, others, across }, field) {
  const cell = (text, i, j) => {
    const [row, column] = [top + i, left + j];
    const other = others?.[i][j];
    if (other != null) return h("td.differs", text, h("small", `≠ ${other}`));
    if (!field) return h("td", text);
    return h("td.field", field(`Element ${indexText(shape, row, column)}`, text, row, column));
  };
  if (cells[0].length > across) {
    // A single long row goes on in the next line.
    const starts = Array.from(
      { length: Math.ceil(cells[0].length / across) },
      (_, n) => n * across,
    );
    const line = (start) =>
      cells[0].slice(start, start + across).map((text, j) => cell(text, 0, start + j));
    const name = (start) => h("th", { scope: "row" }, indexText(shape, top, left + start));
    return h(
      "table.numbers",
      starts.map((start) => h("tr", name(start), line(start))),
    );
  }
  const rowName = (i) =>
    shape.length > 1 && h("th", { scope: "row" }, indexText(shape, top + i, ":"));
  const columnNames = cells[0].map((_, j) => h("th", { scope: "col" }, left + j));
  return h(
    "table.numbers",
    shape.length > 0 && h("tr", shape.length > 1 && h("th", "index"), columnNames),
    cells.map((row, i) =>
      h(
        "tr",
        rowName(i),
        row.map((text, j) => cell(text, i, j)),
      ),
    ),
  );
}

/** A click calls `visit(row, column)`.
 * @param {Sheet} page */
export function heatMap({ shape, sheet, block, heat, low, high, not_finite: notFinite }, visit) {
  const [height, width] = sheet.map((size, axis) => Math.ceil(size / block[axis]));
  const levels = Uint8Array.from(atob(heat), (letter) => letter.charCodeAt(0));
  const extreme = Math.max(-low, high);
  const image = new ImageData(width, height);
  levels.forEach((level, n) => {
    const strength = level === NOT_FINITE ? 1 : (2 * level) / LEVELS - 1;
    const colour = level === NOT_FINITE ? SPECIAL : strength < 0 ? NEGATIVE : POSITIVE;
    image.data.set([...colour, 255 * Math.abs(strength)], 4 * n);
  });
  const cellAt = ({ offsetX, offsetY, target }) => [
    Math.min(height - 1, Math.floor((offsetY / target.clientHeight) * height)),
    Math.min(width - 1, Math.floor((offsetX / target.clientWidth) * width)),
  ];
  const readout = h("span.readout");
  const onpointermove = (event) => {
    const [i, j] = cellAt(event);
    const level = levels[i * width + j];
    const value =
      level === NOT_FINITE
        ? "is not finite"
        : `≈ ${digits(((2 * level) / LEVELS - 1) * extreme, 2)}`;
    readout.textContent = `${indexText(shape, i * block[0], j * block[1])} ${value}`;
  };
  const onclick = (event) => visit(...cellAt(event).map((n, axis) => n * block[axis]));
  const style = `width: min(100%, ${width * 32}px); height: ${Math.min(260, height * 32)}px`;
  const canvas = h("canvas.heat", {
    width,
    height,
    style,
    role: "img",
    "aria-label": "Heat map",
    onclick,
    onpointermove,
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  const stops = [low < 0 && `rgb(${NEGATIVE})`, "transparent", `rgb(${POSITIVE})`].filter(Boolean);
  const ramp = `linear-gradient(to right, ${stops})`;
  const isPooled = block[0] * block[1] > 1;
  return h(
    "figure",
    canvas,
    h(
      "figcaption",
      digits(low < 0 ? -extreme : 0),
      h("span.ramp", { style: `background: ${ramp}` }),
      digits(extreme),
      readout,
    ),
    notFinite > 0 && h("p.faint", `Purple is NaN or infinite: ${counted(notFinite, "element")}.`),
    isPooled && h("p.faint", `A cell shows the most extreme of ${block.join(" × ")} elements.`),
  );
}
