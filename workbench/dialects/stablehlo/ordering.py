"""Ops that put elements in another order: `sort`, `reverse`, and CHLO's `top_k`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.numerics import total_order_key
from workbench.dialects.shared.sorting import sorted_along
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import (
    common_shape,
    verify_axes,
    verify_result,
    verify_results,
)
from workbench.ir import I1, I32, Array, Operation, Run, TensorType, Type, Value, types_of
from workbench.ir.constraints import Constraints, FromTypes, Size
from workbench.ir.fields import BOOL, INT, INTS, Attr, Operand, Operands


class Sort(Operation):
    """Sorts several tensors together along one axis, in the order that a comparator gives.

    The comparator takes a pair of elements from each input. Workbench always sorts stably.
    """

    name = "stablehlo.sort"
    inputs = Operands(TensorType)
    dimension = Attr(INT, -1)
    is_stable = Attr(BOOL, False)
    num_results = None
    num_regions = 1
    terminators = ("stablehlo.return",)

    @property
    def axis(self) -> int:
        return self.dimension + self.inputs[0].type.rank * (self.dimension < 0)

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.inputs)

    def verify(self) -> None:
        if not self.inputs:
            raise self.error("needs at least one input")
        common_shape(self, self.inputs, "inputs")
        rank = self.inputs[0].type.rank
        if not -rank <= self.dimension < rank:
            raise self.error(f"sorts axis {self.dimension}, but {self.inputs[0]} has rank {rank}")
        pairs = [x.type.with_shape(()) for x in self.inputs for _ in range(2)]
        verify_block(self, self.body, pairs, [TensorType((), I1)], "comparator")
        verify_results(self)

    def constrain(self, c: Constraints) -> None:
        c.gives(c.one_shape(self.inputs, "inputs"))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return sorted_along(run, self.body, operands, self.axis)


class Reverse(Operation):
    """NumPy's `flip`, along some axes."""

    name = "stablehlo.reverse"
    syntax = " $operand, dims = $dimensions$attrs : $short_signature"
    operand = Operand(TensorType)
    dimensions = Attr(INTS)

    def verify(self) -> None:
        verify_axes(self, self.dimensions, self.operand, "reverses")
        verify_result(self, self.result, self.operand.type)

    def constrain(self, c: Constraints) -> None:
        c.gives(c.shape(self.operand))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.flip(operands[0], self.dimensions)


class TopK(Operation):
    """The `k` largest elements of the last axis, from the largest down, and their positions.

    Of equal elements, the earlier comes first. Floats go by their total order, in which NaN is
    above infinity and 0.0 is above -0.0.
    """

    name = "chlo.top_k"
    syntax = "($operand, k = $k)$attrs : $type(operand) -> ($type(results))"
    operand = Operand(TensorType)
    k = Attr(INT)
    hints = ("is_stable",)
    num_results = 2

    def infer_types(self) -> Sequence[Type]:
        return types_of_largest(self.operand.type, self.k)

    def verify(self) -> None:
        type = self.operand.type
        if type.rank == 0 or type.element.kind == "complex":
            raise self.error(f"needs an axis of real numbers, but {self.operand} is {type}")
        if self.k < 0:
            raise self.error(f"cannot take {self.k} elements")
        self.constrain(FromTypes(self))
        verify_results(self)

    def constrain(self, c: Constraints) -> None:
        c.gives(sizes_of_largest(c, self.operand, self.k))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return largest(operands[0], self.operand.type, self.k)


def sizes_of_largest(c: Constraints, operand: Value, k: int) -> list[Size]:
    """Its rows must have at least k elements."""
    *batch, length = c.shape(operand)
    c.require(k, "<=", length, "cannot take %d of %d elements")
    return [*batch, k]


def types_of_largest(type: Type, k: int) -> list[Type]:
    values = type.with_shape([*type.shape[:-1], k])
    return [values, values.with_element(I32)]


def largest(x: Array, type: Type, k: int) -> list[Array]:
    is_float = type.element.kind == "float"
    keys = total_order_key(np.ascontiguousarray(x, type.dtype)) if is_float else x
    order = np.argsort(~keys, axis=-1, kind="stable")[..., :k]
    return [np.take_along_axis(x, order, -1), order]
