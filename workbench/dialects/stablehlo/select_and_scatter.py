"""`select_and_scatter`, which is the gradient of a pooling layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import verify_result, verify_same_element
from workbench.dialects.shared.windows import Windowed, padded
from workbench.ir import I1, Array, Block, Constraints, FromTypes, Operand, Run, TensorType


class SelectAndScatter(Windowed):
    """Each window selects one element, and its value in `source` is combined into that place.

    The first region says whether to keep the element selected so far. Padding is never selected.
    """

    name = "stablehlo.select_and_scatter"
    operand = Operand(TensorType)
    source = Operand(TensorType)
    init_value = Operand(TensorType)
    num_regions = 2
    terminators = ("stablehlo.return",)

    @property
    def select(self) -> Block:
        return self.regions[0].block

    @property
    def scatter(self) -> Block:
        return self.regions[1].block

    def verify(self) -> None:
        self.verify_windows(self.operand.type.rank)
        if any((w.base_dilation, w.dilation) != (1, 1) for w in self.windows):
            raise self.error("has no dilations")
        verify_same_element(self, self.source, self.operand)
        verify_same_element(self, self.init_value, self.operand)
        if self.init_value.type.rank:
            raise self.error(f"needs a scalar to start from, not {self.init_value.type}")
        if self.source.type.rank != self.operand.type.rank:
            raise self.error(
                f"has windows over {self.operand.type}, but {self.source.type} for them"
            )
        self.constrain(FromTypes(self))
        verify_result(self, self.result, self.operand.type.with_element(self.type.element))
        element, total = self.init_value.type, TensorType((), self.type.element)
        verify_block(self, self.select, [element] * 2, [TensorType((), I1)], "select region")
        verify_block(self, self.scatter, [total] * 2, [total], "scatter region")

    def constrain(self, c: Constraints) -> None:
        axes = zip(self.windows, c.shape(self.operand), c.shape(self.source), strict=True)
        for axis, (window, size, count) in enumerate(axes):
            cause = f"has %d windows on axis {axis}, but a source of size %d"
            c.require(window.positions(size, c.maximum), "==", count, cause)
        c.gives(c.shape(self.operand))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        operand, source, init = operands
        result = np.full(operand.size, init).astype(run.dtype(self.type))
        places = self._selected_places(run, operand, source.shape).ravel()
        places, values = places[places >= 0], source.ravel()[places >= 0].astype(result.dtype)
        while places.size:  # Windows that selected the same place take turns, in their order.
            now, first = np.unique(places, return_index=True)
            (result[now],) = run.each(self.scatter, [result[now], values[first]])
            places, values = np.delete(places, first), np.delete(values, first)
        return result.reshape(operand.shape)

    def _selected_places(self, run: Run, operand: Array, counts: Sequence[int]) -> Array:
        """For each window, the flat position of its choice, or -1 if it holds only padding."""
        windows, chosen = self.windows, np.full(counts, -1)
        if operand.size == 0 or chosen.size == 0:
            return chosen
        places = padded(np.arange(operand.size).reshape(operand.shape), np.array(-1), windows)
        elements = operand.ravel()
        for offsets in np.ndindex(*(w.size for w in windows)):
            axes = zip(offsets, windows, counts, strict=True)
            candidate = places[tuple(slice(k, k + n * w.stride, w.stride) for k, w, n in axes)]
            (keeps,) = run.each(self.select, [elements[chosen], elements[candidate]])
            chosen = np.where((candidate < 0) | ((chosen >= 0) & keeps), chosen, candidate)
        return chosen
