"""`scan`: a reduction that keeps every running total."""

import contextlib
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects.linalg_ext.base import ExtOp, kinds_around, without
from workbench.dialects.shared.accumulating import running_totals
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.shared.verifying import verify_axes, verify_same_element
from workbench.ir import Array, Attr, Builder, Index, Run, Value
from workbench.ir.fields import BOOL, INT


class Scan(ExtOp):
    """Running totals along `dimension`. `outs` are the totals, and an accumulator for each row.

    An inclusive scan starts from the first element, and ignores what the accumulator holds. An
    exclusive scan starts from the accumulator, and never uses the last element. Both leave their
    last total in the accumulator. The region takes the total so far and the next element.
    """

    name = "iree_linalg_ext.scan"
    dimension = Attr(INT)
    inclusive = Attr(BOOL)
    clauses = ("dimension", "inclusive")

    def loop_kinds(self) -> Sequence[str]:
        return kinds_around(self.inputs[0].type.rank, self.dimension)

    def loops_along(self, position: int) -> Sequence[int | None]:
        loops = range(self.inputs[0].type.rank)
        return without(loops, self.dimension) if position == 2 else loops

    def reads_output(self, position: int) -> bool:
        return position == 1

    def verify(self) -> None:
        super().verify()
        self.verify_counts([1], 2)
        verify_axes(self, [self.dimension], self.inputs[0], "scans")
        verify_same_element(self, *self.operands)
        self.verify_loops()
        element = self.inputs[0].type.element
        verify_block(self, self.body, [element, element], [element], "combiner")

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        steps, totals = (np.moveaxis(x, self.dimension, 0) for x in (inputs[0], outputs[0]))
        accumulator = outputs[1]
        if len(steps):
            terms = steps if self.inclusive else np.concat([accumulator[None], steps[:-1]])
            totals[...] = running_totals(run, self.body, terms)
            accumulator[...] = totals[-1]

    def scalar_implementation(self, b: Builder) -> None:
        sizes, axis = self.iteration_domain(b), self.dimension
        scan = self._scan_row if axis == len(sizes) - 1 else self._scan_slices
        if sizes[axis] == 0:
            return
        may_be_empty = isinstance(sizes[axis], Value)
        with (
            build.when(sizes[axis] > 0) if may_be_empty else contextlib.nullcontext(),
            build.nest(sizes[:axis]) as outer,
        ):
            scan(outer, sizes[axis:])

    def _scan_row(self, outer: list[Index], sizes: Sequence[Index]) -> None:
        """Along the last axis, the total stays in a register."""
        with build.loop(1, sizes[0], carrying=[self._first_total(outer, [])]) as loop:
            loop.next(self._next_total(loop.carried[0], outer, loop.counter, []))
        build.store(loop.results[0], self.outputs[1], outer)

    def _scan_slices(self, outer: list[Index], sizes: Sequence[Index]) -> None:
        """Along any other axis, whole slices advance together, to walk memory in its order."""
        accumulator = self.outputs[1]
        with build.nest(sizes[1:]) as inner:
            build.store(self._first_total(outer, inner), accumulator, [*outer, *inner])
        with build.each(1, sizes[0]) as i, build.nest(sizes[1:]) as inner:
            total = build.load(accumulator, [*outer, *inner])
            build.store(self._next_total(total, outer, i, inner), accumulator, [*outer, *inner])

    def _first_total(self, outer: list[Index], inner: list[Index]) -> Value:
        if self.inclusive:
            total = build.load(self.inputs[0], [*outer, 0, *inner])
        else:
            total = build.load(self.outputs[1], [*outer, *inner])
        build.store(total, self.outputs[0], [*outer, 0, *inner])
        return total

    def _next_total(self, total: Value, outer: list[Index], i: Index, inner: list[Index]) -> Value:
        element = build.load(self.inputs[0], [*outer, i if self.inclusive else i - 1, *inner])
        (total,) = build.inline(self.body, [total, element])
        build.store(total, self.outputs[0], [*outer, i, *inner])
        return total
