"""The widgets that `wb.show` gives. Moment 1 is the program, and 0 what it is held against."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from workbench.check import Checker
from workbench.ir import Error, Module, counted, suggestion
from workbench.rewrite import lower
from workbench.views import static
from workbench.views.diff import diff_lines
from workbench.views.graph import draw
from workbench.views.launches import launch_html
from workbench.views.viewer import Source, Viewer
from workbench.views.widget import View, key_of

_BOTH = [(0, "program", 0), (0, "program", 1), (0, "change", 0, 1)]


class Alone(View):
    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        super().__init__([viewer])


class Diff(Alone):
    def __init__(self, versions: Sequence[Module], side_by_side: bool) -> None:
        super().__init__(Viewer(None, versions))
        self._rows = diff_lines(self.viewer.snapshot(0), self.viewer.snapshot(1))
        self.present("ir", _BOTH, options={"layout": "split" if side_by_side else "unified"})

    def __repr__(self) -> str:
        marks = Counter(mark for mark, _ in self._rows)
        return f"<diff: {counted(marks['-'], 'line')} removed, {marks['+']} added>"

    def static(self) -> dict[str, Any]:
        return {"text/html": static.diff_html(self._rows)}


class Graph(Alone):
    def __init__(self, versions: Sequence[Module]) -> None:
        super().__init__(Viewer(None, versions))
        self.present("graph", _BOTH, options={})

    def __repr__(self) -> str:
        return "<graph of a module>"

    def static(self) -> dict[str, Any]:
        old, new = self.viewer.snapshot(0).ops, self.viewer.snapshot(1).ops
        if len(new) <= static.MAX_GRAPH_OPS:
            with contextlib.suppress(Error):  # The live view needs no Graphviz.
                graph = draw(self.viewer.module_at(1), new.keys() - old.keys())
                return {"image/svg+xml": graph.svg()}
        return {}


class Values(Alone):
    def __init__(
        self,
        module: Module,
        other: Module | None,
        name: str | None,
        inputs: Sequence[Any],
        **options: Any,
    ) -> None:
        checker = Checker(lower(module, []), inputs, **options)
        self._title = name or "the result"
        viewer = Viewer(checker, [other or module, module])
        self._source = _source(viewer, 1, name)
        self._other = None if other is None else _source(viewer, 0, name)
        super().__init__(viewer)
        first = [*_BOTH[:2], (0, "array", self._source, self._other, None)]
        self.present("values", first, options={"source": self._source, "other": self._other})

    def __repr__(self) -> str:
        return f"<values of {self._title}>"

    def static(self) -> dict[str, Any]:
        question = (0, "array", self._source, self._other, None)
        return {"text/html": static.table_html(self.content["answers"][key_of(question)])}


def _source(viewer: Viewer, moment: int, name: str | None) -> Source:
    if name is None:
        if not viewer.outline()["results"]:
            raise Error("this program gives no result; name a `value` to show")
        return "result", moment, 0, 0
    name = f"%{name.removeprefix('%')}"
    values = viewer.snapshot(moment).values
    found = [id for id, (its_name, _) in values.items() if its_name == name]
    if not found:
        known = [its_name for its_name, _ in values.values()]
        raise Error(f"there is no value {name}{suggestion(name, known)}")
    ops = list(viewer.function_at(moment).walk())
    own = {x.id for op in ops for x in (*op.operands, *op.results)}  # Each function has a %0.
    return "value", moment, next((id for id in found if id in own), found[0]), 0


class Work(Alone):
    def __init__(
        self, module: Module, nest: int | None, inputs: Sequence[Any], **options: Any
    ) -> None:
        checker = Checker(lower(module, []), inputs, **options)
        viewer = Viewer(checker, [module, module])
        found = viewer.answer(["nests", 1])
        if nest is not None and nest not in range(1, len(found["nests"]) + 1):
            has = counted(len(found["nests"]), "loop nest")
            raise Error(f"there is no nest {nest!r}; this program has {has}, counted from 1")
        chosen = found["main"] if nest is None else found["nests"][nest - 1][0]
        super().__init__(viewer)
        question = (0, "trace", 1, chosen)
        self.present("work", [(0, "nests", 1), question], options={"nest": chosen})
        self._trace = self.content["answers"][key_of(question)]

    def __repr__(self) -> str:
        unit = "phase" if "phases" in self._trace else "step"
        return f"<picture of {counted(len(self._trace[f'{unit}s']), unit)}>"

    def static(self) -> dict[str, Any]:
        if "phases" in self._trace:
            return {"text/html": launch_html(self._trace)}
        from workbench.views.work_figure import work_png  # matplotlib is slow to import.

        return {"image/png": work_png(self._trace)} if self._trace["steps"] else {}
