"""`topk`: the best few of each row, kept in order while the row goes by."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects import indexing, scf, sorting
from workbench.dialects.linalg_ext.base import ExtOp, Row, for_each_row, kinds_around, load, store
from workbench.dialects.linalg_ext.sort import precedes
from workbench.dialects.terminator import verify_block
from workbench.dialects.verifying import verify_axes, verify_same_element
from workbench.ir import (
    I1,
    I32,
    INDEX,
    Array,
    Attr,
    Builder,
    Constraints,
    Index,
    Run,
    Value,
)
from workbench.ir.fields import INT
from workbench.limits import require_memory


class TopK(ExtOp):
    """The best elements along `dimension`, best first, and their indices.

    `ins` are the values and, optionally, an index for each; `outs` are the same for the winners.
    What `outs` already holds competes too. The region says whether its first argument beats its
    second. On a tie, the lower index wins.
    """

    name = "iree_linalg_ext.topk"
    dimension = Attr(INT)
    clauses = ("dimension",)

    def loop_kinds(self) -> Sequence[str]:
        return kinds_around(self.inputs[0].type.rank, self.dimension)

    def loops_along(self, position: int) -> Sequence[int | None]:
        loops, is_output = range(self.inputs[0].type.rank), position >= len(self.inputs)
        return [None if is_output and loop == self.dimension else loop for loop in loops]

    def verify(self) -> None:
        super().verify()
        self.verify_counts([1, 2], 2)
        values, (best, best_indices) = self.inputs[0], self.outputs
        verify_axes(self, [self.dimension], values, "ranks")
        verify_same_element(self, values, best)
        for indices in (*self.inputs[1:], best_indices):
            if indices.type.element != I32:
                raise self.error(f"needs i32 indices, but {indices} is {indices.type}")
        self.verify_loops()
        verify_block(self, self.body, [values.type.element] * 2, [I1], "comparator")

    def constrain(self, c: Constraints) -> None:
        super().constrain(c)
        c.one_shape(self.outputs, "`outs`")

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        best, best_indices, values, *given = (
            np.moveaxis(array, self.dimension, -1) for array in (*outputs, *inputs)
        )
        require_memory(values.shape, 16)  # For indices.
        indices = given[0] if given else np.broadcast_to(np.arange(values.shape[-1]), values.shape)
        values, indices = np.concat([best, values], -1), np.concat([best_indices, indices], -1)
        by_index = np.argsort(indices, axis=-1, kind="stable")
        values, indices = (np.take_along_axis(array, by_index, -1) for array in (values, indices))
        winners = sorting.stable_order(run, self.body, [values])[..., : best.shape[-1]]
        best[...] = np.take_along_axis(values, winners, -1)
        best_indices[...] = np.take_along_axis(indices, winners, -1)

    def scalar_implementation(self, b: Builder) -> None:
        """Insertion sort, into a list from whose end the losers drop off."""
        sizes = self.iteration_domain(b)
        k = indexing.maximum(b, *(indexing.size_of(b, x, self.dimension) for x in self.outputs))
        length = indexing.multiply(b, sizes[self.dimension], indexing.minimum(b, k, 1))
        last = indexing.subtract(b, k, 1)

        def one_row(row: Row) -> None:
            def order_old(slot: Value, _: Sequence[Value]) -> None:
                self._insert(b, row, self._entry(b, row, slot), slot)

            def offer_new(i: Value, _: Sequence[Value]) -> None:
                entry = [load(b, x, row(i)) for x in self.inputs]
                if len(entry) == 1:
                    entry.append(b.value("arith.index_cast", i, type=I32))
                gets_in = self._beats(b, entry, self._entry(b, row, last))
                scf.branch(b, gets_in, lambda: self._insert(b, row, entry, last))

            scf.loop(b, (1, k, 1), [], order_old)
            scf.loop(b, (0, length, 1), [], offer_new)

        for_each_row(b, sizes, self.dimension, one_row)

    def _entry(self, b: Builder, row: Row, slot: Index) -> list[Value]:
        return [load(b, output, row(slot)) for output in self.outputs]

    def _beats(self, b: Builder, entry: Sequence[Value], rival: Sequence[Value]) -> Value:
        better = precedes(b, self.body, entry[:1], rival[:1])
        worse = precedes(b, self.body, rival[:1], entry[:1])
        is_tie = b.value("arith.cmpi", better, worse, predicate="eq")
        return b.value(
            "arith.select", is_tie, indexing.compare(b, "slt", entry[1], rival[1]), better
        )

    def _insert(self, b: Builder, row: Row, entry: Sequence[Value], free: Index) -> None:
        """Move worse entries down into the free slot, and put `entry` in the gap that is left."""

        def put(moved: Sequence[Value], slot: Index) -> None:
            for value, output in zip(moved, self.outputs, strict=True):
                store(b, value, output, row(slot))

        with b.region([INDEX]) as test:
            (slot,) = test.block.arguments
            above = indexing.maximum(b, indexing.subtract(b, slot, 1), 0)
            beats = self._beats(b, entry, self._entry(b, row, above))
            go_on = b.value("arith.andi", indexing.compare(b, "sgt", slot, 0), beats)
            b.create("scf.condition", [go_on, [slot]])
        with b.region([INDEX]) as shift:
            (slot,) = shift.block.arguments
            above = indexing.subtract(b, slot, 1)
            put(self._entry(b, row, above), slot)
            b.create("scf.yield", [b.index(above)])
        put(entry, b.create("scf.while", [b.index(free)], [INDEX], None, [test, shift]).result)
