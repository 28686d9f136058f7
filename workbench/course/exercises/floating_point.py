"""For floating point."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import FLOATS, SIGNED, UNSIGNED, any_row, any_shape
from workbench.course.judging import computes, listing, plain, removes, traced
from workbench.course.programs import formula, literal
from workbench.ir import SCALARS, limits_of


@exercise(
    hints=[
        "A float32 has about 7 digits. What happens to 1 when it is added to 100,000,000?",
        "Find two small numbers that are lost one at a time, but not together. np.spacing helps.",
    ],
    moral="That is why a long sum is more exact in lanes, each with its own smaller total.",
)
def regrouping(answer: Any) -> None:
    numbers = plain(answer)
    if not isinstance(numbers, list) or np.shape(numbers) != (3,):
        raise Wrong(f"The answer should be three numbers, not {answer!r}.")
    a, b, c = np.array(numbers, np.float32)
    left, right = (a + b) + c, a + (b + c)
    shown = f"a, b, c = {a!s}, {b!s}, {c!s}\n(a + b) + c = {left!s}\na + (b + c) = {right!s}"
    if min(a, b, c) <= 0:
        raise Wrong("All three must be positive.", shown)
    if not np.isfinite([left, right]).all():
        raise Wrong("Both sums must be finite: let rounding do it, and not overflow.", shown)
    if left == right:
        raise Wrong("Both groupings give the same float32.", shown)
    if abs(left - right) < 2:
        raise Wrong("They differ, but by less than 2.", shown)


def _sums(dice: Dice) -> Case:
    form = dice.pick("zero", "minus zero", "number", "no constant")
    element = dice.pick(*FLOATS, "i32", "i8", "i64", "ui8")
    is_integer = SCALARS[element].is_integer
    x, shape = dice.pick("x", "multiply(x, y)"), any_shape(dice)
    if form == "no constant":
        lanes = [literal(n, element) for n in (-0.0, -0.0, 1, -0.0)]
        other = dice.pick("y", f"[{', '.join(lanes)}]")
        return f"add({x}, {other})", element, False, [4]
    number = 0.0 if form == "zero" else -0.0
    if form == "number":
        tiny = 2 if is_integer else float(limits_of(SCALARS[element].dtype).smallest_subnormal)
        number = dice.pick(1, tiny) * (1 if element in UNSIGNED else dice.pick(1, -1))
    must = form == "minus zero" or (form == "zero" and is_integer)
    return f"add({x}, {literal(number, element)})", element, must, shape


@exercise(
    ("add(x, 0)", "i32", True),
    ("add(x, 1)", "i32", False),
    ("add(x, y)", "f32", False),
    ("add(x, 0.0)", "f32", False),
    ("add(x, -0.0)", "f32", True),
    draw=_sums,
    draws=96,
    hints=[
        "What is -0.0 + 0.0? And -0.0 + -0.0?",
        "0.0 == -0.0 is True, so a comparison cannot tell them apart. np.signbit can.",
        "Integers have only one zero. op.type.element.is_integer says which kind you have.",
    ],
    moral="That is why a sum in this compiler starts from -0.0.",
)
def add_nothing(
    answer: Any, text: str, element: str, must: bool, shape: Sequence[int] = (4,)
) -> None:
    removes(answer, formula(text, element, shape), "stablehlo.add", must, exact=True)


def _quotients(dice: Dice) -> Case:
    form = dice.pick("power", "other", "neighbour", "extreme", "too small", "special", "integer")
    element, sign = dice.pick("f32", "f64", "f16"), dice.pick(1, -1)
    limits = limits_of(SCALARS[element].dtype)
    top = limits.maxexp - 1  # The exponent of the largest power of two.
    divisor = (
        sign
        * {
            "power": 2.0 ** dice.between(-12, 12),
            "other": dice.pick(3, 6, 0.1, 12, 0.75, 10, 7, 100, 1.25, 9),
            "neighbour": 2.0 ** dice.pick(top // 2, -top // 2) * (1 + float(limits.eps)),
            "extreme": 2.0 ** dice.pick(top, -top, top - 1, 1 - top),
            "too small": dice.pick(2.0 ** (-top - 1), float(limits.smallest_subnormal)),
            "special": dice.pick(0.0, math.inf, math.nan),
            "integer": dice.pick(2, 4, 1, 3),
        }[form]
    )
    element = dice.pick(*SIGNED) if form == "integer" else element
    if form == "integer" and dice.one_in(2):
        element, divisor = dice.pick(*UNSIGNED), abs(divisor)
    # On a few elements, an inexact reciprocal could give the right bits by luck.
    shape = [4, 8] if form in ("other", "neighbour") else any_shape(dice)
    return f"divide(x, {literal(divisor, element)})", element, form in ("power", "extreme"), shape


@exercise(
    ("divide(x, 4.0)", "f32", True),
    ("divide(x, y)", "f32", False),
    ("divide(x, 3.0)", "f32", False),
    ("divide(x, 4)", "i32", False),
    ("divide(x, -0.125)", "f32", True),
    (f"divide(x, {2.0**-140})", "f32", False),
    ("divide(x, 1.0)", "f32", True),
    (f"divide(x, {2.0**127})", "f32", True),
    (f"divide(x, {2.0**-127})", "f32", True),
    (f"divide(x, {-(2.0**-128)})", "f32", False),
    draw=_quotients,
    draws=126,
    hints=[
        "1 / 3 must be rounded, so x * (1 / 3) rounds twice. Which reciprocals need no rounding?",
        "math.frexp(c) gives (m, e) with c = m * 2**e. Look at m for 4, for -0.125 and for 3.",
        "The reciprocal of one of the very smallest floats is too large for the type.",
    ],
    moral="C compilers do just this. For other divisors they need your leave: -ffast-math.",
)
def divide_by_multiplying(
    answer: Any, text: str, element: str, must: bool, shape: Sequence[int] = (4,)
) -> None:
    removes(answer, formula(text, element, shape), "stablehlo.divide", must, exact=True)


@exercise(
    ([0, 1, 2],),
    ([100, 100, 90],),
    ([-200, -201, -205],),
    ([-300, 5, 300],),
    draw=lambda dice: (any_row(dice),),
    hints=[
        "exp overflows a float32 from about 89 on, and is 0 below about -104.",
        "exp(x) = exp(x - m) * exp(m) for any m. Take the logarithm of that.",
        "Choose m so that no exponent is above 0, and at least one is 0.",
    ],
    moral="Softmax subtracts the maximum for the same reason. No compiler will do this for you.",
)
def log_sum_exp(answer: Any, values: list[float]) -> None:
    x = np.array(values, np.float32)
    program = traced(answer, x)
    expected = np.logaddexp.reduce(x.astype(float)).astype(np.float32)
    computes(program, [x], expected, "log(sum(exp(x)))", 1e-5, slack=1e-5)
    if "f64" in str(program):
        raise Wrong("It must stay in float32: f64 only puts the overflow off.", listing(program))
