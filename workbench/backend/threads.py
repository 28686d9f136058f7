"""Running the iterations of `in_parallel` on threads, and stopping them.

Kernels release the GIL, so plain Python threads run them side by side. numba's own threading
layers are not used: they can abort or hang a Jupyter kernel.

Interrupt is an exception that can strike the main thread at almost any line of Python. In the
lines of `concurrent.futures` or `threading.Condition`, it can leave a lock held for good. So a
kernel's call uses only locks and queues that are written in C, each step of which is atomic.
"""

import _thread
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from queue import SimpleQueue
from typing import Generic, TypeVar

from workbench.ir import Error

T = TypeVar("T")

MAX_THREADS = 1024

Part = Callable[[int, int], None]
"""Runs the iterations from its first argument up to, but not including, its second."""


class Team:
    """The threads that share one run of one `in_parallel`."""

    has_given_up = False


class _ThisThread(threading.local):
    team: Team | None = None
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


def shares_for(count: int, wanted: int | None) -> int:
    """A thread of the pool must never wait for the pool, so nested loops stay where they are."""
    return min(wanted or thread_count(), count) if _this_thread.team is None else 1


def in_parallel(count: int, threads: int | None = None) -> Callable[[Part], None]:
    """A decorator that at once runs its function over `count` iterations, a range to a thread."""
    return functools.partial(_spread, count, threads)


def _spread(count: int, wanted: int | None, part: Part) -> None:
    if (threads := shares_for(count, wanted)) <= 1:
        return part(0, count)
    ends, team = shares(count, threads), Team()
    run = functools.partial(run_in_team, team, part)
    jobs = [_Job(functools.partial(run, *ends[n : n + 2])) for n in range(1, threads)]
    try:
        _pool(os.getpid(), "parts").start(jobs, len(jobs))
        run(*ends[:2])
        for job in jobs:
            job.result()
    except BaseException:  # An error or Interrupt. No thread may go on writing to the arrays.
        team.has_given_up = True
        for job in jobs:
            with job.running:  # A job that starts later will see that the team has given up.
                pass
        raise


def run_in_team(team: Team, work: Callable[..., object], *arguments: object) -> None:
    try:
        _this_thread.team = team
        if not team.has_given_up:
            work(*arguments)
    finally:
        _this_thread.team = None


def wake(watch: Callable[[], None], count: int, of: int) -> None:
    """Have `count` more threads run `watch`, unless they are waking already. Nobody waits."""
    if (pool := _pool(os.getpid(), "watchers")).is_idle:
        pool.start([_Job(watch) for _ in range(count)], of)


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
    job = _Job(work)
    threading.Thread(target=job.run, name="workbench-compile").start()
    return job.result()


class _Job(Generic[T]):
    """Work that one thread runs and another waits for."""

    _value: T
    _problem: BaseException | None = None

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self.running, self._unfinished = threading.Lock(), threading.Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        with self.running:
            try:
                self._value = self._work()
            except BaseException as problem:
                self._problem = problem
        del self._work  # It holds buffers, which the next call could use again.
        self._unfinished.release()

    def result(self) -> T:
        # On Windows, Interrupt does not get into a wait that has no end.
        while not self._unfinished.acquire(timeout=0.2):
            poll()
        if self._problem:
            raise self._problem
        return self._value


class _Pool:
    """Threads that wait for jobs. There are as many as one loop has ever needed."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job[None]] = SimpleQueue()
        self._size = 0

    @property
    def is_idle(self) -> bool:
        return self._jobs.empty()

    def start(self, jobs: list[_Job[None]], threads: int) -> None:
        while self._size < threads:
            _thread.start_new_thread(self._serve, ())  # `Thread.start` waits on a Condition.
            self._size += 1
        for job in jobs:
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get().run()


@functools.cache
def _pool(process: int, purpose: str) -> _Pool:
    """A forked process has none of its parent's threads, so it needs a pool of its own."""
    return _Pool()
