"""From `stablehlo.fft` to radix-2 stages.

Around the stages there is only shuffling and scaling. Each such step wraps a `Signal` in another,
and stores nothing. The one loop nest that puts a signal in bit-reversed order then does them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.dialects import indexing, linalg
from workbench.dialects.stablehlo.fft import Fft
from workbench.ir import I32, INDEX, AffineMap, Array, Builder, Index, ScalarType, TensorType, Value
from workbench.limits import require_memory
from workbench.passes import complex_formulas
from workbench.passes.hlo_to_linalg.formulas import Floats, Scalars
from workbench.passes.hlo_to_linalg.operands import element_of, filled, generate, replace_casting
from workbench.rewrite import Rewriter, pattern

Parts = tuple[Value, Value]
"""Real and imaginary."""


@dataclass(frozen=True)
class Signal:
    """A complex array that exists only as a way to build the element at any position."""

    sizes: list[Index]
    at: Callable[[Sequence[Index]], Parts]

    @property
    def length(self) -> int:
        assert isinstance(self.sizes[-1], int)
        return self.sizes[-1]

    def cut_to(self, length: int) -> Signal:
        return replace(self, sizes=[*self.sizes[:-1], length])

    def with_axis_last(self, axis: int) -> Signal:
        """Exchange an axis with the last one. Doing it twice undoes it."""

        def exchanged(items: Sequence[Index]) -> list[Index]:
            result = list(items)
            result[axis], result[-1] = result[-1], result[axis]
            return result

        return Signal(exchanged(self.sizes), lambda position: self.at(exchanged(position)))

    def swapped(self) -> Signal:
        """Exchange the two parts. A transform between two swaps is an inverse one, unscaled."""
        return replace(self, at=lambda position: self.at(position)[::-1])


@pattern(Fft)
def fft_to_stages(op: Fft, rewriter: Rewriter) -> None:
    """Transform one axis at a time, each by a bit reversal and log2(n) stages.

        stablehlo.fft %x, length = [8]
    becomes
        %re, %im = %x[0, 4, 2, 6, 1, 5, 3, 7]
        iree_linalg_ext.fft ins(1, tables) outs(%re, %im)      // and then stages 2 and 3

    A length that is no power of two becomes a convolution of a length that is one (Bluestein).
    """
    b, s, count = rewriter, Scalars(rewriter), len(op.fft_length)
    batch = [indexing.size_of(b, op.operand, axis) for axis in range(op.type.rank - count)]
    if 0 in (*batch, *op.fft_length):
        sizes = [*batch, *op.infer_types()[0].shape[-count:]]
        return replace_casting(b, op, [filled(b, s.constant(0, op.type.element), sizes)])

    real, is_inverse = op.type.element.real, op.fft_type in ("IFFT", "IRFFT")
    shape = [*op.operand.type.shape[:-count], *op.lengths(halved=op.fft_type == "IRFFT")]
    source = indexing.cast(b, op.operand, op.operand.type.with_shape(shape))
    transforms = Transforms(b, real)

    def read(position: Sequence[Index]) -> Parts:
        x = element_of(b, source, position)
        return (x, s.constant(0, real)) if op.fft_type == "RFFT" else s.parts(x)

    signal = Signal([*batch, *shape[-count:]], read)
    # The halved axis goes first on the way in and last on the way out, while the others are short.
    for axis in range(-count, 0) if is_inverse else range(-1, -count - 1, -1):
        if axis == -1 and op.fft_type == "IRFFT":
            signal = transforms.mirrored(signal, op.fft_length[-1])
        signal = signal.with_axis_last(axis)
        signal = transforms.inverse(signal) if is_inverse else transforms.forward(signal)
        signal = signal.with_axis_last(axis)
        if axis == -1 and op.fft_type == "RFFT":
            signal = signal.cut_to(signal.length // 2 + 1)

    def write(position: list[Value]) -> Value:
        parts = signal.at(position)
        if is_inverse:
            x, y = (s.divf(part, float(np.prod(op.fft_length))) for part in parts)
            parts = x, y
        return parts[0] if op.fft_type == "IRFFT" else s.complex(*parts)

    replace_casting(b, op, [generate(b, signal.sizes, op.type.element, write)])


class Transforms:
    """Builds transforms of the last axis of a signal, on floats of one type."""

    def __init__(self, b: Builder, real: ScalarType) -> None:
        self.b, self.s, self.real = b, Scalars(b), real

    def forward(self, signal: Signal) -> Signal:
        is_power_of_two = signal.length.bit_count() == 1
        require_memory([signal.length], 32 if is_power_of_two else 256)  # For the tables.
        return self._radix_2(signal) if is_power_of_two else self._bluestein(signal)

    def inverse(self, signal: Signal) -> Signal:
        """Without the division by the length."""
        return self.forward(signal.swapped()).swapped()

    def mirrored(self, half: Signal, length: int) -> Signal:
        """The whole spectrum of real numbers: element n - k is the conjugate of element k."""
        b, s = self.b, self.s

        def at(position: Sequence[Index]) -> Parts:
            k, opposite = position[-1], indexing.subtract(b, length, position[-1])
            x, y = half.at([*position[:-1], indexing.minimum(b, k, opposite)])
            y = s.select(indexing.compare(b, "sgt", k, opposite), s.negf(y), y)
            # An element that is its own opposite must be real.
            is_own = indexing.compare(b, "eq", k, indexing.remainder(b, opposite, length))
            return x, s.select(is_own, 0, y)

        return Signal([*half.sizes[:-1], length], at)

    def _radix_2(self, signal: Signal) -> Signal:
        b, stages = self.b, signal.length.bit_length() - 1
        order = np.zeros(1, np.int32)
        for _ in range(stages):
            order = np.concatenate([2 * order, 2 * order + 1])
        reversal = self._table(order, I32)

        def shuffle(*_: Value) -> Parts:
            *row, i = (b.value("linalg.index", dim=loop) for loop in range(len(signal.sizes)))
            return signal.at([*row, self.s.index_cast(element_of(b, reversal, [i]), type=INDEX)])

        empty = [indexing.empty_tensor(b, signal.sizes, self.real) for _ in range(2)]
        parts = linalg.generic(b, [], empty, [AffineMap.identity(len(signal.sizes))] * 2, shuffle)
        for stage in range(1, stages + 1):
            twiddles = np.exp(-2j * np.pi * np.arange(2**stage // 2) / 2**stage)
            inputs = [b.index(stage), *self._complex_table(twiddles)]
            parts = b.create("iree_linalg_ext.fft", [inputs, parts]).results
        return Signal(
            signal.sizes, lambda at: (element_of(b, parts[0], at), element_of(b, parts[1], at))
        )

    def _bluestein(self, signal: Signal) -> Signal:
        """Since 2jk = j² + k² - (k - j)², a transform is a convolution between two scalings.

        A convolution is a product of spectra, and may be padded to any length that is long enough.
        """
        n = signal.length
        padded, j = 1 << (2 * n - 2).bit_length(), np.arange(n)
        chirp = np.exp(-1j * np.pi * (j * j % (2 * n)) / n)
        filter = np.zeros(padded, complex)
        filter[j] = filter[-j] = chirp.conj()
        spectrum = self._radix_2(self._padded(self._times(signal, chirp), padded))
        convolved = self.inverse(self._times(spectrum, np.fft.fft(filter) / padded))
        return self._times(convolved.cut_to(n), chirp)

    def _padded(self, signal: Signal, length: int) -> Signal:
        def at(position: Sequence[Index]) -> Parts:
            *row, i = position
            x, y = signal.at([*row, indexing.minimum(self.b, i, signal.length - 1)])
            is_inside = indexing.compare(self.b, "slt", i, signal.length)
            return self.s.select(is_inside, x, 0), self.s.select(is_inside, y, 0)

        return Signal([*signal.sizes[:-1], length], at)

    def _times(self, signal: Signal, factors: Array) -> Signal:
        s, tables = self.s, self._complex_table(factors)

        def at(position: Sequence[Index]) -> Parts:
            parts = signal.at(position)
            factor = (element_of(self.b, table, position[-1:]) for table in tables)
            return complex_formulas.multiply(Floats(s), *parts, *factor)

        return replace(signal, at=at)

    def _complex_table(self, numbers: Array) -> Parts:
        return self._table(numbers.real, self.real), self._table(numbers.imag, self.real)

    def _table(self, numbers: Array, element: ScalarType) -> Value:
        return self.b.constant(numbers, TensorType(numbers.shape, element))
