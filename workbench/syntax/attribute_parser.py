"""Parsing types and attributes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from workbench.ir import (
    DYNAMIC,
    F64,
    I64,
    SCALARS,
    UNIT,
    AffineMap,
    DenseArray,
    DialectAttribute,
    FunctionType,
    MemRefType,
    ScalarType,
    Symbol,
    TensorType,
    TupleType,
    Type,
    Typed,
    VectorType,
    affine,
    suggestion,
)
from workbench.ir.types import NONE, OpaqueType
from workbench.syntax import literals
from workbench.syntax.scanner import WORD, Scanner

T = TypeVar("T")

MAX_RANK = 32
_SIZE = re.compile(r"(?:([0-9]{1,18})|\?|\[([0-9]{1,18})\])\s*x")
_SIMPLE_TYPE = re.compile(r"(?:tensor|vector|memref)<[\w?\[\]]+>")
_SUFFIX_NAME = re.compile(r"[\w$.\-]+", re.ASCII)
_OUT_OF_SCOPE = {"quant": "quantized types", "stablehlo.token": "tokens", "mhlo.token": "tokens"}


class AttributeParser(Scanner):
    def __init__(self, text: str, file: str, first_line: int = 1) -> None:
        super().__init__(text, file, first_line)
        self.aliases: dict[str, Any] = {}
        self._seen_types: dict[str, Type] = {}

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
            return self.aliases[f"!{name}"]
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
        element = self.type()
        if not isinstance(element, ScalarType) or element == NONE:
            raise self.error(f"the elements of a {word} must be numbers, not {element}", start)
        if len(shape) > MAX_RANK:
            raise self.error(f"this {word} has rank {len(shape)}; the limit is {MAX_RANK}", start)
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

    # Attributes.

    def attribute(self) -> Any:
        start = self.position
        if self.peek('"'):
            return self.string()
        if self.peek("["):
            return tuple(self.delimited("[]", self.attribute))
        if self.peek("{"):
            return self.dictionary()
        if self.peek("@"):
            return self.symbol()
        if self.accept("#"):
            return self._dialect_attribute(start)
        for word, value in (("true", True), ("false", False), ("unit", UNIT)):
            if self.accept(word):
                return value
        if number := self.match(literals.NUMBER):
            return self._number(number[0], start)
        if self.accept("dense"):
            return self._dense(start)
        if self.accept("array", "<"):
            return self._array(start)
        if self.accept("affine_map", "<"):
            return self._affine_map()
        if self.accept("dense_resource"):
            return self._resource(start)
        if self.skip_location():
            return UNIT
        if not (WORD.match(self.text, start) or self.peek("(") or self.peek("!")):
            raise self.expected("an attribute")
        return self.type()

    def dictionary(self) -> dict[str, Any]:
        """`{name = value, flag}`, or {} if no brace comes next."""
        entries: dict[str, Any] = {}

        def entry() -> None:
            start = self.position
            key = self.string() if self.peek('"') else self.word()
            if key in entries:
                raise self.error(f"the attribute `{key}` is given twice", start)
            entries[key] = self.attribute() if self.accept("=") else UNIT

        if self.peek("{"):
            self.delimited("{}", entry)
        return entries

    def number(self) -> int | float:
        """A number with no type after it."""
        start, word = self.position, self.require(literals.NUMBER, "a number")[0]
        return self.literal(
            start, lambda: int(word) if word.lstrip("+-").isdigit() else float(word)
        )

    def symbol_name(self) -> str:
        self.expect("@")
        return self.string() if self.peek('"') else self.require(_SUFFIX_NAME, "a name")[0]

    def symbol(self) -> Symbol:
        path = [self.symbol_name()]
        while self.accept("::"):
            path.append(self.symbol_name())
        return Symbol(tuple(path))

    def skip_location(self) -> bool:
        """Pass over `loc(...)`. An op's location is where it stands in this text."""
        start = self.position
        if self.accept("loc") and self.peek("("):
            self.bracketed_text()
            return True
        self.position = start
        return False

    def _dialect_attribute(self, start: int) -> Any:
        name = self.word()
        if self.peek("<"):
            return DialectAttribute(name, self.bracketed_text())
        if f"#{name}" in self.aliases:
            return self.aliases[f"#{name}"]
        if "." not in name:
            raise self.error(f"#{name} is not defined{suggestion(f'#{name}', self.aliases)}", start)
        return DialectAttribute(name, None)

    def literal(self, start: int, read: Callable[[], T]) -> T:
        try:
            return read()
        except ValueError as problem:
            raise self.error(str(problem), start) from None

    def _scalar_type(self) -> ScalarType:
        start = self.position
        type = self.type()
        if not isinstance(type, ScalarType) or type.kind in ("none", "complex"):
            raise self.error(f"expected an integer or float type, but found {type}", start)
        return type

    def _number(self, word: str, start: int) -> Any:
        is_float = "x" not in word and not word.lstrip("+-").isdigit()
        type = self._scalar_type() if self.accept(":") else F64 if is_float else I64
        value = self.literal(start, lambda: literals.read_numbers([word], type)).reshape(())
        return int(value) if type == I64 else Typed(value, type)

    def _array(self, start: int) -> DenseArray:
        element = self._scalar_type()
        words = []
        if self.accept(":"):
            words = self.separated(lambda: self.require(literals.NUMBER, "a number")[0])
        self.expect(">")
        values = self.literal(start, lambda: literals.read_numbers(words, element))
        return DenseArray(tuple(values.tolist()), element)

    def _literal_body_and_type(self) -> tuple[str, Type]:
        end = self.text.find(">", self.position)
        if not self.peek("<") or end < 0:
            raise self.expected("a literal between `<` and `>`")
        body = self.text[self.position + 1 : end].strip()
        self.advance_to(end + 1)
        self.expect(":")
        start = self.position
        type = self.type()
        if not isinstance(type, TensorType | VectorType):
            raise self.error(f"a dense literal is a tensor or a vector, not {type}", start)
        return body, type

    def _dense(self, start: int) -> Typed:
        body, type = self._literal_body_and_type()
        if body == "...":
            raise self.error(_ELIDED, start)
        return Typed(self.literal(start, lambda: literals.read_dense(body, type)), type)

    def _resource(self, start: int) -> Typed:
        """`dense_resource<name>`: the data is in the `{-# ... #-}` section that ends the file."""
        name, type = self._literal_body_and_type()
        section = self.text.find("{-#", self.position)
        blob = re.compile(rf'(?<![\w.]){re.escape(name)}\s*:\s*"0x([0-9a-fA-F]*)"')
        found = blob.search(self.text, section) if section >= 0 else None
        if not found:
            raise self.error(_ELIDED, start)
        data = found[1][8:]  # The first four bytes give the alignment.
        value = self.literal(start, lambda: literals.read_bytes(bytes.fromhex(data), type))
        return Typed(np.asarray(value), type)

    def _affine_map(self) -> AffineMap:
        dims = self.delimited("()", self.word)
        symbols = self.delimited("[]", self.word) if self.peek("[") else []
        names: dict[str, affine.AffineExpr] = {n: affine.Dim(i) for i, n in enumerate(dims)}
        names |= {n: affine.Sym(i) for i, n in enumerate(symbols)}

        def chain(operators: tuple[str, ...], operand: Callable[[], affine.AffineExpr]) -> Any:
            expr = operand()
            while name := next((name for name in operators if self.accept(name)), None):
                expr = affine.Binary(name, expr, operand())
            return expr

        def total() -> affine.AffineExpr:
            return chain(("+", "-"), lambda: chain(("*", "floordiv", "ceildiv", "mod"), atom))

        def atom() -> affine.AffineExpr:
            start = self.position
            with self.nested():
                if self.accept("("):
                    inner = total()
                    self.expect(")")
                    return inner
                if self.accept("-"):
                    inner = atom()
                    return -inner if isinstance(inner, int) else affine.Binary("*", inner, -1)
            if not (name := self.match(WORD)):
                return self.integer()
            if name[0] not in names:
                raise self.error(f"`{name[0]}` is not a dimension or symbol of this map", start)
            return names[name[0]]

        self.expect("->")
        results = self.delimited("()", total)
        self.expect(">")
        return AffineMap(len(dims), tuple(results), len(symbols))


_ELIDED = (
    "the data of this constant was left out when the program was printed; print it again "
    "without --mlir-elide-elementsattrs-if-larger (in JAX: `lowered.as_text()`)"
)
