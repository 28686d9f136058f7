"""NumPy's calls that work along an axis: reductions, running totals and sorts."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from workbench.dialects.stablehlo.reductions import STEPWISE
from workbench.frontend.tracing.shapes import iota, on_axis, reshaped
from workbench.frontend.tracing.traced import Traced, as_traced, emit, require_fit, scalar_region
from workbench.frontend.tracing.translations import translates
from workbench.frontend.tracing.ufuncs import is_narrow
from workbench.ir import UNIT, Error


def _axes(x: Traced, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim) if axis is None else sorted(normalize_axis_tuple(axis, x.ndim)))


def _kept(result: Any, x: Traced, axes: tuple[int, ...], keepdims: bool) -> Any:
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return reshaped(result, shape) if keepdims else result


def identity_of(ufunc: np.ufunc, dtype: np.dtype[Any]) -> Any:
    if ufunc.identity is not None:
        return np.asarray(ufunc.identity).astype(dtype)
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if ufunc is np.maximum else np.iinfo(dtype).max
    if dtype.kind == "b":
        return ufunc is np.minimum
    return -math.inf if ufunc is np.maximum else math.inf


def _combiner(ufunc: np.ufunc, dtype: np.dtype[Any]) -> Any:
    return [scalar_region([dtype] * 2, lambda x, y: [ufunc(x, y)])]


def reduce(
    ufunc: np.ufunc,
    a: Traced,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    axes = _axes(a := as_traced(a), axis)
    if initial is None and ufunc.identity is None and any(a.shape[each] == 0 for each in axes):
        raise Error(f"the {ufunc.__name__} of no elements needs an `initial` value")
    if initial is None and ufunc.identity is None and where is not True:
        raise Error(
            f"a {ufunc.__name__} with `where` needs an `initial` value, in case none is chosen"
        )
    dtype = ufunc.reduce(np.zeros(1, a.dtype), dtype=dtype).dtype  # A sum of int8 is an int64.
    require_fit(initial, dtype)
    if isinstance(where, np.ndarray) and where.dtype != bool:
        raise TypeError(f"`where` must hold bools, not {where.dtype}")
    working = np.dtype(np.float32) if is_narrow(dtype) and ufunc is np.add else dtype
    data: Any = a.astype(dtype).astype(working)
    identity = np.asarray(identity_of(ufunc, working), working)
    data = data if where is True else np.where(as_traced(where, bool, a.shape), data, identity)
    start = as_traced(identity if initial is None else initial, working)
    result = emit("reduce", data, start, regions=_combiner(ufunc, working), dimensions=axes)
    return _kept(result.astype(dtype), a, axes, keepdims)


def accumulate(ufunc: np.ufunc, a: Traced, axis: int | None = 0, dtype: Any = None) -> Traced:
    """A window as long as the axis, as JAX writes it. The compiler makes a scan of that."""
    a, axis = (a.reshape(-1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    dtype = ufunc.accumulate(np.zeros(1, a.dtype), dtype=dtype).dtype
    if a.size == 0:
        return a.astype(dtype)
    sizes = [size if each == axis else 1 for each, size in enumerate(a.shape)]
    rounding: dict[str, Any] = {STEPWISE: UNIT} if is_narrow(dtype) else {}
    return emit(
        "reduce_window",
        a.astype(dtype),
        as_traced(identity_of(ufunc, dtype), dtype),
        regions=_combiner(ufunc, dtype),
        window_dimensions=sizes,
        padding=[(size - 1, 0) for size in sizes],
        **rounding,
    )


def _over_all_axes(ufunc: np.ufunc) -> Callable[..., Any]:
    def function(
        a: Traced,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(ufunc, a, axis, dtype, keepdims=keepdims, initial=initial, where=where)

    return function


_REDUCTIONS: dict[np.ufunc, list[Any]] = {
    np.add: [np.sum],
    np.multiply: [np.prod],
    np.maximum: [np.max, np.amax],
    np.minimum: [np.min, np.amin],
    np.logical_or: [np.any],
    np.logical_and: [np.all],
    **{ufunc: [] for ufunc in (np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor)},
    np.logaddexp: [],
}
for _ufunc, _functions in _REDUCTIONS.items():
    translates((_ufunc, "reduce"))(functools.partial(reduce, _ufunc))
    translates((_ufunc, "accumulate"))(functools.partial(accumulate, _ufunc))
    translates(*_functions)(_over_all_axes(_ufunc))
translates(np.cumsum)(lambda a, axis=None, dtype=None: accumulate(np.add, a, axis, dtype))
translates(np.cumprod)(lambda a, axis=None, dtype=None: accumulate(np.multiply, a, axis, dtype))
translates(np.ptp)(lambda a, axis=None, **more: np.max(a, axis, **more) - np.min(a, axis, **more))
translates(np.count_nonzero)(lambda a, axis=None, **more: np.sum(a != 0, axis, **more))
translates(np.nansum)(lambda a, axis=None, **more: np.sum(a, axis, where=a == a, **more))
translates(np.trace)(lambda a, *args, **more: np.diagonal(a, *args, **more).sum(-1))


def _count(a: Traced, axis: Any) -> int:
    return math.prod(a.shape[each] for each in _axes(a, axis))


@translates(np.mean)
def mean(a: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    dtype = np.mean(np.zeros(1, a.dtype), dtype=dtype).dtype
    total = reduce(np.add, a, axis, np.float32 if is_narrow(dtype) else dtype, keepdims=keepdims)
    return (total / _count(a, axis)).astype(dtype)


@translates(np.nanmean)
def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = np.nansum(a, axis, keepdims=keepdims) / 1
    return total / (a == a).sum(axis, keepdims=keepdims).astype(total.dtype)


@translates(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = as_traced(a), as_traced(weights)
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise ValueError(
                f"weights of shape {weights.shape} do not fit {a.shape} on axis {axis}"
            )
        weights = reshaped(weights, weights.shape + (1,) * (a.ndim - 1 - axis % a.ndim))
    dtype = np.result_type(a.dtype, weights.dtype, *[np.float64] * (a.dtype.kind in "biu"))
    weights = as_traced(weights, dtype, a.shape)
    return (a * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


@translates(np.var)
def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    squares = _squared_size(a - mean(a, axis, dtype, keepdims=True))
    return squares.sum(axis, dtype, keepdims=keepdims) / max(_count(a, axis) - ddof, 0)


@translates(np.std)
def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _squared_size(x: Any) -> Any:
    return x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x


@translates(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = x.astype(np.float64) if x.dtype.kind in "biu" else x
    is_vector = len(_axes(x, axis)) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        return np.sqrt(_squared_size(x).sum(axis, keepdims=keepdims))
    if not is_vector:
        raise Error(f"wb.trace supports only the Frobenius norm of a matrix, not ord={ord!r}")
    if ord in (math.inf, -math.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    terms = (x != 0).astype(x.real.dtype) if ord == 0 else abs(x) if ord == 1 else abs(x) ** ord
    total = terms.sum(axis, keepdims=keepdims)
    return total if ord in (0, 1) else total ** (1 / ord)


def _find_extreme(ufunc: np.ufunc, a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Reduce pairs of (value, index). NaN wins, and of equals the first does."""

    def better(x: Any, i: Any, y: Any, j: Any) -> list[Any]:
        first_wins = (x > y if ufunc is np.maximum else x < y) | (x != x)
        return [np.where(first_wins, x, y), np.where(first_wins | ((x == y) & (i < j)), i, j)]

    data, each = (a.reshape(-1), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if data.shape[each] == 0:
        raise Error(f"no elements have no {ufunc.__name__}, and so no index of it")
    starts = as_traced(identity_of(ufunc, a.dtype), a.dtype), as_traced(0)
    region = scalar_region([a.dtype, np.int64] * 2, better)
    operands = data, iota(data.shape, each), *starts
    _, index = emit("reduce", *operands, regions=[region], dimensions=[each])
    return _kept(index, a, _axes(a, axis), keepdims)


translates(np.argmax)(functools.partial(_find_extreme, np.maximum))
translates(np.argmin)(functools.partial(_find_extreme, np.minimum))


def _sorted(keys: Traced, axis: int, *carried: Traced) -> Any:
    def comes_first(x: Any, y: Any, *_: Any) -> list[Any]:
        return [x < y if x.dtype.kind in "biu" else (x < y) | ((y != y) & (x == x))]  # NaN is last.

    region = scalar_region([x.dtype for x in (keys, *carried) for _ in range(2)], comes_first)
    axis = normalize_axis_index(axis, keys.ndim)
    return emit("sort", keys, *carried, regions=[region], dimension=axis, is_stable=True)


@translates(np.sort)
def sort(a: Traced, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    np.sort(
        [], kind=kind, stable=stable
    )  # NumPy checks these. A stable sort serves for every kind.
    return _sorted(a.reshape(-1), 0) if axis is None else _sorted(a, axis)


@translates(np.argsort)
def argsort(a: Traced, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    np.sort([], kind=kind, stable=stable)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    return _sorted(a, axis, iota(a.shape, axis))[1]


@translates(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes, count = _axes(a, axis), _count(a, axis)
    rows = np.moveaxis(a, axes, range(-len(axes), 0))
    rows = np.sort(rows.reshape(*rows.shape[: a.ndim - len(axes)], count))
    middle, last = rows[..., (count - 1) // 2 : count // 2 + 1].mean(-1), rows[..., -1]
    return _kept(np.where(last != last, np.nan, middle), a, axes, keepdims)


@translates(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if n < 0:
        raise ValueError(f"the order must be 0 or more, not {n}")
    if n == 0:
        return a
    axis = normalize_axis_index(axis, a.ndim)
    differ = np.not_equal if a.dtype == bool else np.subtract
    for _ in range(n):
        a = differ(a[on_axis(axis, np.s_[1:])], a[on_axis(axis, np.s_[:-1])])
    return a
