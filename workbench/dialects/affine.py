"""`affine`: index arithmetic written as a map. We read it; our own passes write `arith`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from workbench.ir import INDEX, Attr, Operands, Operation, Run, Type, counted
from workbench.ir.fields import MAP
from workbench.syntax import Parser, Parts, Printer


class MapOp(Operation):
    arguments = Operands(INDEX)
    map = Attr(MAP)
    pick: ClassVar[Callable[..., Any]] = min
    combining_op: ClassVar[str] = "arith.minsi"

    def infer_types(self) -> Sequence[Type]:
        return [INDEX]

    def verify(self) -> None:
        wanted = self.map.num_dims + self.map.num_symbols
        if len(self.operands) != wanted or not self.map.results:
            raise self.error(f"needs {counted(wanted, 'operand')}, and a map with a result")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        count = self.map.num_dims
        return type(self).pick(self.map(operands[:count], operands[count:]))

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes = {"map": parser.attribute()}
        operands = parser.delimited("()", parser.operand)
        operands += parser.delimited("[]", parser.operand) if parser.peek("[") else []
        return Parts(operands, None, attributes | parser.dictionary())

    def print(self, printer: Printer) -> str:
        dims, symbols = self.operands[: self.map.num_dims], self.operands[self.map.num_dims :]
        tail = f"[{printer.values(symbols)}]" if symbols else ""
        return f" {self.map}({printer.values(dims)}){tail}{printer.attributes(self, ['map'])}"


class Apply(MapOp):
    """The one result of a map."""

    name = "affine.apply"


class Min(MapOp):
    """The least of a map's results."""

    name = "affine.min"


class Max(MapOp):
    """The greatest of a map's results."""

    name = "affine.max"
    pick = max
    combining_op = "arith.maxsi"
