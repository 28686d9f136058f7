"""Whether a loop nest can use lanes, and which of its loops belongs in them."""

from collections.abc import Collection

from workbench.analysis.target import register_bits
from workbench.dialects.loop_nests import LoopIndex, LoopNest
from workbench.dialects.shared.elementwise import Elementwise
from workbench.ir import ScalarType, affine

MAX_LANES = 64


def walks(op: LoopNest, loops: Collection[int]) -> list[list[set[int]]]:
    """For each operand that is touched, and each axis that is moved along: the loops that do."""
    touched = [
        map
        for position, (map, argument) in enumerate(zip(op.maps, op.body.arguments, strict=True))
        if argument.uses or position >= len(op.inputs)
    ]
    moving = [[affine.dims_in(expr) & set(loops) for expr in map.results] for map in touched]
    return [walk for axes in moving if (walk := [axis for axis in axes if axis])]


def memory_order(op: LoopNest, loops: Collection[int]) -> list[int]:
    """`loops` from the one that takes the largest steps to the one that takes the smallest.

    The operands vote on the innermost loop, the larger with more weight. The rest follow the layout
    of the largest operand.
    """
    all_walks = walks(op, loops)
    if not all_walks:
        return list(loops)

    def votes(loop: int) -> tuple[int, bool]:
        users = [walk for walk in all_walks if any(loop in axis for axis in walk)]
        total = sum(len(walk) if loop in walk[-1] else -len(walk) for walk in users)
        return total, loop in all_walks[-1][-1]

    def depth(loop: int) -> int:
        largest = max(reversed(all_walks), key=len)
        return next((i for i, axis in enumerate(largest) if loop in axis), len(largest))

    innermost = max(loops, key=votes)
    return [*sorted((loop for loop in sorted(loops) if loop != innermost), key=depth), innermost]


def why_body_is_scalar(op: LoopNest) -> str | None:
    """The reason why the body cannot run on vectors, or None if it can."""
    values = [*op.body.arguments, *(result for inner in op.body.ops for result in inner.results)]
    if any(value.type.element.kind in ("complex", "uint") for value in values):
        return "MLIR's vector arithmetic has no complex or unsigned elements"
    for inner in op.body.ops[:-1]:
        is_arithmetic = isinstance(inner, Elementwise | LoopIndex) or inner.is_constant
        if not is_arithmetic or not isinstance(inner.type, ScalarType):
            return f"its body has {inner.name}, which does not work on vectors"
    return None


def lanes_in(op: LoopNest, registers: int, vector_bits: int) -> int:
    """How many of the op's widest elements fit in so many registers."""
    used = [argument for argument in op.body.arguments if argument.uses]
    bits = max(8, *(value.type.element.bits for value in (*used, *op.body.terminator.operands)))
    return max(2, min(MAX_LANES, registers * (vector_bits or register_bits()) // bits))
