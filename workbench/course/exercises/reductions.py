"""For canonicalizing a reduction."""

import itertools
import math
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_axes, any_shape
from workbench.course.judging import brief, call, has_none, ops, rewritten
from workbench.course.programs import literal, reduction
from workbench.dialects.func import entry_function
from workbench.ir import Module


def _at_one_end(dice: Dice, rank: int) -> list[int]:
    count = dice.between(1, rank)
    return list(dice.pick(range(count), range(rank - count, rank)))


def _shape_and_axes(dice: Dice) -> Case:
    shape = dice.several(dice.between(1, 5), 1, 5)
    return shape, _at_one_end(dice, len(shape))


@exercise(
    ([2, 3, 4], [1, 2], [[2, 12], 1]),
    ([2, 3, 4], [0], [[2, 12], 0]),
    ([2, 3, 4, 5], [3], [[24, 5], 1]),
    ([2, 3, 4, 5], [0, 1], [[6, 20], 0]),
    ([2, 3], [0, 1], [[6, 1], 0]),
    draw=_shape_and_axes,
    draws=100,
    hints=[
        "math.prod gives the number of reduced elements, and the number of kept ones.",
        "A reshape keeps the order, so the group that comes first in the shape gives the rows.",
    ],
    moral="The product of no sizes is 1, so reducing every axis needs no case of its own.",
)
def as_matrix(answer: Any, shape: list[int], axes: list[int], example: Any = None) -> None:
    """Any matrix and axis will do that give the same sums. `example` is one, for the message."""
    given, text = call(answer, list(shape), list(axes))
    x = np.random.RandomState(0).randint(2**40, size=shape, dtype=np.int64)
    try:
        (rows, columns), axis = given
        sums = x.reshape(int(rows), int(columns)).sum(axis=int(axis))
        is_right = rows * columns == x.size and np.array_equal(sums, x.sum(tuple(axes)).ravel())
    except (TypeError, ValueError):  # It is no shape and axis, or the shape has another size.
        is_right = False
    if not is_right:
        fault = f"which is not a matrix and an axis that give the sums over the axes {axes}"
        fault = f"but should give {example}" if example else fault
        raise Wrong(f"{text} gives {brief(given)}, {fault}.")


def _any_combiner(dice: Dice) -> tuple[str, str, str]:
    """An op, an initial value that need not be neutral, and an element type."""
    op = dice.pick("add", "last_nonzero", "maximum", "multiply", "minimum", "last_nonzero")
    element = dice.pick("f32", "f64", "f16", "f32" if op == "last_nonzero" else "i32")
    return op, literal(dice.pick(0, 1, 10, -3), element), element


def _rewritten_reduction(answer: Any, program: Module, op: str, must: bool) -> Module | None:
    if op == "last_nonzero":
        # The order of the elements shows only where the last ones are zeros, and the others differ.
        type = entry_function(program).body.arguments[0].type
        distinct = np.arange(1, math.prod(type.shape) + 1).reshape(type.shape)
        for axes in itertools.combinations(range(type.rank), min(2, type.rank)):
            x = distinct.astype(type.dtype)
            x[tuple(-1 if axis in axes else slice(None) for axis in range(type.rank))] = 0
            rewritten(answer, program, must=must, inputs=[x])
    return rewritten(answer, program, must=must)


def _reductions(dice: Dice) -> Case:
    is_at_one_end, (op, start, element) = not dice.one_in(3), _any_combiner(dice)
    shape = any_shape(dice, 1 if is_at_one_end else 3, 4)
    if is_at_one_end:
        axes = _at_one_end(dice, len(shape))
    else:
        axes = dice.pick([1], [0, 2], *[[2], [1, 2], [0, 3], [0, 1, 3], [1, 3]] * (len(shape) > 3))
    is_canonical = len(shape) == 2 and len(axes) == 1
    return shape, dice.shuffled(axes), op, start, is_at_one_end and not is_canonical, element


@exercise(
    ([2, 3, 2], [1, 2], "add", "0.0", True),
    ([2, 3, 2], [0], "add", "0.0", True),
    ([2, 2, 3, 2], [1, 0], "maximum", "0xFF800000", True),
    ([2, 3], [0, 1], "add", "10.0", True),
    ([2, 3], [1], "add", "0.0", False),
    ([2, 2, 2], [1], "add", "0.0", False),
    ([2, 2, 2], [0, 2], "add", "0.0", False),
    ([2, 3], [0], "add", "0.0", False),
    ([3], [0], "add", "0.0", True),
    draw=_reductions,
    hints=[
        "Reshape the input, reduce one axis of that, and reshape the result to op.type.",
        "The driver offers you your new reduce too. Decline one axis of a matrix.",
        "The axes are at one end if they come out in order from `axes + kept` or `kept + axes`.",
    ],
    moral="That is canonicalize-reduction, but for sizes that are not known until it runs.",
)
def reduce_a_matrix(
    answer: Any,
    shape: list[int],
    axes: list[int],
    op: str,
    start: str,
    must: bool,
    element: str = "f32",
) -> None:
    result = _rewritten_reduction(answer, reduction(shape, axes, op, start, element), op, must)
    for reduce in ops(result, "stablehlo.reduce") if result else []:
        if reduce.operands[0].type.rank != 2 or len(reduce.dimensions) != 1:
            raise Wrong("The values are right, but this is not one axis of a matrix.", reduce)
    if must and result:
        has_none(result, "stablehlo.transpose", "The values are right, but no data need move")


def _reductions_of_any_axes(dice: Dice) -> Case:
    op, start, element = _any_combiner(dice)
    if op == "last_nonzero":  # Their order can go wrong only where two or more long axes move.
        shape = dice.several(dice.between(3, 4), 2, 3)
        axes = dice.shuffled(range(len(shape)))[: dice.between(2, len(shape) - 1)]
        return shape, axes, op, start, element
    shape = any_shape(dice, 1, 4)
    return shape, any_axes(dice, len(shape)), op, start, element


@exercise(
    ([2, 3], [0], "add"),
    ([2, 2, 2], [1], "add"),
    ([2, 3, 4], [0, 2], "add"),
    ([2, 2, 2], [2, 0], "last_nonzero"),
    ([2, 2, 2, 2], [1], "add"),
    ([2, 2, 2], [2, 1], "last_nonzero"),
    draw=_reductions_of_any_axes,
    draws=48,
    hints=[
        "The permutation lists the kept axes, and then the reduced ones.",
        "After the transpose the reduced axes have new numbers: the last len(axes) of them.",
        "`dimensions` may be in any order, but elements are combined as they lie. Sort it.",
    ],
    moral="With the last exercise, any reduction at all becomes a row reduction.",
)
def reduced_axes_last(
    answer: Any,
    shape: list[int],
    axes: list[int],
    op: str,
    start: str = "0.0",
    element: str = "f32",
) -> None:
    last = list(range(len(shape) - len(axes), len(shape)))
    program = reduction(shape, axes, op, start, element)
    result = _rewritten_reduction(answer, program, op, must=sorted(axes) != last)
    for reduce in ops(result, "stablehlo.reduce") if result else []:
        if sorted(reduce.dimensions) != last:
            raise Wrong(f"The values are right, but it should reduce the axes {last}.", reduce)
