"""Slices and padding whose numbers are computed."""

from __future__ import annotations

import functools

from workbench.dialects import indexing, scf
from workbench.dialects.builtin import signless
from workbench.dialects.stablehlo.dynamic_slicing import DynamicPad, RealDynamicSlice
from workbench.ir import I1, Builder, Index, Value
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import element_of, generate, index_in, replace_casting
from workbench.rewrite import Rewriter, pattern


def _indices(b: Builder, numbers: Value) -> list[Index]:
    return [index_in(b, numbers, [axis]) for axis in range(numbers.type.size)]


@pattern(RealDynamicSlice)
def real_dynamic_slice_to_extract_slice(op: RealDynamicSlice, rewriter: Rewriter) -> None:
    """Work out how many elements lie between each start and limit, and take that box."""
    b = rewriter
    starts, limits, strides = (_indices(b, numbers) for numbers in op.operands[1:])
    sizes = [
        indexing.ceil_divide(b, indexing.subtract(b, limit, start), stride)
        for start, limit, stride in zip(starts, limits, strides, strict=True)
    ]
    box = indexing.take_slice(b, signless(b, op.operand), starts, sizes, strides)
    replace_casting(b, op, [box])


@pattern(DynamicPad)
def dynamic_pad_to_generic(op: DynamicPad, rewriter: Rewriter) -> None:
    """Each element of the result works out whether an element of the operand lands on it."""
    b, s = rewriter, Scalars(rewriter)
    lows, highs, gaps = (_indices(b, numbers) for numbers in op.operands[2:])
    filler, steps = element_of(b, op.padding_value), [indexing.add(b, gap, 1) for gap in gaps]
    spans = [
        indexing.maximum(b, indexing.subtract(b, indexing.multiply(b, size, step), gap), 0)
        for size, step, gap in zip(indexing.sizes_of(b, op.operand), steps, gaps, strict=True)
    ]

    def element(position: list[Value]) -> Value:
        place, tests = [], []
        for index, low, step, span in zip(position, lows, steps, spans, strict=True):
            spread = indexing.subtract(b, index, low)
            place.append(indexing.floor_divide(b, spread, step))
            tests.append(indexing.compare(b, "ult", spread, span))  # Unsigned, so also >= 0.
            tests.append(indexing.compare(b, "eq", indexing.remainder(b, spread, step), 0))
        lands = functools.reduce(s.andi, tests or [b.constant(True, I1)])
        return scf.branch(b, lands, lambda: [element_of(b, op.operand, place)], lambda: [filler])[0]

    sizes = [
        indexing.maximum(b, indexing.add(b, span, indexing.add(b, low, high)), 0)
        for span, low, high in zip(spans, lows, highs, strict=True)
    ]
    replace_casting(b, op, [generate(b, sizes, op.type.element, element)])


PATTERNS = [real_dynamic_slice_to_extract_slice, dynamic_pad_to_generic]
