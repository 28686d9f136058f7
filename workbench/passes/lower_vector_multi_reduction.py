"""`lower-vector-multi-reduction`: from a reduction of any rank to ops on 1-D vectors.

There are two strategies. *inner-parallel* keeps the results in the lanes and adds whole rows.
*inner-reduction* puts the elements of one result in the lanes and reduces across them. Either way
there are three phases: reorder the dimensions, flatten to rank 2, and unroll. After MLIR's pass.
"""

import math
from typing import Literal

from workbench import build
from workbench.dialects import vector
from workbench.dialects.vector.masks import vector_type
from workbench.dialects.vector.reductions import MultiReduction
from workbench.ir import Value, VectorType
from workbench.limits import MAX_UNROLLED_ROWS
from workbench.passes.shared.masks import maskable_pattern
from workbench.rewrite import Phase, Rewriter, define_pass, repeatedly

Strategy = Literal["inner-parallel", "inner-reduction", "by-layout"]


def _groups(op: MultiReduction, strategy: Strategy) -> tuple[list[int], list[int]]:
    """The dimensions that the strategy wants outermost, and those that it wants innermost."""
    ends_reduced = op.source.type.rank - 1 in op.reduced_dims
    if strategy == "inner-reduction" or (strategy == "by-layout" and ends_reduced):
        return op.parallel_dims, op.reduced_dims
    return op.reduced_dims, op.parallel_dims


@maskable_pattern(MultiReduction)
def reorder_dims(
    op: MultiReduction, rewriter: Rewriter, *, strategy: Strategy = "inner-parallel"
) -> Value | None:
    """Transpose the source so that the reduced dimensions are all outermost, or all innermost.

        multi_reduction %v [0, 2] : vector<2x3x4>
    becomes, for inner-reduction,
        %t = transpose %v, [1, 0, 2]
        multi_reduction %t [1, 2] : vector<3x2x4>
    """
    outer, inner = _groups(op, strategy)
    order = outer + inner
    if order == sorted(order):
        where = "innermost" if inner == op.reduced_dims else "outermost"
        return rewriter.decline(f"the reduced dimensions {op.reduced_dims} are already {where}")
    source, mask = op.source_and_mask(lambda x: vector.Transpose.of(x, permutation=order))
    dims = [order.index(dim) for dim in op.reduced_dims]
    return _reduce(op, source, op.accumulator, dims, mask)


def _reduce(
    op: MultiReduction, source: Value, acc: Value, dims: list[int], mask: Value | None
) -> Value:
    return build.masked(
        mask, lambda: MultiReduction.of(source, acc, kind=op.kind, reduction_dims=dims)
    )


@maskable_pattern(MultiReduction)
def flatten_to_rank_2(
    op: MultiReduction, rewriter: Rewriter, *, strategy: Strategy = "inner-parallel"
) -> Value | None:
    """Merge the reduced dimensions into one, and the parallel dimensions into another.

        multi_reduction %v [2, 3] : vector<2x3x4x5>
    becomes
        %m = shape_cast %v : vector<6x20>
        %r = multi_reduction %m [1]
        shape_cast %r : vector<2x3>
    """
    type, (outer, inner) = vector_type(op.source), _groups(op, strategy)
    if len(outer) <= 1 and len(inner) <= 1:
        return rewriter.decline(f"{type} is already as flat as it can be")
    if sum(type.scalable) > 1:
        return rewriter.decline(
            f"{type} has several scalable dimensions; vscale * vscale has no type"
        )
    if outer + inner != list(range(type.rank)):
        return rewriter.decline(f"the reduced dimensions {op.reduced_dims} must be reordered first")

    groups = [group for group in (outer, inner) if group]
    sizes = [math.prod(type.shape[dim] for dim in group) for group in groups]
    scalable = [any(type.scalable[dim] for dim in group) for group in groups]
    flat, dims = VectorType(sizes, type.element, scalable), [groups.index(op.reduced_dims)]
    source, mask = op.source_and_mask(lambda x: _cast(x, flat))
    if not op.parallel_dims:
        return _reduce(op, source, op.accumulator, dims, mask)
    acc = _cast(op.accumulator, flat.with_dims([groups.index(op.parallel_dims)]))
    return _cast(_reduce(op, source, acc, dims, mask), vector_type(op.result))


def _cast(lanes: Value, like: VectorType) -> Value:
    return vector.ShapeCast.of(lanes, type=like.with_element(lanes.type.element))


def _row(op: MultiReduction, row: int) -> tuple[Value, Value | None]:
    return op.source_and_mask(lambda x: vector.Extract.of(x, [row]))


def _across_lanes(op: MultiReduction, lanes: Value, acc: Value, mask: Value | None) -> Value:
    return build.masked(mask, lambda: vector.Reduction.of(lanes, acc, kind=op.kind))


@maskable_pattern(MultiReduction)
def unroll_to_elementwise(op: MultiReduction, rewriter: Rewriter) -> Value | None:
    """Combine the rows with the accumulator, one whole row at a time.

        multi_reduction <add>, %v, %acc [0] : vector<2x8>
    becomes
        %0 = arith.addf %v[0], %acc : vector<8>
        %1 = arith.addf %v[1], %0 : vector<8>
    """
    if reason := _why_not_unroll(op, reduced_dim=0):
        return rewriter.decline(reason)
    total = op.accumulator
    for row in range(op.source.type.shape[0]):
        lanes, mask = _row(op, row)
        total = op.combine_lanes(lanes, total, mask)
    return total


@maskable_pattern(MultiReduction)
def unroll_to_reductions(op: MultiReduction, rewriter: Rewriter) -> Value | None:
    """Reduce each row across its lanes, and collect the scalars.

        multi_reduction <add>, %v, %acc [1] : vector<2x8>
    becomes
        %0 = vector.reduction <add>, %v[0], %acc[0]
        %1 = vector.reduction <add>, %v[1], %acc[1]
        [%0, %1]
    """
    if reason := _why_not_unroll(op, reduced_dim=1):
        return rewriter.decline(reason)
    totals = build.constant(0, op.type)
    for row in range(op.source.type.shape[0]):
        lanes, mask = _row(op, row)
        total = _across_lanes(op, lanes, vector.Extract.of(op.accumulator, [row]), mask)
        totals = vector.Insert.of(total, totals, [row])
    return totals


def _why_not_unroll(op: MultiReduction, reduced_dim: int) -> str | None:
    type = vector_type(op.source)
    if type.rank != 2 or op.reduced_dims != [reduced_dim]:
        return f"it reduces {op.reduced_dims} of {type}, not [{reduced_dim}] of a vector of rank 2"
    if type.scalable[0]:
        return f"the number of rows of {type} is not known until vscale is"
    if type.shape[0] > MAX_UNROLLED_ROWS:
        return f"{type} has more than {MAX_UNROLLED_ROWS} rows, which is too many to unroll"
    return None


@maskable_pattern(MultiReduction)
def reduce_rank_1(op: MultiReduction, rewriter: Rewriter) -> Value | None:
    """A 1-D vector is reduced by one `vector.reduction`, under either strategy."""
    if op.source.type.rank != 1:
        return rewriter.decline(f"{op.source.type} does not have rank 1")
    return _across_lanes(op, op.source, op.accumulator, op.active_lanes)


@define_pass("reorder-multi-reduction-dims")
def reorder(*, lowering_strategy: Strategy = "inner-parallel") -> list[Phase]:
    """Move the reduced dimensions outermost (inner-parallel) or innermost (inner-reduction)."""
    return [repeatedly(reorder_dims.using(strategy=lowering_strategy))]


@define_pass("flatten-multi-reduction")
def flatten(*, lowering_strategy: Strategy = "inner-parallel") -> list[Phase]:
    """Flatten each `multi_reduction` to rank 2, or to rank 1 if its result is a scalar."""
    return [repeatedly(flatten_to_rank_2.using(strategy=lowering_strategy))]


@define_pass("unroll-multi-reduction")
def unroll(*, lowering_strategy: Strategy = "inner-parallel") -> list[Phase]:
    """Unroll a flat `multi_reduction` into elementwise ops or into one reduction for each row."""
    patterns = {
        "inner-parallel": [unroll_to_elementwise],
        "inner-reduction": [unroll_to_reductions],
        "by-layout": [unroll_to_elementwise, unroll_to_reductions],
    }
    return [repeatedly(reduce_rank_1, *patterns[lowering_strategy])]


@define_pass("lower-vector-multi-reduction")
def lower_vector_multi_reduction(*, lowering_strategy: Strategy = "inner-parallel") -> list[Phase]:
    """Lower `vector.multi_reduction` to ops on 1-D vectors: reorder, flatten, unroll.

    `by-layout` picks, for each op, the strategy that leaves its last dimension in the lanes.
    """
    return [
        p
        for each in (reorder, flatten, unroll)
        for p in each.plan(lowering_strategy=lowering_strategy)
    ]
