// The explorer's lesser drawers: saving files, the keys, and a counterexample.

import { button, download, fill, h, iconButton } from "./dom.js";
import { layerWithId } from "./layers.js";
import { Panel } from "./panel.js";
import { Program } from "./program.js";

const KEYS = [
  ["← →", "Step back or on"],
  ["Home End", "The input, or the last stage"],
  ["r", "Step by rewrite, or by pass"],
  ["p", "Play or pause"],
  ["1 to 6", "Choose a tab"],
  ["↑ ↓", "Pick an op in the text or the graph"],
  ["Enter", "Fold or unfold its region or constant"],
  ["/", "Search; Enter goes to the next match"],
  ["n", "Go to the next change"],
  ["+ − 0", "Zoom the graph in, out, or to fit"],
  ["Shift ← ↑ ↓ →", "Pan the graph"],
  ["k s f", "Knobs, saving, full screen"],
  ["Esc", "Close this, or drop the selection"],
];

export class KeysPanel extends Panel {
  constructor() {
    super("keys");
  }

  draw() {
    const rows = KEYS.map(([keys, words]) => h("tr", h("th", h("kbd", keys)), h("td", words)));
    fill(
      this.body,
      h("p", "Click an op to see where it came from, and a value to see what it holds."),
      h("table", rows),
    );
  }
}

export class SavePanel extends Panel {
  #status = h("p", { role: "status" });

  constructor() {
    super("save");
  }

  draw() {
    const choice = (label, words, save) =>
      h(
        "p",
        button(label, () => this.#save(save)),
        h("span.faint", ` ${words}`),
      );
    fill(
      this.body,
      choice("Save .mlir", "The IR after this step.", (ask) => this.#saveText(ask)),
      this.scene.link.isLive &&
        choice(
          "Export page",
          "One HTML file that steps with no kernel and no network.",
          async (ask) => download("explorer.html", "text/html", await ask("page")),
        ),
      h("p.faint", "The Graph tab saves its picture as SVG."),
      this.#status,
    );
  }

  async #saveText(ask) {
    const { outline, place, after } = this.scene;
    const parts = [place.stage, outline.stages[place.stage].name, place.rewrite];
    const text = await Program.of(await ask("program", after)).text(ask);
    download(`${parts.filter((part) => part !== null).join("-")}.mlir`, "text/plain", text);
  }

  async #save(save) {
    fill(this.#status, h("progress"), " Working it out. You can go on exploring.");
    const problem = await save(this.scene.asker()).catch((problem) => problem);
    fill(
      this.#status,
      problem ? h("span.complaint", `✗ ${problem.message}`) : "Saved to your downloads.",
    );
  }
}

export class CounterexamplePanel extends Panel {
  constructor() {
    super("counterexample");
  }

  draw() {
    fill(this.tools, h("b", "Counterexample"));
    // The one piece of markup that comes from Python. `views/counterexample.py` escapes its text.
    this.body.innerHTML = this.scene.progress.culprit.counterexample;
    this.body.tabIndex = 0;
  }
}

/** What shows under the graph when a layer is picked. */
export class LayerPanel extends Panel {
  constructor(selection) {
    super("layer", selection);
  }

  draw() {
    const path = layerWithId(this.selection.op);
    fill(
      this.tools,
      h("code.keyword", path),
      h("span.faint.clipped", "A layer of the model. Enter, or its ▸, opens it."),
      h("span.gap"),
      cutButton(this, "Cut out", path),
      iconButton("×", "Close", () => this.selection.set()),
    );
  }

  selected() {
    if (this.selection.op < 0) this.refresh();
  }
}

/** It makes the explorer show just this layer, or this op of the input, on the values that it got.
 * @param {Panel} panel */
export function cutButton(panel, label, part) {
  const cut = () =>
    panel.waitFor(panel.scene.command(["cut_out", part]), "Running the model up to there…");
  const title = "Step through this alone, on the values that reach it";
  return panel.scene.link.isLive && button(label, cut, { title });
}
