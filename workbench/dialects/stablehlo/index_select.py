"""The simplest kind of gather."""

import math
from typing import Any

import numpy as np

from workbench.dialects.shared.sized import Sized
from workbench.dialects.shared.verifying import verify_axes, verify_integer_indices
from workbench.ir import Array, Attr, Operand, Run, TensorType
from workbench.ir.constraints import Constraints, FromArrays, FromTypes, Size
from workbench.ir.fields import INT


class TorchIndexSelect(Sized):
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

    def sizes(self, c: Constraints) -> list[Size]:
        operand, index = c.shape(self.operand), c.shape(self.index)
        axis, batch = self.axis, self.batch_rank
        if not 0 <= batch <= min(axis, len(index)):
            raise self.error(f"cannot share {batch} batch axes while it selects on axis {axis}")
        shared = [
            c.same(operand[a], index[a], f"cannot share batch axis {a}, of the sizes %d and %d")
            for a in range(batch)
        ]
        return [*shared, *operand[batch:axis], *index[batch:], *operand[axis + 1 :]]

    def constrain(self, c: Constraints) -> None:
        shape, choices = self.sizes(c), c.shape(self.operand)[self.axis]
        if not isinstance(choices, int) or choices == 0:
            needed = c.if_equal(math.prod(shape), 0, 0, 1)
            c.require(needed, "<=", choices, f"cannot select from axis {self.axis}, which is empty")
        c.gives(shape)

    def verify(self) -> None:
        verify_axes(self, [self.axis], self.operand, "selects on")
        verify_integer_indices(self, self.index)
        self.constrain(FromTypes(self))
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, index = operands
        result = np.empty(self.sizes(FromArrays(self, operands)), source.dtype)
        if result.size == 0:
            return result
        last = min(source.shape[self.axis] - 1, np.iinfo(index.dtype).max)
        index = np.asarray(np.clip(index, 0, last), np.int64)
        for batch in np.ndindex(*index.shape[: self.batch_rank]):
            result[batch] = np.take(source[batch], index[batch], self.axis - self.batch_rank)
        return result
