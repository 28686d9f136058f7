"""A short way to write scalar arithmetic as IR."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.ir import REGISTRY, Builder, ScalarType, Value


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
            return self.b.constant(np.asarray(number).astype(element.dtype), element.signless)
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


Formula = Callable[..., Value]
"""Takes a `Scalars` and one value for each operand."""
