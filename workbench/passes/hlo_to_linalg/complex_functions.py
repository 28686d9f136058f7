"""The transcendental functions of complex numbers.

Each takes the parts of its operands and gives the parts of its result. They are computed in f64,
because a part that is small beside the other would otherwise lose most of its digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from workbench.ir import F64, Value
from workbench.passes import complex_formulas
from workbench.passes.complex_formulas import Pair
from workbench.passes.hlo_to_linalg.formulas import Floats, Formula, Scalars


def _on_scalars(formula: Callable[..., Any]) -> Callable[..., Any]:
    return lambda s, *parts: formula(Floats(s), *parts)


exp = _on_scalars(complex_formulas.exponential)
_magnitude = _on_scalars(complex_formulas.magnitude)
_scaled = _on_scalars(complex_formulas.scaled)


def _quotient(s: Scalars, x: Pair, y: Pair) -> Pair:
    return complex_formulas.divide(Floats(s), *x, *y)


def _product(s: Scalars, x: Pair, y: Pair) -> Pair:
    return complex_formulas.multiply(Floats(s), *x, *y)


def _inverse(s: Scalars, z: Pair) -> Pair:
    return _quotient(s, (s.constant(1, F64), s.constant(0, F64)), z)


def _choose(s: Scalars, condition: Value, x: tuple[Value | float, Value | float], y: Pair) -> Pair:
    return s.select(condition, x[0], y[0]), s.select(condition, x[1], y[1])


def expm1(s: Scalars, a: Value, b: Value) -> Pair:
    """exp(a) cos(b) - 1 is expm1(a) cos(b) - 2 sin(b / 2)^2, in which no 1 cancels."""
    half = s.sin(s.mulf(b, 0.5))
    real = s.subf(s.mulf(s.expm1(a), s.cos(b)), s.mulf(s.mulf(half, half), 2))
    return real, _scaled(s, s.exp(a), s.sin(b))


def log(s: Scalars, a: Value, b: Value) -> Pair:
    """Near the unit circle, log|z| is computed from |z|^2 - 1."""
    large, small = s.maximumf(s.absf(a), s.absf(b)), s.minimumf(s.absf(a), s.absf(b))
    is_near = s.andi(s.compare("ogt", large, 0.5), s.compare("olt", large, 2))
    ratio = s.select(s.compare("oeq", large, small), 1, s.divf(small, large))
    from_one = s.addf(s.mulf(s.subf(large, 1), s.addf(large, 1)), s.mulf(small, small))
    rest = s.mulf(s.log1p(s.select(is_near, from_one, s.mulf(ratio, ratio))), 0.5)
    return s.select(is_near, rest, s.addf(s.log(large), rest)), s.atan2(b, a)


def log2(s: Scalars, a: Value, b: Value) -> Pair:
    real, angle = log(s, a, b)
    return s.divf(real, math.log(2)), s.divf(angle, math.log(2))


def log1p(s: Scalars, a: Value, b: Value) -> Pair:
    real, angle = log(s, s.addf(a, 1), b)
    from_one = s.addf(s.mulf(a, s.addf(a, 2)), s.mulf(b, b))
    is_near = s.andi(s.compare("ogt", from_one, -0.5), s.compare("olt", from_one, 8))
    return s.select(is_near, s.mulf(s.log1p(from_one), 0.5), real), angle


def sqrt(s: Scalars, a: Value, b: Value) -> Pair:
    """The larger part comes from a sum that cannot cancel, and the smaller from the larger."""
    half_a, half_b = s.mulf(a, 0.5), s.mulf(b, 0.5)
    large = s.sqrt(s.addf(s.absf(half_a), _magnitude(s, half_a, half_b)))
    small = s.select(s.compare("oeq", large, 0), large, s.divf(s.absf(half_b), large))
    real, imaginary = _choose(s, s.compare("oge", a, 0), (large, small), (small, large))
    is_infinite = s.compare("oeq", s.absf(b), math.inf)
    return _choose(s, is_infinite, (math.inf, b), (real, s.copysign(imaginary, b)))


def cbrt(s: Scalars, a: Value, b: Value) -> Pair:
    size, angle = s.cbrt(_magnitude(s, a, b)), s.divf(s.atan2(b, a), 3)
    return s.mulf(size, s.cos(angle)), _scaled(s, size, s.sin(angle))


def tanh(s: Scalars, a: Value, b: Value) -> Pair:
    """(sinh a cosh a + i sin b cos b) / (sinh^2 a + cos^2 b), or its limit for large |a|."""
    (sinh, cosh), cosine = complex_formulas.sinh_and_cosh(Floats(s), a), s.cos(b)
    turn, scale = s.mulf(s.sin(b), cosine), s.addf(s.mulf(sinh, sinh), s.mulf(cosine, cosine))
    real = s.select(
        s.compare("ogt", s.absf(a), 22), s.copysign(1, a), s.divf(s.mulf(sinh, cosh), scale)
    )
    return real, s.divf(turn, scale)


def logistic(s: Scalars, a: Value, b: Value) -> Pair:
    real, imaginary = exp(s, s.negf(a), s.negf(b))
    return _inverse(s, (s.addf(real, 1), imaginary))


def power(s: Scalars, a: Value, b: Value, c: Value, d: Value) -> Pair:
    def is_zero(x: Value, y: Value) -> Value:
        return s.andi(s.compare("oeq", x, 0), s.compare("oeq", y, 0))

    usual = exp(s, *_product(s, (c, d), log(s, a, b)))
    vanishes = s.andi(is_zero(a, b), s.compare("ogt", c, 0))
    return _choose(s, is_zero(c, d), (1, 0), _choose(s, vanishes, (0, 0), usual))


def atan2(s: Scalars, a: Value, b: Value, c: Value, d: Value) -> Pair:
    """-i log((x + i y) / sqrt(x x + y y)), for y = a + i b and x = c + i d."""
    squares = zip(_product(s, (a, b), (a, b)), _product(s, (c, d), (c, d)), strict=True)
    radius = sqrt(s, *(s.addf(*parts) for parts in squares))
    real, imaginary = log(s, *_quotient(s, (s.subf(c, b), s.addf(d, a)), radius))
    return imaginary, s.negf(real)


def sign(s: Scalars, a: Value, b: Value) -> Pair:
    size = _magnitude(s, a, b)
    return _choose(s, s.compare("oeq", size, 0), (0, 0), (s.divf(a, size), s.divf(b, size)))


def _in_f64(function: Callable[..., Pair]) -> Formula:
    def formula(s: Scalars, *operands: Value) -> Value:
        parts, own = [part for z in operands for part in s.parts(z)], operands[0].type.element.real
        if own == F64:
            return s.complex(*function(s, *parts))
        results = function(s, *(s.extf(part, type=F64) for part in parts))
        return s.complex(*(s.truncf(part, type=own) for part in results))

    return formula


_FUNCTIONS: dict[str, Callable[..., Pair]] = {
    "exponential": exp,
    "exp2": lambda s, a, b: exp(s, s.mulf(a, math.log(2)), s.mulf(b, math.log(2))),
    "exponential_minus_one": expm1,
    "log": log,
    "log2": log2,
    "log_plus_one": log1p,
    "logistic": logistic,
    "sqrt": sqrt,
    "rsqrt": lambda s, a, b: _inverse(s, sqrt(s, a, b)),
    "cbrt": cbrt,
    "sine": _on_scalars(complex_formulas.sine),
    "cosine": _on_scalars(complex_formulas.cosine),
    "tan": lambda s, a, b: tanh(s, b, a)[::-1],  # It is tanh with the two axes exchanged.
    "tanh": tanh,
    "power": power,
    "atan2": atan2,
    "sign": sign,
}
FUNCTIONS = {name: _in_f64(function) for name, function in _FUNCTIONS.items()}
