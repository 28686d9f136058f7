"""Complex arithmetic in terms of real arithmetic, for x = a + bi and y = c + di.

`hlo-preprocess` uses these formulas on whole tensors, and `hlo-to-linalg` on scalars.
"""

import math

from workbench import build
from workbench.ir import Value

Pair = tuple[Value, Value]
"""A real part and an imaginary part."""


def add(a: Value, b: Value, c: Value, d: Value) -> Pair:
    return a + c, b + d


def subtract(a: Value, b: Value, c: Value, d: Value) -> Pair:
    return a - c, b - d


def multiply(a: Value, b: Value, c: Value, d: Value) -> Pair:
    real = a * c - b * d
    return real, a * d + b * c


def divide(a: Value, b: Value, c: Value, d: Value) -> Pair:
    """Smith's method. The textbook divides by c * c + d * d, which overflows in f32 from 2e19."""
    real_is_larger = abs(c) >= abs(d)
    large, small = build.select(real_is_larger, c, d), build.select(real_is_larger, d, c)
    by_zero = large.equals(0)
    ratio = build.select(by_zero, 0, small / large)
    scale = build.select(by_zero, 0, large + small * ratio)
    a_scaled, b_scaled = a * ratio, b * ratio
    real = build.select(real_is_larger, a + b_scaled, b + a_scaled)
    imaginary = build.select(real_is_larger, b - a_scaled, b_scaled - a)
    return real / scale, imaginary / scale


def magnitude(a: Value, b: Value) -> Value:
    """sqrt(a * a + b * b), without squaring the larger part."""
    a, b = abs(a), abs(b)
    large = build.maximum(a, b)
    ratio = build.minimum(a, b) / large
    usual = large * build.sqrt(ratio * ratio + 1)
    is_infinite = a.equals(math.inf) | b.equals(math.inf)
    return build.select(is_infinite, math.inf, build.select(large.equals(0), large, usual))


def scaled(size: Value, factor: Value) -> Value:
    """size * factor, for a size that is not negative. A factor of 0 wins even over infinity."""
    return build.select(factor.equals(0), factor, size * factor)


def exponential(a: Value, b: Value) -> Pair:
    size = build.exp(a)
    return build.cos(b) * size, scaled(size, build.sin(b))


def sinh_and_cosh(x: Value) -> Pair:
    """(e^x - e^-x) / 2 and (e^x + e^-x) / 2. Without its 1s, the difference does not cancel."""
    up, down = build.expm1(x), build.expm1(-x)
    return (up - down) / 2, (up + down) / 2 + 1


def sine(a: Value, b: Value) -> Pair:
    """sin a cosh b + i cos a sinh b"""
    sinh, cosh = sinh_and_cosh(b)
    return scaled(cosh, build.sin(a)), build.cos(a) * sinh


def cosine(a: Value, b: Value) -> Pair:
    """cos a cosh b - i sin a sinh b"""
    sinh, cosh = sinh_and_cosh(b)
    # If sin a is 0, only the sign of sinh b counts, and that is the sign of b.
    sine = build.sin(a)
    factor = build.select(sine.equals(0), build.apply("sign", b), sinh)
    return build.cos(a) * cosh, -(sine * factor)
