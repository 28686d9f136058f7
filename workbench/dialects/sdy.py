"""`sdy`: how JAX says that a program is spread over devices. On one device it changes no value."""

from typing import Any

from workbench.ir import Array, Attr, Builder, DialectAttribute, Operand, Operation, Run, TensorType
from workbench.ir.fields import NAME, Kind
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import symbol_text


def _kept_as_text(raw: Any) -> DialectAttribute:
    if not isinstance(raw, DialectAttribute):
        raise TypeError
    return raw


_OPAQUE = Kind("an attribute of the sdy dialect", _kept_as_text)


def _bracketed(parser: Parser, name: str) -> DialectAttribute:
    if not parser.peek("<"):
        raise parser.expected("`<`")
    return DialectAttribute(name, parser.bracketed_text())


class Mesh(Operation):
    """A named grid of devices."""

    name = "sdy.mesh"
    sym_name = Attr(NAME)
    mesh = Attr(_OPAQUE)
    num_results = 0

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        name = parser.symbol_name()
        parser.expect("=")
        attributes = {"sym_name": name, "mesh": _bracketed(parser, "sdy.mesh")}
        return Parts([], [], attributes | parser.dictionary())

    def print(self, printer: Printer) -> str:
        others = printer.attributes(self, self.attribute_fields)
        return f" {symbol_text(self.sym_name)} = <{self.mesh.body}>{others}"


class ShardingConstraint(Operation):
    """Its operand, with a wish for how to spread it over a mesh."""

    name = "sdy.sharding_constraint"
    operand = Operand(TensorType)
    sharding = Attr(_OPAQUE)

    def verify(self) -> None:
        if self.type != self.operand.type:
            raise self.error(f"gives {self.operand.type}, not {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0]

    def fold(self, b: Builder) -> Any:
        return self.operand

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        operand = parser.operand()
        attributes = {"sharding": _bracketed(parser, "sdy.sharding")} | parser.dictionary()
        parser.expect(":")
        parser.types_of([operand])
        return Parts([operand], None, attributes)

    def print(self, printer: Printer) -> str:
        others = printer.attributes(self, self.attribute_fields)
        return f" {printer.value(self.operand)} <{self.sharding.body}>{others} : {self.type}"
