"""Sliding windows: their attributes, their sizes and the meaning of reducing them."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from workbench.dialects.shared.accumulating import running_totals
from workbench.dialects.shared.combining import combiner_kind
from workbench.ir import DYNAMIC, Array, Attr, Block, Operation, Run, Size, counted
from workbench.ir.fields import INTS, PAIRS

CLAMP_TO_EDGE, PAD_WITH_INITIAL_VALUE = 0, 1
_LONG_WINDOW = 256

Maximum = Callable[[Size, Size], Size]


@dataclass(frozen=True)
class Window:
    """How a window slides along one axis."""

    size: int = 1
    stride: int = 1
    base_dilation: int = 1  # The input's elements are spread this far apart, leaving holes.
    dilation: int = 1  # The window's own elements are this far apart.
    low: int = 0  # Padding, added after spreading. Negative padding cuts.
    high: int = 0

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def adds_elements(self) -> bool:
        return self.base_dilation > 1 or self.low > 0 or self.high > 0

    def padded_size(self, size: Size, maximum: Maximum = max) -> Size:
        spread = size + maximum(0, size - 1) * (self.base_dilation - 1)
        return maximum(0, self.low + spread + self.high)

    def positions(self, size: Size, maximum: Maximum = max) -> Size:
        """How many places the window has. A size that is no int comes with its own `maximum`."""
        return maximum(0, (self.padded_size(size, maximum) - self.span) // self.stride + 1)

    def output_size(self, size: int) -> int:
        return DYNAMIC if size == DYNAMIC else self.positions(size)


class Windowed(Operation):
    """An op with one Window for each of some axes, held as one list for each property."""

    window_dimensions = Attr(INTS, None)
    window_strides = Attr(INTS, None)
    base_dilations = Attr(INTS, None)
    window_dilations = Attr(INTS, None)
    padding = Attr(PAIRS, None)

    @property
    def windows(self) -> list[Window]:
        count = len(self.window_dimensions)
        lists = (
            self.window_dimensions,
            self.window_strides,
            self.base_dilations,
            self.window_dilations,
        )
        columns: list[Sequence[int]] = [values or [1] * count for values in lists]
        columns += zip(*(self.padding or [(0, 0)] * count), strict=True)
        return list(map(Window, *columns)) if count else []

    def verify_windows(self, count: int) -> None:
        if self.window_dimensions is None:
            raise self.error("needs the attribute `window_dimensions`")
        for key in _KEYS:
            values = self.attributes.get(key)
            if values is not None and len(values) != count:
                raise self.error(
                    f"has {counted(len(values), 'item')} in `{key}`, but needs {count}"
                )
            if values and key != "padding" and min(values) < 1:
                raise self.error(f"needs positive `{key}`, not {list(values)}")


_KEYS = ("window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding")


def window_attributes(windows: Sequence[Window]) -> dict[str, Any]:
    """The inverse of `Windowed.windows`."""
    rows = [(*astuple(window)[:4], (window.low, window.high)) for window in windows]
    return {key: [row[i] for row in rows] for i, key in enumerate(_KEYS)}


def padded(array: Array, filler: Array, windows: Sequence[Window], clamp: bool = False) -> Array:
    """`array` spread out and padded on every axis."""
    shape = [w.padded_size(n) for w, n in zip(windows, array.shape, strict=True)]
    result = np.full(shape, filler)
    if array.size == 0:
        return result
    targets, sources = [], []
    for window, size, length in zip(windows, array.shape, result.shape, strict=True):
        spread, last = np.arange(length) - window.low, (size - 1) * window.base_dilation
        spread = spread.clip(0, last) if clamp else spread
        real = (spread >= 0) & (spread <= last) & (spread % window.base_dilation == 0)
        targets.append(np.flatnonzero(real))
        sources.append(spread[real] // window.base_dilation)
    result[np.ix_(*targets)] = array[np.ix_(*sources)]
    return result


def reduce_windows(
    run: Run,
    combiner: Block,
    inputs: Sequence[Array],
    inits: Sequence[Array],
    windows: Sequence[Window],
    clamp: bool = False,
    from_first: bool = False,
) -> list[Array]:
    """Fold each window's elements in row-major order, starting from `inits` unless `from_first`."""
    if len(inputs) == 1 and not (clamp or from_first):
        totals = _long_running_totals(run, combiner, inputs[0], inits[0], windows)
        if totals is not None:
            return [totals]
    shape = [w.output_size(n) for w, n in zip(windows, inputs[0].shape, strict=True)]
    sources = [padded(x, init, windows, clamp) for x, init in zip(inputs, inits, strict=True)]
    state = [np.broadcast_to(init, shape) for init in inits]
    for step, offsets in enumerate(np.ndindex(*(w.size for w in windows)) if all(shape) else ()):
        where: Any = tuple(
            slice(k * w.dilation, k * w.dilation + (n - 1) * w.stride + 1, w.stride)
            for k, w, n in zip(offsets, windows, shape, strict=True)
        )
        elements = [np.asarray(source[where]) for source in sources]
        state = elements if from_first and step == 0 else run.each(combiner, [*state, *elements])
    return state


def _long_running_totals(
    run: Run, combiner: Block, x: Array, init: Array, windows: Sequence[Window]
) -> Array | None:
    """A short cut for windows that are all the prefixes, or suffixes, of a long axis.

    It needs padding that changes nothing once the initial value is in.
    """
    moving = [(axis, window) for axis, window in enumerate(windows) if window != Window()]
    if len(moving) != 1 or x.shape[moving[0][0]] < _LONG_WINDOW:
        return None
    (axis, window), n = moving[0], x.shape[moving[0][0]]
    is_suffix = window == Window(n, high=n - 1) and combiner_kind(combiner) is not None
    if not (is_suffix or window == Window(n, low=n - 1)):
        return None
    if run.each(combiner, [init, init])[0].tobytes() != init.tobytes():
        return None
    direction = slice(None, None, -1 if is_suffix else 1)
    steps = np.moveaxis(x, axis, 0)[direction]
    terms = np.concatenate([np.broadcast_to(init, steps[:1].shape), steps])
    return np.moveaxis(running_totals(run, combiner, terms)[1:][direction], 0, axis)
