"""`slice` and `pad`, with numbers that are computed."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.shared.verifying import verify_result, verify_same_element
from workbench.dialects.shared.windows import Window, padded
from workbench.dialects.stablehlo.slicing import require_inside
from workbench.ir import Array, Constraints, Operand, Operation, Run, Size, Value, constant_value
from workbench.ir.types import DYNAMIC, TensorType


def _verify_lists(op: Operation, lists: Sequence[Value]) -> None:
    """Each of `lists` holds one integer for each axis of the first operand."""
    source = op.operands[0].type
    for numbers in lists:
        if numbers.type.shape != (source.rank,) or not numbers.type.element.is_integer:
            raise op.error(
                f"needs lists of {source.rank} integers, but {numbers} is {numbers.type}"
            )
    verify_result(op, op.result, source.with_shape([DYNAMIC] * source.rank))


class RealDynamicSlice(Operation):
    """`slice`, with starts, limits and strides that are computed. Nothing is clamped."""

    name = "stablehlo.real_dynamic_slice"
    syntax = " $operands$attrs : $signature"
    operand = Operand(TensorType)
    start_indices = Operand(TensorType)
    limit_indices = Operand(TensorType)
    strides = Operand(TensorType)
    takes_sizes = True

    def verify(self) -> None:
        _verify_lists(self, self.operands[1:])
        strides = constant_value(self.strides)
        if strides is not None and (strides < 1).any():
            raise self.error(f"needs positive strides, not {strides.tolist()}")

    def constrain(self, c: Constraints) -> None:
        starts, limits, strides = (c.numbers(x, [self.type.rank]) for x in self.operands[1:])
        require_inside(c, self.operand, starts, limits)
        for axis, stride in enumerate(strides):
            c.require(stride, ">=", 1, f"needs positive strides, but has %d on axis {axis}")
        axes = zip(starts, limits, strides, strict=True)
        c.gives([(limit - start - 1) // stride + 1 for start, limit, stride in axes])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, *lists = operands
        return source[tuple(map(slice, *(numbers.tolist() for numbers in lists)))]


class DynamicPad(Operation):
    """`pad`, with amounts that are computed."""

    name = "stablehlo.dynamic_pad"
    syntax = " $operands$attrs : $signature"
    operand = Operand(TensorType)
    padding_value = Operand(TensorType)
    edge_padding_low = Operand(TensorType)
    edge_padding_high = Operand(TensorType)
    interior_padding = Operand(TensorType)
    takes_sizes = True

    def verify(self) -> None:
        _verify_lists(self, self.operands[2:])
        verify_same_element(self, self.padding_value, self.operand)
        if self.padding_value.type.rank:
            raise self.error(f"needs a scalar to pad with, not {self.padding_value.type}")
        gaps = constant_value(self.interior_padding)
        if gaps is not None and (gaps < 0).any():
            raise self.error(f"cannot put {gaps.tolist()} elements between its elements")

    def constrain(self, c: Constraints) -> None:
        windows = _windows(*(c.numbers(x, [self.type.rank]) for x in self.operands[2:]))
        for axis, window in enumerate(windows):
            cause = f"cannot put %d elements between its elements on axis {axis}"
            c.require(window.base_dilation - 1, ">=", 0, cause)
        axes = zip(windows, c.shape(self.operand), strict=True)
        c.gives([window.padded_size(size, c.maximum) for window, size in axes])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return padded(operands[0], operands[1], _windows(*(x.tolist() for x in operands[2:])))


def _windows(lows: Sequence[Size], highs: Sequence[Size], gaps: Sequence[Size]) -> list[Window]:
    axes = zip(lows, highs, gaps, strict=True)
    return [Window(base_dilation=gap + 1, low=low, high=high) for low, high, gap in axes]
