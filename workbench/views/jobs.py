"""A view's work on another thread, which may be running a program that never ends.

Beside a busy Python thread, every call of LLVM or of a kernel waits 5 ms to get the GIL back, and
a check of two seconds takes minutes. So a job that has run for long idles while there is a newer
one, or a cell is running.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from workbench.backend.threads import on_each_poll
from workbench.check import turns
from workbench.frontend.magic import running_shell
from workbench.views.watching import Abandoned, Patience

_NAP = 0.05  # Seconds. A job never stops altogether, since the newer one may need its result.

_starts: list[float] = []  # Of the jobs that are running.
_cell_is_running = threading.Event()

if shell := running_shell():
    shell.events.register("pre_run_cell", lambda _: _cell_is_running.set())
    shell.events.register("post_run_cell", lambda _: _cell_is_running.clear())


@contextlib.contextmanager
def job(
    is_wanted: Callable[[], bool], is_awaited: Callable[[], bool] = lambda: False
) -> Iterator[Patience]:
    """Whatever runs a program in this block raises `Abandoned` once it is not wanted."""
    start = time.monotonic()

    def patience() -> None:
        if not is_wanted():
            raise Abandoned
        if time.monotonic() - start > turns.LONGEST_TURN:
            turns.ONE_AT_A_TIME.give_way()
            if (_cell_is_running.is_set() or max(_starts) > start) and not is_awaited():
                time.sleep(_NAP)

    _starts.append(start)
    try:
        with on_each_poll(patience):
            yield patience
    finally:
        _starts.remove(start)
