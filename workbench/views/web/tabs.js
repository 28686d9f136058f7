// A row of tabs, and the panel of the one that is chosen.

import { button, fill, h } from "./dom.js";

export class Tabs {
  /** `tabs` maps each name to its label and its panel. A click calls `choose(name)`. */
  constructor(tabs, choose) {
    this.tabs = tabs;
    this.buttons = Object.entries(tabs).map(([name, [label]], n) =>
      button(label, () => choose(name), {
        role: "tab",
        "data-name": name,
        title: `${label} (${n + 1})`,
      }),
    );
    this.keys = Object.fromEntries(Object.keys(tabs).map((name, n) => [n + 1, () => choose(name)]));
    this.row = h(".tabs", { role: "tablist" }, this.buttons);
    this.page = h(".page", { role: "tabpanel" });
  }

  show(name, scene) {
    const [label, panel] = this.tabs[name];
    if (panel !== this.panel) {
      this.panel?.hide();
      this.panel = panel;
      for (const each of this.buttons) each.ariaSelected = each.dataset.name === name;
      this.page.ariaLabel = label;
      fill(this.page, panel.element);
    }
    return panel.show(scene);
  }
}
