"""Converting an array to another element type, with a single rounding.

Rounding twice can give a different number from rounding once. `1 + 2**-8 + 2**-40` is just above
the midpoint of two bf16 numbers, so it should go up. But as an f32 it is exactly that midpoint, and
a tie goes to the even neighbour, which is the lower one.

The cure is to make the first rounding *to odd*: a number that does not fit takes whichever
neighbour has a last bit of 1. A midpoint of a narrower type ends in 0, so no number lands on one.
"""

from typing import Any

import numpy as np

from workbench.ir.attributes import Array
from workbench.ir.types import scalar_type_of

_OF_ML_DTYPES = 2  # What `isbuiltin` is for a type that a library has added to NumPy.


def cast(array: Array, dtype: np.dtype[Any], copy: bool = False) -> Array:
    """`array.astype(dtype)`, except that it never rounds twice.

    Depending on its version, `ml_dtypes` goes to its narrow floats by way of f32. So it is only
    ever given an f32, which has been rounded to odd.
    """
    if array.dtype.isbuiltin == dtype.isbuiltin == _OF_ML_DTYPES and array.dtype != dtype:
        is_integer = "int" in array.dtype.name  # Its 0.5 lacks some casts between its own types.
        array = array.astype(np.int8 if is_integer else np.float32)
    if dtype.itemsize < 4 <= array.itemsize and array.dtype != np.float32:
        element = scalar_type_of(dtype)
        if element and element.kind == "float" and array.dtype.kind in "iuf":
            array = _as_odd_f32(array)
    if dtype.itemsize == 1 and array.dtype == np.float32 and "e8m0" in dtype.name:
        least = np.float32(2**-127)  # ml_dtypes 0.5 rounds all that is just above this upwards.
        array = np.where((least < array) & (array < 1.5 * least), least, array)
    return array.astype(dtype, copy=copy)


def rounded_to_odd(nearest: Array, error: Array) -> Array:
    """Round `nearest + error` to odd. `nearest` is the float that is closest to that sum."""
    is_even = nearest.view(f"u{nearest.itemsize}") & 1 == 0
    beyond = np.where(error > 0, np.inf, -np.inf).astype(nearest.dtype)
    return np.where(is_even & ((error > 0) | (error < 0)), np.nextafter(nearest, beyond), nearest)


def _as_odd_f32(array: Array) -> Array:
    if array.dtype.kind in "iu":
        array = _as_odd_f64(array)
    with np.errstate(all="ignore"):
        nearest = array.astype(np.float32)
        return rounded_to_odd(nearest, array - nearest)


def _as_odd_f64(integers: Array) -> Array:
    """An f64 holds 53 bits. In a longer integer, one set bit stands in for the lowest 11."""
    if integers.itemsize == 8:
        shortened = ((integers >> 11) | (integers & 0x7FF != 0)) << 11
        integers = np.where((integers >= 2**53) | (integers <= -(2**53)), shortened, integers)
    return integers.astype(np.float64)
