"""Rebuilding a function on buffers. `ops.py` and `control_flow.py` say how for each op."""

import functools
from collections.abc import Sequence

from workbench import build
from workbench.dialects import bufferization, memref
from workbench.dialects.func import Function
from workbench.dialects.memref import MAX_STACK_BYTES
from workbench.ir import Block, Index, Operation, Value, static_sizes
from workbench.ir.types import DYNAMIC, MemRefType, ScalarType, TensorType, Type, UnrankedType
from workbench.passes.bufferize.conflicts import Conflicts, Home, Storage
from workbench.passes.shared.rebuilding import Rebuilder
from workbench.rewrite import Rewriter


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)


def is_blank(tensor: Value) -> bool:
    return tensor.op is not None and tensor.op.name == "tensor.empty"


def fits_the_stack(type: Type) -> bool:
    return type.is_static and type.size * type.dtype.itemsize <= MAX_STACK_BYTES


class Bufferizer(Rebuilder):
    def __init__(
        self, rewriter: Rewriter, function: Function, while_in_place: bool = False
    ) -> None:
        super().__init__(rewriter)
        self.while_in_place = while_in_place
        self.function = function
        self.homes: dict[Value, Home] = {}
        self.conflicts = Conflicts(function)

    def convert_type(self, type: Type) -> Type:
        if isinstance(type, UnrankedType):
            return UnrankedType("memref", type.of)
        return MemRefType(type.shape, type.element) if isinstance(type, TensorType) else type

    def enter_function(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        self.bind(old, new)
        for argument in filter(is_tensor, old):
            self.settle(argument, Home(self.new[argument], Storage(writable=False)))

    def enter_block(self, old: Block, new: Block) -> None:
        self.receive(old.arguments, new.arguments)

    def rebuild_op(self, op: Operation) -> None:
        bufferize_op(op, self)

    def settle(self, tensor: Value, home: Home) -> None:
        """Record where a tensor lives."""
        self.homes[tensor] = home
        home.storage.tenants.append(tensor)
        self.bind([tensor], [home.buffer])

    def settle_in_view(self, tensor: Value, view: Value, of: Value) -> None:
        self.settle(tensor, Home(view, self.homes[of].storage, self.homes[of].path))

    def receive(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        """Take over values that `hand_over` gave away."""
        self.bind(old, new)
        for tensor in filter(is_tensor, old):
            self.settle(tensor, Home(self.new[tensor], Storage(True, tensor.block)))

    def allocate(
        self, at: Operation, sizes: Sequence[Index], element: ScalarType, heap: bool = False
    ) -> Home:
        """New memory. Inside a loop, a small buffer goes on the stack."""
        type = MemRefType(static_sizes(sizes), element)
        if fits_the_stack(type) and not heap and at.parent_op is not self.function:
            return Home(build.allocate(sizes, element, on_stack=True), Storage(True))
        return Home(build.allocate(sizes, element), Storage(True, at.parent))

    def duplicate(
        self, at: Operation, buffer: Value, contents: bool = True, heap: bool = False
    ) -> Home:
        sizes = [
            n if n != DYNAMIC else memref.Dim.of(buffer, axis)
            for axis, n in enumerate(buffer.type.shape)
        ]
        home = self.allocate(at, sizes, buffer.type.element, heap)
        if contents:
            memref.Copy.make(buffer, home.buffer)
        return home

    def to_overwrite(self, op: Operation, position: int, contents: bool = True) -> Home:
        """Where `op` may write its update of an operand: in place, or else in a copy."""
        tensor = op.operands[position]
        if self.conflicts.claim(op, position, self.homes):
            return self.homes[tensor]
        return self.duplicate(op, self.new[tensor], contents and not is_blank(tensor))

    def dense(self, at: Operation, tensor: Value) -> Home:
        """The tensor in a buffer that has no layout: its own, or a copy."""
        home = self.homes[tensor]
        return self.duplicate(at, home.buffer) if _has_layout(home.buffer) else home

    def hand_over(self, op: Operation, positions: Sequence[int] | None = None) -> list[Value]:
        """The operands of `op`, each tensor in a whole buffer that the receiver now owns."""
        values = []
        given: set[Storage] = set()
        for position in range(len(op.operands)) if positions is None else positions:
            value, home = op.operands[position], self.homes.get(op.operands[position])
            if home is not None:
                storage = home.storage
                is_mine = storage.owner is op.parent and storage not in given and not home.path
                is_spare = (
                    storage.writable
                    if op.is_terminator
                    else is_mine and self.conflicts.claim(op, position, self.homes)
                )
                if not (is_mine and is_spare) or _has_layout(home.buffer):
                    home = self.duplicate(op, home.buffer, heap=True)
                given.add(storage)
            values.append(self.new[value] if home is None else home.buffer)
        return values


def _has_layout(buffer: Value) -> bool:
    return isinstance(buffer.type, MemRefType) and buffer.type.has_layout


@functools.singledispatch
def bufferize_op(op: Operation, to: Bufferizer) -> None:
    """An op that we have no rule for keeps its tensors, with conversions on either side."""
    outside = [*op.operands, *(value for region in op.regions for value in region.captures())]
    if not any(
        is_tensor(value) for inner in op.walk() for value in (*inner.operands, *inner.results)
    ):
        return to.copy(op)
    mapping = {value: to.new[value] for value in outside}
    for tensor in filter(is_tensor, mapping):
        mapping[tensor] = bufferization.ToTensor.of(mapping[tensor], restrict=True)
    copy = to.b.clone(op, mapping)
    to.bind(op.results, copy.results)
    for tensor in filter(is_tensor, op.results):
        buffer = bufferization.ToBuffer.of(to.new[tensor], read_only=True)
        to.settle(tensor, Home(buffer, Storage(writable=False)))
