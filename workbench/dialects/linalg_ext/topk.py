"""`topk`: the best few of each row, kept in order while the row goes by."""

from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects import scf
from workbench.dialects.linalg_ext.base import ExtOp, Row, each_row, kinds_around
from workbench.dialects.linalg_ext.sort import precedes
from workbench.dialects.shared import sorting
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import verify_axes, verify_same_element
from workbench.ir import I1, I32, INDEX, Array, Attr, Builder, Constraints, Index, Run, Value
from workbench.ir.fields import INT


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
        k = build.maximum(*(build.size_of(x, self.dimension) for x in self.outputs))
        length, last = sizes[self.dimension] * build.minimum(k, 1), k - 1
        with each_row(sizes, self.dimension) as row:
            with build.each(1, k) as slot:  # What `outs` holds need not be in order.
                self._insert(row, self._entry(row, slot), slot)
            with build.each(0, length) as i:
                entry = [build.load(x, row(i)) for x in self.inputs]
                if len(entry) == 1:
                    entry.append(i.to(I32))
                with build.when(self._beats(entry, self._entry(row, last))):
                    self._insert(row, entry, last)

    def _entry(self, row: Row, slot: Index) -> list[Value]:
        return [build.load(output, row(slot)) for output in self.outputs]

    def _beats(self, entry: Sequence[Value], rival: Sequence[Value]) -> Value:
        better = precedes(self.body, entry[:1], rival[:1])
        worse = precedes(self.body, rival[:1], entry[:1])
        return build.select(better.equals(worse), entry[1] < rival[1], better)

    def _insert(self, row: Row, entry: Sequence[Value], free: Index) -> None:
        """Move worse entries down into the free slot, and put `entry` in the gap that is left."""

        def put(moved: Sequence[Value], slot: Index) -> None:
            for value, output in zip(moved, self.outputs, strict=True):
                build.store(value, output, row(slot))

        def belongs_higher(slot: Value) -> list[Value]:
            beats = self._beats(entry, self._entry(row, build.maximum(slot - 1, 0)))
            return [(slot > 0) & beats, slot]

        def shift(slot: Value) -> Value:
            above = slot - 1
            put(self._entry(row, above), slot)
            return above

        test = build.region_of([INDEX], belongs_higher, scf.Condition)
        put(
            entry,
            scf.While.of(
                [free], type=INDEX, regions=[test, build.region_of([INDEX], shift, scf.Yield)]
            ),
        )
