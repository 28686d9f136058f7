"""`cf`: MLIR's dialect of branches between blocks. Workbench has only its assertion."""

from __future__ import annotations

from workbench.ir import I1, Array, Attr, Error, Operand, Operation, Run
from workbench.ir.fields import STRING


class Assert(Operation):
    """Stops the program with a message, unless the condition holds."""

    name = "cf.assert"
    syntax = " $condition, $msg$attrs"
    condition = Operand(I1)
    msg = Attr(STRING)
    num_results = 0

    @property
    def failure(self) -> Error:
        return Error(self.msg, self.location)

    def evaluate(self, run: Run, *operands: Array) -> None:
        if not operands[0]:
            raise self.failure
