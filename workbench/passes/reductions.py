"""What the passes that work on reductions ask about them."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing
from workbench.dialects.reduction import Axes, Reduction
from workbench.dialects.windows import Window
from workbench.ir import Builder, Index, TensorType, Type, Value, constant_value


def why_not_scalar(op: Reduction) -> str | None:
    """The reason to decline a reduction whose combiner takes whole slices, or None."""
    wide = [type for type in op.accumulator_types if type.rank]
    return f"its combiner works on {wide[0]}, not on scalars" if wide else None


def why_not_self_contained(op: Reduction) -> str | None:
    for value in op.regions[0].captures():
        if constant_value(value) is None:
            return f"its combiner uses {value} from outside, which an executable could not see"
    return None


def inline_with_constants(b: Builder, op: Reduction, arguments: Sequence[Value]) -> list[Value]:
    """Copy the combiner, along with the constants that it uses from outside."""
    constants = {c: b.clone(c.op).result for c in op.regions[0].captures() if c.op}
    return b.inline(op.body, arguments, constants)


def uniform_operands(b: Builder, op: Reduction) -> tuple[list[Value], list[Value]]:
    """The inputs and initial values in the combiner's element types, with one shape for all."""

    def converted(value: Value, shape: Sequence[int], like: Type) -> Value:
        if value.type.element != like.element:
            value = b.value("stablehlo.convert", value, type=value.type.with_element(like.element))
        return indexing.cast(b, value, TensorType(shape, like.element))

    types = op.accumulator_types
    inputs = [converted(x, op.input_shape, type) for x, type in zip(op.inputs, types, strict=True)]
    return inputs, [converted(init, (), type) for init, type in zip(op.inits, types, strict=True)]


def padded_size(b: Builder, size: Index, window: Window) -> Index:
    """`Window.padded_size`, for a size that may be known only at run time."""
    if window.base_dilation > 1:
        gaps = indexing.multiply(
            b, indexing.maximum(b, indexing.subtract(b, size, 1), 0), window.base_dilation - 1
        )
        size = indexing.add(b, size, gaps)
    size = indexing.add(b, size, window.low + window.high)
    return indexing.maximum(b, size, 0) if window.low + window.high < 0 else size


def result_sizes(b: Builder, source: Value, axes: Axes) -> list[Index]:
    """The sizes of what is left of `source` after a reduction."""
    sizes = []
    for axis in range(source.type.rank):
        window = axes.get(axis, Window())
        if window is None:
            continue
        size = padded_size(b, indexing.size_of(b, source, axis), window)
        if window.span > 1 or window.stride > 1:
            room = indexing.add(b, size, window.stride - window.span)
            size = indexing.maximum(b, indexing.floor_divide(b, room, window.stride), 0)
        sizes.append(size)
    return sizes
