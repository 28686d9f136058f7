"""Ops that stand for loops, written out."""

import functools

from workbench import build
from workbench.dialects.affine import MapOp
from workbench.dialects.flow import Dispatch, Executable
from workbench.dialects.func import Call, Function
from workbench.dialects.linalg_ext.sort import Sort
from workbench.dialects.memref import Copy
from workbench.dialects.tiling import Tileable
from workbench.ir import Module
from workbench.passes.shared.workloads import assert_workload
from workbench.rewrite import Rewriter, pattern


@pattern(Dispatch)
def inline_dispatch(op: Dispatch, rewriter: Rewriter) -> None:
    """On a CPU, a dispatch is a call. Put the entry's body in its place.

    Its loops cover the result. If the workload may be something else, a `cf.assert` checks it.
    """
    entry = op.entry
    if not isinstance(entry, Function) or not entry.has_body:
        return rewriter.decline("its entry has no body yet; hlo-to-linalg writes one")
    if any(isinstance(inner, Call | Dispatch) for inner in entry.walk()):
        return rewriter.decline("its entry makes calls of its own; inline those first")
    assert_workload(op, [build.sizes_of(out) for out in op.outputs])
    rewriter.inline(entry.body, op.buffers)
    rewriter.erase(op)


@pattern(Module)
def erase_executables(op: Module, rewriter: Rewriter) -> None:
    """Erase the executables that nothing dispatches any more."""
    used = {inner.entry.parent_op for inner in op.walk() if isinstance(inner, Dispatch)}
    unused = [inner for inner in op.body.ops if isinstance(inner, Executable) and inner not in used]
    if not unused:
        return rewriter.skip("no executable is unused")
    for executable in unused:
        rewriter.erase(executable)


@pattern(Tileable)
def op_to_loops(op: Tileable, rewriter: Rewriter) -> None:
    """Write an op out as `scf.for` loops around loads, scalar arithmetic and stores."""
    if op.on_tensors:
        return rewriter.decline("it works on tensors; bufferize it first")
    op.scalar_implementation(rewriter)
    rewriter.erase(op)


@pattern(Sort)
def sort_by_bubbling(op: Sort, rewriter: Rewriter) -> None:
    """Ask for a bubble sort. With a strict comparator, it does not keep equal elements in order."""
    rewriter.set_attribute(op, "algorithm", "bubble")


@pattern(Copy)
def copy_to_loops(op: Copy, rewriter: Rewriter) -> None:
    """A copy is a loop nest around one load and one store."""
    sizes = map(build.maximum, build.sizes_of(op.source), build.sizes_of(op.target))
    with build.nest(list(sizes)) as position:
        build.store(build.load(op.source, position), op.target, position)
    rewriter.erase(op)


@pattern(MapOp)
def affine_to_arith(op: MapOp, rewriter: Rewriter) -> None:
    """Spell out an affine map as arithmetic on indices."""
    count = op.map.num_dims
    results = map(build.index, build.apply_map(op.map, op.operands[:count], op.operands[count:]))
    rewriter.replace(
        op, functools.reduce(functools.partial(rewriter.value, op.combining_op), results)
    )
