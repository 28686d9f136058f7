// Putting a view on a page: `live` in a notebook, and `offline` in an exported file.

import { Comparison } from "./comparison.js";
import { fill, h } from "./dom.js";
import { Explorer } from "./explorer.js";
import { GraphPanel } from "./graph.js";
import { KernelLink, PageLink } from "./links.js";
import { keepKeys, liveStyle, revealOnceDrawn } from "./notebook.js";
import { Scene } from "./panel.js";
import { TextPanel } from "./text.js";
import { ValuesPanel } from "./values.js";
import { WorkPanel } from "./work.js";

const PANELS = { ir: TextPanel, graph: GraphPanel, values: ValuesPanel, work: WorkPanel };

/** One panel, for `wb.show`. */
class Alone {
  constructor(link) {
    const { kind, options } = link.content;
    const panel = new PANELS[kind](undefined, options);
    this.element = h(`.view.alone.alone-${kind}`, { tabindex: -1 }, panel.element);
    this.draw = () => panel.show(new Scene(link, 0, 0, 1));
  }
}

/** A shadow root keeps the notebook's styles out, and ours in. */
function mount(parent, link, style) {
  const { kind } = link.content;
  const view = new ({ explorer: Explorer, comparison: Comparison }[kind] ?? Alone)(link);
  const host = h(`.wb-view.wb-${kind}`);
  view.element.addEventListener("keydown", keepKeys);
  host.attachShadow({ mode: "open" }).append(h("style", style), view.element);
  parent.append(host);
  addTooltips(view.element);
  const warning = h("p.gone", { role: "alert" });
  link.addEventListener("gone", () => {
    fill(warning, link.isGone);
    view.element.prepend(warning);
  });
  return view;
}

/** Whatever has `data-tip` shows it while the pointer is over it. */
function addTooltips(element) {
  const tip = h(".tip", { role: "tooltip", hidden: true });
  element.append(tip);
  element.addEventListener("pointerleave", () => (tip.hidden = true));
  element.addEventListener("keydown", () => (tip.hidden = true), true);
  element.addEventListener("pointerover", ({ target }) => {
    const owner = target.closest("[data-tip]");
    tip.hidden = !owner;
    if (!owner) return;
    tip.textContent = owner.dataset.tip;
    const [inner, outer] = [owner.getBoundingClientRect(), element.getBoundingClientRect()];
    const isLow = inner.bottom + tip.offsetHeight + 8 > outer.bottom;
    tip.style.left = `${Math.max(0, Math.min(inner.left - outer.left, outer.width - tip.offsetWidth - 8))}px`;
    tip.style.top = `${(isLow ? inner.top - tip.offsetHeight - 4 : inner.bottom + 4) - outer.top}px`;
  });
}

export function live({ model, el }, style) {
  const link = new KernelLink(model);
  const view = mount(el, link, style);
  el.append(liveStyle());
  view.draw().then(() => {
    link.drawn();
    revealOnceDrawn(view.element.getRootNode().host);
  });
  link.isFromFile().then((isFromFile) => isFromFile && el.replaceChildren());
  return () => link.close();
}

export function offline(parent, data, style) {
  const view = mount(parent, new PageLink(data), style);
  view.element.classList.add("whole-page");
  view.element.focus();
  view.draw();
}
