"""`fuse-into-launches`: a thread computes the elements that it reads, which never go to memory."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.dialects import tensor
from workbench.dialects.gpu import launch_around
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import Index, ScalarType, Value
from workbench.rewrite import Pattern, Rewriter, define_pass, pattern

_RESHAPES = tensor.CollapseShape, tensor.ExpandShape, tensor.Cast


@pattern(tensor.Extract)
def compute_where_read(op: tensor.Extract, rewriter: Rewriter) -> None:
    """Put the body of an elementwise nest in the place of each read of its result.

        %t = linalg.generic { t[i, j] = x[i, j] * x[i, j] }
        gpu.launch { ... t[b, k] ... }
    becomes
        gpu.launch { ... x[b, k] * x[b, k] ... }
    """
    if (launch := launch_around(op)) is None:
        return rewriter.skip("it is not inside a launch")
    chain = [op.source]
    while isinstance(reshape := chain[-1].op, _RESHAPES):
        chain.append(reshape.operands[0])
    made, reads = chain[-1], op.source.users
    if not isinstance(nest := made.op, LoopNest) or nest.reduction_loops or nest.has_effects:
        return rewriter.skip("its tensor is not made by an elementwise nest")
    is_shared = any(len(x.users) > 1 for x in chain[1:]) or len(nest.results) > 1
    if is_shared or not all(type(x) is type(op) and launch_around(x) is launch for x in reads):
        return rewriter.decline(f"the {made.type} is needed elsewhere too")
    if len(chain) > 1 and not (made.type.is_static and op.source.type.is_static):
        return rewriter.decline("it is read through a reshape with sizes that are not known")
    if None in nest.maps[-1].picked or any(inner.regions for inner in nest.body.ops):
        return rewriter.decline("the nest's body has loops, or it makes only part of the tensor")
    for read in reads:
        rewriter.move_before(read)
        position = _same_element(read.operands[1:], op.source.type.shape, made.type.shape)
        rewriter.replace(read, _element(nest, position))


def _element(nest: LoopNest, position: Sequence[Index]) -> Value:
    by_loop = dict(zip(nest.maps[-1].picked, position, strict=True))
    counters = [by_loop.get(loop, 0) for loop in range(len(nest.loop_kinds()))]
    elements = [
        build.load(x, build.apply_map(map, counters))
        if argument.uses and not isinstance(x.type, ScalarType)
        else x
        for x, map, argument in zip(nest.operands, nest.maps, nest.body.arguments, strict=True)
    ]
    return nest.inline_body(elements, counters.__getitem__)[0]


def _same_element(
    position: Sequence[Index], shape: Sequence[int], before: Sequence[int]
) -> list[Index]:
    """Where an element was before a reshape. Each run of axes that was regrouped is done alone."""
    if tuple(shape) == tuple(before):
        return list(position)
    found: list[Index] = []
    number: Index = 0
    for axis, (index, size) in enumerate(zip(position, shape, strict=True)):
        number = number * size + (0 if size == 1 else index)
        ends = range(len(found) + 1, len(before) + 1)
        if fitting := [n for n in ends if math.prod(before[:n]) == math.prod(shape[: axis + 1])]:
            found, number = found + build.unravel(number, before[len(found) : fitting[-1]]), 0
    return found + [0] * (len(before) - len(found))


@define_pass("fuse-into-launches")
def fuse_into_launches() -> list[Pattern]:
    """Move each elementwise nest that only one launch reads into that launch."""
    return [compute_where_read]
