"""What all elementwise ops share. The dialects list theirs as table rows."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from workbench.dialects.shared.numerics import widened
from workbench.dialects.shared.verifying import verify_numbers, verify_same_element
from workbench.ir import Array, Constraints, Operands, Operation, Run, Value, counted
from workbench.ir.types import I1, MemRefType, TensorType, Type, compatible

FLOATS = ("float",)
INTEGERS = ("bool", "int", "index")  # The signless ones, which `arith` computes on.
# An op's name, its arity, the kinds of element that it accepts, its function and its docstring.
Row = tuple[str, int, tuple[str, ...], Callable[..., Any], str]
_KIND_NAMES = {"bool": "boolean", "int": "signed", "uint": "unsigned"}


class Elementwise(Operation):
    """An op whose result at each position depends on its operands at that position alone."""

    inputs = Operands()
    is_elementwise = True
    syntax = " $operands$attrs : $type(results)"

    arity: ClassVar[int]
    kinds: ClassVar[tuple[str, ...]]  # The kinds of element that it accepts.
    function: ClassVar[Callable[..., Any]]
    inexact: ClassVar[bool] = False

    def verify(self) -> None:
        self.verify_operands()
        verify_same_element(self, *self.operands, self.result)

    def verify_operands(self) -> None:
        if len(self.operands) != self.arity:
            raise self.error(f"takes {counted(self.arity, 'operand')}, not {len(self.operands)}")
        verify_numbers(self, *self.operands)
        for operand in self.operands:
            self.verify_shape(operand)
        last = self.operands[-1]
        if last.type.element.kind not in self.kinds:
            kinds = " or ".join(_KIND_NAMES.get(kind, kind) for kind in self.kinds)
            raise self.error(f"works on {kinds} elements, but {last} is {last.type}")

    def verify_shape(self, operand: Value) -> None:
        if isinstance(operand.type, MemRefType):
            raise self.error(f"works on values, but {operand} is a buffer; load from it first")
        if operand.type.with_element(self.type.element) != self.type:
            raise self.error(f"gives {self.type}, but {operand} is {operand.type}")

    def constrain(self, c: Constraints) -> None:
        if isinstance(self.type, TensorType):  # A condition or a bound may be a scalar.
            c.gives(c.one_shape(x for x in self.operands if x.type.rank))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return self.compute(*map(widened, operands))

    def compute(self, *operands: Array) -> Any:
        return type(self).function(*operands)


class TensorElementwise(Elementwise):
    """On tensors, a `?` in one type may stand against a number in another."""

    def verify_shape(self, operand: Value) -> None:
        for other in (self.operands[-1], self.result):
            if not compatible(operand.type.shape, other.type.shape):
                raise self.error(
                    f"needs one shape, but {operand} is {operand.type} and {other} is {other.type}"
                )


class Selecting(Elementwise):
    """It chooses between its second and third operands by its first."""

    arity = 3

    def infer_types(self) -> Sequence[Type]:
        return [self.operands[1].type]

    def verify(self) -> None:
        self.verify_operands()
        verify_same_element(self, *self.operands[1:], self.result)
        if self.operands[0].type.element != I1:
            raise self.error(f"needs booleans to select by, not {self.operands[0].type}")


def define(
    base: type[Elementwise],
    name: str,
    arity: int,
    kinds: tuple[str, ...],
    function: Callable[..., Any],
    doc: str,
    **facts: Any,
) -> None:
    """Register one row of a table of ops. `facts` are further class attributes."""
    members = {"name": name, "arity": arity, "kinds": kinds, "__doc__": doc, **facts}
    members |= {"function": staticmethod(function), "__module__": base.__module__}
    type(name.partition(".")[2].title().replace("_", ""), (base,), members)
