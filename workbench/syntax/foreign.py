"""The custom form of an op that we do not know, such as `llvm.add %a, %b : i32`.

Only its dialect knows that form, so this goes by habits: an op ends with its line, a `{` at the end
of a line opens a region, and the last types are those of the results. That is enough to show it.
"""

from __future__ import annotations

import contextlib
import difflib
import re
from typing import TYPE_CHECKING, Any

from workbench.ir import REGISTRY, Error, Operation, Type, suggestion
from workbench.ir.branches import SUCCESSORS
from workbench.ir.types import OpaqueType
from workbench.syntax.scanner import WORD, end_before

if TYPE_CHECKING:
    from workbench.syntax.parser import Argument, Parser
    from workbench.syntax.printer import Printer

TEXT = "workbench.text"
"""The attribute that holds the op's own text, in pieces, between which go the holes below."""

OPERAND, ARGUMENT, TARGET, REGION = "\x10", "\x11", "\x12", "\x13"
UNKNOWN_TYPE = OpaqueType("!unknown")

_PIECE = re.compile(
    r'"(?:[^"\\\n]+|\\.)*+"|(?P<end>(?:[ \t]*+//.*)?\n|\Z)|%(?P<name>[\w$.\-]+)|->|loc\(|#?\w+|.'
)
_GOES_ON = re.compile(r"(?:\s|//.*)*+(?:[:,={]|->|(?:to|into|from|else|do|ins|outs)\b)")
_OPENS_REGION = re.compile(r"\{[ \t]*+(?://.*)?\n(?!\s*[\w.\"]+\s*=)|\{\s*[%^]")
_BEFORE_RESULTS = ("->", "to", "into", ":")
_MISSPELLABLE = ("stablehlo", "mhlo", "chlo", "flow", "func", "check")  # We have all of these.


def is_foreign(name: str) -> bool:
    """Whether a name that we do not know is some dialect's op, and not a slip."""
    dialect, dot, _ = name.partition(".")
    family = name.rpartition(".")[0] + "." if name.count(".") > 1 else ""  # Its names are alike.
    relatives = [known.removeprefix(family) for known in REGISTRY if known.startswith(family)]
    close = difflib.get_close_matches(name.removeprefix(family), relatives, n=1, cutoff=0.9)
    dialects = {known.partition(".")[0] for known in REGISTRY}
    is_misspelt = dialect not in dialects and suggestion(dialect, dialects)
    return bool(dot) and dialect not in _MISSPELLABLE and not close and not is_misspelt


def read_foreign_op(parser: Parser, result_count: int) -> Operation:
    location, name = parser.op_location, WORD.match(parser.text, parser.position)
    assert name is not None
    text, at, depth, types_at = "", name.end(), 0, None
    operands, targets, regions = [], [], []
    arguments: list[Argument] = []
    while piece := _PIECE.match(parser.text, at):
        word, parser.position, at = piece[0], piece.start(), piece.end()
        if piece["end"] is not None:
            if not word or not (depth or text.endswith(",") or _GOES_ON.match(parser.text, at)):
                break
            word = " "
        elif word == "loc(":
            parser.position = at - 1
            word, at = "", at + len(parser.bracketed_text()) + 1
        elif piece["name"] and parser.is_defined(piece["name"]):
            operands.append(parser.operand())
            word, at = OPERAND, _end_of_last_piece(parser)
        elif piece["name"]:
            arguments.append((parser.new_name(), _type_after(parser)))
            word = ARGUMENT
        elif word == "^":
            targets.append(parser.successor())
            word, at = TARGET, _end_of_last_piece(parser)
        elif _OPENS_REGION.match(parser.text, piece.start()):
            regions.append(parser.region(arguments))
            word, at, arguments = REGION, _end_of_last_piece(parser), []
        elif word in "([{<":
            depth += 1
        elif word in ")]}>":
            if not depth and word == "}":
                break
            depth = max(0, depth - 1)
        elif word in _BEFORE_RESULTS and not depth:
            types_at = at
        elif word[0] == "#" and word in parser.aliases:
            word = parser.aliases[word].text
        text += "" if word == " " and text.endswith(" ") else word
    end, attributes = parser.position, {TEXT: text.rstrip()}
    for name_, _ in arguments:
        raise Error(f"%{name_} is not defined here", location)
    types = _types_at(parser, types_at, result_count)
    parser.advance_to(end)
    op = Operation(operands, types, attributes | _targets(targets), regions, location)
    op.name = name[0]
    parser.guessed.update(op.results)
    return op


def _targets(numbers: list[int]) -> dict[str, Any]:
    return {SUCCESSORS: tuple(numbers)} if numbers else {}


def _end_of_last_piece(parser: Parser) -> int:
    return end_before(parser.position, parser.text)


def _type_after(parser: Parser) -> Type:
    with contextlib.suppress(Error):
        if parser.accept(":"):
            return parser.type()
    return UNKNOWN_TYPE


def _types_at(parser: Parser, position: int | None, count: int) -> list[Type]:
    """A guess. The first op that says what type a result has puts it right."""
    with contextlib.suppress(Error):
        if position is not None and count:
            parser.advance_to(position)
            types = parser.result_types() if parser.peek("(") else parser.types()
            return [*[UNKNOWN_TYPE] * count, *types][-count:]
    return [UNKNOWN_TYPE] * count


def print_foreign_op(op: Operation, printer: Printer) -> str:
    text, operands, regions = op.attributes[TEXT], iter(op.operands), iter(op.regions)
    targets = iter(op.attributes.get(SUCCESSORS, ()))
    heads = text.split(REGION)[:-1]  # A region's arguments stand before it, or in its label.
    named = [r for r, head in zip(op.regions, heads, strict=True) if ARGUMENT in head]
    arguments = (argument for region in named for argument in region.block.arguments)

    def filled(hole: re.Match[str]) -> str:
        if hole[0] == REGION:
            return printer.region(region := next(regions), label=region not in named)
        if hole[0] == TARGET:
            return f"^bb{next(targets)}"
        return printer.value(next(operands if hole[0] == OPERAND else arguments))

    return op.name + re.sub(f"[{OPERAND}-{REGION}]", filled, text)
