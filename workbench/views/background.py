"""Compiling and timing the stages on another thread, so that the controls never wait for it."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable

from workbench.check import Checker, Report, StageReport
from workbench.ir import Error


class BackgroundCheck:
    """`done` grows as the stages are measured. `on_progress` is called on the other thread."""

    def __init__(self, checker: Checker, on_progress: Callable[[], None]) -> None:
        self.done: list[StageReport] = []
        self.report: Report | None = None
        self.problem: str | None = None
        self._checker, self._on_progress = checker, on_progress
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="workbench-check", daemon=True)

    def start(self) -> None:
        atexit.register(self._finish)  # Python must not shut down around a running LLVM.
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def wait(self) -> None:
        self._thread.join()

    def _finish(self) -> None:
        self.stop()
        self._thread.join(timeout=10)

    def _run(self) -> None:
        try:
            for stage in self._checker.stage_reports():
                if self._stopping.is_set():
                    return
                self.done.append(stage)
                self._on_progress()
            self.report = self._checker.report(self.done)
        except Exception as problem:  # On this thread, a traceback would reach nobody.
            self.problem = str(problem) if isinstance(problem, Error) else repr(problem)
        finally:
            atexit.unregister(self._finish)
        self._on_progress()
