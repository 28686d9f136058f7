// Highlighted lines of code. Those near the screen are built first, so any length is quick.

import { h, scrollWithin } from "./dom.js";
import MLIR from "./tokens.json" with { type: "json" };

const CHUNK = 10;
const MAX_BUILT_AT_REST = 600; // Rows. A shorter listing can then be selected and copied whole.
const REST_MILLISECONDS = 400;

function lexer(kinds) {
  const all = { string: MLIR.string, ...kinds, number: MLIR.number, plain: MLIR.plain };
  const groups = Object.entries(all).map(([kind, rule]) => `(?<${kind}>${RegExp(rule).source})`);
  return new RegExp(groups.join("|"), "g");
}

const LEXERS = {
  MLIR: lexer(MLIR),
  Python: lexer({
    comment: /#.*/,
    symbol: /@[\w.]+|kernel_\d+/,
    type: /simd\.\w+/,
    keyword: /(?:def|for|in|if|else|while|return|del|break|not|and|or)\b/,
  }),
  "LLVM IR": lexer({
    comment: /;.*/,
    plainName: /%[\w.]+/,
    symbol: /@[\w.]+/,
    type: /<\d+ x \w+>|(?:i\d+|float|double|ptr|void)\b/,
    keyword: /(?<== |^ +)[a-z]+\b|^(?:define|declare)\b/,
  }),
  WGSL: lexer({
    comment: /\/\/.*/,
    symbol: /@\w+|kernel_\d+\b/,
    type: /(?:[iuf](?:32|64)|bool|array|vec\d)\b/,
    keyword: /(?:fn|let|var|for|if|else|loop|break|return|struct|\w+Barrier|subgroupShuffleXor)\b/,
  }),
  Assembly: lexer({
    comment: /(?:#+ |\/\/|;).*/, // On ARM, #16 is a number.
    symbol: /^[\w.]+:/,
    keyword: /(?<=^\t)\w+/,
    type: /%\w+|\b[vqdsxw]\d+(?:\.\w+)?/,
  }),
};

/** The line as elements. `special[kind](text)` may make the element for a kind of token. */
export function highlight(line, language, special = {}) {
  const parts = [];
  let end = 0;
  for (const found of line.matchAll(LEXERS[language])) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name] !== undefined);
    if (kind.startsWith("plain")) continue;
    parts.push(
      line.slice(end, found.index),
      special[kind]?.(found[0]) ?? h(`span.${kind}`, found[0]),
    );
    end = found.index + found[0].length;
  }
  parts.push(line.slice(end));
  const hang = Math.min(20, line.search(/\S|$/) + 4); // A line that wraps goes on further in.
  return h("span.code", { style: `padding-left: ${hang}ch; text-indent: -${hang}ch` }, parts);
}

export class Listing {
  #chunks = [];
  #observer;
  #timer;

  constructor(label) {
    this.element = h(".listing", { tabindex: 0, role: "group", "aria-label": label });
    const build = (entries) => entries.forEach((e) => e.isIntersecting && this.#build(e.target));
    this.#observer = new IntersectionObserver(build, { root: this.element, rootMargin: "100px" });
  }

  /** `makeRow(n)` gives the element for row n. Row `focus` is scrolled to. */
  set(count, makeRow, focus = 0) {
    this.#observer.disconnect();
    this.count = count;
    this.makeRow = makeRow;
    this.#chunks = Array.from({ length: Math.ceil(count / CHUNK) }, (_, n) =>
      h("div", {
        "data-first": n * CHUNK,
        style: `height: ${Math.min(CHUNK, count - n * CHUNK) * 1.5}em`,
      }),
    );
    this.element.replaceChildren(...this.#chunks);
    this.#chunks.forEach((chunk) => this.#observer.observe(chunk));
    this.reveal(focus, true);
    clearTimeout(this.#timer);
    if (count <= MAX_BUILT_AT_REST) this.#buildRest(REST_MILLISECONDS);
  }

  /** A chunk at a time, so that a key press is never kept waiting. */
  #buildRest(delay) {
    const chunk = this.#chunks.find((each) => !each.childElementCount);
    if (!chunk) return;
    this.#timer = setTimeout(() => {
      this.#build(chunk);
      this.#buildRest(0);
    }, delay);
  }

  /** Builds the same rows again, and stays where it is. */
  redraw(count = this.count, makeRow = this.makeRow) {
    const top = this.element.scrollTop;
    const built = this.#chunks.map((chunk) => chunk.childElementCount > 0);
    this.set(count, makeRow, -1);
    this.#chunks.forEach((chunk, n) => built[n] && this.#build(chunk));
    this.element.scrollTop = top;
  }

  reveal(row, always = false) {
    if (row < 0 || row >= this.count) return;
    for (const near of [row - CHUNK / 2, row, row + CHUNK]) {
      this.#build(this.#chunks[Math.floor(near / CHUNK)]);
    }
    scrollWithin(this.element, this.#chunks[Math.floor(row / CHUNK)].children[row % CHUNK], always);
  }

  #build(chunk) {
    if (!chunk || chunk.childElementCount) return;
    const first = Number(chunk.dataset.first);
    const length = Math.min(CHUNK, this.count - first);
    chunk.append(...Array.from({ length }, (_, n) => this.makeRow(first + n)));
    chunk.style.height = "";
  }
}
