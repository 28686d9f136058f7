"""`canonicalize-reduction`: bring reductions into one of two shapes, so later passes know only two.

A row reduction reduces axis 1 of a matrix; a column reduction reduces axis 0. Neighbouring axes can
be merged by a reshape, which moves no data. After mlir-hlo's pass of the same name.
"""

import math
from collections.abc import Sequence

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.reductions import Reduce
from workbench.ir import Index, Type, Value, static_sizes
from workbench.passes.shared.reductions import why_not_scalar
from workbench.rewrite import Phase, Rewriter, define_pass, pattern, repeatedly


@pattern(Reduce)
def reshape_to_rank_2(op: Reduce, rewriter: Rewriter) -> None:
    """Merge the reduced axes into one, and the kept axes into another.

        reduce %x [1, 2] : tensor<2x3x4>
    becomes
        %m = reshape %x : tensor<2x12>
        reduce %m [1]

    Leading axes make a column reduction, and so do all the axes: [n, 1].
    """
    reduced, kept = _reduced_and_kept(op)
    if reason := why_not_scalar(op):
        return rewriter.decline(reason)
    if not reduced:
        return rewriter.decline("it reduces no axis")
    if len(reduced) == len(kept) == 1:
        return rewriter.decline(
            f"it is already a {'row' if reduced == [1] else 'column'} reduction of rank 2"
        )
    if reason := _why_not_at_one_end(reduced, kept):
        return rewriter.decline(f"{reason}; the option transpose=true handles that")

    sizes = [_size(op, axis) for axis in range(len(op.input_shape))]
    axis = 0 if reduced[0] == 0 else 1
    groups = (reduced, kept) if axis == 0 else (kept, reduced)
    matrix = [math.prod(sizes[a] for a in group) for group in groups]
    inputs = [_reshape(x, matrix, x.type.with_shape(static_sizes(matrix))) for x in op.inputs]
    flat = op.remake(inputs=inputs, dimensions=[axis])
    kept_sizes = [sizes[a] for a in kept]
    pairs = zip(flat.results, op.result_types, strict=True)
    rewriter.replace(op, [_reshape(result, kept_sizes, type) for result, type in pairs])


@pattern(Reduce)
def transpose_reduced_axes_last(op: Reduce, rewriter: Rewriter) -> None:
    """Move middle or scattered axes to the end, where they can be merged. This one moves data.

        reduce %x [0, 2] : tensor<2x3x4>
    becomes
        %t = transpose %x [1, 0, 2] : tensor<3x2x4>
        reduce %t [1, 2]
    """
    reduced, kept = _reduced_and_kept(op)
    if not reduced or not _why_not_at_one_end(reduced, kept):
        return rewriter.decline("no reduced axis is out of place")
    order = kept + reduced  # Each group stays in order, and so do the elements that are combined.
    inputs = [stablehlo.Transpose.of(x, permutation=order) for x in op.inputs]
    last = range(len(kept), len(order))
    moved = op.remake(inputs=inputs, dimensions=last, result_types=op.result_types)
    rewriter.replace(op, moved.results)


def _reduced_and_kept(op: Reduce) -> tuple[list[int], list[int]]:
    return sorted(op.dimensions), [a for a in range(len(op.input_shape)) if a not in op.dimensions]


def _why_not_at_one_end(reduced: list[int], kept: list[int]) -> str | None:
    for axis, following in zip(reduced, reduced[1:], strict=False):
        if following != axis + 1:
            return f"axes {axis} and {following} are not adjacent"
    if kept and kept[0] < reduced[0] < kept[-1]:
        return f"the reduced axes {reduced} are in the middle, with kept axes on both sides"
    return None


def _size(op: Reduce, axis: int) -> Index:
    best_informed = max(op.inputs, key=lambda x: x.type.shape[axis])
    return build.size_of(best_informed, axis)


def _reshape(x: Value, sizes: Sequence[Index], type: Type) -> Value:
    if x.type.rank == type.rank == 1:
        return build.cast(x, type)
    if type.is_static and (x.type.is_static or not sizes):
        return stablehlo.Reshape.of(x, type=type)
    return stablehlo.DynamicReshape.of(x, build.index_tensor(sizes), type=type)


@define_pass("canonicalize-reduction")
def canonicalize_reduction(*, transpose: bool = False) -> list[Phase]:
    """Reshape reductions into row and column reductions of rank 2.

    With `transpose`, middle and non-adjacent axes are first moved to the end.
    """
    first = [repeatedly(transpose_reduced_axes_last)] if transpose else []
    return [*first, repeatedly(reshape_to_rank_2)]
