"""`chlo`: the elementwise functions that JAX exports, and that StableHLO has no op for.

Their meaning comes from NumPy and SciPy, in double precision. The passes have their own formulas.
"""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.constant import ConstantOp
from workbench.dialects.shared.elementwise import FLOATS, Row, TensorElementwise, define
from workbench.dialects.shared.numerics import bit_width, in_double
from workbench.dialects.shared.verifying import verify_result
from workbench.ir import I1, Array, Constraints, Operation, Run, TensorType, Type, Typed, cast
from workbench.ir.fields import Attr, Kind, Operand, Operands

_FRACTIONAL = ("float", "complex")


class ChloElementwise(TensorElementwise):
    inputs = Operands(TensorType)
    syntax = " $operands$attrs : $type(operands) -> $type(results)"

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return self.compute(*map(in_double, operands) if self.inexact else operands)


class ChloPredicate(ChloElementwise):
    def infer_types(self) -> Sequence[Type]:
        return [self.operands[0].type.with_element(I1)]

    def verify(self) -> None:
        self.verify_operands()
        verify_result(self, self.result, self.infer_types()[0])


def _special(name: str) -> Callable[..., Any]:
    def function(*operands: Array) -> Any:
        import scipy.special  # It is slow to import, and few programs need it.

        return getattr(scipy.special, name)(*operands)

    return function


def _odd(name: str) -> Callable[..., Any]:
    """For these odd functions, SciPy drops the sign of -0.0."""
    return lambda x: np.copysign(_special(name)(x), x)


def _lgamma(x: Array) -> Any:
    return np.where(np.isinf(x), np.inf, _special("gammaln")(x))


def _digamma(x: Array) -> Any:
    """SciPy loses digits just above a pole, so negative numbers are reflected here."""
    psi, fraction = _special("psi"), x - np.rint(x)
    reflected = np.where(fraction == 0, np.nan, psi(1 - x) - np.pi / np.tan(np.pi * fraction))
    return np.where(x > 0, psi(x), reflected)


def _zeta(x: Array, q: Array) -> Any:
    """At a pole, an odd power goes to both infinities, so it has no limit."""
    is_even = x / 2 == np.floor(x / 2)
    has_no_limit = (q <= 0) & (q == np.floor(q)) & ~is_even & (x != 1)
    is_first_term = (x > 1e6) & (q > 0)  # The rest is nothing beside it, and SciPy overflows.
    sums = np.where(is_first_term, q**-x, _special("zeta")(x, q))
    return np.where(has_no_limit, np.nan, sums)


def _polygamma(n: Array, x: Array) -> Any:
    derivative = np.where(n % 2, 1, -1) * _special("gamma")(n + 1) * _zeta(n + 1, x)
    return np.where(n == 0, _digamma(x), np.where((n < 0) | (n % 1 != 0), np.nan, derivative))


def _next_after(x: Array, y: Array) -> Any:
    if x.dtype.name == "float8_e8m0fnu":  # Only powers of 2. ml_dtypes looks for a sign bit.
        return in_double(x) * 2 ** np.sign(in_double(y) - in_double(x))
    return np.where(x == y, y, np.nextafter(x, y))


def _high_half(x: Array, y: Array) -> Any:
    product = np.asarray(x.astype(object) * y.astype(object), object)
    return np.asarray(product >> bit_width(x)).astype(x.dtype)


_INEXACT: list[Row] = [
    ("asin", 1, _FRACTIONAL, np.arcsin, "Inverse sine."),
    ("acos", 1, _FRACTIONAL, np.arccos, "Inverse cosine."),
    ("atan", 1, _FRACTIONAL, np.arctan, "Inverse tangent."),
    ("sinh", 1, _FRACTIONAL, np.sinh, "Hyperbolic sine."),
    ("cosh", 1, _FRACTIONAL, np.cosh, "Hyperbolic cosine."),
    ("asinh", 1, _FRACTIONAL, np.arcsinh, "Inverse hyperbolic sine."),
    ("acosh", 1, _FRACTIONAL, np.arccosh, "Inverse hyperbolic cosine."),
    ("atanh", 1, _FRACTIONAL, np.arctanh, "Inverse hyperbolic tangent."),
    ("tan", 1, _FRACTIONAL, np.tan, "Tangent."),
    ("square", 1, ("int", "uint", *_FRACTIONAL), np.square, "x times x."),
    ("erf", 1, FLOATS, _special("erf"), "The error function."),
    ("erfc", 1, FLOATS, _special("erfc"), "1 - erf(x), accurate for large x."),
    ("erf_inv", 1, FLOATS, _odd("erfinv"), "The inverse of the error function."),
    ("lgamma", 1, FLOATS, _lgamma, "The logarithm of the size of the gamma function."),
    ("digamma", 1, FLOATS, _digamma, "The derivative of `lgamma`. It is NaN at the poles."),
    ("polygamma", 2, FLOATS, _polygamma, "The n-th derivative of `digamma` at x."),
    ("zeta", 2, FLOATS, _zeta, "Hurwitz's zeta function: the sum of (q + k)^-x over k >= 0."),
    ("bessel_i1e", 1, FLOATS, _odd("i1e"), "The Bessel function I1(x), times exp(-|x|)."),
]
_EXACT: list[Row] = [
    ("conj", 1, _FRACTIONAL, np.conj, "Complex conjugate."),
    ("next_after", 2, FLOATS, _next_after, "The neighbour of x in the direction of y."),
    ("mulhi", 2, ("int", "uint"), _high_half, "The high half of the full product."),
]
for _rows in (_INEXACT, _EXACT):
    for _row in _rows:
        define(ChloElementwise, f"chlo.{_row[0]}", *_row[1:], inexact=_rows is _INEXACT)

define(ChloPredicate, "chlo.is_inf", 1, FLOATS, np.isinf, "Whether x is infinite.")
define(ChloPredicate, "chlo.is_pos_inf", 1, FLOATS, lambda x: x == np.inf, "Whether x is +inf.")
define(ChloPredicate, "chlo.is_neg_inf", 1, FLOATS, lambda x: x == -np.inf, "Whether x is -inf.")


class Constant(ConstantOp):
    """A tensor that is known at compile time."""

    name = "chlo.constant"


def _number(raw: Any) -> Any:
    if not isinstance(raw, numbers.Real) and not (isinstance(raw, Typed) and raw.value.ndim == 0):
        raise TypeError
    return raw


class ConstantLike(Operation):
    """One number, repeated to fill the shape of the operand."""

    name = "chlo.constant_like"
    operand = Operand(TensorType)
    value = Attr(Kind("a number", _number))

    @property
    def number(self) -> Array:
        return np.asarray(getattr(self.value, "value", self.value))

    def canonical_attribute(self, key: str) -> Any:
        """A pattern may give a plain Python number. The text needs its type."""
        if key != "value" or isinstance(self.value, Typed):
            return super().canonical_attribute(key)
        real = self.type.element.real
        return Typed(cast(self.number, real.dtype), real)

    def verify(self) -> None:
        verify_result(self, self.result, self.operand.type.with_element(self.type.element))
        element, number = self.type.element, self.number
        if element.is_integer and number.dtype.kind not in "biu" and not float(number).is_integer():
            raise self.error(f"cannot fill a tensor of {element} with {number}")

    def constrain(self, c: Constraints) -> None:
        c.gives(c.shape(self.operand))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.broadcast_to(self.number, operands[0].shape)
