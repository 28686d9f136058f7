"""Slices and padding."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects.stablehlo.slicing import (
    ClampedBox,
    DynamicSlice,
    DynamicUpdateSlice,
    Pad,
    Slice,
)
from workbench.ir import Index
from workbench.passes.shared.padding import pad
from workbench.rewrite import Rewriter, pattern


@pattern(Slice)
def slice_to_extract_slice(op: Slice, rewriter: Rewriter) -> None:
    """A slice is the same box, given by its size and not by its limit."""
    source, sizes = build.signless(op.operand), [len(taken) for taken in op.ranges]
    if 0 in sizes:
        result = build.empty_tensor(sizes, source.type.element)
    else:
        result = build.take_slice(source, op.start_indices, sizes, op.strides)
    rewriter.replace_casting(op, result)


def _clamped_offsets(op: ClampedBox, sizes: Sequence[Index]) -> list[Index]:
    axes = zip(op.start_indices, sizes, build.sizes_of(op.operand), strict=True)
    return [build.clamp(build.index_in(i), 0, limit - n) for i, n, limit in axes]


@pattern(DynamicSlice)
def dynamic_slice_to_extract_slice(op: DynamicSlice, rewriter: Rewriter) -> None:
    """Clamp the start so that the box fits, and take the box."""
    offsets = _clamped_offsets(op, op.slice_sizes)
    result = build.take_slice(build.signless(op.operand), offsets, op.slice_sizes)
    rewriter.replace_casting(op, result)


@pattern(DynamicUpdateSlice)
def dynamic_update_to_insert_slice(op: DynamicUpdateSlice, rewriter: Rewriter) -> None:
    """Clamp the start so that the update fits, and put it in."""
    update, whole = build.signless(op.update), build.signless(op.operand)
    sizes = build.sizes_of(update)
    result = build.put_slice(update, whole, _clamped_offsets(op, sizes), sizes)
    rewriter.replace_casting(op, result)


@pattern(Pad)
def pad_to_fill_and_insert(op: Pad, rewriter: Rewriter) -> None:
    """Fill the result with the padding value, and put the operand in with a stride."""
    filler = build.element_of(op.padding_value)
    rewriter.replace_casting(op, pad(build.signless(op.operand), filler, op.windows))


PATTERNS = [
    slice_to_extract_slice,
    dynamic_slice_to_extract_slice,
    dynamic_update_to_insert_slice,
    pad_to_fill_and_insert,
]
