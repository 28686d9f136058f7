"""The explorer: a slider over the stages, and what there is to see of the one it is on."""

from __future__ import annotations

import html
import threading
from typing import Any

import ipywidgets as widgets

from workbench.check import Checker, Report, StageReport
from workbench.check.report import MARKS
from workbench.check.timing import duration
from workbench.ir import Error, counted
from workbench.rewrite import Stage
from workbench.views.background import BackgroundCheck
from workbench.views.diff import diff_html
from workbench.views.graph import draw
from workbench.views.results import results_html
from workbench.views.rewrites import prose, rewrites_html
from workbench.views.text import PYTHON, highlighted

MAX_GRAPH_OPS = 400  # Beyond this, laying a graph out takes seconds, and it cannot be read anyway.
TABS = ("IR", "Diff", "Graph", "Rewrites", "Result", "Python")

_STYLE = """<style>
.wb-explorer { color: var(--jp-content-font-color1); background: var(--jp-layout-color0) }
.wb-explorer .widget-html-content { line-height: 1.45; min-width: 0; width: 100% }
.wb-explorer p { margin: 0.3em 0 }
.wb-explorer code { font-family: var(--jp-code-font-family) }
.wb-explorer td { padding: 1px 12px; text-align: right; font-family: var(--jp-code-font-family) }
.wb-explorer .widget-tab-contents { padding: 6px; background: var(--jp-layout-color0) }
.wb-explorer .widget-tab .lm-TabBar-tab { flex: 0 1 90px }
.wb-heading { min-height: 4.8em }
.wb-heading .wb-name { font-size: 1.2em; font-weight: 600 }
.wb-panel { height: 440px; overflow: auto }
.wb-times .widget-html-content { padding-left: 12px; box-sizing: border-box }
.wb-times svg { width: 100%; height: auto }
.wb-graph svg { max-width: 100%; height: auto }
.wb-graph:has(input:checked) svg { max-width: none }
.wb-graph text { fill: var(--jp-content-font-color1) }
.wb-graph .graph > polygon { fill: transparent }
.wb-graph .node path { fill: var(--jp-layout-color2); stroke: var(--jp-content-font-color2) }
.wb-graph .argument path { fill: var(--jp-layout-color0) }
.wb-graph .new path {
  fill: color-mix(in srgb, var(--jp-success-color1) 22%, var(--jp-layout-color0)) }
</style>"""


class Explorer(widgets.VBox):
    """Made by `wb.explore`."""

    def __init__(self, checker: Checker) -> None:
        self.lowering = checker.lowering
        self._checker = checker
        self._measuring = BackgroundCheck(checker, self._on_progress)
        self._chart = ""
        self._drawing = threading.RLock()  # Both the controls and the measuring thread redraw.

        last = len(self.lowering.stages) - 1
        self.slider = widgets.IntSlider(0, min=0, max=last, description="Stage")
        self.slider.layout.flex, self.slider.style.description_width = "1 1 auto", "initial"
        self.previous = widgets.Button(description="◀ Previous", layout={"width": "110px"})
        self.next = widgets.Button(
            description="Next ▶", button_style="primary", layout={"width": "110px"}
        )
        self.heading = widgets.HTML().add_class("wb-heading")
        self.panels = {title: widgets.HTML().add_class("wb-panel") for title in TABS}
        self.tabs = widgets.Tab(
            list(self.panels.values()), titles=TABS, layout={"flex": "3 1 480px", "min_width": "0"}
        )
        self.times = widgets.HTML(layout={"flex": "1 1 330px", "max_width": "440px"}).add_class(
            "wb-times"
        )
        super().__init__(
            [
                widgets.HTML(_STYLE, layout={"display": "none"}),
                widgets.HBox([self.previous, self.next, self.slider]),
                self.heading,
                widgets.HBox([self.tabs, self.times], layout={"flex_flow": "row wrap"}),
            ]
        )
        self.add_class("wb-explorer").add_class(f"wb-{self.model_id}")
        self.previous.on_click(lambda _: self._step(-1))
        self.next.on_click(lambda _: self._step(1))
        self.slider.observe(self._redraw, "value")
        self.tabs.observe(self._redraw, "selected_index")
        self._redraw()
        self._measuring.start()

    @property
    def stage(self) -> Stage:
        """The stage that the slider is on."""
        return self.lowering.stages[self.slider.value]

    def wait(self) -> Report:
        """Wait until every stage has been measured, and return what `wb.check` would."""
        self._measuring.wait()
        if self._measuring.report is None:
            raise Error(
                f"the stages were not all run: {self._measuring.problem or 'it was closed'}"
            )
        return self._measuring.report

    def close(self) -> None:
        self._measuring.stop()
        super().close()

    def _step(self, by: int) -> None:
        self.slider.value += by

    def _on_progress(self) -> None:
        from workbench.views.chart import time_chart  # matplotlib is slow to import.

        done, names = self._measuring.done, [stage.name for stage in self.lowering.stages]
        if done and (done[-1].compile_seconds or len(done) == len(names)):
            self._chart = time_chart(names, done, self._checker.numpy_time)
        self._redraw(measured_only=True)

    def _redraw(self, change: object = None, measured_only: bool = False) -> None:
        """Only the tab that is showing is drawn, so a step costs no more than it must."""
        with self._drawing:
            number, title = self.slider.value, TABS[self.tabs.selected_index or 0]
            measured = self._measuring.done[number] if number < len(self._measuring.done) else None
            self.previous.disabled, self.next.disabled = number == 0, number == self.slider.max
            self.heading.value = self._heading(number, measured)
            self.times.value = self._times(number)
            if title in ("Result", "Python"):
                self.panels[title].value = self._measured_panel(title, measured)
            elif not measured_only:
                self.panels[title].value = self._panel(title)

    def _heading(self, number: int, measured: StageReport | None) -> str:
        stage = self.stage
        did = counted(len(stage.rewrites), "rewrite") if stage.rewrites else "changed nothing"
        title = f'<span class="wb-name">{number}. {html.escape(stage.name)}</span>'
        if measured is None:
            status = "Not run." if self._measuring.problem else "Compiling and timing…"
        else:
            detail = f" ({html.escape(measured.detail)})" if measured.detail else ""
            status = f"Result: <b>{MARKS[measured.verdict]} {measured.verdict}</b>{detail}."
            if measured.seconds > 0:
                status += (
                    f" Time: <b>{duration(measured.seconds)}</b> ± {duration(measured.spread / 2)}."
                )
        summary = prose(" ".join(stage.doc.partition("\n\n")[0].split()))
        return f"{title}{f' · {did}' if number else ''}<br>{summary}<br>{status}"

    def _times(self, number: int) -> str:
        done, total, report = (
            len(self._measuring.done),
            len(self.lowering.stages),
            self._measuring.report,
        )
        note = "Against the input's result:<br>= identical, ≈ differs by rounding, ✗ wrong"
        if self._measuring.problem:
            note = f"<pre>{html.escape(self._measuring.problem)}</pre>"
        elif report is None:
            note = f"Compiling and timing: {done} of {total} stages done…"
        elif report.culprit:
            note = f"✗ {html.escape(repr(report.culprit))}"
        current = (
            f".wb-{self.model_id} .bar-{number} path {{ fill: var(--jp-warn-color1) !important }} "
            f".wb-{self.model_id} .name-{number} text {{ font-weight: bold !important }}"
        )
        return f"<style>{current}</style><p><b>Time of one call</b></p>{self._chart}<p>{note}</p>"

    def _panel(self, title: str) -> str:
        stage = self.stage
        if title == "Rewrites":
            return rewrites_html(stage)
        if title == "Graph":
            return _graph_html(stage)
        if title == "Diff" and not stage.rewrites:
            return "<p>No change to show.</p>" + highlighted(str(stage.module))
        return diff_html(stage.start or stage.module, stage.module, show_removed=title == "Diff")

    def _measured_panel(self, title: str, measured: StageReport | None) -> str:
        if measured is None or not measured.source:
            why = measured.detail if measured else self._measuring.problem or "Compiling…"
            return f"<pre>{html.escape(why)}</pre>"
        if title == "Python":
            return highlighted(measured.source, PYTHON)
        return results_html(measured.outputs, self._checker.reference.expected)

    def __repr__(self) -> str:
        return f"<explorer of {counted(len(self.lowering.stages), 'stage')}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        """Where widgets cannot run, as on GitHub, each stage that changed is a fold of text."""
        stages = enumerate(self.lowering.stages)
        folds = [
            f"<details{' open' * (number == 0)}>"
            f"<summary>{number}. {html.escape(stage.name)}</summary>"
            f"<pre>{html.escape(str(stage.module)[:20_000])}</pre></details>"
            for number, stage in stages
            if number == 0 or stage.rewrites
        ]
        note = "<p><i>Run this cell to get the explorer, with graphs, results and times.</i></p>"
        return super()._repr_mimebundle_(**kwargs) | {"text/html": "\n".join([note, *folds])}


def _graph_html(stage: Stage) -> str:
    count = sum(1 for _ in stage.module.walk())
    if count > MAX_GRAPH_OPS:
        return f"<p>{count} ops are too many to draw here. Use <code>module.graph()</code>.</p>"
    new = {id for rewrite in stage.rewrites for id in rewrite.added}
    note = "Boxes with a heavy outline are new in this stage." if new else ""
    zoom = '<label><input type="checkbox"> Full size.</label>'
    return f'<div class="wb-graph"><p>{zoom} {note}</p>{draw(stage.module, new).svg()}</div>'
