import assert from "node:assert/strict";
import { test } from "node:test";
import { momentsOf, neighbour } from "../../../workbench/views/web/stepping.js";

/** The stages of a lowering, from how many rewrites each has. */
function outlineOf(...counts) {
  let end = 0;
  const stage = (count) => ({ start: end, end: (end += count), rewrites: Array(count).fill([]) });
  return { stages: counts.map(stage) };
}

function walk(outline, place, by, byRewrite) {
  const next = neighbour(outline, place, by, byRewrite);
  return next ? [next, ...walk(outline, next, by, byRewrite)] : [];
}

const OUTLINE = outlineOf(0, 0, 2, 0, 1, 0);
const START = { stage: 0, rewrite: null };

test("stepping by pass goes past the stages that changed nothing", () => {
  assert.deepEqual(walk(OUTLINE, START, 1, false), [
    { stage: 2, rewrite: null },
    { stage: 4, rewrite: null },
  ]);
});

test("stepping by rewrite meets every moment once, and the way back is the same", () => {
  const places = walk(OUTLINE, START, 1, true);
  assert.deepEqual(
    places.map((place) => momentsOf(OUTLINE, place).join()),
    ["0,1", "1,2", "2,3"],
  );
  assert.deepEqual(walk(OUTLINE, places.at(-1), -1, true), [places[1], places[0], START]);
});

test("from a whole pass, a step by rewrite goes into that pass", () => {
  assert.deepEqual(neighbour(OUTLINE, { stage: 2, rewrite: null }, 1, true), {
    stage: 2,
    rewrite: 0,
  });
});
