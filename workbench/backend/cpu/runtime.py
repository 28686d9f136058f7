"""The functions that the host's code calls. They manage memory and threads; none computes."""

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from workbench.backend.buffers import allocate
from workbench.backend.threads import poll
from workbench.dialects.check import assert_near
from workbench.dialects.extras.runner import Passed
from workbench.dialects.memref import Global
from workbench.dialects.shared.console import CONSOLE
from workbench.dialects.shared.views import reaches_outside
from workbench.ir import SCALARS, Array, Error, wrapped
from workbench.ir.constraints import with_numbers

__all__ = [
    "Passed",
    "State",
    "allocate",
    "as_array",
    "as_bytes",
    "assert_near",
    "fail",
    "index_array",
    "poll",
    "reaches_outside",
    "read_index",
    "wrapped",
]

_BYTE = np.dtype(np.uint8)


class State:
    """What lasts for one run of a program."""

    def __init__(self) -> None:
        self.console = CONSOLE.get()
        self._buffers: dict[Global, Array] = {}

    def buffer(self, named: Global) -> Array:
        if named not in self._buffers:
            buffer, type = allocate(named.data.nbytes), named.buffer_type
            as_array(buffer, type.element.name, type.shape)[...] = named.data
            self._buffers.setdefault(named, buffer)
        return self._buffers[named]


def as_bytes(array: Array) -> Array:
    """The array's own memory if it is laid out in row-major order, and else a copy that is."""
    return array.ravel().view(_BYTE)


def as_array(
    buffer: Array,
    element: str,
    sizes: Sequence[int],
    strides: Sequence[int] | None = None,
    offset: int = 0,
) -> Array:
    dtype = SCALARS[element].dtype
    if 0 in sizes:
        if math.prod(filter(None, sizes)) * dtype.itemsize >= 2**63:
            raise OverflowError  # NumPy needs its strides to fit, even with no elements.
        return np.empty(sizes, dtype)
    if strides is None:
        return np.ndarray(sizes, dtype, buffer)
    steps = [stride * dtype.itemsize for stride in strides]
    return np.ndarray(sizes, dtype, buffer, offset * dtype.itemsize, steps)


def index_array(index: int) -> Array:
    return np.array(wrapped(index), np.int64)


def read_index(buffer: Array) -> int:
    return int(buffer.view(np.int64)[0])


def fail(error: Error, *numbers: int) -> NoReturn:
    raise Error(with_numbers(error.cause, *numbers) if numbers else error.cause, error.location)
