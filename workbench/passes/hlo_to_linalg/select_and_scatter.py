"""`select_and_scatter`: a reduction that selects, and then a loop that scatters."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from workbench.dialects import indexing, linalg, scf
from workbench.dialects.builtin import signless
from workbench.dialects.stablehlo.select_and_scatter import SelectAndScatter
from workbench.ir import I1, INDEX, AffineMap, Builder, Index, Value, affine
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import (
    element_of,
    filled,
    inline_on_scalars,
    replace_casting,
)
from workbench.passes.hlo_to_linalg.scalars import convert
from workbench.passes.hlo_to_linalg.slicing import pad
from workbench.rewrite import Rewriter, pattern

_NOWHERE = -1


@pattern(SelectAndScatter)
def select_and_scatter_to_loops(op: SelectAndScatter, rewriter: Rewriter) -> None:
    """Find the place that each window selects, and then update those places one after another.

    The windows select independently, but two may select one place, so the updates are in order.

        %places = linalg.generic ins(%padded) { keep the better element, and its position }
        scf.for each window i { %result[%places[i]] = scatter(%result[%places[i]], %source[i]) }
    """
    b, s = rewriter, Scalars(rewriter)
    sizes, own = indexing.sizes_of(b, op.operand), op.operand.type.element
    count = indexing.product(b, indexing.sizes_of(b, op.source))
    places = indexing.reshape(b, _selected_places(b, op), [count])
    values = indexing.reshape(b, signless(b, op.source), [count])
    start = convert(s, element_of(b, op.init_value), own, op.type.element)

    def step(window: Value, carried: Sequence[Value]) -> Sequence[Value]:
        place = element_of(b, places, [window])

        def update() -> list[Value]:
            value = convert(s, element_of(b, values, [window]), own, op.type.element)
            (total,) = inline_on_scalars(b, op.scatter, [element_of(b, carried[0], [place]), value])
            return [b.value("tensor.insert", total, carried[0], [place])]

        return scf.branch(b, s.compare("ne", place, _NOWHERE), update, lambda: carried)

    (flat,) = scf.loop(b, (0, count, 1), [filled(b, start, [indexing.product(b, sizes)])], step)
    replace_casting(b, op, [indexing.reshape(b, flat, sizes)])


def _selected_places(b: Builder, op: SelectAndScatter) -> Value:
    """For each window, the row-major position of the element that it selects."""
    s, windows, rank = Scalars(b), op.windows, op.type.rank
    sizes, counts = indexing.sizes_of(b, op.operand), indexing.sizes_of(b, op.source)
    filler = element_of(b, op.init_value)
    moves = [affine.linear({axis: w.stride, rank + axis: 1}) for axis, w in enumerate(windows)]

    def body(candidate: Value, _: Value, best: Value, best_place: Value) -> list[Value]:
        loops = [b.value("linalg.index", dim=loop) for loop in range(2 * rank)]
        place: Index = 0
        tests = []
        padded_position = indexing.apply_map(b, AffineMap(2 * rank, tuple(moves)), loops)
        for padded_index, window, size in zip(padded_position, windows, sizes, strict=True):
            index = indexing.subtract(b, padded_index, window.low)
            place = indexing.add(b, indexing.multiply(b, place, size), index)
            if window.adds_elements:
                tests.append(indexing.compare(b, "ult", index, size))  # Unsigned, so also >= 0.
        (keeps,) = inline_on_scalars(b, op.select, [best, candidate])
        is_better = s.ori(s.compare("eq", best_place, _NOWHERE), s.xori(keeps, True))
        takes = functools.reduce(s.andi, tests, is_better)
        return [s.select(takes, candidate, best), s.select(takes, b.index(place), best_place)]

    window_shaped = indexing.empty_tensor(b, [w.size for w in windows], I1)  # It bounds the loops.
    inputs = [pad(b, signless(b, op.operand), filler, windows), window_shaped]
    outputs = [filled(b, filler, counts), filled(b, b.constant(_NOWHERE, INDEX), counts)]
    maps = [AffineMap(2 * rank, tuple(moves)), AffineMap.picking(2 * rank, range(rank, 2 * rank))]
    maps += [AffineMap.picking(2 * rank, range(rank))] * 2
    return linalg.generic(b, inputs, outputs, maps, body)[1]


PATTERNS = [select_and_scatter_to_loops]
