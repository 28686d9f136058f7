"""Padding a tensor as a list of windows says."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.dialects.shared.windows import Window
from workbench.ir import Index, Value


def padded_size(size: Index, window: Window) -> Index:
    """`Window.padded_size`, for a size that may be known only at run time."""
    if window.base_dilation > 1:
        gaps = build.maximum(size - 1, 0) * (window.base_dilation - 1)
        size = size + gaps
    size = size + (window.low + window.high)
    return build.maximum(size, 0) if window.low + window.high < 0 else size


def pad(source: Value, filler: Value, windows: Sequence[Window]) -> Value:
    """`source` spread out, padded and cut as the windows say."""
    if all((w.base_dilation, w.low, w.high) == (1, 0, 0) for w in windows):
        return source
    sizes = build.sizes_of(source)
    padded_sizes = [padded_size(size, window) for size, window in zip(sizes, windows, strict=True)]
    firsts, counts, offsets = [], [], []
    for window, size, length in zip(windows, sizes, padded_sizes, strict=True):
        # Element i lands at low + i * step. Negative padding cuts off those that land outside.
        step = window.base_dilation
        first, count = max(0, -(window.low // step)), size
        if window.high < 0:
            count = build.minimum(size, build.ceil_divide(length - window.low, step))
        if first or window.high < 0:
            count = build.maximum(count - first, 0)
        firsts.append(first)
        counts.append(count)
        offsets.append(window.low + first * step)
    result = build.filled(filler, padded_sizes)
    if 0 in counts:
        return result
    kept = build.take_slice(source, firsts, counts)
    return build.put_slice(kept, result, offsets, counts, [w.base_dilation for w in windows])


def pad_with_edge(source: Value, filler: Value, windows: Sequence[Window]) -> Value:
    """Like `pad`, but the padding repeats the nearest element. Holes still hold `filler`."""
    sizes = build.sizes_of(source)

    def element(position: list[Value]) -> Value:
        place, is_real = [], []
        for index, size, window in zip(position, sizes, windows, strict=True):
            step = window.base_dilation
            spread = build.clamp(index - window.low, 0, (size - 1) * step)
            place.append(spread // step)
            is_real.append(build.compare("EQ", build.remainder(spread, step), 0))
        has_elements = build.compare("NE", math.prod(sizes), 0)
        with build.when(build.all_of([has_elements, *is_real])) as branch:
            branch.gives(build.element_of(source, place))
            branch.otherwise(filler)
        return branch.results[0]

    return build.generate(list(map(padded_size, sizes, windows)), source.type.element, element)
