"""`linalg.matmul`: a loop nest whose maps and body go without saying."""

from collections.abc import Sequence

from workbench.dialects.linalg import NamedLoopNest
from workbench.dialects.shared.combining import KINDS
from workbench.ir import I1, AffineMap, Block, Builder, Location, Region, ScalarType
from workbench.ir.fields import MAP, Attr, enum, list_of
from workbench.ir.operation import SEGMENTS, Value
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

_ROWS_BY_COLUMNS = tuple(AffineMap.picking(3, loops) for loops in ([0, 2], [2, 1], [0, 1]))
_CAST = enum(["cast_signed", "cast_unsigned"], "linalg.type_fn<{}>")


class Matmul(NamedLoopNest):
    """Adds the product of two matrices to `outs`. For booleans, the sum is `or`.

    `indexing_maps` can transpose or repeat an operand. `cast` says how to read integers, when
    they are converted to the element type of `outs`.
    """

    name = "linalg.matmul"
    indexing_maps = Attr(list_of(MAP), _ROWS_BY_COLUMNS)
    cast = Attr(_CAST, "cast_signed")

    @property
    def maps(self) -> Sequence[AffineMap]:
        return self.indexing_maps

    def loop_kinds(self) -> Sequence[str]:
        return ["parallel", "parallel", "reduction"]

    @property
    def fits_custom_form(self) -> bool:
        """The generic form spells the body out, and may give it another one."""
        elements = [operand.type.element for operand in self.operands]
        if len(elements) != 3 or not (self.regions and self.regions[0].blocks):
            return False
        return _outline(self.body) == _outline(_usual_body(elements, self.cast, self.location))

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        maps = {"indexing_maps": parser.attribute()} if parser.accept("indexing_maps", "=") else {}
        parts = super().parse(parser)
        parts.attributes |= maps
        if parts.attributes[SEGMENTS] != [2, 1]:
            raise parser.expected("two `ins` and one `outs` before this")
        elements = [operand.type.element for operand in parts.operands]
        cast = cls(attributes=parts.attributes, location=parser.op_location).cast
        parts.regions = [Region(_usual_body(elements, cast, parser.op_location))]
        return parts

    def print(self, printer: Printer) -> str:
        is_usual = self.maps == _ROWS_BY_COLUMNS
        maps = "" if is_usual else f" indexing_maps = {attribute_text(self.maps)}"
        return maps + self.print_without_body(printer, ["indexing_maps"])


def _usual_body(elements: Sequence[ScalarType], cast: str, location: Location) -> Block:
    block = Block(elements)
    b = Builder(block)
    b.location = location
    *factors, total = block.arguments
    x, y = (_converted(b, factor, elements[-1], cast == "cast_signed") for factor in factors)
    times, plus = (KINDS[name] for name in (("and", "or") if total.type == I1 else ("mul", "add")))
    b.create("linalg.yield", [plus.build(b, total, times.build(b, x, y))])
    return block


def _converted(b: Builder, x: Value, target: ScalarType, is_signed: bool) -> Value:
    source, sign = x.type.element, "s" if is_signed else "u"
    if source == target:
        return x
    widens = source.bits < target.bits
    if source.kind == "float":
        name = f"fpto{sign}i" if target.is_integer else "extf" if widens else "truncf"
    else:
        name = f"{sign}itofp" if target.kind == "float" else f"ext{sign}i" if widens else "trunci"
    return b.value(f"arith.{name}", x, type=target)


def _outline(block: Block) -> list[tuple[str, list[int | None]]]:
    """Each op's name, and the numbers of the block's values that it uses."""
    values = [*block.arguments, *(result for op in block.ops for result in op.results)]
    numbers = {value: number for number, value in enumerate(values)}
    return [(op.name, [numbers.get(x) for x in op.operands]) for op in block.ops]
