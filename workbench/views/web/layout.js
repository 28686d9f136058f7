// Placing the boxes of a directed graph in layers, so that every arrow points down (Sugiyama).
//
// The browser does this itself, since an exported page must fold regions with no Graphviz at hand.

const GAP_X = 18;
const GAP_Y = 36;
const SWEEPS = 4;

/** Each node's layer. `nodes` come in an order in which every edge goes forwards. */
export function rank(nodes, edges) {
  for (const node of nodes) Object.assign(node, { rank: 0, above: [], below: [] });
  for (const { from, to } of edges) {
    from.below.push(to);
    to.above.push(from);
  }
  for (const node of nodes) node.rank = node.above.reduce((r, n) => Math.max(r, n.rank + 1), 0);
  for (const node of nodes.toReversed()) {
    // What has no more arrows in than out sinks to its first user, which shortens them.
    if (node.below.length && node.below.length >= node.above.length) {
      node.rank = node.below.reduce((r, n) => Math.min(r, n.rank - 1), Infinity);
    }
  }
}

/** Gives each node `x` and `y`, and each edge its `points`. Returns the size of the whole. */
export function layOut(nodes, edges) {
  rank(nodes, edges);
  const layers = layersWithBends(nodes, edges);
  untangle(layers);
  straighten(layers);
  const all = layers.flat();
  const left = all.reduce((x, node) => Math.min(x, node.centre - node.width / 2), Infinity);
  let [width, y] = [0, 0];
  for (const layer of layers) {
    const bottom = y + layer.reduce((height, node) => Math.max(height, node.height), 0);
    for (const node of layer) {
      node.centre -= left;
      Object.assign(node, { x: node.centre - node.width / 2, y, bottom });
      width = Math.max(width, node.x + node.width + (node.overhang ?? 0));
    }
    y = bottom + GAP_Y;
  }
  route(edges);
  return { width, height: Math.max(0, y - GAP_Y) };
}

/** An edge that passes a layer gets a thin node there, which keeps a lane free for it. */
function layersWithBends(nodes, edges) {
  const layers = [];
  const add = (node) =>
    (layers[node.rank] ??= []).push(Object.assign(node, { above: [], below: [] }));
  nodes.forEach(add);
  for (const edge of edges) {
    edge.path = [edge.from];
    for (let rank = edge.from.rank + 1; rank <= edge.to.rank; rank++) {
      const next = rank === edge.to.rank ? edge.to : { rank, width: 0, height: 0 };
      if (next !== edge.to) add(next);
      edge.path.at(-1).below.push(next);
      next.above.push(edge.path.at(-1));
      edge.path.push(next);
    }
  }
  return layers.filter(Boolean);
}

function mean(nodes, key, otherwise) {
  return nodes.length ? nodes.reduce((sum, node) => sum + node[key], 0) / nodes.length : otherwise;
}

function* sweeps(layers) {
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of layers) yield [layer, "above"];
    for (const layer of layers.toReversed()) yield [layer, "below"];
  }
}

/** Sorting each layer by where its neighbours are removes most crossings. */
function untangle(layers) {
  const number = (layer) => layer.forEach((node, n) => (node.order = (n + 0.5) / layer.length));
  layers.forEach(number);
  for (const [layer, side] of sweeps(layers)) {
    for (const node of layer) node.wish = mean(node[side], "order", node.order);
    number(layer.sort((a, b) => a.wish - b.wish));
  }
}

/** Each node moves as near to its neighbours as the others in its layer allow. */
function straighten(layers) {
  for (const layer of layers) settle(layer, () => 0);
  for (const [layer, side] of sweeps(layers)) {
    settle(layer, (node) => mean(node[side], "centre", node.centre));
  }
  for (const layer of layers) {
    settle(layer, (node) => mean([...node.above, ...node.below], "centre", node.centre));
  }
}

/** Nodes that would overlap form a pool, which moves as one to the mean of their wishes. */
function settle(layer, wish) {
  const pools = [];
  let packed = 0;
  for (const node of layer) {
    node.packed = packed + node.width / 2;
    packed += node.width + (node.overhang ?? 0) + GAP_X;
    let pool = { sum: wish(node) - node.packed, nodes: [node] };
    const shift = ({ sum, nodes }) => sum / nodes.length;
    while (pools.length && shift(pools.at(-1)) > shift(pool)) {
      const last = pools.pop();
      last.sum += pool.sum;
      last.nodes.push(...pool.nodes);
      pool = last;
    }
    pools.push(pool);
  }
  for (const { sum, nodes } of pools) {
    for (const node of nodes) node.centre = node.packed + sum / nodes.length;
  }
}

/** The points come in pairs: where the edge enters a layer, and where it leaves it. */
function route(edges) {
  const arrivals = Map.groupBy(edges, (edge) => edge.to);
  for (const [node, group] of arrivals) {
    group.sort((a, b) => a.path.at(-2).centre - b.path.at(-2).centre);
    const spacing = Math.min(28, node.width / (group.length + 1));
    group.forEach((edge, n) => {
      const { from, path } = edge;
      const port = node.centre + (n - (group.length - 1) / 2) * spacing;
      edge.points = [
        [
          [from.centre, from.y + from.height],
          [from.centre, from.bottom],
        ],
        ...path.slice(1, -1).map((bend) => [
          [bend.centre, bend.y],
          [bend.centre, bend.bottom],
        ]),
        [
          [port, node.y - 5],
          [port, node.y],
        ],
      ];
    });
  }
}
