"""Ops that take a box of elements out of a tensor, or put one in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.sized import Sized
from workbench.dialects.shared.verifying import verify_indices, verify_same_element
from workbench.dialects.shared.windows import Window, padded
from workbench.ir import Array, Attr, Constraints, Operand, Operands, Run, Size, TensorType, Value
from workbench.ir.fields import INTS
from workbench.syntax import Parser, Parts, Printer


def require_inside(
    c: Constraints, operand: Value, starts: Sequence[Size], limits: Sequence[Size]
) -> None:
    for axis, (start, limit, size) in enumerate(zip(starts, limits, c.shape(operand), strict=True)):
        c.require(start, ">=", 0, f"starts at %d on axis {axis}")
        c.require(start, "<=", limit, f"takes %d:%d of axis {axis}, which is backwards")
        c.require(limit, "<=", size, f"takes elements up to %d of axis {axis}, of size %d")


class Slice(Sized):
    """NumPy's `x[start:limit:stride]`, on every axis."""

    name = "stablehlo.slice"
    operand = Operand(TensorType)
    start_indices = Attr(INTS)
    limit_indices = Attr(INTS)
    strides = Attr(INTS)

    @property
    def ranges(self) -> list[range]:
        return list(map(range, self.start_indices, self.limit_indices, self.strides))

    def verify(self) -> None:
        for indices in (self.start_indices, self.limit_indices, self.strides):
            verify_indices(self, self.operand, indices)
        if min(self.strides, default=1) < 1:
            raise self.error(f"needs positive strides, not {list(self.strides)}")
        super().verify()

    def sizes(self, c: Constraints) -> Sequence[Size]:
        require_inside(c, self.operand, self.start_indices, self.limit_indices)
        return [len(taken) for taken in self.ranges]

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0][tuple(slice(r.start, r.stop, r.step) for r in self.ranges)]

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def one_range() -> tuple[int, int, int]:
            start = parser.integer()
            parser.expect(":")
            return start, parser.integer(), parser.integer() if parser.accept(":") else 1

        operand, ranges = parser.operand(), parser.delimited("[]", one_range)
        attributes = {key: [r[i] for r in ranges] for i, key in enumerate(cls.attribute_fields)}
        attributes |= parser.dictionary()
        parser.expect(":")
        return Parts([operand], parser.signature([operand]), attributes)

    def print(self, printer: Printer) -> str:
        ranges = ", ".join(
            f"{r.start}:{r.stop}" + f":{r.step}" * (r.step != 1) for r in self.ranges
        )
        others = printer.attributes(self, self.attribute_fields)
        return f" {printer.value(self.operand)} [{ranges}]{others} : {printer.signature(self)}"


class Pad(Sized):
    """Puts a value before, after and between the elements. Negative padding cuts."""

    name = "stablehlo.pad"
    syntax = (
        " $operand, $padding_value, low = $edge_padding_low, high = $edge_padding_high,"
        " interior = $interior_padding$attrs : $signature"
    )
    operand = Operand(TensorType)
    padding_value = Operand(TensorType)
    edge_padding_low = Attr(INTS)
    edge_padding_high = Attr(INTS)
    interior_padding = Attr(INTS)

    @property
    def windows(self) -> list[Window]:
        """Padding is what a window of size 1 sees."""
        axes = zip(
            self.interior_padding, self.edge_padding_low, self.edge_padding_high, strict=True
        )
        return [Window(base_dilation=gap + 1, low=low, high=high) for gap, low, high in axes]

    def verify(self) -> None:
        for key in self.attribute_fields:
            verify_indices(self, self.operand, self.attributes[key])
        verify_same_element(self, self.padding_value, self.operand)
        if self.padding_value.type.rank or min(self.interior_padding, default=0) < 0:
            raise self.error("needs a scalar to pad with, and no negative `interior`")
        super().verify()

    def sizes(self, c: Constraints) -> Sequence[Size]:
        axes = zip(self.windows, c.shape(self.operand), strict=True)
        return [window.padded_size(size, c.maximum) for window, size in axes]

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return padded(operands[0], operands[1], self.windows)


class ClampedBox(Sized):
    """Its box starts at `start_indices`, but is moved back inside if it would stick out."""

    operand: Operand
    start_indices: Operands

    def verify_box(self, sizes: Sequence[int]) -> None:
        verify_indices(self, self.operand, self.start_indices)
        verify_indices(self, self.operand, sizes)
        for start in self.start_indices:
            if start.type.rank or not start.type.element.is_integer:
                raise self.error(f"needs scalar integers as indices, but {start} is {start.type}")
        super().verify()

    def require_fit(self, c: Constraints, sizes: Sequence[Size]) -> None:
        for axis, (size, limit) in enumerate(zip(sizes, c.shape(self.operand), strict=True)):
            c.require(size, "<=", limit, f"cannot fit a box of %d into axis {axis}, of size %d")

    def box(self, run: Run, sizes: Sequence[int]) -> tuple[slice, ...]:
        shape = run.value(self.operand).shape
        axes = zip(map(run.value, self.start_indices), sizes, shape, strict=True)
        starts = [min(max(int(start), 0), limit - size) for start, size, limit in axes]
        return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


class DynamicSlice(ClampedBox):
    """A box of fixed size at a computed place, which is clamped to fit."""

    name = "stablehlo.dynamic_slice"
    syntax = " $operands, sizes = $slice_sizes$attrs : $signature"
    operand = Operand(TensorType)
    start_indices = Operands(TensorType)
    slice_sizes = Attr(INTS)

    def verify(self) -> None:
        if min(self.slice_sizes, default=0) < 0:
            raise self.error(f"cannot take a box of the sizes {list(self.slice_sizes)}")
        self.verify_box(self.slice_sizes)

    def sizes(self, c: Constraints) -> Sequence[Size]:
        self.require_fit(c, self.slice_sizes)
        return self.slice_sizes

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0][self.box(run, self.slice_sizes)]


class DynamicUpdateSlice(ClampedBox):
    """A tensor with a box replaced at a computed place, which is clamped to fit."""

    name = "stablehlo.dynamic_update_slice"
    syntax = " $operands$attrs : $signature"
    operand = Operand(TensorType)
    update = Operand(TensorType)
    start_indices = Operands(TensorType)

    def verify(self) -> None:
        self.verify_box(self.update.type.shape)
        verify_same_element(self, self.update, self.operand)

    def sizes(self, c: Constraints) -> Sequence[Size]:
        self.require_fit(c, c.shape(self.update))
        return c.shape(self.operand)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        result = np.array(operands[0])
        result[self.box(run, operands[1].shape)] = operands[1]
        return result
