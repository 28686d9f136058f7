"""Reading the blocks of a region that has several."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from workbench.ir import Block
from workbench.ir.branches import SUCCESSORS

if TYPE_CHECKING:
    from workbench.syntax.parser import Parser

LABEL = re.compile(r"\^[\w$.\-]+")
_PIECE = re.compile(r'"(?:[^"\\\n]+|\\.)*+"|//.*|[{}]|' + LABEL.pattern)


def with_further_blocks(parser: Parser, entry: Block, start: int) -> list[Block]:
    """The text may use a value above its definition. So a block waits for one that leads to it."""
    places, end = _labels_ahead(parser, start)
    blocks = {"": entry}
    while places:
        label = next((each for each in places if each in parser.labels), next(iter(places)))
        parser.position = places.pop(label)
        blocks[label] = parser.block(start)
    order, labels = list(blocks), list(parser.labels)
    for op in (op for block in blocks.values() for op in block.ops):
        targets = [labels[number] for number in op.attributes.get(SUCCESSORS, ())]
        for label in (label for label in targets if label not in blocks):
            raise op.error(f"goes to {label}, which is no later block of this region")
        if targets:
            op.attributes[SUCCESSORS] = tuple(map(order.index, targets))
    parser.position = end
    return list(blocks.values())


def _labels_ahead(parser: Parser, start: int) -> tuple[dict[str, int], int]:
    """Where each further block of the region starts, and where the region ends."""
    places: dict[str, int] = {}
    depth = 0
    for piece in _PIECE.finditer(parser.text, parser.position):
        depth += (piece[0] == "{") - (piece[0] == "}")
        if depth < 0:
            return places, piece.start()
        if depth == 0 and piece[0][0] == "^":
            parser.advance_to(piece.end())
            if parser.peek("("):
                parser.bracketed_text()
            if parser.peek(":") and places.setdefault(piece[0], piece.start()) != piece.start():
                parser.statement = piece.start()
                raise parser.error(f"there is already a block {piece[0]}", piece.start())
    raise parser.error("this `{` is never closed", start)
