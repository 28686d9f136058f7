"""Ops that work out the sizes of their result from those of their operands."""

from collections.abc import Sequence

from workbench.dialects.shared.verifying import verify_result
from workbench.ir import Operation, ScalarType, TensorType, Type, static_sizes
from workbench.ir.constraints import Constraints, FromTypes, Size


class Sized(Operation):
    """A subclass states its rule once, in `sizes`. Its type and constraints follow from that."""

    def sizes(self, c: Constraints) -> Sequence[Size]:
        """The result's sizes. On the way, tell `c` what the operands' sizes must be."""
        raise NotImplementedError

    @property
    def element(self) -> ScalarType:
        return self.operands[0].type.element

    def constrain(self, c: Constraints) -> None:
        c.gives(self.sizes(c))

    def infer_types(self) -> Sequence[Type]:
        return [TensorType(static_sizes(self.sizes(FromTypes(self))), self.element)]

    def verify(self) -> None:
        verify_result(self, self.result, self.infer_types()[0])
