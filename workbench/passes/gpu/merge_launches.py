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
from workbench.ir.types import DYNAMIC, Type, product
from workbench.passes.shared.launches import domain_of, run_one_position, why_not_for_a_launch
from workbench.passes.shared.workloads import is_same_index
from workbench.rewrite import Pattern, Rewriter, define_pass, pattern

MAX_STEPS = 64  # For one thread of a row.
MAX_SHARED_BYTES = 12 * 1024  # Every device has 16 KiB, and `lower-all-reduce` needs some.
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


@pattern(gpu.Launch)
def keep_in_workgroup(op: gpu.Launch, rewriter: Rewriter) -> None:
    """A buffer that nothing outside needs, and that is used row by row, need not be global.

        %e = memref.alloc : 100 x 1000;  launch { e[b, k] = ...;  barrier;  ... e[b, k] }
    becomes
        launch { %e = 1000 in workgroup memory;  e[k] = ...;  barrier;  ... e[k] }
    """
    rows = op.grid[0]
    if not isinstance(rows, int) or op.grid[1:] != [1, 1] or not gpu.has_barrier(op) or not rows:
        return rewriter.skip("it is not a known number of workgroups that wait at barriers")
    for root in dict.fromkeys(map(root_of, buffers_used_in(op))):
        uses = _uses_of(root) if isinstance(root.op, memref.Alloc) and root.type.is_static else []
        is_own = all(
            op in x.ancestors() and _is_whole(v) and _stays_in_row(x, v, op) for x, v in uses
        )
        room = MAX_SHARED_BYTES - _shared_bytes(op)
        if uses and is_own and 0 < _bytes(root.type) // rows <= room:
            rewriter.move_before(op.body.ops[0])
            shared = build.workgroup_buffer([root.type.size // rows], root.type.element.signless)
            for access, view in uses:
                rewriter.move_before(access)
                _redirect(access, view, shared, rewriter)
    if not rewriter.changed:
        rewriter.decline(
            "each of its buffers is needed outside, is too large, or is shared by rows"
        )


def _uses_of(view: Value) -> list[tuple[Operation, Value]]:
    """Each op that uses the buffer, other than to make a view; and the view that it uses."""
    uses = []
    for user in view.users:
        is_view = len(user.results) == 1 and root_of(user.result) is not user.result
        uses += _uses_of(user.result) if is_view else [(user, view)]
    return uses


def _redirect(access: Operation, view: Value, shared: Value, rewriter: Rewriter) -> None:
    assert isinstance(access, memref.Load | memref.Store)
    shape = view.type.shape
    place: Index = 0
    first = next(n for n in range(len(shape) + 1) if product(shape[n:]) == shared.type.size)
    for index, size in zip(access.indices[first:], shape[first:], strict=True):
        place = place * size + index
    if isinstance(access, memref.Load):
        return rewriter.replace(
            access, build.sign_cast(build.load(shared, [place]), access.type.element)
        )
    build.store(build.signless(access.value), shared, [place])
    rewriter.erase(access)


def _bytes(type: Type) -> int:
    return type.size * max(4, type.dtype.itemsize)


def _shared_bytes(*launches: gpu.Launch) -> int:
    made = (x for op in launches for x in op.walk() if isinstance(x, memref.Alloc))
    return sum(_bytes(x.type) for x in made)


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
    if _shared_bytes(first, second) > MAX_SHARED_BYTES:
        return "together they need more workgroup memory than every device has"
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
        return False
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
    return [follow_the_rows, merge_with_previous, keep_in_workgroup]
