import "core-js/actual/index.js"; // What browsers of 2024 have, and an older Node lacks.
import assert from "node:assert/strict";
import { test } from "node:test";
import { layOut } from "../../../workbench/views/web/layout.js";

function randomGraph(seed) {
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const nodes = Array.from({ length: 1 + below(30) }, () => ({
    width: 20 + below(200),
    height: 20 + below(60),
  }));
  const into = (to, n) =>
    Array.from({ length: n && below(3) }, () => ({ from: nodes[below(n)], to }));
  return [nodes, nodes.flatMap(into)];
}

const areApart = (a, b) => a.x + a.width <= b.x || a.y + a.height <= b.y;

test("boxes lie apart and inside the picture, and every arrow points down", () => {
  for (let seed = 1; seed <= 200; seed++) {
    const [nodes, edges] = randomGraph(seed);
    const { width, height } = layOut(nodes, edges);
    for (const a of nodes) {
      assert(a.x > -1e-6 && a.x + a.width < width + 1e-6 && a.y + a.height <= height, `${seed}`);
      for (const b of nodes) assert(a === b || areApart(a, b) || areApart(b, a), `${seed}`);
    }
    for (const { from, to, points } of edges) {
      const heights = points.flat().map(([, y]) => y);
      assert.deepEqual([heights[0], heights.at(-1)], [from.y + from.height, to.y]);
      assert(heights.every((y, n) => !n || y >= heights[n - 1]));
    }
  }
});
