"""Splitting a long reduction into one partial result for each lane."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.analysis.cuts import tile_of
from workbench.analysis.layout import lanes_in, memory_order, why_body_is_scalar
from workbench.dialects.linalg import Generic
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import DYNAMIC, AffineMap, Value
from workbench.passes.tile.sizes import ACCUMULATORS, ROWS_SIDE_BY_SIDE
from workbench.rewrite import Rewriter, pattern


@pattern(Generic)
def split_reduction_into_lanes(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Keep one partial result for each lane, and combine the lanes only at the end.

    This reorders the elements, so a float sum may round differently.

        out += sum(x[0:100])
    becomes
        for j in range(0, 96, 16):  lanes += x[j : j + 16]
        out += sum(lanes)
        out += sum(x[96:100])
    """
    domain, accumulations = op.static_domain(), op.accumulations()
    moving = op.moving_loops
    inner = memory_order(op, moving)[-1] if moving else None
    if inner is None or inner not in op.reduction_loops or inner not in op.tileable_loops():
        return rewriter.decline("its lanes can hold different results as it is")
    if reason := why_body_is_scalar(op):
        return rewriter.skip(reason)
    if not accumulations or not op.on_tensors:
        return rewriter.skip("it does not fold tensors by a combiner that is known to commute")
    rows = math.prod(max(1, domain[loop]) for loop in moving if loop != inner)
    width = lanes_in(op, max(2, ACCUMULATORS >> (rows - 1).bit_length()), vector_bits)
    if DYNAMIC != domain[inner] <= width:
        return rewriter.decline(f"its {domain[inner]} elements fit in {width} lanes as they are")
    if not all(0 < domain[loop] <= ROWS_SIDE_BY_SIDE for loop in moving if loop != inner):
        return rewriter.decline("its other loops have not been cut into small tiles")

    length = op.iteration_domain(rewriter)[inner]
    rest = build.remainder(length, width)
    whole = length - rest
    lane_maps = [AffineMap.identity(len(domain))] * len(op.outputs)

    shape = tile_of(domain, inner, 0, width)[1]
    blanks = [build.empty_tensor(shape, output.type.element) for output in op.outputs]
    with build.loop(0, whole, width, carrying=neutral_tensors(op, blanks)) as loop:
        tile = tile_of(domain, inner, loop.counter, width)
        step = op.remake(
            inputs=[op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs)],
            outputs=loop.carried,
            indexing_maps=[*op.maps[: len(op.inputs)], *lane_maps],
            iterator_types=["parallel"] * len(domain),
            regions=op.tile_regions(rewriter, tile),
        )
        loop.next(*step.results)
    results = combine_partial_results(op, loop.results, [*lane_maps, *op.maps[len(op.inputs) :]])
    if rest != 0:
        results = op.tiled_implementation(rewriter, results, tile_of(domain, inner, whole, rest))
    rewriter.replace(op, results)


def neutral_tensors(op: LoopNest, blanks: Sequence[Value]) -> list[Value]:
    """For each result of `op`, a start for partial results. The initial value is not in them."""
    pairs = zip(op.accumulations() or (), blanks, strict=True)
    return [kind.fill_neutral(blank) for (kind, _), blank in pairs]


def combine_partial_results(
    op: LoopNest, partials: Sequence[Value], maps: Sequence[AffineMap]
) -> Sequence[Value]:
    """Fold the partial results into the outputs of `op`."""

    def combine(*elements: Value) -> list[Value]:
        triples = zip(op.accumulations() or (), elements, elements[len(partials) :], strict=False)
        return [kind(total, partial) for (kind, _), partial, total in triples]

    return build.generic(partials, op.outputs, maps, combine)
