"""For the first pattern."""

from collections.abc import Sequence
from typing import Any

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, NUMBERS, SIGNED, UNSIGNED, any_shape, other_op
from workbench.course.judging import listing, ops, removes, rewritten
from workbench.course.programs import formula, literal
from workbench.ir import SCALARS


def _negations(dice: Dice) -> Case:
    form = dice.pick("pair", "other op", "pair", "apart", "shared", "three", "four")
    element = dice.pick(*FLOATS, *SIGNED)
    x = dice.pick("x", "abs(x)", "subtract(x, y)")
    text = {
        "pair": f"negate(negate({x}))",
        "other op": f"negate({other_op(dice, x, element)})",
        "apart": f"negate({other_op(dice, f'negate({x})', element)})",
        "shared": f"subtract(negate(negate({x})), negate({x}))",
        "three": f"negate(negate(negate({x})))",
        "four": f"negate(negate(negate(negate({x}))))",
    }[form]
    text = dice.pick(text, f"add({text}, x)")
    return text, element, form in ("pair", "three", "four"), any_shape(dice)


@exercise(
    ("negate(negate(x))", "f32", True),
    ("negate(x)", "f32", False),
    ("negate(abs(x))", "f32", False),
    ("add(negate(negate(x)), negate(x))", "i32", False),
    draw=_negations,
    hints=[
        "Having an op is not enough: decline unless inner.name is that of a negation.",
        "No new op is needed. The x that you want is there already, as an operand of `inner`.",
        "Replace only `op`. The driver erases the inner negation, if nothing else uses it.",
    ],
    moral="Guards first, and then `replace`. Most patterns have that shape.",
)
def cancel_negations(
    answer: Any, text: str, element: str, must: bool, shape: Sequence[int] = (4,)
) -> None:
    result = rewritten(answer, formula(text, element, shape), must=must)
    negations = ops(result, "stablehlo.negate") if result else []
    if result and any(op.operands[0].op in negations for op in negations):
        raise Wrong("The values are right, but two negations are left.", listing(result))


def _products(dice: Dice) -> Case:
    """By a power of two, or by something that a careless guard would take for one."""
    form = dice.pick("power", "multiple", "neighbour", "power", "small", "negative", "no constant")
    element = dice.pick(*SIGNED, *UNSIGNED, "f32", "f16")
    is_integer = SCALARS[element].is_integer
    most = SCALARS[element].bits - (2 if element in SIGNED else 1) if is_integer else 6
    places = dice.between(1, dice.pick(4, most)) if dice.one_in(2) else most
    x, shape = dice.pick("x", "add(x, y)"), any_shape(dice)
    if form == "no constant":
        lanes = [literal(n, element) for n in (2, 4, 2, 8)]
        factor = dice.pick("y", other_op(dice, "y", element), f"[{', '.join(lanes)}]")
        return f"multiply({x}, {factor})", element, False, [4]
    number = {
        "power": 2**places,
        "multiple": dice.pick(3, 5, 7) * 2 ** max(0, places - 3),
        "neighbour": 2 ** max(2, places) + dice.pick(1, -1, 2),
        "small": dice.pick(0, 1, 3, 9, 36),
        "negative": -dice.pick(1, 2**places, 2 ** (most + 1)) if element in SIGNED else 0,
    }[form]
    must = form == "power" and is_integer
    return f"multiply({x}, {literal(number, element)})", element, must, shape


@exercise(
    ("multiply(x, 8)", "i32", True),
    ("multiply(x, 2)", "i8", True),
    ("multiply(x, y)", "i32", False),
    ("multiply(x, 6)", "i32", False),
    ("multiply(x, 0)", "i32", False),
    ("multiply(x, -4)", "i32", False),
    ("multiply(x, 4.0)", "f32", False),
    ("multiply(x, 4)", "i32", True),
    ("multiply(x, 12)", "i32", False),
    ("multiply(x, 1)", "i32", False),
    (f"multiply(x, {2**62})", "i64", True),
    (f"multiply(x, {2**62 + 1})", "i64", False),
    draw=_products,
    draws=100,
    hints=[
        "wb.splat_value gives None for what is not a constant. Then think of floats, 0 and -4.",
        "For a Python int n > 0, n.bit_length() - 1 is its logarithm to base 2, rounded down.",
        "The second operand of shift_left is the number of places, in a tensor of the same type.",
    ],
    moral="Replacing an op by a cheaper one is called strength reduction.",
)
def multiply_by_shifting(
    answer: Any, text: str, element: str, must: bool, shape: Sequence[int] = (4,)
) -> None:
    removes(answer, formula(text, element, shape), "stablehlo.multiply", must)


def _two_transposes(dice: Dice) -> Case:
    form = dice.pick("two", "three", "two", "alone", "other op", "apart", "shared")
    shape = any_shape(dice, 2, 4)
    inner, outer, third = (dice.shuffled(range(len(shape))) for _ in range(3))
    element = dice.pick(*NUMBERS)
    layout = {
        "two": "transpose({first}, {outer})",
        "three": f"transpose(transpose({{first}}, {third}), {{outer}})",
        "alone": "transpose(x, {outer})",
        "other op": f"transpose({other_op(dice, 'x', element)}, {{outer}})",
        "apart": f"transpose({other_op(dice, '{first}', element)}, {{outer}})",
        "shared": "transpose({first}, {outer}), {first}",
    }[form]
    return shape, inner, outer, layout, form in ("two", "three"), element


@exercise(
    ([2, 3], [1, 0], [1, 0]),
    ([2, 2, 2], [1, 0, 2], [0, 2, 1]),
    ([2, 3, 4], [1, 2, 0], [1, 2, 0]),
    ([2, 3, 4], [2, 0, 1], [0, 2, 1]),
    ([2, 2], [1, 0], [1, 0], "transpose(x, {outer})", False),
    ([2, 2], [1, 0], [1, 0], "transpose(negate(x), {outer})", False),
    draw=_two_transposes,
    draws=80,
    hints=[
        "Axis i of a transpose's result is axis permutation[i] of its operand.",
        "Follow axis i of the outer result back through both transposes: the outer one first.",
    ],
    moral="The driver applies it again and again, so it also merges three transposes, or ten.",
)
def join_transposes(
    answer: Any,
    shape: list[int],
    inner: list[int],
    outer: list[int],
    layout: str = "transpose({first}, {outer})",
    must: bool = True,
    element: str = "f32",
) -> None:
    text = layout.format(first=f"transpose(x, {inner})", outer=outer)
    result = rewritten(answer, formula(text, element, shape), must=must)
    if must and result and len(ops(result, "stablehlo.transpose")) > 1:
        raise Wrong("The values are right, but more than one transpose is left.", listing(result))
