"""What the passes that make launches share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from workbench import build
from workbench.dialects import gpu, linalg, memref
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.tiling import Tileable
from workbench.ir import Error, Index, Operation, ScalarType, Value
from workbench.rewrite import Rewriter

WORKGROUP_SIZE = 256  # Every device allows so many threads.


def check_workgroup_size(size: int) -> None:
    if not 0 < size <= gpu.MAX_THREADS or size.bit_count() != 1:
        raise Error(f"workgroup-size must be a power of two up to {gpu.MAX_THREADS}, not {size}")


def threads_for(count: Index, most: int) -> int:
    """The size of a workgroup with work for `count` threads: a power of two, and no larger."""
    return min(most, 1 << max(0, count - 1).bit_length()) if isinstance(count, int) else most


@contextmanager
def thread_for_each(sizes: Sequence[Index], workgroup_size: int) -> Iterator[list[Index]]:
    """A launch with a thread for each position. Neighbouring threads get neighbouring elements."""
    count: Index = math.prod(sizes)
    size = threads_for(count, workgroup_size)
    with build.launch([build.ceil_divide(count, size)], [size]) as ((block,), (thread,)):
        number = block * size + thread
        if isinstance(count, int) and count % size == 0:
            yield build.unravel(number, sizes)
            return
        with build.when(number < count):  # The last workgroup has threads to spare.
            yield build.unravel(number, sizes)


def why_not_for_a_launch(op: Operation) -> str | None:
    if op.results:
        return "it works on tensors; bufferize it first"
    if any(isinstance(x, gpu.Launch | Tileable | InParallel) for x in list(op.ancestors())[1:]):
        return "it is part of one thread's work already"
    return None


def domain_of(op: LoopNest, rewriter: Rewriter) -> list[Index]:
    """`iteration_domain`, by the outputs where possible: passes made those, with known sizes."""
    sizes = op.iteration_domain(rewriter)
    for axis, loop in enumerate(op.maps[-1].picked):
        output = op.outputs[-1]
        if loop is not None and isinstance(output.op, memref.Alloc):
            sizes[loop] = (
                sizes[loop] if isinstance(sizes[loop], int) else build.size_of(output, axis)
            )
    return sizes


def take_fills(op: LoopNest, rewriter: Rewriter) -> list[Value | None]:
    """For each output, the scalar of a fill just before. The fill goes: it would cost a launch."""
    starts: dict[Value, Value] = {}
    earlier = op.previous
    while earlier and (isinstance(earlier, linalg.Fill) or earlier.name == "memref.alloc"):
        fill, earlier = earlier, earlier.previous
        if isinstance(fill, linalg.Fill):
            scalar, output = fill.operands
            if output not in op.outputs or output in (*op.inputs, *starts) or not _covers(op):
                break
            starts[output] = scalar
            rewriter.erase(fill)
    return [starts.get(output) for output in op.outputs]


def _covers(op: LoopNest) -> bool:
    return all(None not in map.picked for map in op.maps[len(op.inputs) :])


def run_one_position(
    op: LoopNest, sizes: Sequence[Index], position: Sequence[Index], starts: Sequence[Value | None]
) -> None:
    """One thread's part of a nest: all the work at one `position` of its parallel loops."""
    count, reduced = len(op.inputs), op.reduction_loops

    def counters(steps: Sequence[Index]) -> list[Index]:
        sources = {True: iter(steps), False: iter(position)}
        return [next(sources[loop in reduced]) for loop in range(len(sizes))]

    def read(i: int, at: Sequence[Index]) -> Value:
        x, is_needed = op.operands[i], op.body.arguments[i].uses or (i >= count and reduced)
        if isinstance(x.type, ScalarType) or not is_needed:
            return x
        return build.load(x, build.apply_map(op.maps[i], at))

    here = counters([0] * len(reduced))
    firsts = [start or read(i, here) for i, start in enumerate(starts, count)]
    with build.loops([sizes[loop] for loop in reduced], carrying=firsts) as loop:
        at = counters(loop.position)
        elements = [*(read(i, at) for i in range(count)), *loop.carried]
        loop.next(*op.inline_body(elements, at.__getitem__))
    for total, output, map in zip(loop.results, op.outputs, op.maps[count:], strict=True):
        build.store(total, output, build.apply_map(map, here))
