"""`linalg`: a perfect loop nest as one op.

`linalg.generic` has one affine map per operand, from loop indices to array indices, and a body that
works on scalars. The loop bounds are not written down: they follow from the operands' shapes.
"""

from collections.abc import Sequence

from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.shared.terminator import Terminator
from workbench.ir import SEGMENTS, AffineMap, Attr, Block, Region, ScalarType, Type, Value
from workbench.ir.fields import MAP, enum, list_of
from workbench.ir.types import result_list
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import dictionary_text


class Yield(Terminator):
    """Gives one new element for each of `outs`."""

    name = "linalg.yield"


class Generic(LoopNest):
    """A nest of loops: maps that say which elements each iteration touches, and a scalar body."""

    name = "linalg.generic"
    indexing_maps = Attr(list_of(MAP))
    iterator_types = Attr(list_of(enum(["parallel", "reduction"], "linalg.iterator_type<{}>")))
    hints = ("doc", "library_call")

    @property
    def maps(self) -> Sequence[AffineMap]:
        return self.indexing_maps

    def loop_kinds(self) -> Sequence[str]:
        return self.iterator_types

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        trait = parser.attribute()
        if not isinstance(trait, dict):
            raise parser.expected("{indexing_maps = [...], iterator_types = [...]} before this")
        parts = Parts(attributes=dict(trait))
        cls.parse_operands(parser, parts)
        if parser.accept("attrs", "="):
            parts.attributes |= parser.dictionary()
        parts.regions.append(parser.region())
        parts.result_types = parser.result_types() if parser.accept("->") else []
        return parts

    def print(self, printer: Printer) -> str:
        trait = {"indexing_maps": self.indexing_maps, "iterator_types": self.iterator_types}
        others = printer.attributes(self, [*trait, SEGMENTS])
        text = f" {dictionary_text(trait)}{self.print_operands(printer)}"
        text += f"{others and ' attrs ='}{others} {printer.region(self.regions[0])}"
        return f"{text} -> {result_list(self.result_types)}" if self.results else text


class NamedLoopNest(LoopNest):
    """A loop nest whose text leaves out the body. A subclass's `parse` adds it."""

    @classmethod
    def parse_without_body(cls, parser: Parser) -> Parts:
        parts = Parts(attributes=parser.dictionary())
        cls.parse_operands(parser, parts)
        parts.result_types = parser.result_types() if parser.accept("->") else []
        return parts

    def hidden_values(self) -> Sequence[Value]:
        blocks = [block for region in self.regions for block in region.blocks]
        values = [x for block in blocks for x in block.arguments]
        values += [x for block in blocks for op in block.ops for x in op.results]
        return values if self.fits_custom_form else ()

    def print(self, printer: Printer) -> str:
        return self.print_without_body(printer)

    def print_without_body(self, printer: Printer, shown: Sequence[str] = ()) -> str:
        text = printer.attributes(self, [SEGMENTS, *shown]) + self.print_operands(printer)
        return f"{text} -> {self.type}" if self.results else text


class Fill(NamedLoopNest):
    """Sets every element to one scalar."""

    name = "linalg.fill"

    @property
    def maps(self) -> Sequence[AffineMap]:
        rank = self.outputs[0].type.rank
        return [AffineMap(rank, ()), AffineMap.identity(rank)]

    def loop_kinds(self) -> Sequence[str]:
        return ["parallel"] * self.outputs[0].type.rank

    def verify(self) -> None:
        super().verify()
        if self.body.ops[0].operands != self.body.arguments[:1] or len(self.body.ops) > 1:
            raise self.error("needs a body that only yields its scalar; write a linalg.generic")

    @staticmethod
    def implicit_body(element: Type) -> Region:
        block = Block([element, element])
        block.insert(Yield(block.arguments[:1]))
        return Region(block)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = cls.parse_without_body(parser)
        if len(parts.operands) != 2:
            raise parser.expected("one `ins` and one `outs`")
        if isinstance(parts.operands[0].type, ScalarType):
            with parser.builder():  # Older text may have a scalar of another type.
                parts.operands[0] = parts.operands[0].to(parts.operands[1].type.element)
        parts.regions = [cls.implicit_body(parts.operands[0].type)]
        return parts
