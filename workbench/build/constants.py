"""Constants, and complex numbers, which `arith` has no constants for."""

from typing import Any

import numpy as np

from workbench.build.slices import sizes_of
from workbench.build.tensors import broadcast
from workbench.ir import SCALARS, Index, TensorType, Type, Value, cast, current_builder


def constant(number: Any, type: Type) -> Value:
    """A StableHLO constant for a tensor type. For any other, one of `arith`, and so signless."""
    b, element = current_builder(), type.element
    if isinstance(type, TensorType):
        return b.constant(number, type, "stablehlo.constant")
    if element.kind == "complex":
        return from_parts(*(b.constant(part(number), element.real) for part in (np.real, np.imag)))
    if element.kind == "uint":
        number, type = cast(np.asarray(number), element.dtype), type.with_element(element.signless)
    return b.constant(number, type)


def constant_like(like: Value, number: Any) -> Value:
    """A constant with the type of `like`. With a `?` in that, it is broadcast at run time."""
    if like.type.is_static:
        return constant(number, like.type)
    return broadcast(constant(number, like.type.with_shape(())), sizes_of(like), [])


def index(number: Index) -> Value:
    """An index as a value, whether it is an int or is one already."""
    return current_builder().index(number)


def from_parts(real: Value, imaginary: Value) -> Value:
    name = "stablehlo.complex" if isinstance(real.type, TensorType) else "complex.create"
    type = real.type.with_element(SCALARS[f"complex<{real.type.element}>"])
    return current_builder().value(name, real, imaginary, type=type)


def parts(z: Value) -> tuple[Value, Value]:
    """The real and the imaginary part."""
    b = current_builder()
    if isinstance(z.type, TensorType):
        return b.value("stablehlo.real", z), b.value("stablehlo.imag", z)
    return b.value("complex.re", z), b.value("complex.im", z)
