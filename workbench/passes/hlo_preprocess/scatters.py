"""Making scatters regular: a table with one index to a row, and one update for each row.

The indices end as `[n, parts]` and the updates as `[n, window...]`, and the parts of an index
address the first axes of the input. No pattern changes the order in which updates are applied.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects import stablehlo, tensor
from workbench.dialects.stablehlo.control_flow import While
from workbench.dialects.stablehlo.scatter import Scatter
from workbench.ir import I32, I64, TensorType, Value, constant_value, limits_of, static_sizes
from workbench.rewrite import Rewriter, pattern

_I32_RANGE = -(2**31), 2**31 - 1


def _like(
    op: Scatter,
    *,
    inputs: Sequence[Value] = (),
    indices: Value | None = None,
    updates: Sequence[Value] = (),
    **dims: Any,
) -> Sequence[Value]:
    """The results of a copy of `op`, with these operands and dimension numbers changed."""
    changed: Any = {key: x if isinstance(x, int) else tuple(x) for key, x in dims.items()}
    stays_sorted = "scatter_dims_to_operand_dims" not in dims
    return op.remake(
        inputs=inputs or op.inputs,
        indices=indices or op.indices,
        updates=updates or op.updates,
        dims=op.dims._replace(**changed),
        indices_are_sorted=op.attributes.get("indices_are_sorted") if stays_sorted else None,
    ).results


def _clamped(x: Value, low: int, high: int) -> Value:
    return stablehlo.Clamp.of([build.constant_like(x, low), x, build.constant_like(x, high)])


def _transposed(x: Value, order: Sequence[int]) -> Value:
    """Moving axes of size 1 moves no data, so it is a reshape."""
    others = [axis for axis in order if x.type.shape[axis] != 1]
    if x.type.is_static and others == sorted(others):
        return build.reshape(x, build.sizes_of(x, order))
    return build.transpose(x, order)


def _with_unit_axis(x: Value, axis: int) -> Value:
    sizes = build.sizes_of(x)
    sizes.insert(axis, 1)
    groups = [[a + (a >= axis)] for a in range(x.type.rank)]
    if groups:  # The new axis joins a neighbour.
        groups[max(axis - 1, 0)].insert(min(axis, 1), axis)
    type = x.type.with_shape(static_sizes(sizes))
    return tensor.ExpandShape.of(x, sizes, type=type, reassociation=groups)


def _with_first_axes_merged(x: Value, count: int) -> Value:
    groups = [range(count), *([axis] for axis in range(count, x.type.rank))]
    return build.collapse(x, groups)


def _why_not_static(op: Scatter) -> str | None:
    unknown = [x.type for x in op.operands if not x.type.is_static]
    return f"the sizes of {unknown[0]} are known only at run time" if unknown else None


def _why_not_a_plain_table(op: Scatter) -> str | None:
    """The last three patterns build on what those before them leave."""
    if op.dims.index_vector_dim != op.indices.type.rank - 1 or not op.has_windows_last:
        return "its index parts and its windows must be moved to the last axes first"
    return "its batching axes must be indexed first" if op.batching_axes else _why_not_static(op)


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
        return rewriter.skip("it does not update one whole window of one input")
    (x,), (update,), axes = op.inputs, op.updates, op.dims.scatter_dims_to_operand_dims
    if op.body.terminator.operands != op.body.arguments[1:]:
        return rewriter.decline("it combines the update with the old elements")
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    if not x.type.element == update.type.element == op.type.element:
        return rewriter.decline(f"it converts its elements to {op.type.element}")
    element = op.indices.type.element
    slack = [x.type.shape[axis] - update.type.shape[axis] for axis in axes]
    numbers = constant_value(op.indices)
    if numbers is not None and all(
        0 <= i <= n for i, n in zip(np.ravel(numbers), slack, strict=True)
    ):
        place = dict(zip(axes, np.ravel(numbers), strict=True))
        starts = [
            build.constant(place.get(axis, 0), TensorType((), element))
            for axis in range(x.type.rank)
        ]
    elif len(axes) != 1:
        return rewriter.decline(f"its window may stick out on any of the axes {list(axes)}")
    elif element not in (I32, I64) or 2 * x.type.shape[axes[0]] >= 2 ** (element.bits - 1):
        return rewriter.decline(f"{element} may not hold how far its window sticks out")
    else:
        starts = [build.constant(0, TensorType((), element))] * x.type.rank
        starts[axes[0]] = build.reshape(op.indices, [])
        update = _as_moved_inside(x, update, starts, axes[0])
    rewriter.replace_casting(op, stablehlo.DynamicUpdateSlice.of(x, update, starts))


def _as_moved_inside(x: Value, update: Value, starts: list[Value], axis: int) -> Value:
    """Give the old window a margin on each side, write the update, and cut the margins off."""
    shape, start = update.type.shape, starts[axis]
    width = shape[axis]
    old = stablehlo.DynamicSlice.of(x, starts, slice_sizes=shape)
    overhang = start - _clamped(start, 0, x.type.shape[axis] - width)
    place = [*starts[:axis], overhang + width, *starts[axis + 1 :]]
    wide = stablehlo.Concatenate.of([old, old, old], dimension=axis)
    return build.slice_axis(
        stablehlo.DynamicUpdateSlice.of(wide, update, place), axis, width, 2 * width
    )


@pattern(Scatter)
def put_scatter_index_last(op: Scatter, rewriter: Rewriter) -> None:
    """The parts of each index lie along the last axis, even if there is only one part.

        scatter(%x, %indices : tensor<8>, %u), index_vector_dim = 1
    becomes
        scatter(%x, expand_shape %indices : tensor<8x1>, %u), index_vector_dim = 1
    """
    rank, vector = op.indices.type.rank, op.dims.index_vector_dim
    if vector == rank - 1:
        return rewriter.skip("the parts of its indices already lie along the last axis")
    if vector == rank:
        return rewriter.replace_casting(op, _like(op, indices=_with_unit_axis(op.indices, rank)))
    order = [*op.counting_axes, vector]
    results = _like(
        op,
        indices=_transposed(op.indices, order),
        index_vector_dim=rank - 1,
        scatter_indices_batching_dims=map(order.index, op.batching_axes),
    )
    rewriter.replace_casting(op, results)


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
        return rewriter.skip("it has no batching axes, or its index parts are not yet last")
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    longest = max(type.shape[axis] for axis in op.batching_axes)
    if longest - 1 > limits_of(type.dtype).max:
        return rewriter.decline(f"{type.element} cannot count a batch of {longest}")
    counts = [build.iota([*type.shape[:-1], 1], axis, type.element) for axis in op.batching_axes]
    results = _like(
        op,
        indices=stablehlo.Concatenate.of([*counts, op.indices], dimension=type.rank - 1),
        scatter_dims_to_operand_dims=dims.input_batching_dims + dims.scatter_dims_to_operand_dims,
        inserted_window_dims=sorted(dims.input_batching_dims + dims.inserted_window_dims),
        input_batching_dims=(),
        scatter_indices_batching_dims=(),
    )
    rewriter.replace_casting(op, results)


@pattern(Scatter)
def narrow_scatter_indices(op: Scatter, rewriter: Rewriter) -> None:
    """Indices of 64 bits become `i32`. They are clamped first, or 2^32 + 1 would turn into 1.

        scatter(%x, %indices : i64, %u)
    becomes
        scatter(%x, convert (clamp %indices) : i32, %u)
    """
    element = op.indices.type.element
    if element.bits != 64 or element.kind == "index":
        return rewriter.skip(f"its indices are {element}, and not of 64 bits")
    if reason := _why_not_static(op):
        return rewriter.decline(reason)
    low, high = _I32_RANGE
    if (longest := max(op.type.shape, default=0)) > high:
        return rewriter.decline(f"i32 cannot address an axis of size {longest}")
    clamped = _clamped(op.indices, low if element.kind == "int" else 0, high)
    rewriter.replace_casting(op, _like(op, indices=build.convert(clamped, I32)))


@pattern(Scatter)
def put_scatter_windows_last(op: Scatter, rewriter: Rewriter) -> None:
    """In the updates, the axes that count windows go first, and those of one window last.

        scatter(%x, %indices, %u : tensor<5x2>), update_window_dims = [0]
    becomes
        scatter(%x, %indices, transpose %u : tensor<2x5>), update_window_dims = [1]
    """
    if op.has_windows_last:
        return rewriter.skip("the axes of a window already come last in its updates")
    order = [*op.counting_axes.values(), *op.window_axes.values()]
    updates = [_transposed(update, order) for update in op.updates]
    window = range(len(op.counting_axes), len(order))
    rewriter.replace_casting(op, _like(op, updates=updates, update_window_dims=window))


@pattern(Scatter)
def count_scatter_windows_on_one_axis(op: Scatter, rewriter: Rewriter) -> None:
    """Exactly one axis counts the windows: several are merged, and a single window gets one.

        scatter(%x, %indices : tensor<2x3x1>, %u : tensor<2x3x5>)
    becomes
        scatter(%x, collapse_shape %indices : tensor<6x1>, collapse_shape %u : tensor<6x5>)
    """
    count = len(op.counting_axes)
    if count == 1:
        return rewriter.skip("just one axis already counts its windows")
    if reason := _why_not_a_plain_table(op):
        return rewriter.decline(reason)
    indices, *updates = (
        _with_first_axes_merged(x, count) if count else _with_unit_axis(x, 0)
        for x in (op.indices, *op.updates)
    )
    window = range(1, updates[0].type.rank)
    results = _like(
        op, indices=indices, updates=updates, update_window_dims=window, index_vector_dim=1
    )
    rewriter.replace_casting(op, results)


@pattern(Scatter)
def restore_scatter_window_axis(op: Scatter, rewriter: Rewriter) -> None:
    """A window may leave out only the first axes of the input. A later one returns with size 1.

        scatter(%x : tensor<5x4x1>, %indices, %u : tensor<8x4>), inserted_window_dims = [0, 2]
    becomes
        scatter(%x, %indices, expand_shape %u : tensor<8x4x1>), inserted_window_dims = [0]
    """
    inserted = op.dims.inserted_window_dims
    if inserted == tuple(range(len(inserted))):
        return rewriter.skip("its windows leave out only first axes of the input")
    if reason := _why_not_a_plain_table(op):
        return rewriter.decline(reason)
    if op.type.shape[inserted[-1]] == 0:
        return rewriter.decline(f"axis {inserted[-1]} is empty, so a window of size 1 does not fit")
    count = len(op.counting_axes)
    position = count + sum(axis < inserted[-1] for axis in op.window_axes)
    updates = [_with_unit_axis(update, position) for update in op.updates]
    window = range(count, updates[0].type.rank)
    results = _like(
        op, updates=updates, update_window_dims=window, inserted_window_dims=inserted[:-1]
    )
    rewriter.replace_casting(op, results)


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
    if order == sorted(order):
        return rewriter.skip("its indices already address the first axes of the input")
    if reason := _why_not_a_plain_table(op):
        return rewriter.decline(reason)
    if any(isinstance(outer, While) for outer in op.ancestors()):
        return rewriter.decline(f"it is in a loop, which would copy all of {op.type} on every trip")
    windows = [op.window_axes[axis] for axis in order if axis in op.window_axes]
    results = _like(
        op,
        inputs=[_transposed(x, order) for x in op.inputs],
        updates=[_transposed(u, [*op.counting_axes.values(), *windows]) for u in op.updates],
        scatter_dims_to_operand_dims=map(order.index, indexed),
        inserted_window_dims=sorted(map(order.index, op.dims.inserted_window_dims)),
    )
    back = [order.index(axis) for axis in range(rank)]
    rewriter.replace_casting(op, (_transposed(result, back) for result in results))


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
