"""An op as it was at one moment, in a form that is quick to write down and small to keep.

A blueprint names its operands by `id` and has no use lists, so nothing that happens to the program
later can change it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, NamedTuple

from workbench.ir import Block, Location, Operation, Region, Type, Value

Definition = tuple[int, Type, str | None]
"""A value's id, type and name."""


class BlockBlueprint(NamedTuple):
    id: int
    arguments: tuple[Definition, ...]
    ops: tuple[Blueprint, ...]


class Blueprint(NamedTuple):
    kind: type[Operation]
    name: str
    id: int
    location: Location
    operands: tuple[int, ...]
    results: tuple[Definition, ...]
    attributes: dict[str, Any] | None
    property_keys: frozenset[str]
    regions: tuple[tuple[BlockBlueprint, ...], ...]

    @staticmethod
    def of(op: Operation) -> Blueprint:
        return Blueprint(
            type(op),
            op.name,
            op.id,
            op.location,
            tuple([operand.id for operand in op.operands]),
            _definitions(op.results),
            dict(op.attributes) or None,
            op.property_keys,
            tuple([tuple(map(_of_block, region.blocks)) for region in op.regions]),
        )

    @property
    def result_types(self) -> list[Type]:
        return [type for _, type, _ in self.results]

    def walk(self) -> Iterator[Blueprint]:
        yield self
        for block in (block for region in self.regions for block in region):
            for op in block.ops:
                yield from op.walk()

    def build(self, values: MutableMapping[int, Value]) -> Operation:
        """The op, with its old ids. `values` has its operands by id, and learns what it defines."""
        regions = [Region(*(_block(each, values) for each in blocks)) for blocks in self.regions]
        operands = [values[id] for id in self.operands]
        op = self.kind(operands, self.result_types, None, regions, self.location)
        op.name, op.id, op.property_keys = self.name, self.id, self.property_keys
        op.attributes.update(self.attributes or ())
        _define(op.results, self.results, values)
        return op


def _definitions(values: Iterable[Value]) -> tuple[Definition, ...]:
    return tuple([(value.id, value.type, value.name) for value in values])


def _of_block(block: Block) -> BlockBlueprint:
    ops = tuple(map(Blueprint.of, block.ops))
    return BlockBlueprint(block.id, _definitions(block.arguments), ops)


def _block(blueprint: BlockBlueprint, values: MutableMapping[int, Value]) -> Block:
    block = Block([type for _, type, _ in blueprint.arguments])
    block.id = blueprint.id
    _define(block.arguments, blueprint.arguments, values)
    for op in blueprint.ops:
        block.insert(op.build(values))
    return block


def _define(
    new: Iterable[Value], definitions: Iterable[Definition], values: MutableMapping[int, Value]
) -> None:
    for value, (id, _, name) in zip(new, definitions, strict=True):
        value.id, value.name = id, name
        values[id] = value
