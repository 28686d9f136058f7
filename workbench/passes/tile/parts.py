"""Splitting a reduction into parts that threads can share."""

import math

from workbench import build
from workbench.analysis.cuts import tile_of
from workbench.analysis.layout import memory_order, why_body_is_scalar
from workbench.analysis.products import product_loops
from workbench.dialects.func import Function
from workbench.dialects.linalg import Generic
from workbench.dialects.tiling import Box
from workbench.ir import DYNAMIC, AffineMap, affine
from workbench.passes.tile.lanes import combine_partial_results, neutral_tensors
from workbench.rewrite import Rewriter, pattern

PARTS = 16  # Not the number of threads, so that a result is the same on every machine.
MIN_TERMS_IN_A_PART = 32  # For each result. With fewer, combining the parts costs too much.


@pattern(Generic)
def split_reduction_into_parts(
    op: Generic, rewriter: Rewriter, *, min_work: int, unknown_sizes: bool = False
) -> None:
    """Where the outermost loop is a reduction, give each of 16 parts a result of its own.

    The parts are independent, so threads can share them, and each reads one stretch of memory.

        out[j] += sum(x[0:4096, j])
    becomes
        for p in range(16):  parts[p, j] = sum(x[256 * p : 256 * p + 256, j])
        out[j] += sum(parts[:, j])
    """
    domain = op.static_domain()
    moving = op.moving_loops
    may_be_large = unknown_sizes if DYNAMIC in domain else math.prod(domain) >= min_work
    if not (may_be_large and op.on_tensors and moving):
        return rewriter.skip(f"it is not known to run {min_work:,} iterations on tensors")
    loop = memory_order(op, moving)[0]
    is_plain = all(loop in map.picked or loop not in map.loops for map in op.maps)
    if loop not in op.reduction_loops or not is_plain or product_loops(op):
        return rewriter.skip("its outermost loop is not a plain reduction, or it is a product")
    if not op.accumulations() or why_body_is_scalar(op) or loop not in op.tileable_loops():
        return rewriter.decline("its combiner is not one that is known to be commutative")
    if set(op.maps[len(op.inputs) :]) != {op.maps[-1]}:
        return rewriter.decline("its results have their axes in different orders")
    if DYNAMIC in domain[:loop] + domain[loop + 1 :]:
        return rewriter.decline("the size of a loop other than the outermost is not known")
    if DYNAMIC in domain and not isinstance(op.parent_op, Function):
        return rewriter.decline("it is inside another op, and not known to be large")
    terms = math.prod(domain[each] for each in op.reduction_loops)
    parts = PARTS if DYNAMIC in domain else min(PARTS, domain[loop], terms // MIN_TERMS_IN_A_PART)
    if parts < 2:
        return rewriter.decline(f"each result has only {terms} terms")

    length = op.iteration_domain(rewriter)[loop]
    size, rest = length // parts, build.remainder(length, parts)
    new_loop = affine.Dim(len(domain))  # It has one iteration in a part, and counts parts after.
    input_maps = [AffineMap(len(domain) + 1, map.results) for map in op.maps[: len(op.inputs)]]
    part_map = AffineMap(len(domain) + 1, (new_loop, *op.maps[-1].results))
    shape = op.type.shape

    blanks = [build.empty_tensor([parts, *shape], x.type.element) for x in op.outputs]
    with build.loop(0, parts, carrying=blanks) as each_part:
        number, partials = each_part.counter, each_part.carried
        tile = tile_of(domain, loop, number * size, size)
        box: Box = [number, *[0] * len(shape)], [1, *shape]
        part = op.remake(
            inputs=[op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs)],
            outputs=neutral_tensors(op, [build.take_slice(x, *box) for x in partials]),
            indexing_maps=[*input_maps, *[part_map] * len(partials)],
            iterator_types=[*op.loop_kinds(), "parallel"],
            regions=op.tile_regions(rewriter, tile),
        )
        pairs = zip(part.results, partials, strict=True)
        each_part.next(*(build.put_slice(*pair, *box) for pair in pairs))
    partials, rank = each_part.results, len(shape) + 1
    maps = [AffineMap.identity(rank)] * len(partials)
    maps += [AffineMap.picking(rank, range(1, rank))] * len(partials)
    results = combine_partial_results(op, partials, maps)
    if rest != 0:
        results = op.tiled_implementation(
            rewriter, results, tile_of(domain, loop, parts * size, rest)
        )
    rewriter.replace(op, results)
