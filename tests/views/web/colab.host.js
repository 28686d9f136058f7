// The page of `tests/views/colab.py`. It gives us `toKernel` and `fromKernel`.

const WIDGET = "application/vnd.jupyter.widget-view+json";
const models = new Map();

/** As much of a widget's model as anywidget promises. */
class Model {
  #listeners = new Map();
  #unsaved = {};

  constructor(comm, state) {
    Object.assign(this, { comm, state });
  }

  get = (name) => this.state[name];
  on = (event, listener) => this.#listeners.set(listener, event);
  off = (_event, listener) => this.#listeners.delete(listener);
  send = (content) => window.toKernel(this.comm, { method: "custom", content });

  set(name, value) {
    this.#unsaved[name] = value;
    this.#update({ [name]: value });
  }

  save_changes() {
    window.toKernel(this.comm, { method: "update", state: this.#unsaved, buffer_paths: [] });
    this.#unsaved = {};
  }

  receive({ method, state, content }, buffers) {
    if (method === "update") this.#update(state);
    if (method === "custom") this.#announce("msg:custom", content, buffers);
  }

  #update(state) {
    const differs = (name) => JSON.stringify(state[name]) !== JSON.stringify(this.state[name]);
    const changed = Object.keys(state).filter(differs);
    Object.assign(this.state, state);
    for (const name of changed) this.#announce(`change:${name}`);
  }

  #announce(event, ...details) {
    for (const [listener, wanted] of this.#listeners) if (wanted === event) listener(...details);
  }
}

async function frameOf(cell) {
  if (document.getElementById(cell)) return document.getElementById(cell);
  const frame = Object.assign(document.createElement("iframe"), { id: cell });
  frame.srcdoc = '<!doctype html><body style="margin: 0; display: flow-root">';
  frame.style = "display: block; width: 100%; height: 0; border: 0";
  await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
  const { body } = frame.contentDocument;
  new ResizeObserver(() => (frame.style.height = `${body.offsetHeight}px`)).observe(body);
  return frame;
}

async function show({ contentWindow: inside }, { data = {}, metadata, text, evalue, ename }) {
  const el = inside.document.body.appendChild(inside.document.createElement("div"));
  if (metadata?.[WIDGET]?.colab?.custom_widget_manager) {
    const model = models.get(data[WIDGET].model_id);
    const script = new inside.Blob([model.get("_esm")], { type: "text/javascript" });
    const module = await inside.eval(`import("${inside.URL.createObjectURL(script)}")`);
    module.default.render({ model, el });
  } else if (data["text/html"]) el.innerHTML = data["text/html"];
  else el.textContent = text ?? evalue ?? data["text/plain"];
  if (ename) el.className = "error";
}

async function handle({ msg_type: kind, parent_header: parent, content, buffers }) {
  const { comm_id: comm, data } = content;
  const bytes = buffers.map((text) => Uint8Array.from(atob(text), (x) => x.charCodeAt(0)));
  if (kind === "comm_open") models.set(comm, new Model(comm, data.state));
  else if (kind === "comm_msg") models.get(comm).receive(data, bytes);
  else if (parent.msg_type === "execute_request") {
    const frame = await frameOf(parent.msg_id);
    if (/^(display_data|execute_result|stream|error)$/.test(kind)) await show(frame, content);
    if (content.execution_state === "idle") frame.dataset.done = "";
  }
}

(async () => {
  while (true) {
    for (const message of JSON.parse(await window.fromKernel())) await handle(message);
    await new Promise((resume) => setTimeout(resume, 20));
  }
})();
