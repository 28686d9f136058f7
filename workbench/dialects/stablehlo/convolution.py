"""Convolutions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.dialects.shared.verifying import verify_same_element
from workbench.dialects.shared.windows import Window, padded
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution_layout import LAYOUT, LAYOUT_TEXT
from workbench.ir import Array, DenseArray, Run, counted
from workbench.ir.constraints import Constraints, FromArrays, Size
from workbench.ir.fields import BOOLS, INT, INTS, PAIRS, Attr, Operand
from workbench.ir.types import I1, TensorType, compatible, product
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

Padding = Sequence[Sequence[Size]]
"""[low, high] for each spatial axis."""

_WINDOW_KEYS = {  # What the custom form calls each attribute.
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


class AnyConvolution(Contraction):
    """A convolution, wherever its padding comes from."""

    layout = Attr(LAYOUT, key="dimension_numbers")
    window_strides = Attr(INTS, None)
    padding = Attr(PAIRS, None)
    lhs_dilation = Attr(INTS, None)
    rhs_dilation = Attr(INTS, None)
    window_reversal = Attr(replace(BOOLS, write=lambda flags: DenseArray(flags, I1)), None)
    feature_group_count = Attr(INT, 1)
    batch_group_count = Attr(INT, 1)

    @property
    def groups(self) -> int:
        """The output features come in this many groups. Each sees its own part of the input."""
        return self.feature_group_count * self.batch_group_count

    @property
    def kernel_shape(self) -> list[int]:
        """In the canonical order: (spatial..., input feature, output feature)."""
        return [self.rhs.type.shape[axis] for axis in self.layout.kernel]

    @property
    def reversed_axes(self) -> list[int]:
        """The spatial axes, counted from 0, along which the kernel is applied backwards."""
        return [axis for axis, flag in enumerate(self.window_reversal or ()) if flag]

    @property
    def windows(self) -> list[Window]:
        return self._windows(self.kernel_shape[:-2], self.padding)

    @property
    def input_windows(self) -> list[Window]:
        """One for each axis of the input. Those of the batch and the features do nothing."""
        by_axis = dict(zip(self.layout.input[1:-1], self.windows, strict=True))
        return [by_axis.get(axis, Window()) for axis in range(self.layout.rank)]

    def _windows(self, sizes: Sequence[int], padding: Padding | None) -> list[Window]:
        lists = self.window_strides, self.lhs_dilation, self.rhs_dilation
        rows = zip(sizes, *(values or [1] * len(sizes) for values in lists), strict=True)
        pairs = padding or [(0, 0)] * len(sizes)
        return [Window(*row, *pair) for row, pair in zip(rows, pairs, strict=True)]

    def amounts_of_padding(self, c: Constraints) -> Padding | None:
        return self.padding

    def windows_for(self, c: Constraints) -> list[Window]:
        """`windows`, with the kernel's sizes and the padding as `c` knows them."""
        sizes = [c.shape(self.rhs)[axis] for axis in self.layout.kernel[:-2]]
        return self._windows(sizes, self.amounts_of_padding(c))

    def _output_shape(self, c: Constraints) -> list[Size]:
        """In the canonical order. The shapes of the operands must fit each other."""
        batch, *spatial, features = (c.shape(self.lhs)[axis] for axis in self.layout.input)
        *_, seen, made = (c.shape(self.rhs)[axis] for axis in self.layout.kernel)
        for count, what, groups in (
            (batch, "a batch of %d", self.batch_group_count),
            (features, "%d input features", self.feature_group_count),
            (made, "%d output features", self.groups),
        ):
            cause = f"cannot split {what} into {groups} groups"
            c.require(count, "==", count // groups * groups, cause)
        cause = "has a kernel for %d of its input features, but the input has %d in each group"
        c.require(seen, "==", features // self.feature_group_count, cause)
        positions = (
            _positions(c, *pair) for pair in zip(self.windows_for(c), spatial, strict=True)
        )
        return [batch // self.batch_group_count, *positions, made]

    def sizes(self, c: Constraints) -> list[Size]:
        shape = self._output_shape(c)
        return [shape[i] for i in np.argsort(self.layout.output)]

    def verify(self) -> None:
        self.verify_precision()
        verify_same_element(self, self.lhs, self.rhs)
        rank = self.layout.rank
        for value in (self.lhs, self.rhs):
            if value.type.rank != rank:
                raise self.error(f"has a layout for rank {rank}, but {value} is {value.type}")
        for key in _WINDOW_KEYS.values():
            values = self.attributes.get(key)
            if values and len(values) != rank - 2:
                raise self.error(
                    f"has {counted(len(values), 'item')} in `{key}`, but needs {rank - 2}"
                )
            if values and key not in ("padding", "window_reversal") and min(values) < 1:
                raise self.error(f"needs positive `{key}`, not {list(values)}")
        counts = self.feature_group_count, self.batch_group_count
        if min(counts) != 1:
            raise self.error(
                f"needs positive group counts of which one is 1, not {counts[0]} and {counts[1]}"
            )
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        """For each place in the kernel, one matrix product per group over all the positions."""
        (lhs, rhs), c = self.factors(run, operands), FromArrays(self, operands)
        batch, *positions, features = shape = self._output_shape(c)
        kernel = np.flip(rhs.transpose(self.layout.kernel), tuple(self.reversed_axes))
        *sizes, seen, _ = kernel.shape
        windows, groups = self.windows_for(c), self.groups
        zero = np.zeros((), lhs.dtype)
        image = padded(lhs.transpose(self.layout.input), zero, [Window(), *windows, Window()])
        parts = np.split(image, groups, axis=0 if self.batch_group_count > 1 else -1)
        image, kernel = np.stack(parts), np.stack(np.split(kernel, groups, axis=-1), axis=-3)

        rows = product([batch, *positions])
        total = np.zeros((groups, rows, features // groups), lhs.dtype)
        for place in np.ndindex(*sizes) if rows else ():
            under = (
                slice(k * w.dilation, k * w.dilation + (n - 1) * w.stride + 1, w.stride)
                for k, w, n in zip(place, windows, positions, strict=True)
            )
            box = slice(None), slice(None), *under
            total += image[box].reshape(groups, rows, seen) @ kernel[place]
        return total.transpose(1, 0, 2).reshape(shape).transpose(np.argsort(self.layout.output))


def _positions(c: Constraints, window: Window, size: Size) -> Size:
    """How many places the kernel has along an axis of this size. An empty one fits anywhere."""
    length, span = window.padded_size(size, c.maximum), c.maximum(window.span, 0)
    places = c.maximum(0, (length - span) // window.stride + 1)
    return c.if_equal(span, 0, c.if_equal(length, 0, 0, places), places)


class Convolution(AnyConvolution):
    """Slides a kernel over the input. Each result is the dot product of kernel and window.

    The input is first dilated and then padded, both with zeros.
    """

    name = "stablehlo.convolution"
    aliases = ("stablehlo.conv",)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        operands = parser.delimited("()", parser.operand)
        parser.expect("dim_numbers", "=")
        layout = parser.require(LAYOUT_TEXT, "a layout, such as [b, 0, f]x[0, i, o]->[b, 0, f]")
        attributes: dict[str, Any] = {"dimension_numbers": layout[0]}
        parser.expect(",", "window", "=")
        start = parser.position
        for key, value in parser.dictionary().items():
            if key not in _WINDOW_KEYS:
                raise parser.error(f"a window has {', '.join(_WINDOW_KEYS)}, but no `{key}`", start)
            attributes[_WINDOW_KEYS[key]] = value
        attributes |= parser.dictionary()
        parser.expect(":")
        return Parts(operands, parser.signature(operands), attributes)

    def print(self, printer: Printer) -> str:
        window = ", ".join(
            f"{word} = {attribute_text(self.attributes[key])}"
            for word, key in _WINDOW_KEYS.items()
            if key in self.attributes
        )
        others = printer.attributes(self, ["dimension_numbers", *_WINDOW_KEYS.values()])
        return (
            f"({printer.values(self.operands)}) dim_numbers = {self.layout}, "
            f"window = {{{window}}}{others} : {printer.signature(self)}"
        )


class DynamicConvolution(AnyConvolution):
    """`convolution`, with padding that is computed."""

    name = "stablehlo.dynamic_conv"
    lhs = Operand(TensorType)
    rhs = Operand(TensorType)
    amounts = Operand(TensorType)
    takes_sizes = True

    def amounts_of_padding(self, c: Constraints) -> Padding | None:
        shape = self.layout.rank - 2, 2
        for axis, (size, wanted) in enumerate(zip(c.shape(self.amounts), shape, strict=True)):
            c.require(size, "==", wanted, f"has %d amounts of padding on axis {axis}, not %d")
        numbers = c.numbers(self.amounts, shape)
        return list(zip(numbers[::2], numbers[1::2], strict=True))

    def verify(self) -> None:
        if any(map(any, self.padding or ())):
            raise self.error(f"takes its padding from {self.amounts}, and not from `padding`")
        type, count = self.amounts.type, self.layout.rank - 2
        if not compatible(type.shape, (count, 2)) or not type.element.is_integer:
            raise self.error(f"needs {count} x 2 integers as padding, but {self.amounts} is {type}")
        super().verify()
