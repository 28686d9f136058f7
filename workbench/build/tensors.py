"""StableHLO's ops on shapes. Where a size is a `?`, the op's `dynamic_` form is used."""

import math
from collections.abc import Sequence
from typing import Any

from workbench.build.slices import sizes_of
from workbench.ir import INDEX, Index, ScalarType, TensorType, Value, current_builder, static_sizes


def iota(shape: Sequence[int], axis: int, element: ScalarType) -> Value:
    type = TensorType(shape, element)
    return current_builder().value("stablehlo.iota", type=type, iota_dimension=axis)


def slice_axis(x: Value, axis: int, start: int, stop: int) -> Value:
    """`x[start:stop]` on one axis. Its sizes must be known."""
    starts, limits = [0] * x.type.rank, list(x.type.shape)
    starts[axis], limits[axis] = start, stop
    return current_builder().value(
        "stablehlo.slice", x, start_indices=starts, limit_indices=limits, strides=[1] * len(starts)
    )


def transpose(x: Value, order: Sequence[int]) -> Value:
    if list(order) == sorted(order):
        return x
    return current_builder().value("stablehlo.transpose", x, permutation=order)


def reshape(x: Value, sizes: Sequence[Index]) -> Value:
    if x.type.is_static and tuple(sizes) == x.type.shape:
        return x
    return _with_sizes("reshape", x, sizes)


def merge_axes(x: Value, groups: Sequence[Sequence[int]]) -> Value:
    """`x` with one axis for each group of its axes. The groups must be in order."""
    if all(len(group) == 1 for group in groups):
        return x
    return reshape(x, [math.prod(sizes_of(x, group)) for group in groups])


def broadcast(x: Value, sizes: Sequence[Index], dims: Sequence[int]) -> Value:
    """`x` repeated to fill `sizes`. `dims` says which axis each of its own becomes."""
    if x.type.is_static and tuple(sizes) == x.type.shape and list(dims) == sorted(dims):
        return x
    return _with_sizes("broadcast_in_dim", x, sizes, broadcast_dimensions=dims)


def _with_sizes(name: str, x: Value, sizes: Sequence[Index], **attributes: Any) -> Value:
    b, type = current_builder(), x.type.with_shape(static_sizes(sizes))
    if type.is_static:
        return b.value(f"stablehlo.{name}", x, type=type, **attributes)
    return b.value(f"stablehlo.dynamic_{name}", x, index_tensor(sizes), type=type, **attributes)


def index_tensor(indices: Sequence[Index]) -> Value:
    b, type = current_builder(), TensorType([len(indices)], INDEX)
    return b.value("tensor.from_elements", list(map(b.index, indices)), type=type)
