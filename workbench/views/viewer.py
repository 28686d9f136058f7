"""The answers to questions about versions of one program: its text, its values and its work.

A version is known by its moment, a number. Each public method is a question that the browser may
ask, and gives plain data.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from workbench.backend.threads import thread_count
from workbench.check import Checker
from workbench.check.printing import arrays_among, printed_titles
from workbench.check.running import run_for_outputs
from workbench.dialects.func import Function, entry_function
from workbench.ir import Array, Error, Module, counted
from workbench.views import arrays, work
from workbench.views.diff import Run, changes
from workbench.views.snapshot import Snapshot
from workbench.views.watching import Patience, PatientInterpreter, Watcher

T = TypeVar("T")

Source = tuple[str, int, int, int]
"""An array: "input", "result" or "value"; the moment; its position or id; and which visit."""


_QUESTIONS = ("program", "change", "constant", "array", "nests", "trace")


class Recent(Generic[T]):
    """The latest few results of some work."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._kept: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        made = make()
        with self._lock:
            self._kept[key] = made
            if len(self._kept) > self._size:
                self._kept.popitem(last=False)
        return made

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()


class Viewer:
    """The `checker` holds the inputs. Without one, the `versions` can only be read."""

    questions: ClassVar[tuple[str, ...]] = _QUESTIONS

    def __init__(self, checker: Checker | None, versions: Sequence[Module] = ()) -> None:
        self._checker, self._versions = checker, versions
        self._snapshots: Recent[Snapshot] = Recent(4)
        self._arrays: Recent[tuple[Array, str]] = Recent(4)
        self._constants: dict[str, str] = {}
        self._printing = threading.Lock()

    @property
    def checker(self) -> Checker:
        assert self._checker is not None, "this view runs nothing"
        return self._checker

    def module_at(self, moment: int) -> Module:
        return self._versions[moment]

    def answer(self, question: Sequence[Any], patience: Patience = lambda: None) -> Any:
        kind, *arguments = question
        if kind not in self.questions:
            raise Error(f"this view has no answer to `{kind}`")
        return getattr(self, kind)(patience, *arguments)

    def forget(self) -> None:
        """Let go of whatever can be worked out again."""
        self._snapshots.clear()
        self._arrays.clear()

    def outline(self) -> dict[str, Any]:
        """What the browser is told without asking."""
        if self._checker is None:
            return {}
        function = self.checker.function
        written = [x for i, x in enumerate(function.body.arguments) if function.may_write(i)]
        return {
            "inputs": [f"{x} : {x.type}" for x in function.body.arguments],
            "results": [
                *map(str, (*function.function_type.results, *written)),
                *printed_titles(function)[1:],  # The numbers, without the text around them.
            ],
        }

    def snapshot(self, moment: int, patience: Patience = lambda: None) -> Snapshot:
        with self._printing:  # The questions of one step come at once, and share this work.
            patience()
            snapshot = self._snapshots.get(moment, lambda: Snapshot(self.module_at(moment)))
            self._constants |= snapshot.constants
        return snapshot

    def function_at(self, moment: int) -> Function:
        return entry_function(self.module_at(moment), self.checker.function.sym_name)

    # The questions.

    def program(self, patience: Patience, moment: int) -> dict[str, Any]:
        return self.snapshot(moment, patience).data()

    def change(self, patience: Patience, before: int, after: int) -> list[Run]:
        return changes(self.snapshot(before, patience), self.snapshot(after, patience))

    def constant(self, patience: Patience, key: str) -> str:
        return self._constants[key]

    def array(
        self,
        patience: Patience,
        source: Source,
        other: Source | None,
        corner: Sequence[int] | None,
        across: int | None = None,
    ) -> dict[str, Any]:
        array, origin = self.fetch(source, patience)
        against, its_origin = self.fetch(other, patience) if other else (None, None)
        return arrays.page(array, against, corner, across) | {"origins": [origin, its_origin]}

    def nests(self, patience: Patience, moment: int) -> dict[str, Any]:
        module = self.module_at(moment)
        return work.describe_nests(module, entry_function(module, self.checker.function.sym_name))

    def trace(self, patience: Patience, moment: int, nest: int) -> dict[str, Any]:
        entry, checker = self.function_at(moment), self.checker
        *_, module = entry.ancestors()
        op = next(op for op in module.walk() if op.id == nest)
        threads = checker.threads or thread_count()
        return work.trace(entry, op, checker.inputs, checker.vscale, threads, patience)

    # Getting arrays.

    def fetch(self, source: Source, patience: Patience) -> tuple[Array, str]:
        """The array, and what made it."""
        kind, moment, which, visit = source
        if kind == "input":
            return self.checker.inputs[which], "input"
        if kind == "result" and (outputs := self.compiled_outputs(moment, patience)):
            return arrays_among(outputs)[which], "compiled"

        def interpret() -> tuple[Array, str]:
            function = self.function_at(moment)
            inputs = self.checker.inputs
            vscale = self.checker.vscale
            if kind == "result":
                run = PatientInterpreter(vscale, patience)
                return arrays_among(run_for_outputs(run, function, inputs))[which], "interpreted"
            watcher = Watcher(vscale, patience, [which], visit)
            watcher.run_until_enough(function, inputs)
            if which not in watcher.seen:
                raise Error(_why_unseen(watcher.visits[which]))
            return watcher.seen[which], "interpreted"

        return self._arrays.get(tuple(source), interpret)

    def compiled_outputs(self, moment: int, patience: Patience) -> list[Array]:
        """What the kernel of this version gives, if it is known to be safe to run."""
        return []


def _why_unseen(visits: int) -> str:
    if visits:
        return f"this value is computed only {counted(visits, 'time')}"
    return (
        "the run gives this value no array of its own: it is never reached, it is a tuple, or "
        "the op around it does all its work at once"
    )
