"""`ub`: values that a program promises not to depend on."""

from typing import Any

import numpy as np

from workbench.ir import Builder, Operation, Run, ScalarType, VectorType


class Poison(Operation):
    """Any value at all, as in the padding of a read that stays in bounds. Here it is zero."""

    name = "ub.poison"
    syntax = "$attrs : $type(results)"
    hints = ("value",)

    def verify(self) -> None:
        is_number = self.type.element.kind not in ("none", "complex", "uint")
        if not (is_number and isinstance(self.type, ScalarType | VectorType)):
            raise self.error(f"gives a scalar or vector that `arith` works on, not {self.type}")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return np.zeros(run.shape(self.type))

    def fold(self, b: Builder) -> Any:
        return np.broadcast_to(0.0, self.type.shape)
