"""Masks: vectors of booleans that switch lanes off."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.dialects.shared.verifying import verify_indices
from workbench.ir import I1, INDEX, Array, Builder, Operation, Run, Type, Value, VectorType
from workbench.ir.fields import INTS, Attr, Operand, Operands, OptionalOperand
from workbench.ir.types import result_list
from workbench.syntax import Parser, Parts, Printer


def vector_type(value: Value) -> VectorType:
    """The type of a result, or of an operand that is declared to be a vector."""
    if not isinstance(value.type, VectorType):
        assert value.op is not None
        raise value.op.error(f"gives a vector, not {value.type}")
    return value.type


def _leading_lanes(shape: Sequence[int], counts: Sequence[Any]) -> Array:
    mask = np.zeros(shape or [1], np.bool_)  # With no dimension, there is one count for one lane.
    mask[tuple(slice(0, max(int(count), 0)) for count in counts)] = True
    return mask.reshape(shape)


class CreateMask(Operation):
    """True in the first so many lanes of each dimension."""

    name = "vector.create_mask"
    syntax = " $counts$attrs : $type(results)"
    counts = Operands(INDEX)

    def verify(self) -> None:
        if self.type.rank or len(self.counts) != 1:
            verify_indices(self, self.result, self.counts)
        if vector_type(self.result).element != I1:
            raise self.error(f"gives booleans, not {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return _leading_lanes(run.shape(self.type), operands)


class ConstantMask(Operation):
    """`vector.create_mask` with literal counts. A scalable dimension is all on or all off."""

    name = "vector.constant_mask"
    syntax = " $mask_dim_sizes$attrs : $type(results)"
    mask_dim_sizes = Attr(INTS)

    def verify(self) -> None:
        type = vector_type(self.result)
        if type.rank or self.mask_dim_sizes not in ((0,), (1,)):
            verify_indices(self, self.result, self.mask_dim_sizes)
        for count, size, scales in zip(
            self.mask_dim_sizes, type.shape, type.scalable, strict=False
        ):
            if type.element != I1 or count not in ((0, size) if scales else range(size + 1)):
                raise self.error(f"cannot switch on {count} lanes of {type}")

    def counts_at(self, vscale: int) -> tuple[int, ...]:
        dims = zip(self.mask_dim_sizes, vector_type(self.result).scalable or [False], strict=True)
        return tuple(count * vscale if scales else count for count, scales in dims)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return _leading_lanes(run.shape(self.type), self.counts_at(run.vscale))


class Vscale(Operation):
    """The number that each scalable dimension is multiplied by."""

    name = "vector.vscale"
    syntax = "$attrs"

    def infer_types(self) -> Sequence[Type]:
        return [INDEX]

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return run.vscale


class Maskable(Operation):
    """An op that `vector.mask` can wrap."""

    @property
    def mask_type(self) -> Type:
        raise NotImplementedError

    @property
    def masking_op(self) -> Mask | None:
        return self.parent_op if isinstance(self.parent_op, Mask) else None

    @property
    def active_lanes(self) -> Value | None:
        """The mask that applies to this op, if there is one."""
        return self.masking_op.mask if self.masking_op else None

    def fold_with_mask(self, b: Builder, mask: Value) -> Value | None:
        """Like `fold`, for the op and the `vector.mask` around it together."""
        return None

    @property
    def with_its_mask(self) -> Operation:
        """The op that a rewrite must replace: the `vector.mask` around this one, if any."""
        return self.masking_op or self


class Yield(Terminator):
    """Ends `vector.mask`. The text leaves it out."""

    name = "vector.yield"


class Mask(Operation):
    """Runs one op on the lanes where the mask is true. The other lanes take no part."""

    name = "vector.mask"
    mask = Operand(VectorType)
    passthru = OptionalOperand()
    num_results = None
    num_regions = 1
    terminators = ("vector.yield",)

    @property
    def has_effects(self) -> bool:
        return self.body.ops[0].has_effects

    def verify(self) -> None:
        inner, *rest = self.body.ops
        if not isinstance(inner, Maskable) or len(rest) != 1 or rest[0].operands != inner.results:
            raise self.error("must hold exactly one reduction or transfer, and give its result")
        verify_block(self, self.body, [], self.result_types)
        if self.mask.type != inner.mask_type:
            raise self.error(
                f"needs a mask of {inner.mask_type}, but {self.mask} is {self.mask.type}"
            )
        if self.passthru is not None:
            raise self.error(f"cannot take a passthru value for {inner.name}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return run.block(self.body, [])

    def hidden_values(self) -> Sequence[Value]:
        return [r for region in self.regions for op in region.ops for r in op.results]

    def fold(self, b: Builder) -> Any:
        inner = self.body.first
        return inner.fold_with_mask(b, self.mask) if isinstance(inner, Maskable) else None

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = Parts(parser.operands(), regions=[parser.region()], attributes=parser.dictionary())
        block = parts.regions[0].block
        if block.last is not None and not block.last.is_terminator:
            block.insert(Yield(block.last.results, location=block.last.location))
        parser.expect(":")
        parser.types_of(parts.operands[:1])
        parts.result_types = parser.result_types() if parser.accept("->") else []
        return parts

    def print(self, printer: Printer) -> str:
        inner = printer.op_without_results(self.body.ops[0])
        text = f" {printer.values(self.operands)} {{ {inner} }}{printer.attributes(self)}"
        results = f" -> {result_list(self.result_types)}" if self.results else ""
        return f"{text} : {self.mask.type}{results}"
