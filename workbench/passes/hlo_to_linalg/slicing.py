"""Slices and padding."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from workbench.dialects import indexing, scf
from workbench.dialects.builtin import signless
from workbench.dialects.stablehlo.slicing import (
    ClampedBox,
    DynamicSlice,
    DynamicUpdateSlice,
    Pad,
    Slice,
)
from workbench.dialects.windows import Window
from workbench.ir import Builder, Index, Value
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import (
    element_of,
    filled,
    generate,
    index_in,
    replace_casting,
)
from workbench.passes.reductions import padded_size
from workbench.rewrite import Rewriter, pattern


@pattern(Slice)
def slice_to_extract_slice(op: Slice, rewriter: Rewriter) -> None:
    """A slice is the same box, given by its size and not by its limit."""
    source, sizes = signless(rewriter, op.operand), [len(taken) for taken in op.ranges]
    if 0 in sizes:
        result = indexing.empty_tensor(rewriter, sizes, source.type.element)
    else:
        result = indexing.take_slice(rewriter, source, op.start_indices, sizes, op.strides)
    replace_casting(rewriter, op, [result])


def _clamped_offsets(b: Builder, op: ClampedBox, sizes: Sequence[Index]) -> list[Index]:
    axes = zip(op.start_indices, sizes, indexing.sizes_of(b, op.operand), strict=True)
    return [
        indexing.clamp(b, index_in(b, i), 0, indexing.subtract(b, limit, n)) for i, n, limit in axes
    ]


@pattern(DynamicSlice)
def dynamic_slice_to_extract_slice(op: DynamicSlice, rewriter: Rewriter) -> None:
    """Clamp the start so that the box fits, and take the box."""
    offsets = _clamped_offsets(rewriter, op, op.slice_sizes)
    result = indexing.take_slice(rewriter, signless(rewriter, op.operand), offsets, op.slice_sizes)
    replace_casting(rewriter, op, [result])


@pattern(DynamicUpdateSlice)
def dynamic_update_to_insert_slice(op: DynamicUpdateSlice, rewriter: Rewriter) -> None:
    """Clamp the start so that the update fits, and put it in."""
    update, whole = signless(rewriter, op.update), signless(rewriter, op.operand)
    sizes = indexing.sizes_of(rewriter, update)
    result = indexing.put_slice(
        rewriter, update, whole, _clamped_offsets(rewriter, op, sizes), sizes
    )
    replace_casting(rewriter, op, [result])


@pattern(Pad)
def pad_to_fill_and_insert(op: Pad, rewriter: Rewriter) -> None:
    """Fill the result with the padding value, and put the operand in with a stride."""
    filler = element_of(rewriter, op.padding_value)
    replace_casting(
        rewriter, op, [pad(rewriter, signless(rewriter, op.operand), filler, op.windows)]
    )


def pad(b: Builder, source: Value, filler: Value, windows: Sequence[Window]) -> Value:
    """`source` spread out, padded and cut as the windows say."""
    if all((w.base_dilation, w.low, w.high) == (1, 0, 0) for w in windows):
        return source
    sizes = indexing.sizes_of(b, source)
    padded_sizes = [
        padded_size(b, size, window) for size, window in zip(sizes, windows, strict=True)
    ]
    firsts, counts, offsets = [], [], []
    for window, size, length in zip(windows, sizes, padded_sizes, strict=True):
        # Element i lands at low + i * step. Negative padding cuts off those that land outside.
        step = window.base_dilation
        first, count = max(0, -(window.low // step)), size
        if window.high < 0:
            count = indexing.minimum(
                b, size, indexing.ceil_divide(b, indexing.subtract(b, length, window.low), step)
            )
        if first or window.high < 0:
            count = indexing.maximum(b, indexing.subtract(b, count, first), 0)
        firsts.append(first)
        counts.append(count)
        offsets.append(window.low + first * step)
    result = filled(b, filler, padded_sizes)
    if 0 in counts:
        return result
    kept = indexing.take_slice(b, source, firsts, counts)
    return indexing.put_slice(b, kept, result, offsets, counts, [w.base_dilation for w in windows])


def pad_with_edge(b: Builder, source: Value, filler: Value, windows: Sequence[Window]) -> Value:
    """Like `pad`, but the padding repeats the nearest element. Holes still hold `filler`."""
    s, sizes = Scalars(b), indexing.sizes_of(b, source)

    def element(position: list[Value]) -> Value:
        place, is_real = [], []
        for index, size, window in zip(position, sizes, windows, strict=True):
            last = indexing.multiply(b, indexing.subtract(b, size, 1), window.base_dilation)
            spread = indexing.clamp(b, indexing.subtract(b, index, window.low), 0, last)
            place.append(indexing.floor_divide(b, spread, window.base_dilation))
            is_real.append(
                indexing.compare(b, "eq", indexing.remainder(b, spread, window.base_dilation), 0)
            )
        has_elements = indexing.compare(b, "ne", indexing.product(b, sizes), 0)
        condition = functools.reduce(s.andi, is_real, has_elements)
        return scf.branch(b, condition, lambda: [element_of(b, source, place)], lambda: [filler])[0]

    padded_sizes = [
        padded_size(b, size, window) for size, window in zip(sizes, windows, strict=True)
    ]
    return generate(b, padded_sizes, source.type.element, element)


PATTERNS = [
    slice_to_extract_slice,
    dynamic_slice_to_extract_slice,
    dynamic_update_to_insert_slice,
    pad_to_fill_and_insert,
]
