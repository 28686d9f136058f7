"""`affine`: index arithmetic written as a map. We read it; our own passes write `arith`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.shared.numerics import ceil_divide, floor_divide
from workbench.ir import INDEX, AffineMap, Array, Operation, Run, Type, affine, counted
from workbench.ir.fields import MAP, Attr, Operands
from workbench.syntax import Parser, Parts, Printer

_ARITH: dict[str, Callable[[Array, Array], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "floordiv": floor_divide,
    "ceildiv": ceil_divide,
    "mod": lambda x, y: x - floor_divide(x, y) * y,
}


def map_results(map: AffineMap, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> list[Any]:
    """A map's results as `arith` computes them: they wrap around, and x floordiv 0 is -1."""

    def apply(name: str, x: Any, y: Any) -> Any:
        return _ARITH[name](np.asarray(x, np.int64), np.asarray(y, np.int64))

    return [affine.evaluate(expr, dims, symbols, apply) for expr in map.results]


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
        return type(self).pick(map_results(self.map, operands[:count], operands[count:]))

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

    def verify(self) -> None:
        super().verify()
        if len(self.map.results) > 1:
            raise self.error(f"needs a map with one result, not {len(self.map.results)}")


class Min(MapOp):
    """The least of a map's results."""

    name = "affine.min"


class Max(MapOp):
    """The greatest of a map's results."""

    name = "affine.max"
    pick = max
    combining_op = "arith.maxsi"
