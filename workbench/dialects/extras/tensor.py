"""More of `tensor`: ops that make a new tensor, each of which is a loop nest or a few slices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.extras import memref
from workbench.dialects.shared import shaped
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.dialects.shared.verifying import (
    verify_axes,
    verify_indices,
    verify_integer_indices,
    verify_result,
    verify_same_element,
)
from workbench.ir import Array, Constraints, FromTypes, Operation, Run, counted, static_sizes
from workbench.ir.fields import FLAG, INT, Attr, IndexList, Operand, Operands
from workbench.ir.types import DYNAMIC, INDEX, ScalarType, TensorType, UnrankedType
from workbench.syntax import Parser, Parts, Printer


class Yield(Terminator):
    """Gives one element."""

    name = "tensor.yield"


def _elements(op: Operation, run: Run, shape: Sequence[int]) -> Array:
    """What the op's body gives at each position."""
    if min(shape, default=0) < 0:
        raise op.error(f"cannot have the sizes {list(shape)}")
    return np.array(run.each(op.body, np.indices(shape, sparse=True))[0])


class Generate(shaped.Allocation):
    """A tensor whose body computes each element from its position."""

    name = "tensor.generate"
    syntax = " $dynamic_sizes $body$attrs : $type(results)"
    num_regions = 1
    terminators = (Yield.name,)

    def verify(self) -> None:
        super().verify()
        verify_block(self, self.body, [INDEX] * self.type.rank, [self.type.element])

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return _elements(self, run, shaped.current(run, self.sizes))


class Splat(shaped.Allocation):
    """A tensor that holds one scalar everywhere."""

    name = "tensor.splat"
    scalar = Operand(ScalarType)
    dynamic_sizes = Operands(INDEX)

    def verify(self) -> None:
        super().verify()
        verify_same_element(self, self.scalar, self.result)

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return np.full_like(super().evaluate(run), operands[0])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        operands = [parser.operand()]
        operands += parser.delimited("[]", parser.operand) if parser.peek("[") else []
        attributes = parser.dictionary()
        parser.expect(":")
        return Parts(operands, [parser.type()], attributes)

    def print(self, printer: Printer) -> str:
        sizes = "[$dynamic_sizes]" if self.dynamic_sizes else ""
        return printer.by_template(self, f" $scalar{sizes}$attrs : $type(results)")


class Pad(Operation):
    """A tensor with more elements before and after it on each axis. The body computes those."""

    name = "tensor.pad"
    syntax = " $source(? $nofold?) low$low high$high $body$attrs : $type(source) to $type(results)"
    source = Operand(TensorType)
    low = IndexList("static_low")
    high = IndexList("static_high")
    nofold = Attr(FLAG, False)  # It asks for a copy, even if nothing is added.
    has_segments = True
    takes_sizes = True
    num_regions = 1
    terminators = (Yield.name,)

    def verify(self) -> None:
        for amounts in (self.low, self.high):
            verify_indices(self, self.source, amounts)
        triples = zip(
            self.source.type.shape, *map(static_sizes, (self.low, self.high)), strict=True
        )
        shape = [DYNAMIC if DYNAMIC in parts else sum(parts) for parts in triples]
        verify_result(self, self.result, self.source.type.with_shape(shape))
        verify_block(self, self.body, [INDEX] * self.type.rank, [self.type.element])

    def constrain(self, c: Constraints) -> None:
        low, high = shaped.sizes_in(c, self.low), shaped.sizes_in(c, self.high)
        for amount in (*low, *high):
            c.require(amount, ">=", 0, "cannot pad by %d elements")
        c.gives([a + n + b for a, n, b in zip(low, c.shape(self.source), high, strict=True)])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        low, high = (shaped.current(run, amounts) for amounts in (self.low, self.high))
        shape = operands[0].shape
        result = _elements(self, run, list(map(sum, zip(low, shape, high, strict=True))))
        result[tuple(slice(a, a + n) for a, n in zip(low, shape, strict=True))] = operands[0]
        return result


class Concat(Operation):
    """Tensors laid end to end along one axis."""

    name = "tensor.concat"
    syntax = " dim($dim) $inputs$attrs : $signature"
    inputs = Operands(TensorType)
    dim = Attr(INT)

    def verify(self) -> None:
        verify_same_element(self, *self.inputs, self.result)
        verify_axes(self, [self.dim], self.result, "joins along")
        if {x.type.rank for x in self.inputs} != {self.type.rank}:
            raise self.error(f"needs operands of rank {self.type.rank}")
        self.constrain(FromTypes(self))
        lengths = [x.type.shape[self.dim] for x in self.inputs]
        shape = [max(n) for n in zip(*(x.type.shape for x in self.inputs), strict=True)]
        shape[self.dim] = DYNAMIC if DYNAMIC in lengths else sum(lengths)
        verify_result(self, self.result, self.inputs[0].type.with_shape(shape))

    def constrain(self, c: Constraints) -> None:
        sizes, *others = (list(c.shape(x)) for x in self.inputs)
        for axis, size in (pair for shape in others for pair in enumerate(shape)):
            cause = f"needs one size on axis {axis}, but got %d and %d"
            sizes[axis] = (
                sizes[axis] + size if axis == self.dim else c.same(sizes[axis], size, cause)
            )
        c.gives(sizes)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.concatenate(operands, self.dim)


class Reshape(Operation):
    """The same elements, in the shape that another tensor holds."""

    name = "tensor.reshape"
    syntax = " $source($shape)$attrs : $signature"
    source = Operand(TensorType)
    shape = Operand(TensorType)
    takes_sizes = True

    def verify(self) -> None:
        verify_same_element(self, self.source, self.result)
        verify_integer_indices(self, self.shape)
        if self.shape.type.shape != (self.type.rank,):
            raise self.error(f"needs {counted(self.type.rank, 'size')}, not a {self.shape.type}")

    def constrain(self, c: Constraints) -> None:
        sizes = c.numbers(self.shape, [self.type.rank])
        for axis, size in enumerate(sizes):
            c.require(size, ">=", 0, f"cannot give %d elements on axis {axis}")
        cause = "cannot reshape %d elements to a shape that holds %d"
        c.require(math.prod(c.shape(self.source)), "==", math.prod(sizes), cause)
        c.gives(sizes)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].reshape(operands[1].tolist())


class Rank(memref.Rank):
    """The number of axes."""

    name = "tensor.rank"
    source = Operand(TensorType, UnrankedType)
