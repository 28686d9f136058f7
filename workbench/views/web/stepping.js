// Moving through a lowering. A place is a stage, and one of its rewrites or null for them all.

/** The moments before and after the step at a place.
 * @param {Outline} outline
 * @param {Place} place
 * @returns {Pair<Moment>} */
export function momentsOf({ stages }, { stage, rewrite }) {
  const { start, end } = stages[stage];
  return rewrite === null ? [start, end] : [start + rewrite, start + rewrite + 1];
}

/** The place one step on (`by` is 1) or back (-1), or null. Idle stages are passed over.
 * @param {Outline} outline
 * @param {Place} place */
export function neighbour({ stages }, { stage, rewrite }, by, byRewrite) {
  const count = (n) => stages[n].rewrites.length;
  if (byRewrite && count(stage)) {
    const next = rewrite === null ? (by > 0 ? 0 : -1) : rewrite + by;
    if (next >= 0 && next < count(stage)) return { stage, rewrite: next };
  }
  for (let n = stage + by; n >= 0 && n < stages.length; n += by) {
    if (n === 0) return { stage: 0, rewrite: null };
    if (count(n)) return { stage: n, rewrite: byRewrite ? (by > 0 ? 0 : count(n) - 1) : null };
  }
  return null;
}
