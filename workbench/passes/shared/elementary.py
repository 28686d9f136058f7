"""`exp`, `sin` and their kin as plain arithmetic: no branch and no table, so lanes can do the same.

Each takes what is large or periodic out of its argument, and uses a Taylor series on the rest.
"""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from workbench import build
from workbench.ir import F32, F64, I32, I64, ScalarType, Value, limits_of

LN2 = 2 * sum(Fraction(1, k * 3**k) for k in range(1, 80, 2))  # 2 atanh(1/3)
PI = sum(  # Machin's formula.
    Fraction((-1) ** (k // 2), k) * (Fraction(16, 5**k) - Fraction(4, 239**k))
    for k in range(1, 120, 2)
)


class Formulas:
    """Functions on a scalar of `element`, f32 or f64. `fma` is whether to use `math.fma`."""

    def __init__(self, fma: bool, element: ScalarType = F32) -> None:
        self.fma, self.element, is_double = fma, element, element == F64
        self.integer = I64 if is_double else I32
        self.fraction_bits: int = limits_of(element.dtype).nmant
        self.bias: int = limits_of(element.dtype).maxexp - 1
        self.exp_terms, self.log_terms = (13, 10) if is_double else (7, 4)
        # Beyond these, exp is 0 or infinite, and tanh is 1.
        self.lowest, self.highest, self.flat = (-746, 710, 20) if is_double else (-104, 89, 10)
        # ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
        scale = 2**32 if is_double else 2**12
        self.ln2_high = round(LN2 * scale) / scale
        self.ln2_low = float(LN2 - Fraction(self.ln2_high))

    def exp(self, x: Value, extra: Value | None = None) -> Value:
        """`extra` is a small part of the argument that x has no bits for."""
        vanishes = x < self.lowest  # Underflow is slow on some processors, so skip it.
        bounded = build.select(vanishes, 0, _at_most(x, self.highest))
        n, q = self._split_exponential(bounded, extra)
        # 2ⁿ may itself be too large or too small for a float, but its two halves are not.
        half = n >> 1
        scaled = (q + 1) * self._power_of_two(half)
        return build.select(vanishes, 0, scaled * self._power_of_two(n - half))

    def expm1(self, x: Value) -> Value:
        """2ⁿ q + (2ⁿ - 1), which does not cancel. Halving both keeps 2ⁿ finite."""
        floor = -2 * self.flat
        n, q = self._split_exponential(build.select(x < floor, floor, _at_most(x, self.highest)))
        half = self._power_of_two(n - 1)
        return self._unless_tiny(x, self._times_plus(half, q, half - 0.5) * 2)

    def tanh(self, x: Value) -> Value:
        """t / (t + 2), where t = exp(2|x|) - 1 is formed without cancelling."""
        n, q = self._split_exponential(_at_most(abs(x), self.flat) * 2)
        scale = self._power_of_two(n)
        t = self._times_plus(scale, q, scale - 1)
        return build.copysign(t / (t + 2), x)

    def log(self, x: Value) -> Value:
        """x = 2ⁿ (1 + f), and log(1 + f) = 2 atanh(z) = 2z + 2z³/3 + ..., with z = f / (2 + f)."""
        is_subnormal, width = x < 2.0 ** (1 - self.bias), self.fraction_bits
        bits = build.bitcast(build.select(is_subnormal, x * 2**width, x), self.integer)
        n = bits - self._bits_of(math.sqrt(0.5)) >> width
        f = build.bitcast(bits - (n << width), self.element) - 1
        n = n.to(I32).to(self.element)
        n = build.select(is_subnormal, n - width, n)
        z = f / (f + 2)
        square = z * z
        series = square * self._polynomial(square, [2 / (2 * k + 3) for k in range(self.log_terms)])
        # 2z is f - zf, which keeps the largest term, f, free of rounding.
        small = self._times_plus(z, series - f, n * self.ln2_low)
        result = self._times_plus(n, self.ln2_high, f + small)
        otherwise = build.select(x.equals(0), -math.inf, build.constant(math.nan, self.element))
        result = build.select(x > 0, result, otherwise)
        return build.select(x.equals(math.inf), x, result)

    def log1p(self, x: Value) -> Value:
        """log(1 + x), plus what rounding took from 1 + x times the slope there."""
        u = x + 1
        lost = build.select((u > 0) & (u < math.inf), (x - (u - 1)) / u, 0)
        return self._unless_tiny(x, self.log(u) + lost)

    def erf(self, x: Value) -> Value:
        """For an f32. Near 0 it is a polynomial; further out, 1 - a polynomial to the 8th."""
        near = self._times_plus(x, self._polynomial(x * x, _fitted(_erf_ratio, 0, 1, 6)), x)
        beyond = _at_most(abs(x), 4) - 1
        tail = self._polynomial(beyond, _fitted(_root_of_erfc, 0, 3, 9))
        for _ in range(3):
            tail = tail * tail
        return build.select(abs(x) < 1, near, build.copysign(1 - tail, x))

    def erfc(self, x: Value) -> Value:
        """For an f32: exp(-a²) / (1 + 2a), times a factor that is near 1 for every a = |x|."""
        a = _at_most(abs(x), 10.125)
        head = build.bitcast(build.bitcast(a, I32) & -(2**12), F32)  # Its square is exact.
        bell = self.exp(-(head * head), (head - a) * (head + a))
        q = self._times_plus(a / (a + 2), 2, -1)
        excess = self._polynomial(q, _fitted(_erfc_factor, -1, 0.68, 10))
        tail = bell * ((excess + 1) / self._times_plus(a, 2, 1))
        return build.select(x < 0, 2 - tail, tail)

    def _split_exponential(self, x: Value, extra: Value | None = None) -> tuple[Value, Value]:
        """The integer n and the small q for which exp(x) = 2ⁿ (1 + q)."""
        # Floats of this size are whole. Adding it rounds, and leaves the integer in the low bits.
        rounder = 1.5 * 2**self.fraction_bits
        rounded = self._times_plus(x, 1 / math.log(2), rounder)
        n = rounded - rounder
        r = self._times_plus(n, -self.ln2_low, self._times_plus(n, -self.ln2_high, x))
        r = r if extra is None else r + extra
        taylor = self._polynomial(r, [1 / math.factorial(k) for k in range(2, self.exp_terms + 1)])
        q = self._times_plus(r * r, taylor, r)
        return build.bitcast(rounded, self.integer) - self._bits_of(rounder), q

    def _power_of_two(self, n: Value) -> Value:
        return build.bitcast(n + self.bias << self.fraction_bits, self.element)

    def _bits_of(self, number: float) -> int:
        return int(np.array(number, self.element.dtype).view(self.integer.dtype))

    def _unless_tiny(self, x: Value, result: Value) -> Value:
        """For a function that starts out as x itself. This also keeps the sign of a zero."""
        return build.select(abs(x) < 2.0 ** (-self.fraction_bits - 2), x, result)

    def _polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        """By Horner's rule. The constant term is the first."""
        total = build.constant(coefficients[-1], self.element)
        for coefficient in reversed(coefficients[:-1]):
            total = self._times_plus(total, x, coefficient)
        return total

    def _times_plus(self, x: Value, y: Value | float, z: Value | float) -> Value:
        return build.apply("fma", x, y, z) if self.fma else x * y + z


class FormulasWithRoom(Formulas):
    """Functions of an f32 that are worked out in f64, whose further bits make them simple.

    Each takes f64 values that an f32 can hold, and is right to a little more than 24 bits.
    """

    def __init__(self, fma: bool) -> None:
        super().__init__(fma, F64)
        self.exp_terms, self.log_terms = 8, 6

    def sin(self, x: Value) -> Value:
        return build.select(x.equals(0), x, self._sine(x, 0))

    def cos(self, x: Value) -> Value:
        return self._sine(x, 0.25)

    def _sine(self, x: Value, shift: float) -> Value:
        """sin(x + 2π shift), however large x is.

        x has 24 bits, so its product with 29 bits of 1/2π is exact, and so is dropping whole turns.
        """
        *products, last = (x * piece for piece in _pieces_of(1 / Fraction(2 * PI), 29, 5))
        turns = [*(product - build.rint(product) for product in products), last]
        half_turns = build.rint(sum(turns, build.constant(shift, F64)) * 2)
        angle = sum(turns, self._times_plus(half_turns, -0.5, shift)) * math.tau  # Within ±π/2.
        series = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)]
        sine = angle * self._polynomial(angle * angle, series)
        return build.select(_is_odd(half_turns), -sine, sine)

    def atan2(self, y: Value, x: Value) -> Value:
        """Mirror the point until its angle is within ±π/8, where z - z³/3 + ... is short."""
        is_steep = abs(y) > abs(x)
        low, high = (build.select(is_steep, abs(a), abs(b)) for a, b in ((x, y), (y, x)))
        is_far = low.equals(math.inf) & high.equals(math.inf)
        low = build.select(is_far, 1, low)
        high = build.select(is_far | high.equals(0), 1, high)
        is_turned = low > high * math.tan(math.pi / 8)
        z = build.select(is_turned, low - high, low) / build.select(is_turned, low + high, high)
        angle = z * self._polynomial(z * z, [(-1) ** k / (2 * k + 1) for k in range(10)])
        angle = build.select(is_turned, angle + math.pi / 4, angle)
        angle = build.select(is_steep, math.pi / 2 - angle, angle)
        angle = build.select(build.copysign(1, x) < 0, math.pi - angle, angle)
        return build.copysign(angle, y)

    def powf(self, x: Value, y: Value) -> Value:
        """exp(y log |x|), with the signs and the special cases of C's `pow`."""
        is_one = y.equals(0) | x.equals(1) | (x.equals(-1) & abs(y).equals(math.inf))
        size = build.select(is_one, 1, self.exp(y * self.log(abs(x))))
        is_complex = (x < 0) & (x > -math.inf) & y.differs(build.rint(y))
        signed = build.select(_is_odd(y), build.copysign(size, x), size)
        return build.select(is_complex, math.nan, signed)


@functools.cache
def _fitted(function: Callable[[float], float], low: float, high: float, degree: int) -> Any:
    """The coefficients of a polynomial that is close to the function all through this range."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, [low, high])
    return series.convert(kind=np.polynomial.Polynomial).coef.tolist()


def _erf_ratio(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square) - 1


def _root_of_erfc(beyond_one: float) -> float:
    return math.erfc(1 + beyond_one) ** (1 / 8)


def _erfc_factor(q: float) -> float:
    a = 2 * (1 + q) / (1 - q)
    return math.erfc(a) * math.exp(a * a) * (1 + 2 * a) - 1


def _at_most(x: Value, limit: float) -> Value:
    """A NaN stays one."""
    return build.select(x > limit, limit, x)


def _is_odd(x: Value) -> Value:
    half = x * 0.5
    return (half - build.floor(half)).equals(0.5)


def _pieces_of(number: Fraction, bits: int, count: int) -> list[float]:
    """So many runs of the bits after the point, and then the rest. They add up to the number."""
    pieces = []
    for place in range(1, count + 1):
        pieces.append(math.floor(number * 2 ** (bits * place)) / 2 ** (bits * place))
        number -= Fraction(pieces[-1])
    return [*pieces, float(number)]
