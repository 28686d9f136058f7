"""`x * y + z` with a single rounding, which NumPy does not have.

What a float sum or product loses in rounding is itself a float, and can be computed. So the exact
result is a sum of a few f64, and no wider type is needed. The method for f64 is that of Boldo and
Melquiond, "Emulation of a FMA and correctly-rounded sums" (2008).
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from workbench.ir import Array
from workbench.ir.rounding import rounded_to_odd

# With factors between these sizes, no step of the f64 method overflows or underflows.
_SMALLEST, _LARGEST = 2.0**-450, 2.0**450


def fused_multiply_add(x: Array, y: Array, z: Array) -> Any:
    """The result has the type of the operands."""
    if x.itemsize == 4:  # The product of two f32 is exact in f64.
        return _odd_sum(x.astype(np.float64) * y, z.astype(np.float64)).astype(np.float32)
    if x.itemsize > 8:  # Wider than any type of the IR, so a second rounding does not show.
        return x * y + z
    x, y, z = np.broadcast_arrays(x, y, z)
    product, lost_in_product = _exact_product(x, y)
    total, lost_in_sum = _exact_sum(product, z)
    product_rounds = np.isfinite(x) & np.isfinite(y) & (x != 0) & (y != 0)
    mended = np.where(np.isfinite(z), total + _odd_sum(lost_in_sum, lost_in_product), z)
    result = np.where(product_rounds, mended, total)

    is_moderate = _is_moderate(x) & _is_moderate(y) & (np.abs(z) < _LARGEST**2)
    slow = product_rounds & np.isfinite(z) & ~is_moderate
    result[slow] = list(map(_with_fractions, x[slow], y[slow], z[slow]))
    return result


def _is_moderate(x: Array) -> Any:
    return (np.abs(x) > _SMALLEST) & (np.abs(x) < _LARGEST)


def _exact_sum(x: Array, y: Array) -> tuple[Array, Array]:
    """The rounded sum, and what the rounding lost."""
    total = np.asarray(x + y)
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


def _odd_sum(x: Array, y: Array) -> Array:
    """The sum, rounded to odd so that a later rounding still goes the right way."""
    return rounded_to_odd(*_exact_sum(x, y))


def _exact_product(x: Array, y: Array) -> tuple[Array, Array]:
    """The rounded product, and what the rounding lost."""
    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    return product, x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low


def _halves(x: Array) -> tuple[Array, Array]:
    """Veltkamp's split of an f64 into two parts of 26 bits, whose products do not round."""
    scaled = x * (2**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _with_fractions(x: float, y: float, z: float) -> float:
    """Exact for numbers of any size, but slow."""
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
