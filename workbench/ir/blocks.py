"""Blocks and regions: how ops nest. An op owns regions, and a region holds a block of ops."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from workbench.ir.errors import counted
from workbench.ir.operation import Operation, Value, new_id, pair_up, types_of
from workbench.ir.types import Type


class Block:
    """Arguments, and a list of ops. The list is linked, so an edit takes constant time."""

    def __init__(self, argument_types: Iterable[Type] = ()) -> None:
        self.arguments = tuple(Value(type, self, i) for i, type in enumerate(argument_types))
        self.first: Operation | None = None
        self.last: Operation | None = None
        self.parent: Region | None = None
        self.id = new_id()

    @property
    def ops(self) -> list[Operation]:
        ops, op = [], self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    @property
    def terminator(self) -> Operation:
        assert self.last is not None, "a verified block ends with a terminator"
        return self.last

    @property
    def parent_op(self) -> Operation | None:
        return self.parent.parent if self.parent else None

    def insert(self, op: Operation, before: Operation | None = None) -> None:
        """Put `op` in front of `before`, or at the end."""
        op.parent = self
        self._link(before.previous if before else self.last, op)
        self._link(op, before)

    def remove(self, op: Operation) -> None:
        self._link(op.previous, op.next)
        op.parent = op.previous = op.next = None

    def _link(self, left: Operation | None, right: Operation | None) -> None:
        if left is None:
            self.first = right
        else:
            left.next = right
        if right is None:
            self.last = left
        else:
            right.previous = left

    def __repr__(self) -> str:
        return f"<block of {counted(len(self.ops), 'op')}>"


class Region:
    """The body of an op. Our control flow is structured, so it holds one block, or none.

    A program that is read may have more, with branches between them: see `branches.py`.
    """

    def __init__(self, block: Block | None = None, *others: Block) -> None:
        self.blocks = [] if block is None else [block, *others]
        self.parent: Operation | None = None
        for each in self.blocks:
            each.parent = self

    @property
    def block(self) -> Block:
        if not self.blocks and self.parent:
            raise self.parent.error("needs ops in its region, which is empty")
        return self.blocks[0]

    @property
    def ops(self) -> list[Operation]:
        blocks = self.blocks
        return blocks[0].ops if len(blocks) == 1 else [op for block in blocks for op in block.ops]

    def captures(self) -> list[Value]:
        """The values that this region uses but does not define."""
        ops = [nested for op in self.ops for nested in op.walk()]
        inside = {op.parent for op in ops}
        used = (operand for op in ops for operand in op.operands)
        return list(dict.fromkeys(value for value in used if value.block not in inside))

    def clone(self, mapping: dict[Value, Value] | None = None, keep_ids: bool = False) -> Region:
        mapping = {} if mapping is None else mapping
        copies = [Block(types_of(block.arguments)) for block in self.blocks]
        for block, copy in zip(self.blocks, copies, strict=True):
            pair_up(block.arguments, copy.arguments, mapping, keep_ids)
            for op in block.ops:
                if not is_replaced(op, mapping):
                    copy.insert(op.clone(mapping, keep_ids))
            if keep_ids:
                copy.id = block.id
        return Region(*copies)

    def __repr__(self) -> str:
        return f"<region of {counted(len(self.ops), 'op')}>"


def is_replaced(op: Operation, mapping: Mapping[Value, Value]) -> bool:
    """Whether `mapping` has a substitute for the op's result, so that a copy can do without it."""
    return len(op.results) == 1 and op.results[0] in mapping
