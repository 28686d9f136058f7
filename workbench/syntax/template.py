"""An op's custom form, written once and used both to print and to parse.

    syntax = " $operand, dims = $permutation$attrs : $signature"

A template is the text after the op's name, with these holes:

    $field               an operand, a list of operands, or an attribute in its short form
    $type(field)         the types of those operands; `$type(results)` is the result types
    $operands            every operand
    $signature           (operand types) -> result types
    $short_signature     the same, or one type if it serves for all
    $attrs               the attributes that no other hole shows, as ` {name = value}`
    $flags               permissions such as `fastmath<fast>`, which are read and dropped
    $keyword_attrs       the same, after the word `attributes`
    $body                the op's region
    (? ... ?)            a part that is left out when its fields are empty

An op whose form does not fit defines `parse` and `print` methods instead.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from workbench.ir import SEGMENTS, Attr, IndexList, Operation, Value, type_list
from workbench.ir.fields import OperandField, Operands
from workbench.syntax.attribute_printer import attribute_text, symbol_text

if TYPE_CHECKING:
    from workbench.syntax.parser import Parser, Parts
    from workbench.syntax.printer import Printer

_HOLE = re.compile(r"\(\?(.*?)\?\)|\$type\((\w+)\)|\$(\w+)")
Groups = dict[str, list[Value]]  # The operands read so far, by field.


def _all(groups: Groups) -> list[Value]:
    return [value for group in groups.values() for value in group]


class Piece:
    """One part of a template. As it stands, it prints and reads nothing."""

    keys: tuple[str, ...] = ()  # The attributes that it shows.

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        return ""

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        pass

    def is_present(self, op: Operation) -> bool:
        return False

    def comes_next(self, parser: Parser) -> bool:
        return True


class Text(Piece):
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = re.findall(r"->|\w+|\S", text)

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        return self.text

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        parser.expect(*self.tokens)


class OperandHole(Piece):
    def __init__(self, field: OperandField | None) -> None:
        self.field = field  # None: every operand.
        self.keys = (field.key,) if isinstance(field, IndexList) else ()

    def values(self, op: Operation) -> Sequence[Value]:
        return op.operand_groups[self.field.position] if self.field else op.operands

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        if isinstance(self.field, IndexList):
            return f"[{printer.values(getattr(op, self.field.name))}]"
        return printer.values(self.values(op))

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        if isinstance(self.field, IndexList):
            items = parser.indices()
            parts.attributes[self.field.key], values = self.field.split(items)
        elif self.field is None or isinstance(self.field, Operands):
            values = parser.operands()
        else:
            values = [parser.operand()]
        groups[self.field.name if self.field else "operands"] = values

    def is_present(self, op: Operation) -> bool:
        return bool(self.values(op))

    def comes_next(self, parser: Parser) -> bool:
        return parser.peek("%")


class TypeHole(OperandHole):
    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        return type_list(value.type for value in self.values(op))

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        parser.types_of(groups.get(self.field.name, []) if self.field else _all(groups))

    def comes_next(self, parser: Parser) -> bool:
        return True


class ResultTypes(Piece):
    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        return type_list(op.result_types)

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        parts.result_types = parser.result_types() if parser.peek("(") else parser.types()

    def is_present(self, op: Operation) -> bool:
        return bool(op.results)


class Signature(Piece):
    def __init__(self, short: bool) -> None:
        self.short = short

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        if self.short and all(operand.type == op.type for operand in op.operands):
            return str(op.type)
        return printer.signature(op)

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        if self.short and not parser.peek("("):
            parts.result_types = parser.types()[-1:]
        else:
            parts.result_types = parser.signature(_all(groups))


class AttributeHole(Piece):
    """An attribute, in the short form that its Kind names."""

    def __init__(self, field: Attr[Any]) -> None:
        self.field = field
        self.keys = (field.key,)

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        value = op.attributes.get(self.field.key, self.field.default)
        match self.field.kind.short:
            case "int" | "word":
                return str(value)
            case "ints" | "pairs":
                return str([list(item) if isinstance(item, tuple) else item for item in value])
            case "flag":
                return self.field.key
            case "name":
                return symbol_text(value)
        return attribute_text(op.canonical_attribute(self.field.key))

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        value: Any
        match self.field.kind.short:
            case "int":
                value = parser.integer()
            case "word" if not parser.peek('"') and not parser.peek("#"):
                value = parser.word()
            case "flag":
                value = parser.accept(self.field.key)
            case "name":
                value = parser.symbol_name()
            case _:
                value = parser.attribute()
        parts.attributes[self.field.key] = value

    def is_present(self, op: Operation) -> bool:
        return op.attributes.get(self.field.key, self.field.default) != self.field.default

    def comes_next(self, parser: Parser) -> bool:
        opening = {"flag": self.field.key, "name": "@"}.get(self.field.kind.short)
        return opening is None or parser.peek(opening)


class OtherAttributes(Piece):
    def __init__(self, keyword: bool) -> None:
        self.keyword = keyword

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        return printer.attributes(op, shown, self.keyword)

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        if not self.keyword or parser.accept("attributes"):
            parts.attributes |= parser.dictionary()


class Flags(Piece):
    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        parser.skip_flags()


class Body(Piece):
    def __init__(self, isolated: bool) -> None:
        self.isolated = isolated

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        return printer.region(op.regions[0])

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        parts.regions.append(parser.region(isolated=self.isolated))


class OptionalPart(Piece):
    def __init__(self, pieces: list[Piece]) -> None:
        self.pieces = pieces
        self.keys = tuple(key for piece in pieces for key in piece.keys)

    def print(self, op: Operation, printer: Printer, shown: Sequence[str]) -> str:
        if not any(piece.is_present(op) for piece in self.pieces):
            return ""
        return "".join(piece.print(op, printer, shown) for piece in self.pieces)

    def parse(self, parser: Parser, parts: Parts, groups: Groups) -> None:
        start = parser.position
        opening, first_hole, *_ = self.pieces
        assert isinstance(opening, Text)
        found = parser.accept(*opening.tokens) and first_hole.comes_next(parser)
        parser.position = start
        if found:
            for piece in self.pieces:
                piece.parse(parser, parts, groups)


class Template:
    def __init__(self, kind: type[Operation], syntax: str) -> None:
        self.kind = kind
        self.pieces = self._split(syntax)
        self.shown = [SEGMENTS, *(key for piece in self.pieces for key in piece.keys)]

    def print(self, op: Operation, printer: Printer) -> str:
        return "".join([piece.print(op, printer, self.shown) for piece in self.pieces])

    def parse(self, parser: Parser, parts: Parts) -> Parts:
        groups: Groups = {}
        for piece in self.pieces:
            piece.parse(parser, parts, groups)
        ordered = [groups.get(field.name, []) for field in self.kind.operand_fields]
        parts.operands = groups.get("operands", [value for group in ordered for value in group])
        if self.kind.has_segments:
            parts.attributes[SEGMENTS] = [len(group) for group in ordered]
        return parts

    def _split(self, syntax: str) -> list[Piece]:
        pieces: list[Piece] = []
        end = 0
        for hole in _HOLE.finditer(syntax):
            pieces += [Text(syntax[end : hole.start()]), self._hole(*hole.groups())]
            end = hole.end()
        return [*pieces, Text(syntax[end:])]

    def _hole(self, optional: str | None, typed: str | None, name: str | None) -> Piece:
        operands: dict[str | None, OperandField | None] = {"operands": None}
        operands |= {field.name: field for field in self.kind.operand_fields}
        if optional is not None:
            return OptionalPart(self._split(optional))
        if typed is not None:
            return ResultTypes() if typed == "results" else TypeHole(operands[typed])
        if name in ("signature", "short_signature"):
            return Signature(short=name == "short_signature")
        if name in ("attrs", "keyword_attrs"):
            return OtherAttributes(keyword=name == "keyword_attrs")
        if name == "flags":
            return Flags()
        if name == "body":
            return Body(self.kind.is_isolated)
        if name in operands:
            return OperandHole(operands[name])
        return AttributeHole(self.kind.attribute_fields[str(name)])


template_of: Callable[..., Template] = functools.cache(Template)
