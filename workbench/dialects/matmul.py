"""`linalg.matmul`: a loop nest whose maps and body go without saying. `extras` has its kin."""

import contextlib
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

from workbench.dialects.linalg import NamedLoopNest, Yield
from workbench.ir import INDEX, AffineMap, Block, Builder, Error, Region, fingerprint
from workbench.ir.fields import MAP, Attr, enum, list_of
from workbench.ir.operation import SEGMENTS, Value
from workbench.ir.operators import current_builder
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

_ROWS_BY_COLUMNS = tuple(AffineMap.picking(3, loops) for loops in ([0, 2], [2, 1], [0, 1]))
CAST = enum(["cast_signed", "cast_unsigned"], "linalg.type_fn<{}>")


class FormulaNest(NamedLoopNest):
    """A loop nest with one output, whose body follows from its name.

    `indexing_maps`, where the op has them, can transpose or repeat an operand.
    """

    arity: ClassVar[int]
    is_signed = True  # How to read integers, when they are converted to the type of `outs`.

    def formula(self, *elements: Value) -> Value:
        """The new element of the output, from one element of each operand."""
        raise NotImplementedError

    @property
    def usual_maps(self) -> Sequence[AffineMap]:
        raise NotImplementedError

    @property
    def maps(self) -> Sequence[AffineMap]:
        return self.attributes.get("indexing_maps") or self.usual_maps

    def loop_kinds(self) -> Sequence[str]:
        kept = self.maps[-1].picked
        return ["parallel" if n in kept else "reduction" for n in range(self.maps[-1].num_dims)]

    def converted(self, x: Value, like: Value) -> Value:
        source, target, sign = x.type.element, like.type.element, "s" if self.is_signed else "u"
        if source == target or INDEX in (source, target):
            return x.to(target)
        widens = source.bits < target.bits
        if source.kind == "float":
            name = f"fpto{sign}i" if target.is_integer else "extf" if widens else "truncf"
        else:
            name = (
                f"{sign}itofp" if target.kind == "float" else f"ext{sign}i" if widens else "trunci"
            )
        return current_builder().value(f"arith.{name}", x, type=target)

    def usual_body(self, operands: Sequence[Value]) -> Block:
        block = Block(operand.type.element for operand in operands)
        with Builder(block) as b:
            b.location = self.location
            Yield.make([self.formula(*block.arguments)])
        return block

    @property
    def fits_custom_form(self) -> bool:
        """The generic form spells the body out, and may give it another one."""
        if len(self.operands) == self.arity + 1 and self.regions and self.regions[0].blocks:
            with contextlib.suppress(Error):
                return _outline(self.body) == _outline(self.usual_body(self.operands))
        return False

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        keys = {}
        while key := next(filter(parser.accept, ("kind", "indexing_maps")), None):
            parser.expect("=")
            keys[key] = parser.attribute()
        return cls.with_body(parser, cls.parse_without_body(parser), keys)

    @classmethod
    def with_body(cls, parser: Parser, parts: Parts, attributes: dict[str, Any]) -> Parts:
        parts.attributes |= attributes
        op = cls(attributes=parts.attributes, location=parser.op_location)
        if parts.attributes[SEGMENTS] != [op.arity, 1]:
            raise parser.expected(f"{op.arity} `ins` and one `outs` before this")
        parts.kind, parts.regions = cls, [Region(op.usual_body(parts.operands))]
        return parts

    def print(self, printer: Printer) -> str:
        is_usual = self.maps == self.usual_maps
        maps = "" if is_usual else f" indexing_maps = {attribute_text(self.maps)}"
        return maps + self.print_without_body(printer, ["indexing_maps", "kind"])


def _outline(block: Block) -> list[Hashable]:
    """Each op's name and constant, and the numbers of the block's values that it uses."""
    values = [*block.arguments, *(result for op in block.ops for result in op.results)]
    numbers = {value: number for number, value in enumerate(values)}
    return [
        (op.name, fingerprint(op.attributes.get("value")), *map(numbers.get, op.operands))
        for op in block.ops
    ]


class Product(FormulaNest):
    """Adds products of elements to `outs`. For booleans, the sum is `or`."""

    arity: ClassVar[int] = 2
    cast = Attr(CAST, "cast_signed")

    @property
    def is_signed(self) -> bool:  # type: ignore[override]
        return self.cast == "cast_signed"

    def formula(self, *elements: Value) -> Value:
        *factors, total = elements
        x, y = (self.converted(factor, total) for factor in factors)
        return total + x * y


class Matmul(Product):
    """Adds the product of two matrices to `outs`."""

    name = "linalg.matmul"
    indexing_maps = Attr(list_of(MAP), _ROWS_BY_COLUMNS)

    @property
    def usual_maps(self) -> Sequence[AffineMap]:
        return _ROWS_BY_COLUMNS
