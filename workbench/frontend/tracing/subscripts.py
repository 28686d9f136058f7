"""`x[key]` and `x[key] = value`.

Slices become `slice`; arrays of indices become `gather` to read and `scatter` to write.
"""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from workbench.dialects.stablehlo.gather import GatherDimensions
from workbench.dialects.stablehlo.scatter import ScatterDimensions
from workbench.frontend.tracing.numberless import NeedsNumbers
from workbench.frontend.tracing.selections import SIZE_DEPENDS_ON_DATA, Selection
from workbench.frontend.tracing.shapes import concatenate, iota, on_axis, reshaped
from workbench.frontend.tracing.traced import Traced, as_traced, emit, require_fit, scalar_region
from workbench.frontend.tracing.translations import translates
from workbench.ir import Error


def _items(x: Traced, key: Any) -> tuple[Any, ...]:
    """The parts of a subscript: None, `...`, slices, ints, and arrays of integers."""
    items: list[Any] = []
    given = key if isinstance(key, tuple) else (key,)
    for item in given:
        if isinstance(item, Traced) and item.dtype.kind == "b" and item.known is not None:
            item = item.known
        if isinstance(item, Traced):
            if item.dtype.kind == "b":
                raise Error(SIZE_DEPENDS_ON_DATA)
            items.append(item)
        elif isinstance(item, bool | np.bool_):
            raise Error("wb.trace does not support True or False as a subscript")
        elif isinstance(item, list | tuple | range | np.ndarray):
            is_typed = isinstance(item, np.ndarray) and item.dtype.kind == "b"
            array = np.asarray(item, None if np.size(item) or is_typed else np.intp)
            if array.dtype.kind == "b":
                _picked_shape(x, given)  # For NumPy's message, if the mask has the wrong shape.
            items += array.nonzero() if array.dtype.kind == "b" else [array]
        else:
            items.append(operator.index(item) if isinstance(item, np.integer) else item)
    return tuple(items)


def _mask_in(x: Traced, key: Any) -> list[Traced]:
    """The mask of `x[mask]` or `x[mask, :]`, if it depends on the arguments."""
    first, *others = key if isinstance(key, tuple) and key else (key,)
    is_mask = isinstance(first, Traced) and first.dtype.kind == "b" and first.known is None
    is_rest = all(item is ... or (type(item) is slice and item == slice(None)) for item in others)
    if not (is_mask and is_rest):
        return []
    if first.shape != x.shape[: first.ndim]:
        raise Error(f"x[mask] needs a mask of x's shape, {x.shape}, and not of {first.shape}")
    return [first]


def _is_array(item: Any) -> bool:
    return isinstance(item, Traced | np.ndarray)


def _without_ellipsis(x: Traced, items: tuple[Any, ...]) -> list[Any]:
    used = sum(item is not None and item is not ... for item in items)
    place = next((i for i, item in enumerate(items) if item is ...), len(items))
    return [*items[:place], *[slice(None)] * (x.ndim - used), *items[place + 1 :]]


def _ranges(x: Traced, items: tuple[Any, ...]) -> list[range]:
    """The indices that slices and ints take, on each axis."""
    parts = (item for item in _without_ellipsis(x, items) if item is not None)
    taken = (range(size)[part] for size, part in zip(x.shape, parts, strict=True))
    return [r if isinstance(r, range) else range(r, r + 1) for r in taken]


def _forwards(ranges: list[range]) -> tuple[list[range], list[int]]:
    """The same indices in ascending order, and the axes on which that turned them round."""
    turned = [axis for axis, r in enumerate(ranges) if r.step < 0 and len(r) > 1]
    return [range(min(r[0], r[-1]), max(r[0], r[-1]) + 1, abs(r.step)) for r in ranges], turned


def _read_box(x: Traced, items: tuple[Any, ...]) -> Traced:
    shape = np.shape(np.asarray(x.stand_in)[items])
    if 0 in shape:
        return as_traced(0, x.dtype, shape)
    ranges, turned = _forwards(_ranges(x, items))
    if tuple(map(len, ranges)) != x.shape:
        starts, limits, strides = zip(*((r.start, r.stop, r.step) for r in ranges), strict=True)
        x = emit("slice", x, start_indices=starts, limit_indices=limits, strides=strides)
    return reshaped(emit("reverse", x, dimensions=turned) if turned else x, shape)


def _write_box(x: Traced, items: tuple[Any, ...], new: Traced) -> Traced:
    if new.size == 0:
        return x
    ranges, turned = _forwards(_ranges(x, items))
    new = reshaped(new, list(map(len, ranges)))
    new = emit("reverse", new, dimensions=turned) if turned else new
    if new.shape == x.shape:
        return new
    if all(r.step == 1 for r in ranges):
        return emit("dynamic_update_slice", x, new, *(as_traced(r.start) for r in ranges))

    def spread(box: Traced) -> Traced:
        return emit(
            "pad",
            box,
            as_traced(0, box.dtype),
            edge_padding_low=[r.start for r in ranges],
            edge_padding_high=[size - r.stop for size, r in zip(x.shape, ranges, strict=True)],
            interior_padding=[r.step - 1 for r in ranges],
        )

    return emit("select", spread(as_traced(True, bool, new.shape)), spread(new), x)


@dataclass
class Picks:
    """A subscript with arrays in it: the slices give `source`, and `indices` pick from it."""

    source: Traced
    axes: tuple[int, ...]  # The axes of `source` that are picked from.
    indices: Traced  # Its last axis has one index for each of those.
    shape: tuple[int, ...]  # Of what is picked.
    whole_axes: tuple[int, ...]  # The axes of that which are the other axes of `source`.

    @staticmethod
    def of(x: Traced, items: tuple[Any, ...]) -> Picks:
        shape = _picked_shape(x, items)
        picking = [i for i, item in enumerate(items) if _is_array(item) or isinstance(item, int)]
        parts = _without_ellipsis(x, items)
        axes = tuple(i for i, part in enumerate(parts) if _is_array(part) or isinstance(part, int))
        source = x[tuple(slice(None) if i in axes else part for i, part in enumerate(parts))]
        arrays = [_from_the_start(parts[axis], source.shape[axis]) for axis in axes]
        common = np.broadcast_shapes(*(array.shape for array in arrays))
        columns = [reshaped(as_traced(a, None, common), (*common, 1)) for a in arrays]
        indices = concatenate(columns, -1) if len(columns) > 1 else columns[0]
        # NumPy's rule: the arrays' axes stay in place if they are side by side, else they go first.
        first = axes[0] if picking[-1] - picking[0] == len(picking) - 1 else 0
        whole = tuple(a for a in range(len(shape)) if not first <= a < first + len(common))
        return Picks(source, axes, indices, shape, whole)

    def gather(self) -> Traced:
        if 0 in self.shape:
            return as_traced(0, self.source.dtype, self.shape)
        dims = GatherDimensions(
            self.whole_axes, self.axes, (), (), self.axes, self.indices.ndim - 1
        )
        sizes = [1 if axis in self.axes else n for axis, n in enumerate(self.source.shape)]
        return emit("gather", self.source, self.indices, dimension_numbers=dims, slice_sizes=sizes)

    def scatter(self, values: Any, combine: Any) -> None:
        self.source.overwrite(self.scattered(self.source, values, combine))

    def scattered(self, into: Traced, values: Any, combine: Any) -> Traced:
        """`into`, which has the shape of `source`, with `values` combined into what is picked."""
        dims = ScatterDimensions(
            self.whole_axes, self.axes, (), (), self.axes, self.indices.ndim - 1
        )
        operands = into, self.indices, _assignable(values, into.dtype, self.shape)
        region = scalar_region([into.dtype] * 2, lambda old, new: [combine(old, new)])
        return emit("scatter", *operands, regions=[region], scatter_dimension_numbers=dims)


def _replace(old: Traced, new: Traced) -> Traced:
    return new


def _picked_shape(x: Traced, items: tuple[Any, ...]) -> tuple[int, ...]:
    """NumPy works it out, and refuses what does not fit. Elements of no size cost no memory."""
    known = tuple(item.stand_in if isinstance(item, Traced) else item for item in items)
    return np.shape(np.empty(x.shape, np.dtype([]))[known])


def _from_the_start(index: Any, size: int) -> Traced:
    """A negative index counts from the end in NumPy, but not in StableHLO."""
    if not isinstance(index, Traced):
        return as_traced(np.asarray(index, np.int64) % max(size, 1))
    wide: Any = index.astype(np.int64)
    origin = index.value.op
    if index.dtype.kind == "u" or (origin and origin.name == "stablehlo.iota"):
        return wide
    return as_traced(np.where(wide < 0, wide + size, wide))


def _assignable(value: Any, dtype: Any, shape: tuple[int, ...]) -> Traced:
    require_fit(value, dtype)
    is_number = np.isscalar(value) and not isinstance(value, Traced)
    value = as_traced(value, dtype, shape if is_number else None)
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    return as_traced(value, None, shape)


@translates("x[key]")
def read(x: Traced, key: Any) -> Any:
    for mask in _mask_in(x, key):
        return Selection.of(x, mask)
    items = _items(x, key)
    if arrays := list(filter(_is_array, items)):
        are_scalars = all(isinstance(item, Traced) and item.is_scalar for item in arrays)
        if are_scalars:
            return _read_at_scalars(x, items)
        picked = Picks.of(x, items).gather()
        picked.is_scalar &= not any(item is ... for item in items)
        return picked
    if not isinstance(np.asarray(x.stand_in)[items], np.ndarray):  # One element is a copy.
        return as_traced(_read_box(x, items))
    return x.viewed(
        lambda base: _read_box(base, items),
        lambda new: _write_box(x, items, new),
        lambda memory: np.asarray(memory)[items],
        items,
    )


def _read_at_scalars(x: Traced, items: tuple[Any, ...]) -> Traced:
    """A traced scalar is an integer to NumPy, so `x[i]` is a view, just as `x[0]` is."""
    zeros = tuple(0 if isinstance(item, Traced) else item for item in items)
    if not isinstance(np.asarray(x.stand_in)[zeros], np.ndarray):
        return Picks.of(x, items).gather()

    def write(new: Traced) -> Traced:
        whole = as_traced(x)
        Picks.of(whole, items).scatter(new, _replace)
        return whole

    return x.viewed(
        lambda base: Picks.of(base, items).gather(), write, lambda memory: memory[zeros], items
    )


def _is_view_of(value: Any, x: Traced, items: tuple[Any, ...]) -> bool:
    """Whether `value` is the view `x[items]`."""
    view = value.source if isinstance(value, Traced) else None
    if not view or view.base is not x or view.key is None or len(view.key) != len(items):
        return False
    pairs = zip(view.key, items, strict=True)
    return all(a is b if _is_array(a) or _is_array(b) else a == b for a, b in pairs)


@translates("x[key] = value")
def write(x: Traced, key: Any, value: Any) -> None:
    if x.is_scalar:
        raise Error("a scalar has no elements to assign to; give its name a new value instead")
    for mask in _mask_in(x, key):
        if isinstance(value, Selection):
            value = value.spread(mask, x.ndim)
        elif np.ndim(value) > x.ndim - mask.ndim:
            raise Error("x[mask] = value needs a mask of x's shape and one value for every place")
        chosen: Any = reshaped(mask, mask.shape + (1,) * (x.ndim - mask.ndim))
        return x.overwrite(as_traced(np.where(chosen, _assignable(value, x.dtype, x.shape), x)))
    items = _items(x, key)
    if _is_view_of(value, x, items):  # `x[key] += 1` has written already.
        return None
    if any(map(_is_array, items)):
        return Picks.of(x, items).scatter(value, _replace)
    shape = np.shape(np.asarray(x.stand_in)[items])
    return x.overwrite(_write_box(x, items, _assignable(value, x.dtype, shape)))


def _update_at(ufunc: np.ufunc, a: Any, indices: Any, b: Any) -> None:
    if not isinstance(a, Traced):
        raise NeedsNumbers(
            f"np.{ufunc.__name__}.at needs a traced array; use np.zeros(shape, like=x)"
        )
    items = _items(a, indices)
    if not (type(b) in (int, float) and np.can_cast(np.min_scalar_type(b), a.dtype)):
        b = as_traced(b)
    if not any(map(_is_array, items)):
        a[items] = ufunc(a[items], b)
        return
    picks = Picks.of(a, items)
    if not isinstance(b, Traced) or np.can_cast(b.dtype, a.dtype):
        picks.scatter(b, ufunc)
        return
    # `b` has the wider type. NumPy computes in that type, and casts the result of every update.
    source, wide = picks.source, np.result_type(a.dtype, b.dtype)
    updated = picks.scattered(
        source.astype(wide), b, lambda old, new: ufunc(old, new).astype(a.dtype).astype(wide)
    )
    # The other elements come from `source`, since a large int64 does not survive being a float.
    touched = picks.scattered(as_traced(False, bool, source.shape), True, _replace)
    source.overwrite(emit("select", touched, updated.astype(a.dtype), source))


for _ufunc in (np.add, np.subtract, np.multiply, np.maximum, np.minimum):
    translates((_ufunc, "at"))(functools.partial(_update_at, _ufunc))


@translates(np.take)
def take(a: Any, indices: Any, axis: int | None = None) -> Traced:
    a = as_traced(a) if axis is not None else as_traced(a).reshape(-1)
    return as_traced(a[on_axis(normalize_axis_index(axis or 0, a.ndim), indices)])


@translates(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Traced:
    arr = as_traced(arr) if axis is not None else as_traced(arr).reshape(-1)
    axis = normalize_axis_index(axis or 0, arr.ndim)
    if np.ndim(indices) != arr.ndim:
        raise Error(f"np.take_along_axis needs indices of rank {arr.ndim}, not {np.ndim(indices)}")
    lines = [[n if a == each else 1 for a, n in enumerate(arr.shape)] for each in range(arr.ndim)]
    return arr[tuple(indices if a == axis else iota(line, a) for a, line in enumerate(lines))]


@translates(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, Traced):
        raise NeedsNumbers("np.fill_diagonal needs a traced array; use np.zeros(shape, like=x)")
    np.fill_diagonal(np.empty(a.shape, np.dtype([])), ())  # For NumPy's message.
    steps, values = np.arange(min(a.shape)), as_traced(val).reshape(-1)
    a[(steps,) * a.ndim] = values[steps % values.size] if values.size > 1 else values[0]
