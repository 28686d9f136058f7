// Numbers and docstrings, as a reader wants them.

import { h } from "./dom.js";

export const MARKS = { identical: "=", rounding: "≈", wrong: "✗" };

/** A stage with undecided elements is never marked as if all were well. */
export function markOf({ verdict, undecided }) {
  return undecided ? "?" : MARKS[verdict];
}

export function verdictOf({ verdict, undecided }) {
  return undecided ? `${verdict}, ${undecided.toLocaleString("en")} undecided` : verdict;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function digits(number, count = 3) {
  const rounded = Number(number.toPrecision(count));
  const isExtreme = rounded !== 0 && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e7);
  return isExtreme ? rounded.toExponential() : String(rounded);
}

function inUnits(amount, units) {
  const [unit, size] = units.find(([, size]) => amount >= size * 0.9995) ?? units.at(-1);
  return `${digits(amount / size)} ${unit}`;
}

export function duration(seconds) {
  return inUnits(seconds, [
    ["s", 1],
    ["ms", 1e-3],
    ["µs", 1e-6],
  ]);
}

export function bytes(count) {
  return inUnits(count, [
    ["GB", 1e9],
    ["MB", 1e6],
    ["kB", 1e3],
    ["bytes", 1],
  ]);
}

/** @param {{median?: number, spread?: number}} timing */
export function timeWithSpread({ median, spread }) {
  return `${duration(median)} ± ${duration(spread / 2)}`;
}

/** "2.1× as fast as NumPy", or "3× as slow as the IR op by op". */
export function speedAgainst(seconds, { median, name: other }) {
  const ratio = median / seconds;
  if (Math.abs(Math.log(ratio)) < 0.05) return `about as fast as ${other}`;
  return `${digits(Math.max(ratio, 1 / ratio), 2)}× as ${ratio > 1 ? "fast" : "slow"} as ${other}`;
}

/** Text with `this` set as code. */
export function prose(text) {
  return text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));
}

export function firstParagraph(doc) {
  return prose(doc.split("\n\n")[0].replace(/\s+/g, " "));
}

/** The rest of a docstring. A paragraph with indented lines is a sketch of IR. */
export function laterParagraphs(doc) {
  const paragraphs = doc.split("\n\n").slice(1);
  return paragraphs.map((text) => (/^ {4}/m.test(text) ? h("pre", text) : h("p", prose(text))));
}

/** "[2, 5, 7]": the index of a cell of a sheet, whose rows run over all axes but the last. */
export function indexText(shape, row, column) {
  const index = shape.length ? [column] : [];
  for (const size of shape.slice(0, -1).reverse()) {
    index.unshift(row % size);
    row = Math.floor(row / size);
  }
  return `[${index.join(", ")}]`;
}
