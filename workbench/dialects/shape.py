"""`shape`: the one op of this dialect that StableHLO programs with `?` sizes use."""

from typing import Any

import numpy as np

from workbench.dialects.shared.verifying import verify_result
from workbench.ir import INDEX, Array, Operand, Operation, Run, TensorType


class ShapeOf(Operation):
    """The sizes of a tensor, as a tensor."""

    name = "shape.shape_of"
    syntax = " $operand$attrs : $type(operand) -> $type(results)"
    operand = Operand(TensorType)

    def verify(self) -> None:
        verify_result(self, self.result, TensorType([self.operand.type.rank], INDEX))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.array(operands[0].shape, INDEX.dtype)
