// Where answers come from: a running kernel, or the page that they were stored in.
//
// A question is an array: which viewer, the kind of question, and its arguments. `messages.d.ts`
// lists them, and `views/viewer.py` and `views/session.py` answer them.

const KEPT_ANSWERS = 24;
const REST_MILLISECONDS = 150;
const NUDGE_MILLISECONDS = { first: 100, longest: 800 };
const LASTING = [
  "program",
  "change",
  "between",
  "history",
  "source",
  "nests",
  "trace",
  "profile",
  "code",
];
const GONE = "The kernel that made this view is gone. Run the cell again, after those above it.";

/** @typedef {KernelLink | PageLink} AnyLink */

/** It sends the events "content", "progress", "place" and "gone". */
class Link extends EventTarget {
  #kept = new Map();
  #lastCommand = Promise.resolve([]);

  /** @returns {Content} */
  get content() {
    throw new Error("a subclass has the content");
  }

  /** @returns {Promise<any[]>} */
  fetch(_questions, _signal) {
    throw new Error("a subclass has the answers");
  }

  /** A question that changes something. Each waits for the one before, to keep their order. */
  command(question) {
    const send = () => this.ask([question]);
    return (this.#lastCommand = this.#lastCommand.then(send, send));
  }

  /** The answers. The promise is rejected if one has none, or once `signal` is aborted. */
  async ask(questions, signal) {
    const { version, answers: given } = this.content;
    const asked = new Map(questions.map((question) => [JSON.stringify(question), question]));
    const found = new Map([...asked.keys()].map((key) => [key, given[key] ?? this.#kept.get(key)]));
    const missing = [...asked.keys()].filter((key) => found.get(key) === undefined);
    if (missing.length) {
      const fetched = await this.fetch(
        missing.map((key) => asked.get(key)),
        signal,
      );
      missing.forEach((key, n) => found.set(key, fetched[n]));
    }
    signal?.throwIfAborted();
    for (const [key, [, kind]] of asked) {
      if (LASTING.includes(kind) && version === this.content.version)
        this.#keep(key, found.get(key));
    }
    return questions.map((question) => found.get(JSON.stringify(question)));
  }

  #keep(key, answer) {
    this.#kept.delete(key);
    this.#kept.set(key, answer);
    if (this.#kept.size > KEPT_ANSWERS) this.#kept.delete(this.#kept.keys().next().value);
  }

  announce(name) {
    if (name === "content") this.#kept.clear();
    this.dispatchEvent(new Event(name));
  }
}

export class KernelLink extends Link {
  isLive = true;
  #name = Math.random().toString(36).slice(2); // Several views may share one model.
  #count = 0;
  #unsent = null;
  #timer;
  #waiting = new Map();
  #newest = 0; // The version of the content that the kernel is known to have.
  #nudger;
  #unheardNudge = null;

  constructor(model) {
    super();
    this.model = model;
    this.listeners = {
      "msg:custom": (reply, buffers) => this.#hear(reply, buffers),
      "change:content": () => {
        this.announce("content");
        this.#nudgeAfter(NUDGE_MILLISECONDS.longest); // Another view may have turned the knob.
      },
      "change:progress": () => this.announce("progress"),
      "change:place": () => this.announce("place"),
      comm_live_update: () => this.#lose(),
      "comm:close": () => this.#lose(),
    };
    for (const [event, listener] of Object.entries(this.listeners)) model.on(event, listener);
  }

  /** @returns {Content} */
  get content() {
    return this.model.get("content");
  }

  /** @returns {Progress[]} */
  get progress() {
    return this.model.get("progress");
  }

  /** @returns {Place} */
  get place() {
    return this.#unsent ?? this.model.get("place");
  }

  /** Every message makes JupyterLab redraw its kernel status, so Python is told after a rest. */
  set place(place) {
    this.#unsent = place;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#sendPlace(), REST_MILLISECONDS);
  }

  #sendPlace() {
    const place = this.#unsent;
    this.#unsent = null;
    if (!place || this.isGone) return;
    this.model.set("place", place);
    this.model.save_changes();
  }

  /** Whether the notebook was saved with its widgets' state, which no kernel stands behind. */
  async isFromFile() {
    const own = await this.model.widget_manager?.get_model(this.content.model);
    return own?.comm_live === false;
  }

  /** Python starts to compile once it hears of this, and that would hold up the first picture. */
  drawn() {
    if (this.isClosed) return;
    this.#send({ display: this.#name, shown: true });
    this.#nudgeAfter(NUDGE_MILLISECONDS.longest);
  }

  fetch(questions, signal) {
    if (this.isGone) return Promise.reject(new Error(GONE));
    if (questions.some(([, kind]) => !LASTING.includes(kind))) this.#sendPlace(); // A knob needs it.
    const id = this.#newId();
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.#waiting.set(id, ({ problem }, buffers) => {
        this.#waiting.delete(id);
        if (problem) reject(new Error(problem));
        else resolve(JSON.parse(new TextDecoder().decode(buffers[0])));
      });
      signal?.addEventListener("abort", () => {
        if (this.#waiting.delete(id)) this.#send({ cancel: id });
        reject(signal.reason);
      });
      this.#send({ id, questions });
      this.#unheardNudge = null; // It may have been lost with a connection.
      this.#nudgeAfter(NUDGE_MILLISECONDS.first);
    });
  }

  #hear(reply, buffers) {
    this.#newest = Math.max(this.#newest, reply.version ?? 0);
    if (reply.id === this.#unheardNudge) this.#unheardNudge = null;
    else this.#waiting.get(reply.id)?.(reply, buffers);
  }

  /** Colab drops what Python sends from a thread, so ask again for as long as anything is due. */
  #nudgeAfter(pause) {
    clearTimeout(this.#nudger);
    this.#nudger = setTimeout(() => {
      const { version } = this.content;
      const isMeasuring = this.progress.some(({ over, held }) => !over && !held);
      const isDue = this.#waiting.size || isMeasuring || version < this.#newest;
      if (!isDue || this.isGone || this.isClosed) return;
      if (!this.#unheardNudge) {
        this.#unheardNudge = this.#newId(); // A running cell would make them pile up.
        this.#send({ nudge: this.#unheardNudge, version });
      }
      this.#nudgeAfter(Math.min(1.5 * pause, NUDGE_MILLISECONDS.longest));
    }, pause);
  }

  #newId() {
    return `${this.#name}-${this.#count++}`;
  }

  close() {
    this.isClosed = true;
    this.#waiting.clear();
    this.#send({ display: this.#name, shown: false });
    for (const [event, listener] of Object.entries(this.listeners)) this.model.off(event, listener);
  }

  #send(message) {
    const waiting = [...this.#waiting.keys()]; // Python keeps only these replies.
    try {
      if (!this.isGone) this.model.send({ ...message, from: this.#name, waiting });
    } catch {
      this.#lose();
    }
  }

  #lose() {
    this.isGone = GONE;
    for (const settle of [...this.#waiting.values()]) settle({ problem: GONE });
    this.announce("gone");
  }
}

export class PageLink extends Link {
  isLive = false;
  #content;

  /** @param {{content: Content, progress: Progress[], place: Place, answers: object}} page */
  constructor({ content, progress, place, answers }) {
    super();
    this.#content = content;
    this.progress = progress;
    this.place = place;
    this.packed = answers;
  }

  get content() {
    return this.#content;
  }

  fetch(questions) {
    return Promise.all(questions.map((question) => this.#unpack(question)));
  }

  async #unpack(question) {
    const packed = this.packed[JSON.stringify(question)];
    if (!packed) throw new Error("This page does not hold that. A live explorer can work it out.");
    const zipped = new Blob([Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0))]);
    const stream = zipped.stream().pipeThrough(new DecompressionStream("gzip"));
    const { answer, problem } = await new Response(stream).json();
    if (problem) throw new Error(problem);
    return answer;
  }
}
