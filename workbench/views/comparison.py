"""Two pipelines for one program, side by side."""

from collections.abc import Sequence
from typing import Any

from workbench.check import Checker, Report
from workbench.ir import Module, counted
from workbench.rewrite import Lowering, Pipeline, lower, pipeline
from workbench.views import static
from workbench.views.diff import changes
from workbench.views.knobs import pipeline_name
from workbench.views.measured import MeasuredView
from workbench.views.session import Session
from workbench.views.watching import Patience
from workbench.views.widget import Question


class Comparison(MeasuredView):
    """Made by `wb.compare`. Both sides run on the same inputs."""

    def __init__(
        self, program: Module, pipelines: Sequence[Pipeline], inputs: Sequence[Any], **options: Any
    ) -> None:
        self.lowerings: tuple[Lowering, ...] = tuple(lower(program, each) for each in pipelines)
        self._titles = _titles(self.lowerings)
        checkers = [Checker(each, inputs, **options) for each in self.lowerings]
        checkers[1].twin = checkers[0]
        super().__init__(list(map(Session, checkers)))
        for session in self.sessions:  # The times are what a comparison is for.
            session.measuring.is_held = False
        self._report_progress()
        left, right = (session.ends[-1] for session in self.sessions)
        first = [(0, "program", left), (1, "program", right), (0, "between", left, right)]
        self.present("comparison", first, titles=self._titles)

    def wait(self) -> tuple[Report, Report]:
        """Wait until both have been measured, and return what `wb.check` would for each."""
        return self.report_of(0), self.report_of(1)

    def answer(self, question: Question, patience: Patience = lambda: None) -> Any:
        _, kind, *moments = question
        if kind != "between":
            return super().answer(question, patience)
        left, right = (s.snapshot(m, patience) for s, m in zip(self.sessions, moments, strict=True))
        return changes(left, right, related=False)

    def __repr__(self) -> str:
        left, right = (counted(len(each.stages), "stage") for each in self.lowerings)
        return f"<comparison of {left} with {right}>"

    def static(self) -> dict[str, Any]:
        return {"text/html": static.comparison_html(self._titles, self.lowerings)}


def _titles(lowerings: Sequence[Lowering]) -> list[str]:
    """A pipeline's name if it has one, and else the passes that the other one lacks."""
    spellings = [[repr(pipeline(each)) for each in lowering.passes] for lowering in lowerings]
    titles = []
    for lowering, own, others in zip(lowerings, spellings, reversed(spellings), strict=True):
        special = [each for each in own if each not in others] or own
        titles.append(pipeline_name(lowering.passes) or ", ".join(special) or "no passes")
    return titles
