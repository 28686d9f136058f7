"""The named ops of `linalg`, as the `linalg.generic` that each stands for."""

import operator
from collections.abc import Callable

from workbench import build
from workbench.dialects import bufferization
from workbench.dialects.extras.linalg import Softmax, WithBody
from workbench.dialects.linalg import Generic
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.matmul import FormulaNest
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.ir import AffineMap, Value
from workbench.rewrite import Rewriter, define_pass, pattern
from workbench.rewrite.patterns import Pattern


def generalized(op: LoopNest) -> Generic:
    maps, kinds, body = op.maps, op.loop_kinds(), op.regions[0].clone()
    return Generic.make(
        op.inputs, op.outputs, indexing_maps=maps, iterator_types=kinds, regions=[body]
    )


@pattern(FormulaNest, WithBody)
def generalize(op: LoopNest, rewriter: Rewriter) -> None:
    """Write out the maps and the body that the op's name stands for.

        linalg.matmul ins(%a, %b) outs(%c)
    becomes
        linalg.generic { c[i, j] += a[i, k] * b[k, j] }
    """
    rewriter.replace(op, generalized(op).results)


@pattern(Softmax)
def softmax_to_generics(op: Softmax, rewriter: Rewriter) -> None:
    """Four loop nests: the maximum, the exponentials, their sum, and the quotients."""
    x, output = (each if op.on_tensors else bufferization.ToTensor.of(each) for each in op.operands)
    rank = x.type.rank
    others = [axis for axis in range(rank) if axis != op.dimension]
    whole, row = AffineMap.identity(rank), AffineMap.picking(rank, others)

    def folded(data: Value, kind: CombiningKind) -> Value:
        start = kind.fill_neutral(build.empty_tensor(build.sizes_of(x, others), x.type.element))
        return build.generic([data], [start], [whole, row], lambda a, b: [kind(b, a)])[0]

    def by_row(data: Value, each: Value, formula: Callable[[Value, Value], Value]) -> Value:
        maps = [whole, row, whole]
        return build.generic([data, each], [output], maps, lambda a, b, _: [formula(a, b)])[0]

    weights = by_row(x, folded(x, KINDS["maxnumf"]), lambda a, top: build.exp(a - top))
    result = by_row(weights, folded(weights, KINDS["add"]), operator.truediv)
    if op.on_tensors:
        return rewriter.replace(op, result)
    bufferization.Materialize.make(result, op.outputs[0], writable=True)
    rewriter.erase(op)


@pattern(LoopNest)
def index_outputs_by_loops(op: LoopNest, rewriter: Rewriter) -> None:
    """Give each output an axis for each parallel loop, and no other, as our passes expect.

        linalg.generic outs(%y : 1x1) with the map (d0, d1) -> (0, 0)
    becomes
        linalg.generic outs(%y[0, 0]) with the map (d0, d1) -> ()
    """
    count, parallel = len(op.inputs), op.loop_kinds().count("parallel")
    if all(None not in map.picked and len(map.results) == parallel for map in op.maps[count:]):
        return rewriter.skip("its outputs have just the axes of its parallel loops")
    if len({frozenset(map.loops) for map in op.maps[count:]}) > 1:
        return rewriter.decline("its outputs do not all have the same loops")
    maps, parts, boxes = list(op.maps[:count]), [], []
    for output, map in zip(op.outputs, op.maps[count:], strict=True):
        kept = [axis for axis, loop in enumerate(map.picked) if loop is not None]
        offsets = [expr if isinstance(expr, int) else 0 for expr in map.results]
        sizes = [build.size_of(output, a) if a in kept else 1 for a in range(len(offsets))]
        boxes.append((offsets, sizes))
        parts.append(build.take_slice(output, offsets, sizes, None, kept))
        maps.append(AffineMap(map.num_dims, tuple(map.results[axis] for axis in kept)))
    results = build.generic(op.inputs, parts, maps, lambda *xs: build.inline(op.body, xs))
    triples = zip(results, op.outputs, boxes, strict=False)
    rewriter.replace(op, [build.put_slice(part, whole, *box) for part, whole, box in triples])


@define_pass("linalg-generalize-named-ops")
def generalize_named_ops() -> list[Pattern]:
    """Turn each named `linalg` op but `fill` into a `linalg.generic`."""
    return [generalize, softmax_to_generics]
