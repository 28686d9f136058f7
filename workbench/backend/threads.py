"""Running the iterations of `in_parallel` on threads, and stopping them.

Kernels release the GIL, so plain Python threads run them side by side. numba's own threading
layers are not used: they can abort or hang a Jupyter kernel.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from workbench.ir import Error

T = TypeVar("T")

MAX_THREADS = 1024

Part = Callable[[int, int], None]
"""Runs the iterations from its first argument up to, but not including, its second."""


class _Team:
    """The threads that share one run of one `in_parallel`."""

    has_given_up = False


class _ThisThread(threading.local):
    team: _Team | None = None
    on_poll: Callable[[], None] | None = None


_this_thread = _ThisThread()


def thread_count() -> int:
    """WORKBENCH_THREADS if that is set, else the number of processors this process may use."""
    wanted = os.environ.get("WORKBENCH_THREADS", "").strip()
    if not wanted:
        has_affinity = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if not (wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= MAX_THREADS):
        raise Error(f"WORKBENCH_THREADS must be a number from 1 to {MAX_THREADS}, not {wanted!r}")
    return int(wanted)


def check_threads(threads: object) -> None:
    if threads is not None and not (type(threads) is int and 1 <= threads <= MAX_THREADS):
        raise Error(f"threads must be a number from 1 to {MAX_THREADS}, not {threads!r}")


def shares(count: int, threads: int) -> list[int]:
    """Thread n runs the iterations from item n of this list up to item n + 1."""
    return [count * n // threads for n in range(threads + 1)]


def in_parallel(count: int, threads: int | None = None) -> Callable[[Part], None]:
    """A decorator that at once runs its function over `count` iterations, a range to a thread."""
    return functools.partial(_spread, count, threads)


def _spread(count: int, wanted: int | None, part: Part) -> None:
    available = wanted or thread_count()
    threads = min(available, count)
    # A thread of the pool must never wait for the pool, so nested loops stay where they are.
    if threads <= 1 or _this_thread.team is not None:
        return part(0, count)
    ends, team = shares(count, threads), _Team()
    pool = _pool(available - 1, os.getpid())
    others: list[Future[None]] = []
    try:
        for n in range(1, threads):
            others.append(pool.submit(_run, team, part, *ends[n : n + 2]))
        _run(team, part, *ends[:2])
        for other in others:
            _result_of(other)
    except BaseException:  # An error or Interrupt. No thread may go on writing to the arrays.
        team.has_given_up = True
        wait([other for other in others if not other.cancel()])
        raise


def _run(team: _Team, part: Part, first: int, end: int) -> None:
    try:
        _this_thread.team = team
        part(first, end)
    finally:
        _this_thread.team = None


def poll() -> None:
    """Long loops call this. On the main thread, the call alone lets Python handle Interrupt."""
    if (team := _this_thread.team) and team.has_given_up:
        raise CancelledError
    if _this_thread.on_poll:
        _this_thread.on_poll()


@contextlib.contextmanager
def on_each_poll(look: Callable[[], None]) -> Iterator[None]:
    """Interrupt reaches only the main thread. Another is stopped by a `look` that raises."""
    outer, _this_thread.on_poll = _this_thread.on_poll, look
    try:
        yield
    finally:
        _this_thread.on_poll = outer


def sheltered(work: Callable[[], T]) -> T:
    """Do `work` on a thread of its own, so that Interrupt ends the wait, but not the work.

    LLVM does not notice Interrupt, and numba can be left broken by one.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    worker = ThreadPoolExecutor(1, thread_name_prefix="workbench-compile")
    outcome = worker.submit(work)
    worker.shutdown(wait=False)
    return _result_of(outcome)


def _result_of(outcome: Future[T]) -> T:
    """On Windows, Interrupt does not get into a wait that has no end."""
    while not outcome.done():
        with contextlib.suppress(TimeoutError):
            return outcome.result(timeout=0.2)
        poll()
    return outcome.result()


@functools.lru_cache(1)
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so it needs a pool of its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix="workbench")
