"""Ops that move lanes around, and the folds that make chains of them shorter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.shared.shaped import checked_position, current
from workbench.dialects.shared.verifying import verify_same_element
from workbench.dialects.vector.masks import vector_type
from workbench.ir import Array, Builder, Operation, Run, Value, counted, splat_of
from workbench.ir.fields import INT_LIST, INTS, Attr, IndexList, Operand, Operands
from workbench.ir.known import Index, constant_value
from workbench.ir.types import INDEX, ScalarType, Type, VectorType
from workbench.syntax import Parser, Parts


def _expect_type(op: Operation, value: Value, wanted: Type) -> None:
    if value.type != wanted:
        raise op.error(f"needs {value} to be {wanted}, not {value.type}")


def _dimensions(vector: Value) -> list[tuple[int, bool]]:
    """Each size, and whether it is scalable."""
    type = vector_type(vector)
    return list(zip(type.shape, type.scalable, strict=True))


def _splat(value: Value) -> Any:
    constant = constant_value(value)
    element = None if constant is None else splat_of(constant)
    return None if element is None else np.asarray(element)


class Transpose(Operation):
    """Reorders the dimensions of a vector."""

    name = "vector.transpose"
    syntax = " $source, $permutation$attrs : $type(source) to $type(results)"
    source = Operand(VectorType)
    permutation = Attr(INTS)

    def infer_types(self) -> Sequence[Type]:
        return [vector_type(self.source).with_dims(self.permutation)]

    def verify(self) -> None:
        if sorted(self.permutation) != list(range(self.source.type.rank)):
            raise self.error(f"by {list(self.permutation)} is no reordering of {self.source.type}")
        _expect_type(self, self.result, self.infer_types()[0])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].transpose(self.permutation)

    @property
    def keeps_order(self) -> bool:
        """Whether only dimensions of size 1 move, so that the lanes stay in order."""
        type = vector_type(self.source)
        moved = [dim for dim in self.permutation if type.shape[dim] > 1 or type.scalable[dim]]
        return moved == sorted(moved)

    def fold(self, b: Builder) -> Any:
        return (
            self.source
            if self.keeps_order and self.type == self.source.type
            else _splat(self.source)
        )


class ShapeCast(Operation):
    """The same lanes in the same order, under another shape."""

    name = "vector.shape_cast"
    syntax = " $source$attrs : $type(source) to $type(results)"
    source = Operand(VectorType)

    def verify(self) -> None:
        verify_same_element(self, self.source, self.result)
        before, after = vector_type(self.source), vector_type(self.result)
        if (before.size, sum(before.scalable)) != (after.size, sum(after.scalable)):
            raise self.error(f"cannot turn {before} into {after}: the number of lanes differs")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].reshape(run.shape(self.type))

    def fold(self, b: Builder) -> Any:
        inner = self.source.op
        if self.source.type == self.type:
            return self.source
        # A transpose that keeps the order is a cast too. If this cast leaves its rows whole, it is
        # kept, since an extract can then take those rows and do without the cast.
        splits_rows = self.source.type.shape[-1:] != self.type.shape[-1:]
        if isinstance(inner, ShapeCast) or (
            isinstance(inner, Transpose) and inner.keeps_order and splits_rows
        ):
            return self.of(inner.source, type=self.type)
        constant = constant_value(self.source)
        return None if constant is None else constant.reshape(self.type.shape)


class Broadcast(Operation):
    """Repeats a scalar or a vector along new leading dimensions, and along those of size 1."""

    name = "vector.broadcast"
    aliases = ("vector.splat",)
    syntax = " $source$attrs : $type(source) to $type(results)"
    source = Operand(ScalarType, VectorType)

    def verify(self) -> None:
        verify_same_element(self, self.source, self.result)
        is_scalar = isinstance(self.source.type, ScalarType)
        before = [] if is_scalar else _dimensions(self.source)
        after = _dimensions(self.result)
        pairs = zip(reversed(before), reversed(after), strict=False)
        if len(before) > len(after) or any(dim not in ((1, False), to) for dim, to in pairs):
            raise self.error(f"cannot stretch {self.source.type} to {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.broadcast_to(operands[0], run.shape(self.type))

    def fold(self, b: Builder) -> Any:
        return self.source if self.source.type == self.type else _splat(self.source)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        """`vector.splat` gave only the result's type."""
        parts = parser.by_template(cls, " $source$attrs : $type(results)")
        if parser.accept("to"):
            parser.check_types(parts.operands, parts.result_types or [], parser.statement)
            parts.result_types = [parser.type()]
        return parts


def _part_type(op: Operation, whole: Value, position: Sequence[Index]) -> Type:
    """The type of what a position picks out of a vector."""
    type = vector_type(whole)
    if len(position) > type.rank or any(
        isinstance(index, int) and not 0 <= index < size
        for index, size in zip(position, type.shape, strict=False)
    ):
        raise op.error(f"has the position {list(position)}, which is outside {type}")
    rest = range(len(position), type.rank)
    return type.with_dims(rest) if rest else type.element


class Extract(Operation):
    """One row, or one element, of a vector."""

    name = "vector.extract"
    syntax = " $source$position$attrs : $type(results) from $type(source)"
    source = Operand(VectorType)
    position = IndexList("static_position")

    def infer_types(self) -> Sequence[Type]:
        return [_part_type(self, self.source, self.position)]

    def verify(self) -> None:
        _expect_type(self, self.result, self.infer_types()[0])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0][checked_position(self, operands[0], current(run, self.position))]

    def fold(self, b: Builder) -> Any:
        """Take the part from further up, if it stands there in one piece."""
        if len(self.operands) > 1:
            return None
        position, inner = self.attributes["static_position"], self.source.op
        if (constant := constant_value(self.source)) is not None:
            return np.asarray(constant[position])
        if isinstance(inner, Insert) and tuple(inner.position) == position:
            return inner.part
        if isinstance(inner, Extract):
            return self.of(inner.source, [*inner.position, *position])
        depth, rank = len(position), self.source.type.rank
        if isinstance(inner, Transpose) and inner.permutation[depth:] == tuple(range(depth, rank)):
            order = np.argsort(inner.permutation[:depth])
            return self.of(inner.source, [position[i] for i in order])
        if isinstance(inner, ShapeCast) and self._is_whole_rows_of(vector_type(inner.source)):
            leading = inner.source.type.shape[: inner.source.type.rank - self.type.rank]
            row = np.ravel_multi_index(position, self.source.type.shape[: len(position)])
            if not leading and self.type.rank:
                return inner.source
            return self.of(inner.source, [int(i) for i in np.unravel_index(row, leading)])
        return None

    def _is_whole_rows_of(self, origin: VectorType) -> bool:
        if self.type.rank > origin.rank or 0 in (origin.rank, len(self.position)):
            return False
        split = origin.rank - self.type.rank
        if any(origin.scalable[:split]) or any(
            vector_type(self.source).scalable[: len(self.position)]
        ):
            return False
        return self.type.rank == 0 or origin.with_dims(range(split, origin.rank)) == self.type


class Insert(Operation):
    """A vector like `destination`, with one row or element replaced."""

    name = "vector.insert"
    syntax = " $part, $destination $position$attrs : $type(part) into $type(destination)"
    part = Operand(ScalarType, VectorType)
    destination = Operand(VectorType)
    position = IndexList("static_position")

    def infer_types(self) -> Sequence[Type]:
        return [self.destination.type]

    def verify(self) -> None:
        _expect_type(self, self.part, _part_type(self, self.destination, self.position))
        _expect_type(self, self.result, self.destination.type)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        result = operands[1].copy()
        result[checked_position(self, result, current(run, self.position))] = operands[0]
        return result


class ExtractStridedSlice(Operation):
    """A box of lanes. Despite the name, every stride is 1."""

    name = "vector.extract_strided_slice"
    syntax = " $source$attrs : $type(source) to $type(results)"
    source = Operand(VectorType)
    offsets = Attr(INT_LIST)
    sizes = Attr(INT_LIST)
    strides = Attr(INT_LIST)

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(slice(o, o + n) for o, n in zip(self.offsets, self.sizes, strict=True))

    def verify(self) -> None:
        if len(self.offsets) != len(self.sizes):
            raise self.error(f"needs a size for each of the offsets {list(self.offsets)}")
        shape = *self.sizes, *self.source.type.shape[len(self.sizes) :]
        _expect_type(self, self.result, self.source.type.with_shape(shape))
        _verify_box(self, self.box, self.strides, self.source)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0][self.box]


class InsertStridedSlice(Operation):
    """A vector like `destination`, with a box of lanes replaced."""

    name = "vector.insert_strided_slice"
    syntax = " $part, $destination$attrs : $type(part) into $type(destination)"
    part = Operand(VectorType)
    destination = Operand(VectorType)
    offsets = Attr(INT_LIST)
    strides = Attr(INT_LIST)

    @property
    def box(self) -> tuple[slice, ...]:
        sizes = (1,) * (self.type.rank - self.part.type.rank) + self.part.type.shape
        return tuple(slice(o, o + n) for o, n in zip(self.offsets, sizes, strict=True))

    def infer_types(self) -> Sequence[Type]:
        return [self.destination.type]

    def verify(self) -> None:
        verify_same_element(self, self.part, self.destination)
        _expect_type(self, self.result, self.destination.type)
        fits = self.part.type.rank <= len(self.offsets) == self.type.rank
        if not fits or any(vector_type(self.part).scalable):
            raise self.error(f"cannot put {self.part.type} at {list(self.offsets)} of {self.type}")
        _verify_box(self, self.box, self.strides, self.destination)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        result = operands[1].copy()
        result[self.box] = operands[0]
        return result


def _verify_box(op: Operation, box: Sequence[slice], strides: Sequence[int], whole: Value) -> None:
    type = vector_type(whole)
    inside = all(0 <= s.start < s.stop <= n for s, n in zip(box, type.shape, strict=False))
    if not inside or len(box) > type.rank or set(strides) - {1} or any(type.scalable):
        raise op.error(
            f"needs a box with strides of 1 inside a vector of fixed size, unlike {type}"
        )


class Shuffle(Operation):
    """Picks lanes (or rows) out of two vectors that are laid end to end."""

    name = "vector.shuffle"
    syntax = " $first, $second $mask$attrs : $type(operands)"
    first = Operand(VectorType)
    second = Operand(VectorType)
    mask = Attr(INTS)

    def infer_types(self) -> Sequence[Type]:
        return [self.first.type.with_shape([len(self.mask), *self.first.type.shape[1:]])]

    def verify(self) -> None:
        first, second = vector_type(self.first), vector_type(self.second)
        verify_same_element(self, self.first, self.second)
        fit = first.rank == second.rank > 0 and first.shape[1:] == second.shape[1:]
        if not fit or any(first.scalable + second.scalable):
            raise self.error(f"cannot lay {first} and {second} end to end")
        lanes = first.shape[0] + second.shape[0]
        if not self.mask or not all(0 <= lane < lanes for lane in self.mask):
            raise self.error(f"must pick out of the {counted(lanes, 'lane')} that there are")
        _expect_type(self, self.result, self.infer_types()[0])

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.concatenate(operands)[list(self.mask)]


class FromElements(Operation):
    """A vector made of scalars, in row-major order."""

    name = "vector.from_elements"
    syntax = " $elements$attrs : $type(results)"
    elements = Operands(ScalarType)

    def verify(self) -> None:
        type = vector_type(self.result)
        if len(self.elements) != math.prod(type.shape) or any(type.scalable):
            raise self.error(f"cannot make a {type} of {counted(len(self.elements), 'element')}")
        for element in self.elements:
            verify_same_element(self, element, self.result)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.array(operands).reshape(self.type.shape)


class Step(Operation):
    """The vector 0, 1, 2, ..."""

    name = "vector.step"
    syntax = "$attrs : $type(results)"

    def verify(self) -> None:
        if vector_type(self.result).rank != 1 or self.type.element != INDEX:
            raise self.error(f"gives a 1-D vector of index, not {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.arange(run.shape(self.type)[0])
