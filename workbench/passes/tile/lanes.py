"""Splitting a long reduction into one partial result for each lane."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing, linalg, scf
from workbench.dialects.linalg import Generic
from workbench.ir import DYNAMIC, AffineMap, Index, Value
from workbench.passes.layout import memory_order
from workbench.passes.tile.sizes import REGISTERS_IN_A_PARTIAL_SUM, ROWS_SIDE_BY_SIDE, lanes_in
from workbench.passes.vectorize.tiles import why_body_is_scalar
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
    moving = [loop for loop, size in enumerate(domain) if size != 1]
    inner = memory_order(op, moving)[-1] if moving else None
    if inner is None or inner not in op.reduction_loops or inner not in op.tileable_loops():
        return  # Its lanes can hold different results.
    if not accumulations or why_body_is_scalar(op) or not op.on_tensors:
        return  # `tile_op` has said why.
    width = lanes_in(op, REGISTERS_IN_A_PARTIAL_SUM, vector_bits)
    if DYNAMIC != domain[inner] <= width:
        return rewriter.decline(f"its {domain[inner]} elements fit in {width} lanes as they are")
    if not all(0 < domain[loop] <= ROWS_SIDE_BY_SIDE for loop in moving if loop != inner):
        return rewriter.decline("its other loops have not been cut into small tiles")

    length = op.iteration_domain(rewriter)[inner]
    rest = indexing.remainder(rewriter, length, width)
    whole = indexing.subtract(rewriter, length, rest)
    lane_maps = [AffineMap.identity(len(domain))] * len(op.outputs)

    def tile_at(start: Index, size: Index) -> tuple[list[Index], list[Index]]:
        offsets = [start if loop == inner else 0 for loop in range(len(domain))]
        return offsets, [size if loop == inner else n for loop, n in enumerate(domain)]

    def fold_into_lanes(start: Value, lanes: Sequence[Value]) -> Sequence[Value]:
        tile = tile_at(start, width)
        inputs = [op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs)]
        attributes = {
            "indexing_maps": [*op.maps[: len(inputs)], *lane_maps],
            "iterator_types": ["parallel"] * len(domain),
        }
        regions = op.tile_regions(rewriter, tile)
        return rewriter.create(op.name, [inputs, lanes], None, attributes, regions).results

    def combine_lanes(*elements: Value) -> list[Value]:
        pairs = zip(accumulations, elements, elements[len(accumulations) :], strict=False)
        return [kind.build(rewriter, total, lane) for (kind, _), lane, total in pairs]

    neutral_lanes = []
    for kind, term in accumulations:
        element = term.type.element
        empty = indexing.empty_tensor(rewriter, tile_at(0, width)[1], element)
        neutral_lanes.append(
            linalg.fill(rewriter, rewriter.constant(kind.neutral(element), element), empty)
        )
    lanes = scf.loop(rewriter, (0, whole, width), neutral_lanes, fold_into_lanes)
    maps = [*lane_maps, *op.maps[len(op.inputs) :]]
    results = linalg.generic(rewriter, lanes, op.outputs, maps, combine_lanes)
    if rest != 0:
        results = op.tiled_implementation(rewriter, results, tile_at(whole, rest))
    rewriter.replace(op, results)
