"""Arithmetic on NumPy arrays, for the cases where NumPy's answer is not StableHLO's.

`arith` leaves division by zero and oversized shifts undefined. We give them StableHLO's values,
so that every stage of every program has one right answer.
"""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

from workbench.ir import Array, ScalarType


def widened(x: Array) -> Array:
    """f16 and bf16 are computed in f32. The interpreter rounds each result back."""
    return x.astype(np.float32) if x.dtype in (np.float16, ml_dtypes.bfloat16) else x


def as_signed(x: Array) -> Array:
    """The same bits, read as signed. In one bit, `true` is -1."""
    return -x.astype(np.int8) if x.dtype == np.bool_ else x.view(f"i{x.itemsize}")


def as_unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def maximum(x: Array, y: Array) -> Any:
    """NaN wins, and +0 is greater than -0. Complex numbers go by real part, then imaginary."""
    if x.dtype.kind == "c":
        return np.where((x.real > y.real) | ((x.real == y.real) & (x.imag > y.imag)), x, y)
    if x.dtype.kind != "f":
        return np.maximum(x, y)
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


def minimum(x: Array, y: Array) -> Any:
    if x.dtype.kind in "fc":
        return -maximum(np.asarray(-x), np.asarray(-y))
    return np.minimum(x, y)


def max_number(x: Array, y: Array) -> Any:
    """Like `maximum`, but NaN loses."""
    return np.where(np.isnan(x), y, np.where(np.isnan(y), x, maximum(x, y)))


def min_number(x: Array, y: Array) -> Any:
    return np.where(np.isnan(x), y, np.where(np.isnan(y), x, minimum(x, y)))


def remainder(x: Array, y: Array) -> Any:
    """It has the sign of x. For integers, x % 0 is x."""
    return np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y))


def divide(x: Array, y: Array) -> Any:
    """Integers round towards zero, x / 0 has all bits set, and overflow wraps."""
    if x.dtype.kind in "fc":
        return x / y
    return np.where(y == 0, ~x.dtype.type(0), (x - np.fmod(x, y)) // y)


def power(x: Array, y: Array) -> Any:
    """A negative power of an integer is 0, except for the bases 1 and -1."""
    if x.dtype.kind != "i":
        return np.power(x, y)
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))


def shift_left(x: Array, amount: Array) -> Any:
    """NumPy shifts every bit out when the amount is too large, as we want."""
    return as_unsigned(x) << as_unsigned(amount)


def shift_right_logical(x: Array, amount: Array) -> Any:
    return as_unsigned(x) >> as_unsigned(amount)


def shift_right_arithmetic(x: Array, amount: Array) -> Any:
    signed = as_signed(x)
    return signed >> np.minimum(as_unsigned(amount), 8 * x.itemsize - 1).astype(signed.dtype)


def count_ones(x: Array) -> Any:
    return np.bitwise_count(as_unsigned(x))


def count_leading_zeros(x: Array) -> Any:
    smeared = as_unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | (smeared >> shift)
    return 8 * x.itemsize - np.bitwise_count(smeared)


def round_half_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def float_to_integer(x: Array, dtype: np.dtype[Any]) -> Any:
    """Round towards zero. What does not fit saturates, and NaN gives 0, as in XLA."""
    limits = np.iinfo(dtype)
    too_high, too_low = x >= float(limits.max + 1), x <= float(limits.min)
    inside = np.where(too_high | too_low | np.isnan(x), 0, x).astype(dtype)
    return np.where(
        too_high, dtype.type(limits.max), np.where(too_low, dtype.type(limits.min), inside)
    )


def convert(x: Array, target: ScalarType) -> Any:
    """Whatever a plain NumPy cast, which the interpreter applies next, would get wrong."""
    if x.dtype.kind == "c" and target.kind != "complex":
        x = x.real
    if target.kind == "bool":
        return x != 0
    return float_to_integer(x, target.dtype) if x.dtype.kind == "f" and target.is_integer else x


def total_order_key(x: Array) -> Any:
    """Integers that sort as -NaN < -inf < ... < -0 < +0 < ... < inf < NaN."""
    bits = as_signed(x if x.itemsize <= 8 else x.astype(np.float64))
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
