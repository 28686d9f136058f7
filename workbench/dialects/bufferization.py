"""`bufferization`: the crossings between tensors and buffers, in a program that has both."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.shared.read_only import verify_never_written
from workbench.ir import REGISTRY, Array, Constraints, Operation, Run, Value
from workbench.ir.fields import FLAG, Attr, Operand
from workbench.ir.types import MemRefType, TensorType, Type, compatible
from workbench.syntax import Parser, Parts


def _verify_pair(op: Operation, tensor: Type, buffer: Type) -> None:
    kinds_fit = isinstance(tensor, TensorType) and isinstance(buffer, MemRefType)
    if not (
        kinds_fit and tensor.element == buffer.element and compatible(tensor.shape, buffer.shape)
    ):
        raise op.error(f"cannot pair {tensor} with {buffer}")


class ToBuffer(Operation):
    """A buffer that holds a tensor's elements."""

    name = "bufferization.to_buffer"
    syntax = " $tensor(? $read_only?)$attrs : $type(tensor) to $type(results)"
    tensor = Operand(TensorType)
    read_only = Attr(FLAG, False)

    def infer_types(self) -> Sequence[Type]:
        return [MemRefType(self.tensor.type.shape, self.tensor.type.element)]

    def verify(self) -> None:
        _verify_pair(self, self.tensor.type, self.type)
        if self.read_only:
            verify_never_written(self.result, "a tensor's own buffer, which is `read_only`")

    def constrain(self, c: Constraints) -> None:
        c.gives(c.shape(self.operands[0]))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].copy()


class ToTensor(Operation):
    """The tensor that a buffer holds now.

    `restrict` promises that nothing else writes to the buffer while the tensor is in use.
    `writable` lets `bufferize` compute in the buffer itself.
    """

    name = "bufferization.to_tensor"
    syntax = " $buffer(? $restrict?)(? $writable?)$attrs : $type(buffer) to $type(results)"
    buffer = Operand(MemRefType)
    restrict = Attr(FLAG, False)
    writable = Attr(FLAG, False)

    def infer_types(self) -> Sequence[Type]:
        return [TensorType(self.buffer.type.shape, self.buffer.type.element)]

    def writes_to(self, buffer: Value) -> bool:
        return self.writable

    def verify(self) -> None:
        _verify_pair(self, self.type, self.buffer.type)

    def constrain(self, c: Constraints) -> None:
        c.gives(c.shape(self.operands[0]))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].copy()


class Materialize(Operation):
    """Makes sure that a tensor's elements end up in a buffer."""

    name = "bufferization.materialize_in_destination"
    syntax = " $tensor in(? $writable?) $buffer$attrs : $signature"
    tensor = Operand(TensorType)
    buffer = Operand(MemRefType)
    writable = Attr(FLAG, False)
    hints = ("restrict",)
    num_results = 0

    def writes_to(self, buffer: Value) -> bool:
        return True

    def verify(self) -> None:
        _verify_pair(self, self.tensor.type, self.buffer.type)

    def constrain(self, c: Constraints) -> None:
        c.one_shape(self.operands)

    def evaluate(self, run: Run, *operands: Array) -> None:
        operands[1][...] = operands[0]
        run.note_write(self, operands[1])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        """A tensor as the destination says where to keep the values, and does not change them."""
        parts = parser.by_template(cls, cls.syntax)
        if isinstance(parts.operands[1].type, TensorType):
            return Parts(parts.operands[:1], parts.result_types, kind=REGISTRY["tensor.cast"])
        return parts
