"""Dots and convolutions. Both are one loop nest that multiplies and adds; only the maps differ."""

from collections.abc import Sequence
from dataclasses import replace

from workbench import build
from workbench.dialects.shared.windows import Window
from workbench.dialects.stablehlo.convolution import Convolution, DynamicConvolution
from workbench.dialects.stablehlo.dots import AnyDot
from workbench.ir import AffineMap, Index, Value, affine
from workbench.passes.shared.contractions import (
    forward_kernel,
    padded_input,
    positions,
    sum_of_products,
)
from workbench.passes.shared.padding import pad
from workbench.rewrite import Rewriter, pattern


@pattern(AnyDot)
def dot_to_generic(op: AnyDot, rewriter: Rewriter) -> None:
    """One parallel loop for each axis of the result, and one reduction for each contracted pair.

        dot %a, %b : (tensor<4x8>, tensor<8x16>)
    becomes
        linalg.generic { out[i, j] += a[i, k] * b[k, j] }
    """
    (left, right), rank = op.sides, op.type.rank
    sizes = build.sizes_of(op.lhs, left.batch + left.free) + build.sizes_of(op.rhs, right.free)
    loops = list(range(rank + len(left.contracting)))
    batch, columns = len(left.batch), rank - len(right.free)
    maps = [
        _through(sum(left, ()), len(loops), [{n: 1} for n in loops[:columns] + loops[rank:]]),
        _through(sum(right, ()), len(loops), [{n: 1} for n in loops[:batch] + loops[columns:]]),
    ]
    rewriter.replace_casting(
        op, build.convert(sum_of_products(op, op.operands, maps, sizes), op.type.element)
    )


def _through(axes: Sequence[int], loops: int, terms: Sequence[dict[int, int]]) -> AffineMap:
    """The map that indexes each of `axes` by its sum of loops, given as {loop: factor}."""
    by_axis = dict(zip(axes, terms, strict=True))
    return AffineMap(loops, tuple(affine.linear(by_axis[axis]) for axis in range(len(axes))))


@pattern(Convolution)
def convolution_to_generic(op: Convolution, rewriter: Rewriter) -> None:
    """Pad the input, and then reduce over the kernel's places and input features.

        convolution(%x, %w) {stride = [2]}
    becomes
        linalg.generic { out[n, p, o] += x[n, p * 2 + k, i] * w[k, i, o] }

    With groups, the output features are split in two loops, and the first picks the input's part.
    """
    layout = op.layout
    image, kernel = padded_input(op), forward_kernel(op, op.rhs)
    batch, *_, made = build.sizes_of(op.lhs, layout.input[:1]) + build.sizes_of(
        op.rhs, layout.kernel[-1:]
    )
    batch = batch // op.batch_group_count
    canonical = [batch, *positions(op, image), made]
    sizes = [canonical[layout.output.index(axis)] for axis in range(layout.rank)]

    # The loops: one for each axis of the output; then the kernel's places; then its input features.
    grouped, split_axis = op.groups > 1, layout.output[-1]
    batch_loop, *position_loops, out_loop = _after_split(layout.output, split_axis, grouped)
    *place_loops, in_loop = range(layout.rank + grouped, 2 * layout.rank - 1 + grouped)
    slides = zip(position_loops, place_loops, op.windows, strict=True)
    image_terms = [
        {batch_loop: 1},
        *({p: w.stride, k: w.dilation} for p, k, w in slides),
        {in_loop: 1},
    ]
    kernel_terms = [{loop: 1} for loop in (*place_loops, in_loop, out_loop)]
    image_axes, kernel_axes, loop_sizes = list(layout.input), list(layout.kernel), sizes
    if grouped:
        part = layout.input[0 if op.batch_group_count > 1 else -1]
        image = build.reshape(image, _split(build.sizes_of(image), part, op.groups))
        kernel = build.reshape(kernel, _split(build.sizes_of(kernel), kernel_axes[-1], op.groups))
        image_axes = [*_after_split(image_axes, part), part]
        kernel_axes = [*_after_split(kernel_axes, kernel_axes[-1]), kernel_axes[-1]]
        image_terms, kernel_terms = ([*x, {split_axis: 1}] for x in (image_terms, kernel_terms))
        loop_sizes = _split(sizes, split_axis, op.groups)
    maps = [
        _through(image_axes, in_loop + 1, image_terms),
        _through(kernel_axes, in_loop + 1, kernel_terms),
    ]
    result = sum_of_products(op, [image, kernel], maps, loop_sizes)
    rewriter.replace_casting(
        op, build.convert(build.reshape(result, sizes) if grouped else result, op.type.element)
    )


def _split(sizes: Sequence[Index], axis: int, groups: int) -> list[Index]:
    """`sizes` with one axis split into [group, place in the group]."""
    return [*sizes[:axis], groups, sizes[axis] // groups, *sizes[axis + 1 :]]


def _after_split(axes: Sequence[int], split_axis: int, is_split: bool = True) -> list[int]:
    return [axis + (is_split and axis >= split_axis) for axis in axes]


@pattern(DynamicConvolution)
def pad_before_dynamic_convolution(op: DynamicConvolution, rewriter: Rewriter) -> None:
    """Dilate and pad the input by the computed amounts. What is left is a plain convolution."""
    spatial, element = op.layout.input[1:-1], op.lhs.type.element
    # A border of one zero lets every read be clamped into the input, whatever the amounts are.
    border = {a: replace(w, low=1, high=1) for a, w in zip(spatial, op.windows, strict=True)}
    windows = [border.get(axis, Window()) for axis in range(op.layout.rank)]
    bordered = pad(build.signless(op.lhs), build.constant(0, element), windows)
    sizes, lasts, shifts = build.sizes_of(bordered), {}, {}
    for n, axis in enumerate(spatial):
        low, high = (build.index_in(op.amounts, [n, side]) for side in (0, 1))
        lasts[axis], shifts[axis] = sizes[axis] - 1, low - 1
        sizes[axis] = build.maximum(lasts[axis] + (shifts[axis] + high), 0)

    def read(position: list[Value]) -> Value:
        moved = {
            axis: build.clamp(position[axis] - shifts[axis], 0, lasts[axis]) for axis in spatial
        }
        return build.element_of(bordered, [moved.get(a, i) for a, i in enumerate(position)])

    image = build.sign_cast(build.generate(sizes, element, read), element)
    plain = Convolution.of(
        image, op.rhs, attributes=op.attributes, padding=None, lhs_dilation=None, type=op.type
    )
    rewriter.replace(op, plain)


PATTERNS = [dot_to_generic, convolution_to_generic, pad_before_dynamic_convolution]
