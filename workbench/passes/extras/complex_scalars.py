"""What each elementwise op does to one complex number, in terms of its two parts.

A transcendental function takes the parts of its operands and gives the parts of its result. It is
computed in f64, because a part that is small beside the other would otherwise lose most digits.
"""

import functools
import math
import operator
from collections.abc import Callable

from workbench import build
from workbench.build.arithmetic import DIRECTIONS
from workbench.ir import F64, Value
from workbench.passes.extras import complex_formulas
from workbench.passes.extras.complex_formulas import (
    Pair,
    divide,
    exponential,
    magnitude,
    multiply,
    scaled,
)
from workbench.passes.shared.scalars import Formula


def _inverse(z: Pair) -> Pair:
    return divide(build.constant(1, F64), build.constant(0, F64), *z)


def _choose(condition: Value, x: tuple[Value | float, Value | float], y: Pair) -> Pair:
    return build.select(condition, x[0], y[0]), build.select(condition, x[1], y[1])


def expm1(a: Value, b: Value) -> Pair:
    """exp(a) cos(b) - 1 is expm1(a) cos(b) - 2 sin(b / 2)^2, in which no 1 cancels."""
    half = build.sin(b * 0.5)
    real = build.expm1(a) * build.cos(b) - half * half * 2
    return real, scaled(build.exp(a), build.sin(b))


def log(a: Value, b: Value) -> Pair:
    """Near the unit circle, log|z| is computed from |z|^2 - 1."""
    large, small = build.maximum(abs(a), abs(b)), build.minimum(abs(a), abs(b))
    is_near = (large > 0.5) & (large < 2)
    ratio = build.select(large.equals(small), 1, small / large)
    from_one = (large - 1) * (large + 1) + small * small
    rest = build.log1p(build.select(is_near, from_one, ratio * ratio)) * 0.5
    return build.select(is_near, rest, build.log(large) + rest), build.atan2(b, a)


def log2(a: Value, b: Value) -> Pair:
    real, angle = log(a, b)
    return real / math.log(2), angle / math.log(2)


def log1p(a: Value, b: Value) -> Pair:
    real, angle = log(a + 1, b)
    from_one = a * (a + 2) + b * b
    is_near = (from_one > -0.5) & (from_one < 8)
    return build.select(is_near, build.log1p(from_one) * 0.5, real), angle


def sqrt(a: Value, b: Value) -> Pair:
    """The larger part comes from a sum that cannot cancel, and the smaller from the larger."""
    half_a, half_b = a * 0.5, b * 0.5
    large = build.sqrt(abs(half_a) + magnitude(half_a, half_b))
    small = build.select(large.equals(0), large, abs(half_b) / large)
    real, imaginary = _choose(a >= 0, (large, small), (small, large))
    is_infinite = abs(b).equals(math.inf)
    return _choose(is_infinite, (math.inf, b), (real, build.copysign(imaginary, b)))


def cbrt(a: Value, b: Value) -> Pair:
    size, angle = build.cbrt(magnitude(a, b)), build.atan2(b, a) / 3
    return size * build.cos(angle), scaled(size, build.sin(angle))


def tanh(a: Value, b: Value) -> Pair:
    """(sinh a cosh a + i sin b cos b) / (sinh^2 a + cos^2 b), or its limit for large |a|."""
    (sinh, cosh), cosine = complex_formulas.sinh_and_cosh(a), build.cos(b)
    turn, scale = build.sin(b) * cosine, sinh * sinh + cosine * cosine
    real = build.select(abs(a) > 22, build.copysign(1, a), sinh * cosh / scale)
    return real, turn / scale


def logistic(a: Value, b: Value) -> Pair:
    real, imaginary = exponential(-a, -b)
    return _inverse((real + 1, imaginary))


def power(a: Value, b: Value, c: Value, d: Value) -> Pair:
    def is_zero(x: Value, y: Value) -> Value:
        return x.equals(0) & y.equals(0)

    usual = exponential(*multiply(c, d, *log(a, b)))
    vanishes = is_zero(a, b) & (c > 0)
    return _choose(is_zero(c, d), (1, 0), _choose(vanishes, (0, 0), usual))


def atan2(a: Value, b: Value, c: Value, d: Value) -> Pair:
    """-i log((x + i y) / sqrt(x x + y y)), for y = a + i b and x = c + i d."""
    squares = zip(multiply(a, b, a, b), multiply(c, d, c, d), strict=True)
    radius = sqrt(*(x + y for x, y in squares))
    real, imaginary = log(*divide(c - b, d + a, *radius))
    return imaginary, -real


def sign(a: Value, b: Value) -> Pair:
    size = magnitude(a, b)
    return _choose(size.equals(0), (0, 0), (a / size, b / size))


def _in_f64(function: Callable[..., Pair]) -> Formula:
    def formula(*operands: Value) -> Value:
        parts, own = [part for z in operands for part in build.parts(z)], operands[0].type.element
        results = function(*(part.to(F64) for part in parts))
        return build.from_parts(*(part.to(own.real) for part in results))

    return formula


_FUNCTIONS: dict[str, Callable[..., Pair]] = {
    "exponential": exponential,
    "exp2": lambda a, b: exponential(a * math.log(2), b * math.log(2)),
    "exponential_minus_one": expm1,
    "log": log,
    "log2": log2,
    "log_plus_one": log1p,
    "logistic": logistic,
    "sqrt": sqrt,
    "rsqrt": lambda a, b: _inverse(sqrt(a, b)),
    "cbrt": cbrt,
    "sine": complex_formulas.sine,
    "cosine": complex_formulas.cosine,
    "tan": lambda a, b: tanh(b, a)[::-1],  # It is tanh with the two axes exchanged.
    "tanh": tanh,
    "power": power,
    "atan2": atan2,
    "sign": sign,
}


def _by_parts(function: Callable[..., Pair]) -> Formula:
    return lambda x, y: build.from_parts(*function(*build.parts(x), *build.parts(y)))


def compare(direction: str, x: Value, y: Value) -> Value:
    """By the real parts, and then by the imaginary parts."""
    (a, b), (c, d) = build.parts(x), build.parts(y)
    if direction == "NE":
        return a.differs(c) | b.differs(d)
    by_imaginary = a.equals(c) & build.compare(direction, b, d)
    return (
        by_imaginary
        if direction == "EQ"
        else build.compare(f"{direction[0]}T", a, c) | by_imaginary
    )


build.FORMS["complex"] |= {
    **{name: _in_f64(function) for name, function in _FUNCTIONS.items()},
    **{direction: functools.partial(compare, direction) for direction in DIRECTIONS},
    "add": _by_parts(complex_formulas.add),
    "subtract": _by_parts(complex_formulas.subtract),
    "multiply": _by_parts(complex_formulas.multiply),
    "divide": _by_parts(complex_formulas.divide),
    "negate": lambda z: build.from_parts(*map(operator.neg, build.parts(z))),
    "abs": lambda z: complex_formulas.magnitude(*build.parts(z)),
    "real": lambda z: build.parts(z)[0],
    "imag": lambda z: build.parts(z)[1],
    "maximum": lambda x, y: build.select(compare("GT", x, y), x, y),
    "minimum": lambda x, y: build.select(compare("LT", x, y), x, y),
}
