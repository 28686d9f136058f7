"""Choosing tile sizes for a loop nest, so that `vectorize` can make good SIMD of a tile."""

from dataclasses import dataclass

from workbench.analysis.layout import lanes_in, memory_order, walks, why_body_is_scalar
from workbench.analysis.products import ROWS_IN_A_BLOCK, block_width
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import DYNAMIC, affine

# An add takes several cycles, so it takes several independent registers to keep the processor busy.
REGISTERS_IN_A_ROW = 4  # When the lanes hold different results.
ROWS_FOLDED_AT_ONCE = 8  # Then this many rows are added up before the results go back to memory.
ACCUMULATORS = 8  # Registers, when the lanes hold parts of one result.
ROWS_SIDE_BY_SIDE = 4  # Then up to this many results share those registers.
TRANSPOSED_BLOCK = 8


@dataclass(frozen=True)
class Plan:
    sizes: list[int]  # For each loop; 0 leaves it whole.
    order: list[int]  # The loops over tiles, from the outside in.
    peel: bool = False  # Whether a short last tile gets an op of its own, after the loop.


def plan_for_simd(op: LoopNest, vector_bits: int) -> Plan | str:
    """The plan, or the reason why there is none."""
    domain = op.static_domain()
    moving = op.moving_loops
    if not moving or 0 in domain:
        return "it has no more than one iteration"
    if stuck := set(moving) - set(op.tileable_loops()):
        return f"loop d{min(stuck)} is part of an index that is not a plain sum"
    if reason := why_body_is_scalar(op):
        return reason

    if op.reduction_loops and not set(op.reduction_loops) & set(moving) and _fits(op, vector_bits):
        return "it is one step of a block of sums, whose results fit in registers as they are"

    order = memory_order(op, moving)
    inner, reduced = order[-1], [loop for loop in op.reduction_loops if loop in moving]
    sizes = [1] * len(domain)
    if inner in reduced:
        if not op.accumulations():
            return (
                f"the elements that lie side by side (loop d{inner}) go into one result, and the "
                "combiner is not one that is known to be commutative"
            )
        sizes[inner] = 0  # `split_reduction_into_lanes` deals with this loop.
        for rows in [loop for loop in order if loop not in reduced and _is_plain(op, loop)][-1:]:
            fitting = (n for n in range(ROWS_SIDE_BY_SIDE, 0, -1) if domain[rows] % n == 0)
            sizes[rows] = 1 if domain[rows] == DYNAMIC else next(fitting)
    elif crossing := _crossing_loops(op, moving, inner):
        sizes[inner] = sizes[crossing[0]] = TRANSPOSED_BLOCK
    else:
        sizes[inner] = lanes_in(op, REGISTERS_IN_A_ROW, vector_bits)
        if reduced and op.accumulations() and _fills_a_dimension(op, reduced[-1], inner):
            rows, most = domain[reduced[-1]], ROWS_FOLDED_AT_ONCE
            fitting = (n for n in range(most, most // 2 - 1, -1) if rows % n == 0)
            sizes[reduced[-1]] = most // 2 if rows == DYNAMIC else next(fitting, most)
    if inner not in reduced:  # Whatever the layout, the elements must be combined in their order.
        in_turn = iter(reduced)
        order = [next(in_turn) if loop in reduced else loop for loop in order]
    return Plan(sizes, order, peel=True)


def _fits(op: LoopNest, vector_bits: int) -> bool:
    return 0 < op.outputs[0].type.size <= ROWS_IN_A_BLOCK * block_width(op, vector_bits)


def _crossing_loops(op: LoopNest, moving: list[int], inner: int) -> list[int]:
    """The innermost parallel loops of the operands that `inner` crosses, as in a transpose."""
    crossed = [walk for walk in walks(op, moving) if any(inner in axis for axis in walk[:-1])]
    loops = [loop for walk in crossed for loop in walk[-1] if loop not in op.reduction_loops]
    return [loop for loop in loops if _is_plain(op, loop) and _is_plain(op, inner)]


def _is_plain(op: LoopNest, loop: int) -> bool:
    """Whether the loop is only ever an index on its own."""
    exprs = [expr for map in op.maps for expr in map.results if loop in affine.dims_in(expr)]
    return all(isinstance(expr, affine.Dim) for expr in exprs)


def _fills_a_dimension(op: LoopNest, loop: int, inner: int) -> bool:
    """Whether the loop steps over whole rows, one by one, and so can be a dimension of a vector."""
    all_terms = [(affine.linear_terms(e) or ({}, 0))[0] for map in op.maps for e in map.results]
    steps = [terms[each] for terms in all_terms for each in (loop, inner) if each in terms]
    return set(steps) == {1} and not any(loop in terms and inner in terms for terms in all_terms)
