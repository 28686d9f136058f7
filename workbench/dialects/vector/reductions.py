"""Reductions across the lanes of a vector."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects.shared.accumulating import steps_first
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.dialects.shared.verifying import verify_axes
from workbench.dialects.vector.masks import Maskable, vector_type
from workbench.ir import I1, Array, Builder, Run, Type, Value, VectorType
from workbench.ir.fields import ANY, INTS, Attr, Operand, OptionalOperand, enum
from workbench.syntax import Parser, Parts, Printer

KIND = enum(KINDS, "vector.kind<{}>", renamed={"minf": "minimumf", "maxf": "maximumf"})


class LaneReduction(Maskable):
    source = Operand(VectorType)
    acc = OptionalOperand()
    kind = Attr(KIND)

    @property
    def combining(self) -> CombiningKind:
        return KINDS[self.kind]

    @property
    def mask_type(self) -> Type:
        return self.source.type.with_element(I1)

    def verify(self) -> None:
        element = self.source.type.element
        if element.kind == "uint" or self.combining.op_name(element) is None:
            raise self.error(f"cannot combine elements of {element} by <{self.kind}>")
        (wanted,) = self.infer_types()
        for value in (self.result, self.acc):
            if value is not None and value.type != wanted:
                raise self.error(f"gives {wanted}, but {value} is {value.type}")

    def _active_source(self, run: Run, source: Array) -> Array:
        if self.active_lanes is None:
            return source
        neutral = self.combining.neutral(self.type.element).astype(source.dtype)
        return np.where(run.value(self.active_lanes), source, neutral)

    def _combine(self, x: Array, y: Array) -> Array:
        return self.combining.compute(x, y, self.type.element)

    def source_and_mask(self, move: Callable[[Value], Value]) -> tuple[Value, Value | None]:
        """Rearrange the source. A mask has a bit for each of its lanes, so that is moved alike."""
        mask = self.active_lanes and move(self.active_lanes)
        return move(self.source), mask

    def combine_lanes(self, lanes: Value, totals: Value, mask: Value | None) -> Value:
        """Combine each lane with its own total. One that is switched off leaves that as it is."""
        combined = self.combining(lanes, totals)
        return combined if mask is None else build.select(mask, combined, totals)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parser.accept("#", "vector.kind")
        kind = parser.string() if parser.peek('"') else parser.delimited("<>", parser.word)[:1]
        parts = parser.by_template(cls, cls.rest_of_syntax)
        parts.attributes["kind"] = "".join(kind)
        return parts

    def print(self, printer: Printer) -> str:
        return printer.by_template(self, " <$kind>" + self.rest_of_syntax)

    rest_of_syntax = ""


class MultiReduction(LaneReduction):
    """Reduces some dimensions of a vector, and combines the outcome with an accumulator."""

    name = "vector.multi_reduction"
    rest_of_syntax = ", $source(?, $acc?)$attrs $reduction_dims : $type(source) to $type(results)"
    reduction_dims = Attr(INTS)
    hints = ("fastmath",)

    @property
    def reduced_dims(self) -> list[int]:
        return sorted(self.reduction_dims)

    @property
    def parallel_dims(self) -> list[int]:
        return [dim for dim in range(self.source.type.rank) if dim not in self.reduction_dims]

    @property
    def accumulator(self) -> Value:
        assert self.acc is not None
        return self.acc

    def infer_types(self) -> Sequence[Type]:
        source = vector_type(self.source)
        return [source.with_dims(self.parallel_dims) if self.parallel_dims else source.element]

    def verify(self) -> None:
        verify_axes(self, self.reduction_dims, self.source, "reduces")
        if self.acc is None or self.source.type.rank == 0:
            raise self.error("needs a vector of rank 1 or more, and an accumulator")
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        source, total = operands
        for step in steps_first(self._active_source(run, source), self.reduction_dims):
            total = self._combine(total, step)
        return total

    def fold(self, b: Builder) -> Any:
        """With no reduced dimension, each lane is combined with its own accumulator."""
        if self.reduction_dims or self.masking_op:
            return None
        return self.combining(self.source, self.accumulator)

    def fold_with_mask(self, b: Builder, mask: Value) -> Value | None:
        return (
            None if self.reduction_dims else self.combine_lanes(self.source, self.accumulator, mask)
        )

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = super().parse(parser)
        kind, types = KINDS.get(parts.attributes["kind"]), parts.result_types
        if len(parts.operands) == 1 and kind and types:  # Older text has no accumulator.
            parts.operands.append(parser.implied_constant(kind.neutral(types[0].element), types[0]))
        return parts


class Reduction(LaneReduction):
    """Reduces a 1-D vector to a scalar, as hardware does: by halving it again and again."""

    name = "vector.reduction"
    rest_of_syntax = ", $source(?, $acc?)$flags$attrs : $type(source) into $type(results)"
    fastmath = Attr(ANY, None)

    def infer_types(self) -> Sequence[Type]:
        return [self.source.type.element]

    def verify(self) -> None:
        if self.source.type.rank > 1:
            raise self.error(f"needs a 1-D vector, but {self.source} is {self.source.type}")
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        lanes = self._active_source(run, operands[0]).reshape(-1)
        while len(lanes) > 1:
            half = len(lanes) // 2
            lanes = np.append(
                self._combine(lanes[:half], lanes[half : 2 * half]), lanes[2 * half :]
            )
        return self._combine(operands[1], lanes[0]) if self.acc else lanes[0]
