"""More of `memref`: other views of a buffer, and what a buffer says about itself."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.dialects.extras.affine import ATOMIC_KINDS
from workbench.dialects.memref import verify_layout
from workbench.dialects.shared import shaped
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.dialects.shared.verifying import (
    verify_indices,
    verify_integer_indices,
    verify_result,
    verify_results,
    verify_same_element,
)
from workbench.dialects.shared.views import as_own_buffer, layout_of, owner_of, reaches_outside
from workbench.ir import Array, Builder, Operation, Run, ScalarType, Type, Typed, Value, counted
from workbench.ir.fields import INT, MAP, Attr, IndexList, Operand, Operands, OptionalOperand, enum
from workbench.ir.known import Index, static_sizes
from workbench.ir.types import (
    DYNAMIC,
    I32,
    INDEX,
    MemRefType,
    UnrankedType,
    element_of,
    row_major_strides,
)
from workbench.syntax import Parser, Parts, Printer


def _verify_plain(op: Operation, *values: Value) -> None:
    for value in values:
        if not isinstance(value.type, MemRefType) or value.type.has_layout:
            raise op.error(f"needs a memref with no layout, not {value.type}")


def _laid_over(
    op: Operation, view: Array, offset: int, sizes: Sequence[int], strides: Sequence[int]
) -> Array:
    """Another view of the buffer that `view` looks into."""
    memory, width = owner_of(view).reshape(-1).view(np.uint8), view.itemsize
    if reaches_outside(len(memory) // width, offset, sizes, strides):
        raise op.error("is out of bounds")
    if 0 in sizes:
        return np.empty(sizes, view.dtype)
    return np.ndarray(sizes, view.dtype, memory, offset * width, [n * width for n in strides])


class ReinterpretCast(Operation):
    """A view with any layout. The offset counts from the start of the buffer, not of the source."""

    name = "memref.reinterpret_cast"
    syntax = (
        " $source to offset: $offsets, sizes: $sizes, strides: $strides$attrs"
        " : $type(source) to $type(results)"
    )
    source = Operand(MemRefType, UnrankedType)
    offsets = IndexList("static_offsets")
    sizes = IndexList("static_sizes")
    strides = IndexList("static_strides")
    has_segments = True

    def verify(self) -> None:
        if len(self.offsets) != 1 or len(self.sizes) != len(self.strides):
            raise self.error("needs one offset, and a stride for each size")
        offset, sizes, strides = map(static_sizes, (self.offsets, self.sizes, self.strides))
        element = element_of(self.source.type)
        verify_result(self, self.result, wanted := MemRefType(sizes, element, strides, offset[0]))
        verify_layout(self, wanted)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        (offset,), *rest = (
            shaped.current(run, x) for x in (self.offsets, self.sizes, self.strides)
        )
        return _laid_over(self, operands[0], offset, *rest)


class StridedMetadata(Operation):
    """The buffer that a memref looks into, and the memref's offset, sizes and strides."""

    name = "memref.extract_strided_metadata"
    syntax = " $source : $type(source) -> $type(results)$attrs"
    source = Operand(MemRefType)
    num_results = None

    def infer_types(self) -> Sequence[Type]:
        return [self.source.type.with_shape(()), *[INDEX] * (1 + 2 * self.source.type.rank)]

    def verify(self) -> None:
        verify_results(self)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        (view,), (offset, strides) = operands, layout_of(operands[0])
        base = _laid_over(self, view, 0, [], []) if view.size else np.zeros((), view.dtype)
        return [base, offset, *view.shape, *strides]


class View(Operation):
    """Bytes from `shift` on, seen as an array of another type."""

    name = "memref.view"
    syntax = " $source[$shift][$dynamic_sizes]$attrs : $type(source) to $type(results)"
    source = Operand(MemRefType)
    shift = Operand(INDEX)
    dynamic_sizes = Operands(INDEX)

    @property
    def sizes(self) -> list[Index]:
        dynamic = iter(self.dynamic_sizes)
        return [next(dynamic) if size == DYNAMIC else size for size in self.type.shape]

    def verify(self) -> None:
        _verify_plain(self, self.source, self.result)
        if (self.source.type.rank, self.source.type.element.name) != (1, "i8"):
            raise self.error(f"needs a 1-D memref of i8, not {self.source.type}")
        if len(self.dynamic_sizes) != self.type.shape.count(DYNAMIC):
            raise self.error(f"needs a size for each `?` of {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        shift, sizes = int(operands[1]), shaped.current(run, self.sizes)
        end = shift + math.prod(sizes) * self.type.dtype.itemsize
        if min(shift, *sizes, len(operands[0]) - end) < 0:
            raise self.error("is out of bounds")
        return as_own_buffer(operands[0][shift:end].view(self.type.dtype).reshape(sizes))


class Transpose(Operation):
    """A view with the axes in another order."""

    name = "memref.transpose"
    source = Operand(MemRefType)
    permutation = Attr(MAP)

    @property
    def order(self) -> list[int]:
        return [axis for axis in self.permutation.picked if axis is not None]

    def verify(self) -> None:
        type = self.source.type
        if sorted(self.order) != list(range(type.rank)) or not isinstance(type, MemRefType):
            raise self.error(f"by {self.permutation} is no reordering of {type}")
        sizes, strides = ([each[a] for a in self.order] for each in (type.shape, type.strides))
        wanted = MemRefType(sizes, type.element, strides, type.offset)
        verify_result(self, self.result, wanted)
        verify_layout(self, wanted)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].transpose(self.order)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        source, attributes = parser.operand(), {"permutation": parser.affine_map()}
        attributes |= parser.dictionary()
        parser.expect(":")
        parser.types_of([source])
        parser.expect("to")
        return Parts([source], [parser.type()], attributes)

    def print(self, printer: Printer) -> str:
        map = str(self.permutation).removeprefix("affine_map<")[:-1]
        others = printer.attributes(self, ["permutation"])
        return f" {printer.value(self.source)} {map}{others} : {self.source.type} to {self.type}"


class Rank(Operation):
    """The number of axes."""

    name = "memref.rank"
    syntax = " $source$attrs : $type(source)"
    source = Operand(MemRefType, UnrankedType)

    def infer_types(self) -> Sequence[Type]:
        return [INDEX]

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].ndim

    def fold(self, b: Builder) -> Any:
        return np.array(self.source.type.rank) if shaped.is_ranked(self.source) else None


class AssumeAlignment(Operation):
    """The same buffer, with a promise about its address that we have no use for."""

    name = "memref.assume_alignment"
    syntax = " $source, $alignment$attrs : $type(source)"
    source = Operand(MemRefType)
    alignment = Attr(replace(INT, write=lambda n: Typed(np.array(n, np.int32), I32)))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0]

    def fold(self, b: Builder) -> Any:
        return self.source


class Reshape(Operation):
    """A view of the same elements, in the shape that another buffer holds."""

    name = "memref.reshape"
    syntax = " $source($shape)$attrs : $signature"
    source = Operand(MemRefType)
    shape = Operand(MemRefType)

    def verify(self) -> None:
        _verify_plain(self, self.source, self.result)
        verify_same_element(self, self.source, self.result)
        verify_integer_indices(self, self.shape)
        if self.shape.type.shape != (self.type.rank,):
            raise self.error(f"needs {counted(self.type.rank, 'size')}, not a {self.shape.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        sizes = operands[1].tolist()
        return _laid_over(self, operands[0], 0, sizes, row_major_strides(sizes))


class Realloc(Operation):
    """A 1-D buffer of another size, which starts with the elements of the old one."""

    name = "memref.realloc"
    source = Operand(MemRefType)
    size = OptionalOperand(INDEX)
    hints = ("alignment",)

    def verify(self) -> None:
        _verify_plain(self, self.source, self.result)
        verify_same_element(self, self.source, self.result)
        if {self.source.type.rank, self.type.rank} != {1} or self.type.is_static == bool(self.size):
            raise self.error("works on 1-D buffers, and needs a size for a `?`")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        size = int(operands[1]) if self.size else self.type.size
        if size < 0:
            raise self.error(f"cannot have the size {size}")
        result, kept = np.zeros(size, operands[0].dtype), operands[0][:size]
        result[: len(kept)] = kept
        return result

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        operands = [parser.operand()]
        operands += parser.delimited("()", parser.operand) if parser.peek("(") else []
        attributes = parser.dictionary()
        parser.expect(":")
        parser.types_of(operands[:1])
        parser.expect("to")
        return Parts(operands, [parser.type()], attributes)

    def print(self, printer: Printer) -> str:
        size = "($size)" if self.size else ""
        return printer.by_template(self, f" $source{size}$attrs : $type(source) to $type(results)")


class AtomicUpdate(Operation):
    """Combines a number into one element, and gives what the element was before."""

    name = "memref.atomic_rmw"
    syntax = (
        " $kind $value, $buffer[$indices]$attrs : ($type(value), $type(buffer)) -> $type(results)"
    )
    value = Operand(ScalarType)
    buffer = Operand(MemRefType)
    indices = Operands(INDEX)
    kind = Attr(enum(ATOMIC_KINDS))
    has_effects = True

    @property
    def combining(self) -> CombiningKind | None:
        return KINDS.get(ATOMIC_KINDS[self.kind])

    def writes_to(self, buffer: Value) -> bool:
        return True

    def verify(self) -> None:
        verify_indices(self, self.buffer, self.indices)
        verify_same_element(self, self.value, self.buffer, self.result)
        if self.combining and self.kind.endswith("f") != (self.type.element.kind == "float"):
            raise self.error(f"cannot combine {self.type} by {self.kind}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        value, buffer, *indices = operands
        position, kind = shaped.checked_position(self, buffer, indices), self.combining
        before = np.array(buffer[position])
        buffer[position] = kind.compute(before, value, self.type.element) if kind else value
        return before


class Clone(Operation):
    """A copy of a buffer."""

    name = "bufferization.clone"
    syntax = " $source$attrs : $type(source) to $type(results)"
    source = Operand(MemRefType)

    def verify(self) -> None:
        verify_result(self, self.result, self.source.type)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return operands[0].copy()
