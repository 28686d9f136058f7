"""Constants, and the ops that work element by element."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.complex import from_parts
from workbench.dialects.shared import numerics
from workbench.dialects.shared.constant import ConstantOp
from workbench.dialects.shared.elementwise import FLOATS, Row, Selecting, TensorElementwise, define
from workbench.dialects.shared.fused import fused_multiply_add
from workbench.dialects.shared.verifying import verify_same_element
from workbench.dialects.stablehlo.accuracy import ACCURACY, Accuracy
from workbench.ir import I1, Array, Attr, Operands, Run, TensorType, Type, Value, cast, compatible
from workbench.ir.fields import enum
from workbench.syntax import Printer

INTEGERS = ("int", "uint")
BITS = ("bool", *INTEGERS)
FRACTIONAL = ("float", "complex")
SIGNED = ("int", *FRACTIONAL)
NUMBERS = (*INTEGERS, *FRACTIONAL)
ANYTHING = ("bool", *NUMBERS)


class Constant(ConstantOp):
    """A tensor that is known at compile time."""

    name = "stablehlo.constant"

    def verify(self) -> None:
        super().verify()
        if not isinstance(self.type, TensorType):
            raise self.error(f"gives a tensor, not {self.type}; write dense<...> : tensor<...>")


class HloElementwise(TensorElementwise):
    inputs = Operands(TensorType)
    syntax = " $operands$attrs : $short_signature"


class Transcendental(HloElementwise):
    """Of a complex number, it is computed in f64, so that a small part keeps its digits.

    So is a real number, if `result_accuracy` asks for more than the default.
    """

    result_accuracy = Attr(ACCURACY, Accuracy())

    def verify(self) -> None:
        super().verify()
        self.result_accuracy.verify_reachable(self)

    def compute(self, *operands: Array) -> Any:
        is_wide = self.type.element.kind == "complex" or self.result_accuracy.is_raised
        return super().compute(*map(numerics.in_double, operands) if is_wide else operands)


class RealValued(HloElementwise):
    """Of a complex operand, it gives a real result."""

    def infer_types(self) -> Sequence[Type]:
        return [self.operands[0].type.with_element(self.operands[0].type.element.real)]

    def verify(self) -> None:
        self.verify_operands()
        if self.type.element != self.infer_types()[0].element:
            raise self.error(f"gives {self.infer_types()[0]}, not {self.type}")


class Predicate(RealValued):
    """It gives booleans."""

    def infer_types(self) -> Sequence[Type]:
        return [self.operands[0].type.with_element(I1)]


def _sign(x: Array) -> Any:
    if x.dtype.kind == "c":
        return np.where(np.isnan(x), complex(np.nan, np.nan), np.sign(x))
    return np.where(x == 0, x, np.sign(x))


_INEXACT: list[Row] = [
    ("add", 2, ANYTHING, np.add, "Sum. Integers wrap around; for booleans it is `or`."),
    ("subtract", 2, NUMBERS, np.subtract, "Difference."),
    ("multiply", 2, ANYTHING, np.multiply, "Product. For booleans it is `and`."),
    ("divide", 2, NUMBERS, numerics.divide, "Quotient. Integers round towards zero."),
    ("fma", 3, FLOATS, fused_multiply_add, "x * y + z, with one rounding."),
    ("power", 2, NUMBERS, numerics.power, "x to the power y."),
    ("atan2", 2, FRACTIONAL, numerics.angle, "The angle of the point (second operand, first)."),
    ("exponential", 1, FRACTIONAL, np.exp, "e to the power x."),
    ("exp2", 1, FRACTIONAL, np.exp2, "2 to the power x."),
    ("exponential_minus_one", 1, FRACTIONAL, np.expm1, "exp(x) - 1, accurate for small x."),
    ("log", 1, FRACTIONAL, np.log, "Natural logarithm."),
    ("log2", 1, FRACTIONAL, np.log2, "Logarithm to base 2."),
    ("log_plus_one", 1, FRACTIONAL, numerics.log_plus_one, "log(1 + x), accurate for small x."),
    ("logistic", 1, FRACTIONAL, lambda x: 1 / (1 + np.exp(-x)), "1 / (1 + exp(-x))."),
    ("sqrt", 1, FRACTIONAL, np.sqrt, "Square root."),
    ("rsqrt", 1, FRACTIONAL, lambda x: 1 / np.sqrt(x), "1 / sqrt(x)."),
    ("cbrt", 1, FRACTIONAL, numerics.cube_root, "Cube root."),
    ("sine", 1, FRACTIONAL, np.sin, "Sine."),
    ("cosine", 1, FRACTIONAL, np.cos, "Cosine."),
    ("tan", 1, FRACTIONAL, np.tan, "Tangent."),
    ("tanh", 1, FRACTIONAL, np.tanh, "Hyperbolic tangent."),
]
_EXACT: list[Row] = [
    ("maximum", 2, ANYTHING, numerics.maximum, "The greater. NaN wins, and +0 is above -0."),
    ("minimum", 2, ANYTHING, numerics.minimum, "The lesser. NaN wins, and -0 is below +0."),
    ("remainder", 2, (*INTEGERS, "float"), numerics.remainder, "Remainder, with the sign of x."),
    ("negate", 1, NUMBERS, np.negative, "Negation."),
    ("floor", 1, FLOATS, np.floor, "Rounds down."),
    ("ceil", 1, FLOATS, np.ceil, "Rounds up."),
    ("round_nearest_afz", 1, FLOATS, numerics.round_half_away, "Rounds; a tie goes away from 0."),
    ("round_nearest_even", 1, FLOATS, np.rint, "Rounds; a tie goes to the even neighbour."),
    ("and", 2, BITS, np.bitwise_and, "Bitwise and."),
    ("or", 2, BITS, np.bitwise_or, "Bitwise or."),
    ("xor", 2, BITS, np.bitwise_xor, "Bitwise exclusive or."),
    ("not", 1, BITS, np.invert, "Bitwise not."),
    ("shift_left", 2, INTEGERS, numerics.shift_left, "Shift left."),
    ("shift_right_logical", 2, INTEGERS, numerics.shift_right_logical, "Shift in zeros."),
    ("shift_right_arithmetic", 2, INTEGERS, numerics.shift_right_arithmetic, "Shift in the sign."),
    ("popcnt", 1, INTEGERS, numerics.count_ones, "The number of bits that are set."),
    ("count_leading_zeros", 1, INTEGERS, numerics.count_leading_zeros, "Leading zero bits."),
]
_OLD_NAMES = {"maximum": ("stablehlo.max",), "minimum": ("stablehlo.min",)}

for _rows in (_INEXACT, _EXACT):
    for _name, _arity, _kinds, _function, _doc in _rows:
        _is_simple = _rows is _EXACT or _name in ("add", "subtract", "multiply", "divide")
        _base = HloElementwise if _is_simple else Transcendental
        _facts = {"inexact": _rows is _INEXACT, "aliases": _OLD_NAMES.get(_name, ())}
        define(_base, f"stablehlo.{_name}", _arity, _kinds, _function, _doc, **_facts)

_IF_COMPLEX = property(lambda op: op.operands[0].type.element.kind == "complex")
_SIGN = "-1, 0 or 1. Zeros and NaN stay as they are."
define(HloElementwise, "stablehlo.sign", 1, SIGNED, _sign, _SIGN, inexact=_IF_COMPLEX)
define(RealValued, "stablehlo.abs", 1, SIGNED, np.abs, "Absolute value.", inexact=_IF_COMPLEX)
define(RealValued, "stablehlo.real", 1, FRACTIONAL, np.real, "The real part.")
define(RealValued, "stablehlo.imag", 1, FRACTIONAL, np.imag, "The imaginary part.")
define(Predicate, "stablehlo.is_finite", 1, FLOATS, np.isfinite, "Neither infinite nor NaN.")


class FloatShift(HloElementwise):
    syntax = None  # type: ignore[assignment]  # The custom form would be read as StableHLO's.
    arity = 2
    kinds = FLOATS

    def evaluate(self, run: Run, *operands: Array) -> Any:
        raise self.error(f"cannot be run: a shift of {self.type.element} has no meaning")


for _name in ("shift_left", "shift_right_arithmetic", "shift_right_logical"):
    _doc = "Old MHLO let floats be shifted. Such an op is read and rewritten, but cannot be run."
    type(_name, (FloatShift,), {"name": f"mhlo.{_name}", "__doc__": _doc})


class Complex(HloElementwise):
    """Complex numbers with the given real and imaginary parts."""

    name = "stablehlo.complex"
    arity = 2
    kinds = FLOATS
    function = staticmethod(from_parts)

    def verify(self) -> None:
        self.verify_operands()
        verify_same_element(self, *self.operands)
        if str(self.type.element) != f"complex<{self.operands[0].type.element}>":
            raise self.error(f"cannot make {self.type} of {self.operands[0].type}")


class Convert(HloElementwise):
    """Another element type. A float becomes an integer by rounding towards zero, and saturates."""

    name = "stablehlo.convert"
    arity = 1
    kinds = *ANYTHING, "index"
    inexact = True

    def verify(self) -> None:
        self.verify_operands()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return cast(np.asarray(super().evaluate(run, *operands)), run.dtype(self.type))

    def compute(self, *operands: Array) -> Any:
        return numerics.convert(operands[0], self.type.element)


# The kinds of element that each `compare_type` is for. Integers have a total order, and no NaN.
_COMPARED_BY = {"SIGNED": ("int",), "UNSIGNED": ("bool", "uint"), "TOTALORDER": (*BITS, "float")}


class Compare(Predicate):
    """Compares. NaN is unequal to everything, unless the comparison is by TOTALORDER."""

    name = "stablehlo.compare"
    syntax = " $comparison_direction, $operands(?, $compare_type?)$attrs : $signature"
    arity = 2
    kinds = ANYTHING
    comparison_direction = Attr(
        enum(["EQ", "NE", "GE", "GT", "LE", "LT"], "stablehlo<comparison_direction {}>")
    )
    compare_type = Attr(
        enum(
            ["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"], "stablehlo<comparison_type {}>"
        ),
        None,
    )

    def verify(self) -> None:
        super().verify()
        verify_same_element(self, *self.operands)
        element = self.operands[0].type.element
        kinds = _COMPARED_BY.get(self.compare_type, ANYTHING)
        is_moot = element.is_integer and self.comparison_direction in ("EQ", "NE")
        if element.kind not in kinds and not is_moot:
            raise self.error(f"cannot compare {element} as {self.compare_type}; convert it first")

    @property
    def by_total_order(self) -> bool:
        return self.compare_type == "TOTALORDER" and self.operands[0].type.element.kind == "float"

    def compute(self, *operands: Array) -> Any:
        holds = getattr(operator, self.comparison_direction.lower())
        return holds(*map(numerics.total_order_key, operands) if self.by_total_order else operands)


class Select(Selecting, HloElementwise):
    """The second operand where the first is true, else the third. The first may be a scalar."""

    name = "stablehlo.select"
    kinds = ANYTHING
    function = staticmethod(np.where)

    def verify_shape(self, operand: Value) -> None:
        if operand.type.rank or operand in self.operands[1:]:
            super().verify_shape(operand)

    def print(self, printer: Printer) -> str:
        same = all(operand.type == self.type for operand in self.operands[1:])
        types = f"{self.operands[0].type}, {self.type}" if same else printer.signature(self)
        return f"{printer.by_template(self, ' $operands$attrs')} : {types}"


class Clamp(HloElementwise):
    """The second operand, kept between the first and the third, which may be scalars."""

    name = "stablehlo.clamp"
    arity = 3
    kinds = ANYTHING

    def infer_types(self) -> Sequence[Type]:
        return [self.operands[1].type]

    def verify_shape(self, operand: Value) -> None:
        is_scalar_bound = operand.type.rank == 0 and operand is not self.operands[1]
        if not is_scalar_bound and not compatible(operand.type.shape, self.type.shape):
            raise self.error(f"gives {self.type}, but {operand} is {operand.type}")

    def compute(self, *operands: Array) -> Any:
        low, x, high = operands
        return numerics.minimum(np.asarray(numerics.maximum(x, low)), high)
