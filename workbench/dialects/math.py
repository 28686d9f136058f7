"""`math`: the functions of a C maths library, on scalars and vectors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.dialects.arith import Arithmetic
from workbench.dialects.shared import numerics
from workbench.dialects.shared.elementwise import FLOATS, define
from workbench.dialects.shared.fused import fused_multiply_add

Row = tuple[str, int, Callable[..., Any], str]

_INEXACT: list[Row] = [
    ("exp", 1, np.exp, "e to the power x."),
    ("exp2", 1, np.exp2, "2 to the power x."),
    ("expm1", 1, np.expm1, "exp(x) - 1, accurate for small x."),
    ("log", 1, np.log, "Natural logarithm."),
    ("log2", 1, np.log2, "Logarithm to base 2."),
    ("log1p", 1, np.log1p, "log(1 + x), accurate for small x."),
    ("sqrt", 1, np.sqrt, "Square root."),
    ("rsqrt", 1, lambda x: 1 / np.sqrt(x), "1 / sqrt(x)."),
    ("cbrt", 1, np.cbrt, "Cube root."),
    ("sin", 1, np.sin, "Sine."),
    ("cos", 1, np.cos, "Cosine."),
    ("tan", 1, np.tan, "Tangent."),
    ("tanh", 1, np.tanh, "Hyperbolic tangent."),
    ("atan2", 2, np.arctan2, "The angle of the point (second operand, first operand)."),
    ("log10", 1, np.log10, "Logarithm to base 10."),
    ("asin", 1, np.arcsin, "Inverse sine."),
    ("acos", 1, np.arccos, "Inverse cosine."),
    ("atan", 1, np.arctan, "Inverse tangent."),
    ("sinh", 1, np.sinh, "Hyperbolic sine."),
    ("cosh", 1, np.cosh, "Hyperbolic cosine."),
    ("asinh", 1, np.arcsinh, "Inverse hyperbolic sine."),
    ("acosh", 1, np.arccosh, "Inverse hyperbolic cosine."),
    ("atanh", 1, np.arctanh, "Inverse hyperbolic tangent."),
    ("erf", 1, np.vectorize(math.erf, [float]), "The error function."),
    ("erfc", 1, np.vectorize(math.erfc, [float]), "1 - erf(x), accurate for large x."),
    ("powf", 2, numerics.power, "x to the power y."),
]
_EXACT: list[Row] = [
    ("absf", 1, np.abs, "Absolute value of a float."),
    ("copysign", 2, np.copysign, "The size of x with the sign of y."),
    ("floor", 1, np.floor, "Rounds down."),
    ("ceil", 1, np.ceil, "Rounds up."),
    ("trunc", 1, np.trunc, "Rounds towards zero."),
    ("round", 1, numerics.round_half_away, "Rounds to nearest; a tie goes away from zero."),
    ("roundeven", 1, np.rint, "Rounds to nearest; a tie goes to the even neighbour."),
]
_INTEGER: list[Row] = [
    ("absi", 1, np.abs, "Absolute value of an integer."),
    ("ctpop", 1, numerics.count_ones, "The number of bits that are set."),
    ("ctlz", 1, numerics.count_leading_zeros, "The number of leading zero bits."),
]

for _rows, _kinds in ((_INEXACT, FLOATS), (_EXACT, FLOATS), (_INTEGER, ("int",))):
    for _name, _arity, _function, _doc in _rows:
        define(
            Arithmetic, f"math.{_name}", _arity, _kinds, _function, _doc, inexact=_rows is _INEXACT
        )


for _name in ("math.fma", "vector.fma"):
    _doc = "x * y + z, with one rounding."
    define(Arithmetic, _name, 3, FLOATS, fused_multiply_add, _doc, inexact=True)
