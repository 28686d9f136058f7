"""How small and how large an index can get.

`vectorize` asks, to choose a vector that holds a tile. The backend asks, to leave out the bounds
checks that cannot fail.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from workbench.dialects.gpu import Launch
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.scf import For
from workbench.dialects.shared.shaped import DimOp
from workbench.ir import INDEX, Index, Value, constant_value

_MAX_DEPTH = 12  # Definitions to look through. Giving up is always safe.


class Range(NamedTuple):
    low: float
    high: float  # Inclusive. Either end may be infinite.


ANYTHING = Range(-math.inf, math.inf)


def range_of(index: Index, given: Mapping[Value, Range] | None = None) -> Range:
    """`given` has what is known from elsewhere, such as from the test of a branch."""
    seen = dict(given or {})  # Visit each value once: `x * x` asks for x twice.

    def look_up(value: Value, depth: int) -> Range:
        if value not in seen:
            is_hopeless = value.type != INDEX or depth > _MAX_DEPTH
            seen[value] = (
                ANYTHING if is_hopeless else _derived(value, lambda x: look_up(x, depth + 1))
            )
        return seen[value]

    return Range(index, index) if isinstance(index, int) else look_up(index, 0)


def _derived(index: Value, of: Callable[[Value], Range]) -> Range:
    """From the ranges `of` the values that define it."""
    if (constant := constant_value(index)) is not None:
        return Range(int(constant), int(constant))
    if isinstance(index.op, DimOp):
        return Range(0, math.inf)
    if loop := loop_counted_by(index):
        lower, upper, step = map(of, loop.operands[:3])
        last = upper.high - 1
        if lower.low == lower.high and 0 < step.low == step.high and math.isfinite(last):
            last -= (last - lower.low) % step.low
        return Range(lower.low, max(last, lower.low))
    if index.op is None and index.block and isinstance(owner := index.block.parent_op, InParallel):
        return Range(0, max(0, of(owner.count).high - 1))
    if index.op is None and index.block and isinstance(owner := index.block.parent_op, Launch):
        size = of(owner.sizes[index.position % 6])
        return size if index.position >= 6 else Range(0, max(0, size.high - 1))
    if index.op is None or len(index.op.operands) != 2:
        return ANYTHING
    x, y = map(of, index.op.operands)
    result = _combine(index.op.name, x, y)
    overflows = any(math.isfinite(end) and abs(end) >= 2**62 for end in result)
    return ANYTHING if overflows else result


def _combine(name: str, x: Range, y: Range) -> Range:
    # An unbounded sum or product may wrap around, and is then not even bounded on one side.
    bounded = all(map(math.isfinite, (*x, *y)))
    match name:
        case "arith.minsi":
            return Range(min(x.low, y.low), min(x.high, y.high))
        case "arith.maxsi":
            return Range(max(x.low, y.low), max(x.high, y.high))
        case "arith.remsi" if y.low > 0:
            return Range(0 if x.low >= 0 else 1 - y.high, y.high - 1)
        case "arith.addi" if bounded:
            return Range(x.low + y.low, x.high + y.high)
        case "arith.subi" if bounded:
            return Range(x.low - y.high, x.high - y.low)
        case "arith.muli" if bounded:
            corners = [a * b for a in x for b in y]
            return Range(min(corners), max(corners))
        case "arith.divsi" | "arith.floordivsi" if bounded and x.low >= 0 and y.low > 0:
            return Range(x.low // y.high, x.high // y.low)
    return ANYTHING


def loop_counted_by(value: Value) -> For | None:
    loop = value.block.parent_op if value.op is None and value.block else None
    return loop if isinstance(loop, For) and value is loop.counter else None
