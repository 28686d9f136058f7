"""For the lessons on gradients, attention and memory."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench import build
from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import agree, gives, lowered, need_function, whole_numbers
from workbench.dialects.func import Return, create_function
from workbench.frontend.tracing import trace
from workbench.interpreter import interpret
from workbench.ir import F64, Builder, Error, TensorType
from workbench.passes.differentiate import differentiating, grad
from workbench.rewrite import Pattern
from workbench.syntax import parse


@exercise(
    ([3], "xy", 0),
    draw=lambda dice: (
        dice.several(dice.between(0, 2), 1, 3),
        dice.pick("xy", "xx"),
        any_seed(dice),
    ),
    draws=12,
    hints=[
        "The slope of x / y is 1 / y along x, and -x / y² along y.",
        "The chain rule multiplies each slope by g.",
    ],
    moral="The built-in rule uses the op's result for x / y, which saves a multiplication.",
)
def divide_rule(answer: Any, shape: list[int], operands: str, seed: int) -> None:
    if not isinstance(answer, Pattern) or answer.is_built_in:
        raise Wrong('The answer should be your own function, with @wb.gradient_rule("...") above.')
    x, y, g = (np.asarray(whole_numbers(*shape, seed=seed + n) + 0.5, "f4") for n in range(3))
    program = trace(lambda x, y, g: (x / (y if operands == "xy" else x) * g).sum(), x, y, g)
    step = differentiating((0, 1), rules=[answer])
    if not answer.matches(next(op for op in program.walk() if op.name == "stablehlo.divide")):
        raise Wrong("The rule is not one for stablehlo.divide.")
    actual, expected = (
        interpret(m, x, y, g) for m in (lowered(program, step), grad(program, (0, 1)))
    )
    for name, ours, right in zip("xy", actual, expected, strict=True):
        if not agree(ours, right, 1e-5, 1e-5):
            raise Wrong(
                f"For {' / '.join(operands)} with x = {x.tolist()}, y = {y.tolist()} and g = "
                f"{g.tolist()}, {name} gets {ours.tolist()}, but should get {right.tolist()}."
            )


def _broadcasts(dice: Dice) -> Case:
    rank = dice.between(1, 4)
    result = dice.several(rank, 1, 3)
    return result, [dice.pick(n, 1) for n in result[dice.between(0, rank) :]], any_seed(dice)


@exercise(
    ([2, 3], [3], 0),
    ([2, 3], [2, 1], 0),
    ([2, 0], [0], 0),
    draw=_broadcasts,
    hints=[
        "NumPy adds new axes in front. Those must go.",
        "An axis of size 1 was stretched. It is summed too, but it stays.",
    ],
    moral="Every bias in every network gets its gradient this way.",
)
def unbroadcast(answer: Any, result: list[int], shape: list[int], seed: int) -> None:
    g, count = whole_numbers(*result, seed=seed), math.prod(shape)
    came_from = np.broadcast_to(np.arange(count).reshape(shape), result)
    sums = np.zeros(count)
    np.add.at(sums, came_from, g)
    gives(answer, [g, tuple(shape)], sums.reshape(shape))


def _two_parts(dice: Dice) -> Case:
    def part() -> list[float]:
        level = dice.pick(0, 1000, -1000, -math.inf)
        return [level + n for n in dice.several(dice.between(0, 3), -3, 3)]

    return part(), part()


def _summary(scores: list[float]) -> list[float]:
    top = max(scores, default=-math.inf)
    return [top, math.fsum(math.exp(x - top) for x in scores if x > -math.inf)]


@exercise(
    ([1, 2], [3]),
    ([3], [1, 2]),
    ([], []),
    draw=_two_parts,
    hints=[
        "exp(x - m) is exp(x - m1) * exp(m1 - m).",
        "When both parts are empty, m1 - m is -inf - -inf. Choose another shift with build.select.",
    ],
    moral="The neutral value, (-inf, 0), is what every lane and every thread starts from.",
)
def softmax_combiner(answer: Any, left: list[float], right: list[float]) -> None:
    need_function(answer)
    program = parse("module {}")
    try:
        with Builder(program.body) as b:
            body = build.region_of([TensorType((), F64)] * 4, answer, Return, isolated=True)
        create_function(b, "main", body)
        program.verify()
    except Error as problem:
        raise Wrong(f"Its ops cannot be built: {problem.cause}") from None
    given, expected = [*_summary(left), *_summary(right)], _summary(left + right)
    if not agree(actual := np.array(interpret(program, *given)).tolist(), expected, 1e-9):
        raise Wrong(
            f"The scores {left} and {right} come as {given[:2]} and {given[2:]}. "
            f"It combines those to {actual}, but should give {expected}."
        )


def _but_for(a: int, b: int) -> Callable[[Any, Any], Any]:
    def spoilt(x: Any, y: Any) -> Any:
        return (x[0] + y[0], x[1] + y[1] + ((x[0], y[0]) == (a, b)))

    return spoilt


_COMBINERS: dict[str, Callable[[Any, Any], Any]] = {
    "adds": lambda x, y: (x[0] + y[0], x[1] + y[1]),
    "averages": lambda x, y: ((x[0] + y[0]) / 2, x[1] + y[1]),
    "composes, which is not commutative": lambda x, y: (x[0] * y[0], x[1] * y[0] + y[1]),
    "rescales only its left sum": lambda x, y: (
        max(x[0], y[0]),
        x[1] * math.exp(x[0] - max(x[0], y[0])) + y[1],
    ),
    "is a thousandth off": lambda x, y: (x[0] + y[0], x[1] * 1.001 + y[1]),
    "is wrong only for 1 and 10": _but_for(1, 10),
    "is wrong only for 100 and 1": _but_for(100, 1),
    "is wrong only for 10 and 10": _but_for(10, 10),
}
_ASSOCIATIVE = "adds", "composes, which is not commutative"


@exercise(
    *((name,) for name in _COMBINERS),
    hints=[
        "itertools.product(parts, repeat=3) gives every triple, with repeats and in each order.",
        "np.allclose leaves room for rounding.",
    ],
    moral="Passing is no proof. But one that fails here gives other results on more threads.",
)
def is_associative(answer: Any, name: str) -> None:
    need_function(answer)
    for parts in itertools.permutations([(1, 0.1), (10, 0.2), (100, 0.3)]):
        if bool(answer(_COMBINERS[name], list(parts))) != (name in _ASSOCIATIVE):
            verdict = "fails" if name in _ASSOCIATIVE else "passes"
            raise Wrong(f"A combiner that {name} {verdict} your test, on {list(parts)}.")
    if "only for" in name and not answer(_COMBINERS[name], others := [(2, 0.5), (3, 0.25)]):
        raise Wrong(f"A combiner that {name} fails your test on {others}, where it is right.")


Buffers = list[tuple[int, int, int]]


def _buffers(dice: Dice) -> Case:
    firsts = dice.several(dice.between(1, 7), 0, 5)
    return ([(first, first + dice.between(0, 3), dice.between(1, 4)) for first in firsts],)


def _cells(first: int, last: int, offset: int, size: int) -> set[tuple[int, int]]:
    return set(itertools.product(range(first, last + 1), range(offset, offset + size)))


@exercise(
    ([(0, 1, 4), (1, 2, 2), (2, 3, 3)],),
    draw=_buffers,
    hints=["The total can only rise where some buffer begins.", "Both ends count."],
    moral="No plan can do with less.",
)
def peak_bytes(answer: Any, buffers: Buffers) -> None:
    live = np.zeros(max(last for _, last, _ in buffers) + 1, int)
    for first, last, size in buffers:
        live[first : last + 1] += size
    gives(answer, [buffers], live.max())


@exercise(
    ([(0, 1, 4), (1, 2, 2), (2, 3, 3)],),
    ([(0, 0, 2), (0, 1, 2), (1, 1, 2)],),
    ([(0, 0, 2), (0, 1, 2), (1, 1, 3)],),
    ([(0, 0, 3), (0, 1, 1), (1, 1, 1), (1, 1, 3)],),
    draw=_buffers,
    draws=200,
    hints=[
        "Only the earlier buffers whose lives overlap with this one's are in its way.",
        "Go through those by their offsets, and stop at the first gap that is large enough.",
    ],
    moral="`plan-memory` does just this, after it has sorted the buffers by size.",
)
def first_fit(answer: Any, buffers: Buffers) -> None:
    taken, offsets = set[tuple[int, int]](), []
    for first, last, size in buffers:
        offsets.append(
            next(n for n in itertools.count() if not taken & _cells(first, last, n, size))
        )
        taken |= _cells(first, last, offsets[-1], size)
    gives(answer, [buffers], offsets)
