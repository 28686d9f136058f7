"""Ops that give elements a new shape, and ops that make or read shapes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.sized import Sized
from workbench.dialects.shared.verifying import (
    verify_axes,
    verify_result,
    verify_results,
    verify_same_element,
)
from workbench.ir import Array, Operation, Run, Value, cast
from workbench.ir.constraints import Constraints, FromTypes, Size
from workbench.ir.fields import INT, INTS, Attr, Operand, Operands
from workbench.ir.types import DYNAMIC, I32, TensorType, Type, compatible


class HasOutputShape(Operation):
    """The plain op takes its result's shape from the type; the `dynamic_` op, from an operand."""

    @property
    def shape_operand(self) -> Value | None:
        return self.operands[-1] if self.takes_sizes else None

    def verify_output_shape(self) -> None:
        shape = self.shape_operand
        if not isinstance(self.type, TensorType) or (shape is None and not self.type.is_static):
            raise self.error(f"must give a tensor whose sizes are known, not {self.type}")
        if shape and (shape.type.shape != (self.type.rank,) or not shape.type.element.is_integer):
            raise self.error(
                f"needs {self.type.rank} integers as its shape, but {shape} is {shape.type}"
            )

    def output_sizes(self, c: Constraints) -> Sequence[Size]:
        if self.shape_operand is None:
            return self.type.shape
        sizes = c.numbers(self.shape_operand, [self.type.rank])
        for axis, size in enumerate(sizes):
            c.require(size, ">=", 0, f"cannot give %d elements on axis {axis}")
        c.gives(sizes)
        return [
            n if written == DYNAMIC else written
            for n, written in zip(sizes, self.type.shape, strict=True)
        ]

    def output_shape(self, run: Run) -> tuple[int, ...]:
        shape = self.shape_operand
        return self.type.shape if shape is None else tuple(run.value(shape).tolist())


class Iota(HasOutputShape):
    """Each element is its own index on one axis."""

    name = "stablehlo.iota"
    syntax = " dim = $iota_dimension$attrs : $type(results)"
    iota_dimension = Attr(INT)

    def verify(self) -> None:
        self.verify_output_shape()
        verify_axes(self, [self.iota_dimension], self.result, "counts along")

    def constrain(self, c: Constraints) -> None:
        self.output_sizes(c)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        shape = self.output_shape(run)
        counts = np.indices(shape, sparse=True)[self.iota_dimension]
        return np.broadcast_to(cast(counts, run.dtype(self.type)), shape)


class DynamicIota(Iota):
    """`iota`, with a shape that is computed."""

    name = "stablehlo.dynamic_iota"
    syntax = " $shape, dim = $iota_dimension$attrs : $signature"
    shape = Operand(TensorType)
    takes_sizes = True


class BroadcastInDim(HasOutputShape):
    """Repeats a tensor. `dims` says where each of its axes goes; an axis of size 1 stretches."""

    name = "stablehlo.broadcast_in_dim"
    syntax = " $operand, dims = $broadcast_dimensions$attrs : $signature"
    operand = Operand(TensorType)
    broadcast_dimensions = Attr(INTS)

    def verify(self) -> None:
        self.verify_output_shape()
        verify_same_element(self, self.operand, self.result)
        verify_axes(self, self.broadcast_dimensions, self.result, "maps to")
        if len(self.broadcast_dimensions) != self.operand.type.rank:
            raise self.error(f"needs one of `dims` for each axis of {self.operand.type}")
        self.constrain(FromTypes(self))

    def constrain(self, c: Constraints) -> None:
        after = self.output_sizes(c)
        for size, axis in zip(c.shape(self.operand), self.broadcast_dimensions, strict=True):
            stretched = c.if_equal(size, 1, after[axis], size)
            c.require(stretched, "==", after[axis], "cannot stretch an axis of size %d to %d")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        shape, dims = self.output_shape(run), self.broadcast_dimensions
        new_axes = tuple(axis for axis in range(len(shape)) if axis not in dims)
        return np.broadcast_to(
            np.expand_dims(operands[0].transpose(np.argsort(dims)), new_axes), shape
        )


class DynamicBroadcastInDim(BroadcastInDim):
    """`broadcast_in_dim`, with a shape that is computed."""

    name = "stablehlo.dynamic_broadcast_in_dim"
    syntax = " $operand, $shape, dims = $broadcast_dimensions$attrs : $signature"
    operand = Operand(TensorType)
    shape = Operand(TensorType)
    takes_sizes = True
    known_expanding_dimensions = Attr(INTS, ())
    known_nonexpanding_dimensions = Attr(INTS, ())

    def verify(self) -> None:
        super().verify()
        known = self.known_expanding_dimensions + self.known_nonexpanding_dimensions
        verify_axes(self, known, self.operand, "knows about")


class Reshape(HasOutputShape):
    """The same elements in the same order, under another shape."""

    name = "stablehlo.reshape"
    syntax = " $operand$attrs : $signature"
    operand = Operand(TensorType)

    def verify(self) -> None:
        self.verify_output_shape()
        verify_same_element(self, self.operand, self.result)
        before, after = self.operand.type, self.type
        if not compatible([before.size], [after.size]):
            raise self.error(f"cannot put the {before.size} elements of {before} into {after}")

    def constrain(self, c: Constraints) -> None:
        before, after = math.prod(c.shape(self.operand)), math.prod(self.output_sizes(c))
        c.require(before, "==", after, "cannot reshape %d elements to a shape that holds %d")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].reshape(self.output_shape(run))


class DynamicReshape(Reshape):
    """`reshape`, with a shape that is computed."""

    name = "stablehlo.dynamic_reshape"
    syntax = " $operand, $shape$attrs : $signature"
    operand = Operand(TensorType)
    shape = Operand(TensorType)
    takes_sizes = True


class Transpose(Operation):
    """Reorders the axes."""

    name = "stablehlo.transpose"
    syntax = " $operand, dims = $permutation$attrs : $signature"
    operand = Operand(TensorType)
    permutation = Attr(INTS)

    def infer_types(self) -> Sequence[Type]:
        return [self.operand.type.with_shape(self.operand.type.shape[a] for a in self.permutation)]

    def verify(self) -> None:
        if sorted(self.permutation) != list(range(self.operand.type.rank)):
            raise self.error(f"by {list(self.permutation)} is no reordering of {self.operand.type}")
        verify_result(self, self.result, self.infer_types()[0])

    def constrain(self, c: Constraints) -> None:
        c.gives([c.shape(self.operand)[axis] for axis in self.permutation])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].transpose(self.permutation)


class Concatenate(Sized):
    """Lays tensors end to end along one axis."""

    name = "stablehlo.concatenate"
    syntax = " $inputs, dim = $dimension$attrs : $signature"
    inputs = Operands(TensorType)
    dimension = Attr(INT)

    def sizes(self, c: Constraints) -> list[Size]:
        shape, *others = (list(c.shape(x)) for x in self.inputs)
        for other in others:
            for axis, (x, y) in enumerate(zip(shape, other, strict=True)):
                cause = f"cannot join on axis {self.dimension} the sizes %d and %d of axis {axis}"
                shape[axis] = x + y if axis == self.dimension else c.same(x, y, cause)
        return shape

    def verify(self) -> None:
        if not self.inputs:
            raise self.error("needs at least one input")
        for x in self.inputs:
            verify_axes(self, [self.dimension], x, "joins on")
            if x.type.rank != self.inputs[0].type.rank:
                raise self.error(f"cannot join {self.inputs[0].type} and {x.type}")
        verify_same_element(self, *self.inputs, self.result)
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.concatenate(operands, self.dimension)


class GetDimensionSize(Operation):
    """The size of one axis."""

    name = "stablehlo.get_dimension_size"
    syntax = " $operand, dim = $dimension$attrs : $signature"
    operand = Operand(TensorType)
    dimension = Attr(INT)

    def infer_types(self) -> Sequence[Type]:
        return [TensorType((), I32)]

    def verify(self) -> None:
        verify_axes(self, [self.dimension], self.operand, "asks for")
        verify_result(self, self.result, self.infer_types()[0])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].shape[self.dimension]


def counted_axis(x: Value) -> int | None:
    """The axis along which `x` counts 0, 1, 2..., if it is an iota or a broadcast of one."""
    if isinstance(x.op, Iota):
        return x.op.iota_dimension
    if isinstance(x.op, BroadcastInDim) and (inner := counted_axis(x.op.operand)) is not None:
        axis = x.op.broadcast_dimensions[inner]
        if DYNAMIC != x.type.shape[axis] == x.op.operand.type.shape[inner]:  # It is not stretched.
            return axis
    return None


class Broadcast(Operation):
    """Repeats a tensor along new leading axes."""

    name = "stablehlo.broadcast"
    syntax = " $operand, sizes = $broadcast_sizes$attrs : $signature"
    operand = Operand(TensorType)
    broadcast_sizes = Attr(INTS)

    def infer_types(self) -> Sequence[Type]:
        return [self.operand.type.with_shape([*self.broadcast_sizes, *self.operand.type.shape])]

    def verify(self) -> None:
        if min(self.broadcast_sizes, default=0) < 0:
            raise self.error(f"cannot add axes of the sizes {list(self.broadcast_sizes)}")
        verify_results(self)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.broadcast_to(operands[0], [*self.broadcast_sizes, *operands[0].shape])
