"""`arith`: arithmetic on scalars and vectors. Integers are signless: the op decides on the sign."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.cf import is_only_asserted
from workbench.dialects.shared import numerics
from workbench.dialects.shared.constant import ConstantOp
from workbench.dialects.shared.elementwise import FLOATS, INTEGERS, Elementwise, Selecting, define
from workbench.dialects.shared.numerics import as_signed, as_unsigned
from workbench.dialects.shared.verifying import verify_same_element
from workbench.ir import Array, Builder, Run, Value, cast, constant_value
from workbench.ir.fields import ANY, INT, Attr, enum, refused
from workbench.ir.types import I1, INDEX, SCALARS, MemRefType, Type
from workbench.syntax import Parser, Parts, Printer


class Constant(ConstantOp):
    """A number, a vector or a tensor that is known at compile time."""

    name = "arith.constant"
    aliases = ("constant", "util.unfoldable_constant")


_ROUNDING_MODE = refused(
    "Workbench always rounds to the nearest, and a tie to even",
    unless=lambda raw: INT.read(raw) == 0,  # The number of `to_nearest_even`.
)


class Arithmetic(Elementwise):
    """Flags such as `fastmath<fast>` are permissions that we never use, so they are dropped."""

    fastmath = Attr(ANY, None)
    overflow = Attr(ANY, None, key="overflowFlags")
    roundingmode = Attr(_ROUNDING_MODE, None)
    hints = ("isExact",)
    reads_as: ClassVar[Callable[[Array], Array] | None] = None  # as_signed or as_unsigned.

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = Parts(parser.operands())
        parser.skip_flags()
        parts.attributes = parser.dictionary()
        parser.expect(":")
        parts.result_types = [parser.type()]
        return parts

    def compute(self, *operands: Array) -> Any:
        reads_as = type(self).reads_as
        result = super().compute(*map(reads_as, operands) if reads_as else operands)
        return result & 1 if self.type.element == I1 else result

    def fold(self, b: Builder) -> Any:
        constants = [constant_value(operand) for operand in self.operands]
        if self.type == INDEX and all(constant is not None for constant in constants):
            with np.errstate(all="ignore"):
                return np.asarray(self.compute(*constants))
        return None


_INTEGER_OPS: list[tuple[str, Callable[[Array], Array], Callable[..., Any], str]] = [
    ("addi", as_signed, np.add, "Integer sum, which wraps around."),
    ("subi", as_signed, np.subtract, "Integer difference, which wraps around."),
    ("muli", as_signed, np.multiply, "Integer product, which wraps around."),
    ("divsi", as_signed, numerics.divide, "Signed quotient, rounded towards zero."),
    ("divui", as_unsigned, numerics.divide, "Unsigned quotient."),
    ("ceildivsi", as_signed, numerics.ceil_divide, "Signed quotient, rounded up."),
    ("floordivsi", as_signed, numerics.floor_divide, "Signed quotient, rounded down."),
    ("remsi", as_signed, numerics.remainder, "Signed remainder."),
    ("remui", as_unsigned, numerics.remainder, "Unsigned remainder."),
    ("maxsi", as_signed, np.maximum, "The greater of two signed integers."),
    ("minsi", as_signed, np.minimum, "The lesser of two signed integers."),
    ("maxui", as_unsigned, np.maximum, "The greater of two unsigned integers."),
    ("minui", as_unsigned, np.minimum, "The lesser of two unsigned integers."),
    ("andi", as_signed, np.bitwise_and, "Bitwise and."),
    ("ori", as_signed, np.bitwise_or, "Bitwise or."),
    ("xori", as_signed, np.bitwise_xor, "Bitwise exclusive or."),
    ("shli", as_signed, numerics.shift_left, "Shift left."),
    ("shrsi", as_signed, numerics.shift_right_arithmetic, "Shift right, copying the sign bit."),
    ("shrui", as_unsigned, numerics.shift_right_logical, "Shift right, filling with zeros."),
]
for _name, _reads_as, _function, _doc in _INTEGER_OPS:
    define(Arithmetic, f"arith.{_name}", 2, INTEGERS, _function, _doc, reads_as=_reads_as)

_FLOAT_OPS: list[tuple[str, int, bool, Callable[..., Any], str]] = [
    ("addf", 2, True, np.add, "Float sum."),
    ("subf", 2, True, np.subtract, "Float difference."),
    ("mulf", 2, True, np.multiply, "Float product."),
    ("divf", 2, True, np.divide, "Float quotient."),
    ("remf", 2, False, np.fmod, "Float remainder, with the sign of the first operand."),
    ("negf", 1, False, np.negative, "Float negation."),
    ("maximumf", 2, False, numerics.maximum, "The greater of two floats; NaN wins."),
    ("minimumf", 2, False, numerics.minimum, "The lesser of two floats; NaN wins."),
    ("maxnumf", 2, False, numerics.max_number, "The greater of two floats; NaN loses."),
    ("minnumf", 2, False, numerics.min_number, "The lesser of two floats; NaN loses."),
]
_OLD_NAMES = {"maximumf": ("arith.maxf",), "minimumf": ("arith.minf",)}
for _name, _arity, _inexact, _function, _doc in _FLOAT_OPS:
    _facts: dict[str, Any] = {"inexact": _inexact, "aliases": _OLD_NAMES.get(_name, ())}
    define(Arithmetic, f"arith.{_name}", _arity, FLOATS, _function, _doc, **_facts)


class Comparison(Elementwise):
    arity = 2
    syntax = " $predicate, $operands$attrs : $type(operands)"

    def infer_types(self) -> Sequence[Type]:
        return [self.operands[0].type.with_element(I1)]

    def verify(self) -> None:
        self.verify_operands()
        verify_same_element(self, *self.operands)
        if self.type.element != I1:
            raise self.error(f"gives booleans, not {self.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        predicate = parser.string() if parser.peek('"') else parser.word()
        parser.expect(",")
        parts = Arithmetic.parse(parser)
        parser.check_types(parts.operands[:1], parts.result_types or [], parser.statement)
        return Parts(parts.operands, None, parts.attributes | {"predicate": predicate})

    def print(self, printer: Printer) -> str:
        head = printer.by_template(self, " $predicate, $operands$attrs")
        return f"{head} : {self.operands[0].type}"


class CompareIntegers(Comparison):
    """Compares integers. In the predicate, `s` is signed and `u` is unsigned."""

    name = "arith.cmpi"
    kinds = INTEGERS
    predicate = Attr(enum(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]))

    def compute(self, *operands: Array) -> Any:
        reads_as = as_signed if self.predicate[0] == "s" else as_unsigned
        return getattr(operator, self.predicate[-2:])(*map(reads_as, operands))

    def fold(self, b: Builder) -> Any:
        constants = [constant_value(operand) for operand in self.operands]
        known = self.operands[0].type == INDEX and all(c is not None for c in constants)
        holds = np.asarray(self.compute(*constants)) if known else None
        return None if known and is_only_asserted(self) else holds


_RELATIONS = ("eq", "gt", "ge", "lt", "le", "ne")
FLOAT_PREDICATES = ["false", *(f"o{r}" for r in _RELATIONS), "ord"]
FLOAT_PREDICATES += [*(f"u{r}" for r in _RELATIONS), "uno", "true"]


class CompareFloats(Comparison):
    """Compares floats. If either is NaN, an `o` predicate is false and a `u` predicate is true."""

    name = "arith.cmpf"
    kinds = FLOATS
    predicate = Attr(enum(FLOAT_PREDICATES))
    fastmath = Attr(ANY, None)

    def compute(self, *operands: Array) -> Any:
        x, y = operands
        either_nan = np.isnan(x) | np.isnan(y)
        if self.predicate[1:] in _RELATIONS:
            holds = getattr(operator, self.predicate[1:])(x, y)
        else:
            holds = self.predicate in ("ord", "true")
        return np.where(either_nan, self.predicate[0] == "u" or self.predicate == "true", holds)


class Select(Selecting):
    """The second operand where the first is true, and the third where it is false."""

    name = "arith.select"
    kinds = *INTEGERS, "uint", "float", "complex"

    def verify_shape(self, operand: Value) -> None:
        chooses_whole = self.operands[0].type == I1
        if not (chooses_whole and (operand is self.operands[0] or operand.type == self.type)):
            super().verify_shape(operand)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        condition, if_true, if_false = operands
        if isinstance(self.type, MemRefType):  # The buffer itself, so that a store reaches it.
            return if_true if condition else if_false
        return np.where(condition, if_true, if_false)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return parser.by_template(cls, " $operands$attrs : $short_signature")

    def print(self, printer: Printer) -> str:
        condition = "" if self.operands[0].type == I1 else f"{self.operands[0].type}, "
        return f"{printer.by_template(self, ' $operands$attrs')} : {condition}{self.type}"


class Cast(Elementwise):
    """A row's function takes the array and the element type to convert it to."""

    arity = 1
    syntax = " $operands$flags$attrs : $type(operands) to $type(results)"
    fastmath = Attr(ANY, None)
    overflow = Attr(ANY, None, key="overflowFlags")
    roundingmode = Attr(_ROUNDING_MODE, None)
    hints = ("nonNeg",)
    to_kinds: ClassVar[tuple[str, ...]]
    width_rule: ClassVar[Callable[[int, int], bool] | None]

    def verify(self) -> None:
        self.verify_operands()
        source = self.operands[0].type.element
        target = self.type.element
        rule = type(self).width_rule
        if target.kind not in self.to_kinds or (rule and not rule(source.bits, target.bits)):
            raise self.error(f"cannot convert {source} to {target}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return cast(np.asarray(super().evaluate(run, *operands)), run.dtype(self.type))

    def compute(self, *operands: Array) -> Any:
        result = type(self).function(operands[0], self.type.element)
        return result & 1 if self.type.element == I1 else result


class Bitcast(Cast):
    """The same bits, read as another type of the same width."""

    name = "arith.bitcast"
    kinds = to_kinds = "int", "float"
    width_rule = operator.eq

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].astype(self.operands[0].type.dtype).view(self.type.dtype)


def _signed(x: Array, target: Type) -> Any:
    return as_signed(x)


def _unsigned(x: Array, target: Type) -> Any:
    return as_unsigned(x)


def _unchanged(x: Array, target: Type) -> Any:
    return x


def _sized(target: Type) -> int:
    return 8 if target == I1 else target.element.bits


def _to_signed(x: Array, target: Type) -> Any:
    return numerics.float_to_integer(x, SCALARS[f"i{_sized(target)}"].dtype)


def _to_unsigned(x: Array, target: Type) -> Any:
    return numerics.float_to_integer(x, SCALARS[f"ui{_sized(target)}"].dtype)


_SIZED = ("bool", "int")
_CASTS: list[tuple[str, tuple[str, ...], tuple[str, ...], Any, Callable[..., Any], str]] = [
    ("extsi", _SIZED, _SIZED, operator.lt, _signed, "Widens a signed integer."),
    ("extui", _SIZED, _SIZED, operator.lt, _unsigned, "Widens an unsigned integer."),
    ("trunci", _SIZED, _SIZED, operator.gt, _signed, "Keeps the low bits of an integer."),
    ("extf", FLOATS, FLOATS, operator.lt, _unchanged, "Widens a float."),
    ("truncf", FLOATS, FLOATS, operator.gt, _unchanged, "Rounds a float to a narrower type."),
    ("sitofp", _SIZED, FLOATS, None, _signed, "Signed integer to float."),
    ("uitofp", _SIZED, FLOATS, None, _unsigned, "Unsigned integer to float."),
    ("fptosi", FLOATS, _SIZED, None, _to_signed, "Float to signed integer, saturating."),
    ("fptoui", FLOATS, _SIZED, None, _to_unsigned, "Float to unsigned integer, saturating."),
    ("index_cast", INTEGERS, INTEGERS, None, _signed, "Signed integer to index, or back."),
    ("index_castui", INTEGERS, INTEGERS, None, _unsigned, "Unsigned integer to index, or back."),
]
for _name, _kinds, _to_kinds, _rule, _function, _doc in _CASTS:
    _facts = {"to_kinds": _to_kinds, "width_rule": _rule, "inexact": _name != "extf"}
    define(Cast, f"arith.{_name}", 1, _kinds, _function, _doc, **_facts)
