"""`select_and_scatter`: a reduction that selects, and then a loop that scatters."""

import math

from workbench import build
from workbench.dialects.stablehlo.select_and_scatter import SelectAndScatter
from workbench.ir import I1, INDEX, AffineMap, Index, Value, affine
from workbench.passes.shared.padding import pad
from workbench.passes.shared.scalars import inline_on_scalars
from workbench.rewrite import Rewriter, pattern

_NOWHERE = -1


@pattern(SelectAndScatter)
def select_and_scatter_to_loops(op: SelectAndScatter, rewriter: Rewriter) -> None:
    """Find the place that each window selects, and then update those places one after another.

    The windows select independently, but two may select one place, so the updates are in order.

        %places = linalg.generic ins(%padded) { keep the better element, and its position }
        scf.for each window i { %result[%places[i]] = scatter(%result[%places[i]], %source[i]) }
    """
    sizes, own = build.sizes_of(op.operand), op.operand.type.element
    count = math.prod(build.sizes_of(op.source))
    places = build.regroup(_selected_places(op), [count])
    values = build.regroup(build.signless(op.source), [count])
    start = build.convert(build.element_of(op.init_value), op.type.element, own)
    with build.loop(0, count, carrying=[build.filled(start, [math.prod(sizes)])]) as loop:
        (flat,), place = loop.carried, build.element_of(places, [loop.counter])
        with build.when(place.differs(_NOWHERE)) as branch:
            value = build.convert(build.element_of(values, [loop.counter]), op.type.element, own)
            (total,) = inline_on_scalars(op.scatter, [build.load(flat, [place]), value])
            branch.gives(build.store(total, flat, [place]))
            branch.otherwise(flat)
        loop.next(*branch.results)
    rewriter.replace_casting(op, build.regroup(loop.results[0], sizes))


def _selected_places(op: SelectAndScatter) -> Value:
    """For each window, the row-major position of the element that it selects."""
    windows, rank = op.windows, op.type.rank
    sizes, counts = build.sizes_of(op.operand), build.sizes_of(op.source)
    filler = build.element_of(op.init_value)
    moves = [affine.linear({axis: w.stride, rank + axis: 1}) for axis, w in enumerate(windows)]

    def body(candidate: Value, _: Value, best: Value, best_place: Value) -> list[Value]:
        loops = [build.loop_index(loop) for loop in range(2 * rank)]
        place: Index = 0
        tests = []
        padded_position = build.apply_map(AffineMap(2 * rank, tuple(moves)), loops)
        for padded_index, window, size in zip(padded_position, windows, sizes, strict=True):
            index = padded_index - window.low
            place = place * size + index
            if window.adds_elements:
                tests.append(build.is_within(index, size))  # Unsigned, so also >= 0.
        (keeps,) = inline_on_scalars(op.select, [best, candidate])
        is_better = best_place.equals(_NOWHERE) | ~keeps
        takes = build.all_of([is_better, *tests])
        return [
            build.select(takes, candidate, best),
            build.select(takes, build.index(place), best_place),
        ]

    window_shaped = build.empty_tensor([w.size for w in windows], I1)  # It bounds the loops.
    inputs = [pad(build.signless(op.operand), filler, windows), window_shaped]
    outputs = [build.filled(filler, counts), build.filled(build.constant(_NOWHERE, INDEX), counts)]
    maps = [AffineMap(2 * rank, tuple(moves)), AffineMap.picking(2 * rank, range(rank, 2 * rank))]
    maps += [AffineMap.picking(2 * rank, range(rank))] * 2
    return build.generic(inputs, outputs, maps, body)[1]
