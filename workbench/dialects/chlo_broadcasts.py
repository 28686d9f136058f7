"""`chlo.broadcast_*`: elementwise ops whose operands broadcast, as they do in NumPy."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.shared.sized import Sized
from workbench.dialects.stablehlo.elementwise import Compare
from workbench.ir import REGISTRY, Array, DialectAttribute, Error, Operation, Run, Value, counted
from workbench.ir.constraints import Constraints, FromArrays, Size
from workbench.ir.fields import INTS, Attr, Kind, Operands
from workbench.ir.types import I1, SCALARS, ScalarType, TensorType


class Broadcasting(Sized):
    """Axes are matched from the right, unless `broadcast_dimensions` places the lower rank."""

    inputs = Operands(TensorType)
    broadcast_dimensions = Attr(INTS, None)
    syntax = " $operands$attrs : $signature"

    plain: ClassVar[str]  # The op that does the work, once the shapes agree.
    arity: ClassVar[int] = 2

    @property
    def rank(self) -> int:
        return max(operand.type.rank for operand in self.operands)

    @property
    def plain_attributes(self) -> dict[str, Any]:
        return {k: v for k, v in self.attributes.items() if k != "broadcast_dimensions"}

    def axes_of(self, operand: Value) -> Sequence[int]:
        """The axis of the result that each axis of `operand` becomes."""
        if self.broadcast_dimensions is not None and 0 < operand.type.rank < self.rank:
            return self.broadcast_dimensions
        return range(self.rank - operand.type.rank, self.rank)

    def sizes(self, c: Constraints) -> list[Size]:
        shape: list[Size] = [1] * self.rank
        for operand in self.operands:
            for axis, size in zip(self.axes_of(operand), c.shape(operand), strict=True):
                so_far = shape[axis]
                shape[axis] = c.same(
                    c.if_equal(so_far, 1, size, so_far),
                    c.if_equal(size, 1, so_far, size),
                    f"cannot broadcast the sizes %d and %d on axis {axis}",
                )
        return shape

    @property
    def element(self) -> ScalarType:
        element = self.operands[-1].type.element
        if self.plain == "stablehlo.complex":
            return SCALARS.get(f"complex<{element}>", element)
        return I1 if self.plain == Compare.name else element

    def on_scalars(self) -> Operation:
        """The plain op, on stand-ins for single elements. It is no part of any program."""
        elements = [Value(operand.type.with_shape(()), None, 0) for operand in self.operands]
        for element, name in zip(elements, ("pred", "lhs", "rhs")[-self.arity :], strict=True):
            element.name = name
        types = [self.type.with_shape(())]
        return REGISTRY[self.plain](elements, types, self.plain_attributes, (), self.location)

    def verify(self) -> None:
        if len(self.operands) != self.arity:
            raise self.error(f"takes {counted(self.arity, 'operand')}, not {len(self.operands)}")
        is_one_rank = all(operand.type.rank == self.rank for operand in self.operands)
        if is_one_rank and self.broadcast_dimensions not in (None, (), tuple(range(self.rank))):
            raise self.error("cannot reorder the axes of operands of one rank")
        for operand in self.operands:
            axes = self.axes_of(operand)
            if not len(axes) == len(set(axes) & set(range(self.rank))) == operand.type.rank:
                raise self.error(f"cannot put {operand.type} on axes {list(axes)} of {self.rank}")
        super().verify()
        try:
            self.on_scalars().verify()
        except Error as problem:
            raise self.error(problem.cause.partition(" ")[2]) from None

    def evaluate(self, run: Run, *operands: Array) -> Any:
        shape = self.sizes(FromArrays(self, operands))

        def stretched(operand: Value, array: Array) -> Array:
            axes = self.axes_of(operand)
            new_axes = tuple(axis for axis in range(self.rank) if axis not in axes)
            ordered = array.transpose(np.argsort(axes).tolist())
            return np.broadcast_to(np.expand_dims(ordered, new_axes), shape)

        return self.on_scalars().evaluate(run, *map(stretched, self.operands, operands))


def _in_chlo(field: Attr[str]) -> Kind[str]:
    """The same enumeration as StableHLO's, under CHLO's name."""
    kind = field.kind
    return Kind(kind.description, kind.read, lambda w: DialectAttribute("chlo", kind.write(w).body))


class BroadcastCompare(Broadcasting):
    """`stablehlo.compare`, after broadcasting."""

    name = "chlo.broadcast_compare"
    plain = Compare.name
    comparison_direction = Attr(_in_chlo(Compare.attribute_fields["comparison_direction"]))
    compare_type = Attr(_in_chlo(Compare.attribute_fields["compare_type"]), None)


class BroadcastSelect(Broadcasting):
    """`stablehlo.select`, after broadcasting."""

    name = "chlo.broadcast_select"
    plain = "stablehlo.select"
    arity = 3


def _define(plain: str) -> None:
    word = plain.partition(".")[2]
    members = {"name": f"chlo.broadcast_{word}", "plain": plain, "__module__": __name__}
    members["__doc__"] = f"`{plain}`, after broadcasting."
    type(f"Broadcast{word.title().replace('_', '')}", (Broadcasting,), members)


for _word in (
    *("add", "subtract", "multiply", "divide", "remainder", "power", "atan2", "complex"),
    *("maximum", "minimum", "and", "or", "xor"),
    *("shift_left", "shift_right_arithmetic", "shift_right_logical"),
):
    _define(f"stablehlo.{_word}")
