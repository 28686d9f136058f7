// A model's layers: as groups of ops in the graph, and as a tree of times.

import { Program } from "./program.js";

const MAX_LOOSE_OPS = 3;

const ids = new Map(); // A group keeps its id from stage to stage. No op has a negative one.
const paths = [];
const grouped = new WeakMap();

function groupId(path, run) {
  const key = `${run} ${path}`;
  if (!ids.has(key)) ids.set(key, -paths.push(path));
  return ids.get(key);
}

/** The path of the layer that an id stands for, if it is that of a group. */
export function layerWithId(id) {
  return id < 0 ? paths[-id - 1] : undefined;
}

/** "h.3.attn" lies in "h.3". A list such as "h" is no layer, so a number goes with its name. */
export function pathsAround(layer) {
  const ends = [...layer.matchAll(/\.(?!\d+(\.|$))|$/g)].map((dot) => dot.index);
  return layer ? ends.map((end) => layer.slice(0, end)) : [];
}

/** The program with each run of a function's ops that belong to one layer inside a group.
 *
 * @param {Program} program */
export function withLayers(program) {
  if (!grouped.has(program)) grouped.set(program, group(program));
  return grouped.get(program);
}

/** @param {Program} program */
function group(program) {
  const { snapshot } = program;
  if (!snapshot.ops.some((op) => op.layer)) return program;
  const [ops, runs] = [[], new Map()];
  let open = [];
  for (const op of snapshot.ops) {
    if (op.constant || program.ops.get(op.parent)?.name !== "func.func") {
      ops.push(op);
      continue;
    }
    const wanted = pathsAround(op.layer ?? "");
    open = open.filter((each, depth) => each.group === wanted[depth]);
    for (const path of wanted.slice(open.length)) {
      const outer = open.at(-1);
      runs.set(path, (runs.get(path) ?? 0) + 1);
      const name = outer ? path.slice(outer.group.length + 1) : path;
      const id = groupId(path, runs.get(path));
      open.push({ id, name, group: path, parent: outer?.id ?? op.parent });
      ops.push(open.at(-1));
    }
    ops.push({ ...op, parent: open.at(-1)?.id ?? op.parent });
  }
  return new Program({ ...snapshot, ops: withOwnOpsGathered(ops) });
}

/** Beside the layers inside it, a long run of a layer's own ops is one more box. */
function withOwnOpsGathered(ops) {
  const families = Map.groupBy(ops, (op) => op.parent);
  const boxBefore = new Map();
  for (const layer of ops.filter((op) => op.group)) {
    const runs = [[]];
    for (const op of families.get(layer.id)) {
      if (op.group) runs.push([]);
      else runs.at(-1).push(op);
    }
    runs.forEach((run, n) => {
      if (runs.length === 1 || run.length <= MAX_LOOSE_OPS) return;
      const id = groupId(layer.group, `${layer.id} ${n}`);
      boxBefore.set(run[0], { id, name: "its own ops", group: layer.group, parent: layer.id });
      for (const op of run) op.parent = id;
    });
  }
  return ops.flatMap((op) => (boxBefore.has(op) ? [boxBefore.get(op), op] : [op]));
}

/** The calls of a profile as a tree. Each node has its `path`, its `seconds`, and what is `inside`.
 *
 * @param {Profile["calls"]} calls */
export function timesByLayer(calls) {
  const node = (path) => ({ path, seconds: 0, inside: new Map(), slowest: null });
  const root = node("");
  for (const call of calls) {
    const chain = [root];
    for (const path of pathsAround(call.layer)) {
      const { inside } = chain.at(-1);
      chain.push(inside.get(path) ?? inside.set(path, node(path)).get(path));
    }
    for (const each of chain) {
      each.seconds += call.seconds;
      if (!(each.slowest?.seconds > call.seconds)) each.slowest = call;
    }
  }
  return root;
}
