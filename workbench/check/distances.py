"""How far apart two arrays of numbers are, element by element."""

from collections.abc import Sequence

import numpy as np

from workbench.dialects.check import ulps_apart
from workbench.ir import Array, scalar_type_of

LEAST = 5e-324  # The smallest f64. It stands for the distance from -0.0 to 0.0.


def holds_floats(array: Array) -> bool:
    element = scalar_type_of(array.dtype)
    return element is not None and element.kind in ("float", "complex")


def in_f64(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def same_bits(x: Array, y: Array) -> Array:
    """Equality in which -0.0 is not 0.0, and every NaN is the same."""
    if x.dtype.kind == "c":
        return same_bits(x.real, y.real) & same_bits(x.imag, y.imag)
    if not holds_floats(x):
        return np.asarray(x == y)
    if x.dtype.kind != "f" or x.dtype != y.dtype:
        x, y = in_f64(x), in_f64(y)
    return np.asarray(((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y)))


def all_same_bits(xs: Sequence[Array], ys: Sequence[Array]) -> bool:
    """Whether two runs have given the very same outputs."""
    return len(xs) == len(ys) and all(
        (x.dtype, x.shape) == (y.dtype, y.shape) and same_bits(x, y).all()
        for x, y in zip(xs, ys, strict=True)
    )


def distance(x: Array, y: Array) -> Array:
    """It is 0 just where the bits are the same.

    From a NaN or an infinity to anything else it is infinite, and so it is between two integers
    that differ: neither can be nearly right.
    """
    if not holds_floats(x):
        return np.where(x == y, 0, np.inf)
    x, y = in_f64(x), in_f64(y)
    apart = np.where(x == y, LEAST, np.abs(x - y))
    return np.where(same_bits(x, y), 0, np.where(np.isnan(apart), np.inf, apart))


def largest_ulps(x: Array, y: Array) -> int:
    """How many floats lie between x and y at most, where both are finite."""
    x, y = np.atleast_1d(x, y)
    if x.dtype.kind == "c":
        return max(largest_ulps(x.real, y.real), largest_ulps(x.imag, y.imag))
    return int(ulps_apart(x, y)[np.isfinite(x) & np.isfinite(y)].max(initial=0))


def hashed(floats: Array, salt: int | np.uint64 = 0) -> Array:
    """For each number, 64 bits that look random."""
    bits = np.array(floats, np.float64).view(np.uint64) ^ np.uint64(salt)
    for odd in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(odd)
    return np.asarray(bits)
