// The explorer: the controls, the timeline and the panels, around one place in a lowering.

import { CostPanel } from "./cost.js";
import { button, fill, h, handleKeys, iconButton, segmented } from "./dom.js";
import { CounterexamplePanel, KeysPanel, LayerPanel, SavePanel } from "./extras.js";
import { GraphPanel } from "./graph.js";
import { Heading } from "./heading.js";
import { Inspector } from "./inspector.js";
import { KnobsPanel } from "./knobs.js";
import { Scene, Selection } from "./panel.js";
import { RewritesPanel } from "./rewrites.js";
import { momentsOf, neighbour } from "./stepping.js";
import { Tabs } from "./tabs.js";
import { TextPanel } from "./text.js";
import { Timeline } from "./timeline.js";
import { ValuesPanel } from "./values.js";
import { WorkPanel } from "./work.js";

const WITH_OPS = ["ir", "graph"]; // The tabs in which an op can be picked.
const PLAY_MILLISECONDS = { pass: 1600, rewrite: 900 };

/** A place for one panel at a time, or for none. */
class Slot {
  constructor(name) {
    this.element = h(`aside.${name}`, { hidden: true });
  }

  show(panel, scene) {
    if (panel !== this.panel) {
      this.panel?.hide();
      fill(this.element, panel?.element);
    }
    this.element.hidden = !panel;
    this.element.dataset.holds = panel?.name;
    this.panel = panel;
    panel?.show(scene);
  }
}

export class Explorer {
  #selection = new Selection();
  #controls = h(".controls");
  #below = new Slot("below");
  #drawer = new Slot("drawer");
  #drawers = { Knobs: new KnobsPanel(), Save: new SavePanel(), Keys: new KeysPanel() };
  #counterexample = new CounterexamplePanel();
  #layer = new LayerPanel(this.#selection);
  #openDrawer = null;
  #player = null;
  #direction = 1;
  #isLookingAhead = false;
  #awaitsBlameAt = null; // The place of a wrong stage that was chosen before its culprit was known.

  /** @param {import("./links.js").AnyLink} link */
  constructor(link) {
    this.link = link;
    this.place = link.place;
    this.unit = this.place.rewrite === null ? "pass" : "rewrite";
    const go = (change) => this.go(change);
    const selection = this.#selection;
    this.text = new TextPanel(selection);
    this.inspector = new Inspector(selection, go);
    this.heading = new Heading(go, () => this.#showCulprit());
    this.timeline = new Timeline("Stages", (stage) => this.#chooseStage(stage));
    this.tabs = new Tabs(
      {
        ir: ["IR", this.text],
        graph: ["Graph", new GraphPanel(selection)],
        rewrites: ["Rewrites", new RewritesPanel(selection, go)],
        values: ["Values", new ValuesPanel(selection)],
        work: ["Work", new WorkPanel(selection)],
        cost: ["Cost", new CostPanel(selection, go)],
      },
      (tab) => go({ tab }),
    );
    const panels = h(".panels", this.tabs.page, this.#below.element);
    const main = h(".main", this.heading.element, this.tabs.row, panels);
    this.element = h(
      ".view.explorer",
      { tabindex: 0, role: "group", "aria-label": "Explorer" },
      this.#controls,
      h(".columns", this.timeline.element, main, this.#drawer.element),
    );
    this.#listen();
  }

  get outline() {
    return this.link.content.outlines[0];
  }

  #listen() {
    const { link } = this;
    this.#selection.addEventListener("change", () => {
      this.#awaitsBlameAt = null;
      this.#drawBelow();
    });
    this.text.onSplit = (isSplit) => this.element.classList.toggle("is-split", isSplit);
    link.addEventListener("progress", () => this.#drawProgress());
    link.addEventListener("progress", () => this.#followBlame());
    link.addEventListener("place", () => this.#followKernel());
    link.addEventListener("content", () => this.#followKernel());
    handleKeys(this.element, {
      ...this.tabs.keys,
      ArrowRight: () => this.#step(1),
      ArrowLeft: () => this.#step(-1),
      Home: () => this.go({ stage: 0, rewrite: null }),
      End: () => this.go({ stage: this.outline.stages.length - 1, rewrite: null }),
      r: () => this.#stepBy(this.unit === "pass" ? "rewrite" : "pass"),
      p: () => this.#playOrPause(),
      k: () => this.#toggleDrawer("Knobs"),
      s: () => this.#toggleDrawer("Save"),
      "?": () => this.#toggleDrawer("Keys"),
      f: () => this.#toggleFullScreen(),
      n: () => this.text.isShown && this.text.nextChange(),
      "/": () => this.go({ tab: "ir" }).then(() => this.text.search.focus()),
      Escape: () => this.#escape(),
    });
  }

  /** Python has moved, or a knob has made a new lowering. */
  #followKernel() {
    const { place, content } = this.link;
    const isNew = content.version !== this.version;
    if (!isNew && JSON.stringify(place) === JSON.stringify(this.place)) return;
    const stage = Math.min(place.stage, this.outline.stages.length - 1);
    const isThere =
      place.rewrite !== null && place.rewrite < this.outline.stages[stage].rewrites.length;
    this.place = { stage, rewrite: isThere ? place.rewrite : null, tab: place.tab };
    if (isThere) this.unit = "rewrite";
    if (isNew) this.#selection.op = null;
    this.draw();
  }

  go(change) {
    const { stage, rewrite, tab } = { ...this.place, ...change };
    if (change.rewrite != null) this.unit = "rewrite";
    this.link.place = this.place = { stage, rewrite, tab };
    return this.draw();
  }

  async draw() {
    this.version = this.link.content.version;
    const scene = new Scene(this.link, 0, ...momentsOf(this.outline, this.place), this.place);
    this.scene = scene;
    this.heading.draw(scene);
    this.#drawControls();
    this.#drawProgress();
    this.#drawBelow(true);
    this.#drawer.show(this.#drawers[this.#openDrawer], scene);
    await this.tabs.show(this.place.tab, scene);
    if (scene === this.scene) this.#lookAhead();
  }

  /** Asks for the next step while this one is being read, so that it shows at once. */
  async #lookAhead() {
    const next = this.#neighbour(this.#direction);
    if (!next || this.#isLookingAhead || !WITH_OPS.includes(this.place.tab)) return;
    const scene = new Scene(this.link, 0, ...momentsOf(this.outline, next));
    this.#isLookingAhead = true;
    await scene.step().catch(() => {}); // The step itself will report the problem.
    this.#isLookingAhead = false;
  }

  #drawProgress() {
    if (this.version !== this.link.content.version) return; // The new lowering is on its way.
    this.timeline.draw(this.outline, this.scene.progress, this.place.stage);
    this.heading.drawStatus(this.scene);
    if (this.tabs.panel?.scene === this.scene) this.tabs.panel.measured();
    this.#drawBelow();
  }

  #drawBelow(isNewScene = false) {
    const { isBlamed } = this.scene;
    const picked = this.#selection.op < 0 ? this.#layer : this.inspector;
    const wanted = this.#selection.op != null ? picked : isBlamed && this.#counterexample;
    const panel = (WITH_OPS.includes(this.place.tab) && wanted) || null;
    if (isNewScene || panel !== this.#below.panel) this.#below.show(panel, this.scene);
  }

  #neighbour(by) {
    return neighbour(this.outline, this.place, by, this.unit === "rewrite");
  }

  #drawControls() {
    const { part } = this.link.content;
    const ends = [-1, 1].map((by) => !this.#neighbour(by));
    const state = [...ends, this.unit, Boolean(this.#player), this.#openDrawer, part].join();
    if (state === this.#controls.dataset.state) return;
    this.#controls.dataset.state = state;
    this.element.classList.toggle("has-drawer", this.#openDrawer !== null);
    const step = (label, by, more) =>
      button(label, () => this.#step(by), { disabled: !this.#neighbour(by), ...more });
    const drawer = (name, label = name) =>
      button(label, () => this.#toggleDrawer(name), {
        class: "quiet",
        "aria-label": name,
        "aria-expanded": this.#openDrawer === name,
      });
    const [symbol, words] = this.#player ? ["❚❚", "Pause"] : ["▷", "Play"];
    fill(
      this.#controls,
      step("‹ Previous", -1, { title: "Previous (←)" }),
      step("Next ›", 1, { title: "Next (→)", class: "primary" }),
      iconButton(symbol, words, () => this.#playOrPause(), { "data-key": "play" }),
      h("span.faint.by", "Step by"),
      segmented("Step by", { pass: "Pass", rewrite: "Rewrite" }, this.unit, (unit) =>
        this.#stepBy(unit),
      ),
      h("span.gap"),
      part &&
        this.link.isLive &&
        button(
          `↩ Leave ${part.split(".").slice(-3).join(".")}`,
          () => this.scene.command(["undo_cut"]),
          {
            class: "quiet",
            title: `Back to the program that ${part} was cut out of`,
          },
        ),
      drawer("Knobs"),
      drawer("Save"),
      drawer("Keys"),
      document.fullscreenEnabled && // A frame, as in Colab or VS Code, may not allow it.
        iconButton("⤢", "Full screen", () => this.#toggleFullScreen(), { class: "icon quiet" }),
    );
  }

  #step(by) {
    const next = this.#neighbour((this.#direction = by));
    return next && this.go(next);
  }

  #stepBy(unit) {
    this.unit = unit;
    const hasRewrites = this.outline.stages[this.place.stage].rewrites.length > 0;
    this.go({ rewrite: unit === "rewrite" && hasRewrites ? (this.place.rewrite ?? 0) : null });
  }

  /** The first wrong stage leads to the rewrite that is to blame. A second click shows it all. */
  #chooseStage(stage) {
    const { culprit, stages } = this.scene.progress;
    const isFirstWrong = stages.findIndex(({ verdict }) => verdict === "wrong") === stage;
    if (culprit && isFirstWrong && !this.scene.isBlamed) return this.#showCulprit();
    this.go({ stage, rewrite: null });
    if (!culprit && isFirstWrong) this.#awaitsBlameAt = this.place;
  }

  /** A reader who has moved on since, or has picked an op, is left in peace. */
  #followBlame() {
    if (this.#awaitsBlameAt === this.place && this.scene.progress.culprit) this.#showCulprit();
  }

  #showCulprit() {
    const { stage, rewrite } = this.scene.progress.culprit;
    this.#selection.set();
    this.go({ stage, rewrite, tab: "ir" });
  }

  /** Each step waits for the one before to be drawn, so a slow kernel only slows the pace. */
  async #playOrPause() {
    const player = (this.#player = this.#player ? null : Symbol());
    const pause = () => new Promise((resume) => setTimeout(resume, PLAY_MILLISECONDS[this.unit]));
    if (player && !this.#neighbour(1)) await this.go({ stage: 0, rewrite: null }).then(pause);
    while (player && player === this.#player && this.element.isConnected && this.#neighbour(1)) {
      await this.#step(1);
      if (this.#neighbour(1)) await pause();
    }
    if (player === this.#player) this.#player = null;
    this.#drawControls();
  }

  #toggleDrawer(name) {
    this.#openDrawer = this.#openDrawer === name ? null : name;
    this.#drawControls();
    this.#drawer.show(this.#drawers[this.#openDrawer], this.scene);
  }

  #toggleFullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else if (document.fullscreenEnabled) this.element.requestFullscreen();
  }

  #escape() {
    if (this.#openDrawer) this.#toggleDrawer(this.#openDrawer);
    else if (this.text.search.matches(":focus")) this.element.focus();
    else this.#selection.set();
  }
}
