"""What the passes that work on reductions ask about them."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects.shared.reduction import Axes, Reduction
from workbench.dialects.shared.windows import Window
from workbench.ir import Index, TensorType, Type, Value, constant_value
from workbench.passes.shared.padding import padded_size


def why_not_scalar(op: Reduction) -> str | None:
    """The reason to decline a reduction whose combiner takes whole slices, or None."""
    wide = [type for type in op.accumulator_types if type.rank]
    return f"its combiner works on {wide[0]}, not on scalars" if wide else None


def why_not_self_contained(op: Reduction) -> str | None:
    for value in op.regions[0].captures():
        if constant_value(value) is None:
            return f"its combiner uses {value} from outside, which an executable could not see"
    return None


def inline_with_constants(op: Reduction, arguments: Sequence[Value]) -> list[Value]:
    """Copy the combiner, along with the constants that it uses from outside."""
    constants = {c: build.clone(c.op).result for c in op.regions[0].captures() if c.op}
    return build.inline(op.body, arguments, constants)


def uniform_operands(op: Reduction) -> tuple[list[Value], list[Value]]:
    """The inputs and initial values in the combiner's element types, with one shape for all."""

    def converted(value: Value, shape: Sequence[int], like: Type) -> Value:
        if value.type.element != like.element:
            value = value.to(like.element)
        return build.cast(value, TensorType(shape, like.element))

    types = op.accumulator_types
    inputs = [converted(x, op.input_shape, type) for x, type in zip(op.inputs, types, strict=True)]
    return inputs, [converted(init, (), type) for init, type in zip(op.inits, types, strict=True)]


def result_sizes(source: Value, axes: Axes) -> list[Index]:
    """The sizes of what is left of `source` after a reduction."""
    sizes = []
    for axis in range(source.type.rank):
        window = axes.get(axis, Window())
        if window is None:
            continue
        size = padded_size(build.size_of(source, axis), window)
        if window.span > 1 or window.stride > 1:
            room = size + (window.stride - window.span)
            size = build.maximum(room // window.stride, 0)
        sizes.append(size)
    return sizes
