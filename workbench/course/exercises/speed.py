"""For fusion and the roofline. The judges count; none looks at a clock."""

import math
from typing import Any

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import computes, gives, lowered, ops, traced, whole_numbers
from workbench.course.programs import formula, function, shaped
from workbench.dialects.func import entry_function
from workbench.ir import Operation

_REDUCTIONS = ("stablehlo.reduce", "stablehlo.reduce_window", "stablehlo.dot_general")


def _matrix(dice: Dice) -> Case:
    return dice.between(1, 5), dice.between(2, 9), any_seed(dice)


@exercise(
    (2, 4),
    (3, 5),
    draw=_matrix,
    draws=24,
    hints=[
        "The mean of (x - m)**2 is the mean of x**2, less 2 * m times the mean of x, plus m**2.",
        "The mean of x is m, so two of those terms merge.",
    ],
    moral="Now try it on rows near 1000, and you will see why no compiler does this for you.",
)
def spread(answer: Any, rows: int, columns: int, seed: int = 0) -> None:
    x = whole_numbers(rows, columns, seed=seed)
    program = traced(answer, x)
    computes(program, [x], x.var(axis=1), "the variance of each row", 1e-5, slack=1e-4)
    waiting = set()  # The ops that cannot start until some reduction has finished.
    for op in entry_function(program).body.ops:
        makers = [value.op for value in op.operands if value.op]
        if any(maker in waiting or maker.name in _REDUCTIONS for maker in makers):
            waiting.add(op)
            if op.name in _REDUCTIONS and math.prod(op.operands[0].type.shape) >= x.size:
                raise Wrong("A reduction that goes through x needs the result of another.", op)


def _bytes_of_operands(nest: Operation) -> int:
    return sum(math.prod(x.type.shape) * x.type.dtype.itemsize for x in nest.operands)


def _chain(dice: Dice) -> Case:
    fused = dice.one_in(2)
    return dice.between(1, 9), dice.between(1, dice.pick(20, 10**7)), fused


@exercise(
    (1, 10, False, 80),
    (3, 10, False, 240),
    (3, 10, True, 80),
    (2, 1000, False, 16000),
    draw=_chain,
    draws=36,
    hints=[
        "Each loop nest reads one array and writes one, at 4 bytes for each element.",
        "Fused, there is one nest however long the chain is.",
    ],
    moral="So fusing a chain of k cheap ops can make it up to k times as fast.",
)
def bytes_moved(
    answer: Any, length: int, elements: int, fused: bool, count: int | None = None
) -> None:
    if count is None:  # Count it in what the compiler makes of such a chain.
        chain = formula("sine(" * length + "x" + ")" * length, x=[elements])
        nests = ops(lowered(chain, "hlo-to-linalg" + ", fuse" * fused), "linalg.generic")
        count = sum(map(_bytes_of_operands, nests))
    gives(answer, [length, elements, fused], count)


@exercise(
    (3, 0.5),
    (60, 10.0),
    draw=lambda dice: (dice.between(1, dice.pick(20, 5000)),),
    draws=20,
    hints=[
        "Each of the n * n results takes n multiplications and n additions.",
        "There are three matrices, and an f32 has 4 bytes.",
    ],
    moral="It grows with n, so a large enough product is always limited by arithmetic.",
)
def intensity_of_product(answer: Any, n: int, intensity: float | None = None) -> None:
    if intensity is None:  # Count it in the product's loop nest.
        type = shaped([n, n])
        line = f"%r = linalg.matmul ins(%a, %b : {type}, {type}) outs(%c : {type}) -> {type}"
        (nest,) = ops(function(f"%a: {type}, %b: {type}, %c: {type}", type, line), "linalg.matmul")
        operations = math.prod(nest.static_domain()) * len(nest.body.ops[:-1])
        intensity = operations / _bytes_of_operands(nest)
    gives(answer, [n], intensity, 1e-9)


def _kernel_with_its_time(dice: Dice) -> Case:
    """One of the two limits is reached for all of the time, and the other for a share of it."""
    seconds = dice.between(1, 40) / dice.pick(1, 8, 1024)
    shares = dice.shuffled([1, dice.pick(0.5, 0.25, 1, 0.875, 1 / 64)])
    peak, bandwidth = (dice.between(1, 99) * dice.pick(1, 10**9) for _ in shares)
    return shares[0] * peak * seconds, shares[1] * bandwidth * seconds, peak, bandwidth, seconds


@exercise(
    (100, 400, 50, 20, 20.0),
    (1000, 40, 50, 20, 20.0),
    (500, 100, 50, 20, 10.0),
    draw=_kernel_with_its_time,
    hints=[
        "Work out the time that the arithmetic alone would take, and that of the memory alone.",
        "A processor does both at once, so the slower of the two decides.",
    ],
    moral="Divide that by a measured time, and you know how much is left to win.",
)
def least_seconds(
    answer: Any, operations: float, size: float, peak: int, bandwidth: int, seconds: float
) -> None:
    gives(answer, [operations, size, peak, bandwidth], seconds, 1e-9)
