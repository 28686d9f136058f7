"""The explorer: stepping through one lowering, and turning its knobs."""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import traitlets

from workbench.check import Checker, Report
from workbench.check.inputs import KINDS, InputMaker
from workbench.ir import Array, Error, Module, counted, suggestion
from workbench.models.cutting import cut
from workbench.rewrite import PIPELINES, Lowering, Pass, Stage, lower
from workbench.views import export, knobs, static
from workbench.views.arrays import with_element
from workbench.views.measured import MeasuredView
from workbench.views.reproduce import Line
from workbench.views.session import Session
from workbench.views.watching import Patience
from workbench.views.widget import Question

TABS = ("ir", "graph", "rewrites", "values", "work", "cost")
_COMMANDS = ("set_option", "set_pipeline", "set_threads", "python", "cut_out", "undo_cut")
_COMMANDS_FOR_A_GPU = ("set_target", "set_workgroup_size")
_COMMANDS_FOR_INPUTS = ("set_element", "draw_inputs", "undo_inputs")

Change = Callable[[Sequence[Array]], Sequence[Array]]
"""An edit or a draw of the inputs. Undo replays the earlier ones, and so keeps no old arrays."""


class _Whole(NamedTuple):
    """All that a cut sets aside."""

    part: str
    session: Session
    place: dict[str, Any]
    inputs: tuple[Any, ...]


class Explorer(MeasuredView):
    """Made by `wb.explore`."""

    place = traitlets.Dict().tag(sync=True)  # The stage's number, the rewrite's or None, the tab.

    def __init__(
        self,
        program: Lowering | Module,
        inputs: Sequence[Any] = (),
        entry: str | None = None,
        vscale: int | None = None,
        threads: int | None = None,
        stage: int | str = 0,
        rewrite: int | None = None,
        tab: str = "ir",
        target: str = "cpu",
    ) -> None:
        checker = Checker(program, inputs, entry, vscale, threads=threads, target=target)
        self._given_inputs = inputs
        self._unchanged: Sequence[Array] = ()  # The inputs before the first of the changes.
        self._changes: Sequence[Change] = []
        self._own_passes: list[Pass] | None = None  # The latest pipeline that had no name.
        self._entry, self._vscale = entry, vscale
        self._wholes: list[_Whole] = []  # What the program was cut out of, the largest first.
        self._seeds = itertools.count(1)
        self._changing = threading.Lock()
        self._moved_after = 0  # The version of the content that last had its place changed.
        place = _place(checker.lowering, stage, rewrite, tab)
        super().__init__([Session(checker)], place=place)
        self._present()

    @property
    def lowering(self) -> Lowering:
        """As the knobs have left it."""
        return self.sessions[0].lowering

    @property
    def program(self) -> Module:
        return self.lowering.stages[0].module

    @property
    def inputs(self) -> tuple[Array, ...]:
        """As they have been edited or drawn."""
        return tuple(self._checker.inputs)

    @property
    def stage(self) -> Stage:
        """The stage that is showing."""
        return self.lowering.stages[min(self.place["stage"], len(self.lowering.stages) - 1)]

    def go(self, stage: int | str, rewrite: int | None = None, tab: str | None = None) -> None:
        """Show a stage, by its name or number, or one of its rewrites."""
        self.place = _place(self.lowering, stage, rewrite, tab or self.place["tab"])

    @traitlets.observe("place", "progress")
    def _measure_what_is_in_view(self, _: object) -> None:
        for session in self.sessions:
            session.measuring.in_view = self.place["stage"]

    def wait(self) -> Report:
        """Wait until every stage has been measured, and return what `wb.check` would."""
        return self.report_of(0)

    def export(self, path: str | Path) -> None:
        """Write one HTML page that steps as this does, with no kernel and no network."""
        export.write(self._page, Path(path))

    def _page(self, patience: Patience = lambda: None) -> str:
        return export.page(self.sessions[0], self.content, self.place, patience)

    def __repr__(self) -> str:
        return f"<explorer of {counted(len(self.lowering.stages), 'stage')}>"

    def static(self) -> dict[str, Any]:
        return {"text/html": static.stages_html(self.lowering, self.place["stage"])}

    @property
    def _checker(self) -> Checker:
        return self.sessions[0].checker

    def _present(self) -> None:
        number, rewrite = self.place["stage"], self.place["rewrite"]
        end = self.sessions[0].ends[number]
        start = end - len(self.stage.rewrites)
        before, after = (start, end) if rewrite is None else (start + rewrite, start + rewrite + 1)
        passes = self.lowering.passes
        if not (name := knobs.pipeline_name(passes)):
            self._own_passes = passes
        self.present(
            "explorer",
            [(0, "program", before), (0, "program", after), (0, "change", before, after)],
            kinds=[kind.name for kind in KINDS],
            changes=len(self._changes),
            part=self._wholes[-1].part if self._wholes else None,
            knobs={
                "options": knobs.knobs_of(passes),
                "pipelines": [""] * (self._own_passes is not None) + list(PIPELINES),
                "pipeline": name,
                "threads": self._checker.threads,
                "target": self._checker.target,
                "workgroup": knobs.workgroup_size(passes),
            },
        )

    def answer(self, question: Question, patience: Patience = lambda: None) -> Any:
        _, kind, *arguments = question
        if kind == "page":
            return self._page(patience)
        if kind in _COMMANDS + _COMMANDS_FOR_INPUTS + _COMMANDS_FOR_A_GPU:
            with self._changing:
                return getattr(self, f"_{kind}")(*arguments)
        return super().answer(question, patience)

    def changed_since(self, version: int) -> list[str]:
        """A place that only the reader has changed is not sent back: they may have moved on."""
        return super().changed_since(version) + ["place"] * (version <= self._moved_after)

    def _start_again(
        self,
        lowering: Lowering,
        threads: int | None,
        changes: Sequence[Change] | None = None,
        target: str | None = None,
    ) -> None:
        """It stays at the stage that was showing, or at the end if that one is gone."""
        target, inputs = target or self._checker.target, self._inputs(changes)
        checker = Checker(lowering, inputs, self._entry, self._vscale, threads, target=target)
        session = Session(checker)  # First, since the reader may move meanwhile.
        place, names = self.place, [stage.name for stage in lowering.stages]
        if lowering is not self.lowering:
            number, name = place["stage"], self.stage.name
            if names[number : number + 1] != [name]:
                number = names.index(name) if name in names else len(names) - 1
            place = place | {"stage": number, "rewrite": None}
        self._changes = self._changes if changes is None else changes
        self._show(session, place)

    def _show(self, session: Session, place: dict[str, Any]) -> None:
        with self._reporting, self.hold_sync():
            self.take([session])
            if place != self.place:
                self.place, self._moved_after = place, self.content["version"]
            self._present()

    def _inputs(self, changes: Sequence[Change] | None) -> Sequence[Array]:
        """If none are given or changed, the checker goes on making up its own, edges and all."""
        if changes is None:
            return self.inputs if self._given_inputs or self._changes else ()
        if not self._changes:
            self._unchanged = self.inputs
        if len(changes) > len(self._changes):
            return changes[-1](self.inputs)
        inputs = self._unchanged if self._given_inputs or changes else ()
        return functools.reduce(lambda earlier, change: change(earlier), changes, inputs)

    # The commands that the browser may give.

    def _set_pipeline(self, name: str) -> None:
        """The name "" leads back to the reader's own."""
        self._start_again(
            lower(self.program, name or self._own_passes or []), self._checker.threads
        )

    def _set_option(self, position: int, option: str, text: str) -> None:
        passes = knobs.turned(self.lowering.passes, position, option, text)
        self._start_again(lower(self.program, passes), self._checker.threads)

    def _set_threads(self, text: str) -> None:
        count: Any = int(text) if text.strip().isdecimal() else text.strip() or None
        self._start_again(self.lowering, count)

    def _set_target(self, target: str) -> None:
        self._start_again(self.lowering, None, target=target)

    def _set_workgroup_size(self, text: str) -> None:
        passes = self.lowering.passes
        for position in (n for n, each in enumerate(passes) if knobs.WORKGROUP in each.options):
            passes = knobs.turned(passes, position, knobs.WORKGROUP, text)
        self._start_again(lower(self.program, passes), self._checker.threads)

    def _set_element(self, position: int, row: int, column: int, text: str) -> None:
        def edit(inputs: Sequence[Array]) -> Sequence[Array]:
            edited = with_element(inputs[position], row, column, text)
            return [*inputs[:position], edited, *inputs[position + 1 :]]

        self._start_again(self.lowering, self._checker.threads, [*self._changes, edit])

    def _draw_inputs(self, name: str) -> None:
        kind, seed = next(kind for kind in KINDS if kind.name == name), next(self._seeds)
        maker = InputMaker(self._checker.function, self._checker.vscale)

        def draw(inputs: Sequence[Array]) -> Sequence[Array]:
            return maker.make(kind, lambda number, axis: inputs[number].shape[axis], seed)

        self._start_again(self.lowering, self._checker.threads, [*self._changes, draw])

    def _undo_inputs(self) -> None:
        if self._changes:
            self._start_again(self.lowering, self._checker.threads, self._changes[:-1])

    def _cut_out(self, part: str | int) -> None:
        """A layer, by its path; or an op of the input, by its id."""
        op = self.lowering.stages[0].ops[part] if isinstance(part, int) else None
        small = cut(
            self.program, op or str(part), *self.inputs, entry=self._checker.function.sym_name
        )
        lowering = lower(small.module, self.lowering.passes)
        threads, target = self._checker.threads, self._checker.target
        checker = Checker(lowering, small.inputs, None, self._vscale, threads, target=target)
        inputs = self._given_inputs, self._unchanged, self._changes, self._entry
        self._wholes.append(
            _Whole(op.name if op else str(part), self.sessions[0], self.place, inputs)
        )
        self._given_inputs, self._changes, self._entry = small.inputs, [], None
        self._show(Session(checker), {"stage": 0, "rewrite": None, "tab": "ir"})

    def _undo_cut(self) -> None:
        if self._wholes:
            _, session, place, inputs = self._wholes.pop()
            self._given_inputs, self._unchanged, self._changes, self._entry = inputs
            self._show(session, place)

    def _python(self, stage: int, rewrite: int | None, tab: str) -> str:
        line = Line(self)
        arguments = [line.lowering(self.lowering)]
        arguments += line.inputs(self._inputs(None), self._given_inputs)
        options = {"entry": self._entry, "vscale": self._vscale, "threads": self._checker.threads}
        options |= {"stage": stage or None, "rewrite": rewrite, "tab": tab if tab != "ir" else None}
        options |= {"target": "gpu"} if self._checker.target == "gpu" else {}
        return line.call(arguments, options)


def _place(lowering: Lowering, stage: int | str, rewrite: int | None, tab: str) -> dict[str, Any]:
    stages = lowering.stages
    if isinstance(stage, str):
        stage = stages.index(lowering.stage(stage))
    if not isinstance(stage, int) or not -len(stages) <= stage < len(stages):
        raise Error(f"there is no stage {stage!r}; they go from 0 to {len(stages) - 1}")
    count = len(stages[stage].rewrites)
    if rewrite is not None and rewrite not in range(count):
        has = f"{stages[stage].name} has {counted(count, 'rewrite')}"
        raise Error(f"there is no rewrite {rewrite!r}; {has}, counted from 0")
    if tab not in TABS:
        hint = suggestion(str(tab), TABS) or f"; there are {', '.join(TABS)}"
        raise Error(f"there is no tab `{tab}`{hint}")
    return {"stage": stage % len(stages), "rewrite": rewrite, "tab": tab}
