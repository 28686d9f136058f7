"""Memory for buffers. A large one that nothing uses any more is kept, and handed out again.

The system clears every fresh page when it is first touched. For a large result, that takes longer
than computing it.
"""

import contextlib
import functools
import weakref
from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from workbench.ir import Array, owner_of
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
_BYTE = np.dtype(np.uint8)
_WORTH_ALIGNING = 2**14  # Bytes. For less, finding the address takes longer than it saves.
_WORTH_KEEPING = 2**17  # Less than this, `malloc` keeps by itself.


class _Loan(NamedTuple):
    """A block, and the array as which it was last handed out.

    Every view of that array keeps it alive, so the block is free when the array is gone. Nothing is
    called at that moment: Python ignores any exception in such a callback, even Interrupt.
    """

    block: Array
    array: weakref.ref[Array]

    @property
    def size(self) -> int:
        return self.block.size


# Any thread may allocate. Each step on a deque or a dict is atomic, so there is no lock.
_spare: deque[_Loan] = deque()  # The blocks that are spare, or will be once their loan ends.
_large: dict[int, weakref.ref[Array]] = {}  # All large blocks, by the id of the reference.


def allocate(size: int) -> Array:
    """A buffer of `size` bytes. It is not cleared."""
    if size < _WORTH_ALIGNING:
        if is_time_to_ask(size):
            _require_room(size)
        return np.empty(size, _BYTE)
    if size < _WORTH_KEEPING or size > _spare_bytes():
        return _fresh(size)
    block = _spare_block(size)
    array = np.frombuffer(block.data, np.uint8)
    _spare.append(_Loan(block, weakref.ref(array)))
    return array


def release_spare_memory() -> None:
    _spare.clear()


def _spare_block(size: int) -> Array:
    with contextlib.suppress(IndexError):  # Another thread took the last one.
        for _ in range(len(_spare)):
            loan = _spare.pop()  # The last to be lent is the likeliest to be in the cache.
            if loan.size == size and loan.array() is None:
                return loan.block
            _spare.appendleft(loan)
            del loan  # `_fresh` may need its memory.
        room = _spare_bytes() - size
        while len(_spare) >= MAX_SPARE_BLOCKS or sum(each.size for each in list(_spare)) > room:
            _spare.popleft()
    return _fresh(size)


@functools.cache
def _spare_bytes() -> int:
    """On a shared server, what one student keeps spare is lost to the others."""
    allowance = memory_allowance()
    return min(MAX_SPARE_BYTES, allowance // 16) if allowance else MAX_SPARE_BYTES


def _shortage(size: int) -> str | None:
    blocks = (reference() for reference in list(_large.values()))
    untouched = sum(block.size for block in blocks if block is not None)
    return lack_of_memory(max(size, LARGE_BYTES), untouched)


def _require_room(size: int) -> None:
    if _shortage(size):
        release_spare_memory()
        if shortage := _shortage(size):
            raise TooLarge(f"a buffer {shortage}")


def _fresh(size: int) -> Array:
    if is_time_to_ask(size):
        _require_room(size)
    try:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
    except (MemoryError, ValueError, OverflowError):
        raise TooLarge(f"there is not enough memory for a buffer of {amount(size)}") from None
    if size >= LARGE_BYTES:
        _note_large(memory)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size]


def _note_large(memory: Array) -> None:
    for key, reference in _large.copy().items():
        if reference() is None:
            _large.pop(key, None)
    reference = weakref.ref(memory)
    _large[id(reference)] = reference


# By the view that was copied: the array that it is a view of, and the copy.
_laid_out: dict[Hashable, tuple[weakref.ref[Array], weakref.ref[Array]]] = {}


def constant_buffer(constant: Array) -> Array:
    """A constant's bytes in row-major order: its own, or a copy that all kernels share."""
    if constant.flags.c_contiguous:
        return constant.reshape(-1).view(np.uint8)
    for old, references in _laid_out.copy().items():
        if any(reference() is None for reference in references):
            _laid_out.pop(old, None)
    owner = owner_of(constant)
    key = id(owner), constant.ctypes.data, constant.dtype, constant.shape, constant.strides
    if key not in _laid_out or (buffer := _laid_out[key][1]()) is None:
        buffer = _fresh(constant.nbytes)
        buffer.view(constant.dtype).reshape(constant.shape)[...] = constant
        _laid_out[key] = weakref.ref(owner), weakref.ref(buffer)
    return buffer
