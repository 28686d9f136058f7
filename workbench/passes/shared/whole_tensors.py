"""Writing StableHLO on whole tensors: reductions, products, padding, and a region's formula."""

from collections.abc import Iterable, Sequence
from typing import Any

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.shared.windows import Window
from workbench.dialects.stablehlo.dots import DotDimensions
from workbench.ir import Block, Region, ScalarType, TensorType, Value, splat_element


def scalar(number: Any, element: ScalarType) -> Value:
    return build.constant(number, TensorType((), element))


def combiner(name: str, element: ScalarType) -> Region:
    """A region that applies one op, such as "add"."""
    types = [TensorType((), element)] * 2
    return build.region_of(types, lambda x, y: build.apply(name, x, y), stablehlo.Return)


def reduce_over(x: Value, axes: Iterable[int], name: str, start: Any) -> Value:
    element, dimensions = x.type.element, list(axes)
    if not dimensions:
        return x
    inits, regions = [scalar(start, element)], [combiner(name, element)]
    return stablehlo.Reduce.of([x], inits, dimensions=dimensions, regions=regions)


def sum_over(x: Value, axes: Iterable[int]) -> Value:
    return reduce_over(x, axes, "add", 0)


def dot(
    lhs: Value,
    rhs: Value,
    contracting: tuple[Sequence[int], Sequence[int]],
    batch: tuple[Sequence[int], Sequence[int]] = ((), ()),
) -> Value:
    numbers = DotDimensions(*map(tuple, batch), *map(tuple, contracting))
    return stablehlo.DotGeneral.of(lhs, rhs, dot_dimension_numbers=numbers)


def pad_for(windows: Sequence[Window], source: Value, filler: Value) -> Value:
    """The `stablehlo.pad` that dilates and pads `source` as these windows would."""
    return stablehlo.Pad.of(
        source,
        filler,
        edge_padding_low=[window.low for window in windows],
        edge_padding_high=[window.high for window in windows],
        interior_padding=[window.base_dilation - 1 for window in windows],
    )


def on_whole_tensors(block: Block, arguments: Sequence[Value]) -> list[Value]:
    """Copy a block that works on scalars, so that it works at every position of the arguments."""
    sizes = build.sizes_of(arguments[0])
    whole = dict(zip(block.arguments, arguments, strict=True))

    def widened(x: Value) -> Value:
        if x not in whole and (number := splat_element(x)) is not None:
            whole[x] = build.broadcast(scalar(number, x.type.element), sizes, [])
        return whole.get(x) or build.broadcast(x, sizes, [])

    for op in block.ops[:-1]:
        if op.is_constant:
            continue
        if not op.is_elementwise:
            raise op.error("is in a region that must work element by element")
        type = op.type.with_shape(arguments[0].type.shape)
        whole[op.result] = op.with_values(list(map(widened, op.operands)), [type]).result
    return list(map(widened, block.terminator.operands))
