"""Catching two iterations of an `in_parallel` that write to one element."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from workbench.dialects.shared.views import owner_of
from workbench.ir import Array, Operation

NOBODY = -1


def nobody_wrote(shape: Any) -> Array:
    """A table with, for each element, the iteration that wrote it."""
    return np.full(shape, NOBODY, np.int64)


def claim(op: Operation, iteration: int, writers: Array, whole: Array, position: Any = ...) -> None:
    """Mark `writers[position]` as written by `iteration`. `writers` is a view into `whole`."""
    before = writers[position]
    clashes = (before != NOBODY) & (before != iteration)
    if not clashes.any():
        writers[position] = iteration
        return
    other = np.extract(clashes, before)[0]
    writers[position] = np.where(clashes & (before == other), NOBODY - 1, NOBODY)
    element = np.argwhere(whole == NOBODY - 1)[0].tolist()
    raise op.error(f"has a race: iterations {other} and {iteration} both write element {element}")


class BufferWatch:
    """Hears of every write to a memref, and keeps a table for the buffers that iterations share."""

    def __init__(self, shared: Iterable[Array]) -> None:
        self.iteration = 0
        self._shared = {id(owner_of(buffer)) for buffer in shared}
        self._tables: dict[int, Array] = {}

    def __call__(self, op: Operation, view: Array, position: Any) -> None:
        owner = owner_of(view)
        if id(owner) not in self._shared or view.size == 0:
            return
        low, high = byte_bounds(owner)
        if id(owner) not in self._tables:
            self._tables[id(owner)] = nobody_wrote(-((low - high) // view.itemsize))
        table = self._tables[id(owner)]

        def same_view_of_table(array: Array) -> Array:
            offset, *strides = (
                n // view.itemsize * table.itemsize
                for n in (array.ctypes.data - low, *array.strides)
            )
            return np.ndarray(array.shape, table.dtype, table, offset, strides)

        whole = same_view_of_table(owner) if owner.itemsize == view.itemsize else table
        claim(op, self.iteration, same_view_of_table(view), whole, position)
