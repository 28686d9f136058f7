"""Arithmetic on NumPy arrays, for the cases where NumPy's answer is not StableHLO's.

`arith` leaves division by zero and oversized shifts undefined. We give them StableHLO's values,
so that every stage of every program has one right answer.
"""

from typing import Any

import numpy as np

from workbench.ir import F64, Array, ScalarType, limits_of, scalar_type_of


def _element(x: Array) -> ScalarType:
    return scalar_type_of(x.dtype) or F64  # The wider floats of `wb.check` have no name in the IR.


def _is_sub_byte(x: Array) -> bool:
    """A byte holds just one such element."""
    return x.itemsize == 1 and 1 < _element(x).bits < 8


def widened(x: Array) -> Array:
    """Narrow floats are computed in f32. The interpreter rounds each result back."""
    return x.astype(np.float32) if x.itemsize < 4 and _element(x).kind == "float" else x


def in_double(x: Array) -> Array:
    """Floats as f64, and complex numbers as pairs of f64."""
    wide = {"f": np.float64, "c": np.complex128}.get(widened(x).dtype.kind)
    return x.astype(wide) if wide else x


def bit_width(x: Array) -> int:
    return _element(x).bits if _is_sub_byte(x) else 8 * x.itemsize


def _in_bytes(x: Array) -> Array:
    """i2 and i4 as i8, which all of NumPy's functions take; and likewise unsigned."""
    if not _is_sub_byte(x):
        return x
    return as_signed(x) if _element(x).kind == "int" else as_unsigned(x)


def as_signed(x: Array) -> Array:
    """The same bits, read as signed. In one bit, `true` is -1."""
    if _is_sub_byte(x):
        spare = 8 - bit_width(x)
        return np.asarray(x.view(np.int8) << spare >> spare)
    return -x.astype(np.int8) if x.dtype == np.bool_ else x.view(f"i{x.itemsize}")


def as_unsigned(x: Array) -> Array:
    if _is_sub_byte(x):
        return np.asarray(x.view(np.uint8) & (2 ** bit_width(x) - 1))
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
    x, y = _in_bytes(x), _in_bytes(y)
    return np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y))


def divide(x: Array, y: Array) -> Any:
    """Integers round towards zero, x / 0 has all bits set, and overflow wraps."""
    if x.dtype.kind in "fc":
        return x / y
    x, y = _in_bytes(x), _in_bytes(y)
    return np.where(y == 0, ~x.dtype.type(0), (x - np.fmod(x, y)) // y)


def ceil_divide(x: Array, y: Array) -> Any:
    return divide(x, y) + ((np.fmod(x, y) != 0) & ((x < 0) == (y < 0))).astype(x.dtype)


def floor_divide(x: Array, y: Array) -> Any:
    return divide(x, y) - ((np.fmod(x, y) != 0) & ((x < 0) != (y < 0))).astype(x.dtype)


def power(x: Array, y: Array) -> Any:
    """A negative power of an integer is 0, except for the bases 1 and -1."""
    x, y = _in_bytes(x), _in_bytes(y)
    if x.dtype.kind == "f":  # For a lone exponent of 0.5 NumPy takes the root, which differs here.
        return np.where((y == 0.5) & ((x == 0) | np.isinf(x)), np.abs(x), np.power(x, y))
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
    return bit_width(x) - np.bitwise_count(smeared)


def log_plus_one(x: Array) -> Any:
    """NumPy adds the 1 to a complex number first, which loses a small real part."""
    if x.dtype.kind != "c":
        return np.log1p(x)
    result = np.array(np.log(1 + x))
    near_zero = 0.5 * np.log1p(2 * x.real + x.real**2 + x.imag**2)
    result.real = np.where(np.abs(x) < 0.5, near_zero, result.real)
    result.imag = np.arctan2(x.imag, 1 + x.real)
    return result


def cube_root(x: Array) -> Any:
    return x ** (1 / 3) if x.dtype.kind == "c" else np.cbrt(x)


def angle(y: Array, x: Array) -> Any:
    if x.dtype.kind != "c":
        return np.arctan2(y, x)
    return -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))


def round_half_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def float_to_integer(x: Array, dtype: np.dtype[Any]) -> Any:
    """Round towards zero. What does not fit saturates, and NaN gives 0, as in XLA."""
    limits = limits_of(dtype)
    too_high, too_low = x >= float(int(limits.max) + 1), x <= float(limits.min)
    inside = np.where(too_high | too_low | np.isnan(x), 0, x).astype(dtype)
    return np.where(
        too_high, dtype.type(limits.max), np.where(too_low, dtype.type(limits.min), inside)
    )


def convert(x: Array, target: ScalarType) -> Any:
    """Whatever a plain `cast`, which comes next, would get wrong."""
    if x.dtype.kind == "c" and target.kind != "complex":
        x = x.real
    x = _in_bytes(x)
    if target.kind == "bool":
        return x != 0
    return float_to_integer(x, target.dtype) if x.dtype.kind == "f" and target.is_integer else x


def total_order_key(x: Array) -> Any:
    """Integers that sort as -NaN < -inf < ... < -0 < +0 < ... < inf < NaN."""
    bits = as_signed(x if x.itemsize <= 8 else x.astype(np.float64))
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
