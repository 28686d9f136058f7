"""For outlining."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, any_axes, any_shape
from workbench.course.judging import (
    has_none,
    listing,
    lowered,
    must_rewrite,
    need_function,
    ops,
    plain,
    whole_numbers,
)
from workbench.course.programs import formula, literal, reduction
from workbench.ir import SCALARS, Array, counted


def _sums(dice: Dice) -> Case:
    shape = any_shape(dice, 1, 5)
    return shape, any_axes(dice, len(shape)), dice.pick(0.0, 10.0, -7.0, 2.5)


@exercise(
    ([2, 3, 2], [0, 1], 0.0),
    ([2, 3, 2], [2, 0], 0.0),
    ([2, 3, 2], [1, 2], 10.0),
    ([2, 3, 2], [0, 1, 2], 10.0),
    draw=_sums,
    draws=100,
    hints=[
        "Removing an axis renumbers those after it. In which order is none renumbered?",
        "The start must count once. Which dispatch has as many results as the whole sum?",
    ],
    moral="Now do the same to the IR.",
)
def outlined_sum(answer: Any, shape: list[int], axes: list[int], start: float) -> None:
    need_function(answer)
    x, used = whole_numbers(*shape), []

    def dispatch(buffer: Array, axis: int, start: float) -> Array:
        used.append(int(axis))
        return buffer.sum(axis=axis, initial=start)

    expected = plain(x.sum(axis=tuple(axes), initial=start))
    story = f"Summing the axes {axes} of a {' x '.join(map(str, shape))} array from {start}"
    try:
        actual = plain(answer(dispatch, x.copy(), list(axes), start))
    except IndexError as problem:
        raise Wrong(f"{story} dispatches the axes {used}, and stops: {problem}.") from None
    if actual != expected:
        shown = f"array:    {plain(x)}\nexpected: {expected}\nactual:   {actual}"
        raise Wrong(f"{story} goes wrong. It dispatched the axes {used}.", shown)
    if len(used) != len(axes):
        raise Wrong(f"{story} takes one dispatch for each axis, but it made {len(used)}.")


def _reduction_regions(dice: Dice) -> Case:
    op, element = dice.pick("add", "multiply", "maximum"), dice.pick("f32", "f64")
    start = dice.pick(10, 0.0, -3, 1, -math.inf if op == "maximum" else -0.0)
    shape = any_shape(dice, 1, 4)
    return shape, any_axes(dice, len(shape)), op, literal(start, element), element


def _telling_inputs(shape: list[int], op: str, dtype: Any) -> list[Array]:
    """Nothing rounds or overflows on these in any grouping, so every fault shows in full.

    The first tells the elements apart. The second is changed by any start that is not neutral.
    """
    numbers = whole_numbers(*shape, dtype=dtype)
    if op == "multiply":
        numbers = np.array([1, -1, 2, 0.5, -2, -0.5, 1], dtype)[numbers.astype(int) % 7]
    return [numbers, np.full(shape, {"add": -0.0, "multiply": 1}.get(op, -math.inf), dtype)]


@exercise(
    ([2, 3], [1], "add", "0.0"),
    ([2, 2, 2], [0, 1], "add", "0.0"),
    ([2, 2], [0, 1], "add", "10.0"),
    ([2, 2, 2], [0, 2], "maximum", "0xFF800000"),
    ([2, 2], [0, 1], "multiply", "3.0"),
    ([2, 2], [0, 1], "add", "-0.0"),
    draw=_reduction_regions,
    draws=45,
    hints=[
        "It is the loop of the last exercise, with course.dispatch_one_axis for `dispatch`.",
        "A start must be a value of the IR: rewriter.constant(number, start.type, name).",
        "Every dispatch but the last starts from the number in NEUTRAL for this combiner.",
    ],
    moral="That is outline-reduction-regions, without the two faults that the original had.",
)
def outline_by_axis(
    answer: Any, shape: list[int], axes: list[int], op: str, start: str, element: str = "f32"
) -> None:
    marked = lowered(reduction(shape, axes, op, start, element), "identify-reduction-regions")
    for x in _telling_inputs(shape, op, SCALARS[element].dtype):
        result = must_rewrite(answer, marked, [x])
    for name in "flow.reduction.region", "stablehlo.reduce":
        has_none(result, name, "The dispatches must replace the reduction")
    made = len(ops(result, "flow.dispatch"))
    if made != len(axes):
        wanted = counted(len(axes), "time")
        raise Wrong(f"The values are right, but it should dispatch {wanted}, not {made}.")


def _costly_formulas(dice: Dice) -> Case:
    def operand() -> str:
        return dice.pick("x", "y", "abs(x)", "tanh(y)", "power(y, x)")

    text = dice.pick(
        f"tanh({operand()})",
        f"power({operand()}, {operand()})",
        f"power({operand()}, 2.0)" if dice.one_in(2) else "power(x, x)",
    )
    text = dice.pick(text, f"subtract({text}, {operand()})", f"{text}, negate({text})")
    return text, dice.pick(*FLOATS), any_shape(dice)


@exercise(
    ("tanh(x)",),
    ("add(tanh(x), tanh(negate(x)))",),
    ("power(x, y)",),
    draw=_costly_formulas,
    draws=30,
    hints=[
        "A function can see only its own arguments. Map each operand of the op to one of those.",
        "In the region, clone the op with that mapping, and func.return the copy's results.",
        "The call stands where the op stood, and takes the op's own operands.",
    ],
    moral="An executable is just such a function, packed up to be compiled apart from its caller.",
)
def outline_into_function(
    answer: Any, text: str, element: str = "f32", shape: Sequence[int] = (4,)
) -> None:
    program, names = formula(text, element, shape), ("stablehlo.tanh", "stablehlo.power")
    result = must_rewrite(answer, program)
    if ops(result.symbols["main"], *names):
        raise Wrong("The values are right, but @main still does the work.", listing(result))
    if len(ops(result, "func.call")) != len(ops(program, *names)):
        raise Wrong("The values are right, but each op should become one call.", listing(result))
