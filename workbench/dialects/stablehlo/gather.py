"""`gather`: many slices of one tensor, each at a place that another tensor names."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from workbench.dialects.shared.structs import struct
from workbench.dialects.shared.verifying import verify_axes, verify_integer_indices, verify_result
from workbench.ir import DYNAMIC, Array, Operation, Run, TensorType, Type, constant_value, counted
from workbench.ir.constraints import Constraints, FromArrays, FromTypes, Size
from workbench.ir.fields import BOOL, INTS, Attr, Operand

T = TypeVar("T")


class GatherDimensions(NamedTuple):
    offset_dims: tuple[int, ...] = ()  # The result's axes that run along a slice.
    collapsed_slice_dims: tuple[int, ...] = ()  # The slice's axes of size 1 that are dropped.
    operand_batching_dims: tuple[int, ...] = ()  # These move in step with...
    start_indices_batching_dims: tuple[int, ...] = ()  # ...these.
    start_index_map: tuple[int, ...] = ()  # The operand's axis for each number of a start index.
    index_vector_dim: int = 0  # The axis of the indices along which one start index lies.


class Gathering(Operation):
    """The result's `offset_dims` run along a slice, and its other axes choose the start index."""

    operand = Operand(TensorType)
    start_indices = Operand(TensorType)
    dimension_numbers = Attr(struct(GatherDimensions, "stablehlo.gather"))
    indices_are_sorted = Attr(BOOL, False)

    @property
    def known_slice_sizes(self) -> Sequence[int]:
        """The size of a slice on each axis of the operand, or DYNAMIC."""
        raise NotImplementedError

    def sizes_of_slice(self, c: Constraints) -> Sequence[Size]:
        return self.known_slice_sizes

    @property
    def sliced_axes(self) -> list[int]:
        """The operand's axes that become the result's `offset_dims`."""
        dims = self.dimension_numbers
        dropped = dims.collapsed_slice_dims + dims.operand_batching_dims
        return [axis for axis in range(self.operand.type.rank) if axis not in dropped]

    @property
    def index_axes(self) -> list[int]:
        """The axes of the indices that become the result's other axes."""
        vector_axis = self.dimension_numbers.index_vector_dim
        return [axis for axis in range(self.start_indices.type.rank) if axis != vector_axis]

    def result_sizes(self, index_sizes: Sequence[T], slice_sizes: Sequence[T]) -> list[T]:
        sizes = [index_sizes[axis] for axis in self.index_axes]
        for place, axis in zip(self.dimension_numbers.offset_dims, self.sliced_axes, strict=True):
            sizes.insert(place, slice_sizes[axis])
        return sizes

    def split_position(self, position: Sequence[T]) -> tuple[dict[int, T], dict[int, T]]:
        """A position in the result: by axis of the indices, and by axis of the slice."""
        offset_dims = self.dimension_numbers.offset_dims
        batch = [index for axis, index in enumerate(position) if axis not in offset_dims]
        offsets = [position[axis] for axis in offset_dims]
        return (
            dict(zip(self.index_axes, batch, strict=True)),
            dict(zip(self.sliced_axes, offsets, strict=True)),
        )

    def infer_types(self) -> Sequence[Type]:
        sizes = self.result_sizes(self.start_indices.type.shape, self.known_slice_sizes)
        return [self.operand.type.with_shape(sizes)]

    def verify(self) -> None:
        dims, indices = self.dimension_numbers, self.start_indices
        verify_integer_indices(self, indices)
        if not 0 <= dims.index_vector_dim <= indices.type.rank:
            raise self.error(
                f"has `index_vector_dim` {dims.index_vector_dim}, "
                f"but {indices} has rank {indices.type.rank}"
            )
        batching = dims.operand_batching_dims
        verify_axes(self, dims.collapsed_slice_dims + batching, self.operand, "drops")
        verify_axes(self, dims.start_index_map + batching, self.operand, "indexes")
        verify_axes(self, dims.start_indices_batching_dims, indices, "batches over")
        if dims.index_vector_dim in dims.start_indices_batching_dims:
            raise self.error(f"batches over `index_vector_dim`, axis {dims.index_vector_dim}")
        if list(dims.offset_dims) != sorted(dims.offset_dims):
            raise self.error(f"needs `offset_dims` in order, unlike {list(dims.offset_dims)}")
        if len(dims.offset_dims) != len(self.sliced_axes):
            wanted = len(self.sliced_axes)
            raise self.error(f"needs {wanted} `offset_dims`, not {len(dims.offset_dims)}")
        if len(batching) != len(paired := dims.start_indices_batching_dims):
            raise self.error(f"cannot pair the batching axes {list(batching)} and {list(paired)}")
        if (given := len(self.known_slice_sizes)) != (rank := self.operand.type.rank):
            raise self.error(f"needs {counted(rank, 'slice size')}, not {given}")
        self.constrain(FromTypes(self))
        verify_axes(self, dims.offset_dims, self.result, "puts slices on")
        verify_result(self, self.result, self.infer_types()[0])

    def constrain(self, c: Constraints) -> None:
        dims, slice_sizes = self.dimension_numbers, self.sizes_of_slice(c)
        shape, index_shape = c.shape(self.operand), c.shape(self.start_indices)
        length, wanted = (*index_shape, 1)[dims.index_vector_dim], len(dims.start_index_map)
        c.require(
            length, "==", wanted, "has start indices of length %d, but %d in `start_index_map`"
        )
        for axis, paired in zip(
            dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True
        ):
            c.same(shape[axis], index_shape[paired], "pairs batching axes of the sizes %d and %d")
        sizes = self.result_sizes(index_shape, slice_sizes)
        for axis, (size, limit) in enumerate(zip(slice_sizes, shape, strict=True)):
            c.require(size, ">=", 0, f"cannot take slices of size %d on axis {axis}")
            if axis not in self.sliced_axes:
                c.require(size, "<=", 1, f"drops axis {axis}, on which a slice has size %d")
                size = c.if_equal(math.prod(sizes), 0, size, 1)  # A result needs one to copy.
            c.require(size, "<=", limit, f"takes %d elements of axis {axis}, of size %d")
        c.gives(sizes)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, indices = operands[:2]
        dims, slice_sizes = self.dimension_numbers, self.sizes_of_slice(FromArrays(self, operands))
        shape = self.result_sizes(indices.shape, slice_sizes)
        if 0 in shape:
            return np.empty(shape, source.dtype)

        batch, offsets = self.split_position(np.indices(shape, sparse=True))
        place: list[Any] = [offsets.get(axis, 0) for axis in range(source.ndim)]
        for axis, paired in zip(
            dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True
        ):
            place[axis] = batch[paired]
        indices = np.minimum(indices, 2**63 - 1) if indices.dtype == np.uint64 else indices
        for number, axis in enumerate(dims.start_index_map):
            start = indices[tuple(batch.get(a, number) for a in range(indices.ndim))]
            last_start = source.shape[axis] - max(slice_sizes[axis], 1)
            place[axis] = place[axis] + np.clip(start.astype(np.int64), 0, last_start)
        return np.broadcast_to(source[tuple(place)], shape)


class Gather(Gathering):
    """One slice of the operand for each start index. A start is clamped so that its slice fits."""

    name = "stablehlo.gather"
    slice_sizes = Attr(INTS)

    @property
    def known_slice_sizes(self) -> Sequence[int]:
        return self.slice_sizes


class DynamicGather(Gathering):
    """`gather`, with slice sizes that are computed."""

    name = "stablehlo.dynamic_gather"
    operand = Operand(TensorType)
    start_indices = Operand(TensorType)
    slice_sizes = Operand(TensorType)
    takes_sizes = True

    @property
    def known_slice_sizes(self) -> Sequence[int]:
        sizes = constant_value(self.slice_sizes)
        return [DYNAMIC] * self.operand.type.rank if sizes is None else sizes.tolist()

    def sizes_of_slice(self, c: Constraints) -> Sequence[Size]:
        if constant_value(self.slice_sizes) is None:
            return c.numbers(self.slice_sizes, [self.operand.type.rank])
        return self.known_slice_sizes

    def verify(self) -> None:
        sizes, rank = self.slice_sizes, self.operand.type.rank
        if sizes.type.shape != (rank,) or not sizes.type.element.is_integer:
            raise self.error(f"needs {rank} integers as slice sizes, but {sizes} is {sizes.type}")
        super().verify()
