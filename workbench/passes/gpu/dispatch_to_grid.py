"""`dispatch-to-grid`: each dispatch becomes a launch, and its workload becomes the grid.

This is what outlining was for. An entry says just what a GPU needs to know: how many results there
are, which axis goes into each, and how two elements are combined. Nothing else is in the way, so
one of three ready-made schedules fits it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from workbench import build
from workbench.dialects.bufferization import ToBuffer
from workbench.dialects.flow import Dispatch, ReductionEntry, in_thirds
from workbench.dialects.gpu import SUBGROUP
from workbench.dialects.shared.combining import combiner_kind
from workbench.ir import Block, Index, ScalarType, Value, known
from workbench.passes.shared.launches import (
    WORKGROUP_SIZE,
    check_workgroup_size,
    thread_for_each,
    threads_for,
)
from workbench.passes.shared.scalars import inline_on_scalars
from workbench.passes.shared.workloads import assert_workload
from workbench.rewrite import Phase, Rewriter, borrowed, define_pass, once, pattern

BUSY_THREADS = 2**14  # With fewer, most of a GPU has nothing to do.
COLUMN_PARTS, SHORTEST_PART = 64, 32

Position = Sequence[Index]
Values = Sequence[Value]


@dataclass
class Fold:
    """The work of one launch: for each position in `workload`, combine `length` terms in order."""

    workload: Sequence[Index]
    length: Callable[[Position], Index]
    read: Callable[[Position, Index], Values]
    write: Callable[[Position, Values], None]
    combiner: Block
    starts: Values | None  # With none, there is at least one term.

    @property
    def elements(self) -> list[ScalarType]:
        return [x.type.element.signless for x in self.combiner.terminator.operands]

    def combine(self, totals: Values | None, terms: Values) -> Values:
        return inline_on_scalars(self.combiner, [*totals, *terms]) if totals else terms

    def in_order(self, at: Position, first: Index, end: Index, starts: Values | None) -> Values:
        """One thread goes through some terms."""
        if starts is None:
            starts, first = self.read(at, first), first + 1
        with build.loop(first, end, carrying=starts) as loop:
            loop.next(*self.combine(loop.carried, self.read(at, loop.counter)))
        return loop.results


def by_threads(fold: Fold, size: int) -> None:
    with thread_for_each(fold.workload, size) as at:
        fold.write(at, fold.in_order(at, 0, fold.length(at), fold.starts))


def by_workgroups(fold: Fold, size: int) -> None:
    with build.launch([math.prod(fold.workload)], [size]) as ((block,), (thread,)):
        at = build.unravel(block, fold.workload)
        kind, length = combiner_kind(fold.combiner), fold.length(at)
        if kind is None:
            return _in_runs(fold, at, length, thread, size)
        (element,) = fold.elements
        neutral = build.constant(kind.neutral(element), element)
        with build.loop(thread, length, size, carrying=[neutral]) as loop:
            loop.carried[0].name = "total"
            loop.next(kind(*loop.carried, *fold.read(at, loop.counter)))
        total = build.all_reduce(kind.name, loop.results[0])
        with build.when(thread.equals(0)):
            fold.write(at, fold.combine(fold.starts, [total]))


def _in_runs(fold: Fold, at: Position, length: Index, thread: Value, size: int) -> None:
    """For a combiner that may not be reordered: each thread takes a run, and neighbours pair up."""
    shared = [build.workgroup_buffer([size], element) for element in fold.elements]
    run = build.ceil_divide(length, size)

    def totals_of(thread: Index) -> Values:
        return [build.load(buffer, [thread]) for buffer in shared]

    def publish(totals: Values) -> None:
        for total, buffer in zip(totals, shared, strict=True):
            build.store(total, buffer, [thread])

    with build.when((first := thread * run) < length):
        publish(fold.in_order(at, first, build.minimum(first + run, length), None))
    with build.loop(0, size.bit_length() - 1, carrying=[1]) as level:
        build.barrier()
        (gap,) = level.carried
        leads, partner = build.remainder(thread, double := gap * 2).equals(0), thread + gap
        with build.when(leads & (partner * run < length)):
            publish(fold.combine(totals_of(thread), totals_of(partner)))
        level.next(double)
    with build.when(thread.equals(0)):
        if fold.starts is None or (isinstance(length, int) and length > 0):
            return fold.write(at, fold.combine(fold.starts, totals_of(0)))
        with build.when(length > 0) as branch:
            branch.gives(*fold.combine(fold.starts, totals_of(0)))
            branch.otherwise(*fold.starts)
        fold.write(at, branch.results)


def _fold_of(op: Dispatch) -> Fold:
    entry, (inputs, inits, outputs) = op.entry, in_thirds(op.buffers)
    assert isinstance(entry, ReductionEntry)
    assert_workload(op, [build.sizes_of(output) for output in outputs])
    (axis,), sources = entry.dimensions, [build.signless(_tensor_in(x)) for x in inputs]
    length, targets = build.size_of(sources[0], axis), list(map(build.signless, outputs))

    def write(at: Position, totals: Values) -> None:
        for total, target in zip(totals, targets, strict=True):
            build.store(total, target, at)

    return Fold(
        list(map(known, op.workload)),
        lambda at: length,
        lambda at, k: [build.load(x, [*at[:axis], k, *at[axis:]]) for x in sources],
        write,
        entry.elemental.body,
        None if entry.from_first else [build.element_of(_tensor_in(x)) for x in inits],
    )


def _tensor_in(buffer: Value) -> Value:
    """Reading the tensor itself lets `fuse-into-launches` see what makes it."""
    return buffer.op.tensor if isinstance(buffer.op, ToBuffer) and buffer.op.read_only else buffer


def _shape_of(op: Dispatch) -> tuple[bool, float, float] | None:
    """Whether it reduces rows, their length, and the number of results. A `?` may be any size."""
    entry = op.entry
    if not isinstance(entry, ReductionEntry) or entry.window_dimensions or len(entry.axes) != 1:
        return None
    sizes, (axis,) = [math.inf if n < 0 else n for n in op.buffers[0].type.shape], entry.dimensions
    length = sizes.pop(axis)
    return set(sizes[axis:]) <= {1}, length, 0 if 0 in sizes else math.prod(sizes)


_NOT_ONE_AXIS = "its entry is not the reduction of one whole axis"


@pattern(Dispatch)
def reduce_in_two_launches(op: Dispatch, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """Few results would leave the GPU idle. So cut the axis into parts, and reduce twice.

        dispatch [1] (%x : memref<1000000x1>)
    becomes
        launch 256 workgroups { partial[b] = the total of part b }
        launch 1 workgroup    { result = the total of partial }

    It takes two launches, because one workgroup cannot wait for another.
    """
    if not (shape := _shape_of(op)):
        return rewriter.decline(_NOT_ONE_AXIS)
    is_row, length, results = shape
    if results * (size if is_row else 1) >= BUSY_THREADS:
        return rewriter.decline("it has enough results to keep a GPU busy")
    shortest, most = (size, size) if is_row else (SHORTEST_PART, COLUMN_PARTS)
    if length <= (shortest if results == 1 else 16 * shortest):
        return rewriter.decline(f"each result has only {length} terms")
    whole = _fold_of(op)
    count = whole.length([])
    part = build.maximum(build.ceil_divide(count, most), shortest)
    parts = build.ceil_divide(count, part)
    partials = [build.allocate([parts, *whole.workload], element) for element in whole.elements]

    def keep(at: Position, totals: Values) -> None:
        for total, partial in zip(totals, partials, strict=True):
            build.store(total, partial, at)

    def read(at: Position, k: Index) -> Values:
        return whole.read(at[1:], at[0] * part + k)

    def length_of(at: Position) -> Index:
        return build.minimum(part, count - at[0] * part)

    first = Fold([parts, *whole.workload], length_of, read, keep, whole.combiner, None)
    second = replace(
        whole,
        length=lambda at: parts,
        read=lambda at, k: [build.load(x, [k, *at]) for x in partials],
    )
    (by_workgroups if is_row else by_threads)(first, size)
    by_workgroups(second, threads_for(parts, size)) if is_row else by_threads(second, size)
    rewriter.erase(op)


@pattern(Dispatch)
def workgroup_for_each_row(op: Dispatch, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """The threads of a workgroup share a row. Neighbours read elements that lie side by side.

        dispatch [100] (%x : memref<100x5000>)
    becomes
        launch 100 workgroups of 256 {
          for k = thread to 5000 step 256 { total += x[workgroup, k] }
          gpu.all_reduce add %total
        }
    """
    if not (shape := _shape_of(op)):
        return rewriter.decline(_NOT_ONE_AXIS)
    is_row, length, _ = shape
    if not is_row:
        return rewriter.decline("it reduces columns, whose elements do not lie side by side")
    if length < min(SUBGROUP, size):
        return rewriter.decline(f"a row of {length} would leave most lanes of a subgroup idle")
    fold = _fold_of(op)
    by_workgroups(fold, threads_for(fold.length([]), size))
    rewriter.erase(op)


@pattern(Dispatch)
def thread_for_each_result(op: Dispatch, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """Each thread makes one result, alone. That suits columns: at each step, they read one row.

        dispatch [5000] (%x : memref<100x5000>)
    becomes
        launch 20 workgroups of 256 { for k = 0 to 100 { total += x[k, 256 * workgroup + thread] } }
    """
    if not _shape_of(op):
        return rewriter.decline(_NOT_ONE_AXIS)
    by_threads(_fold_of(op), size)
    rewriter.erase(op)


@define_pass("dispatch-to-grid")
def dispatch_to_grid(*, workgroup_size: int = WORKGROUP_SIZE) -> list[Phase]:
    """Turn each dispatch of a reduction into a `gpu.launch`, with its workload as the grid."""
    check_workgroup_size(workgroup_size)
    rules = reduce_in_two_launches, workgroup_for_each_row, thread_for_each_result
    return [
        once(*(rule.using(size=workgroup_size) for rule in rules)),
        once(*borrowed("lower-to-loops", "erase_executables")),
    ]
