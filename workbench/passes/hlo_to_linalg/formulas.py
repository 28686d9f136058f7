"""A short way to write scalar arithmetic as IR."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.ir import REGISTRY, Builder, ScalarType, Value, cast


class Scalars:
    """`s.addf(x, s.mulf(y, 2))` builds `arith.mulf` and `arith.addf`; `s.exp(x)`, `math.exp`.

    A Python number stands for a constant of the other operands' type.
    """

    def __init__(self, b: Builder) -> None:
        self.b = b

    def __getattr__(self, name: str) -> Callable[..., Value]:
        dialect = "arith" if f"arith.{name}" in REGISTRY else "math"

        def build(*operands: Value | float, **attributes: Any) -> Value:
            like = [operand for operand in operands if isinstance(operand, Value)][-1]
            values = [
                x if isinstance(x, Value) else self.constant(x, like.type.element) for x in operands
            ]
            return self.b.value(f"{dialect}.{name}", *values, **attributes)

        return build

    def constant(self, number: Any, element: ScalarType) -> Value:
        """A scalar constant, in the signless form of `element`."""
        if element.kind != "complex":
            return self.b.constant(cast(np.asarray(number), element.dtype), element.signless)
        return self.complex(
            self.b.constant(np.real(number), element.real),
            self.b.constant(np.imag(number), element.real),
        )

    def compare(self, predicate: str, x: Value, y: Value | float) -> Value:
        build = self.cmpf if x.type.element.kind == "float" else self.cmpi
        return build(x, y, predicate=predicate)

    def complex(self, real: Value, imaginary: Value) -> Value:
        return self.b.value("complex.create", real, imaginary)

    def parts(self, z: Value) -> tuple[Value, Value]:
        return self.b.value("complex.re", z), self.b.value("complex.im", z)

    def conjugate(self, z: Value) -> Value:
        """A real number is its own."""
        if z.type.element.kind != "complex":
            return z
        real, imaginary = self.parts(z)
        return self.complex(real, self.negf(imaginary))


FLOAT_OPS = {
    # StableHLO's ops on floats that are one op of `arith` or `math`, and that op.
    "subtract": "subf",
    "divide": "divf",
    "remainder": "remf",
    "negate": "negf",
    "abs": "absf",
    "fma": "fma",
    "power": "powf",
    "atan2": "atan2",
    "exponential": "exp",
    "exp2": "exp2",
    "exponential_minus_one": "expm1",
    "log": "log",
    "log2": "log2",
    "log_plus_one": "log1p",
    "sqrt": "sqrt",
    "rsqrt": "rsqrt",
    "cbrt": "cbrt",
    "sine": "sin",
    "cosine": "cos",
    "tan": "tan",
    "tanh": "tanh",
    "floor": "floor",
    "ceil": "ceil",
    "round_nearest_afz": "round",
    "round_nearest_even": "roundeven",
}
_COMBINING = {"add": "addf", "multiply": "mulf", "maximum": "maximumf", "minimum": "minimumf"}


class Floats:
    """`Scalars` under StableHLO's names, so that one formula serves tensors and scalars."""

    def __init__(self, s: Scalars) -> None:
        self.s, self.select, self.or_ = s, s.select, s.ori

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return getattr(self.s, (FLOAT_OPS | _COMBINING)[name])

    def compare(self, direction: str, x: Value, y: Value | float) -> Value:
        """A comparison with NaN is false, unless it asks whether the two differ."""
        return self.s.compare("une" if direction == "NE" else f"o{direction.lower()}", x, y)

    def sign(self, x: Value) -> Value:
        return self.select(self.s.compare("one", x, 0), self.s.copysign(1, x), x)


Formula = Callable[..., Value]
"""Takes a `Scalars` and one value for each operand."""
