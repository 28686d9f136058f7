"""Dots and convolutions. Both are one loop nest that multiplies and adds; only the maps differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from workbench.dialects import indexing, linalg
from workbench.dialects.builtin import sign_cast, signless
from workbench.dialects.combining import kind_of
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution import Convolution, DynamicConvolution
from workbench.dialects.stablehlo.dots import AnyDot
from workbench.dialects.windows import Window
from workbench.ir import DYNAMIC, AffineMap, Builder, Index, ScalarType, Value, affine
from workbench.passes.hlo_to_linalg import complex_scalars
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import element_of, filled, generate, index_in
from workbench.passes.hlo_to_linalg.scalars import convert
from workbench.passes.hlo_to_linalg.slicing import pad
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern


def sum_of_products(
    b: Builder,
    op: Contraction,
    operands: Sequence[Value],
    maps: Sequence[AffineMap],
    sizes: Sequence[Index],
) -> Value:
    """A tensor of `sizes`, with `+= lhs * rhs` in each iteration, in `op`'s accumulator type."""
    s, element = Scalars(b), op.accumulator

    def body(x: Value, y: Value, total: Value) -> list[Value]:
        x = convert(s, x, op.lhs.type.element, element)
        y = convert(s, y, op.rhs.type.element, element)
        return [_apply(s, "add", element, total, _apply(s, "multiply", element, x, y))]

    inputs = [signless(b, operand) for operand in operands]
    zeros = filled(b, s.constant(0, element), sizes)
    all_maps = [*maps, AffineMap.picking(maps[0].num_dims, range(len(sizes)))]
    return sign_cast(b, linalg.generic(b, inputs, [zeros], all_maps, body)[0], element)


def _apply(s: Scalars, name: str, element: ScalarType, x: Value, y: Value) -> Value:
    kind = kind_of(f"stablehlo.{name}", element)
    return kind.build(s.b, x, y) if kind else complex_scalars.COMPLEX[name](s, x, y)


@pattern(AnyDot)
def dot_to_generic(op: AnyDot, rewriter: Rewriter) -> None:
    """One parallel loop for each axis of the result, and one reduction for each contracted pair.

        dot %a, %b : (tensor<4x8>, tensor<8x16>)
    becomes
        linalg.generic { out[i, j] += a[i, k] * b[k, j] }
    """
    t, (left, right), rank = Tensors(rewriter), op.sides, op.type.rank
    sizes = t.sizes(op.lhs, left.batch + left.free) + t.sizes(op.rhs, right.free)
    loops = list(range(rank + len(left.contracting)))
    batch, columns = len(left.batch), rank - len(right.free)
    maps = [
        _through(sum(left, ()), len(loops), [{n: 1} for n in loops[:columns] + loops[rank:]]),
        _through(sum(right, ()), len(loops), [{n: 1} for n in loops[:batch] + loops[columns:]]),
    ]
    t.replace(
        op, t.convert(sum_of_products(rewriter, op, op.operands, maps, sizes), op.type.element)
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
    t, layout = Tensors(rewriter), op.layout
    image, kernel = padded_input(rewriter, op), forward_kernel(rewriter, op, op.rhs)
    batch, *_, made = t.sizes(op.lhs, layout.input[:1]) + t.sizes(op.rhs, layout.kernel[-1:])
    batch = indexing.floor_divide(rewriter, batch, op.batch_group_count)
    canonical = [batch, *positions(rewriter, op, image), made]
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
        image = t.reshape(image, _split(rewriter, t.sizes(image), part, op.groups))
        kernel = t.reshape(kernel, _split(rewriter, t.sizes(kernel), kernel_axes[-1], op.groups))
        image_axes = [*_after_split(image_axes, part), part]
        kernel_axes = [*_after_split(kernel_axes, kernel_axes[-1]), kernel_axes[-1]]
        image_terms, kernel_terms = ([*x, {split_axis: 1}] for x in (image_terms, kernel_terms))
        loop_sizes = _split(rewriter, sizes, split_axis, op.groups)
    maps = [
        _through(image_axes, in_loop + 1, image_terms),
        _through(kernel_axes, in_loop + 1, kernel_terms),
    ]
    result = sum_of_products(rewriter, op, [image, kernel], maps, loop_sizes)
    t.replace(op, t.convert(t.reshape(result, sizes) if grouped else result, op.type.element))


def _split(b: Builder, sizes: Sequence[Index], axis: int, groups: int) -> list[Index]:
    """`sizes` with one axis split into [group, place in the group]."""
    return [
        *sizes[:axis],
        groups,
        indexing.floor_divide(b, sizes[axis], groups),
        *sizes[axis + 1 :],
    ]


def _after_split(axes: Sequence[int], split_axis: int, is_split: bool = True) -> list[int]:
    return [axis + (is_split and axis >= split_axis) for axis in axes]


def padded_input(b: Builder, op: Convolution) -> Value:
    element = op.lhs.type.element
    padded = pad(b, signless(b, op.lhs), Scalars(b).constant(0, element), op.input_windows)
    return sign_cast(b, padded, element)


def forward_kernel(b: Builder, op: Convolution, kernel: Value) -> Value:
    """`kernel`, turned round on the axes along which `op` applies it backwards."""
    if not op.reversed_axes:
        return kernel
    sizes, element = indexing.sizes_of(b, kernel), kernel.type.element
    axes = [op.layout.kernel[axis] for axis in op.reversed_axes]
    lasts = {axis: indexing.subtract(b, sizes[axis], 1) for axis in axes}

    def read(position: list[Value]) -> Value:
        place = [
            indexing.subtract(b, lasts[a], i) if a in axes else i for a, i in enumerate(position)
        ]
        return element_of(b, kernel, place)

    return sign_cast(b, generate(b, sizes, element, read), element)


def positions(b: Builder, op: Convolution, padded: Value) -> list[Index]:
    """How many places the kernel has along each spatial axis of the padded input."""
    counts: list[Index] = []
    known = [op.infer_types()[0].shape[axis] for axis in op.layout.output[1:-1]]
    for n, (window, count) in enumerate(zip(op.windows, known, strict=True)):
        if count != DYNAMIC:
            counts.append(count)
            continue
        taps = indexing.size_of(b, op.rhs, op.layout.kernel[n])
        reach = indexing.multiply(b, indexing.subtract(b, taps, 1), window.dilation)
        room = indexing.subtract(b, indexing.size_of(b, padded, op.layout.input[n + 1]), reach)
        counts.append(indexing.maximum(b, indexing.ceil_divide(b, room, window.stride), 0))
    return counts


@pattern(DynamicConvolution)
def pad_before_dynamic_convolution(op: DynamicConvolution, rewriter: Rewriter) -> None:
    """Dilate and pad the input by the computed amounts. What is left is a plain convolution."""
    t, s, spatial = Tensors(rewriter), Scalars(rewriter), op.layout.input[1:-1]
    element = op.lhs.type.element
    # A border of one zero lets every read be clamped into the input, whatever the amounts are.
    border = {a: replace(w, low=1, high=1) for a, w in zip(spatial, op.windows, strict=True)}
    windows = [border.get(axis, Window()) for axis in range(op.layout.rank)]
    bordered = pad(rewriter, signless(rewriter, op.lhs), s.constant(0, element), windows)
    sizes, lasts, shifts = t.sizes(bordered), {}, {}
    for n, axis in enumerate(spatial):
        low, high = (index_in(rewriter, op.amounts, [n, side]) for side in (0, 1))
        lasts[axis] = indexing.subtract(rewriter, sizes[axis], 1)
        shifts[axis] = indexing.subtract(rewriter, low, 1)
        added = indexing.add(rewriter, shifts[axis], high)
        sizes[axis] = indexing.maximum(rewriter, indexing.add(rewriter, lasts[axis], added), 0)

    def read(position: list[Value]) -> Value:
        place: list[Index] = list(position)
        for axis in spatial:
            shifted = indexing.subtract(rewriter, position[axis], shifts[axis])
            place[axis] = indexing.clamp(rewriter, shifted, 0, lasts[axis])
        return element_of(rewriter, bordered, place)

    image = sign_cast(rewriter, generate(rewriter, sizes, element, read), element)
    rest = {k: v for k, v in op.attributes.items() if k not in ("padding", "lhs_dilation")}
    rewriter.replace(op, rewriter.value(Convolution.name, image, op.rhs, type=op.type, **rest))


PATTERNS = [dot_to_generic, convolution_to_generic, pad_before_dynamic_convolution]
