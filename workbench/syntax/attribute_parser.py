"""Parsing attributes."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from workbench.ir import AffineMap, affine, suggestion
from workbench.ir.attributes import UNIT, Array, DenseArray, DialectAttribute, Symbol, Typed
from workbench.ir.types import F64, I64, ScalarType, TensorType, Type, VectorType
from workbench.syntax import literals
from workbench.syntax.scanner import WORD, code_only
from workbench.syntax.type_parser import TypeParser
from workbench.syntax.weights import CHECKSUM, in_this_process

T = TypeVar("T")

_RELATION = re.compile(r"[<>=]=")
_SUFFIX_NAME = re.compile(r"[\w$.\-]+", re.ASCII)
_BLOB = re.compile(r'(?<![\w$.\-])([\w$.\-]++|"[^"\n]*+")\s*+:\s*+"0x([0-9a-fA-F]*+)"')


_NOT_IN_THE_TEXT = (
    'these weights are only named in the text; write the program with `m.save("name.mlir")`, '
    "which puts them in a file beside it, and read it with `wb.load`"
)

FindWeights = Callable[[str, tuple[int, ...]], Array | None]


class AttributeParser(TypeParser):
    find_weights: FindWeights = staticmethod(in_this_process)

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
        if self.accept("affine_set", "<"):
            return self._affine_set()
        if self.peek("strided"):
            return self.strided_layout()
        if self.accept("dense_resource"):
            name, type = self._literal_body_and_type()
            return Typed(self.resource(name, type, start), type)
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
            return self.use_alias(f"#{name}", start)
        if "." not in name:
            raise self.error(f"#{name} is not defined{suggestion(f'#{name}', self.aliases)}", start)
        return DialectAttribute(name, None)

    def literal(self, start: int, read: Callable[[], T], body: str = "") -> T:
        try:
            return read()
        except literals.Misprint as problem:
            raise self.error(str(problem), self.text.index(body, start) + problem.offset) from None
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
        if ":" in body and ":" in code_only(body):  # That is the type, with the `>` of its own.
            raise self.error("this `<` is never closed")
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
        return Typed(self.literal(start, lambda: literals.read_dense(body, type), body), type)

    def resource(self, name: str, type: Type, start: int) -> Array:
        """The data of `dense_resource<name>`: from the `{-# ... #-}` at the end, or weights."""
        if name in self._blobs:
            data = self._blobs[name][8:]  # The first four bytes give the alignment.
            read = self.literal(start, lambda: literals.read_bytes(bytes.fromhex(data), type))
            return np.asarray(read)
        if name == "__elided__":
            raise self.error(_ELIDED, start)
        try:
            array = self.find_weights(name, type.shape)
        except ValueError as problem:
            raise self.error(f"these weights cannot be loaded: {problem}", start) from None
        if array is None:
            raise self.error(_NOT_IN_THE_TEXT if CHECKSUM.search(name) else _ELIDED, start)
        if (array.shape, array.dtype) != (type.shape, type.dtype):
            found = f"{array.dtype} of shape {list(array.shape)}"
            raise self.error(f"these weights are {found}, and not a {type}", start)
        return array

    @functools.cached_property
    def _blobs(self) -> dict[str, str]:
        section = self.text.find("{-#", self.position)
        return dict(_BLOB.findall(self.text, section)) if section >= 0 else {}

    def _affine_map(self) -> AffineMap:
        found = self.affine_map()
        self.expect(">")
        return found

    def affine_map(self) -> AffineMap:
        """`(d0, d1)[s0] -> (d0 + s0)`."""
        dims, symbols, expression = self._affine_names()
        self.expect("->")
        return AffineMap(dims, tuple(self.delimited("()", expression)), symbols)

    def _affine_set(self) -> affine.IntegerSet:
        def constraint() -> tuple[affine.AffineExpr, bool]:
            left, relation = expression(), self.require(_RELATION, "`>=`, `<=` or `==`")[0]
            large, small = (left, expression())[:: -1 if relation == "<=" else 1]
            return large if small == 0 else affine.Binary("-", large, small), relation == "=="

        dims, symbols, expression = self._affine_names()
        self.expect(":")
        tests = self.delimited("()", constraint)
        self.expect(">")
        map = AffineMap(dims, tuple(expr for expr, _ in tests), symbols)
        return affine.IntegerSet(map, tuple(is_equality for _, is_equality in tests))

    def _affine_names(self) -> tuple[int, int, Callable[[], affine.AffineExpr]]:
        """Reads `(d0, d1)[s0]`. Gives the two counts, and a reader of expressions in them."""
        dims = self.delimited("()", self.word)
        symbols = self.delimited("[]", self.word) if self.peek("[") else []
        names: dict[str, affine.AffineExpr] = {n: affine.Dim(i) for i, n in enumerate(dims)}
        names |= {n: affine.Sym(i) for i, n in enumerate(symbols)}
        for name in (name for name in names if [*dims, *symbols].count(name) > 1):
            raise self.error(f"this map names `{name}` twice")

        def leaf() -> affine.AffineExpr:
            start = self.position
            if not (name := self.match(WORD)):
                return self.integer()
            if name[0] not in names:
                raise self.error(f"`{name[0]}` is not a dimension or symbol of this map", start)
            return names[name[0]]

        return len(dims), len(symbols), lambda: self.affine_expression(leaf)

    def affine_expression(self, leaf: Callable[[], affine.AffineExpr]) -> affine.AffineExpr:
        """Sums and products of what `leaf` reads."""
        operators_seen = 0

        def chain(operators: tuple[str, ...], operand: Callable[[], affine.AffineExpr]) -> Any:
            nonlocal operators_seen
            expr = operand()
            while name := next((name for name in operators if self.accept(name)), None):
                operators_seen += 1
                self.go_down(operators_seen)  # `a + b + c` is `(a + b) + c`.
                start, other = self.position, operand()
                terms, number = affine.linear_terms(other) or (None, 0)
                if name.isalpha() and terms == {} and number < 1:
                    raise self.error(f"`{name}` needs a positive divisor, not {number}", start)
                expr = affine.Binary(name, expr, other)
            return expr

        def total() -> affine.AffineExpr:
            return chain(("+", "-"), lambda: chain(("*", "floordiv", "ceildiv", "mod"), atom))

        def atom() -> affine.AffineExpr:
            with self.nested():
                if self.accept("("):
                    inner = total()
                    self.expect(")")
                    return inner
                if self.accept("-"):
                    inner = atom()
                    return -inner if isinstance(inner, int) else affine.Binary("*", inner, -1)
            return leaf()

        return total()


_ELIDED = (
    "the data of this constant was left out when the program was printed; print it again "
    "without --mlir-elide-elementsattrs-if-larger (in JAX: `lowered.as_text()`)"
)
