"""Complex arithmetic, in terms of the real and imaginary parts."""

from __future__ import annotations

import math

from workbench.ir import Value
from workbench.passes.hlo_to_linalg.formulas import Formula, Scalars


def _by_parts(name: str) -> Formula:
    def formula(s: Scalars, *operands: Value) -> Value:
        reals, imaginaries = zip(*map(s.parts, operands), strict=True)
        return s.complex(getattr(s, name)(*reals), getattr(s, name)(*imaginaries))

    return formula


def multiply(s: Scalars, x: Value, y: Value) -> Value:
    (a, b), (c, d) = s.parts(x), s.parts(y)
    return s.complex(s.subf(s.mulf(a, c), s.mulf(b, d)), s.addf(s.mulf(a, d), s.mulf(b, c)))


def divide(s: Scalars, x: Value, y: Value) -> Value:
    """Smith's method: scale by the larger part of y, whose square might overflow."""
    (a, b), (c, d) = s.parts(x), s.parts(y)
    real_is_larger = s.compare("oge", s.absf(c), s.absf(d))
    large, small = s.select(real_is_larger, c, d), s.select(real_is_larger, d, c)
    first, second = s.select(real_is_larger, a, b), s.select(real_is_larger, b, a)
    by_zero = s.compare("oeq", large, 0)
    ratio = s.select(by_zero, 0, s.divf(small, large))
    scale = s.select(by_zero, 0, s.addf(large, s.mulf(small, ratio)))
    real = s.addf(first, s.mulf(second, ratio))
    imaginary = s.select(real_is_larger, s.subf(b, s.mulf(a, ratio)), s.subf(s.mulf(b, ratio), a))
    return s.complex(s.divf(real, scale), s.divf(imaginary, scale))


def magnitude(s: Scalars, z: Value) -> Value:
    """sqrt(a * a + b * b), without squaring the larger part."""
    a, b = (s.absf(part) for part in s.parts(z))
    large, small = s.maximumf(a, b), s.minimumf(a, b)
    ratio = s.divf(small, large)
    usual = s.mulf(large, s.sqrt(s.addf(1, s.mulf(ratio, ratio))))
    is_infinite = s.compare("oeq", s.maxnumf(a, b), math.inf)
    return s.select(is_infinite, math.inf, s.select(s.compare("oeq", large, 0), large, usual))


def compare(s: Scalars, direction: str, x: Value, y: Value) -> Value:
    """By the real parts, and then by the imaginary parts."""
    (a, b), (c, d) = s.parts(x), s.parts(y)
    if direction == "ne":
        return s.ori(s.compare("une", a, c), s.compare("une", b, d))
    by_imaginary = s.andi(s.compare("oeq", a, c), s.compare(f"o{direction}", b, d))
    if direction == "eq":
        return by_imaginary
    return s.ori(s.compare(f"o{direction[0]}t", a, c), by_imaginary)


COMPLEX: dict[str, Formula] = {
    "add": _by_parts("addf"),
    "subtract": _by_parts("subf"),
    "negate": _by_parts("negf"),
    "multiply": multiply,
    "divide": divide,
    "abs": magnitude,
    "real": lambda s, z: s.parts(z)[0],
    "imag": lambda s, z: s.parts(z)[1],
    "maximum": lambda s, x, y: s.select(compare(s, "gt", x, y), x, y),
    "minimum": lambda s, x, y: s.select(compare(s, "lt", x, y), x, y),
}
