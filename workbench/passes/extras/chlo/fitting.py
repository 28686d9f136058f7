"""Polynomials that stand in for functions. Their coefficients are computed here, not tabulated."""

import functools
import math
from collections.abc import Callable, Sequence

from numpy.polynomial.chebyshev import cheb2poly

from workbench.build import bits_of, constant_like, select
from workbench.ir import Value

_SAMPLES = 128


def fitted(
    function: Callable[[float], float], x: Value, low: float, high: float, degree: int
) -> Value:
    """A polynomial in x that is close to `function(x)` between `low` and `high`."""
    centred = (x - (high + low) / 2) * (2 / (high - low))
    return polynomial(centred, _coefficients(function, low, high, degree))


@functools.cache
def _coefficients(
    function: Callable[[float], float], low: float, high: float, degree: int
) -> list[float]:
    """Cut off the function's Chebyshev series, which is nearly the best that can be done."""

    def cosine(multiple: int) -> float:
        return math.cos(math.pi * (multiple % (4 * _SAMPLES)) / (2 * _SAMPLES))

    odd = range(1, 2 * _SAMPLES, 2)
    samples = [function((high + low) / 2 + (high - low) / 2 * cosine(j)) for j in odd]
    mean = math.fsum(samples) / _SAMPLES  # Taking it out first leaves less to round.
    series = [
        2
        / _SAMPLES
        * math.fsum((y - mean) * cosine(k * j) for j, y in zip(odd, samples, strict=True))
        for k in range(1, degree + 1)
    ]
    return cheb2poly([mean, *series]).tolist()


def with_sign_of(x: Value, size: Value) -> Value:
    """`size`, negated if x is negative or -0."""
    return select(bits_of(x) < 0, -size, size)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """c0 + x (c1 + x (c2 + ...)), which is Horner's rule."""
    total = constant_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
