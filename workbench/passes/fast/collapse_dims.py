"""`collapse-dims`: merge loops that only walk through memory together."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.analysis.layout import MAX_LANES
from workbench.analysis.products import ROWS_IN_A_BLOCK
from workbench.dialects import scf, tensor
from workbench.dialects.linalg import Fill, Generic
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import AffineMap, Value, affine, origin_of
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern

_BLOCK_OF_RESULTS = ROWS_IN_A_BLOCK * MAX_LANES


@pattern(Generic, Fill)
def collapse_loops(op: LoopNest, rewriter: Rewriter) -> None:
    """Two loops that every operand has side by side, or not at all, are one longer loop.

    Then only the last tile of the whole array is short, and not the last of every row.

        linalg.generic ins(%x) outs(%y) : tensor<1000x3>
    becomes
        linalg.generic ins(collapse_shape %x) outs(collapse_shape %y) : tensor<3000>
    """
    domain = op.static_domain()
    groups: list[list[int]] = []
    for loop in range(len(domain)):
        if loop and _go_together(op, loop - 1, loop):
            groups[-1].append(loop)
        else:
            groups.append([loop])
    if not op.on_tensors or all(sum(domain[loop] != 1 for loop in group) < 2 for group in groups):
        return rewriter.skip("it has no two loops that all its tensors have side by side")
    if not all(x.type.is_static and x.type.size for x in op.operands):
        return rewriter.decline("some of its sizes are 0, or are not known")
    if isinstance(op.parent_op, scf.For) and math.prod(domain) <= _BLOCK_OF_RESULTS:
        return rewriter.decline("it is a tile that fits in registers")
    if op.index_ops:
        return rewriter.decline("its body uses the index of a loop")
    if any(isinstance(origin_of(x).op, tensor.ExtractSlice) for x in op.operands):
        return rewriter.decline("it works on a slice, whose rows may lie apart in memory")

    new_loops = [affine.Dim(number) for number, group in enumerate(groups) for _ in group]
    inner = {loop for group in groups for loop in group[1:]}
    operands, maps, regroupings = [], [], []
    for x, map_ in zip(op.operands, op.maps, strict=True):
        firsts = [axis for axis, loop in enumerate(map_.picked) if loop not in inner]
        axes = [range(*ends) for ends in zip(firsts, [*firsts[1:], x.type.rank], strict=False)]
        exprs = tuple(affine.compose(map_.results[axis], new_loops) for axis in firsts)
        operands.append(_collapsed(x, axes))
        maps.append(AffineMap(len(groups), exprs))
        regroupings.append(axes)
    count = len(op.inputs)
    if isinstance(op, Fill):
        results: Sequence[Value] = [build.fill(*operands)]
    else:
        inputs, outputs = operands[:count], operands[count:]
        results = build.generic(inputs, outputs, maps, lambda *xs: rewriter.inline(op.body, xs))
    restored = zip(results, op.results, regroupings[count:], strict=True)
    rewriter.replace(op, [_expanded(*each) for each in restored])


def _go_together(op: LoopNest, outer: int, inner: int) -> bool:
    if op.loop_kinds()[outer] != op.loop_kinds()[inner]:
        return False
    for map in op.maps:
        axes = [a for a, expr in enumerate(map.results) if affine.dims_in(expr) & {outer, inner}]
        if axes and (len(axes) != 2 or map.picked[axes[0] : axes[0] + 2] != [outer, inner]):
            return False
    return True


def _collapsed(x: Value, axes: Sequence[range]) -> Value:
    if len(axes) == x.type.rank:
        return x
    type = x.type.with_shape([math.prod(x.type.shape[axis] for axis in group) for group in axes])
    if isinstance(x.op, tensor.Empty):
        return tensor.Empty.of([], type=type)
    if isinstance(x.op, tensor.ExpandShape) and x.op.source.type == type:
        return x.op.source
    return build.collapse(x, axes)


def _expanded(x: Value, like: Value, axes: Sequence[range]) -> Value:
    if x.type == like.type:
        return x
    return tensor.ExpandShape.of(x, like.type.shape, type=like.type, reassociation=axes)


@define_pass("collapse-dims")
def collapse_dims() -> list[Phase]:
    """Merge neighbouring loops into one, so that short rows still fill whole vectors."""
    return [once(collapse_loops)]
