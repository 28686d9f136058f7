"""`cholesky`."""

from typing import Any

import numpy as np

from workbench.dialects.shared.numerics import widened
from workbench.dialects.shared.verifying import verify_result
from workbench.ir import Array, Constraints, FromTypes, Operation, Run, Size, TensorType, Value
from workbench.ir.fields import BOOL, Attr, Operand


def square_matrices(c: Constraints, a: Value) -> list[Size]:
    """Require `a` to hold square matrices, and give its shape."""
    if a.type.rank < 2:
        raise c.op.error(f"needs square matrices, not {a.type}")
    *batch, rows, columns = c.shape(a)
    size = c.same(rows, columns, "needs square matrices, not those of %d by %d")
    return [*batch, size, size]


class Cholesky(Operation):
    """The triangle L for which `L L* = a`, or U for which `U* U = a`. It reads that triangle of a.

    The other triangle is 0. If `a` is not positive definite, the factor holds NaN.
    """

    name = "stablehlo.cholesky"
    syntax = " $a(?, lower = $lower?)$attrs : $short_signature"
    a = Operand(TensorType)
    lower = Attr(BOOL, False)

    def verify(self) -> None:
        if self.a.type.element.kind not in ("float", "complex"):
            raise self.error(f"works on float or complex elements, but {self.a} is {self.a.type}")
        self.constrain(FromTypes(self))
        verify_result(self, self.result, self.a.type)

    def constrain(self, c: Constraints) -> None:
        c.gives(square_matrices(c, self.a))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        a = np.array(widened(operands[0] if self.lower else operands[0].mT))
        for j in range(a.shape[-1]):
            a[..., j:, j] /= np.sqrt(a[..., j, j, None].real)
            column = a[..., j + 1 :, j]
            a[..., j + 1 :, j + 1 :] -= column[..., :, None] * column[..., None, :].conj()
        return np.tril(a) if self.lower else np.tril(a).mT
