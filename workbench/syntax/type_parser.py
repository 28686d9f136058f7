"""Parsing types, and the aliases that stand for types and attributes."""

import math
import re
from typing import Any, NamedTuple

from workbench.ir import ScalarType, TensorType, TupleType, Type, VectorType, suggestion
from workbench.ir.types import DYNAMIC, NONE, SCALARS, FunctionType, MemRefType, OpaqueType
from workbench.limits import MAX_RANK, MAX_TEXT_BYTES
from workbench.syntax.scanner import WORD, Scanner

_SIZE = re.compile(r"(?:([0-9]{1,18})|\?|\[([0-9]{1,18})\])\s*x")
_SIZE_ALONE = re.compile(r"[0-9]{1,18}+(?![0-9])|\?|\[[0-9]{1,18}\]")
_SIMPLE_TYPE = re.compile(r"(?:tensor|vector|memref)<[\w?\[\]]+>")
_OUT_OF_SCOPE = {"quant": "quantized types", "stablehlo.token": "tokens", "mhlo.token": "tokens"}


class Alias(NamedTuple):
    meaning: Any
    # As it would be written out. A few aliases of aliases can stand for terabytes.
    length: int
    depth: int


class TypeParser(Scanner):
    def __init__(self, text: str, file: str, first_line: int = 1) -> None:
        super().__init__(text, file, first_line)
        self.aliases: dict[str, Alias] = {}
        self._expanded = 0  # The length of all the aliases that were used.
        self._seen_types: dict[str, Type] = {}

    def attribute(self) -> Any:
        raise NotImplementedError

    # Aliases.

    def define_alias(self, name: str) -> None:
        start, self.deepest = self.position + self._expanded, 0
        meaning = self.attribute()
        if name.startswith("!") and not isinstance(meaning, Type):
            raise self.error(
                f"{name} must stand for a type; the name of an attribute starts with #"
            )
        self.aliases[name] = Alias(meaning, self.position + self._expanded - start, self.deepest)

    def use_alias(self, name: str, start: int) -> Any:
        alias = self.aliases[name]
        self.go_down(alias.depth)
        self._expanded += alias.length
        if self._expanded > MAX_TEXT_BYTES:
            limit = f"the limit of {MAX_TEXT_BYTES // 10**6} MB"
            raise self.error(f"with its aliases written out, this text is over {limit}", start)
        return alias.meaning

    # Types.

    def type(self) -> Type:
        simple = _SIMPLE_TYPE.match(self.text, self.position)
        if simple and simple[0] in self._seen_types:  # Most of a program is repeated types.
            self.advance_to(simple.end())
            return self._seen_types[simple[0]]
        type = self._type()
        if simple:
            self._seen_types[simple[0]] = type
        return type

    def _type(self) -> Type:
        start = self.position
        if self.peek("("):
            inputs = self.delimited("()", self.type)
            self.expect("->")
            return FunctionType(inputs, self.result_types())
        if self.accept("!"):
            return self._dialect_type(start)
        word = self.require(WORD, "a type")[0]
        if word in ("tensor", "vector", "memref"):
            with self.nested():
                return self._shaped_type(word, start)
        if word == "tuple":
            return TupleType(self.delimited("<>", self.type))
        if word == "complex" and self.peek("<"):
            word = f"complex<{self.bracketed_text().strip()}>"
        word = re.sub(r"^si(?=\d)", "i", word)
        if word in SCALARS or word == "none":
            return SCALARS.get(word, NONE)
        hint = suggestion(word, [*SCALARS, "tensor", "vector", "memref"])
        raise self.error(f"`{word}` is not a type that Workbench knows{hint}", start)

    def _dialect_type(self, start: int) -> Type:
        name = self.word()
        if f"!{name}" in self.aliases:
            return self.use_alias(f"!{name}", start)
        for prefix, what in _OUT_OF_SCOPE.items():
            if name.startswith(prefix):
                raise self.error(f"Workbench does not support {what}, such as !{name}", start)
        return OpaqueType(f"!{name}<{self.bracketed_text()}>" if self.peek("<") else f"!{name}")

    def _shaped_type(self, word: str, start: int) -> Type:
        self.expect("<")
        if self.peek("*"):
            raise self.error(f"this {word} is unranked; write a `?` for each dimension", start)
        shape, scalable = [], []
        while size := self.match(_SIZE):
            shape.append(int(size[1] or size[2] or DYNAMIC))
            scalable.append(size[2] is not None)
        if self.match(_SIZE_ALONE):
            raise self.expected("`x` after this size")
        element = self.type()
        if not isinstance(element, ScalarType) or element == NONE:
            raise self.error(f"the elements of a {word} must be numbers, not {element}", start)
        if len(shape) > MAX_RANK:
            raise self.error(f"this {word} has rank {len(shape)}; the limit is {MAX_RANK}", start)
        if math.prod(max(1, size) for size in shape) * max(8, element.bits) >= 2**66:
            raise self.error(f"this {word} has more bytes than 64 bits can count", start)
        type: Type
        if word == "vector":
            if min(shape, default=1) < 1 or element.kind == "complex":
                raise self.error("a vector needs known, positive sizes and real elements", start)
            type = VectorType(shape, element, scalable)
        elif any(scalable):
            raise self.error(f"only a vector can have a scalable size, not a {word}", start)
        elif word == "memref":
            type = MemRefType(shape, element, *self._layout(len(shape)))
        else:
            type = TensorType(shape, element)
            if self.accept(","):
                self.attribute()  # An encoding, such as bounds, does not change the values.
        self.expect(">")
        return type

    def _layout(self, rank: int) -> tuple[list[int] | None, int]:
        def extent() -> int:
            return DYNAMIC if self.accept("?") else self.integer()

        if not self.accept(","):
            return None, 0
        start = self.position
        if self.accept("offset", ":"):  # The older spelling.
            offset = extent()
            self.expect(",", "strides", ":")
            strides = self.delimited("[]", extent)
        else:
            self.expect("strided", "<")
            strides = self.delimited("[]", extent)
            offset = extent() if self.accept(",", "offset", ":") else 0
            self.expect(">")
        if len(strides) != rank:
            raise self.error(f"this layout has {len(strides)} strides, for rank {rank}", start)
        return strides, offset

    def types(self) -> list[Type]:
        return self.separated(self.type)

    def result_types(self) -> list[Type]:
        """What follows an arrow: one type, or any number in parentheses."""
        return self.delimited("()", self.type) if self.peek("(") else [self.type()]
