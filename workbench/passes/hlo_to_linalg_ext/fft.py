"""From `stablehlo.fft` to radix-2 stages.

Around the stages there is only shuffling and scaling. Each such step wraps a `Signal` in another,
and stores nothing. The one loop nest that puts a signal in bit-reversed order then does them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench import build
from workbench.dialects import linalg_ext
from workbench.dialects.stablehlo.fft import Fft
from workbench.ir import AffineMap, Array, Index, Value, current_builder
from workbench.ir.types import I32, INDEX, ScalarType, TensorType
from workbench.limits import require_memory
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
    count = len(op.fft_length)
    batch = [build.size_of(op.operand, axis) for axis in range(op.type.rank - count)]
    if 0 in (*batch, *op.fft_length):
        sizes = [*batch, *op.infer_types()[0].shape[-count:]]
        return rewriter.replace_casting(op, build.filled(build.constant(0, op.type.element), sizes))

    real, is_inverse = op.type.element.real, op.fft_type in ("IFFT", "IRFFT")
    shape = [*op.operand.type.shape[:-count], *op.lengths(halved=op.fft_type == "IRFFT")]
    source = build.cast(op.operand, op.operand.type.with_shape(shape))
    transforms = Transforms(real)

    def read(position: Sequence[Index]) -> Parts:
        x = build.element_of(source, position)
        return (x, build.constant(0, real)) if op.fft_type == "RFFT" else build.parts(x)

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
            x, y = (part / float(np.prod(op.fft_length)) for part in parts)
            parts = x, y
        return parts[0] if op.fft_type == "IRFFT" else build.from_parts(*parts)

    rewriter.replace_casting(op, build.generate(signal.sizes, op.type.element, write))


class Transforms:
    """Builds transforms of the last axis of a signal, on floats of one type."""

    def __init__(self, real: ScalarType) -> None:
        self.real = real

    def forward(self, signal: Signal) -> Signal:
        is_power_of_two = signal.length.bit_count() == 1
        require_memory([signal.length], 32 if is_power_of_two else 256)  # For the tables.
        return self._radix_2(signal) if is_power_of_two else self._bluestein(signal)

    def inverse(self, signal: Signal) -> Signal:
        """Without the division by the length."""
        return self.forward(signal.swapped()).swapped()

    def mirrored(self, half: Signal, length: int) -> Signal:
        """The whole spectrum of real numbers: element n - k is the conjugate of element k."""

        def at(position: Sequence[Index]) -> Parts:
            k, opposite = position[-1], length - position[-1]
            x, y = half.at([*position[:-1], build.minimum(k, opposite)])
            y = build.select(build.compare("GT", k, opposite), -y, y)
            # An element that is its own opposite must be real.
            is_own = build.compare("EQ", k, build.remainder(opposite, length))
            return x, build.select(is_own, 0, y)

        return Signal([*half.sizes[:-1], length], at)

    def _radix_2(self, signal: Signal) -> Signal:
        stages = signal.length.bit_length() - 1
        order = np.zeros(1, np.int32)
        for _ in range(stages):
            order = np.concatenate([2 * order, 2 * order + 1])
        reversal = self._table(order, I32)

        def shuffle(*_: Value) -> Parts:
            *row, i = (build.loop_index(loop) for loop in range(len(signal.sizes)))
            return signal.at([*row, build.element_of(reversal, [i]).to(INDEX)])

        empty = [build.empty_tensor(signal.sizes, self.real) for _ in range(2)]
        parts = build.generic([], empty, [AffineMap.identity(len(signal.sizes))] * 2, shuffle)
        for stage in range(1, stages + 1):
            twiddles = np.exp(-2j * np.pi * np.arange(2**stage // 2) / 2**stage)
            inputs = [build.index(stage), *self._complex_table(twiddles)]
            parts = linalg_ext.Fft.make(inputs, parts).results
        return Signal(
            signal.sizes,
            lambda at: (build.element_of(parts[0], at), build.element_of(parts[1], at)),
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
            x, y = signal.at([*row, build.minimum(i, signal.length - 1)])
            is_inside = build.compare("LT", i, signal.length)
            return build.select(is_inside, x, 0), build.select(is_inside, y, 0)

        return Signal([*signal.sizes[:-1], length], at)

    def _times(self, signal: Signal, factors: Array) -> Signal:
        tables = self._complex_table(factors)

        def at(position: Sequence[Index]) -> Parts:
            (a, b), (c, d) = (
                signal.at(position),
                (build.element_of(t, position[-1:]) for t in tables),
            )
            return a * c - b * d, a * d + b * c

        return replace(signal, at=at)

    def _complex_table(self, numbers: Array) -> Parts:
        return self._table(numbers.real, self.real), self._table(numbers.imag, self.real)

    def _table(self, numbers: Array, element: ScalarType) -> Value:
        return current_builder().constant(numbers, TensorType(numbers.shape, element))
