"""What dots and convolutions share: each element of the result is a sum of products."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared import numerics
from workbench.dialects.shared.sized import Sized
from workbench.ir import F32, Array, Attr, Operand, Run, ScalarType, TensorType
from workbench.ir.fields import enum, list_of

PRECISION = enum(["DEFAULT", "HIGH", "HIGHEST"], "stablehlo<precision {}>")


class Contraction(Sized):
    """`precision_config` lets hardware multiply with fewer bits. We always use them all."""

    lhs = Operand(TensorType)
    rhs = Operand(TensorType)
    precision_config = Attr(list_of(PRECISION), ())

    @property
    def accumulator(self) -> ScalarType:
        """The type that the sums are formed in. As in XLA, floats get at least 32 bits."""
        element = self.type.element
        if element.kind != "float":
            return element
        candidates = F32, element, self.lhs.type.element, self.rhs.type.element
        return max((c for c in candidates if c.kind == "float"), key=lambda c: c.bits)

    def verify_precision(self) -> None:
        if len(self.precision_config) > 2:
            raise self.error(f"has 2 operands, but {len(self.precision_config)} precisions")

    @property
    def element(self) -> ScalarType:
        return self.type.element if self.results else self.lhs.type.element

    def factors(self, run: Run, operands: Sequence[Array]) -> list[Array]:
        """Both operands, in the accumulator's type."""
        element = self.accumulator
        converted = (numerics.convert(numerics.widened(x), element) for x in operands[:2])
        return [np.asarray(x).astype(run.dtype(element), copy=False) for x in converted]

    @property
    def precision_attributes(self) -> dict[str, Any]:
        """What an op that replaces this one should carry over."""
        return {"precision_config": self.precision_config} if self.precision_config else {}
