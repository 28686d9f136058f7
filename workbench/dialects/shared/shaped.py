"""What the `tensor` and `memref` dialects share. Their ops come in pairs that differ in little."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.shared.verifying import (
    verify_axes,
    verify_indices,
    verify_result,
    verify_same_element,
)
from workbench.ir import (
    Array,
    Builder,
    Constraints,
    Operation,
    Run,
    Size,
    TensorType,
    Value,
    counted,
)
from workbench.ir.fields import INT_LIST, Attr, IndexList, Operand, Operands, list_of
from workbench.ir.known import Index, constant_value, known_size, static_sizes
from workbench.ir.types import (
    DYNAMIC,
    INDEX,
    Type,
    UnrankedType,
    element_of,
    is_tensor_type,
    product,
)


def current(run: Run, indices: Sequence[Index]) -> list[int]:
    """The numbers that a list of literals and values stands for in a run."""
    return [i if isinstance(i, int) else int(run.value(i)) for i in indices]


def sizes_in(c: Constraints, indices: Sequence[Index]) -> list[Size]:
    """The same, for an op's constraints."""
    return [i if isinstance(i, int) else c.numbers(i, [])[0] for i in indices]


def checked_position(op: Operation, array: Array, indices: Sequence[Any]) -> tuple[Any, ...]:
    """Indices (numbers, or whole batches) to subscript `array` with. None may be out of bounds."""
    for axis, (index, size) in enumerate(zip(indices, array.shape, strict=False)):
        outside = np.asarray(index)[(index < 0) | (index >= size)]
        if outside.size:
            raise op.error(
                f"is out of bounds: index {outside.flat[0]} on axis {axis} of size {size}"
            )
    return tuple(indices)


def is_ranked(value: Value) -> bool:
    return not isinstance(value.type, UnrankedType)


class Allocation(Operation):
    """New storage. It has one operand for each `?` in its type."""

    syntax = "($dynamic_sizes)$attrs : $type(results)"
    dynamic_sizes = Operands(INDEX)

    @property
    def sizes(self) -> list[Index]:
        dynamic = iter(self.dynamic_sizes)
        return [next(dynamic) if size == DYNAMIC else size for size in self.type.shape]

    stated_sizes = sizes

    def verify(self) -> None:
        wanted = self.type.shape.count(DYNAMIC)
        if len(self.dynamic_sizes) != wanted:
            raise self.error(f"needs {counted(wanted, 'size')} for {self.type}")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        shape = current(run, self.sizes)
        if min(shape, default=0) < 0:
            raise self.error(f"cannot have the sizes {shape}")
        return np.zeros(shape, run.dtype(self.type))


class DimOp(Operation):
    syntax = "$attrs $source, $axis : $type(source)"
    source = Operand()
    axis = Operand(INDEX)

    def infer_types(self) -> Sequence[Type]:
        return [INDEX]

    def verify(self) -> None:
        if is_ranked(self.source) and (axis := constant_value(self.axis)) is not None:
            verify_axes(self, [int(axis)], self.source, "asks for")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        shape = np.array(operands[0].shape)
        return shape[checked_position(self, shape, operands[1:])]

    def fold(self, b: Builder) -> Any:
        axis = constant_value(self.axis) if is_ranked(self.source) else None
        size = None if axis is None else known_size(self.source, int(axis))
        return np.array(size) if isinstance(size, int) else size


class ReadOp(Operation):
    """Reads one element."""

    syntax = " $source[$indices]$attrs : $type(source)"
    source = Operand()
    indices = Operands(INDEX)
    is_elementwise = True

    def infer_types(self) -> Sequence[Type]:
        return [self.source.type.element]

    def verify(self) -> None:
        verify_indices(self, self.source, self.indices)
        verify_result(self, self.result, self.source.type.element)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.array(operands[0][checked_position(self, operands[0], operands[1:])])


class CastOp(Operation):
    """The same elements, under a type that says more or less about the sizes, or the rank."""

    syntax = " $source$attrs : $type(source) to $type(results)"
    source = Operand()

    @property
    def is_ranked(self) -> bool:
        return is_ranked(self.source) and is_ranked(self.result)

    def operand_of_same_shape(self, result: Value) -> Value | None:
        return self.source if self.is_ranked else None

    def verify(self) -> None:
        if self.is_ranked:
            return verify_result(self, self.result, self.source.type)
        types = self.source.type, self.type
        kinds = {(is_tensor_type(type), element_of(type)) for type in types}
        if len(kinds) > 1:
            raise self.error("cannot turn {} into {}".format(*types))

    def constrain(self, c: Constraints) -> None:
        if self.is_ranked:
            c.gives(c.shape(self.source))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0]

    def fold(self, b: Builder) -> Any:
        before = self.source.op.operands if isinstance(self.source.op, CastOp) else ()
        return next((x for x in (self.source, *before) if x.type == self.type), None)


class SliceOp(Operation):
    """An op about the box of elements at `offsets`, of `sizes`, with `strides` between them.

    The slice's type may leave out axes of size 1.
    """

    offsets: IndexList
    sizes: IndexList
    strides: IndexList
    has_segments = True
    takes_slice: ClassVar[bool] = True  # False: it puts its first operand into its second.

    @property
    def whole(self) -> Value:
        return self.operands[0 if self.takes_slice else 1]

    @property
    def part(self) -> Value:
        return self.result if self.takes_slice else self.operands[0]

    @property
    def box(self) -> tuple[list[Index], list[Index], list[Index]]:
        return self.offsets, self.sizes, self.strides

    @property
    def kept_axes(self) -> list[int]:
        """The axes of the whole that the part has too."""
        shape = self.part.type.shape
        kept: list[int] = []
        for axis, size in enumerate(static_sizes(self.sizes)):
            if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
                kept.append(axis)
        return kept

    @property
    def stated_sizes(self) -> Sequence[Index] | None:
        return [self.sizes[axis] for axis in self.kept_axes] if self.takes_slice else None

    def verify(self) -> None:
        for indices in self.box:
            verify_indices(self, self.whole, indices)
        verify_same_element(self, self.part, self.whole)
        sizes, kept = static_sizes(self.sizes), self.kept_axes
        dropped = {size for axis, size in enumerate(sizes) if axis not in kept}
        if tuple(sizes[axis] for axis in kept) != self.part.type.shape or dropped - {1}:
            raise self.error(f"has sizes that do not make a {self.part.type}")

    def view(self, run: Run, whole: Array) -> Array:
        """The slice, as a NumPy view into `whole`. Only a literal stride may go backwards."""
        offsets, sizes, strides = (current(run, indices) for indices in self.box)
        slices = []
        for axis, (first, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
            last = first + (size - 1) * stride
            is_inside = min(first, last) >= 0 and max(first, last) < whole.shape[axis]
            moves = stride > 0 or (stride < 0 and isinstance(self.strides[axis], int))
            if size < 0 or not moves or (size and not is_inside):
                raise self.error(
                    f"is out of bounds: {size} elements from {first} with stride {stride} "
                    f"on axis {axis} of size {whole.shape[axis]}"
                )
            end = last + 1 if stride > 0 else last - 1 if last else None
            slices.append(slice(first, end, stride) if size else slice(0, 0))
        return whole[(*slices, ...)].squeeze(tuple(set(range(whole.ndim)) - set(self.kept_axes)))


class ParallelInsert(SliceOp):
    """Puts one iteration's part into a result of a parallel loop."""

    source = Operand(TensorType)
    destination = Operand(TensorType)
    offsets = IndexList("static_offsets")
    sizes = IndexList("static_sizes")
    strides = IndexList("static_strides")
    takes_slice = False
    num_results = 0


class RegroupOp(Operation):
    """A reshape. `reassociation` lists the axes of the higher rank that make up each lower one."""

    reassociation = Attr(list_of(INT_LIST))

    def verify_groups(self, expanded: Value, collapsed: Value) -> None:
        verify_same_element(self, expanded, collapsed)
        groups, shape = self.reassociation, expanded.type.shape
        if groups:
            fits = [axis for group in groups for axis in group] == list(range(len(shape)))
        else:
            fits = product(shape) == 1
        if not fits or tuple(product(shape[a] for a in g) for g in groups) != collapsed.type.shape:
            raise self.error(f"cannot group {expanded.type} into {collapsed.type} in this way")


class CollapseOp(RegroupOp):
    syntax = " $source $reassociation$attrs : $type(source) into $type(results)"
    source = Operand()

    def verify(self) -> None:
        self.verify_groups(self.source, self.result)

    def _merged(self, shape: Sequence[Size]) -> list[Size]:
        return [math.prod(shape[axis] for axis in group) for group in self.reassociation]

    def constrain(self, c: Constraints) -> None:
        c.gives(self._merged(c.shape(self.source)))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].reshape(self._merged(operands[0].shape))


class ExpandOp(RegroupOp):
    syntax = " $source $reassociation output_shape $sizes$attrs : $type(source) into $type(results)"
    source = Operand()
    sizes = IndexList("static_output_shape")

    @property
    def stated_sizes(self) -> Sequence[Index] | None:
        return self.sizes

    def verify(self) -> None:
        self.verify_groups(self.result, self.source)
        verify_result(self, self.result, self.type.with_shape(static_sizes(self.sizes)))

    def constrain(self, c: Constraints) -> None:
        sizes = sizes_in(c, self.sizes)
        for axis, size in enumerate(sizes):
            c.require(size, ">=", 0, f"cannot give %d elements on axis {axis}")
        for axis, (group, size) in enumerate(
            zip(self.reassociation, c.shape(self.source), strict=True)
        ):
            cause = f"cannot reshape the %d elements of axis {axis} to axes that hold %d"
            c.require(size, "==", math.prod(sizes[each] for each in group), cause)
        c.gives(sizes)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].reshape(current(run, self.sizes))


def copy_into(op: Operation, target: Array, source: Array) -> None:
    if source.shape != target.shape:
        raise op.error(f"cannot copy shape {list(source.shape)} into shape {list(target.shape)}")
    target[...] = source
