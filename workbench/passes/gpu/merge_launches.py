"""`merge-launches`: one kernel for a softmax, or for any chain of ops that works row by row.

The end of a launch is a barrier for the whole grid. If no workgroup needs what another has made,
then a barrier within each workgroup will do, and the row is still in its cache.
"""

import math
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects import cf, gpu, memref
from workbench.dialects.func import Function
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.shared.writes import buffers_used_in, root_of
from workbench.ir import Array, Index, Operation, Value, constant_value, known_size
from workbench.ir.types import DYNAMIC, product
from workbench.passes.shared.launches import domain_of, run_one_position, why_not_for_a_launch
from workbench.passes.shared.workloads import is_same_index
from workbench.rewrite import Pattern, Rewriter, define_pass, pattern

MAX_STEPS = 64  # For one thread of a row.
MAX_BUFFERS = 7  # Every device lets a kernel have eight, and the backend needs one.


@pattern(LoopNest)
def follow_the_rows(op: LoopNest, rewriter: Rewriter) -> None:
    """Give an elementwise nest the grid of the row reduction whose results it reads."""
    earlier = _launch_before(op)
    if op.reduction_loops or earlier is None or why_not_for_a_launch(op):
        return rewriter.skip("it is not an elementwise nest that follows a launch")
    is_by_rows = any(isinstance(inner, gpu.AllReduce) for inner in earlier.walk())
    written = {root_of(x) for x, writes in buffers_used_in(earlier).items() if writes}
    if not is_by_rows or not written.intersection(map(root_of, op.inputs)):
        return rewriter.decline("it reads no result of a workgroup for each row")
    rows, domain = earlier.grid[0], op.static_domain()
    counts = [n for n in range(len(domain) + 1) if product(domain[:n]) == rows]
    if isinstance(rows, Value) and domain[:1] == [DYNAMIC]:
        counts = [1]
    if not counts:
        return rewriter.decline("its first loops do not count those rows")
    if (length := product(domain[counts[0] :])) > MAX_STEPS * earlier.threads or (
        length < 0 and rows == 1
    ):
        return rewriter.decline("its rows may be too long for one workgroup each")
    sizes = domain_of(op, rewriter)
    outer, inner = sizes[: counts[0]], sizes[counts[0] :]
    count = math.prod(inner)
    with build.launch([math.prod(outer)], [earlier.threads]) as ((block,), (thread,)):
        row = build.unravel(block, outer)
        with build.each(thread, count, earlier.threads) as k:
            run_one_position(op, sizes, row + build.unravel(k, inner), [None] * len(op.outputs))
    rewriter.erase(op)


@pattern(gpu.Launch)
def merge_with_previous(op: gpu.Launch, rewriter: Rewriter) -> None:
    """Join two launches of one grid, if each workgroup keeps to its own row of what they share.

        launch { top[b] = max(x[b, :]) }
        launch { e[b, :] = exp(x[b, :] - top[b]) }
    becomes
        launch { top[b] = max(x[b, :]);  barrier;  e[b, :] = exp(x[b, :] - top[b]) }
    """
    if (first := _launch_before(op)) is None:
        return rewriter.skip("no launch comes just before it")
    if op.grid[1:] != [1, 1] or not all(map(is_same_index, first.sizes, op.sizes)):
        return rewriter.decline("the launch before it has another grid")
    if reason := _why_not_independent(first, op):
        return rewriter.decline(reason)
    with rewriter.region(x.type for x in op.body.arguments) as region:
        for new, old in zip(region.block.arguments, op.body.arguments, strict=True):
            new.name = old.name
        rewriter.inline(first.body, region.block.arguments)
        build.barrier()
        rewriter.inline(op.body, region.block.arguments)
        gpu.End.make()
    op.remake(regions=[region])
    rewriter.erase(first)
    rewriter.erase(op)


def _launch_before(op: Operation) -> gpu.Launch | None:
    """Ops that touch no element may stand between."""
    idle = memref.Alloc, memref.Dim, Elementwise, cf.Assert
    earlier = op.previous
    while earlier and (
        isinstance(earlier, idle) or any(root_of(x) is not x for x in earlier.results)
    ):
        earlier = earlier.previous
    return earlier if isinstance(earlier, gpu.Launch) else None


def _why_not_independent(first: gpu.Launch, second: gpu.Launch) -> str | None:
    used = {launch: buffers_used_in(launch) for launch in (first, second)}
    roots = [set(map(root_of, each)) for each in used.values()]
    written = {root_of(x) for each in used.values() for x, writes in each.items() if writes}
    is_new = all(isinstance(x.op, memref.Alloc) for x in written)
    if not is_new or not all(map(_is_known, roots[0] | roots[1])):
        return "two of their buffers may be the same one"
    if (count := len(roots[0] | roots[1])) > MAX_BUFFERS:
        return f"together they use {count} buffers, and a device may allow only {MAX_BUFFERS}"
    for launch, views in used.items():
        for view in (x for x in views if root_of(x) in written & roots[0] & roots[1]):
            users = [user for user in view.users if launch in user.ancestors()]
            if not _is_whole(view) or not all(_stays_in_row(x, view, launch) for x in users):
                return f"a workgroup may need another's part of the {view.type}"
    return None


def _is_known(root: Value) -> bool:
    owner = root.op or (root.block and root.block.parent_op)
    return isinstance(owner, memref.Alloc | memref.GetGlobal | Function)


def _is_whole(view: Value) -> bool:
    if view.op is None or root_of(view) is view:
        return True
    return not isinstance(view.op, memref.Subview) and _is_whole(view.op.operands[0])


def _stays_in_row(access: Operation, view: Value, launch: gpu.Launch) -> bool:
    """Cut the buffer into as many equal parts as there are workgroups. Is it in its own part?"""
    if not isinstance(access, memref.Load | memref.Store):
        return isinstance(access, memref.Dim)
    rows, block, shape = launch.grid[0], launch.block_ids[0], view.type.shape
    if not isinstance(rows, int):
        size: Index | None = known_size(view, 0) if shape else None
        return size is not None and is_same_index(size, rows) and access.indices[0] is block
    counts = [n for n in range(len(shape) + 1) if product(shape[:n]) == rows]
    numbers = np.zeros(rows, int)
    for index, size in zip(access.indices[: min(counts, default=0)], shape, strict=False):
        if (each := _for_each_workgroup(index, block, rows)) is None:
            return False
        numbers = numbers * size + each
    return bool(counts) and bool((numbers == np.arange(rows)).all())


def _for_each_workgroup(index: Value, block: Value, count: int) -> Array | None:
    """An index's value in each workgroup, if it depends on nothing else."""
    if index is block:
        return np.arange(count)
    if not isinstance(index.op, Elementwise):
        return constant_value(index)
    operands: Sequence[Array | None] = [
        _for_each_workgroup(x, block, count) for x in index.op.operands
    ]
    known = [x for x in operands if x is not None]
    return np.asarray(index.op.compute(*known)) if len(known) == len(operands) else None


@define_pass("merge-launches")
def merge_launches() -> list[Pattern]:
    """Make one launch of a row reduction and the ops around it that keep to the same rows."""
    return [follow_the_rows, merge_with_previous]
