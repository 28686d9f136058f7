"""How each element type is held on a device, which has nothing smaller than 32 bits.

A small integer is an `i32`, with its sign repeated in the spare bits. An f16 or a bf16 is an `f32`
that has been rounded. An index is an `i32`, and a complex number is two floats.
"""

from typing import Any

import numpy as np

from workbench.dialects.shared.numerics import as_signed
from workbench.ir import INDEX, Array, Error, ScalarType

FEATURES = {"f64": "shader-f64", "i64": "shader-int64"}
"""The types that a device may lack."""

LARGEST_INDEX = 2**31 - 1


class Unsupported(Error):
    """There is nothing wrong with the program, but it cannot run on this device."""


def wgsl_type(element: ScalarType) -> str:
    if element.kind == "bool":
        return "bool"
    if element.kind == "float" and element.bits < 16:
        raise Unsupported(f"a GPU kernel cannot hold {element}")
    bits = 32 if element == INDEX else max(32, element.real.bits)
    return f"{'i' if element.is_integer else 'f'}{bits}"


def stored_type(element: ScalarType) -> str:
    """WGSL has no booleans in buffers."""
    return wgsl_type(element).replace("bool", "i32")


def stored_dtype(element: ScalarType) -> np.dtype[Any]:
    name = stored_type(element)
    return (
        element.dtype if element.kind == "complex" else np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    )


def to_device(array: Array, element: ScalarType) -> Array:
    if element == INDEX and array.size and np.abs(array).max() > LARGEST_INDEX:
        raise Unsupported("an index has 32 bits on a GPU, and this one does not fit")
    array = as_signed(array) if element.kind == "uint" else array
    return np.ascontiguousarray(array, stored_dtype(element))
