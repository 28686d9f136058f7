"""Where NumPy would put each element of a traced array.

A tensor has no layout, but a NumPy program can depend on one. `y.reshape(-1)` is a view of `y` if
`y` is in C order, and a copy if it is in Fortran order, so the order decides whether a write to one
shows in the other. Each NumPy function has its own rule for the order of its result. We do not
repeat those rules: we make the same call on zeros, and look at the strides. That takes time, so it
is put off until a write depends on the answer. Most traces never ask.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir import Array


@dataclass(eq=False)
class Layout:
    """The strides of an array that owns its memory, or a way to find them."""

    strides: tuple[int, ...] | None = None  # In bytes. None is C order.
    find: Callable[[], tuple[int, ...] | None] | None = None  # Set until the strides are known.
    needs: Sequence[Layout] = ()  # The layouts that `find` looks at.

    @staticmethod
    def of(example: Array) -> Layout:
        """An example with a stride of 0 is a broadcast, which stands only for a shape."""
        pairs = zip(example.shape, example.strides, strict=True)
        is_broadcast = any(size > 1 and stride == 0 for size, stride in pairs)
        return Layout(None if is_broadcast else example.strides)

    def zeros(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        self._settle()
        if self.strides is None or 0 in shape:
            return np.zeros(shape, dtype)
        reaches = [(size - 1) * stride for size, stride in zip(shape, self.strides, strict=True)]
        start = -sum(reach for reach in reaches if reach < 0)
        buffer = np.zeros(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)
        return np.ndarray(shape, dtype, buffer, start, self.strides)

    def _settle(self) -> None:
        """Find the strides, oldest first. An unrolled loop makes too long a chain to recurse."""
        stack = [self]
        while stack:
            layout = stack[-1]
            if unknown := [needed for needed in layout.needs if needed.find]:
                stack += unknown
                continue
            if layout.find:
                layout.strides, layout.find, layout.needs = layout.find(), None, ()
            stack.pop()


def strides_of_result(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], position: int
) -> tuple[int, ...] | None:
    """The strides of what a real call gives. `position` picks one of several results."""
    arrays = [x for x in args if isinstance(x, np.ndarray)]
    if isinstance(function, np.ufunc) and all(x.flags.c_contiguous for x in arrays):
        return None  # The commonest case needs no call: C order in, C order out.
    with np.errstate(all="ignore"):
        result = function(*args, **kwargs)
    return (result[position] if isinstance(result, tuple | list) else result).strides
