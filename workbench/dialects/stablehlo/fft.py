"""`fft`: the discrete Fourier transform of the last one to three axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.verifying import verify_results
from workbench.ir import SCALARS, Array, Constraints, FromTypes, Operation, Run, TensorType, Type
from workbench.ir.fields import INTS, Attr, Operand, enum

_TRANSFORMS: dict[str, Any] = {
    "FFT": np.fft.fftn,
    "IFFT": np.fft.ifftn,
    "RFFT": np.fft.rfftn,
    "IRFFT": np.fft.irfftn,
}


class Fft(Operation):
    """NumPy's `fftn`, `ifftn`, `rfftn` or `irfftn`.

    The spectrum of real numbers is symmetric, so of its last axis only `n / 2 + 1` are stored.
    """

    name = "stablehlo.fft"
    syntax = " $operand, type = $fft_type, length = $fft_length$attrs : $signature"
    operand = Operand(TensorType)
    fft_type = Attr(enum(_TRANSFORMS, "stablehlo<fft_type {}>"))
    fft_length = Attr(INTS)

    def lengths(self, halved: bool) -> list[int]:
        *others, last = self.fft_length
        return [*others, last // 2 + 1 if halved and last else last]

    def infer_types(self) -> Sequence[Type]:
        real = self.operand.type.element.real
        element = real if self.fft_type == "IRFFT" else SCALARS[f"complex<{real}>"]
        batch = self.operand.type.shape[: -len(self.fft_length)]
        return [TensorType([*batch, *self.lengths(self.fft_type == "RFFT")], element)]

    def verify(self) -> None:
        type, lengths = self.operand.type, list(self.fft_length)
        if not 1 <= len(lengths) <= min(3, type.rank) or min(lengths) < 0:
            raise self.error(f"transforms one to three axes of {type}, but has `length` {lengths}")
        wanted = ("f32", "f64") if self.fft_type == "RFFT" else ("complex<f32>", "complex<f64>")
        if type.element.name not in wanted:
            raise self.error(f"needs {' or '.join(wanted)} for {self.fft_type}, not {type.element}")
        self.constrain(FromTypes(self))
        verify_results(self)

    def constrain(self, c: Constraints) -> None:
        shape, wanted = c.shape(self.operand), self.lengths(self.fft_type == "IRFFT")
        batch = shape[: -len(wanted)]
        for axis, length in enumerate(wanted, len(batch)):
            cause = f"needs a shape that ends with {wanted}, but axis {axis} has size %d"
            c.require(shape[axis], "==", length, cause)
        c.gives([*batch, *self.lengths(self.fft_type == "RFFT")])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        x, count = operands[0], len(self.fft_length)
        if x.size == 0:
            return np.zeros([*x.shape[:-count], *self.lengths(self.fft_type == "RFFT")])
        precise = x.astype(np.result_type(x, np.float64))
        return _TRANSFORMS[self.fft_type](precise, self.fft_length, range(-count, 0))
