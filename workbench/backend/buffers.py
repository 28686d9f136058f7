"""Memory for buffers. A large one that nothing uses any more is kept, and handed out again.

The system clears every fresh page when it is first touched. For a large result, that takes longer
than computing it.
"""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections import deque

import numpy as np

from workbench.ir import Array
from workbench.limits import (
    LARGE_BYTES,
    TooLarge,
    amount,
    is_time_to_ask,
    lack_of_memory,
    memory_allowance,
)

MAX_SPARE_BYTES, MAX_SPARE_BLOCKS = 2**28, 64
_CACHE_LINE = 64
_WORTH_ALIGNING = 2**14  # Bytes. For less, finding the address takes longer than it saves.
_WORTH_KEEPING = 2**17  # Less than this, `malloc` keeps by itself.

# Blocks come back from any thread, and in the middle of any function, so a lock could deadlock.
# Each step on a deque is atomic.
_spare: deque[Array] = deque()
_large: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()  # Spare or lent.


def allocate(size: int) -> Array:
    """So many bytes, with whatever they happen to hold."""
    if size < _WORTH_KEEPING:
        return _fresh(size)
    block = _spare_block(size)
    # Every view of this array keeps it alive, so the block is free when the array is gone.
    loan = np.frombuffer(block.data, np.uint8)
    weakref.finalize(loan, _keep, block, _spare_bytes()).atexit = False
    return loan


def release_spare_memory() -> None:
    _spare.clear()


def _spare_block(size: int) -> Array:
    with contextlib.suppress(IndexError):  # Another thread took the last one.
        for _ in range(len(_spare)):
            block = _spare.pop()  # The last to come back is the likeliest to be in the cache.
            if block.size == size:
                return block
            _spare.appendleft(block)
            del block  # `_fresh` may need its memory.
    return _fresh(size)


@functools.cache
def _spare_bytes() -> int:
    """On a shared server, what one student keeps spare is lost to the others."""
    allowance = memory_allowance()
    return min(MAX_SPARE_BYTES, allowance // 16) if allowance else MAX_SPARE_BYTES


def _keep(block: Array, most_bytes: int) -> None:
    _spare.append(block)
    with contextlib.suppress(IndexError):
        while (
            len(_spare) > MAX_SPARE_BLOCKS or sum(each.size for each in list(_spare)) > most_bytes
        ):
            _spare.popleft()


def _shortage(size: int) -> str | None:
    blocks = (reference() for reference in _large.valuerefs())
    untouched = sum(block.size for block in blocks if block is not None)
    return lack_of_memory(max(size, LARGE_BYTES), untouched)


def _fresh(size: int) -> Array:
    if is_time_to_ask(size) and _shortage(size):
        release_spare_memory()
        if shortage := _shortage(size):
            raise TooLarge(f"a buffer {shortage}")
    try:
        memory = np.empty(size if size < _WORTH_ALIGNING else size + _CACHE_LINE, np.uint8)
    except (MemoryError, ValueError, OverflowError):
        raise TooLarge(f"there is not enough memory for a buffer of {amount(size)}") from None
    if size < _WORTH_ALIGNING:
        return memory
    if size >= LARGE_BYTES:
        _large[id(memory)] = memory
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size]
