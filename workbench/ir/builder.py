"""Creating ops at a place in a block."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import Token
from typing import Any, Self

import numpy as np

from workbench.ir.attributes import Array, fingerprint
from workbench.ir.blocks import Block, Region, is_replaced
from workbench.ir.errors import UNKNOWN_LOCATION, Error, counted, suggestion
from workbench.ir.fields import IndexList, OperandField
from workbench.ir.known import Index, wrapped
from workbench.ir.operation import REGISTRY, SEGMENTS, Operation, Value
from workbench.ir.operators import CURRENT_BUILDER
from workbench.ir.rounding import cast
from workbench.ir.types import INDEX, Type
from workbench.ir.verifier import inferred_types

OperandList = Sequence[Index | Sequence[Index]]
"""Operands in order. A nested list fills one variadic field; an int stands for an index."""


class Builder:
    """Creates ops, one after another, at its insertion point.

    Inside `with builder:` it is the current one, which operators and `workbench.build` use.
    """

    def __init__(self, block: Block, before: Operation | None = None) -> None:
        self.block = block
        self.before = before
        self.location = UNKNOWN_LOCATION
        self._constant_home = _function_body(block)
        self._constants: dict[Block, dict[Hashable, Operation]] = {}
        self.latest_comparison: Value | None = None  # See `Operators.__bool__`.
        self._tokens: list[Token[Builder | None]] = []

    def __enter__(self) -> Self:
        self._tokens.append(CURRENT_BUILDER.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        CURRENT_BUILDER.reset(self._tokens.pop())

    def move_before(self, op: Operation) -> None:
        if op.parent is None:
            raise op.error("is not in a block, so nothing can go in front of it")
        self.block, self.before = op.parent, op
        self._constant_home = _function_body(op.parent)

    @contextmanager
    def before_op(self, op: Operation) -> Iterator[None]:
        """Create ops in front of `op` for a while."""
        saved = self.block, self.before, self._constant_home
        self.move_before(op)
        try:
            yield
        finally:
            self.block, self.before, self._constant_home = saved

    @contextmanager
    def at_end(self, block: Block) -> Iterator[None]:
        """Go on with a block of a region that is still being built."""
        saved, (self.block, self.before) = (self.block, self.before), (block, None)
        try:
            yield
        finally:
            self.block, self.before = saved

    def create(
        self,
        name: str,
        operands: OperandList = (),
        result_types: Iterable[Type] | None = None,
        attributes: Mapping[str, Any] | None = None,
        regions: Iterable[Region] = (),
    ) -> Any:
        """Create the op called `name` and return it. With no `result_types`, the op infers them."""
        if name not in REGISTRY:
            raise Error(f"there is no op `{name}`{suggestion(name, REGISTRY)}", self.location)
        kind = REGISTRY[name]
        attributes = dict(attributes or {})
        groups: list[Sequence[Any]] = [g if isinstance(g, list | tuple) else [g] for g in operands]
        if len(groups) == len(kind.operand_fields):
            fields = zip(kind.operand_fields, groups, strict=True)
            groups = [self._operands_of(field, group, attributes) for field, group in fields]
        flat = [operand for group in groups for operand in group]
        for operand in flat:
            if not isinstance(operand, Value):
                hint = "; pass its `.result`" if isinstance(operand, Operation) else ""
                raise Error(
                    f"{name} needs values as operands, not {operand!r}{hint}", self.location
                )
        if kind.has_segments:
            attributes.setdefault(SEGMENTS, [len(group) for group in groups])
        op = kind(flat, result_types or (), attributes, regions, self.location)
        if result_types is None:
            op.set_result_types(inferred_types(op))
        self.insert(op, self.block, self.before)
        return op

    def make(
        self,
        kind: type[Operation],
        operands: Sequence[Any],
        /,
        result_types: Iterable[Type] | None = None,
        attributes: Mapping[str, Any] | None = None,
        regions: Iterable[Region] = (),
        **fields: Any,
    ) -> Any:
        """`create`, from the names that the op's class gives to its operands and attributes."""
        if len(operands) > len(kind.operand_fields):
            names = ", ".join(field.name for field in kind.operand_fields) or "nothing"
            raise Error(f"{kind.name} takes {names}; put several values in a list", self.location)
        attributes, groups = dict(attributes or {}), []
        attributes.pop(SEGMENTS, None)
        for position, field in enumerate(kind.operand_fields):
            given = operands[position] if position < len(operands) else fields.pop(field.name, None)
            group = [] if given is None else [*given] if isinstance(given, Iterable) else [given]
            if isinstance(field, IndexList):
                attributes.pop(field.key, None)
            groups.append(group if isinstance(field, IndexList) else list(map(self.index, group)))
        keys = {field.name: key for key, field in kind.attribute_fields.items()}
        for name, value in fields.items():
            if name not in keys:
                hint = suggestion(name, [*keys, *(field.name for field in kind.operand_fields)])
                raise Error(f"{kind.name} has no field `{name}`{hint}", self.location)
            attributes[keys[name]] = value
        attributes = {key: value for key, value in attributes.items() if value is not None}
        return self.create(kind.name, groups, result_types, attributes, regions)

    def _operands_of(
        self, field: OperandField, group: Sequence[Any], attributes: dict[str, Any]
    ) -> Sequence[Any]:
        if isinstance(field, IndexList) and field.key not in attributes:
            attributes[field.key], group = field.split(group)
        return [self.index(n) for n in group] if INDEX in field.accepts else group

    def index(self, index: Index) -> Value:
        return self.constant(wrapped(index), INDEX) if isinstance(index, int) else index

    def value(
        self, name: str, *operands: Index | Sequence[Index], type: Type | None = None, **attrs: Any
    ) -> Value:
        """`create` for an op with one result and no region. Returns the result."""
        for key in attrs.keys() & {"result_types", "attributes", "regions"}:
            raise Error(f"`{key}` is an argument of `create`, not of `value`", self.location)
        op = self.create(name, operands, None if type is None else [type], attrs)
        if len(op.results) != 1:
            raise op.error(f"has {counted(len(op.results), 'result')}, so it is made with `create`")
        return op.result

    def constant(self, value: Any, type: Type, name: str = "arith.constant") -> Value:
        """A constant. Each is made once, at the top of the function, where all can use it."""
        array = self._elements(value, type, name)
        home = self._constant_home
        if home not in self._constants:
            self._constants[home] = _leading_constants(home)
        key = (name, type, fingerprint(array))
        op = self._constants[home].get(key)
        if op is None or op.parent is not home or op is self.before:
            attributes = {"value": array}
            op = self._constants[home][key] = REGISTRY[name](
                [], [type], attributes, [], self.location
            )
            self.insert(op, home, home.first)
        return op.result

    def _elements(self, value: Any, type: Type, name: str) -> Array:
        """What a constant holds, if there can be such a constant."""
        if not REGISTRY.get(name, Operation).is_constant:
            cause = f'`name` must be an op such as "stablehlo.constant", not {name!r}'
        elif not type.is_static:
            cause = (
                f"a constant cannot be a {type}, since it needs all its sizes; to fill the shape "
                f'of a value x, use rewriter.value("chlo.constant_like", x, value={value})'
            )
        else:
            with suppress(TypeError, ValueError, OverflowError):
                if value is not None:  # NumPy would take that for NaN.
                    array = np.asarray(value)
                    own = cast(array, type.dtype, copy=array.flags.writeable)
                    return np.broadcast_to(own, type.shape)
            cause = f"a constant of {type} cannot hold {value!r}"
        raise Error(cause, self.location)

    def clone(self, op: Operation, mapping: dict[Value, Value] | None = None) -> Operation:
        """Insert a copy of `op`, with its operands redirected by `mapping`."""
        copy = op.clone(mapping)
        self.insert(copy, self.block, self.before)
        return copy

    def inline(
        self,
        block: Block,
        arguments: Sequence[Value],
        replaced: Mapping[Value, Value] | None = None,
    ) -> list[Value]:
        """Insert copies of the ops of `block`, and return what its terminator would.

        `replaced` gives substitutes for other values. An op whose result has one is left out.
        """
        mapping = {**(replaced or {}), **dict(zip(block.arguments, arguments, strict=True))}
        for op in block.ops[:-1]:
            if not is_replaced(op, mapping):
                self.clone(op, mapping)
        return [mapping.get(value, value) for value in block.terminator.operands]

    @contextmanager
    def region(
        self, argument_types: Iterable[Type] = (), isolated: bool = False
    ) -> Iterator[Region]:
        """Build a new region, to hand to `create` afterwards. A function's body is `isolated`."""
        saved = self.block, self.before, self._constant_home
        self.block, self.before = Block(argument_types), None
        if isolated:
            self._constant_home = self.block
        try:
            yield Region(self.block)
        finally:
            self.block, self.before, self._constant_home = saved

    def insert(self, op: Operation, block: Block, before: Operation | None) -> None:
        block.insert(op, before)


def _function_body(block: Block) -> Block:
    while (owner := block.parent_op) and not owner.is_isolated and owner.parent:
        block = owner.parent
    return block


def _leading_constants(block: Block) -> dict[Hashable, Operation]:
    constants: dict[Hashable, Operation] = {}
    op = block.first
    while op is not None and op.is_constant:
        constants.setdefault((op.name, op.type, fingerprint(op.attributes["value"])), op)
        op = op.next
    return constants
