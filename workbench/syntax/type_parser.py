"""Parsing types, and the aliases that stand for types and attributes."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from workbench.ir import AffineMap, ScalarType, TensorType, TupleType, Type, VectorType, affine
from workbench.ir.attributes import DialectAttribute
from workbench.ir.errors import suggestion
from workbench.ir.types import (
    DYNAMIC,
    NONE,
    SCALARS,
    FunctionType,
    MemRefType,
    OpaqueType,
    UnrankedType,
)
from workbench.limits import MAX_RANK, MAX_TEXT_BYTES
from workbench.syntax.scanner import WORD, Scanner, end_before

_SIZE = re.compile(r"(?:([0-9]{1,18})|\?|\[([0-9]{1,18})\])\s*x")
_UNRANKED = re.compile(r"\*\s*x")
_SIZE_ALONE = re.compile(r"[0-9]{1,18}+(?![0-9])|\?|\[[0-9]{1,18}\]")
_SIMPLE_TYPE = re.compile(r"(?:tensor|vector|memref)<[\w?\[\]]+>")
_OUT_OF_SCOPE = {"quant": "quantized types", "stablehlo.token": "tokens", "mhlo.token": "tokens"}
_WORKGROUP_SPACES = DialectAttribute("gpu.address_space", "workgroup"), 3


class Alias(NamedTuple):
    meaning: Any
    # As it would be written out. A few aliases of aliases can stand for terabytes.
    length: int
    depth: int
    text: str


class StridedLayout(NamedTuple):
    strides: tuple[int, ...]
    offset: int


class MemRefOfVectors(MemRefType):
    """`memref<2xvector<4xi32>>` is read as `memref<2x4xi32>`, and its loads as vector loads."""

    def __init__(self, shape: Sequence[int], vector: VectorType) -> None:
        super().__init__([*shape, *vector.shape], vector.element)
        self.vector = vector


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
        first, meaning = self.position, self.attribute()
        if name.startswith("!") and not isinstance(meaning, Type):
            raise self.error(
                f"{name} must stand for a type; the name of an attribute starts with #"
            )
        text = self.text[first : end_before(self.position, self.text)].replace("\n", " ")
        self.aliases[name] = Alias(
            meaning, self.position + self._expanded - start, self.deepest, text
        )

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
        is_unranked = word != "vector" and bool(self.match(_UNRANKED))
        shape, scalable = [], []
        while size := self.match(_SIZE):
            shape.append(int(size[1] or size[2] or DYNAMIC))
            scalable.append(size[2] is not None)
        if self.match(_SIZE_ALONE):
            raise self.expected("`x` after this size")
        element = self.type()
        if word == "memref" and isinstance(element, VectorType) and not is_unranked:
            self.expect(">")
            return MemRefOfVectors(shape, element)
        if not isinstance(element, ScalarType) or element == NONE:
            raise self.error(f"the elements of a {word} must be numbers, not {element}", start)
        if len(shape) > MAX_RANK:
            raise self.error(f"this {word} has rank {len(shape)}; the limit is {MAX_RANK}", start)
        if math.prod(max(1, size) for size in shape) * max(8, element.bits) >= 2**66:
            raise self.error(f"this {word} has more bytes than 64 bits can count", start)
        type: Type
        if is_unranked and not shape:
            type = UnrankedType(word, element)
        elif word == "vector":
            if min(shape, default=1) < 1 or element.kind == "complex":
                raise self.error("a vector needs known, positive sizes and real elements", start)
            type = VectorType(shape, element, scalable)
        elif any(scalable):
            raise self.error(f"only a vector can have a scalable size, not a {word}", start)
        elif word == "memref":
            type = MemRefType(shape, element, *self._layout(shape))
        else:
            type = TensorType(shape, element)
            if self.accept(","):
                self.attribute()  # An encoding, such as bounds, does not change the values.
        self.expect(">")
        return type

    def _layout(self, shape: Sequence[int]) -> tuple[Any, int, bool]:
        """The strides, the offset, and whether it is in workgroup memory. Other spaces are one."""
        layout: Any = None
        in_workgroup = False
        while self.accept(","):
            start = self.position
            given = self.strided_layout() if self.peek("offset") else self.attribute()
            in_workgroup |= given in _WORKGROUP_SPACES
            if isinstance(given, AffineMap):
                is_plain = given == AffineMap.identity(len(shape))
                given = None if is_plain else self._layout_of(given, start)
            if isinstance(given, StridedLayout):
                layout, count = given, len(given.strides)
                if count != len(shape):
                    raise self.error(
                        f"this layout has {count} strides, for rank {len(shape)}", start
                    )
        strides, offset = layout or (None, 0)
        return strides, offset, in_workgroup

    def strided_layout(self) -> StridedLayout:
        def extent() -> int:
            return DYNAMIC if self.accept("?") else self.integer()

        if self.accept("offset", ":"):  # The older spelling.
            offset = extent()
            self.expect(",", "strides", ":")
            return StridedLayout(tuple(self.delimited("[]", extent)), offset)
        self.expect("strided", "<")
        strides = self.delimited("[]", extent)
        offset = extent() if self.accept(",", "offset", ":") else 0
        self.expect(">")
        return StridedLayout(tuple(strides), offset)

    def _layout_of(self, map: AffineMap, start: int) -> StridedLayout:
        """An older layout: a map from indices to an address, with a symbol for each `?`."""
        layouts = []
        for symbol in (0, 1):  # Whatever changes with the symbols is a `?`.
            dims, symbols = AffineMap.identity(map.num_dims).results, [symbol] * map.num_symbols
            exprs = [affine.evaluate(e, dims, symbols, affine.Binary) for e in map.results]
            terms = affine.linear_terms(exprs[0]) if len(exprs) == 1 else None
            if terms is None:
                raise self.error("this layout is not one of strides and an offset", start)
            layouts.append([*(terms[0].get(dim, 0) for dim in range(len(dims))), terms[1]])
        *strides, offset = (x if x == y else DYNAMIC for x, y in zip(*layouts, strict=True))
        return StridedLayout(tuple(strides), offset)

    def types(self) -> list[Type]:
        return self.separated(self.type)

    def result_types(self) -> list[Type]:
        """What follows an arrow: one type, or any number in parentheses."""
        return self.delimited("()", self.type) if self.peek("(") else [self.type()]
