"""Formulas written with Python's operators, which build StableHLO ops as they are evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.ir import SCALARS, Builder, ScalarType, Value


def _operator(name: str, swapped: bool = False) -> Any:
    def method(x: Term, y: Term | float) -> Term:
        return apply(name, y, x) if swapped else apply(name, x, y)

    return method


def _comparison(direction: str) -> Any:
    return lambda x, y: apply("compare", x, y, comparison_direction=direction)


@dataclass(frozen=True, eq=False)
class Term:
    """A tensor of rank 0. `x * x + 1` builds a multiply, a constant and an add."""

    b: Builder
    value: Value

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __pow__, __mod__ = _operator("power"), _operator("remainder")
    __and__, __or__ = _operator("and"), _operator("or")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("LT", "LE", "GT", "GE"))
    equals, differs = _comparison("EQ"), _comparison("NE")

    def __neg__(self) -> Term:
        return apply("negate", self)

    def __abs__(self) -> Term:
        return apply("abs", self)

    @property
    def element(self) -> ScalarType:
        return self.value.type.element

    @property
    def parts(self) -> tuple[Term, Term]:
        return apply("real", self), apply("imag", self)

    def constant(self, number: float) -> Term:
        return Term(self.b, self.b.constant(number, self.value.type, "stablehlo.constant"))

    def to(self, element: ScalarType, by: str = "convert") -> Term:
        if element == self.element:
            return self
        return apply(by, self, type=self.value.type.with_element(element))

    def bits(self) -> Term:
        return self.to(SCALARS[f"i{self.element.bits}"], "bitcast_convert")


def apply(name: str, *operands: Term | float, **attributes: Any) -> Term:
    """The op `stablehlo.<name>`. A Python number is a constant like the last Term."""
    like = [x for x in operands if isinstance(x, Term)][-1]
    values = [(x if isinstance(x, Term) else like.constant(x)).value for x in operands]
    return Term(like.b, like.b.value(f"stablehlo.{name}", *values, **attributes))


def _function(name: str) -> Any:
    return lambda *operands: apply(name, *operands)


exp, expm1 = _function("exponential"), _function("exponential_minus_one")
log, log1p, sqrt = _function("log"), _function("log_plus_one"), _function("sqrt")
sin, cos, tan, atan2 = map(_function, ("sine", "cosine", "tan", "atan2"))
where, floor, rint = map(_function, ("select", "floor", "round_nearest_even"))


def from_parts(real: Term, imaginary: Term) -> Term:
    type = real.value.type.with_element(SCALARS[f"complex<{real.element}>"])
    return apply("complex", real, imaginary, type=type)


def with_sign_of(x: Term, size: Term) -> Term:
    """`size`, negated if x is negative or -0."""
    return where(x.bits() < 0, -size, size)


def polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """c0 + x (c1 + x (c2 + ...)), which is Horner's rule."""
    total = x.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
