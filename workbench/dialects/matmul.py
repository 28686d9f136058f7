"""`linalg.matmul`: a loop nest whose maps and body go without saying."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects.linalg import NamedLoopNest, Yield
from workbench.ir import REGISTRY, SEGMENTS, AffineMap, Block, Region
from workbench.syntax import Parser, Parts


class Matmul(NamedLoopNest):
    """Adds the product of two matrices to `outs`."""

    name = "linalg.matmul"

    @property
    def maps(self) -> Sequence[AffineMap]:
        return [AffineMap.picking(3, loops) for loops in ([0, 2], [2, 1], [0, 1])]

    def loop_kinds(self) -> Sequence[str]:
        return ["parallel", "parallel", "reduction"]

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = super().parse(parser)
        if parts.attributes[SEGMENTS] != [2, 1]:
            raise parser.expected("two `ins` and one `outs` before this")
        block = Block(operand.type.element for operand in parts.operands)
        x, y, total = block.arguments
        suffix, at = "f" if total.type.element.kind == "float" else "i", parser.op_location
        product = REGISTRY[f"arith.mul{suffix}"]([x, y], [total.type], location=at)
        added = REGISTRY[f"arith.add{suffix}"]([total, product.result], [total.type], location=at)
        for op in (product, added, Yield(added.results, location=at)):
            block.insert(op)
        parts.regions = [Region(block)]
        return parts
