"""The steps that reshape one loop nest: its order, its reduction, and its lanes."""

import itertools
import math
from collections.abc import Sequence

from workbench import build
from workbench.analysis.layout import memory_order, why_body_is_scalar
from workbench.dialects import cf, scf, tensor
from workbench.dialects.extras import linalg as named
from workbench.dialects.linalg import Generic
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.tiling import Box
from workbench.dialects.transform import steps
from workbench.ir import AffineMap, Error, Region, Value, affine, counted, types_of
from workbench.ir.known import Index, static_sizes
from workbench.ir.types import DYNAMIC, product
from workbench.limits import MAX_VECTOR_LANES
from workbench.passes.extras.named_ops import generalized
from workbench.passes.tile.lanes import combine_partial_results, neutral_tensors
from workbench.passes.tile.loops import loops_over_tiles
from workbench.passes.vectorize.building import Vectorizer
from workbench.passes.vectorize.tiles import longest, why_not_lanes
from workbench.rewrite import Rewriter
from workbench.schedule.handles import Handles, Ops, collecting, each_op
from workbench.schedule.tiling import cuts_of, require_order


def _makers(values: Sequence[Value]) -> Ops:
    return list(dict.fromkeys(value.op for value in values if value.op))


@each_op(steps.Generalize, LoopNest, "a linalg op")
def generalize(
    _: steps.Generalize, op: LoopNest, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Write out the maps and the body that the op's name stands for."""
    if isinstance(op, Generic):
        return [[op]]
    generic = generalized(op)
    rewriter.replace(op, generic.results)
    return [[generic]]


def _renumbered(op: LoopNest, new: Sequence[int]) -> Region:
    """The op's body, for a nest in which its loop `n` is loop `new[n]`."""

    def body(*elements: Value) -> list[Value]:
        return op.inline_body(elements, lambda loop: build.loop_index(new[loop]))

    return build.region_of(types_of(op.body.arguments), body, type(op.body.terminator))


def _in_terms_of(map: AffineMap, loops: Sequence[int], count: int) -> AffineMap:
    dims = [affine.Dim(loop) for loop in loops]
    return AffineMap(count, tuple(affine.compose(expr, dims) for expr in map.results))


@each_op(steps.Interchange, Generic, "a linalg.generic, which `generalize` makes")
def interchange(
    change: steps.Interchange, op: Generic, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Reorder the loops: the new loop `i` is the old loop `order[i]`."""
    order, kinds = change.order, op.loop_kinds()
    if sorted(order) != list(range(len(kinds))):
        raise Error(f"{list(order)} is no reordering of {counted(len(kinds), 'loop')}")
    require_order(op, [n for n in order if kinds[n] == "reduction" and n in op.moving_loops])
    new = [order.index(loop) for loop in range(len(order))]
    changed = op.remake(
        indexing_maps=[_in_terms_of(map, new, len(new)) for map in op.maps],
        iterator_types=[kinds[loop] for loop in order],
        regions=[_renumbered(op, new)],
    )
    rewriter.replace(op, changed.results)
    return [[changed]]


def _require_partial_results(op: LoopNest) -> None:
    if not op.on_tensors or not op.reduction_loops:
        raise Error(f"the {op.name} is not a reduction on tensors")
    if not op.accumulations():
        raise Error(f"the combiner of the {op.name} is not one that is known to be commutative")
    if any(map != op.maps[-1] or None in map.picked for map in op.maps[len(op.inputs) :]):
        raise Error(f"the results of the {op.name} do not all have the same axes")


@each_op(steps.SplitReduction, LoopNest, "a linalg op")
def split_reduction(
    split: steps.SplitReduction, op: LoopNest, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Reshape the reduced axis into two, reduce one of them, and then the other.

        out += sum(x[0:64]), split_factor = 4
    becomes
        parts[p] = sum(x.reshape(4, 16)[p, :])
        out += sum(parts)
    """
    _require_partial_results(op)
    (loop, *others), count, factor = op.reduction_loops, len(op.loop_kinds()), split.split_factor
    size, axis = op.static_domain()[loop], split.insert_split_dimension
    if others or op.index_ops or any(loop in m.loops and None in m.picked for m in op.maps):
        raise Error(f"the {op.name} must have one reduction loop, which only indexes its inputs")
    if factor < 2 or size == DYNAMIC or size % factor or not 0 <= axis <= op.type.rank:
        length = "?" if size == DYNAMIC else size
        raise Error(f"{length} elements cannot be split into {factor} parts on axis {axis}")
    part = loop + 1 if split.inner_parallel else axis  # The number of the new loop.
    new = [n + (n >= part) for n in range(count)]
    pair = [(part, factor), (new[loop], size // factor)][:: -1 if split.inner_parallel else 1]
    inputs, maps = [], []
    for x, map in zip(op.inputs, op.maps, strict=False):
        if loop in map.loops:
            axes = list(zip(map.picked, build.sizes_of(x), strict=True))
            groups = [pair if n == loop else [(new[n or 0], length)] for n, length in axes]
            inputs.append(_expanded(x, [[length for _, length in group] for group in groups]))
            maps.append(AffineMap.picking(count + 1, (n for group in groups for n, _ in group)))
        else:
            inputs.append(x)
            maps.append(_in_terms_of(map, new, count + 1))
    kept, sizes = [new[n or 0] for n in op.maps[-1].picked], build.sizes_of(op.outputs[0])
    kept.insert(axis, part)
    sizes.insert(axis, factor)
    blanks = [build.empty_tensor(sizes, x.type.element) for x in op.outputs]
    starts = neutral_tensors(op, blanks)
    maps += [AffineMap.picking(count + 1, kept)] * len(starts)
    partials = build.generic(inputs, starts, maps, lambda *xs: build.inline(op.body, xs))
    results = _combined(op, partials, [axis])
    rewriter.replace(op, results)
    return [_makers(values) for values in (blanks, starts, partials, results)]


def _expanded(x: Value, groups: Sequence[Sequence[Index]]) -> Value:
    sizes, axes = [size for group in groups for size in group], itertools.count()
    numbers = [[next(axes) for _ in group] for group in groups]
    x = build.cast(x, x.type.with_shape(product(static_sizes(group)) for group in groups))
    return tensor.ExpandShape.of(
        x, sizes, type=x.type.with_shape(static_sizes(sizes)), reassociation=numbers
    )


def _combined(op: LoopNest, partials: Sequence[Value], axes: Sequence[int]) -> Sequence[Value]:
    rank = partials[0].type.rank
    rest = AffineMap.picking(rank, (axis for axis in range(rank) if axis not in axes))
    maps = [map for map in (AffineMap.identity(rank), rest) for _ in partials]
    return combine_partial_results(op, partials, maps)


@each_op(steps.TileReduction, LoopNest, "a linalg op")
def tile_reduction_using_for(
    tiling: steps.TileReduction, op: LoopNest, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Keep a partial result for each position in a tile, and combine those only at the end.

        out += sum(x[0:100]), tile_sizes = [8]
    becomes
        for j in range(0, 100, 8):  lanes += x[j : j + 8]
        out += sum(lanes)
    """
    _require_partial_results(op)
    cuts, count, rank = cuts_of(op, tiling.sizes), len(op.inputs), op.type.rank
    if not cuts or not set(cuts) <= set(op.reduction_loops):
        raise Error(f"it cuts the loops {list(cuts)}, but only {op.reduction_loops} are reductions")
    domain, loops = op.iteration_domain(rewriter), [*(n or 0 for n in op.maps[-1].picked), *cuts]
    sizes = [cuts.get(loop, domain[loop]) for loop in loops]
    starts = neutral_tensors(op, [build.empty_tensor(sizes, x.type.element) for x in op.outputs])
    maps = [*op.maps[:count], *[AffineMap.picking(len(domain), loops)] * len(starts)]

    def one_tile(partials: Sequence[Value], tile: Box) -> Sequence[Value]:
        box = [0] * len(loops), [tile[1][loop] for loop in loops]
        inputs = [op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs)]
        parts = Generic.make(
            inputs,
            [build.take_slice(x, *box) for x in partials],
            indexing_maps=maps,
            iterator_types=["parallel" if n in loops else "reduction" for n in range(len(domain))],
            regions=op.tile_regions(rewriter, tile),
        ).results
        return [build.put_slice(*pair, *box) for pair in zip(parts, partials, strict=True)]

    with collecting(rewriter) as made:
        partials = loops_over_tiles(domain, cuts, False, starts, one_tile)
    axes = range(rank, len(loops))
    (generic,) = _makers(_combined(op, partials, axes))
    last = named.Reduce.make(
        partials, op.outputs, dimensions=axes, regions=[generic.regions[0].clone()]
    )
    rewriter.replace(op, last.results)
    firsts = ([x for x in made if isinstance(x, kind)][:1] for kind in (Generic, scf.For))
    return [*([fill] for fill in _makers(starts)), next(firsts), [last], next(firsts)]


def vector_sizes(op: LoopNest) -> list[float]:
    """The fewest lanes that hold each loop."""
    return [max(1, longest(op, loop)) for loop in range(len(op.loop_kinds()))]


@each_op(steps.Vectorize, LoopNest, "a linalg op")
def vectorize(
    lanes_for: steps.Vectorize, op: LoopNest, rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Read each operand into a vector, run the body on the vectors, and write the result.

    Where a loop may be shorter than its lanes, a mask keeps the spare ones out.
    """
    needed, domain = vector_sizes(op), op.static_domain()
    sizes = lanes_for.sizes or needed
    if math.inf in sizes:
        raise Error(f"loop d{sizes.index(math.inf)} has no bound; tile it, or give `vector_sizes`")
    if len(sizes) != len(domain) or any(
        n < max(1, size) for n, size in zip(sizes, domain, strict=True)
    ):
        shape = "x".join("?" if n == DYNAMIC else str(n) for n in domain)
        raise Error(f"the lanes {list(sizes)} do not hold the {shape} iterations of the {op.name}")
    loops = memory_order(op, op.moving_loops) or range(len(domain))[-1:]
    lanes = {loop: int(sizes[loop]) for loop in loops}
    if not lanes or 0 in domain:
        return []
    if reason := why_body_is_scalar(op) or why_not_lanes(op, lanes, MAX_VECTOR_LANES):
        raise Error(reason)
    for loop in (loop for loop in lanes if needed[loop] > lanes[loop]):
        fits = build.compare("LE", op.iteration_domain(rewriter)[loop], lanes[loop])
        cause = f"{lanes_for.name} gave loop d{loop} too few lanes: it has %d iterations, not %d"
        cf.Assert.make(fits, msg=cause, shows_numbers=True)
    rewriter.replace(op, Vectorizer(rewriter, op, lanes).build())
    return []


PATTERNS = [generalize, interchange, split_reduction, tile_reduction_using_for, vectorize]
