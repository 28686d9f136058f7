"""Inverse and hyperbolic functions, in forms that neither cancel nor overflow on the way.

The complex inverses follow Kahan, who takes the square roots of 1 - z and 1 + z separately so that
each side of a branch cut keeps its sign.
"""

import math
from collections.abc import Callable

from workbench.build import atan2, cos, exp, expm1, from_parts, log, log1p, parts, select, sin, sqrt
from workbench.ir import Value
from workbench.passes.extras.chlo.fitting import with_sign_of

_LARGE = 2.0**28  # Beyond this, x * x + 1 rounds to x * x.
_EXP_OVERFLOWS = 700.0


def asinh(x: Value) -> Value:
    a = abs(x)
    square = a * a
    usual = log1p(a + square / (1 + sqrt(1 + square)))
    return with_sign_of(x, select(a > _LARGE, log(a) + math.log(2), usual))


def acosh(x: Value) -> Value:
    above = x - 1
    usual = log1p(above + sqrt(above) * sqrt(x + 1))
    return select(x > _LARGE, log(x) + math.log(2), usual)


def atanh(x: Value) -> Value:
    a = abs(x)
    return with_sign_of(x, 0.5 * log1p(2 * a / (1 - a)))


def _half_exp(a: Value) -> Value:
    """exp(a) / 2, which may fit where exp(a) does not."""
    root = exp(0.5 * a)
    return 0.5 * root * root


def sinh(x: Value) -> Value:
    a = abs(x)
    grown = expm1(a)
    usual = 0.5 * (grown + grown / (grown + 1))
    return with_sign_of(x, select(a > _EXP_OVERFLOWS, _half_exp(a), usual))


def cosh(x: Value) -> Value:
    a = abs(x)
    grown = exp(a)
    return select(a > _EXP_OVERFLOWS, _half_exp(a), 0.5 * grown + 0.5 / grown)


REAL: dict[str, Callable[..., Value]] = {
    "asin": lambda x: atan2(x, sqrt((1 - x) * (1 + x))),
    "acos": lambda x: atan2(sqrt((1 - x) * (1 + x)), x),
    "atan": lambda x: atan2(x, 1),
    "asinh": asinh,
    "acosh": acosh,
    "atanh": atanh,
    "sinh": sinh,
    "cosh": cosh,
}

# Each of these takes the two parts of z, and gives the two parts of its result.
Pair = tuple[Value, Value]


def _root(x: Value, y: Value) -> Pair:
    return parts(sqrt(from_parts(x, y)))


def complex_asin(x: Value, y: Value) -> Pair:
    (a, b), (c, d) = _root(1 - x, -y), _root(1 + x, y)
    return atan2(x, a * c - b * d), asinh(a * d - b * c)


def complex_acos(x: Value, y: Value) -> Pair:
    (a, b), (c, d) = _root(1 - x, -y), _root(1 + x, y)
    return 2 * atan2(a, c), asinh(b * c - a * d)


def complex_acosh(x: Value, y: Value) -> Pair:
    (a, b), (c, d) = _root(x - 1, y), _root(x + 1, y)
    return asinh(a * c + b * d), 2 * atan2(b, c)


def complex_atanh(x: Value, y: Value) -> Pair:
    a = abs(x)
    distance = abs(from_parts(1 - a, y))
    real = 0.25 * log1p(a / distance / distance * 4)
    return with_sign_of(x, real), 0.5 * atan2(y, (1 - a) * (1 + a) * 0.5 - y * y * 0.5)


def _times(size: Value, factor: Value) -> Value:
    """A factor of 0 wins, even over a size that has overflowed."""
    return select(factor.equals(0), with_sign_of(size, factor), size * factor)


def _mirrored(function: Callable[[Value, Value], Pair]) -> Callable[[Value, Value], Pair]:
    """asinh is asin with the real and imaginary axes exchanged, and so is atan to atanh."""
    return lambda x, y: function(y, x)[::-1]


COMPLEX: dict[str, Callable[[Value, Value], Pair]] = {
    "asin": complex_asin,
    "acos": complex_acos,
    "atan": _mirrored(complex_atanh),
    "asinh": _mirrored(complex_asin),
    "acosh": complex_acosh,
    "atanh": complex_atanh,
    "sinh": lambda x, y: (sinh(x) * cos(y), _times(cosh(x), sin(y))),
    "cosh": lambda x, y: (cosh(x) * cos(y), _times(sinh(x), sin(y))),
}
