"""How long a loop may run, and so whether it must look out for Interrupt.

Effort is counted in simple instructions, roughly. Looking out takes a subtraction and a branch in
each iteration, so it is left out of short loops, and of innermost ones that only cross an array.
"""

import math
from collections.abc import Iterable

from workbench.analysis.ranges import loop_counted_by, range_of
from workbench.dialects import scf
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.shared.shaped import DimOp
from workbench.ir import Operation, Value, VectorType, types_of

FUEL = 2**26  # The effort between two looks: 10 to 300 ms.
_BEARABLE = 2**32  # For an innermost loop that never looks: a few seconds.
_NEGLIGIBLE = 2**16  # Counting this much in vain costs a thousandth of a look.
_HEAVY_ITERATION = 2**10  # Beside this much, a look costs nothing.
_LARGEST_SIZE = 2**30
_LARGEST_TILE = 2**10
_LANES_AT_ONCE = 16
_LIBRARY_CALL = 32
_LANE_BY_LANE = {
    *(f"math.{name}" for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "powf")),
    *(f"math.{name}" for name in ("cbrt", "sin", "cos", "tan", "tanh", "atan2")),
    *(f"arith.{name}" for name in ("remf", "divsi", "divui", "remsi", "remui")),
}


def effort(op: Operation) -> float:
    """The most that the op can take. It is infinite if nothing is known."""
    if isinstance(op, scf.While):
        return math.inf
    if op.regions:
        once = 1 + sum(map(effort, _ops_in(op)))
        return once * max(1, _most_trips(op))
    return instructions(op) * (_LIBRARY_CALL if op.name in _LANE_BY_LANE else 1)


def instructions(op: Operation) -> int:
    """About how many LLVM makes of the op, once it has cut its vectors to fit the registers."""
    types = types_of((*op.operands, *op.results))
    lanes = max((type.size for type in types if isinstance(type, VectorType)), default=1)
    return lanes if op.name in _LANE_BY_LANE else 1 + lanes // _LANES_AT_ONCE


def is_long(op: Operation) -> bool:
    """Whether the op counts its own effort as it goes. Otherwise its worst case is counted.

    That would be far too much for a loop whose length varies, like a run of a merge sort.
    """
    return effort(op) > FUEL or any(_varies(x) and effort(x) > _NEGLIGIBLE for x in op.walk())


def iteration_effort(op: Operation) -> int:
    """For one run through the op's regions, with each long loop there counted as one trip."""
    parts = (iteration_effort(x) if is_long(x) else int(effort(x)) for x in _ops_in(op))
    return 1 + sum(parts)


def is_tight(loop: scf.For) -> bool:
    """Whether this is an innermost loop with little in it, which is sure to end before long."""
    if iteration_effort(loop) > _HEAVY_ITERATION:
        return False
    if any(isinstance(op, scf.For | scf.While) for op in loop.walk() if op is not loop):
        return False
    starts_near = range_of(loop.lower).low >= -_LARGEST_SIZE or _is_size(loop.lower)
    return effort(loop) <= _BEARABLE or (starts_near and _is_size(loop.upper))


def _ops_in(op: Operation) -> Iterable[Operation]:
    return (inner for region in op.regions for inner in region.ops)


def _varies(op: Operation) -> bool:
    return isinstance(op, scf.For) and any(r.low != r.high for r in map(range_of, op.operands[:3]))


def _most_trips(op: Operation) -> float:
    if not isinstance(op, scf.For):
        return range_of(op.count).high if isinstance(op, InParallel) else 1
    lower, upper, step = map(range_of, op.operands[:3])
    return (upper.high - lower.low) / max(1, step.low)


def _is_size(index: Value, depth: int = 8) -> bool:
    """Whether the index is not much more than the size of some array, which fits in memory."""
    if isinstance(index.op, DimOp) or range_of(index).high <= _LARGEST_SIZE:
        return True
    if depth and (loop := loop_counted_by(index)):
        return _is_size(loop.upper, depth - 1)
    if not depth or index.op is None:
        return False
    sizes = (_is_size(operand, depth - 1) for operand in index.op.operands)
    match index.op.name:
        case "arith.minsi":
            return any(sizes)
        case "arith.addi" | "arith.maxsi":
            return all(sizes)
        case "arith.muli":  # As in `n / 64 * 64`.
            return next(sizes) and max(map(abs, range_of(index.op.operands[1]))) <= _LARGEST_TILE
        case "arith.subi":
            return next(sizes) and (range_of(index.op.operands[1]).low >= 0 or next(sizes))
        case "arith.divsi" | "arith.floordivsi" | "arith.ceildivsi" | "arith.remsi":
            return next(sizes)
    return False
