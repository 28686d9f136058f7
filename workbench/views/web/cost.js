// What a stage costs: its time, its memory, its kernels, and the code that they are made of.

import { button, fill, h, handleKeys, segmented } from "./dom.js";
import { timesByLayer } from "./layers.js";
import { Listing, highlight } from "./listing.js";
import { Panel } from "./panel.js";
import { bar, longestTime } from "./timeline.js";
import { bytes, counted, digits, duration, markOf, speedAgainst, timeWithSpread } from "./words.js";

const MAX_IN_ORDER = 12; // Of more kernels than this, the slowest come first.

/** @param {Measured} stage */
function throughput({ bytes, median }) {
  return digits(bytes / median / 1e9);
}

function figure(number, words) {
  return h(".figure", h("b", number), h("span.faint", words));
}

function tableOf(label, headings, rows) {
  return h(
    "table.times",
    { "aria-label": label },
    h(
      "tr",
      headings.map((text) => h("th", text)),
    ),
    rows,
  );
}

export class CostPanel extends Panel {
  waitingFor = "Compiling and timing…";
  #page = "Times";
  #unfolded = new Set();
  #listing = new Listing("The generated code");

  /** `go(place)` moves the explorer, if there is one. */
  constructor(selection, go) {
    super("cost", selection);
    this.go = go;
    this.body.tabIndex = 0;
  }

  /** Only whole stages are timed, so during a pass this shows the stage that it ends in.
   * @param {Ask} ask */
  async draw(ask) {
    const { end } = this.scene.outline.stages[this.scene.place.stage];
    const choose = (page) => {
      this.#page = page;
      this.refresh();
    };
    const names = ["Times", "Memory", ...this.scene.outline.languages];
    const pages = Object.fromEntries(names.map((page) => [page, page]));
    if (!pages[this.#page]) this.#page = "Times";
    fill(this.tools, segmented("Page", pages, this.#page, choose), this.scene.note(end));
    this.profile = null;
    if (this.#page === "Times") {
      this.#drawTimes();
      this.isTimed = Boolean(this.#own()?.median);
      if (this.isTimed || this.scene.progress.held) this.profile = await ask("profile", end);
      return this.#drawTimes();
    }
    if (this.#page === "Memory") {
      this.isTimed = Boolean(this.#own()?.median);
      return this.#drawMemory(await ask("profile", end));
    }
    const language = this.#page;
    const lines = (await ask("code", end, language)).split("\n");
    this.body.classList.add("flush");
    fill(this.body, this.#listing.element);
    this.#listing.set(lines.length, (n) => h(".row", h(".line", highlight(lines[n], language))));
  }

  measured() {
    if (!["Times", "Memory"].includes(this.#page)) return;
    if (this.#own()?.median && !this.isTimed) this.refresh();
    else if (this.#page === "Times") this.#drawTimes();
  }

  /** @param {Profile} profile */
  #drawMemory({ plot }) {
    const picture = h(".live-bytes");
    picture.innerHTML = plot;
    for (const band of this.go ? picture.querySelectorAll("path[data-op]") : []) {
      const visit = () => this.#visit(Number(band.getAttribute("data-op")));
      band.setAttribute("tabindex", "0");
      band.setAttribute("role", "link");
      band.addEventListener("click", visit);
      handleKeys(band, { Enter: visit });
    }
    this.body.classList.remove("flush");
    fill(
      this.body,
      picture,
      h(
        "p.faint",
        "Each band is a buffer. Inputs, constants and the stack are not counted.",
        this.go && " Click a band to see what writes it.",
      ),
    );
  }

  #visit(op) {
    this.selection.set(op);
    this.go({ rewrite: null, tab: "ir" });
  }

  #own() {
    const { progress, place } = this.scene;
    return progress.stages[place.stage] ?? progress.previews[place.stage];
  }

  #drawTimes() {
    const { progress } = this.scene;
    const own = this.#own();
    const whole = this.profile?.calls.reduce((sum, call) => sum + call.seconds, this.profile.host);
    const figures = [
      !own && whole && figure(duration(whole), "for one call, with a stopwatch on each kernel"),
      own?.median && figure(duration(own.median), `± ${duration(own.spread / 2)} for one call`),
      own?.median && figure(`${throughput(own)} GB/s`, `over ${bytes(own.bytes)} in and out`),
      own?.median &&
        progress.numpy &&
        !this.scene.outline.stages[this.scene.place.stage].ownResults &&
        figure(
          `${digits(progress.numpy.median / own.median, 2)}×`,
          `the speed of ${progress.numpy.name}`,
        ),
      this.profile &&
        figure(
          bytes(this.profile.allocated),
          `allocated, in ${counted(this.profile.buffers, "buffer")}`,
        ),
    ];
    this.body.classList.remove("flush");
    fill(
      this.body,
      h(".figures", figures),
      this.scene.outline.device && h("p.faint", this.scene.outline.device),
      this.profile && [this.#layers(), this.#kernels()],
      !progress.held && this.#stages(),
    );
  }

  /** A link to the loop nest of a call, in the text of the stage. */
  #link(label, call) {
    const visit = () => this.#visit(call.op);
    const title = "Show its slowest loop nest in the IR";
    return this.go && call?.op != null ? button(label, visit, { class: "link", title }) : label;
  }

  #layers() {
    const root = timesByLayer(this.profile.calls);
    const rows = (outer, depth) =>
      [...outer.inside.values()].flatMap((layer) => {
        const { path, seconds, inside, slowest } = layer;
        const isOpen = this.#unfolded.has(path) !== (depth === 0 && outer.inside.size <= 2);
        const toggle = () => {
          if (!this.#unfolded.delete(path)) this.#unfolded.add(path);
          this.#drawTimes();
        };
        const fold = { class: "quiet fold", "aria-label": `Open ${path}`, "aria-expanded": isOpen };
        const row = h(
          "tr",
          h(
            "td",
            { style: `padding-left: ${4 + 16 * depth + (inside.size ? 0 : 18)}px` },
            inside.size > 0 && button(isOpen ? "▾" : "▸", toggle, fold),
            this.#link(path.slice(outer.path.length && outer.path.length + 1), slowest),
          ),
          h("td", duration(seconds)),
          h("td", `${Math.round((100 * seconds) / root.seconds)}%`),
          h("td.wide", bar({ median: seconds }, root.seconds)),
        );
        return [row, ...(isOpen ? rows(layer, depth + 1) : [])];
      });
    return (
      root.inside.size > 0 &&
      tableOf("Layers", ["Layer", "Time", "Share", "Time, to scale"], rows(root, 0))
    );
  }

  #kernels() {
    const total = (calls, key) => calls.reduce((sum, call) => sum + call[key], 0);
    const kernels = [...Map.groupBy(this.profile.calls, (call) => call.kernel)].map(
      ([name, calls]) => ({
        name: this.#link(name, calls.toSorted((a, b) => b.seconds - a.seconds)[0]),
        calls: total(calls, "times"),
        seconds: total(calls, "seconds"),
      }),
    );
    if (kernels.length > MAX_IN_ORDER) kernels.sort((a, b) => b.seconds - a.seconds);
    kernels.push({ name: "outside the kernels", calls: null, seconds: this.profile.host });
    const longest = Math.max(...kernels.map((kernel) => kernel.seconds));
    const rows = kernels.map(({ name, calls, seconds }) =>
      h(
        "tr",
        h("td", name),
        h("td", duration(seconds)),
        h("td", calls),
        h("td.wide", bar({ median: seconds }, longest)),
      ),
    );
    return tableOf("Kernels", ["Kernel", "Time", "Calls", "Time, to scale"], rows);
  }

  #stages() {
    const { outline, progress, place } = this.scene;
    const longest = longestTime([progress]);
    const row = (name, timing, isCurrent) =>
      h(
        "tr",
        {
          "aria-current": isCurrent,
          title: progress.numpy && speedAgainst(timing.median, progress.numpy),
        },
        h("td", `${name} ${markOf(timing) ?? ""}`),
        h("td", timeWithSpread(timing)),
        h("td", timing.bytes !== undefined && throughput(timing)),
        h("td.wide", bar(timing, longest)),
      );
    const rows = progress.stages.map((timing, n) => {
      const { name, rewrites } = outline.stages[n];
      return timing.median && (!n || rewrites.length > 0) && row(name, timing, n === place.stage);
    });
    return tableOf(
      "Stages",
      ["Stage", "Time", "GB/s", "Time, to scale"],
      [rows, progress.numpy && row(progress.numpy.name, progress.numpy, false)],
    );
  }
}
