"""Sharing one kernel's iterations between threads, without going through Python.

Waking a thread that sleeps takes tens of microseconds, and a model has hundreds of parallel loops.
So after a loop, the helpers watch a *board* for a moment. The caller writes the next loop on it,
with one ticket for each share of the iterations but its own. Whoever takes a ticket runs that
share, so the caller never waits for a helper that has not started.
"""

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.backend import threads
from workbench.backend.cpu.cache import MachineCode, machine_code
from workbench.backend.cpu.kernels import KernelSource
from workbench.backend.cpu.simd.sharing import RAISED

# The words of the board.
_TICKETS, _UNFINISHED, _FAILURE, _WATCHERS, _ADDRESS, _COUNT, _THREADS, _LENGTH = range(8)
_ARGUMENTS, _MOST_ARGUMENTS = 8, 120

_LOOKS = 300  # At the board, before a thread goes to sleep: 0.1 to 0.4 ms.
_STILL_RUNNING = -1

# Of several failures, that of the first share counts, as it would on one thread.
_RUN_A_SHARE = f"""
            count, threads = simd.peek(board, {_COUNT}), simd.peek(board, {_THREADS})
            share = threads - ticket
            simd.store(words, 0, count * share // threads)
            simd.store(words, 1, count * (share + 1) // threads)
            for i in range(simd.peek(board, {_LENGTH})):
                simd.store(words, 2 + i, simd.peek(board, {_ARGUMENTS} + i))
            status = simd.call(simd.peek(board, {_ADDRESS}), words)
            if 0 < status < {RAISED}:
                simd.atomic("max", board, {_FAILURE}, ticket * {RAISED} + status)
            if status != 0:
                untaken = simd.maxsi(simd.atomic("xchg", board, {_TICKETS}, 0), 0)
                simd.atomic("add", board, {_UNFINISHED}, -untaken)
            simd.atomic("add", board, {_UNFINISHED}, -1)
            simd.pass_on(status)"""

_LEAD = f"""def kernel(board, address, iterations, shares, length):
    words = simd.stack("{8 * (2 + _MOST_ARGUMENTS)}")
    for i in range(4):
        simd.store(board, {_ADDRESS} + i, simd.peek(simd.arguments(), 1 + i))
    for i in range(length):
        simd.store(board, {_ARGUMENTS} + i, simd.peek(simd.arguments(), 5 + i))
    simd.store(board, {_FAILURE}, 0)
    simd.store(board, {_UNFINISHED}, shares)
    simd.atomic("xchg", board, {_TICKETS}, shares - 1)
    ticket = shares
    for look in range({_LOOKS}):
        while True:
            if ticket <= 0:
                break{_RUN_A_SHARE}
            ticket = simd.atomic("add", board, {_TICKETS}, -1)
        if simd.peek(board, {_UNFINISHED}) == 0:
            return simd.remsi(simd.peek(board, {_FAILURE}), {RAISED})
        simd.give_way()
    return {_STILL_RUNNING}
"""

_WATCH = f"""def kernel(board):
    words = simd.stack("{8 * (2 + _MOST_ARGUMENTS)}")
    simd.atomic("add", board, {_WATCHERS}, 1)
    looks = 0
    while True:
        ticket = simd.peek(board, {_TICKETS})
        if ticket > 0:
            ticket = simd.atomic("add", board, {_TICKETS}, -1)
        if ticket > 0:{_RUN_A_SHARE}
            looks = 0
        else:
            simd.give_way()
            looks = looks + 1
        if looks > {_LOOKS}:
            break
    simd.atomic("add", board, {_WATCHERS}, -1)
    return 0
"""


@functools.cache
def prepare() -> tuple[MachineCode, MachineCode]:
    lead = machine_code(KernelSource(_LEAD, (True, False, False, False, False)))
    return lead, machine_code(KernelSource(_WATCH, (True,)))


class _Crew(threads.Team):
    """The board of one calling thread."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.board = np.zeros(_ARGUMENTS + _MOST_ARGUMENTS, np.int64)
        self.words = self.board.data  # Python reads these more quickly.
        self.in_use: tuple[Any, ...] = ()  # The buffers that a helper may still be writing to.
        self._lead, watch = prepare()
        self._watch = functools.partial(threads.run_in_team, self, watch, self.board)

    def run(self, kernel: MachineCode, count: int, shares: int, arguments: tuple[Any, ...]) -> int:
        lead, self.in_use = self._lead, arguments
        if (missing := shares - 1 - self.words[_WATCHERS]) > 0:
            threads.wake(self._watch, missing, shares - 1)
        words = self.board, kernel.address, count, shares, len(arguments), *arguments
        try:
            status = lead.launch(lead.address, (lead.kinds + kernel.kinds[2:], words))
            if status == _STILL_RUNNING:
                self._wait(threads.poll)
                status = self.words[_FAILURE] % RAISED
        except BaseException:  # Interrupt. No thread may go on writing to the arrays.
            self.has_given_up = True
            self._wait(lambda: None)
            raise
        self.in_use = ()
        return status

    def _wait(self, look: Callable[[], None]) -> None:
        start = time.perf_counter()
        while self.words[_UNFINISHED]:
            look()
            self.has_given_up |= self.words[_FAILURE] != 0
            time.sleep(min(0.01, (time.perf_counter() - start) / 50))


class _ThisThread(threading.local):
    crew: _Crew | None = None


_this_thread = _ThisThread()


def kernel_in_parallel(wanted: int | None, count: int, kernel: MachineCode, *arguments: Any) -> int:
    """Call `kernel(first, end, *arguments)` for each thread's share. Gives the first failure."""
    shares = threads.shares_for(count, wanted)
    if shares <= 1:
        return kernel(0, count, *arguments)
    if len(arguments) > _MOST_ARGUMENTS or count >= 2**52:
        statuses = {}  # The board has no room for this call.

        @threads.in_parallel(count, shares)
        def part(first: int, end: int) -> None:
            statuses[first] = kernel(first, end, *arguments)

        return next((status for _, status in sorted(statuses.items()) if status), 0)
    crew = _this_thread.crew
    if crew is None or crew.in_use or crew.has_given_up or crew.process != os.getpid():
        crew = _this_thread.crew = _Crew()
    return crew.run(kernel, count, shares, arguments)
