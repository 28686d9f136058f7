"""Rules for the ops that only move elements: each gradient goes back the way its element came."""

import itertools

import numpy as np

from workbench import build
from workbench.dialects import stablehlo, tensor
from workbench.dialects.shared.windows import Window
from workbench.ir import Operation, Value
from workbench.passes.differentiate.chain import (
    Given,
    gradient_rule,
    require_known_sizes,
    zeros_like,
)
from workbench.passes.shared.whole_tensors import pad_for, scalar, sum_over


@gradient_rule(stablehlo.BroadcastInDim)
def broadcast_gradient(op: stablehlo.BroadcastInDim, g: Value) -> Given:
    """The gradient of a broadcast is a sum: an element gets those of all its copies."""
    x, dims = op.operand, op.broadcast_dimensions
    kept = [dim for dim, size in zip(dims, x.type.shape, strict=True) if size != 1]
    total = sum_over(g, (axis for axis in range(g.type.rank) if axis not in kept))
    in_order = build.transpose(total, [sorted(kept).index(dim) for dim in kept])
    return {x: build.reshape(in_order, build.sizes_of(x))}


@gradient_rule(stablehlo.Reshape)
def reshape_gradient(op: stablehlo.Reshape, g: Value) -> Given:
    """The gradient gets the operand's shape."""
    return {op.operand: build.reshape(g, build.sizes_of(op.operand))}


@gradient_rule(tensor.Cast)
def cast_gradient(op: Operation, g: Value) -> Given:
    """A cast changes only what is known of the sizes."""
    return g


@gradient_rule(stablehlo.Transpose)
def transpose_gradient(op: stablehlo.Transpose, g: Value) -> Given:
    """The axes go back to their first order."""
    return build.transpose(g, np.argsort(op.permutation).tolist())


@gradient_rule(stablehlo.Reverse)
def reverse_gradient(op: stablehlo.Reverse, g: Value) -> Given:
    """Reversing undoes itself."""
    return op.remake(operand=g).result


@gradient_rule(stablehlo.Concatenate)
def concatenate_gradient(op: stablehlo.Concatenate, g: Value) -> Given:
    """Each piece gets its slice."""
    require_known_sizes(op)
    ends = itertools.accumulate((x.type.shape[op.dimension] for x in op.inputs), initial=0)
    return [build.slice_axis(g, op.dimension, *span) for span in itertools.pairwise(ends)]


@gradient_rule(stablehlo.Slice)
def slice_gradient(op: stablehlo.Slice, g: Value) -> Given:
    """What was left out gets zeros: the gradient of a slice is a pad."""
    require_known_sizes(op)
    axes = zip(op.operand.type.shape, op.ranges, strict=True)
    gaps = [Window(base_dilation=r.step, low=r.start, high=size - 1 - r[-1]) for size, r in axes]
    return pad_for(gaps, g, scalar(0, g.type.element))


@gradient_rule(stablehlo.Pad)
def pad_gradient(op: stablehlo.Pad, g: Value) -> Given:
    """The gradient of a pad is a slice. The padding value gets the sum of all the rest."""
    require_known_sizes(op)
    zero, none = scalar(0, g.type.element), [0] * g.type.rank
    spread = pad_for([Window(low=-w.low, high=-w.high) for w in op.windows], g, zero)
    strides = [gap + 1 for gap in op.interior_padding]
    inner = stablehlo.Slice.of(
        spread, start_indices=none, limit_indices=spread.type.shape, strides=strides
    )
    is_padding = op.remake(operand=zeros_like(op.operand), padding_value=zero + 1).result > 0
    return inner, sum_over(build.select(is_padding, g, 0), range(g.type.rank))


@gradient_rule(stablehlo.DynamicSlice)
def dynamic_slice_gradient(op: stablehlo.DynamicSlice, g: Value) -> Given:
    """The gradient goes to the same box, among zeros."""
    zeros = zeros_like(op.operand)
    return {op.operand: stablehlo.DynamicUpdateSlice.of(zeros, g, op.start_indices)}


@gradient_rule(stablehlo.DynamicUpdateSlice)
def update_slice_gradient(op: stablehlo.DynamicUpdateSlice, g: Value) -> Given:
    """The update gets the gradient of its box, and what it has overwritten gets none."""
    require_known_sizes(op)
    box = stablehlo.DynamicSlice.of(g, op.start_indices, slice_sizes=op.update.type.shape)
    rest = op.remake(operand=g, update=zeros_like(op.update)).result
    return rest, box, *[None] * len(op.start_indices)
