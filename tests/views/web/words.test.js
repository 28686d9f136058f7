import assert from "node:assert/strict";
import { test } from "node:test";
import * as words from "../../../workbench/views/web/words.js";

test("a time that rounds up to 1000 takes the next unit", () => {
  const times = [0.00099949, 0.00099951, 1.5, 2e-8].map(words.duration);
  assert.deepEqual(times, ["999 µs", "1 ms", "1.5 s", "0.02 µs"]);
});

test("a ratio names what it is against, and which way round it is", () => {
  const baseline = { median: 2, name: "the IR op by op" };
  assert.deepEqual(
    [1, 2.02, 8].map((seconds) => words.speedAgainst(seconds, baseline)),
    ["2× as fast", "about as fast", "4× as slow"].map((text) => `${text} as the IR op by op`),
  );
});

test("a stage with undecided elements never gets the mark of its verdict", () => {
  assert.equal(words.markOf({ verdict: "rounding", undecided: 0 }), "≈");
  assert.equal(words.markOf({ verdict: "rounding", undecided: 1 }), "?");
});

test("a row of a sheet stands for all the axes but the last", () => {
  assert.equal(words.indexText([2, 3, 4], 5, 1), "[1, 2, 1]");
  assert.equal(words.indexText([], 0, 0), "[]");
});
