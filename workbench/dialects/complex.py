"""`complex`: taking complex scalars apart and putting them together. `arith` does the rest."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.ir import SCALARS, Array, Builder, Operand, Operation, Run, ScalarType, Type


def from_parts(real: Array, imaginary: Array) -> Array:
    """Unlike `real + 1j * imaginary`, this keeps infinities and signed zeros."""
    shape = np.broadcast_shapes(real.shape, imaginary.shape)
    result = np.empty(shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


class Create(Operation):
    """A complex number with the given parts."""

    name = "complex.create"
    syntax = " $real, $imaginary$attrs : $type(results)"
    real = Operand(ScalarType)
    imaginary = Operand(ScalarType)
    is_elementwise = True

    def infer_types(self) -> Sequence[Type]:
        name = f"complex<{self.real.type}>"
        if name not in SCALARS:
            raise self.error(f"needs parts of f32 or f64, not of {self.real.type}")
        return [SCALARS[name]]

    def verify(self) -> None:
        if not str(self.type) == f"complex<{self.real.type}>" == f"complex<{self.imaginary.type}>":
            raise self.error(
                f"cannot make {self.type} of {self.real.type} and {self.imaginary.type}"
            )

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return from_parts(*operands)


class Part(Operation):
    syntax = " $number$attrs : $type(number)"
    number = Operand(SCALARS["complex<f32>"], SCALARS["complex<f64>"])
    is_elementwise = True
    hints = ("fastmath",)
    position: ClassVar[int]

    def infer_types(self) -> Sequence[Type]:
        return [self.number.type.element.real]

    def verify(self) -> None:
        if self.result_types != self.infer_types():
            raise self.error(f"of a {self.number.type} is not {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return (operands[0].real, operands[0].imag)[self.position]

    def fold(self, b: Builder) -> Any:
        return (
            self.number.op.operands[self.position] if isinstance(self.number.op, Create) else None
        )


class RealPart(Part):
    """The real part."""

    name = "complex.re"
    position = 0


class ImaginaryPart(Part):
    """The imaginary part."""

    name = "complex.im"
    position = 1
