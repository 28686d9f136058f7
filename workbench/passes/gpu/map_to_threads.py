"""`map-to-threads`: the plain mapping, with a thread for each part that needs no other."""

import math

from workbench import build
from workbench.analysis.work import work_of
from workbench.dialects import gpu, memref, scf
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.tiling import Tileable
from workbench.ir import Index, MemRefType, Operation, Value, VectorType
from workbench.passes.shared.launches import (
    WORKGROUP_SIZE,
    check_workgroup_size,
    run_one_position,
    take_fills,
    thread_for_each,
    why_not_for_a_launch,
)
from workbench.rewrite import Phase, Rewriter, borrowed, define_pass, once, pattern, repeatedly

SMALLEST_IN_A_LOOP = 64  # Scalar operations.
MAX_PRIVATE_ELEMENTS = 256
_NEED_A_WHOLE_BUFFER = memref.Cast, memref.CollapseShape, memref.ExpandShape, scf.For, scf.While


def _why_not(op: Operation) -> str | None:
    is_known = all(x.type.is_static for x in op.operands)
    work = work_of(op) if isinstance(op, Tileable) else op.operands[0].type.size
    if isinstance(op.parent_op, scf.For) and is_known and work < SMALLEST_IN_A_LOOP:
        return "it is a small step of a loop, which is better off as one kernel"
    return why_not_for_a_launch(op)


@pattern(LoopNest)
def thread_for_each_element(
    op: LoopNest, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE
) -> None:
    """The parallel loops become the grid. Each thread runs the reduction loops, if there are any.

        linalg.generic { y[i, j] = f(x[i, j]) } : 30 x 100
    becomes
        launch 12 workgroups of 256 { n = 256 * workgroup + thread;  if n < 3000 { ... } }
    """
    if reason := _why_not(op):
        return rewriter.decline(reason)
    sizes, starts = op.iteration_domain(rewriter), take_fills(op, rewriter)
    parallel = [n for loop, n in enumerate(sizes) if loop not in op.reduction_loops]
    if 0 not in parallel:
        with thread_for_each(parallel, size) as position:
            run_one_position(op, sizes, position, starts)
    rewriter.erase(op)


@pattern(memref.Copy)
def copy_by_threads(op: memref.Copy, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """Each thread copies one element."""
    if reason := _why_not(op):
        return rewriter.decline(reason)
    sizes = list(map(build.maximum, build.sizes_of(op.source), build.sizes_of(op.target)))
    if 0 not in sizes:
        with thread_for_each(sizes, size) as position:
            build.store(build.load(op.source, position), op.target, position)
    rewriter.erase(op)


@pattern(Tileable)
def thread_for_each_tile(op: Tileable, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """Any op that can be tiled: each thread takes the smallest tile, such as one row of a sort."""
    if reason := why_not_for_a_launch(op) or isinstance(op, LoopNest) and _why_not(op):
        return rewriter.decline(reason)
    sizes, loops = op.iteration_domain(rewriter), op.partitionable_loops()
    counts = [build.ceil_divide(sizes[loop], op.loop_step(loop)) for loop in loops]
    if 0 not in counts:
        with thread_for_each(counts, size) as position:
            offsets: list[Index] = [0] * len(sizes)
            for loop, number in zip(loops, position, strict=True):
                offsets[loop], sizes[loop] = number * op.loop_step(loop), op.loop_step(loop)
            op.tiled_implementation(rewriter, op.outputs, (offsets, sizes))
            tile = rewriter.block.last
            assert isinstance(tile, Tileable)
            tile.scalar_implementation(rewriter)
            tile.destroy()  # It was only a step on the way, and is not in the program yet.
    rewriter.erase(op)


@pattern(InParallel)
def thread_for_each_iteration(
    op: InParallel, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE, vectors: bool = False
) -> None:
    """A parallel loop is a grid already."""
    if reason := why_not_for_a_launch(op):
        return rewriter.decline(reason)
    for inner in (x for child in op.body.ops for x in child.walk()):
        has_vectors = any(isinstance(type, VectorType) for type in inner.result_types)
        if inner.name.startswith(("func.", "gpu.", "vector.print")) or has_vectors > vectors:
            return rewriter.decline(f"it holds a {inner.name}, which a thread cannot run")
    with thread_for_each([op.count], size) as (number,):
        rewriter.inline(op.body, [build.index(number)])
    rewriter.erase(op)


@pattern(InParallel)
def iterations_in_turn(op: InParallel, rewriter: Rewriter) -> None:
    """A parallel loop that is not a grid is an ordinary loop."""
    if op.results:
        return rewriter.decline("it works on tensors; bufferize it first")
    with build.each(0, op.count) as number:
        rewriter.inline(op.body, [number])
    rewriter.erase(op)


@pattern(memref.Alloc)
def scratch_for_each_thread(op: memref.Alloc, rewriter: Rewriter) -> None:
    """A thread cannot allocate. So the host does, for all of them, and each takes its own slice."""
    launch = gpu.launch_around(op)
    if launch is None or (isinstance(op.type, MemRefType) and op.type.in_workgroup):
        return rewriter.skip("it is not one thread's own")
    if isinstance(op, memref.Alloca) and 0 <= op.type.size <= MAX_PRIVATE_ELEMENTS:
        return rewriter.decline("it is small enough for the thread's registers")
    if any(isinstance(n, Value) and _is_made_in(launch, n) for n in op.sizes):
        return rewriter.decline("its size is not known before the launch")
    if any(x.is_terminator or isinstance(x, _NEED_A_WHOLE_BUFFER) for x in op.result.users):
        return rewriter.decline("it is used by an op that needs a whole buffer")
    with rewriter.before_op(launch):
        count = math.prod(launch.grid) * launch.threads
        scratch = build.allocate([count, *op.sizes], op.type.element)
    (x, y, z), (width, height, _) = launch.block_ids, launch.grid
    number = ((z * height + y) * width + x) * launch.threads + launch.thread_number()
    rank = op.type.rank
    own = build.take_slice(scratch, [number, *[0] * rank], [1, *op.sizes], None, range(1, rank + 1))
    for user, position in list(op.result.uses):
        rewriter.set_operand(user, position, own)
    rewriter.erase(op)


def _is_made_in(launch: gpu.Launch, value: Value) -> bool:
    owner = value.block.parent_op if value.block else None
    return owner is not None and launch in owner.ancestors()


@define_pass("map-to-threads")
def map_to_threads(*, workgroup_size: int = WORKGROUP_SIZE, vectors: bool = False) -> list[Phase]:
    """Turn every loop nest that is left into a launch, with a thread for each element.

    With `vectors`, a parallel loop around vectors becomes one too, which only a device can run.
    """
    check_workgroup_size(workgroup_size)
    rules = thread_for_each_element, copy_by_threads, thread_for_each_tile
    sized = [rule.using(size=workgroup_size) for rule in rules]
    in_parallel = thread_for_each_iteration.using(size=workgroup_size, vectors=vectors)
    return [
        repeatedly(*borrowed("lower-to-loops", "inline_dispatch")),
        once(*borrowed("lower-to-loops", "erase_executables")),
        repeatedly(in_parallel, iterations_in_turn),
        repeatedly(*sized, bottom_up=True),  # So a nest comes before the fill that it starts from.
        repeatedly(*borrowed("lower-to-loops", "op_to_loops", "copy_to_loops", "affine_to_arith")),
        once(scratch_for_each_thread),
    ]
