"""The stated limits. Beyond one, a program gets a quick `wb.Error`, and not a dead kernel.

`docs/classroom.md` lists them. This module imports only `ir`.
"""

import contextlib
import gc
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbench.ir import UNKNOWN_LOCATION, Error, Location

MAX_TEXT_BYTES = 64 * 10**6
MAX_NESTING = 100  # Of regions, brackets, types and affine expressions.
MAX_RANK = 32
MAX_OPS = 200_000  # In a program as it is read.
MAX_NEW_OPS = 1_000_000  # That one pass may add to a program.
MAX_REWRITES = 1_000_000  # In one pass.
MAX_GENERATIONS = 500  # Rewrites in a chain, in which each works on what the one before made.
MAX_UNROLLED_ROWS = 4096
MAX_VECTOR_LANES = 2**16
MAX_KERNEL_SIZE = 20_000  # Instructions in one loop nest, with its vectors unrolled.
MAX_CALL_DEPTH = 100

MAX_DRAWN_STATEMENTS = 10_000  # Nodes and edges that Graphviz lays out...
LAYOUT_SECONDS = 20  # ...and the time that it gets for them.

LARGE_BYTES = 2**25
"""Asking how much memory is left takes 0.2 ms, so it is asked only once for so many bytes."""

_UNITS = ("", "K", "M", "G", "T", "P", "E")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


_unasked = 0  # The bytes that have been taken since the last time.


class OutOfMemory(MemoryError):
    """Raised where the op is not known. Whoever knows it makes a `TooLarge` of this."""


class TooLarge(Error):
    """There is nothing wrong with the program, but it needs more than this machine has."""


BEYOND_THE_MACHINE = (MemoryError, RecursionError, OverflowError)


def too_large(problem: BaseException, subject: str, location: Location) -> TooLarge:
    """An error about `subject`, for one of the exceptions in BEYOND_THE_MACHINE."""
    match problem:
        case OutOfMemory():
            cause = str(problem)
        case RecursionError():
            cause = "is part of something that is nested or chained too deeply"
        case OverflowError():
            cause = "has a size or an index that does not fit in 64 bits"
        case _:
            cause = "needs more memory than there is"
    return TooLarge(f"{subject} {cause}", location)


@contextlib.contextmanager
def within_limits(subject: str, location: Location = UNKNOWN_LOCATION) -> Iterator[None]:
    try:
        yield
    except BEYOND_THE_MACHINE as problem:
        raise too_large(problem, subject, location) from None


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """While a program grows, Python would search all of it for garbage, again and again."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


def is_time_to_ask(size: int) -> bool:
    """Count `size` more bytes as taken. Many small arrays fill the memory as one large one does."""
    global _unasked
    _unasked += size
    if _unasked < LARGE_BYTES:
        return False
    _unasked = 0
    return True


def lack_of_memory(size: int, untouched: int = 0) -> str | None:
    """Why `size` more bytes cannot be had, as in "it needs ..."; or None if they can.

    Linux grants almost any request, and kills the process later, when it touches the pages. So we
    ask first. `untouched` bytes have been granted, and the system may not be counting them yet.
    """
    import psutil

    resident = psutil.Process().memory_info().rss
    rooms = [psutil.virtual_memory().available, *_room_in_control_groups()]
    if allowance := memory_allowance():
        rooms.append(allowance - resident)
    room = max(0, min(rooms) - max(0, untouched - resident))
    if size <= room:
        return None
    return f"needs {amount(size)} of memory, but only {amount(room)} is left"


def require_memory(shape: Iterable[int], bytes_each: int) -> None:
    """Raise unless NumPy has room for such an array, and for a temporary beside it."""
    size = math.prod(map(int, shape)) * bytes_each
    if is_time_to_ask(size) and (shortage := lack_of_memory(2 * max(size, LARGE_BYTES))):
        raise OutOfMemory(shortage)


def memory_allowance() -> int | None:
    """The bytes that this process may use in all, if that is set. JupyterHub sets MEM_LIMIT."""
    for variable in ("WORKBENCH_MEMORY", "MEM_LIMIT"):
        if text := os.environ.get(variable, "").strip():
            size = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", text.upper())
            if not size:
                raise Error(f"{variable} must be a size such as 2G or 500M, not {text!r}")
            return int(float(size[1]) * 1024 ** _UNITS.index(size[2]))
    return None


def _room_in_control_groups() -> Iterator[int]:
    """A container or a systemd service has a limit of its own, in one of two layouts."""
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):
                own = Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    with contextlib.suppress(OSError, ValueError):  # Not there, or no limit.
                        yield _room_in(_CONTROL_GROUPS / controllers / group, bool(controllers))


def _room_in(group: Path, is_old_layout: bool) -> int:
    limit = int((group / ("memory.limit_in_bytes" if is_old_layout else "memory.max")).read_text())
    # Cached files count towards the limit too, but the system gives those up when it must.
    held = r"total_rss|total_shmem" if is_old_layout else r"anon|shmem"
    figures = re.findall(rf"^(?:{held}) (\d+)$", (group / "memory.stat").read_text(), re.MULTILINE)
    return limit - sum(map(int, figures))


def amount(size: int) -> str:
    """A number of bytes for people: "1.5 GiB"."""
    power = max(0, size.bit_length() - 1) // 10
    if power >= len(_UNITS):
        return f"2^{size.bit_length() - 1} bytes"
    return f"{size / 1024**power:,.1f} {_UNITS[power]}iB" if power else f"{size} bytes"
