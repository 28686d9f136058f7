"""From one element type to another: keeping the number, or keeping the bits."""

from workbench.build.constants import constant, from_parts, index, parts
from workbench.build.slices import cast
from workbench.ir import Index, Value, current_builder, hooks
from workbench.ir.types import F32, I64, INDEX, SCALARS, ScalarType, TensorType


def convert(x: Index, target: ScalarType, source: ScalarType | None = None) -> Value:
    """The same number, as `stablehlo.convert` gives it.

    `arith` has no unsigned types, so there `source` says if `x` is meant as one, and the result is
    signless.
    """
    b, x = current_builder(), index(x)
    source = source or x.type.element
    if source == target:
        return x
    if isinstance(x.type, TensorType):
        return b.value("stablehlo.convert", x, type=x.type.with_element(target))
    if source.kind == "complex":
        real, imaginary = (convert(part, target.real) for part in parts(x))
        return from_parts(real, imaginary) if target.kind == "complex" else real
    if target.kind == "complex":
        return from_parts(convert(x, target.real, source), constant(0, target.real))
    if target.kind == "bool":
        return hooks.apply("NE", x, 0)
    if INDEX in (source, target) and "float" in (source.kind, target.kind):
        return convert(convert(x, I64, source), target)
    if source.kind == target.kind == "float" and source.bits == target.bits:
        return convert(convert(x, F32), target)
    name = _cast_name(source, target)
    return b.value(f"arith.{name}", x, type=x.type.with_element(target.signless)) if name else x


hooks.convert = convert


def _cast_name(source: ScalarType, target: ScalarType) -> str | None:
    sign = "u" if source.kind in ("uint", "bool") else "s"
    if INDEX in (source, target):
        return "index_castui" if sign == "u" else "index_cast"
    if source.kind == target.kind == "float":
        return "extf" if target.bits > source.bits else "truncf"
    if source.kind == "float":
        return "fptoui" if target.kind == "uint" else "fptosi"
    if target.kind == "float":
        return f"{sign}itofp"
    if source.bits == target.bits:
        return None
    return f"ext{sign}i" if target.bits > source.bits else "trunci"


def bitcast(x: Value, target: ScalarType) -> Value:
    """The same bits, read as another type of the same width."""
    if x.type.element == target:
        return x
    name = "stablehlo.bitcast_convert" if isinstance(x.type, TensorType) else "arith.bitcast"
    return current_builder().value(name, x, type=x.type.with_element(target))


def bits_of(x: Value) -> Value:
    """The bits of a float, as a signed integer."""
    return bitcast(x, SCALARS[f"i{x.type.element.bits}"])


def sign_cast(x: Value, element: ScalarType) -> Value:
    """`x` with elements of type `element`, which differs from its own in signedness at most."""
    if x.type.element == element:
        return x
    name = "builtin.unrealized_conversion_cast"
    return current_builder().value(name, x, type=x.type.with_element(element))


def signless(x: Value) -> Value:
    return sign_cast(x, x.type.element.signless)


def cast_like(x: Value, like: Value) -> Value:
    """`x` under the type of `like`, which differs from its own in signedness and `?`s at most."""
    return x if x.type == like.type else cast(sign_cast(x, like.type.element), like.type)
