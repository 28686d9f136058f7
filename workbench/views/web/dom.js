// Making elements. Strings only ever become text nodes, so a program's names stay text.

const SVG = "http://www.w3.org/2000/svg";

/** For each element, its `onclick` and the like. */
export const handlers = new WeakMap();

function dress(element, properties, children) {
  handlers.set(element, {});
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element[key] = handlers.get(element)[key] = value;
    else if (key.startsWith("aria-") && value != null) element.setAttribute(key, value);
    else if (value !== false && value != null)
      element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

/** `h("p.note", {title: "…"}, "text", child)`. The properties may be left out. */
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  dress(element, properties, rest).classList.add(...classes);
  return element;
}

export function svg(tag, properties = {}, ...children) {
  return dress(document.createElementNS(SVG, tag), properties, children);
}

/** Replaces the children. */
export function fill(element, ...children) {
  keepingFocus(element, () => element.replaceChildren(...present(children)));
}

/** If `change` takes away what has the focus, its successor with the same `data-key` gets it. */
export function keepingFocus(element, change) {
  const root = element.getRootNode();
  const focused = root.activeElement;
  const isInside = focused && focused !== element && element.contains(focused);
  change();
  if (!isInside || (root.activeElement === focused && !focused.disabled)) return;
  const twin = [focused, ...element.querySelectorAll("[data-key]")].find(
    (each) => each.isConnected && !each.disabled && each.dataset.key === focused.dataset.key,
  );
  (twin ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
}

export function button(label, onclick, properties = {}) {
  const key = properties["aria-label"] ?? String(label);
  return h("button", { type: "button", "data-key": key, onclick, ...properties }, label);
}

/** A button that shows a symbol, and has words for a tooltip and for a screen reader. */
export function iconButton(symbol, words, onclick, properties = {}) {
  return button(symbol, onclick, {
    class: "icon",
    "aria-label": words,
    title: words,
    ...properties,
  });
}

/** A box that scrolls sideways. It takes the focus, so that keys can scroll it too. */
export function scroller(label, ...children) {
  const element = h(".scroller", { tabindex: 0, role: "group", "aria-label": label }, children);
  element.addEventListener("keydown", (event) => {
    const isWide = element.scrollWidth > element.clientWidth;
    if (isWide && event.key.startsWith("Arrow")) event.stopPropagation(); // It is no step.
  });
  return element;
}

/** One of a few choices, all in view. `choices` maps each value to its label. */
export function segmented(label, choices, current, choose) {
  const buttons = Object.entries(choices).map(([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": value === current }),
  );
  return h(".segmented", { role: "group", "aria-label": label }, buttons);
}

/** One of many choices. Each is a pair of a value and its label. */
export function menu(label, choices, current, choose) {
  const options = choices.map(([value, text]) =>
    h("option", { selected: String(value) === String(current) }, text),
  );
  const onchange = (event) => choose(choices[event.target.selectedIndex][0]);
  return h("select", { "aria-label": label, "data-key": label, onchange }, options);
}

/** Runs the handler that `keys` has for a key press, unless the key belongs to a field. */
export function handleKeys(element, keys) {
  element.addEventListener("keydown", (event) => {
    const name = (event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key;
    const isTyping = event.target.matches("input, select") && name !== "Escape";
    const isPressing = event.target.matches("button, summary") && [" ", "Enter"].includes(name);
    if (!keys[name] || isTyping || isPressing) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    keys[name]();
  });
}

/** Unlike `scrollIntoView`, this leaves the notebook around it where it is. */
export function scrollWithin(scroller, element, always = false) {
  const outer = scroller.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  if (always || inner.top < outer.top || inner.bottom > outer.bottom) {
    scroller.scrollTop += inner.top - outer.top - outer.height / 4;
  }
}

export function download(name, type, text) {
  const address = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

export function clamp(number, low, high) {
  return Math.max(low, Math.min(high, number));
}
