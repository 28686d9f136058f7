"""Rebuilding a function with each n-D vector cut into rows. `row_ops.py` says how for each op."""

import functools
import math
from collections.abc import Sequence

from workbench import build
from workbench.ir import Array, Index, MemRefType, Operation, Type, Value, VectorType, known
from workbench.passes.lower_to_loops.lanes import Rows, pick_lanes
from workbench.passes.lower_to_loops.transfers import Footprint, read_rows, write_rows
from workbench.passes.shared.rebuilding import Rebuilder
from workbench.rewrite import Rewriter


def needs_cutting(type: Type) -> bool:
    return isinstance(type, VectorType) and type.rank != 1


def row_types(type: Type) -> list[Type]:
    if not needs_cutting(type):
        return [type]
    return [type.with_shape(type.shape[-1:] or [1])] * math.prod(type.shape[:-1])


class Cutter(Rebuilder):
    """Every old value has a list of new ones. For all but n-D vectors, it is a list of one."""

    def __init__(self, rewriter: Rewriter) -> None:
        super().__init__(rewriter)
        self._rows: dict[Value, Rows] = {}

    def rebuild_op(self, op: Operation) -> None:
        cut_op(op, self)

    def rows(self, value: Value) -> Rows:
        return self._rows[value] if needs_cutting(value.type) else [self.new[value]]

    def define(self, value: Value, rows: Sequence[Value]) -> None:
        if needs_cutting(value.type):
            self._rows[value] = list(rows)
        else:
            self.bind([value], rows)

    def define_all(self, values: Sequence[Value], rows: Sequence[Value]) -> None:
        remaining = iter(rows)
        for value in values:
            self.define(value, [next(remaining) for _ in row_types(value.type)])

    def indices(self, indices: Sequence[Index]) -> list[Index]:
        return [i if isinstance(i, int) else known(self.new[i]) for i in indices]

    def rearrange(self, op: Operation, sources: Sequence[Value], numbers: Array) -> None:
        self.define(op.result, pick_lanes([r for x in sources for r in self.rows(x)], numbers))

    # An n-D vector enters and leaves a function in memory.

    def boundary_type(self, type: Type) -> Type:
        return MemRefType(type.shape, type.element) if needs_cutting(type) else type

    def enter_function(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        for value, passed in zip(old, new, strict=True):
            passed.name = value.name
            is_in_memory = needs_cutting(value.type)
            self.define(value, read_rows(Footprint.of_whole(passed)) if is_in_memory else [passed])

    def to_boundary(self, value: Value) -> Value:
        if not needs_cutting(value.type):
            return self.new[value]
        buffer = build.allocate(value.type.shape, value.type.element)
        write_rows(Footprint.of_whole(buffer), self.rows(value))
        return buffer


@functools.singledispatch
def cut_op(op: Operation, to: Cutter) -> None:
    to.copy(op)
