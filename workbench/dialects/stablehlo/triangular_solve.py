"""`triangular_solve`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.numerics import widened
from workbench.dialects.shared.verifying import verify_result, verify_same_element
from workbench.dialects.stablehlo.cholesky import square_matrices
from workbench.ir import Array, Constraints, FromTypes, Operation, Run, TensorType, Type
from workbench.ir.fields import BOOL, Attr, Operand, enum


class TriangularSolve(Operation):
    """The x for which `a x = b`, or `x a = b`. Only one triangle of `a` is read."""

    name = "stablehlo.triangular_solve"
    a = Operand(TensorType)
    b = Operand(TensorType)
    left_side = Attr(BOOL)
    lower = Attr(BOOL)
    unit_diagonal = Attr(BOOL)
    transpose_a = Attr(enum(["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"], "stablehlo<transpose {}>"))

    def infer_types(self) -> Sequence[Type]:
        return [self.b.type]

    def verify(self) -> None:
        if self.a.type.element.kind not in ("float", "complex"):
            raise self.error(f"works on float or complex elements, but {self.a} is {self.a.type}")
        verify_same_element(self, self.a, self.b)
        self.constrain(FromTypes(self))
        verify_result(self, self.result, self.b.type)

    def constrain(self, c: Constraints) -> None:
        a, b = square_matrices(c, self.a), c.shape(self.b)
        if len(a) != len(b):
            raise self.error(f"needs operands of one rank, not {self.a.type} and {self.b.type}")
        for axis in range(len(a) - 2):
            c.same(a[axis], b[axis], f"has batches of %d and %d on axis {axis}")
        where, side, lines = ("left", -2, "rows") if self.left_side else ("right", -1, "columns")
        c.same(a[-1], b[side], f"cannot put a matrix of size %d to the {where} of %d {lines}")
        c.gives(b)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        a, b = map(widened, operands)
        is_lower = self.lower
        if self.transpose_a != "NO_TRANSPOSE":
            a, is_lower = a.mT.conj() if self.transpose_a == "ADJOINT" else a.mT, not is_lower
        if not self.left_side:  # x a = b is a' x' = b'.
            a, b, is_lower = a.mT, b.mT, not is_lower
        x, size = np.array(b), a.shape[-1]
        for row in range(size) if is_lower else reversed(range(size)):
            if not self.unit_diagonal:
                x[..., row, :] /= a[..., row, row, None]
            rest = slice(row + 1, size) if is_lower else slice(0, row)
            x[..., rest, :] -= a[..., rest, row, None] * x[..., row, None, :]
        return x if self.left_side else x.mT
