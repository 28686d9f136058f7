"""`lower-all-reduce`: how the threads of a workgroup combine one number each.

The strategies are the rungs of a well-known ladder, from Mark Harris's "Optimizing parallel
reduction in CUDA". Each mends what the counts show to be wrong with the one before.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from workbench import build
from workbench.dialects.gpu import SUBGROUP, AllReduce
from workbench.ir import Index, Value
from workbench.rewrite import Pattern, Rewriter, define_pass, pattern


def _gaps(count: int) -> list[int]:
    """1, 2, 4 and so on: the levels of a tree over so many numbers."""
    return [1 << level for level in range((count - 1).bit_length())]


def _add_in(op: AllReduce, shared: Value, here: Index, there: Index) -> None:
    total = op.combining(build.load(shared, [here]), build.load(shared, [there]))
    build.store(total, shared, [here])


def _hand_out(op: AllReduce, rewriter: Rewriter, shared: Value) -> None:
    total = build.load(shared, [0])
    if op.parent_op is not op.launch:
        build.barrier()  # In a loop, the next trip must not overwrite it before all have read it.
    rewriter.replace(op, total)


@contextmanager
def _through_memory(op: AllReduce, rewriter: Rewriter) -> Iterator[tuple[Value, Value, int]]:
    """Every thread stores its number. The `with` block must leave the total in element 0."""
    thread, count = op.launch.thread_number(), op.launch.threads
    shared = build.workgroup_buffer([count], op.type.element)
    build.store(op.value, shared, [thread])
    build.barrier()
    yield shared, thread, count
    _hand_out(op, rewriter, shared)


@pattern(AllReduce)
def by_one_thread(op: AllReduce, rewriter: Rewriter) -> None:
    """Thread 0 goes through all the numbers, while the others wait."""
    with _through_memory(op, rewriter) as (shared, thread, count):
        with build.when(thread.equals(0)), build.each(1, count) as other:
            _add_in(op, shared, 0, other)
        build.barrier()


@pattern(AllReduce)
def by_interleaved_tree(op: AllReduce, rewriter: Rewriter) -> None:
    """Every second thread adds its neighbour's number, then every fourth, and so on.

    It has few steps, but every subgroup keeps a few lanes at work, and so must run each of them.
    """
    with _through_memory(op, rewriter) as (shared, thread, count):
        for gap in _gaps(count):
            with build.when(build.remainder(thread, 2 * gap).equals(0) & (thread < count - gap)):
                _add_in(op, shared, thread, thread + gap)
            build.barrier()


@pattern(AllReduce)
def by_strided_tree(op: AllReduce, rewriter: Rewriter) -> None:
    """The same pairs, but the first threads do the work, so that whole subgroups can rest.

    Neighbouring lanes now use elements 2, 4, 8, ... apart, which lie in the same banks.
    """
    with _through_memory(op, rewriter) as (shared, thread, count):
        for gap in _gaps(count):
            with build.when((own := thread * (2 * gap)) < count - gap):
                _add_in(op, shared, own, own + gap)
            build.barrier()


@pattern(AllReduce)
def by_sequential_tree(op: AllReduce, rewriter: Rewriter) -> None:
    """Add the upper half to the lower half, until one is left. Each lane has a bank to itself."""
    with _through_memory(op, rewriter) as (shared, thread, count):
        _fold_halves(op, shared, thread, count)


def _fold_halves(op: AllReduce, shared: Value, thread: Value, count: int) -> None:
    for gap in reversed(_gaps(count)):
        with build.when(thread < min(gap, count - gap)):
            _add_in(op, shared, thread, thread + gap)
        build.barrier()


@pattern(AllReduce)
def by_shuffles(op: AllReduce, rewriter: Rewriter) -> None:
    """Within a subgroup, lanes swap numbers with no memory and no barrier.

        total += shuffle xor total, 16   and then 8, 4, 2, 1

    That leaves one number for each subgroup, and only those go through a tree in memory.
    """
    count, total = op.launch.threads, op.value
    if count % SUBGROUP and (count > SUBGROUP or count.bit_count() > 1):
        return rewriter.decline(f"with {count} threads, some lane would have no partner")
    for gap in reversed(_gaps(min(count, SUBGROUP))):
        total = op.combining(total, build.shuffle(total, gap))
    if count <= SUBGROUP:
        return rewriter.replace(op, total)
    thread = op.launch.thread_number()
    shared = build.workgroup_buffer([count // SUBGROUP], op.type.element)
    subgroup, lane = build.unravel(thread, [count // SUBGROUP, SUBGROUP])
    with build.when(build.compare("EQ", lane, 0)):
        build.store(total, shared, [subgroup])
    build.barrier()
    _fold_halves(op, shared, thread, count // SUBGROUP)
    _hand_out(op, rewriter, shared)


@define_pass("lower-all-reduce")
def lower_all_reduce(
    *, strategy: Literal["shuffle", "sequential", "strided", "interleaved", "serial"] = "shuffle"
) -> list[Pattern]:
    """Write each `gpu.all_reduce` out as shuffles, workgroup memory and barriers."""
    return {
        "serial": [by_one_thread],
        "interleaved": [by_interleaved_tree],
        "strided": [by_strided_tree],
        "sequential": [by_sequential_tree],
        "shuffle": [by_shuffles, by_sequential_tree],
    }[strategy]
