"""Ops that compute nothing themselves: they group values, or stand for a function or a region."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.func import Function, resolve_function
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import common_shape
from workbench.ir import Array, Builder, Constraints, Operation, Run, Typed, types_of
from workbench.ir.fields import INT, INTS, STRING, SYMBOL, Attr, Operand, Operands
from workbench.ir.types import I32, FunctionType, TensorType, TupleType, Type, type_list
from workbench.syntax import Parser, Parts, Printer


class Inferred(Operation):
    def verify(self) -> None:
        if self.result_types != self.infer_types():
            wanted, written = type_list(self.infer_types()), type_list(self.result_types)
            raise self.error(f"gives ({wanted}), but its result is written as ({written})")


class Tuple(Inferred):
    """Several values as one."""

    name = "stablehlo.tuple"
    syntax = " $members$attrs : $type(results)"
    members = Operands(TensorType, TupleType)

    def infer_types(self) -> Sequence[Type]:
        return [TupleType(types_of(self.members))]

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return operands


class GetTupleElement(Inferred):
    """One member of a tuple."""

    name = "stablehlo.get_tuple_element"
    operand = Operand(TupleType)
    index = Attr(INT)
    syntax = " $operand[$index]$attrs : $signature"

    def canonical_attribute(self, key: str) -> Any:
        value = super().canonical_attribute(key)
        return Typed(np.array(value), I32) if key == "index" else value

    def infer_types(self) -> Sequence[Type]:
        type = self.operand.type
        if not isinstance(type, TupleType) or not 0 <= self.index < len(type.members):
            raise self.error(f"asks for member {self.index} of a {type}")
        return [type.members[self.index]]

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return [operands[0][self.index]]

    def fold(self, b: Builder) -> Any:
        return self.operand.op.members[self.index] if isinstance(self.operand.op, Tuple) else None


class OptimizationBarrier(Inferred):
    """Gives back its operands. No pattern on StableHLO looks through it."""

    name = "stablehlo.optimization_barrier"
    values = Operands()
    num_results = None

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.values)

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return list(operands)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes = parser.dictionary()
        if parser.accept("(", ")"):
            return Parts(attributes=attributes)
        parts = parser.by_template(cls, " $values$attrs : $type(values)")
        parts.attributes |= attributes
        return parts

    def print(self, printer: Printer) -> str:
        operands = printer.by_template(self, " $values : $type(values)") if self.values else "()"
        return printer.attributes(self) + operands


class Composite(Operation):
    """A named op of someone else's, which means the same as a call of its `decomposition`."""

    name = "stablehlo.composite"
    syntax = " $name $inputs$attrs : $signature"
    inputs = Operands()
    composite_name = Attr(STRING, key="name")
    decomposition = Attr(SYMBOL)
    hints = ("composite_attributes", "version")
    num_results = None

    @property
    def function(self) -> Function:
        return resolve_function(self, self.decomposition)

    @property
    def has_effects(self) -> bool:
        return True

    def verify(self) -> None:
        given, function = FunctionType(types_of(self.inputs), self.result_types), self.function
        if given != function.function_type:
            raise self.error(f"is {given}, but @{function.sym_name} is {function.function_type}")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return run.call(self.function, operands)


class Map(Operation):
    """Applies its region, which works on scalars, at every position."""

    name = "stablehlo.map"
    inputs = Operands(TensorType)
    dimensions = Attr(INTS)
    num_regions = 1
    terminators = ("stablehlo.return",)

    def verify(self) -> None:
        if not self.inputs or not isinstance(self.type, TensorType):
            raise self.error("needs at least one input, and gives a tensor")
        if self.dimensions != tuple(range(self.type.rank)):
            raise self.error(f"needs every axis in order, not {list(self.dimensions)}")
        common_shape(self, [*self.inputs, self.result], "inputs and a result")
        scalars = [x.type.with_shape(()) for x in self.inputs]
        verify_block(self, self.body, scalars, [self.type.with_shape(())])

    def constrain(self, c: Constraints) -> None:
        c.gives(c.one_shape(self.inputs, "inputs"))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return run.each(self.body, operands)
