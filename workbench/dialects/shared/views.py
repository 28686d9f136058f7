"""In the interpreter, a memref is a NumPy view. These find the buffer that it looks into."""

from collections.abc import Sequence

import numpy as np

from workbench.ir import Array
from workbench.ir.types import row_major_strides


def owner_of(view: Array) -> Array:
    """The array that holds the memory. Views of one buffer are told apart by address alone."""
    while isinstance(view.base, np.ndarray):
        view = view.base
    return view


def as_own_buffer(array: Array) -> Array:
    """The same memory, as an array that no longer knows what it is a part of."""
    return np.asarray(_Lent(array)).view(array.dtype) if array.base is not None else array


class _Lent:
    def __init__(self, array: Array) -> None:
        self.array = array  # This keeps the memory alive.
        self.__array_interface__ = array.view(f"V{array.itemsize}").__array_interface__


def layout_of(view: Array) -> tuple[int, tuple[int, ...]]:
    """The offset and the strides, in elements."""
    if not view.size:
        return 0, row_major_strides(view.shape)
    offset = view.ctypes.data - owner_of(view).ctypes.data
    return offset // view.itemsize, tuple(step // view.itemsize for step in view.strides)


def reaches_outside(length: int, offset: int, sizes: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether a view with this layout has an element outside a buffer of `length` elements."""
    spans = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
    low, high = (offset + sum(pick(span, 0) for span in spans) for pick in (min, max))
    return min(sizes, default=1) < 0 or (0 not in sizes and not 0 <= low <= high < length)
