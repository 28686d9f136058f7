"""`tensor`: arrays as values. An op that "updates" a tensor gives a new one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared import shaped
from workbench.dialects.shared.verifying import verify_indices, verify_same_element
from workbench.ir import Array, Builder, Constraints, Operation, Run, Value, constant_value, counted
from workbench.ir.fields import IndexList, Operand, Operands
from workbench.ir.types import INDEX, ScalarType, TensorType, Type, UnrankedType
from workbench.syntax import Parser, Parts


class Empty(shaped.Allocation):
    """A tensor that has a shape, and no contents yet."""

    name = "tensor.empty"
    aliases = ("linalg.init_tensor",)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        if not parser.peek("["):
            return parser.by_template(cls, str(cls.syntax))
        # The older spelling lists every size, and the type repeats those that are known.
        sizes = parser.indices()
        parser.expect(":")
        start, type = parser.position, parser.type()
        if tuple(shaped.static_sizes(sizes)) != type.shape:
            raise parser.error(f"the sizes before this do not make a {type}", start)
        return Parts([size for size in sizes if isinstance(size, Value)], [type])


class Dim(shaped.DimOp):
    """The size of one axis."""

    name = "tensor.dim"
    source = Operand(TensorType, UnrankedType)
    axis = Operand(INDEX)


class Cast(shaped.CastOp):
    """The same tensor, under a type that says more or less about its sizes."""

    name = "tensor.cast"
    source = Operand(TensorType, UnrankedType)


class Extract(shaped.ReadOp):
    """One element."""

    name = "tensor.extract"
    source = Operand(TensorType)
    indices = Operands(INDEX)

    def fold(self, b: Builder) -> Any:
        position = tuple(constant_value(index) for index in self.indices)
        shape = self.source.type.shape
        if any(i is None or not 0 <= i < n for i, n in zip(position, shape, strict=True)):
            return None
        if isinstance(self.source.op, FromElements):
            return self.source.op.operands[np.ravel_multi_index(position, shape) if shape else 0]
        array = constant_value(self.source)
        if array is None or self.type.element.kind in ("uint", "complex"):
            return None  # `arith.constant` has no scalars of those types.
        return np.asarray(array[position])


class Insert(Operation):
    """A tensor like `destination`, with one element replaced."""

    name = "tensor.insert"
    syntax = " $scalar into $destination[$indices]$attrs : $type(destination)"
    scalar = Operand(ScalarType)
    destination = Operand(TensorType)
    indices = Operands(INDEX)

    def tied_operand(self, result: Value) -> Value | None:
        return self.destination

    def infer_types(self) -> Sequence[Type]:
        return [self.destination.type]

    def verify(self) -> None:
        verify_indices(self, self.destination, self.indices)
        verify_same_element(self, self.scalar, self.destination)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        result = run.writable(self, self.destination)
        result[shaped.checked_position(self, result, operands[2:])] = operands[0]
        return result


class FromElements(Operation):
    """A tensor made of scalars, in row-major order."""

    name = "tensor.from_elements"
    syntax = " $elements$attrs : $type(results)"
    elements = Operands(ScalarType)

    def verify(self) -> None:
        if len(self.elements) != self.type.size:
            raise self.error(
                f"cannot make a {self.type} of {counted(len(self.elements), 'element')}"
            )
        for element in self.elements:
            verify_same_element(self, element, self.result)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.array(operands).reshape(self.type.shape)


class ExtractSlice(shaped.SliceOp):
    """A box of elements: [offsets] [sizes] [strides]."""

    name = "tensor.extract_slice"
    syntax = " $source$offsets $sizes $strides$attrs : $type(source) to $type(results)"
    source = Operand(TensorType)
    offsets = IndexList("static_offsets")
    sizes = IndexList("static_sizes")
    strides = IndexList("static_strides")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return self.view(run, operands[0]).copy()


class InsertSlice(shaped.SliceOp):
    """A tensor like `destination`, with a box of elements replaced."""

    name = "tensor.insert_slice"
    syntax = (
        " $source into $destination$offsets $sizes $strides$attrs"
        " : $type(source) into $type(destination)"
    )
    source = Operand(TensorType)
    destination = Operand(TensorType)
    offsets = IndexList("static_offsets")
    sizes = IndexList("static_sizes")
    strides = IndexList("static_strides")
    takes_slice = False

    def tied_operand(self, result: Value) -> Value | None:
        return self.destination

    def infer_types(self) -> Sequence[Type]:
        return [self.destination.type]

    def constrain(self, c: Constraints) -> None:
        box = shaped.sizes_in(c, self.sizes)
        for axis, size in zip(self.kept_axes, c.shape(self.source), strict=True):
            c.require(size, "==", box[axis], f"cannot copy %d elements into %d on axis {axis}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        result = run.writable(self, self.destination)
        self.view(run, result)[...] = operands[0]
        return result


class CollapseShape(shaped.CollapseOp):
    """Merges neighbouring axes."""

    name = "tensor.collapse_shape"
    source = Operand(TensorType)


class ExpandShape(shaped.ExpandOp):
    """Splits axes."""

    name = "tensor.expand_shape"
    source = Operand(TensorType)
    sizes = IndexList("static_output_shape")
