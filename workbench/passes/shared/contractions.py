"""The parts that dots and convolutions are lowered with."""

import functools
from collections.abc import Sequence

from workbench import build
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution import Convolution
from workbench.ir import DYNAMIC, AffineMap, Index, Value
from workbench.passes.shared.padding import pad


def sum_of_products(
    op: Contraction, operands: Sequence[Value], maps: Sequence[AffineMap], sizes: Sequence[Index]
) -> Value:
    """A tensor of `sizes`, with `+= lhs * rhs` in each iteration, in `op`'s accumulator type."""
    element = op.accumulator

    def body(x: Value, y: Value, total: Value) -> list[Value]:
        x = build.convert(x, element, op.lhs.type.element)
        y = build.convert(y, element, op.rhs.type.element)
        times, plus = (
            functools.partial(build.apply, n, kind=element.kind) for n in ("multiply", "add")
        )
        return [plus(total, times(x, y))]

    inputs = [build.signless(operand) for operand in operands]
    zeros = build.filled(build.constant(0, element), sizes)
    all_maps = [*maps, AffineMap.picking(maps[0].num_dims, range(len(sizes)))]
    return build.sign_cast(build.generic(inputs, [zeros], all_maps, body)[0], element)


def padded_input(op: Convolution) -> Value:
    element = op.lhs.type.element
    padded = pad(build.signless(op.lhs), build.constant(0, element), op.input_windows)
    return build.sign_cast(padded, element)


def forward_kernel(op: Convolution, kernel: Value) -> Value:
    """`kernel`, turned round on the axes along which `op` applies it backwards."""
    if not op.reversed_axes:
        return kernel
    sizes, element = (build.sizes_of(kernel), kernel.type.element)
    axes = [op.layout.kernel[axis] for axis in op.reversed_axes]
    lasts = {axis: sizes[axis] - 1 for axis in axes}

    def read(position: list[Value]) -> Value:
        place = [lasts[a] - i if a in axes else i for a, i in enumerate(position)]
        return build.element_of(kernel, place)

    return build.sign_cast(build.generate(sizes, element, read), element)


def positions(op: Convolution, padded: Value) -> list[Index]:
    """How many places the kernel has along each spatial axis of the padded input."""
    counts: list[Index] = []
    known = [op.infer_types()[0].shape[axis] for axis in op.layout.output[1:-1]]
    for n, (window, count) in enumerate(zip(op.windows, known, strict=True)):
        if count != DYNAMIC:
            counts.append(count)
            continue
        taps = build.size_of(op.rhs, op.layout.kernel[n])
        reach = (taps - 1) * window.dilation
        room = build.size_of(padded, op.layout.input[n + 1]) - reach
        counts.append(build.maximum(build.ceil_divide(room, window.stride), 0))
    return counts
