"""For the bug hunt. These faults are not the gallery's, since that has its cures with it."""

from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.judging import agree, listing, ops, plain, removes, rewritten
from workbench.course.programs import formula, function, literal, reduction, shaped
from workbench.interpreter import interpret


@exercise(
    hints=[
        "In real numbers the two are equal, so look where float32 runs out.",
        "x * x can overflow, or underflow to 0, although x itself is an ordinary number.",
    ],
    moral="Random numbers near 1 would never have found it. That is why wb.check tries the edges.",
)
def break_the_rewrite(answer: Any) -> None:
    if not isinstance(plain(answer), int | float):
        raise Wrong(f"The answer should be one number, not {answer!r}.")
    x = np.asarray(answer, np.float32)
    before, after = (interpret(formula(f, x=[]), x) for f in ("sqrt(multiply(x, x))", "abs(x)"))
    shown = f"x           = {x!s}\nsqrt(x * x) = {before!s}\nabs(x)      = {after!s}"
    if agree(after, before):
        raise Wrong("Both programs give the same for this x.", shown)
    if agree(after, before, 0.01):
        raise Wrong("They differ, but only by a little rounding. Make it 1% or more.", shown)


def _two_slices(dice: Dice) -> Case:
    def bounds(length: int) -> list[int]:
        start = dice.between(0, min(4, length - 1))
        return [start, length - dice.between(0, min(3, length - start - 1)), dice.between(1, 4)]

    near_miss = dice.pick(None, None, None, None, None, "alone", "negated", "matrix")
    length = dice.between(1, 40)
    inner = bounds(length)
    return length, inner, bounds(len(range(*inner))), near_miss


@exercise(
    (8, [0, 6, 1], [1, 4, 1]),
    (8, [2, 8, 1], [1, 4, 1]),
    (9, [1, 9, 2], [1, 3, 1]),
    (12, [1, 12, 2], [1, 6, 2]),
    draw=_two_slices,
    draws=64,
    hints=[
        "Try the pattern with wb.check on a slice of a slice that has steps.",
        "Element i of the inner slice is element start + i * stride of the source.",
        "The outer start counts elements of the inner slice, and not of the source.",
    ],
    moral="A stride of 1 hides every forgotten multiplication, and most tests have a stride of 1.",
)
def join_slices(
    answer: Any, length: int, inner: list[int], outer: list[int], near_miss: str | None = None
) -> None:
    first = range(length)[slice(*inner)]
    columns, all_columns = ([2], ", 0:2") if near_miss == "matrix" else ([], "")
    sizes = length, len(first), len(first[slice(*outer)])
    x, y, z = (shaped([n, *columns], "i32") for n in sizes)
    inner_text, outer_text = (":".join(map(str, each)) + all_columns for each in (inner, outer))
    argument, lines = f"%x: {x}", [f"%y = stablehlo.slice %x [{inner_text}] : ({x}) -> {y}"]
    if near_miss == "alone":
        argument, lines = f"%y: {y}", []
    elif near_miss == "negated":
        argument, lines = f"%x: {y}", [f"%y = stablehlo.negate %x : {y}"]
    last = f"%r = stablehlo.slice %y [{outer_text}] : ({y}) -> {z}"
    result = rewritten(answer, function(argument, z, *lines, last), must=not near_miss)
    if result and len(ops(result, "stablehlo.slice")) > 1:
        raise Wrong("The values are right, but more than one slice is left.", listing(result))


def _short_reductions(dice: Dice) -> Case:
    """The reduced axes have one element each, or some of them have none, or more."""
    sizes = dice.pick(*[[1], [1, 1], [1, 1, 1]] * 2, [2], [0], [1, 2], [0, 1], [0, 2], [1, 3, 1])
    op, element = dice.pick("add", "multiply", "maximum", "minimum"), dice.pick("f32", "f64", "i32")
    shape = dice.several(len(sizes) + dice.between(0, 2), 1, 3)
    axes = dice.shuffled(range(len(shape)))[: len(sizes)]
    for axis, size in zip(axes, dice.shuffled(sizes), strict=True):
        shape[axis] = size
    start = literal(dice.pick(10, 0, 1, -3, -0.0), element)
    return shape, axes, op, start, set(sizes) == {1}, element


@exercise(
    ([2, 3], [1], "add", "0.0", False),
    ([2, 1], [1], "add", "-0.0", True),
    ([2, 1], [1], "add", "10.0", True),
    ([1, 2, 1], [0, 2], "maximum", "0.0", True),
    ([2, 0], [1], "add", "10.0", False),
    ([2, 1], [1], "add", "0.0", True),
    draw=_short_reductions,
    draws=72,
    hints=[
        "It has two faults. wb.fuzz shows one at a time.",
        "Even one element is combined with something.",
        "An axis can be shorter than 1.",
    ],
    moral="Sizes 0 and 1, and a start that is not neutral: try them on any pattern for reductions.",
)
def skip_short_reduction(
    answer: Any,
    shape: list[int],
    axes: list[int],
    op: str,
    start: str,
    must: bool,
    element: str = "f32",
) -> None:
    removes(answer, reduction(shape, axes, op, start, element), "stablehlo.reduce", must)
