// Fields that can be typed in while the kernel's answers redraw everything around them.

import { h, handlers, keepingFocus, present } from "./dom.js";

/** `commit(text)` is called on Enter, or on leaving. `defaultValue` is the text that is stored. */
export function field(label, value, commit, properties = {}) {
  const input = h("input", {
    value,
    "aria-label": label,
    "data-key": label,
    autocomplete: "off",
    spellcheck: "false",
    onchange: ({ target }) => commit((target.defaultValue = target.value)),
    onblur: ({ target }) => showStored(target),
    onkeydown({ key, target }) {
      if (key === "Escape") target.value = target.defaultValue;
      if (key === "Enter" && target.closest("td")) target.select(); // As in a spreadsheet.
    },
    ...properties,
  });
  input.value = value; // Until it has been set, the text follows `defaultValue` by itself.
  return input;
}

/** The text under the cursor stays as it is, unless the next key would replace it all anyway. */
function showStored(input, wasEdited = false) {
  if (input.value === input.defaultValue) return;
  const hasCursor = input.getRootNode().activeElement === input;
  const isSelected =
    input.value && input.selectionEnd - input.selectionStart === input.value.length;
  if (hasCursor && (wasEdited || !isSelected)) return;
  input.value = input.defaultValue;
  if (hasCursor) input.select();
}

/** Like `fill`, but a child that is there already is updated in place.
 *
 * So a field keeps its cursor and its undo history, a menu stays open, and no click is lost. */
export function refill(element, ...children) {
  keepingFocus(element, () => updateChildren(element, present(children).map(asNode)));
}

function updateChildren(element, children) {
  const old = [...element.childNodes];
  for (const child of children) {
    const at = old.findIndex((each) => kindOf(each) === kindOf(child));
    if (at < 0 || child.querySelector?.("canvas")) element.insertBefore(child, old[0] ?? null);
    else {
      for (const gone of old.splice(0, at)) gone.remove();
      update(old.shift(), child);
    }
  }
  for (const gone of old) gone.remove();
}

const asNode = (child) => (child instanceof Node ? child : new Text(child));

const kindOf = (node) => node.data ?? `<${node.nodeName} ${node.className} ${node.dataset.key}>`;

function update(kept, model) {
  if (kept instanceof Text) return;
  const wasEdited = kept.value !== kept.defaultValue;
  const choice = model.selectedIndex;
  for (const name of kept.getAttributeNames()) {
    if (!model.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  Object.assign(kept, handlers.get(model));
  updateChildren(kept, [...model.childNodes]);
  if (kept.matches("input")) showStored(kept, wasEdited);
  if (kept.matches("select") && kept.selectedIndex !== choice) kept.selectedIndex = choice;
}

/** What has been typed and sent, until the kernel has stored it or has said why not. */
export class Edits {
  #sent = new Map();
  #problems = new Map();

  constructor(panel) {
    this.panel = panel;
  }

  get arePending() {
    return this.#sent.size > 0;
  }

  /** What a field should hold. */
  textOf(label, stored) {
    return this.#sent.get(label)?.text ?? stored;
  }

  /** Gives the kernel a command for the control with this label, which now reads `text`.
   * @param {Command} command */
  async send(label, text, command) {
    const edit = { text };
    this.#sent.set(label, edit);
    this.#problems.delete(label);
    await this.panel.scene
      .command(command)
      .catch((problem) => this.#problems.set(label, problem.message));
    if (this.#sent.get(label) === edit) this.#sent.delete(label);
    if (this.panel.isShown) this.panel.refresh();
  }

  /** They stay while other fields are typed in, since the reader may be several fields on. */
  complaints() {
    return [...this.#problems].map(([label, message]) =>
      h("p.complaint", { role: "alert" }, `✗ ${label}: ${message}`),
    );
  }

  dropComplaints() {
    this.#problems.clear();
  }
}
