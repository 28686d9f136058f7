"""Rules for dots and convolutions. Each operand gets the gradient times the other operand."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.shared.windows import Window
from workbench.dialects.stablehlo.convolution_layout import Layout
from workbench.dialects.stablehlo.dots import AnyDot, Side
from workbench.ir import Value
from workbench.passes.differentiate.chain import (
    Given,
    by_formula,
    gradient_rule,
    require_known_sizes,
)
from workbench.passes.differentiate.reductions import backwards
from workbench.passes.shared.whole_tensors import dot


@gradient_rule(AnyDot)
def dot_gradient(op: AnyDot, g: Value) -> Given:
    """For y = a @ b, a gets g @ b.T, and b gets a.T @ g."""
    left, right = op.sides
    axes, split = range(g.type.rank), len(left.batch) + len(left.free)
    batch, rows, columns = axes[: len(left.batch)], axes[len(left.batch) : split], axes[split:]
    a, b = (x.to(g.type.element) for x in op.operands)
    da = dot(g, b, (columns, right.free), (batch, right.batch))
    db = dot(a, g, (left.free, rows), (left.batch, batch))
    return (
        _in_order(da, [*left.batch, *left.free, *_paired(left, right)], op.lhs),
        _in_order(db, [*right.batch, *_paired(right, left), *right.free], op.rhs),
    )


def _paired(side: Side, other: Side) -> list[int]:
    """The contracting axes of `side`, in the order in which `other` has their partners."""
    return [mine for _, mine in sorted(zip(other.contracting, side.contracting, strict=True))]


def _in_order(gradient: Value, axes: list[int], operand: Value) -> Value:
    return build.transpose(gradient, np.argsort(axes).tolist()).to(operand.type.element)


@gradient_rule(stablehlo.Convolution)
def convolution_gradient(op: stablehlo.Convolution, g: Value) -> Given:
    """Two more convolutions. The image gets g, convolved with the kernel turned round.

    The kernel gets the image, convolved with g, with the parts of batch and features exchanged.
    """
    require_known_sizes(op)
    if op.batch_group_count > 1:
        return by_formula(op, lambda: [_with_feature_groups(op)], [g])
    image, kernel = (x.to(g.type.element) for x in op.operands)
    return (
        _image_gradient(op, kernel, g).to(op.lhs.type.element),
        _kernel_gradient(op, image, g).to(op.rhs.type.element),
    )


def _image_gradient(op: stablehlo.Convolution, kernel: Value, g: Value) -> Value:
    *spatial, seen, made = op.layout.kernel
    forwards = [axis for n, axis in enumerate(spatial) if n not in op.reversed_axes]
    kernel = _move_groups(_reversed(kernel, forwards), made, seen, op.groups)
    sizes = [op.lhs.type.shape[axis] for axis in op.layout.input[1:-1]]
    layout = Layout(op.layout.output, (*spatial, made, seen), op.layout.input)
    windows = list(map(backwards, op.windows, sizes))
    return _convolve(g, kernel, layout, windows, feature_group_count=op.groups)


def _kernel_gradient(op: stablehlo.Convolution, image: Value, g: Value) -> Value:
    (batch, *places, features), (*spatial, seen, made) = op.layout.input, op.layout.kernel
    batch_of_g, *places_of_g, features_of_g = op.layout.output
    windows = []
    for w, axis in zip(op.windows, places, strict=True):
        size, count = w.padded_size(image.type.shape[axis]), w.positions(image.type.shape[axis])
        unreached = size - (count - 1) * w.stride - w.span
        windows.append(replace(w, stride=w.dilation, dilation=w.stride, high=w.high - unreached))
    layout = Layout(
        (features, *places, batch),
        (*places_of_g, batch_of_g, features_of_g),
        (seen, *spatial, made),
    )
    total = _convolve(image, g, layout, windows, batch_group_count=op.groups)
    return _reversed(total, [spatial[n] for n in op.reversed_axes])


def _with_feature_groups(op: stablehlo.Convolution) -> Value:
    """The same convolution, with each group of the batch as a group of features."""
    image = _move_groups(op.lhs, op.layout.input[0], op.layout.input[-1], op.groups)
    groups = {"feature_group_count": op.groups, "batch_group_count": 1}
    return op.remake(lhs=image, result_types=[op.type], **groups).result


def _convolve(x: Value, kernel: Value, layout: Layout, windows: list[Window], **more: Any) -> Value:
    return stablehlo.Convolution.of(
        x,
        kernel,
        layout=layout,
        window_strides=[w.stride for w in windows],
        padding=[(w.low, w.high) for w in windows] or None,
        lhs_dilation=[w.base_dilation for w in windows],
        rhs_dilation=[w.dilation for w in windows],
        **more,
    )


def _reversed(x: Value, axes: list[int]) -> Value:
    return stablehlo.Reverse.of(x, dimensions=sorted(axes)) if axes else x


def _move_groups(x: Value, source: int, target: int, groups: int) -> Value:
    """Cut one axis into so many groups, and lay those end to end along another."""
    if groups == 1:
        return x
    shape = list(x.type.shape)
    shape[source] //= groups
    cut = build.reshape(x, [*shape[:source], groups, *shape[source:]])
    order = [axis for axis in range(cut.type.rank) if axis != source]
    order.insert(target, source)
    shape[target] *= groups
    return build.reshape(build.transpose(cut, order), shape)
