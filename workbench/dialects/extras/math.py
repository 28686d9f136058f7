"""More of `arith` and `math`: functions that are short formulas in the others."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.dialects.arith import Arithmetic
from workbench.dialects.shared import numerics
from workbench.dialects.shared.elementwise import FLOATS, INTEGERS, define
from workbench.dialects.shared.numerics import as_signed, as_unsigned
from workbench.dialects.shared.verifying import verify_results
from workbench.ir import I1, Array, Type
from workbench.syntax import Parser, Parts


class Shorthand(Arithmetic):
    """A pattern writes it out, so kernels need no instruction for it."""


class Classify(Shorthand):
    """Says of a float what kind of number it is."""

    syntax = " $operands$flags$attrs : $type(operands)"

    def infer_types(self) -> Sequence[Type]:
        return [self.operands[0].type.with_element(I1)]

    def verify(self) -> None:
        self.verify_operands()
        verify_results(self)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return parser.by_template(cls, cls.syntax)


class IntegerPower(Shorthand):
    """A float to the power of an integer."""

    name = "math.fpowi"
    syntax = Classify.syntax
    arity, kinds, inexact = 2, ("int",), True

    def verify(self) -> None:
        self.verify_operands()
        if self.operands[0].type != self.type or self.type.element.kind != "float":
            raise self.error(f"needs a float to raise, not {self.operands[0].type}")

    def compute(self, *operands: Array) -> Any:
        return np.power(operands[0].astype(np.float64), operands[1].astype(np.float64))

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return parser.by_template(cls, cls.syntax)


def _ceil_divide(x: Array, y: Array) -> Any:
    return np.where(x == 0, x, numerics.divide(x - np.ones_like(x), y) + np.ones_like(x))


def _trailing_zeros(x: Array) -> Any:
    return numerics.count_ones(np.asarray(~x & (x - np.ones_like(x))))


for _name, _doc in {"isnan": "NaN", "isinf": "an infinity", "isfinite": "finite"}.items():
    define(Classify, f"math.{_name}", 1, FLOATS, getattr(np, _name), f"Whether it is {_doc}.")

_ROWS: list[tuple[str, int, tuple[str, ...], Any, Callable[..., Any], str]] = [
    ("arith.ceildivui", 2, INTEGERS, as_unsigned, _ceil_divide, "Unsigned quotient, rounded up."),
    ("math.cttz", 1, ("int",), as_signed, _trailing_zeros, "The number of trailing zero bits."),
    ("math.ipowi", 2, ("int",), as_signed, numerics.power, "An integer to the power of another."),
]
for _name, _arity, _kinds, _reads_as, _function, _doc in _ROWS:
    define(Shorthand, _name, _arity, _kinds, _function, _doc, reads_as=_reads_as)
