// The knobs, and the line of Python that gives the same view.

import { button, fill, h, menu } from "./dom.js";
import { Edits, field, refill } from "./fields.js";
import { Panel } from "./panel.js";

const SUGGESTIONS = { "vector-bits": [128, 256, 512] };
const WORKGROUP_SIZES = [32, 64, 128, 256, 512, 1024];
const EXAMPLES = { "whole numbers with commas between": "as in 4,8" };

/** @typedef {(text: string) => Command} Turn */

export class KnobsPanel extends Panel {
  #knobs = h("fieldset");
  #status = h("div", { role: "status" });
  #line = h("code.python");
  #warning = h("p.undecided");
  #footer = h("footer");
  #edits = new Edits(this);

  constructor() {
    super("knobs");
    this.body.append(this.#knobs, this.#footer);
  }

  hide() {
    this.#edits.dropComplaints();
    super.hide();
  }

  /** @param {Ask} ask */
  async draw(ask) {
    const { link, place } = this.scene;
    this.#knobs.disabled = !link.isLive;
    this.#drawKnobs(link.content.knobs);
    if (!link.isLive) return fill(this.#footer, h("p.faint", "A saved page cannot lower again."));
    if (!this.#line.parentNode) {
      const copy = button("Copy", () => navigator.clipboard?.writeText(this.python));
      const title = h("h4", "The same view, in Python ", copy);
      fill(this.#footer, this.#status, title, this.#line, this.#warning);
    }
    this.#drawStatus();
    this.python = await ask("python", place.stage, place.rewrite, place.tab);
    const [call, comment] = this.python.split(/ {2}# (?=[^"]*$)/);
    refill(this.#line, call);
    fill(this.#warning, comment);
  }

  #drawStatus() {
    const progress = this.#edits.arePending && h("p", h("progress"), " Lowering again…");
    fill(this.#status, this.#edits.complaints(), progress);
  }

  /** @param {Content["knobs"]} knobs */
  #drawKnobs({ options, pipelines, pipeline, threads, target, workgroup }) {
    const names = pipelines.map((name) => [name, name || "your own"]);
    const sizes = new Set([...WORKGROUP_SIZES, workgroup].map(String));
    const general = [
      knob(
        "pipeline",
        this.#menu("pipeline", names, pipeline ?? "", (name) => ["set_pipeline", name]),
      ),
      knob(
        "target",
        this.#menu("target", plain(["cpu", "gpu"]), target, (to) => ["set_target", to]),
      ),
      target === "cpu" &&
        knob(
          "threads",
          this.#field("threads", "all", threads ?? "", (text) => ["set_threads", text]),
        ),
      workgroup &&
        knob(
          "workgroup size",
          this.#menu("workgroup size", plain(sizes), String(workgroup), (text) => [
            "set_workgroup_size",
            text,
          ]),
        ),
    ];
    // The passes that shape the loops come last in a pipeline, and have the knobs that matter most.
    const passes = [...Map.groupBy(options, (option) => option.position).values()].reverse();
    const groups = passes.map((own) =>
      h(
        ".group",
        { "data-key": own[0].pass },
        h("h4", own[0].pass),
        own.map((option) => knob(option.option, this.#control(option))),
      ),
    );
    refill(this.#knobs, h(".group", general), groups);
  }

  /** @param {Knob} knob */
  #control({ position, pass, option, choices, expects, value, default: usual }) {
    const label = `${pass} ${option}`;
    /** @type {Turn} */
    const command = (text) => ["set_option", position, option, text];
    if (choices.length) return this.#menu(label, plain(choices), value || usual, command);
    const hint = EXAMPLES[expects] ?? (usual === "0" ? "automatic" : usual);
    if (!SUGGESTIONS[option]) return this.#field(label, hint, value, command);
    const offered = new Set([...SUGGESTIONS[option].map(String), value].filter(Boolean));
    return this.#menu(label, [["", hint], ...plain(offered)], value, command);
  }

  /** @param {Turn} command */
  #menu(label, choices, value, command) {
    return menu(label, choices, ...this.#wired(label, value, command));
  }

  /** @param {Turn} command */
  #field(label, placeholder, value, command) {
    return field(label, ...this.#wired(label, value, command), { placeholder });
  }

  /** What a control reads, and the function that turns it. */
  #wired(label, value, command) {
    const turn = (text) => {
      this.#edits.send(label, text, command(text));
      this.#drawStatus();
    };
    return [this.#edits.textOf(label, value), turn];
  }
}

function plain(texts) {
  return [...texts].map((text) => [text, text]);
}

function knob(name, control) {
  return h("label.knob", h("span", name), control);
}
