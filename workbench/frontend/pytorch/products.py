"""ATen's matrix products and convolutions."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.convolution_layout import Layout
from workbench.dialects.stablehlo.dots import DotDimensions
from workbench.frontend.pytorch.shapes import flip
from workbench.frontend.pytorch.sizes import Size, fixed
from workbench.frontend.pytorch.table import converts
from workbench.frontend.pytorch.tensors import Spec, Tensor, wrap


def product(a: Tensor, b: Tensor, summed: int = -2) -> Tensor:
    """The last axis of `a` meets the axis `summed` of `b`. Axes before the last two are a batch."""
    batch, other = tuple(range(a.rank - 2)), -3 - summed
    dims = DotDimensions(batch, batch, (a.rank - 1,), (b.axis(summed),))
    out = Spec((*a.sizes[:-1], b.sizes[other]), a.working)
    result = stablehlo.DotGeneral.of(a.value, b.value, dot_dimension_numbers=dims, type=out.type)
    return wrap(result, out.sizes)


converts("mm.default", "bmm.default")(lambda out, a, b: product(a, b))


@converts("addmm.default")
def addmm(out: Spec, bias: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    total, bias = product(a, b) if alpha == 1 else product(a, b) * alpha, bias.to(out.working)
    return total if beta == 0 else total + (bias if beta == 1 else bias * beta)


def for_each_axis(numbers: int | Sequence[int], count: int) -> list[int]:
    given = [numbers] if isinstance(numbers, int) else list(numbers)
    return [fixed(n, "a window") for n in given * (count // len(given))]


def _convolve(x: Tensor, kernel: Tensor, sizes: Sequence[Size], **window: Any) -> Tensor:
    """In PyTorch's layout: (batch, feature, spatial...) and (output, input, spatial...)."""
    spatial = tuple(range(2, x.rank))
    result = stablehlo.Convolution.of(
        x.value,
        kernel.value,
        layout=Layout((0, *spatial, 1), (*spatial, 1, 0), (0, *spatial, 1)),
        batch_group_count=1,
        type=Spec(tuple(sizes), x.working).type,
        **window,
    )
    return wrap(result, sizes)


def _swapped_in_groups(x: Tensor, groups: int) -> Tensor:
    """[groups × a, b, ...] as [groups × b, a, ...]."""
    rows, columns, *others = x.sizes
    split = x.reshape([groups, rows // groups, columns, *others])
    return split.permute([0, 2, 1, *range(3, split.rank)]).reshape(
        [groups * columns, rows // groups, *others]
    )


@converts("convolution")
def convolution(
    out: Spec,
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    stride, padding, dilation, extra = (
        for_each_axis(each, x.rank - 2) for each in (stride, padding, dilation, output_padding)
    )
    window: dict[str, Any] = {"window_strides": stride, "padding": [(n, n) for n in padding]}
    if transposed:  # Spread the input out, and go over it with the kernel turned round.
        axes = zip(kernel.sizes[2:], dilation, padding, extra, strict=True)
        pairs = [((k - 1) * d - p, (k - 1) * d - p + more) for k, d, p, more in axes]
        window = {"lhs_dilation": stride, "padding": pairs}
        kernel = flip(out, _swapped_in_groups(kernel, groups), range(2, x.rank))
    y = _convolve(x, kernel, out.sizes, rhs_dilation=dilation, feature_group_count=groups, **window)
    return y + bias.expand(out.sizes, [1]) if bias else y


@converts("convolution_backward")
def convolution_backward(
    out: Spec | None,
    gradient: Tensor,
    x: Tensor,
    kernel: Tensor,
    bias_sizes: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    wanted: Sequence[bool],
) -> list[Tensor]:
    """Those for the input and the kernel are convolutions themselves."""
    stride, padding, dilation = (for_each_axis(n, x.rank - 2) for n in (stride, padding, dilation))
    large, small = (gradient, x) if transposed else (x, gradient)
    axes = zip(large.sizes[2:], small.sizes[2:], kernel.sizes[2:], strict=True)
    unread = [  # At the end of each axis, by the last window.
        fixed(n + 2 * p - (count - 1) * s - (k - 1) * d - 1, "an image")
        for (n, count, k), s, p, d in zip(axes, stride, padding, dilation, strict=True)
    ]
    window = stride, padding, dilation, not transposed, unread
    for_x = convolution(x, gradient, kernel, None, *window, groups)

    def batch_as_features(t: Tensor) -> Tensor:
        return t.permute([1, 0, *range(2, t.rank)])

    # Each group's images become the features of that group.
    images = batch_as_features(_swapped_in_groups(batch_as_features(large), groups))
    swapped = _convolve(
        images,
        batch_as_features(small),
        batch_as_features(kernel).sizes,
        window_strides=dilation,
        rhs_dilation=stride,
        padding=[(p, p - left) for p, left in zip(padding, unread, strict=True)],
        feature_group_count=groups,
    )
    for_bias = gradient.to(gradient.working).reduce("add", [0, *range(2, x.rank)])
    return [for_x, batch_as_features(swapped), for_bias]
