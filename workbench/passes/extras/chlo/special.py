"""The error function, the gamma function, a Bessel function, and their relatives.

Each formula works on f64. `full` says whether the result will stay f64; if it is to be rounded to
f32 or less, a shorter polynomial will do. Functions on Python floats are what gets fitted.
"""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from workbench.build import constant_like, exp, floor, log, remainder, rint, select, sin, sqrt, tan
from workbench.ir import F32, F64, Value
from workbench.passes.extras.chlo.fitting import fitted, polynomial, with_sign_of

# The error function.

_ERFC_UNDERFLOWS = 28.0


def _erf_near_zero(x: Value, full: bool) -> Value:
    """The Taylor series, for |x| < 1."""
    series = [
        2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1))
        for n in range(19 if full else 12)
    ]
    return x + x * polynomial(x * x, [series[0] - 1, *series[1:]])


def _scaled_erfc(t: float) -> float:
    """x exp(x * x) erfc(x) at x = 3 / t - 3, by its continued fraction. It is nearly flat in t."""
    x = denominator = 3 / t - 3
    for k in range(400, 0, -1):
        denominator = x + k / 2 / denominator
    return x / denominator / math.sqrt(math.pi)


def _erfc_tail(x: Value, full: bool) -> Value:
    """For x >= 1."""
    scaled = fitted(_scaled_erfc, 3 / (x + 3), 0.09375, 0.75, 20 if full else 11) / x
    if full:  # exp would magnify the rounding of x * x. The square of an f32 is exact.
        head = x.to(F32).to(F64)
        scaled, x = scaled * exp((head - x) * (head + x)), head
    return select(x > _ERFC_UNDERFLOWS, 0, scaled * exp(-(x * x)))


def erf(x: Value, full: bool) -> Value:
    a = abs(x)
    return select(a < 1, _erf_near_zero(x, full), with_sign_of(x, 1 - _erfc_tail(a, full)))


def erfc(x: Value, full: bool) -> Value:
    a = abs(x)
    tail = _erfc_tail(a, full)
    return select(a < 1, 1 - _erf_near_zero(x, full), select(x < 0, 2 - tail, tail))


def _inverse_erf_ratio(w: float) -> float:
    """erf_inv(x) / x, where w = -log(1 - x * x)."""
    x = math.sqrt(-math.expm1(-w))
    y = -NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2)
    if x < 0.5:  # Going through 1 - x lost digits. One step of Newton's method brings them back.
        y -= (math.erf(y) - x) * math.sqrt(math.pi) / 2 * math.exp(y * y)
    return y / x


def _inverse_erf_ratio_by_root(root: float) -> float:
    return _inverse_erf_ratio(root * root)


def erf_inv(x: Value, full: bool) -> Value:
    a = abs(x)
    w = -log((1 - a) * (1 + a))
    centre = fitted(_inverse_erf_ratio, w, 0, 6.25, 24 if full else 13)
    tail = fitted(_inverse_erf_ratio_by_root, sqrt(w), 2.5, 6.125, 32 if full else 16)
    return x * select(a.equals(1), math.inf, select(w < 6.25, centre, tail))


# The gamma function. Its asymptotic series are accurate from _FAR on.

_FAR = 10
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_BERNOULLI[16] = -3617 / 510


def _is_pole(x: Value) -> Value:
    return (x <= 0) & x.equals(floor(x))


def _lgamma_without_roots(u: float) -> float:
    """lgamma(x) / ((x - 1)(x - 2)) at x = exp(u)."""
    x = math.exp(u)
    return math.lgamma(x) / ((x - 1) * (x - 2))


def lgamma(x: Value, full: bool) -> Value:
    """A fit up to _FAR, Stirling's series beyond, and the reflection formula below 1/2."""
    z = select(x < 0.5, 1 - x, x)
    log_z = log(z)
    near = fitted(_lgamma_without_roots, log_z, -0.75, 2.375, 22 if full else 13)
    series = polynomial(1 / (z * z), [b / (k * (k - 1)) for k, b in _BERNOULLI.items()])
    far = (z - 0.5) * (log_z - 1) + (series / z + (math.log(2 * math.pi) - 1) / 2)
    right = select(z < _FAR, near * (z - 1) * (z - 2) + 0, far)  # Adding 0 turns -0 into 0.
    left = math.log(math.pi) - log(abs(sin(math.pi * (x - rint(x))))) - right
    return select(abs(x).equals(math.inf) | _is_pole(x), math.inf, select(x < 0.5, left, right))


def digamma(x: Value, full: bool) -> Value:
    """digamma(z) = digamma(z + 1) - 1 / z takes z out to where the series holds."""
    z = select(x < 0, 1 - x, x)
    far = z + _FAR
    inverse_square = 1 / (far * far)
    series = polynomial(inverse_square, [b / k for k, b in _BERNOULLI.items()])
    total = log(far) - 0.5 / far - series * inverse_square
    for step in reversed(range(_FAR)):
        total = total - 1 / (z + step)
    reflected = total - math.pi / tan(math.pi * (x - rint(x)))
    return select(_is_pole(x), math.nan, select(x < 0, reflected, total))


def _positive_zeta(x: Value, q: Value) -> Value:
    """The first terms of the sum, and the Euler-Maclaurin formula for the rest."""
    far, power = q + _FAR, -x
    rest, factor = far / (x - 1) + 0.5, x / far
    for k, bernoulli in _BERNOULLI.items():
        rest = rest + factor * (bernoulli / math.factorial(k))
        factor = factor * (x + (k - 1)) * (x + k) / (far * far)
    last = far**power
    total = select(last.equals(0), last, last * rest)
    for step in reversed(range(_FAR)):
        total = total + (q + step) ** power
    return total


def zeta(x: Value, q: Value, full: bool) -> Value:
    """For q < 0, the terms below zero are themselves a difference of two such sums."""
    is_negative, half = q < 0, x / 2
    is_even = half.equals(floor(half))  # Infinity is even too, as it is for `power`.
    above = _positive_zeta(x, select(is_negative, q - floor(q), q))
    below = _positive_zeta(x, floor(q) + 1 - q) - _positive_zeta(x, 1 - q)
    total = select(is_negative, above + select(is_even, below, -below), above)
    total = select(_is_pole(q), select(is_even, constant_like(x, math.inf), math.nan), total)
    is_undefined = (x < 1) | (is_negative & x.differs(floor(x)))
    return select(x.equals(1), math.inf, select(is_undefined, math.nan, total))


def polygamma(n: Value, x: Value, full: bool) -> Value:
    size = exp(lgamma(n + 1, full)) * zeta(n + 1, x, full)
    derivative = select(
        (n < 0) | remainder(n, 1).differs(0), math.nan, select(remainder(n, 2) > 0, size, -size)
    )
    return select(n.equals(0), digamma(x, full), derivative)


# The Bessel function.


def _i1e_over_x(x: float) -> float:
    """By its integral. On a periodic function, the midpoint rule converges very fast."""
    points = 64 + 8 * math.ceil(math.sqrt(x))
    angles = np.pi * (np.arange(points) + 0.5) / points
    return math.fsum(np.exp(-2 * x * np.sin(angles / 2) ** 2) * np.sin(angles) ** 2) / points


def _flattened_i1e(t: float) -> float:
    """i1e(x) (x + 4)^1.5 / x at x = 4 / t - 4. It has a limit at both ends, t = 0 and t = 1."""
    return _i1e_over_x(4 / t - 4) * (4 / t) ** 1.5


def bessel_i1e(x: Value, full: bool) -> Value:
    shifted = abs(x) + 4
    flat = fitted(_flattened_i1e, 4 / shifted, 0, 1, 44 if full else 24)
    return select(shifted.equals(math.inf), 1 / x, flat * (x / shifted) / sqrt(shifted))


SPECIAL: dict[str, Callable[..., Value]] = {
    function.__name__: function
    for function in (erf, erfc, erf_inv, lgamma, digamma, zeta, polygamma, bessel_i1e)
}
