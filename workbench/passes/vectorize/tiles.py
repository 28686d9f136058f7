"""Deciding whether a loop nest can become vectors, and of what shape."""

import math
from collections.abc import Mapping, Sequence

from workbench.analysis.layout import memory_order, why_body_is_scalar
from workbench.analysis.ranges import range_of
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import DYNAMIC, AffineMap, affine, known_size
from workbench.passes.vectorize.building import Vectorizer
from workbench.rewrite import Rewriter, pattern

MAX_TILE_LANES = 1024
MAX_STEP = 8


@pattern(LoopNest)
def vectorize_tile(op: LoopNest, rewriter: Rewriter) -> None:
    """Read each operand into a vector, run the body on the vectors, and write the result.

    A reduction loop becomes `vector.multi_reduction`. Where a tile may be shorter than its vector,
    a mask keeps the spare lanes out.

        linalg.generic {["parallel", "reduction"]} ins(%x : 4x16) outs(%y : 4) { addf }
    becomes
        %r = vector.multi_reduction <add>, (transfer_read %x), (transfer_read %y) [1]
        transfer_write %r, %y
    """
    bounds = {loop: longest(op, loop) for loop in op.moving_loops}
    if not bounds or 0 in bounds.values():
        return rewriter.decline("it has no more than one iteration")
    if reason := why_body_is_scalar(op) or why_not_lanes(op, bounds):
        return rewriter.decline(reason)
    lanes = {loop: int(bounds[loop]) for loop in memory_order(op, bounds)}
    last = list(lanes)[-1]
    lanes[last] = 1 << (lanes[last] - 1).bit_length()  # Registers hold a power of two.
    rewriter.replace(op, Vectorizer(rewriter, op, lanes).build())


def longest(op: LoopNest, loop: int) -> float:
    """The most iterations that the loop can have."""
    sizes = [known_size(op.operands[position], axis) for position, axis in op.axes_of_loop(loop)]
    return min(
        (max(0, range_of(size).high) for size in sizes if size is not None), default=math.inf
    )


def why_not_lanes(
    op: LoopNest, bounds: Mapping[int, float], most: int = MAX_TILE_LANES
) -> str | None:
    if math.prod(bounds.values()) > most:
        return f"it may have more than {most} iterations, which is too many for a vector"
    if set(bounds) & set(op.reduction_loops) and not op.accumulations():
        return "lanes would reorder its elements, and its combiner is not known to be commutative"
    order = memory_order(op, bounds)
    # A vector's rows may lie any distance apart. Its lanes may only if there is just one row.
    strided = order if len(order) == 1 else [] if DYNAMIC in op.static_domain() else order[:-1]
    for map in op.maps:
        if not _picks_a_box(map, order, strided):
            return f"the elements that {map} picks do not form a box"
    return None


def _picks_a_box(map: AffineMap, loops: Sequence[int], strided: Sequence[int]) -> bool:
    """Each loop must have an axis to itself, and go by 1. Those in `strided` may go by more."""
    axes = [affine.linear_terms(expr) for expr in map.results]
    moving = [{d: n for d, n in axis[0].items() if d in loops} for axis in axes if axis]
    steps = [pair for axis in moving for pair in axis.items()]
    return (
        None not in axes
        and len(dict(steps)) == len(steps)
        and all(len(axis) <= 1 for axis in moving)
        and all(1 <= n <= (MAX_STEP if loop in strided else 1) for loop, n in steps)
    )
