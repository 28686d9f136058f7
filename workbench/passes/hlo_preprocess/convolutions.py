"""Making convolutions regular: no padding, one layout, and simpler ops for two special cases."""

from dataclasses import replace

import numpy as np

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.convolution import Convolution
from workbench.dialects.stablehlo.convolution_layout import Layout
from workbench.ir import DYNAMIC, AffineMap, affine
from workbench.passes.shared.contractions import (
    forward_kernel,
    padded_input,
    positions,
    sum_of_products,
)
from workbench.passes.shared.whole_tensors import pad_for
from workbench.rewrite import Rewriter, pattern


@pattern(Convolution)
def extract_convolution_padding(op: Convolution, rewriter: Rewriter) -> None:
    """Pad the input with zeros first, so that the kernel never hangs over an edge.

        convolution(%x, %w) {pad = [[1, 1]]}
    becomes
        %padded = pad %x, 0, low = [0, 1, 0], high = [0, 1, 0]
        convolution(%padded, %w)

    Padding comes after dilating the input, so the `pad` takes over the dilation too.
    """
    if not any(window.low or window.high for window in op.windows):
        return rewriter.decline("it has no padding")
    padded = pad_for(op.input_windows, op.lhs, build.constant(0, op.lhs.type.with_shape(())))
    new = op.remake(lhs=padded, padding=None, lhs_dilation=None, result_types=[op.type])
    rewriter.replace(op, new.result)


def _in_order(op: Convolution, side: str) -> Layout:
    """The layout of `op`, with one side in the canonical order."""
    return replace(op.layout, **{side: tuple(range(op.layout.rank))})


@pattern(Convolution)
def reorder_convolution_input(op: Convolution, rewriter: Rewriter) -> None:
    """Transpose the input to (batch, spatial..., feature).

        convolution(%x, %w) [b, f, 0, 1]x...
    becomes
        %t = transpose %x, dims = [0, 2, 3, 1]
        convolution(%t, %w) [b, 0, 1, f]x...
    """
    layout = _in_order(op, "input")
    if layout == op.layout:
        return rewriter.decline(f"the input is already {layout.spelling('input')}")
    moved = build.transpose(op.lhs, op.layout.input)
    rewriter.replace(op, op.remake(lhs=moved, layout=layout, result_types=[op.type]).result)


@pattern(Convolution)
def reorder_convolution_kernel(op: Convolution, rewriter: Rewriter) -> None:
    """Transpose the kernel to (spatial..., input feature, output feature).

        convolution(%x, %w) ...x[o, i, 0, 1]
    becomes
        %t = transpose %w, dims = [2, 3, 1, 0]
        convolution(%x, %t) ...x[0, 1, i, o]
    """
    layout = _in_order(op, "kernel")
    if layout == op.layout:
        return rewriter.decline(f"the kernel is already {layout.spelling('kernel')}")
    moved = build.transpose(op.rhs, op.layout.kernel)
    rewriter.replace(op, op.remake(rhs=moved, layout=layout, result_types=[op.type]).result)


@pattern(Convolution)
def reorder_convolution_output(op: Convolution, rewriter: Rewriter) -> None:
    """Compute the output as (batch, spatial..., feature), and transpose it back.

        convolution(%x, %w) ...->[b, f, 0, 1]
    becomes
        %y = convolution(%x, %w) ...->[b, 0, 1, f]
        transpose %y, dims = [0, 3, 1, 2]
    """
    layout = _in_order(op, "output")
    if layout == op.layout:
        return rewriter.decline(f"the output is already {layout.spelling('output')}")
    type = op.type.with_shape(op.type.shape[axis] for axis in op.layout.output)
    ordered = op.remake(layout=layout, result_types=[type]).result
    rewriter.replace(op, build.transpose(ordered, np.argsort(op.layout.output).tolist()))


def _why_not_canonical(op: Convolution) -> str | None:
    wanted = Layout.canonical(op.layout.rank)
    return None if op.layout == wanted else f"its layout is {op.layout}, not {wanted}"


def _why_not_pointwise(op: Convolution) -> str | None:
    windows = op.windows
    if any(window.size != 1 for window in windows):
        sizes = " x ".join("?" if w.size == DYNAMIC else str(w.size) for w in windows)
        return f"the kernel is {sizes}, so each result mixes several positions"
    if op.groups > 1:
        return f"its features are in {op.groups} groups, and a dot would mix them all"
    if any(window.stride > 1 for window in windows):
        return f"with the strides {list(op.window_strides)} it skips positions, as a dot cannot"
    if any(window.low or window.high for window in windows):
        return f"the padding {[list(pair) for pair in op.padding]} changes the number of positions"
    if any(window.base_dilation > 1 for window in windows):
        return f"the input dilation {list(op.lhs_dilation)} puts zeros between the positions"
    return _why_not_canonical(op)


@pattern(Convolution)
def pointwise_convolution_to_dot(op: Convolution, rewriter: Rewriter) -> None:
    """A 1 x 1 kernel mixes only the features of one position: that is a matrix product.

        convolution(%x, %w) : (tensor<2x4x5x3>, tensor<1x1x3x7>)
    becomes
        %y = dot (reshape %x), (reshape %w) : (tensor<40x3>, tensor<3x7>)
        reshape %y : tensor<2x4x5x7>
    """
    if reason := _why_not_pointwise(op):
        return rewriter.decline(reason)
    last = op.layout.rank - 1
    rows, weights = (build.merge_axes(x, [range(last), [last]]) for x in op.operands)
    type = op.type.with_shape([rows.type.shape[0], weights.type.shape[1]])
    product = stablehlo.Dot.of(rows, weights, type=type, precision_config=["HIGHEST", "HIGHEST"])
    rewriter.replace_casting(
        op,
        build.reshape(product, build.sizes_of(op.lhs, range(last)) + build.sizes_of(weights, [1])),
    )


@pattern(Convolution)
def reshape_depthwise_filter(op: Convolution, rewriter: Rewriter) -> None:
    """When each of C input features has M filters of its own, give the kernel those two axes.

        convolution(%x, %w) {feature_group_count = C} : %w is tensor<H x W x 1 x C*M>
    becomes
        %f = reshape %w : tensor<H x W x C x M>
        linalg.generic { out[n, p, q, c, m] += x[n, p + h, q + w, c] * f[h, w, c, m] }

    No StableHLO op takes a filter of that shape, so the loop nest is written out here.
    """
    if op.feature_group_count == 1:
        return rewriter.decline("its input features are not in groups")
    if (seen := op.kernel_shape[-2]) != 1:
        count = "an unknown number of" if seen == DYNAMIC else seen
        return rewriter.decline(f"each group has {count} input features; a depthwise one has 1")
    if reason := _why_not_canonical(op):
        return rewriter.decline(reason)
    rank, channels = op.layout.rank, op.feature_group_count
    *window, _, made = build.sizes_of(op.rhs)
    multiplier = made // channels
    filter = forward_kernel(op, build.reshape(op.rhs, [*window, channels, multiplier]))
    image = padded_input(op)

    loops = 2 * rank - 1  # The batch, the positions, c, m, and the places in the filter.
    places = range(rank + 1, loops)
    slides = [{n + 1: w.stride, places[n]: w.dilation} for n, w in enumerate(op.windows)]
    maps = [
        AffineMap(loops, tuple(map(affine.linear, [{0: 1}, *slides, {rank - 1: 1}]))),
        AffineMap.picking(loops, [*places, rank - 1, rank]),
    ]
    outer = [*build.sizes_of(op.lhs, [0]), *positions(op, image)]
    result = sum_of_products(op, [image, filter], maps, [*outer, channels, multiplier])
    rewriter.replace_casting(
        op, build.convert(build.reshape(result, [*outer, made]), op.type.element)
    )
