"""The simplest kind of gather."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.verifying import verify_axes, verify_integer_indices, verify_result
from workbench.ir import Array, Attr, Operand, Operation, Run, TensorType, Type, compatible
from workbench.ir.fields import INT
from workbench.limits import require_memory


class TorchIndexSelect(Operation):
    """NumPy's `take(operand, index, axis=dim)`. As in `gather`, the indices are clamped.

    The first `batch_dims` axes are shared: each batch has indices of its own.
    """

    name = "stablehlo.torch_index_select"
    operand = Operand(TensorType)
    index = Operand(TensorType)
    dim = Attr(INT)
    batch_dims = Attr(INT)

    @property
    def axis(self) -> int:
        return self.dim + self.operand.type.rank * (self.dim < 0)

    @property
    def batch_rank(self) -> int:
        return self.batch_dims + self.index.type.rank * (self.batch_dims < 0)

    def _shape(self, operand: Sequence[int], index: Sequence[int]) -> list[int]:
        axis, batch = self.axis, self.batch_rank
        if not 0 <= batch <= axis or not compatible(operand[:batch], index[:batch]):
            raise self.error(
                f"cannot share {batch} batch axes between {list(operand)} and {list(index)} "
                f"while it selects on axis {axis}"
            )
        return [*operand[:axis], *index[batch:], *operand[axis + 1 :]]

    def infer_types(self) -> Sequence[Type]:
        shape = self._shape(self.operand.type.shape, self.index.type.shape)
        return [self.operand.type.with_shape(shape)]

    def verify(self) -> None:
        verify_axes(self, [self.axis], self.operand, "selects on")
        verify_integer_indices(self, self.index)
        verify_result(self, self.result, self.infer_types()[0])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, index = operands
        result = np.empty(self._shape(source.shape, index.shape), source.dtype)
        if result.size == 0:
            return result
        if source.size == 0:
            raise self.error(f"cannot select from axis {self.axis}, which is empty")
        require_memory(index.shape, 8)
        last = min(source.shape[self.axis] - 1, np.iinfo(index.dtype).max)
        index = np.asarray(np.clip(index, 0, last), np.int64)
        for batch in np.ndindex(*index.shape[: self.batch_rank]):
            result[batch] = np.take(source[batch], index[batch], self.axis - self.batch_rank)
        return result
