// The life of each op, as `views/provenance.py` tells it, and the steps that moments belong to.

const histories = new WeakMap();

export class History {
  /** @param {Ask} ask
   * @returns {Promise<History>} */
  static async of(scene, ask) {
    const data = await ask("history");
    if (!histories.has(data)) histories.set(data, new History(data, scene.outline));
    return histories.get(data);
  }

  /** @param {Answer<"history">} history
   * @param {Outline} outline */
  constructor({ ops, sources }, outline) {
    this.sources = sources;
    this.outline = outline;
    this.ops = new Map(
      Object.entries(ops).map(([id, life]) => [Number(id), { id: Number(id), ...life }]),
    );
    this.children = Map.groupBy(this.ops.values(), (life) => life.origin);
  }

  /** The rewrite that led to a moment: its place, its pass and its pattern. */
  rewriteTo(moment) {
    const stage = this.outline.stages.findIndex(({ end }) => end >= moment);
    const { name, start, rewrites } = this.outline.stages[stage];
    const rewrite = moment - start - 1;
    const pattern = stage ? this.outline.patterns[rewrites[rewrite][0]].name : null;
    return { place: { stage, rewrite: stage ? rewrite : null }, pass: name, pattern };
  }

  /** What an op was made from, and what that was made from, back to an op of the input. */
  ancestors(life) {
    const origin = this.ops.get(life.origin);
    return origin ? [origin, ...this.ancestors(origin)] : [];
  }

  /** The ops that were made from it, by the moment when they were. */
  offspring(life) {
    return Map.groupBy(this.children.get(life.id) ?? [], (child) => child.born);
  }

  /** The ops of the last stage that descend from it. */
  survivors(life) {
    const later = (this.children.get(life.id) ?? []).flatMap((child) => this.survivors(child));
    return life.died === null ? [life, ...later] : later;
  }

  refusalsIn(stage) {
    return [...this.ops.values()].flatMap((life) =>
      life.declined
        .filter(([number]) => number === stage)
        .map(([, pattern, reason, isSkip]) => ({ life, pattern, reason, isSkip })),
    );
  }
}
