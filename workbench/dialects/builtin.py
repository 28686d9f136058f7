"""`builtin`: besides the module itself, one cast."""

from typing import Any

from workbench.dialects.shared.verifying import verify_numbers
from workbench.ir import Array, Builder, Operand, Operation, Run, Value, constant_value


class SignCast(Operation):
    """The same bits under another integer type: `ui8` for StableHLO, `i8` for `arith`."""

    name = "builtin.unrealized_conversion_cast"
    syntax = " $source : $type(source) to $type(results)$attrs"
    source = Operand()
    is_elementwise = True

    def operand_of_same_shape(self, result: Value) -> Value | None:
        return self.source

    def verify(self) -> None:
        verify_numbers(self, self.source, self.result)
        before, after = (t.with_element(t.element.signless) for t in (self.source.type, self.type))
        if before != after:
            raise self.error(f"can change only signedness, not {self.source.type} to {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].view(run.dtype(self.type))

    def fold(self, b: Builder) -> Any:
        origin = self.source.op.source if isinstance(self.source.op, SignCast) else self.source
        if origin.type == self.type:
            return origin
        constant = constant_value(origin)
        return constant if self.type.element.kind != "uint" else None
