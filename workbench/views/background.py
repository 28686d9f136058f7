"""Working on other threads, so that the controls never wait."""

import atexit
import contextvars
import math
import threading
from collections.abc import Callable

from workbench.analysis.functions import functions_of
from workbench.check import Checker, Report, StageReport
from workbench.ir import Error, Module
from workbench.views.jobs import job
from workbench.views.watching import Abandoned

_LONGEST_GOODBYE = 10  # Seconds.
_MODEL_OPS, _MODEL_ELEMENTS = 300, 4_000_000


def in_background(work: Callable[[], None], stop: Callable[[], None]) -> threading.Thread:
    """Start `work`. If Python exits first it calls `stop`, and waits: LLVM must not be cut off."""

    def finish() -> None:
        stop()
        thread.join(_LONGEST_GOODBYE)

    def run() -> None:
        try:
            work()
        finally:
            _unfinished.discard(finish)

    context = contextvars.copy_context()  # Without it, ipykernel 7.0 raises on any message.
    thread = threading.Thread(target=context.run, args=[run], name="workbench-view", daemon=True)
    _unfinished.add(finish)
    thread.start()
    return thread


_unfinished: set[Callable[[], None]] = set()


@atexit.register
def _finish_all() -> None:
    for finish in list(_unfinished):
        finish()


def explain(problem: Exception) -> str:
    """On another thread, a traceback would reach nobody."""
    return str(problem).removeprefix("error: ") if isinstance(problem, Error) else repr(problem)


def is_whole_model(module: Module) -> bool:
    """Whether it has so many ops and weights that checking every stage would take minutes."""
    ops = list(module.walk())
    given = [x for f in functions_of(module) if f.has_body for x in f.body.arguments]
    arrays = [*given, *(op.result for op in ops if op.is_constant)]
    elements = sum(abs(math.prod(x.type.shape)) for x in arrays)
    return len(ops) > _MODEL_OPS and elements > _MODEL_ELEMENTS


class BackgroundCheck:
    """`wb.check`, a stage at a time. It can be paused, and then starts its stage again.

    That of a whole model is held back until someone asks for it.
    """

    def __init__(self, checker: Checker) -> None:
        self.done: list[StageReport] = []
        self.in_view = 0  # The stage that the student is looking at, which gets a preview.
        self.previews: dict[int, StageReport | None] = {}
        self.report: Report | None = None
        self.problem: str | None = None
        self.on_progress: Callable[[], None] = lambda: None  # Called on the other thread.
        self.is_held = is_whole_model(checker.lowering.stages[0].module)
        self._checker = checker
        self._is_wanted = self._is_awaited = False
        self._thread: threading.Thread | None = None
        self._switching = threading.Lock()

    @property
    def is_over(self) -> bool:
        return self.report is not None or self.problem is not None

    def start(self) -> None:
        with self._switching:
            self._is_wanted = True
            if self._thread is None and not self.is_over and not self.is_held:
                self._thread = in_background(self._run, self.pause)

    def release(self) -> None:
        was_held, self.is_held = self.is_held, False
        self.start()
        if was_held:
            self.on_progress()

    def pause(self) -> None:
        self._is_wanted = False

    def wait(self) -> None:
        """Until the check is over, or someone pauses it."""
        self.release()
        self._is_awaited = True
        try:
            if thread := self._thread:
                thread.join()
        finally:
            self._is_awaited = False

    def _run(self) -> None:
        while self._goes_on():
            try:
                with job(lambda: self._is_wanted, lambda: self._is_awaited):
                    self._advance()
            except Abandoned:
                continue
            except Exception as problem:
                self.problem = explain(problem)
            self.on_progress()

    def _advance(self) -> None:
        count, wanted = len(self._checker.lowering.stages), self.in_view
        if 0 < len(self.done) < wanted < count and wanted not in self.previews:
            self.previews[wanted] = self._checker.preview(wanted)
        elif len(self.done) < count:
            self.done.append(self._checker.next_report(self.done))
        else:
            self.report = self._checker.report(self.done)

    def _goes_on(self) -> bool:
        with self._switching:
            if self.is_over or not self._is_wanted:
                self._thread = None
            return self._thread is not None
