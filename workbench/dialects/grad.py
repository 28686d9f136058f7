"""`grad`: the one op of our own that `differentiate` needs. None is left when the pass ends."""

from collections.abc import Sequence
from typing import Any

from workbench.ir import Array, Operands, Operation, Run, TensorType, Type, types_of


class Pullback(Operation):
    """From the gradients of some results of one op, the gradients of some values that it uses.

        %da, %db = grad.pullback(%y) given (%dy) onto (%a, %b)

    It is a promise: the rule for the op that made `%y` is still to put arithmetic in its place.
    """

    name = "grad.pullback"
    syntax = "($outputs) given ($gradients) onto ($inputs)$attrs : $signature"
    outputs = Operands(TensorType)
    gradients = Operands(TensorType)
    inputs = Operands(TensorType)
    has_segments = True
    num_results = None

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.inputs)

    def verify(self) -> None:
        if not self.outputs or types_of(self.outputs) != types_of(self.gradients):
            raise self.error("needs a gradient for each output, and of the same type")
        if self.result_types != self.infer_types():
            raise self.error("must give a gradient for each input, and of the same type")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        raise self.error("cannot be run: it stands for a rule that is still to be applied")
