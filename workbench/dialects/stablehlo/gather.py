"""`gather`: many slices of one tensor, each at a place that another tensor names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from workbench.dialects.structs import struct
from workbench.dialects.verifying import verify_axes, verify_integer_indices, verify_result
from workbench.ir import (
    DYNAMIC,
    Array,
    Attr,
    Operand,
    Operation,
    Run,
    TensorType,
    Type,
    compatible,
    constant_value,
    counted,
)
from workbench.ir.fields import BOOL, INTS
from workbench.limits import require_memory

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
        self._check_sizes(self.operand.type.shape, indices.type.shape, self.known_slice_sizes)
        verify_axes(self, dims.offset_dims, self.result, "puts slices on")
        verify_result(self, self.result, self.infer_types()[0])

    def _check_sizes(
        self, shape: Sequence[int], index_shape: Sequence[int], slice_sizes: Sequence[int]
    ) -> None:
        dims = self.dimension_numbers
        length, wanted = (*index_shape, 1)[dims.index_vector_dim], len(dims.start_index_map)
        if length not in (wanted, DYNAMIC):
            raise self.error(
                f"has start indices of {counted(length, 'number')}, "
                f"but {wanted} in `start_index_map`"
            )
        here = [shape[axis] for axis in dims.operand_batching_dims]
        there = [index_shape[axis] for axis in dims.start_indices_batching_dims]
        if not compatible(here, there):
            raise self.error(f"pairs batching axes of the sizes {here} and {there}")
        if len(slice_sizes) != len(shape):
            raise self.error(f"needs {counted(len(shape), 'slice size')}, not {len(slice_sizes)}")
        for axis, (size, limit) in enumerate(zip(slice_sizes, shape, strict=True)):
            if DYNAMIC != limit < size:
                raise self.error(f"takes {size} elements of axis {axis}, of size {limit}")
            if size > 1 and axis not in self.sliced_axes:
                raise self.error(f"drops axis {axis}, on which a slice has size {size}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, indices = operands[:2]
        dims = self.dimension_numbers
        slice_sizes = operands[2].tolist() if operands[2:] else self.known_slice_sizes
        if min(slice_sizes, default=0) < 0:
            raise self.error(f"cannot take slices of the sizes {list(slice_sizes)}")
        self._check_sizes(source.shape, indices.shape, slice_sizes)
        shape = self.result_sizes(indices.shape, slice_sizes)
        if 0 in shape:
            return np.empty(shape, source.dtype)
        if source.size == 0:
            raise self.error(f"has nothing to take from an operand of shape {list(source.shape)}")

        require_memory(shape, 8 + source.itemsize)  # Each element, and its position.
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

    def verify(self) -> None:
        if min(self.slice_sizes, default=0) < 0:
            raise self.error(f"cannot take slices of the sizes {list(self.slice_sizes)}")
        super().verify()


class DynamicGather(Gathering):
    """`gather`, with slice sizes that are computed."""

    name = "stablehlo.dynamic_gather"
    operand = Operand(TensorType)
    start_indices = Operand(TensorType)
    slice_sizes = Operand(TensorType)

    @property
    def known_slice_sizes(self) -> Sequence[int]:
        sizes = constant_value(self.slice_sizes)
        return [DYNAMIC] * self.operand.type.rank if sizes is None else sizes.tolist()

    def verify(self) -> None:
        sizes, rank = self.slice_sizes, self.operand.type.rank
        if sizes.type.shape != (rank,) or not sizes.type.element.is_integer:
            raise self.error(f"needs {rank} integers as slice sizes, but {sizes} is {sizes.type}")
        super().verify()
