"""Rebuilding whole functions, for the passes that change the types of values.

A pattern can swap one op for others of the same result types. Changing a type affects every user
at once, so such a pass makes a new function, op by op, and then drops the old one.
"""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.extras.cf import Branch
from workbench.dialects.func import WRITABLE, Function
from workbench.ir import Block, FunctionType, MemRefType, Operation, Region, Type, Value
from workbench.rewrite import Rewriter


class Rebuilder:
    """As it stands, this makes a plain copy. A subclass overrides what it changes."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.b = rewriter
        self.new: dict[Value, Value] = {}

    def convert_type(self, type: Type) -> Type:
        return type

    def boundary_type(self, type: Type) -> Type:
        """What a function's argument or result becomes."""
        return self.convert_type(type)

    def enter_function(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        self.bind(old, new)

    def rebuild_op(self, op: Operation) -> None:
        self.copy(op)

    def bind(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        for before, after in zip(old, new, strict=True):
            self.new[before] = after
            after.name = after.name or before.name

    def rebuild_function(self, function: Function) -> None:
        for op in (op for op in function.walk() if isinstance(op, Branch)):
            raise op.error("must be raised to `scf` first, as lift-cf-to-scf does where it can")
        old, body = function.function_type, Region()
        type = FunctionType(
            map(self.boundary_type, old.inputs), map(self.boundary_type, old.results)
        )
        attributes = function.attributes | {"function_type": type}
        with self.b.before_op(function):
            if function.has_body:
                with self.b.region(type.inputs, isolated=True) as body:
                    self.enter_function(function.body.arguments, body.block.arguments)
                    self.rebuild_ops(function.body.ops)
                attributes |= _argument_attributes(function, type)
            self.b.location = function.location
            self.b.erase(function)  # First, since the copies in `body` have the ids of its ops.
            Function.make(attributes=attributes, regions=[body])

    def rebuild_ops(self, ops: Sequence[Operation]) -> None:
        outer = self.b.origin
        for op in ops:
            self.b.location, self.b.origin = op.location, op.id
            self.rebuild_op(op)
        self.b.origin = outer

    def rebuild_region(self, region: Region) -> Region:
        if not region.blocks:
            return Region()
        with self.b.region(self.convert_type(a.type) for a in region.block.arguments) as rebuilt:
            self.enter_block(region.block, rebuilt.block)
            self.rebuild_ops(region.ops)
        return rebuilt

    def enter_block(self, old: Block, new: Block) -> None:
        self.bind(old.arguments, new.arguments)

    def copy(self, op: Operation) -> None:
        """The same op on the new values."""
        operands = [self.new[operand] for operand in op.operands]
        regions = [self.rebuild_region(region) for region in op.regions]
        copy = self.recreate(op, operands, [self.convert_type(t) for t in op.result_types], regions)
        self.bind(op.results, copy.results)

    def recreate(
        self,
        op: Operation,
        operands: Sequence[Value],
        types: Sequence[Type],
        regions: Sequence[Region] = (),
    ) -> Operation:
        """An op like `op`. It keeps the id, so that views can follow it; so call this just once."""
        copy = type(op)(operands, types, op.attributes, regions, op.location)
        copy.name, copy.property_keys, copy.id = op.name, op.property_keys, op.id
        for before, after in zip(op.results, copy.results, strict=False):
            after.id = before.id if before.type == after.type else after.id
        self.b.insert(copy, self.b.block, self.b.before)
        return copy


def _argument_attributes(function: Function, type: FunctionType) -> dict[str, Any]:
    """A value that has become a buffer is still the caller's, and must not be written to."""
    extras: list[dict[str, Any]] = [{} for _ in type.inputs]
    for extra, given in zip(extras, function.arg_attrs or (), strict=False):
        extra.update(given)
    for extra, old, new in zip(extras, function.function_type.inputs, type.inputs, strict=True):
        if isinstance(new, MemRefType) and not isinstance(old, MemRefType):
            extra[WRITABLE] = False
    return {"arg_attrs": extras} if any(extras) else {}
