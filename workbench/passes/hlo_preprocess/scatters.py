"""Making scatters regular: a table with one index to a row, and one update for each row.

The indices end as `[n, parts]` and the updates as `[n, window...]`, and the parts of an index
address the first axes of the input. No pattern changes the order in which updates are applied.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects import indexing
from workbench.dialects.shaped import static_sizes
from workbench.dialects.stablehlo.control_flow import While
from workbench.dialects.stablehlo.scatter import Scatter
from workbench.ir import I32, I64, Value, constant_value, limits_of
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern

_I32_RANGE = -(2**31), 2**31 - 1


def _like(
    t: Tensors,
    op: Scatter,
    *,
    inputs: Sequence[Value] = (),
    indices: Value | None = None,
    updates: Sequence[Value] = (),
    **dims: Any,
) -> Sequence[Value]:
    """The results of a copy of `op`, with these operands and dimension numbers changed."""
    changed: Any = {key: x if isinstance(x, int) else tuple(x) for key, x in dims.items()}
    attributes = op.attributes | {"scatter_dimension_numbers": op.dims._replace(**changed)}
    if "scatter_dims_to_operand_dims" in dims:
        attributes.pop("indices_are_sorted", None)
    operands = [inputs or op.inputs, [indices or op.indices], updates or op.updates]
    return t.b.create(op.name, operands, None, attributes, [op.regions[0].clone()]).results


def _transposed(t: Tensors, x: Value, order: Sequence[int]) -> Value:
    """Moving axes of size 1 moves no data, so it is a reshape."""
    others = [axis for axis in order if x.type.shape[axis] != 1]
    if x.type.is_static and others == sorted(others):
        return t.reshape(x, t.sizes(x, order))
    return t.transpose(x, order)


def _with_unit_axis(t: Tensors, x: Value, axis: int) -> Value:
    sizes = t.sizes(x)
    sizes.insert(axis, 1)
    groups = [[a + (a >= axis)] for a in range(x.type.rank)]
    if groups:  # The new axis joins a neighbour.
        groups[max(axis - 1, 0)].insert(min(axis, 1), axis)
    type = x.type.with_shape(static_sizes(sizes))
    return t.b.value("tensor.expand_shape", x, sizes, type=type, reassociation=groups)


def _with_first_axes_merged(t: Tensors, x: Value, count: int) -> Value:
    groups = [range(count), *([axis] for axis in range(count, x.type.rank))]
    return indexing.collapse(t.b, x, groups)


def _why_not_static(op: Scatter) -> str | None:
    unknown = [x.type for x in op.operands if not x.type.is_static]
    return f"the sizes of {unknown[0]} are known only at run time" if unknown else None


@pattern(Scatter)
def scatter_to_update_slice(op: Scatter, rewriter: Rewriter) -> None:
    """A scatter that overwrites one window is a `dynamic_update_slice`.

        scatter(%x, %index, %u) { return new }, with %index addressing axis 1
    becomes
        dynamic_update_slice %x, %u, 0, %index

    But a scatter drops what sticks out, where the other op moves the window back inside. So unless
    the index is a constant that fits, %u first gives way to what the moved window should hold.
    """
    if op.counting_axes or len(op.inputs) > 1 or op.dims.inserted_window_dims:
        return
    (x,), (update,), axes = op.inputs, op.updates, op.dims.scatter_dims_to_operand_dims
    if op.body.terminator.operands != op.body.arguments[1:]:
        return rewriter.decline("it combines the update with the old elements")
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    if not x.type.element == update.type.element == op.type.element:
        return rewriter.decline(f"it converts its elements to {op.type.element}")
    t, element = Tensors(rewriter), op.indices.type.element
    slack = [x.type.shape[axis] - update.type.shape[axis] for axis in axes]
    known = constant_value(op.indices)
    if known is not None and all(0 <= i <= n for i, n in zip(np.ravel(known), slack, strict=True)):
        place = dict(zip(axes, np.ravel(known), strict=True))
        starts = [t.scalar(place.get(axis, 0), element) for axis in range(x.type.rank)]
    elif len(axes) != 1:
        return rewriter.decline(f"its window may stick out on any of the axes {list(axes)}")
    elif element not in (I32, I64) or 2 * x.type.shape[axes[0]] >= 2 ** (element.bits - 1):
        return rewriter.decline(f"{element} may not hold how far its window sticks out")
    else:
        starts = [t.scalar(0, element)] * x.type.rank
        starts[axes[0]] = t.reshape(op.indices, [])
        update = _as_moved_inside(t, x, update, starts, axes[0])
    t.replace(op, t.dynamic_update_slice(x, update, *starts))


def _as_moved_inside(t: Tensors, x: Value, update: Value, starts: list[Value], axis: int) -> Value:
    """Give the old window a margin on each side, write the update, and cut the margins off."""
    shape, start = update.type.shape, starts[axis]
    width = shape[axis]
    old = t.dynamic_slice(x, *starts, slice_sizes=shape)
    overhang = t.subtract(start, t.clamp(0, start, x.type.shape[axis] - width))
    place = [*starts[:axis], t.add(overhang, width), *starts[axis + 1 :]]
    wide = t.dynamic_update_slice(t.concatenate(old, old, old, dimension=axis), update, *place)
    return t.slice_axis(wide, axis, width, 2 * width)


@pattern(Scatter)
def put_scatter_index_last(op: Scatter, rewriter: Rewriter) -> None:
    """The parts of each index lie along the last axis, even if there is only one part.

        scatter(%x, %indices : tensor<8>, %u), index_vector_dim = 1
    becomes
        scatter(%x, expand_shape %indices : tensor<8x1>, %u), index_vector_dim = 1
    """
    t, rank, vector = Tensors(rewriter), op.indices.type.rank, op.dims.index_vector_dim
    if vector == rank:
        t.replace(op, *_like(t, op, indices=_with_unit_axis(t, op.indices, rank)))
    elif vector < rank - 1:
        order = [*op.counting_axes, vector]
        results = _like(
            t,
            op,
            indices=_transposed(t, op.indices, order),
            index_vector_dim=rank - 1,
            scatter_indices_batching_dims=map(order.index, op.batching_axes),
        )
        t.replace(op, *results)


@pattern(Scatter)
def index_scatter_batching_axes(op: Scatter, rewriter: Rewriter) -> None:
    """An axis of the input that goes in step with the indices becomes one more part of each index.

        scatter(%x, %indices : tensor<2x3x1>, %u), input_batching_dims = [0]
    becomes
        %both = concatenate (iota dim = 0), %indices : tensor<2x3x2>
        scatter(%x, %both, %u), scatter_dims_to_operand_dims = [0, 1]
    """
    dims, type = op.dims, op.indices.type
    if not op.batching_axes or dims.index_vector_dim != type.rank - 1:
        return
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    longest = max(type.shape[axis] for axis in op.batching_axes)
    if longest - 1 > limits_of(type.dtype).max:
        return rewriter.decline(f"{type.element} cannot count a batch of {longest}")
    t = Tensors(rewriter)
    counts = [t.iota([*type.shape[:-1], 1], axis, type.element) for axis in op.batching_axes]
    results = _like(
        t,
        op,
        indices=t.concatenate(*counts, op.indices, dimension=type.rank - 1),
        scatter_dims_to_operand_dims=dims.input_batching_dims + dims.scatter_dims_to_operand_dims,
        inserted_window_dims=sorted(dims.input_batching_dims + dims.inserted_window_dims),
        input_batching_dims=(),
        scatter_indices_batching_dims=(),
    )
    t.replace(op, *results)


@pattern(Scatter)
def narrow_scatter_indices(op: Scatter, rewriter: Rewriter) -> None:
    """Indices of 64 bits become `i32`. They are clamped first, or 2^32 + 1 would turn into 1.

        scatter(%x, %indices : i64, %u)
    becomes
        scatter(%x, convert (clamp %indices) : i32, %u)
    """
    element = op.indices.type.element
    if element.bits != 64 or element.kind == "index":
        return
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    low, high = _I32_RANGE
    if (longest := max(op.type.shape, default=0)) > high:
        return rewriter.decline(f"i32 cannot address an axis of size {longest}")
    t = Tensors(rewriter)
    clamped = t.clamp(low if element.kind == "int" else 0, op.indices, high)
    t.replace(op, *_like(t, op, indices=t.convert(clamped, I32)))


@pattern(Scatter)
def put_scatter_windows_last(op: Scatter, rewriter: Rewriter) -> None:
    """In the updates, the axes that count windows go first, and those of one window last.

        scatter(%x, %indices, %u : tensor<5x2>), update_window_dims = [0]
    becomes
        scatter(%x, %indices, transpose %u : tensor<2x5>), update_window_dims = [1]
    """
    if op.has_windows_last:
        return
    t, order = Tensors(rewriter), [*op.counting_axes.values(), *op.window_axes.values()]
    updates = [_transposed(t, update, order) for update in op.updates]
    window = range(len(op.counting_axes), len(order))
    t.replace(op, *_like(t, op, updates=updates, update_window_dims=window))


def _has_plain_table(op: Scatter) -> bool:
    """Whether the patterns above have had their turn. Those below build on that."""
    has_index_last = op.dims.index_vector_dim == op.indices.type.rank - 1
    return has_index_last and op.has_windows_last and not op.batching_axes


@pattern(Scatter)
def count_scatter_windows_on_one_axis(op: Scatter, rewriter: Rewriter) -> None:
    """Exactly one axis counts the windows: several are merged, and a single window gets one.

        scatter(%x, %indices : tensor<2x3x1>, %u : tensor<2x3x5>)
    becomes
        scatter(%x, collapse_shape %indices : tensor<6x1>, collapse_shape %u : tensor<6x5>)
    """
    count = len(op.counting_axes)
    if count == 1 or not _has_plain_table(op):
        return
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    t = Tensors(rewriter)
    indices, *updates = (
        _with_first_axes_merged(t, x, count) if count else _with_unit_axis(t, x, 0)
        for x in (op.indices, *op.updates)
    )
    window = range(1, updates[0].type.rank)
    results = _like(
        t, op, indices=indices, updates=updates, update_window_dims=window, index_vector_dim=1
    )
    t.replace(op, *results)


@pattern(Scatter)
def restore_scatter_window_axis(op: Scatter, rewriter: Rewriter) -> None:
    """A window may leave out only the first axes of the input. A later one returns with size 1.

        scatter(%x : tensor<5x4x1>, %indices, %u : tensor<8x4>), inserted_window_dims = [0, 2]
    becomes
        scatter(%x, %indices, expand_shape %u : tensor<8x4x1>), inserted_window_dims = [0]
    """
    inserted = op.dims.inserted_window_dims
    if inserted == tuple(range(len(inserted))) or not _has_plain_table(op):
        return
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    if op.type.shape[inserted[-1]] == 0:
        return rewriter.decline(f"axis {inserted[-1]} is empty, so a window of size 1 does not fit")
    t, count = Tensors(rewriter), len(op.counting_axes)
    position = count + sum(axis < inserted[-1] for axis in op.window_axes)
    updates = [_with_unit_axis(t, update, position) for update in op.updates]
    window = range(count, updates[0].type.rank)
    results = _like(
        t, op, updates=updates, update_window_dims=window, inserted_window_dims=inserted[:-1]
    )
    t.replace(op, *results)


@pattern(Scatter)
def put_scatter_indexed_axes_first(op: Scatter, rewriter: Rewriter) -> None:
    """Transpose the input so that the indices address its first axes, and a window is contiguous.

        scatter(%x : tensor<2x5x3>, %indices, %u), scatter_dims_to_operand_dims = [1]
    becomes
        %y = scatter(transpose %x : tensor<5x2x3>, %indices, transpose %u), ... = [0]
        transpose %y : tensor<2x5x3>
    """
    indexed, rank = op.dims.scatter_dims_to_operand_dims, op.type.rank
    order = [*sorted(indexed), *(axis for axis in range(rank) if axis not in indexed)]
    if order == sorted(order) or not _has_plain_table(op):
        return
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    if any(isinstance(outer, While) for outer in op.ancestors()):
        return rewriter.decline(f"it is in a loop, which would copy all of {op.type} on every trip")
    t = Tensors(rewriter)
    windows = [op.window_axes[axis] for axis in order if axis in op.window_axes]
    results = _like(
        t,
        op,
        inputs=[_transposed(t, x, order) for x in op.inputs],
        updates=[_transposed(t, u, [*op.counting_axes.values(), *windows]) for u in op.updates],
        scatter_dims_to_operand_dims=map(order.index, indexed),
        inserted_window_dims=sorted(map(order.index, op.dims.inserted_window_dims)),
    )
    back = [order.index(axis) for axis in range(rank)]
    t.replace(op, *(_transposed(t, result, back) for result in results))


PATTERNS = [
    scatter_to_update_slice,
    put_scatter_index_last,
    index_scatter_batching_axes,
    narrow_scatter_indices,
    put_scatter_windows_last,
    count_scatter_windows_on_one_axis,
    restore_scatter_window_axis,
    put_scatter_indexed_axes_first,
]
