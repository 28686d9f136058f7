"""Slices and padding whose numbers are computed."""

from workbench import build
from workbench.dialects.stablehlo.dynamic_slicing import DynamicPad, RealDynamicSlice
from workbench.ir import Index, Value
from workbench.rewrite import Rewriter, pattern


def _indices(numbers: Value) -> list[Index]:
    return [build.index_in(numbers, [axis]) for axis in range(numbers.type.size)]


@pattern(RealDynamicSlice)
def real_dynamic_slice_to_extract_slice(op: RealDynamicSlice, rewriter: Rewriter) -> None:
    """Work out how many elements lie between each start and limit, and take that box."""
    starts, limits, strides = (_indices(numbers) for numbers in op.operands[1:])
    sizes = [
        build.ceil_divide(limit - start, stride)
        for start, limit, stride in zip(starts, limits, strides, strict=True)
    ]
    box = build.take_slice(build.signless(op.operand), starts, sizes, strides)
    rewriter.replace_casting(op, box)


@pattern(DynamicPad)
def dynamic_pad_to_generic(op: DynamicPad, rewriter: Rewriter) -> None:
    """Each element of the result works out whether an element of the operand lands on it."""
    lows, highs, gaps = (_indices(numbers) for numbers in op.operands[2:])
    filler, steps = build.element_of(op.padding_value), [gap + 1 for gap in gaps]
    axes = zip(build.sizes_of(op.operand), steps, gaps, strict=True)
    spans = [build.maximum(size * step - gap, 0) for size, step, gap in axes]

    def element(position: list[Value]) -> Value:
        place, tests = [], []
        for index, low, step, span in zip(position, lows, steps, spans, strict=True):
            spread = index - low
            place.append(spread // step)
            tests.append(build.is_within(spread, span))
            tests.append(build.compare("EQ", build.remainder(spread, step), 0))
        with build.when(build.all_of(tests)) as lands:
            lands.gives(build.element_of(op.operand, place))
            lands.otherwise(filler)
        return lands.results[0]

    sizes = [
        build.maximum(span + (low + high), 0)
        for span, low, high in zip(spans, lows, highs, strict=True)
    ]
    rewriter.replace_casting(op, build.generate(sizes, op.type.element, element))


PATTERNS = [real_dynamic_slice_to_extract_slice, dynamic_pad_to_generic]
