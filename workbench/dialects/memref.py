"""`memref`: references to mutable memory, and views into it."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.dialects.shared import shaped
from workbench.dialects.shared.read_only import verify_never_written
from workbench.dialects.shared.verifying import verify_indices, verify_same_element
from workbench.ir import REGISTRY, Constraints, Operands, Run, lookup, static_sizes
from workbench.ir.attributes import UNIT, Array, Typed, Unit
from workbench.ir.fields import (
    ELEMENTS,
    FLAG,
    NAME,
    STRING,
    SYMBOL,
    TYPE,
    Attr,
    IndexList,
    Kind,
    Operand,
)
from workbench.ir.operation import Operation, Value
from workbench.ir.types import (
    DYNAMIC,
    INDEX,
    MemRefType,
    ScalarType,
    TensorType,
    Type,
    UnrankedType,
    compatible,
    product,
)
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import elements_text
from workbench.syntax.literals import read_dense

MAX_STACK_BYTES = 2**16
"""The largest buffer that a pass puts on the stack."""


class Alloc(shaped.Allocation):
    """A new buffer on the heap. It is freed when nothing refers to it any more."""

    name = "memref.alloc"
    dynamic_sizes = Operands(INDEX)
    symbols = Operands(INDEX)
    hints = ("alignment",)
    has_segments = True

    def verify(self) -> None:
        super().verify()
        if not isinstance(self.type, MemRefType) or self.type.has_layout or self.symbols:
            raise self.error(f"makes a memref with no layout, not {self.type}")


class Alloca(Alloc):
    """A new, small buffer on the stack. It lasts until the function returns."""

    name = "memref.alloca"


class Dealloc(Operation):
    """Says that a buffer is no longer needed."""

    name = "memref.dealloc"
    syntax = " $buffer$attrs : $type(buffer)"
    buffer = Operand(MemRefType, UnrankedType)
    num_results = 0

    def evaluate(self, run: Run, *operands: Array) -> None:
        """NumPy frees the array itself."""


class Dim(shaped.DimOp):
    """The size of one axis."""

    name = "memref.dim"
    source = Operand(MemRefType, UnrankedType)
    axis = Operand(INDEX)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        """Until 2021, it served tensors too."""
        parts = parser.by_template(cls, cls.syntax)
        is_tensor = isinstance(parts.operands[0].type, TensorType)
        return replace(parts, kind=REGISTRY["tensor.dim"]) if is_tensor else parts


class Cast(shaped.CastOp):
    """The same buffer, under a type that says more or less about its sizes and layout."""

    name = "memref.cast"
    source = Operand(MemRefType, UnrankedType)

    def verify(self) -> None:
        super().verify()
        if self.is_ranked:
            verify_layout(self, self.source.type)


class Load(shaped.ReadOp):
    """Reads one element."""

    name = "memref.load"
    hints = ("alignment", "nontemporal", "invariant")
    source = Operand(MemRefType)
    indices = Operands(INDEX)


class Store(Operation):
    """Writes one element."""

    name = "memref.store"
    hints = ("alignment", "nontemporal")
    syntax = " $value, $buffer[$indices]$attrs : $type(buffer)"
    value = Operand(ScalarType)
    buffer = Operand(MemRefType)
    indices = Operands(INDEX)
    num_results = 0

    def writes_to(self, buffer: Value) -> bool:
        return True

    def verify(self) -> None:
        verify_indices(self, self.buffer, self.indices)
        verify_same_element(self, self.value, self.buffer)

    def evaluate(self, run: Run, *operands: Array) -> None:
        value, buffer, *indices = operands
        position = shaped.checked_position(self, buffer, indices)
        buffer[position] = value
        run.note_write(self, buffer, position)


class Copy(Operation):
    """Copies every element of one buffer into another of the same shape."""

    name = "memref.copy"
    syntax = " $source, $target$attrs : $type(source) to $type(target)"
    source = Operand(MemRefType)
    target = Operand(MemRefType)
    num_results = 0

    def writes_to(self, buffer: Value) -> bool:
        return buffer is self.target

    def verify(self) -> None:
        verify_same_element(self, self.source, self.target)
        if not compatible(self.source.type.shape, self.target.type.shape):
            raise self.error(f"cannot copy {self.source.type} into {self.target.type}")

    def constrain(self, c: Constraints) -> None:
        c.one_shape(self.operands)

    def evaluate(self, run: Run, *operands: Array) -> None:
        operands[1][...] = operands[0]
        run.note_write(self, operands[1])


class Subview(shaped.SliceOp):
    """A view of a box of elements: [offsets] [sizes] [strides]. Nothing is copied."""

    name = "memref.subview"
    syntax = " $source$offsets $sizes $strides$attrs : $type(source) to $type(results)"
    source = Operand(MemRefType)
    offsets = IndexList("static_offsets")
    sizes = IndexList("static_sizes")
    strides = IndexList("static_strides")

    def verify(self) -> None:
        super().verify()
        if len(self.kept_axes) == len(self.sizes):
            assert isinstance(self.source.type, MemRefType)
            offsets, sizes, strides = map(static_sizes, self.box)
            verify_layout(self, self.source.type.sliced(offsets, sizes, strides))

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return self.view(run, operands[0])


def verify_layout(op: Operation, wanted: Type) -> None:
    assert isinstance(wanted, MemRefType)
    if not isinstance(op.type, MemRefType):
        raise op.error(f"gives a memref, not {op.type}")
    if not compatible((*op.type.strides, op.type.offset), (*wanted.strides, wanted.offset)):
        raise op.error(f"gives {wanted}, but its result is written as {op.type}")


def is_contiguous(type: Type) -> bool:
    """Whether a memref's elements are known to follow each other in row-major order."""
    assert isinstance(type, MemRefType)
    dense = MemRefType(type.shape, type.element).strides
    axes = zip(type.shape, type.strides, dense, strict=True)
    return not type.has_layout or all(n == 1 or DYNAMIC != have == want for n, have, want in axes)


class CollapseShape(shaped.CollapseOp):
    """A view with neighbouring axes merged."""

    name = "memref.collapse_shape"
    source = Operand(MemRefType)

    def verify(self) -> None:
        super().verify()
        type = self.source.type
        assert isinstance(type, MemRefType)
        for outer, inner in self.neighbours:
            steps = type.strides[outer], product([type.strides[inner], type.shape[inner]])
            if not compatible(steps[:1], steps[1:]):
                raise self.error(f"needs contiguous axes to merge, but {self.source} is {type}")
        if (type.offset or not is_contiguous(type)) and not getattr(self.type, "has_layout", False):
            raise self.error(f"gives a view with a layout, which {self.type} lacks")

    @property
    def neighbours(self) -> list[tuple[int, int]]:
        """The pairs of axes that are merged, less those of size 1, whose strides mean nothing."""
        groups = (
            [a for a in group if self.source.type.shape[a] != 1] for group in self.reassociation
        )
        return [pair for group in groups for pair in itertools.pairwise(group)]

    def evaluate(self, run: Run, *operands: Array) -> Any:
        view = super().evaluate(run, *operands)
        if view.size and not np.may_share_memory(view, operands[0]):
            raise self.error("needs contiguous axes to merge")
        return view


class ExpandShape(shaped.ExpandOp):
    """A view with axes split."""

    name = "memref.expand_shape"
    source = Operand(MemRefType)
    sizes = IndexList("static_output_shape")


_INITIAL_VALUE: Kind[Any] = Kind(
    "a literal", lambda raw: raw if isinstance(raw, Unit) else ELEMENTS.read(raw)
)


class Global(Operation):
    """A named buffer. Unless it is `constant`, each run of the program starts with a fresh one."""

    name = "memref.global"
    sym_name = Attr(NAME)
    sym_visibility = Attr(STRING, "public")
    constant = Attr(FLAG, False)
    buffer_type = Attr(TYPE, key="type")
    initial_value = Attr(_INITIAL_VALUE)
    hints = ("alignment",)
    num_results = 0

    @property
    def data(self) -> Array:
        if isinstance(self.initial_value, Unit):
            return np.broadcast_to(np.zeros((), self.buffer_type.dtype), self.buffer_type.shape)
        return self.initial_value

    def verify(self) -> None:
        type = self.buffer_type
        is_plain = isinstance(type, MemRefType) and type.is_static and not type.has_layout
        if not is_plain or (self.data.shape, self.data.dtype) != (type.shape, type.dtype):
            raise self.error(f"holds data that is not a {type}")

    def canonical_attribute(self, key: str) -> Any:
        if key != "initial_value" or isinstance(self.initial_value, Unit):
            return super().canonical_attribute(key)
        return Typed(self.data, TensorType(self.buffer_type.shape, self.buffer_type.element))

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes: dict[str, Any] = {"sym_visibility": parser.string()} if parser.peek('"') else {}
        attributes |= {"constant": True} if parser.accept("constant") else {}
        attributes |= {"sym_name": parser.symbol_name(), "initial_value": UNIT}
        parser.expect(":")
        attributes["type"] = type = parser.type()
        if parser.accept("=") and not parser.accept("uninitialized"):
            is_named = parser.accept("dense_resource")
            if not is_named:
                parser.expect("dense")
            start, body = parser.position, parser.bracketed_text()
            attributes["initial_value"] = (
                parser.resource(body, type, start)
                if is_named
                else parser.literal(start, lambda: read_dense(body, type), body)
            )
        return Parts([], [], attributes | parser.dictionary())

    def print(self, printer: Printer) -> str:
        head = printer.by_template(self, "(? $sym_visibility?)(? $constant?) $sym_name : $type")
        is_blank, element = isinstance(self.initial_value, Unit), self.buffer_type.element
        data = "uninitialized" if is_blank else elements_text(self.data, element)
        return f"{head} = {data}{printer.attributes(self, self.attribute_fields)}"


class GetGlobal(Operation):
    """A reference to a `memref.global`."""

    name = "memref.get_global"
    syntax = " $name : $type(results)$attrs"
    symbol = Attr(SYMBOL, key="name")

    @property
    def target(self) -> Global:
        found = lookup(self, self.symbol)
        if not isinstance(found, Global) or found.buffer_type != self.type:
            raise self.error(f"needs @{self.symbol.path[-1]} to be a memref.global of {self.type}")
        return found

    @property
    def data(self) -> Array:
        return self.target.data

    def verify(self) -> None:
        if self.target.constant:
            verify_never_written(self.result, f"the constant @{self.symbol.path[-1]}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        if (target := self.target) not in run.globals:
            run.globals[target] = np.array(target.data, run.dtype(self.type), order="C")
        return run.globals[target]
