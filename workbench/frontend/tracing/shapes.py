"""NumPy's calls that make arrays or move their elements about."""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from workbench.frontend.tracing.traced import Traced, as_traced, common_dtype, emit, require_fit
from workbench.frontend.tracing.translations import translates
from workbench.ir import Error

# NumPy writes these with subscripts and other calls alone, so its own code can be traced.
for _function in (np.moveaxis, np.flip, np.split, np.array_split, np.hsplit, np.vsplit):
    translates(_function)(inspect.unwrap(_function))


def _asking_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: function(*(x.stand_in if isinstance(x, Traced) else x for x in args))


for _question in (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj):
    translates(_question)(_asking_stand_ins(_question))


def _sizes(shape: Any) -> tuple[int, ...]:
    is_sequence = isinstance(shape, Sequence) or np.ndim(shape) > 0
    return tuple(map(operator.index, shape if is_sequence else [shape]))


@translates(np.full)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Traced:
    """`order` changes no value, only the array's `Layout`."""
    np.empty(0, order=order, device=device)  # For NumPy's message, if it knows no such thing.
    if dtype is not None:
        require_fit(fill_value, np.dtype(dtype))
    return as_traced(fill_value, dtype, _sizes(shape))


@translates(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Traced:
    return full(
        a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype
    )


def _define_filled(number: float, by_shape: Any, by_example: Any) -> None:
    translates(by_shape)(lambda shape, *args, **kwargs: full(shape, number, *args, **kwargs))
    translates(by_example)(
        lambda a, dtype=None, *, shape=None: full_like(a, number, dtype, shape=shape)
    )


_define_filled(0.0, np.zeros, np.zeros_like)
_define_filled(0.0, np.empty, np.empty_like)
_define_filled(1.0, np.ones, np.ones_like)
translates(np.astype)(Traced.astype)


@translates(np.copy)
def copy(a: Traced, order: Any = "K") -> Traced:
    np.copy(0, order)  # For NumPy's message, if it knows no such order.
    return as_traced(a)


def reshaped(x: Traced, shape: Sequence[int]) -> Traced:
    """The op alone: unlike `x.reshape`, it gives no view."""
    return x if x.shape == tuple(shape) else emit("reshape", x, shape=shape)


def _transposed(x: Traced, order: Sequence[int]) -> Traced:
    return x if list(order) == sorted(order) else emit("transpose", x, permutation=order)


def _reshaped_by(arrange: Callable[[Any], Any], a: Traced, shape: Any, order: Any = "C") -> Traced:
    """`a` in another shape. It is a view if NumPy's own call, `arrange`, gives one."""
    if order not in ("C", "F"):
        raise Error(f"wb.trace supports the orders 'C' and 'F', but not {order!r}")
    shape = np.reshape(a.stand_in, _sizes(shape)).shape

    def to_shape(x: Traced, sizes: tuple[int, ...]) -> Traced:
        if order == "C":
            return reshaped(x, sizes)
        turned = reshaped(_transposed(x, range(x.ndim)[::-1]), sizes[::-1])
        return _transposed(turned, range(len(sizes))[::-1])

    return a.viewed(
        lambda base: to_shape(base, shape),
        lambda new: to_shape(new, a.shape),
        arrange,
        may_copy=True,
    )


@translates(np.reshape)
def reshape(a: Traced, shape: Any, order: Any = "C") -> Traced:
    sizes = _sizes(shape)
    return _reshaped_by(lambda memory: np.reshape(memory, sizes, order=order), a, sizes, order)


@translates(np.ravel)
def ravel(a: Traced, order: Any = "C") -> Traced:
    """Unlike `reshape(-1)`, this copies unless the elements are side by side in memory."""
    return _reshaped_by(lambda memory: np.ravel(memory, order), a, -1, order)


@translates("x.view")
def reinterpret(x: Traced, dtype: Any) -> Traced:
    """The same bytes as another type. If its size differs, the last axis grows or shrinks."""
    dtype = x.dtype if dtype is np.ndarray else np.dtype(dtype)
    is_resized = dtype.itemsize != x.dtype.itemsize
    shape = x.memory.view(dtype).shape if is_resized else x.shape
    if dtype != x.dtype and (dtype.kind in "bc" or x.dtype.kind == "c" or x.dtype == bool):
        if x.dtype == bool and not is_resized:
            return x.viewed(lambda base: base.astype(dtype), None, lambda m: m.view(dtype))
        raise Error(f"wb.trace cannot view {x.dtype} as {dtype}; use .astype, .real or .imag")
    return x.viewed(
        lambda base: _bitcast(base, dtype, shape),
        lambda new: _bitcast(new, x.dtype, x.shape),
        lambda memory: memory.view(dtype),
    )


def _bitcast(x: Traced, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Traced:
    """StableHLO keeps the pieces of a wide element on an extra last axis."""
    if dtype == x.dtype:
        return x
    old, new = x.dtype.itemsize, dtype.itemsize
    if old < new:
        x = reshaped(x, (*shape, new // old))
    pieces = (*x.shape, old // new) if old > new else shape
    return reshaped(emit("bitcast_convert", x, shape=pieces, dtype=dtype), shape)


@translates(np.transpose)
def transpose(a: Traced, axes: Any = None) -> Traced:
    np.transpose(a.stand_in, axes)  # For NumPy's message, if the axes do not fit.
    order = range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return a.viewed(
        lambda base: _transposed(base, order),
        lambda new: _transposed(new, np.argsort(order).tolist()),
        lambda memory: np.transpose(memory, order),
    )


@translates(np.swapaxes)
def swapaxes(a: Traced, axis1: int, axis2: int) -> Traced:
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(a, order)


def _as_numpy_shapes_it(function: Callable[..., Any]) -> Callable[..., Traced]:
    """For a call that only reshapes."""
    return lambda a, *args, **kwargs: reshape(a, function(a.stand_in, *args, **kwargs).shape)


for _reshaping in (np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d):
    translates(_reshaping)(_as_numpy_shapes_it(_reshaping))
translates(np.flipud)(lambda m: m[::-1])
translates(np.fliplr)(lambda m: m[:, ::-1])
translates(np.matrix_transpose)(lambda x: swapaxes(x, -1, -2))


@translates(np.broadcast_to)
def broadcast_to(array: Traced, shape: Any) -> Traced:
    sizes = _sizes(shape)
    return array.viewed(
        lambda base: as_traced(base, None, sizes), None, lambda m: np.broadcast_to(m, sizes)
    )


@translates(np.concatenate)
def concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> Traced:
    parts = [as_traced(x) if axis is not None else as_traced(x).reshape(-1) for x in arrays]
    dtype = common_dtype(*parts) if dtype is None else dtype
    if refused := [x.dtype for x in parts if not np.can_cast(x.dtype, dtype, "same_kind")]:
        raise TypeError(f"it cannot cast {refused[0]} to {np.dtype(dtype)}; use .astype")
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    return emit("concatenate", *(x.astype(dtype) for x in parts), dimension=axis)


@translates(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Traced:
    parts: list[Any] = list(map(as_traced, arrays))
    return concatenate([np.expand_dims(x, axis) for x in parts], axis, dtype=dtype)


@translates(np.vstack)
def vstack(tup: Any) -> Traced:
    return concatenate(list(map(np.atleast_2d, tup)))


@translates(np.hstack)
def hstack(tup: Any) -> Traced:
    parts = list(map(np.atleast_1d, tup))
    return concatenate(parts, min(1, parts[0].ndim - 1))


@translates(np.column_stack)
def column_stack(tup: Any) -> Traced:
    return concatenate([x if np.ndim(x) > 1 else np.reshape(x, (-1, 1)) for x in tup], 1)


translates(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))


def on_axis(axis: int, subscript: Any) -> tuple[Any, ...]:
    return (slice(None),) * axis + (subscript,)


@translates(np.roll)
def roll(a: Traced, shift: Any, axis: Any = None) -> Traced:
    if axis is None:
        return as_traced(roll(a.reshape(-1), shift, 0).reshape(a.shape))
    for step, each in np.broadcast(shift, axis):
        each = normalize_axis_index(each, a.ndim)
        cut = -int(step) % max(a.shape[each], 1)
        a = concatenate([a[on_axis(each, part)] for part in (np.s_[cut:], np.s_[:cut])], each)
    return as_traced(a)


@translates(np.tile)
def tile(A: Traced, reps: Any) -> Traced:
    counts = (1,) * (A.ndim - len(_sizes(reps))) + _sizes(reps)
    shape = (1,) * (len(counts) - A.ndim) + A.shape
    spread = [size for pair in zip(counts, shape, strict=True) for size in pair]
    dims = range(1, len(spread), 2)
    copies = emit("broadcast_in_dim", reshaped(A, shape), shape=spread, broadcast_dimensions=dims)
    return reshaped(copies, np.multiply(counts, shape).tolist())


@translates(np.repeat)
def repeat(a: Traced, repeats: Any, axis: int | None = None) -> Traced:
    a, axis = (a.reshape(-1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if np.ndim(repeats):
        return a[on_axis(axis, np.arange(a.shape[axis]).repeat(np.asarray(repeats)))]
    count, before, after = operator.index(repeats), a.shape[:axis], a.shape[axis + 1 :]
    copies = as_traced(a[on_axis(axis + 1, None)], None, (*before, a.shape[axis], count, *after))
    return reshaped(copies, (*before, a.shape[axis] * count, *after))


@translates(np.pad)
def pad(
    array: Traced, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Traced:
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise Error(f"np.pad needs whole numbers from 0 up as widths, not {widths.tolist()}")
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis in np.flatnonzero(widths.any(axis=1)).tolist():
            array = array[on_axis(axis, np.pad(np.arange(array.shape[axis]), widths[axis], mode))]
        return as_traced(array)
    if mode != "constant" or np.ndim(constant_values):
        raise Error("wb.trace can pad with one constant, or by edge, reflect, symmetric or wrap")
    return emit(
        "pad",
        array,
        as_traced(constant_values, array.dtype),
        edge_padding_low=widths[:, 0],
        edge_padding_high=widths[:, 1],
        interior_padding=[0] * array.ndim,
    )


@translates(sliding_window_view)
def sliding_windows(x: Traced, window_shape: Any, axis: Any = None) -> Traced:
    """Each place in the window is a slice of `x`, and the slices are stacked on a new last axis."""
    axes = (
        range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    )
    sliding_window_view(x.stand_in, window_shape, axis)  # For NumPy's message, if they do not fit.

    def read(base: Traced) -> Traced:
        for each, size in zip(axes, _sizes(window_shape), strict=True):
            count = base.shape[each] - size + 1
            base = stack([base[on_axis(each, slice(k, k + count))] for k in range(size)], -1)
        return base

    return x.viewed(read, None, lambda memory: sliding_window_view(memory, window_shape, axis))


def iota(shape: Sequence[int], axis: int) -> Any:
    return emit("iota", shape=shape, dtype=np.int64, iota_dimension=axis % len(shape))


def _above_diagonal(m: Traced) -> Any:
    shape = m.shape[-2:] if m.ndim > 1 else m.shape * 2
    return iota(shape, 1) - iota(shape, 0)


translates(np.tril)(lambda m, k=0: np.where(_above_diagonal(m) <= k, m, np.zeros((), m.dtype)))
translates(np.triu)(lambda m, k=0: np.where(_above_diagonal(m) >= k, m, np.zeros((), m.dtype)))


def diagonal_view(a: Any, offset: int, axis1: int, axis2: int, *, writable: bool) -> Traced:
    steps = np.arange(np.diagonal(a.stand_in, offset, axis1, axis2).shape[-1])
    place = (..., steps + max(-offset, 0), steps + max(offset, 0))

    def write(new: Traced) -> Traced:
        whole: Any = as_traced(a)
        np.moveaxis(whole, (axis1, axis2), (-2, -1))[place] = new
        return whole

    return a.viewed(
        lambda base: np.moveaxis(base, (axis1, axis2), (-2, -1))[place],
        write if writable else None,
        lambda memory: memory.diagonal(offset, axis1, axis2),
    )


@translates(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Traced:
    return diagonal_view(a, offset, axis1, axis2, writable=False)


@translates(np.diag)
def diag(v: Traced, k: int = 0) -> Traced:
    if v.ndim not in (1, 2):
        raise ValueError(f"it needs a vector or a matrix, not the shape {v.shape}")
    if v.ndim == 2:
        return diagonal(v, k)
    result, steps = full((len(v) + abs(k),) * 2, 0, v.dtype), np.arange(len(v))
    result[steps + max(-k, 0), steps + max(k, 0)] = v
    return result
