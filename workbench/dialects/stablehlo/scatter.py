"""`scatter`: combining windows of updates into a tensor, at places that another tensor gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.shared.scattering import scattered
from workbench.dialects.shared.structs import struct
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import (
    common_shape,
    verify_axes,
    verify_can_hold,
    verify_integer_indices,
    verify_results,
)
from workbench.ir import Array, Constraints, FromTypes, Operation, Run, TensorType, Type, types_of
from workbench.ir.fields import BOOL, Attr, Operand, Operands


class ScatterDimensions(NamedTuple):
    update_window_dims: tuple[int, ...] = ()  # The axes of the updates that span one window.
    inserted_window_dims: tuple[int, ...] = ()  # Input axes on which a window is one element.
    input_batching_dims: tuple[int, ...] = ()  # Input axes that go in step with...
    scatter_indices_batching_dims: tuple[int, ...] = ()  # ...these axes of the indices.
    scatter_dims_to_operand_dims: tuple[int, ...] = ()  # The input axis for each part of an index.
    index_vector_dim: int = 0  # The axis of the indices along which the parts of one index lie.


class Scatter(Operation):
    """Combines each window of `updates` into `inputs`, at the start that `indices` gives it.

    The region takes the old elements and then the updates. Windows are applied in the order of
    their indices. An element that lands outside the input is dropped.
    """

    name = "stablehlo.scatter"
    inputs = Operands(TensorType)
    indices = Operand(TensorType)
    updates = Operands(TensorType)
    dims = Attr(struct(ScatterDimensions, "stablehlo.scatter"), key="scatter_dimension_numbers")
    indices_are_sorted = Attr(BOOL, False)
    unique_indices = Attr(BOOL, False)
    num_results = None
    num_regions = 1
    terminators = ("stablehlo.return",)

    @property
    def element_types(self) -> list[Type]:
        """What the region works on, which may be wider than the inputs."""
        return types_of(self.body.arguments[: len(self.inputs)])

    @property
    def counting_axes(self) -> dict[int, int]:
        """For each axis of the indices that counts windows, the axis of the updates that does."""
        dims = self.dims
        counting = [a for a in range(self.indices.type.rank) if a != dims.index_vector_dim]
        others = [a for a in range(self.updates[0].type.rank) if a not in dims.update_window_dims]
        return dict(zip(counting, others, strict=True))

    @property
    def batching_axes(self) -> dict[int, int]:
        """For each axis of the indices that goes in step with an axis of the inputs, that axis."""
        dims = self.dims
        return dict(zip(dims.scatter_indices_batching_dims, dims.input_batching_dims, strict=True))

    @property
    def window_axes(self) -> dict[int, int]:
        """For each axis of the inputs that a window spans, the axis of the updates that does."""
        single = self.dims.inserted_window_dims + self.dims.input_batching_dims
        spanned = [a for a in range(self.inputs[0].type.rank) if a not in single]
        return dict(zip(spanned, self.dims.update_window_dims, strict=True))

    @property
    def turn_order(self) -> list[int]:
        """The axes of the updates, in the order in which the elements take their turns."""
        return [*self.counting_axes.values(), *self.dims.update_window_dims]

    @property
    def has_windows_last(self) -> bool:
        """Whether the axes of the updates that count windows come before those of a window."""
        return list(self.counting_axes.values()) == list(range(len(self.counting_axes)))

    def infer_types(self) -> Sequence[Type]:
        pairs = zip(self.inputs, self.element_types, strict=True)
        return [x.type.with_element(type.element) for x, type in pairs]

    def verify(self) -> None:
        if not self.inputs:
            raise self.error("needs at least one input, the indices, and updates for each input")
        verify_integer_indices(self, self.indices)
        common_shape(self, self.inputs, "inputs")
        common_shape(self, self.updates, "updates")
        self._verify_dimension_numbers()
        self.constrain(FromTypes(self))
        self._verify_region()
        verify_results(self)

    def _verify_dimension_numbers(self) -> None:
        dims, x, indices, update = self.dims, self.inputs[0], self.indices, self.updates[0]
        batching, vector = dims.input_batching_dims, dims.index_vector_dim
        if not 0 <= vector <= indices.type.rank:
            raise self.error(f"has index_vector_dim {vector}, but {indices} is {indices.type}")
        for key in ("update_window_dims", "inserted_window_dims", "input_batching_dims"):
            if list(getattr(dims, key)) != sorted(getattr(dims, key)):
                raise self.error(f"needs {key} in ascending order, not {list(getattr(dims, key))}")
        verify_axes(self, dims.update_window_dims, update, "has a window on")
        verify_axes(self, dims.inserted_window_dims + batching, x, "inserts or batches")
        verify_axes(self, dims.scatter_dims_to_operand_dims + batching, x, "indexes or batches")
        paired = dims.scatter_indices_batching_dims
        verify_axes(self, paired, indices, "batches")
        if vector in paired:
            raise self.error(f"cannot batch axis {vector} of {indices}, the index_vector_dim")
        if len(paired) != len(batching):
            raise self.error(f"cannot pair the batching axes {list(batching)} and {list(paired)}")
        window = len(dims.update_window_dims)
        described = window + len(dims.inserted_window_dims) + len(batching)
        if described != x.type.rank:
            raise self.error(f"describes {described} axes of {x}, which has rank {x.type.rank}")
        wanted = window + indices.type.rank - (vector < indices.type.rank)
        if wanted != update.type.rank:
            raise self.error(f"needs updates of rank {wanted}, but {update} is {update.type}")

    def constrain(self, c: Constraints) -> None:
        shape, update_shape = (
            c.one_shape(self.inputs, "inputs"),
            c.one_shape(self.updates, "updates"),
        )
        index_shape, indexed = c.shape(self.indices), list(self.dims.scatter_dims_to_operand_dims)
        depth = (*index_shape, 1)[self.dims.index_vector_dim]
        c.require(depth, "==", len(indexed), f"has indices of length %d for the axes {indexed}")
        for axis, along in self.window_axes.items():
            cause = f"has windows of %d on axis {axis}, of size %d"
            c.require(update_shape[along], "<=", shape[axis], cause)
        for what, sizes, axes in (
            ("updates", update_shape, self.counting_axes),
            ("inputs", shape, self.batching_axes),
        ):
            for axis, along in axes.items():
                cause = (
                    f"has %d indices along axis {axis}, but axis {along} of the {what} has size %d"
                )
                c.require(index_shape[axis], "==", sizes[along], cause)
        c.gives(shape)

    def _verify_region(self) -> None:
        count, given = len(self.inputs), len(self.body.arguments)
        if given != 2 * count:
            raise self.error(f"needs its region to take {2 * count} arguments, not {given}")
        types = self.element_types
        verify_block(self, self.body, types * 2, types, "region")
        for x, update, type in zip(self.inputs, self.updates, types, strict=True):
            if not isinstance(type, TensorType) or type.rank:
                raise self.error(f"needs its region to work on tensors of rank 0, not on {type}")
            for value in (x, update):
                verify_can_hold(self, type, value)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        count = len(self.inputs)
        inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
        shape = inputs[0].shape
        dtypes = [run.dtype(type) for type in self.element_types]
        updates = tuple(u.transpose(self.turn_order) for u in updates)
        position = self._positions(indices, updates[0].shape)
        inside = np.ones(updates[0].shape, bool)
        for index, size in zip(position, shape, strict=True):
            inside &= (index >= 0) & (index < size)
        return scattered(
            [x.astype(dtype) for x, dtype in zip(inputs, dtypes, strict=True)],
            [np.broadcast_to(index, inside.shape)[inside] for index in position],
            [u[inside].astype(dtype) for u, dtype in zip(updates, dtypes, strict=True)],
            lambda old, new: run.each(self.body, [*old, *new]),
        )

    def _positions(self, indices: Array, shape: Sequence[int]) -> list[Array]:
        """Where each update lands. `shape` has the axes that count windows, then a window's."""
        dims, batch = self.dims, list(self.counting_axes)
        grid = np.indices(shape, sparse=True)
        if dims.index_vector_dim == indices.ndim:
            indices = indices[..., None]
        if indices.dtype == np.uint64:
            indices = np.minimum(indices, 2**62)
        starts = np.moveaxis(indices, dims.index_vector_dim, 0).astype(np.int64)
        position = [np.zeros((), np.int64)] * self.inputs[0].type.rank
        for axis, start in zip(dims.scatter_dims_to_operand_dims, starts, strict=True):
            position[axis] = start.reshape(start.shape + (1,) * len(dims.update_window_dims))
        for own, axis in self.batching_axes.items():
            position[axis] = grid[batch.index(own)]
        for axis, offset in zip(self.window_axes, grid[len(batch) :], strict=True):
            position[axis] = position[axis] + offset
        return position
