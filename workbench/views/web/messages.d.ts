// Everything that Python tells the page, and every question that the page may ask.
// `tsc` holds the scripts to these types, and `tests/views/test_web.py` holds Python to them.

/** The program after so many rewrites, counted over all the stages. */
type Moment = number;
type OpId = number;
type ValueId = number;
type Pair<T> = [T, T];

// What a view is told without asking: its widget's traits.

/** A stage, and one of its rewrites or null for them all. */
interface Place {
  stage: number;
  rewrite: number | null;
  tab?: string;
}

interface Content {
  kind: "explorer" | "comparison" | "ir" | "graph" | "values" | "work";
  model: string;
  version: number; // It counts up whenever a knob or an input changes.
  outlines: Outline[]; // One for each side.
  answers: Record<string, unknown>; // To the first picture's questions, by their JSON.
  knobs?: {
    options: Knob[];
    pipelines: string[];
    pipeline: string | null;
    threads: number | null;
    target: string;
    workgroup: number | null;
  };
  kinds?: string[]; // Of inputs that can be drawn.
  changes?: number; // To the inputs, which Undo can take back.
  part?: string | null; // The layer or the op, if the program was cut out of a larger one.
  titles?: Pair<string>; // Of a comparison's sides.
  options?: { layout?: string; nest?: OpId; source?: Source; other?: Source | null }; // Of a lone panel.
}

/** A view that runs nothing has no inputs, and one of a single module has no stages. */
interface Outline {
  inputs?: string[];
  results?: string[];
  stages?: StageOutline[];
  patterns?: { name: string; doc: string }[];
  languages?: string[]; // Those of the generated code.
  device?: string; // A sentence about the GPU, if that is the target.
}

interface StageOutline {
  name: string;
  spelling: string;
  doc: string;
  start: Moment;
  end: Moment;
  rewrites: [pattern: number, opName: string, op: OpId][];
  ownResults?: string[]; // Only before `differentiate`, where the program is another function.
}

interface Knob {
  position: number;
  pass: string;
  option: string;
  choices: string[];
  expects: string;
  default: string;
  value: string;
}

interface Progress {
  stages: Measured[]; // Those that are done so far.
  previews: Record<number, Measured>; // Later stages that were in view, and so went first.
  over: boolean;
  held: boolean; // A whole model is measured only once the reader asks.
  problem: string | null;
  numpy: { name: string; median: number; spread: number } | null; // The baseline.
  culprit?: Place & { detail: string; counterexample: string };
}

/** A stage that was not timed has only its verdict. */
interface Measured {
  verdict: "identical" | "rounding" | "wrong";
  detail: string;
  trials: number;
  undecided: number;
  doubt: string;
  refusal?: string; // Why the GPU could not run it.
  median?: number; // These two are in seconds.
  spread?: number;
  bytes?: number;
}

// The questions: for each kind, its arguments and its answer.

interface Questions {
  program(at: Moment): Snapshot;
  change(before: Moment, after: Moment): Run[];
  between(left: Moment, right: Moment): Run[];
  constant(key: string): string;
  history(): { ops: Record<OpId, Life>; sources: [place: string, excerpt: string][] };
  source(stage: number, pattern: string | null): { place: string; lines: string[] };
  array(source: Source, other: Source | null, corner: Pair<number> | null, across?: number): Sheet;
  nests(at: Moment): { nests: [OpId, label: string][]; main: OpId };
  trace(at: Moment, nest: OpId): Trace | LaunchTrace;
  profile(at: Moment): Profile;
  code(at: Moment, language: string): string;
  python(stage: number, rewrite: number | null, tab: string): string;
  page(): string;
  measure(): null; // Starts a check that is held.
}

/** Each makes a new `Content`, or fails with a message. */
type Command =
  | ["set_pipeline", name: string]
  | ["set_option", position: number, option: string, text: string]
  | ["set_threads", text: string]
  | ["set_target", target: string]
  | ["set_workgroup_size", text: string]
  | ["set_element", input: number, row: number, column: number, text: string]
  | ["draw_inputs", kind: string]
  | ["undo_inputs"]
  | ["cut_out", part: string | OpId]
  | ["undo_cut"];

type Answer<Kind extends keyof Questions> = ReturnType<Questions[Kind]>;

type Ask = <Kind extends keyof Questions>(
  kind: Kind,
  ...details: Parameters<Questions[Kind]>
) => Promise<Answer<Kind>>;

/** `views/snapshot.py`. An op leaves out whatever is empty. */
interface Snapshot {
  lines: string[];
  owners: OpId[]; // For each line.
  ops: {
    id: OpId;
    name: string;
    parent: OpId | null;
    operands?: ValueId[];
    results?: ValueId[];
    arguments?: ValueId[];
    writes?: ValueId[];
    symbol?: string;
    layer?: string; // In a model, the path of its module.
    group?: string; // Only in the browser: this is no op, but stands for the layer of this path.
    details?: string[];
    constant?: "index" | "data";
  }[];
  values: Record<ValueId, [name: string, type: string]>;
  meanings: Record<string, string>; // By the name of an op.
}

/** `views/diff.py` */
type Run = [mark: " " | "+" | "-" | "~", oldLine: number, newLine: number, count: number];

/** `views/provenance.py` */
interface Life {
  name: string;
  types: string;
  location: number; // Among the `sources`.
  born: Moment;
  origin: OpId | null;
  died: Moment | null;
  declined: [stage: number, pattern: string, reason: string, isSkip: boolean][];
}

type Source = [kind: "input" | "result" | "value", at: Moment, which: number, visit: number];

/** `views/arrays.py`. An empty array has only the first four. */
interface Sheet {
  type: string;
  shape: number[];
  sheet: Pair<number>;
  origins: Pair<string | null>;
  corner?: Pair<number>;
  page_size?: Pair<number>;
  across?: number;
  cells?: string[][];
  others?: (string | null)[][]; // These two are there if it is compared with another.
  differing?: number;
  heat?: string; // In base 64, a byte for each block.
  block?: Pair<number>;
  low?: number;
  high?: number;
  not_finite?: number;
}

/** Four numbers for each box: its row, its column, its height and its width. */
type Boxes = number[];

/** `views/work.py` */
interface Trace {
  arrays: { number: number; name: string; type: string; shape: number[]; sheet: Pair<number> }[];
  tiles: { array: number; boxes: Boxes }[];
  steps: {
    accesses: Access[];
    held: { name: string; role: "carried" | "result"; rows: string[][] }[];
    counters: string;
    thread: number | null;
  }[];
  shares: number[];
  complete: boolean;
}

/** `views/launches.py` */
interface LaunchTrace {
  phases: string[]; // Each is HTML.
  complete: boolean;
  title: string;
  counts: [name: string, count: string][];
  problem: string;
}

interface Access {
  array: number;
  op: string;
  writes: boolean;
  boxes: Boxes;
  tile?: number;
  lanes?: string[]; // A 1 for each lane that is on.
  overhang?: number;
}

/** `views/session.py`. Each call is one place in the host's code. */
interface Profile {
  calls: { kernel: string; layer: string; op: OpId | null; times: number; seconds: number }[];
  host: number;
  buffers: number;
  allocated: number;
  plot: string; // SVG, in which a band has the `data-op` of what writes it.
}
