"""`memref`: references to mutable memory, and views into it."""

from typing import Any

from workbench.dialects.shared import shaped
from workbench.dialects.shared.read_only import verify_never_written
from workbench.dialects.shared.verifying import verify_indices, verify_same_element
from workbench.ir import Array, Constraints, Operands, Run, Typed, lookup, static_sizes
from workbench.ir.fields import ELEMENTS, FLAG, NAME, STRING, SYMBOL, TYPE, Attr, IndexList, Operand
from workbench.ir.operation import Operation, Value
from workbench.ir.types import DYNAMIC, INDEX, MemRefType, ScalarType, TensorType, Type, compatible
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.literals import read_dense, write_dense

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
        if not isinstance(self.type, MemRefType) or self.type.has_layout:
            raise self.error(f"makes a memref with no layout, not {self.type}")


class Alloca(Alloc):
    """A new, small buffer on the stack. It lasts until the function returns."""

    name = "memref.alloca"


class Dealloc(Operation):
    """Says that a buffer is no longer needed."""

    name = "memref.dealloc"
    syntax = " $buffer$attrs : $type(buffer)"
    buffer = Operand(MemRefType)
    num_results = 0

    def evaluate(self, run: Run, *operands: Array) -> None:
        """NumPy frees the array itself."""


class Dim(shaped.DimOp):
    """The size of one axis."""

    name = "memref.dim"
    source = Operand(MemRefType)
    axis = Operand(INDEX)


class Cast(shaped.CastOp):
    """The same buffer, under a type that says more or less about its sizes and layout."""

    name = "memref.cast"
    source = Operand(MemRefType)

    def verify(self) -> None:
        super().verify()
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
        if not is_contiguous(self.source.type):
            raise self.error(f"needs a contiguous buffer, but {self.source} is {self.source.type}")


class ExpandShape(shaped.ExpandOp):
    """A view with axes split."""

    name = "memref.expand_shape"
    source = Operand(MemRefType)
    sizes = IndexList("static_output_shape")


class Global(Operation):
    """A named buffer of constants."""

    name = "memref.global"
    sym_name = Attr(NAME)
    sym_visibility = Attr(STRING, "public")
    constant = Attr(FLAG)
    buffer_type = Attr(TYPE, key="type")
    initial_value = Attr(ELEMENTS)
    hints = ("alignment",)
    num_results = 0

    def verify(self) -> None:
        data, type = self.initial_value, self.buffer_type
        if not isinstance(type, MemRefType) or (data.shape, data.dtype) != (type.shape, type.dtype):
            raise self.error(f"holds data that is not a {type}")

    def canonical_attribute(self, key: str) -> Any:
        if key != "initial_value":
            return super().canonical_attribute(key)
        return Typed(
            self.initial_value, TensorType(self.buffer_type.shape, self.buffer_type.element)
        )

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        attributes: dict[str, Any] = {"sym_visibility": parser.string()} if parser.peek('"') else {}
        parser.expect("constant")
        attributes |= {"constant": True, "sym_name": parser.symbol_name()}
        parser.expect(":")
        attributes["type"] = type = parser.type()
        parser.expect("=", "dense")
        start, body = parser.position, parser.bracketed_text()
        attributes["initial_value"] = parser.literal(start, lambda: read_dense(body, type), body)
        return Parts([], [], attributes | parser.dictionary())

    def print(self, printer: Printer) -> str:
        head = printer.by_template(self, "(? $sym_visibility?) constant $sym_name : $type")
        data = write_dense(self.initial_value, self.buffer_type.element)
        return f"{head} = dense<{data}>{printer.attributes(self, self.attribute_fields)}"


class GetGlobal(Operation):
    """A reference to a `memref.global`. It must not be written to."""

    name = "memref.get_global"
    syntax = " $name : $type(results)$attrs"
    symbol = Attr(SYMBOL, key="name")

    @property
    def data(self) -> Array:
        found = lookup(self, self.symbol)
        if not isinstance(found, Global) or found.buffer_type != self.type:
            raise self.error(f"needs @{self.symbol.path[-1]} to be a memref.global of {self.type}")
        return found.initial_value

    def verify(self) -> None:
        self.data  # noqa: B018
        verify_never_written(self.result, f"the constant @{self.symbol.path[-1]}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return self.data.copy()
