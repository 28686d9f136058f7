// One version of a program, as `views/snapshot.py` describes it, and the step between two.

export const LONG_CONSTANT = /\x03(\w+),(\d+)\x04/g;

const programs = new WeakMap();

export class Program {
  /** @param {Snapshot} data
   * @returns {Program} */
  static of(data) {
    if (!programs.has(data)) programs.set(data, new Program(data));
    return programs.get(data);
  }

  /** @param {Snapshot} snapshot */
  constructor(snapshot) {
    const { lines, owners, ops, values, meanings } = snapshot;
    this.snapshot = snapshot;
    this.lines = lines;
    this.owners = owners;
    this.values = values;
    this.meanings = meanings;
    this.ops = new Map();
    this.definers = new Map();
    for (const given of ops) {
      const empty = { operands: [], results: [], arguments: [], writes: [], details: [] };
      const op = { ...empty, ...given, children: [], outer: this.ops.get(given.parent) };
      op.outer?.children.push(op);
      this.ops.set(op.id, op);
      for (const value of [...op.results, ...op.arguments]) this.definers.set(value, op);
    }
    this.root = this.ops.get(ops[0].id);
    owners.forEach((id, line) => {
      const op = this.ops.get(id);
      op.first ??= line;
      op.last = line;
    });
  }

  /** The op, or the nearest around it that has a line: some forms leave their bodies out. */
  printed(id) {
    let op = this.ops.get(id);
    while (op && op.first === undefined) op = op.outer;
    return op;
  }

  /** The id of the value that a line of `op` calls `name`. */
  valueNamed(op, name) {
    const near = [op, ...op.children.filter((child) => child.first === undefined)];
    const ids = near.flatMap((each) => [...each.results, ...each.operands, ...each.arguments]);
    return ids.find((id) => [name, `${name}#0`].includes(this.values[id]?.[0]));
  }

  /** The text, with its long constants put back. */
  async text(ask) {
    const text = `${this.lines.join("\n")}\n`;
    const constants = new Map();
    for (const [, key] of text.matchAll(LONG_CONSTANT))
      constants.set(key, await ask("constant", key));
    return text.replace(LONG_CONSTANT, (_, key) => constants.get(key));
  }
}

export class Step {
  /** @param {Snapshot} before
   * @param {Snapshot} after
   * @param {Run[]} runs */
  constructor(before, after, runs) {
    this.before = Program.of(before);
    this.after = Program.of(after);
    this.runs = runs;
  }

  /** "+" for an op that the step added, "-" for one that it removed, "~" for one it altered. */
  marks(program) {
    const marks = new Map();
    const isAfter = program === this.after;
    const other = isAfter ? this.before : this.after;
    const signature = (op) => `${op.name} ${op.symbol}`; // A rebuilt function has a new id.
    const symbols = new Set([...other.ops.values()].filter((op) => op.symbol).map(signature));
    const isKept = (op) => other.ops.has(op.id) || symbols.has(signature(op));
    for (const [mark, i, j, count] of this.runs) {
      if (mark === " " || mark === (isAfter ? "-" : "+")) continue;
      for (let n = 0; n < count; n++) {
        const op = program.ops.get(program.owners[(isAfter ? j : i) + n]);
        marks.set(op.id, mark === "~" || isKept(op) ? "~" : mark);
      }
    }
    return marks;
  }
}
