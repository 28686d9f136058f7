"""The four edits that every rewrite is made of, and how to play them again on a copy.

An edit names ops, blocks and values by `id`, and so applies to any copy of the module.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from workbench.ir import Block, Module, Operation, Value
from workbench.rewrite.blueprints import Blueprint


class Replay:
    """A copy of a module, with its parts at hand by id."""

    def __init__(self, module: Module) -> None:
        self.module = module.clone(keep_ids=True)
        self.ops: dict[int, Operation] = {}
        self.blocks: dict[int, Block] = {}
        self.values: dict[int, Value] = {}
        self.learn(self.module)

    def learn(self, root: Operation) -> None:
        for op in root.walk():
            self.ops[op.id] = op
            self.values.update((result.id, result) for result in op.results)
            for block in (block for region in op.regions for block in region.blocks):
                self.blocks[block.id] = block
                self.values.update((argument.id, argument) for argument in block.arguments)


@dataclass(frozen=True, slots=True)
class Insert:
    op: Blueprint
    block: int
    before: int | None

    @staticmethod
    def of(op: Operation, block: Block, before: Operation | None) -> Insert:
        return Insert(Blueprint.of(op), block.id, before.id if before else None)

    def play(self, replay: Replay) -> None:
        op = self.op.build(replay.values)
        before = None if self.before is None else replay.ops[self.before]
        replay.blocks[self.block].insert(op, before)
        replay.learn(op)


@dataclass(frozen=True, slots=True)
class Erase:
    op: int
    nested: tuple[int, ...]

    def play(self, replay: Replay) -> None:
        replay.ops[self.op].destroy()


@dataclass(frozen=True, slots=True)
class SetOperand:
    op: int
    position: int
    value: int

    def play(self, replay: Replay) -> None:
        replay.ops[self.op].set_operand(self.position, replay.values[self.value])


@dataclass(frozen=True, slots=True)
class SetAttribute:
    op: int
    key: str
    value: Any

    def play(self, replay: Replay) -> None:
        replay.ops[self.op].set_attribute(self.key, self.value)


Edit = Insert | Erase | SetOperand | SetAttribute
