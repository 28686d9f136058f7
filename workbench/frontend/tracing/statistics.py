"""NumPy's and SciPy's statistics, and its searches in sorted arrays. Each is written in NumPy."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from workbench import build
from workbench.dialects import cf
from workbench.frontend.tracing.recording import builder
from workbench.frontend.tracing.shapes import full
from workbench.frontend.tracing.traced import Traced, as_traced, common_dtype
from workbench.frontend.tracing.translations import translates
from workbench.ir import Error


def _floats(x: Any) -> Any:
    x = as_traced(x)
    return x.astype(np.float64) if x.dtype.kind in "biu" else x


def softmax(x: Any, axis: Any = None) -> Any:
    powers = np.exp((x := _floats(x)) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = (x := _floats(x)) - _finite_max(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def log_sum_exp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = _floats(a) if b is None else np.where(as_traced(b) == 0, -np.inf, _floats(a))
    shift = _finite_max(a, axis)
    terms = np.exp(a - shift) if b is None else np.exp(a - shift) * b
    total = np.log(terms.sum(axis, keepdims=keepdims))
    return total + shift.reshape(total.shape)


def _finite_max(x: Any, axis: Any) -> Any:
    largest = x.max(axis, keepdims=True)
    return np.where(np.isfinite(largest), largest, 0)


@translates(np.cov)
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    tables = [np.atleast_2d(as_traced(x)) for x in (m, y) if x is not None]
    flat = [np.ndim(x) < 2 for x in (m, y) if x is not None]
    rows = np.concatenate([x if rowvar or f else x.T for x, f in zip(tables, flat, strict=True)])
    rows = rows.astype(np.result_type(rows.dtype, np.float64))
    centred = rows - rows.mean(1, keepdims=True)
    free = max(rows.shape[1] - ((not bias) if ddof is None else ddof), 0)
    return np.squeeze(centred @ centred.T.conj() / np.float64(free))


@translates(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = cov(x, y, rowvar)
    deviations = np.sqrt(np.diag(c)) if c.ndim else np.sqrt(c)
    return np.clip(c / deviations[..., None] / deviations, -1, 1).reshape(c.shape)


@translates(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """By linear interpolation, which is NumPy's default."""
    a, shares = as_traced(a), np.asarray(q)
    dtype = np.quantile(np.zeros(1, a.dtype), q if type(q) in (int, float) else shares).dtype
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    rows = np.moveaxis(a, axes, range(len(axes)))
    count = math.prod(rows.shape[: len(axes)])
    rows = np.sort(rows.reshape(count, *rows.shape[len(axes) :]), 0).astype(dtype)
    below = np.floor(shares * (count - 1)).astype(int)
    part = (
        (shares * (count - 1) - below).astype(dtype).reshape(shares.shape + (1,) * (rows.ndim - 1))
    )
    low, high = rows[below], rows[np.minimum(below + 1, count - 1)]
    between = np.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
    result = np.where(rows[-1] != rows[-1], rows[-1], between)
    kept = [1 if each in axes else size for each, size in enumerate(a.shape)]
    return as_traced(result.reshape(*shares.shape, *kept) if keepdims else result)


@translates(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    shares = q / 100 if type(q) in (int, float) else np.asarray(q) / 100
    return quantile(a, shares, axis, keepdims=keepdims)


@translates(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    """A binary search for all of `v` at once, a bit of the answer at a time. NaN is last."""
    np.searchsorted([], 0, side)  # For NumPy's message.
    a, v = as_traced(a), as_traced(v)
    if a.ndim != 1:
        raise ValueError(f"it searches a vector, not the shape {a.shape}")
    found: Any = full(v.shape, 0, np.int64)
    for bit in reversed(range(len(a).bit_length())):
        further = found + 2**bit
        x = a[np.minimum(further, len(a)) - 1]
        is_before = (x < v) | ((v != v) & (x == x)) if side == "left" else (x <= v) | (v != v)
        found = np.where((further <= len(a)) & is_before, further, found)
    return as_traced(found)


@translates(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = (as_traced(each, np.float64) for each in (x, xp, fp))
    if xp.shape != fp.shape or not xp.size:
        raise ValueError(f"xp and fp need one length, not the shapes {xp.shape} and {fp.shape}")
    low = np.clip(searchsorted(xp, x, "right") - 1, 0, len(xp) - 1)
    high = np.minimum(low + 1, len(xp) - 1)
    slope = (fp[high] - fp[low]) / (xp[high] - xp[low])
    inside = np.where(x == xp[low], fp[low], fp[low] + slope * (x - xp[low]))
    before, after = fp[0] if left is None else left, fp[-1] if right is None else right
    return as_traced(np.where(x < xp[0], before, np.where(x > xp[-1], after, inside)))


@translates(np.bincount)
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    x, length = as_traced(x), int(minlength)
    if not length:
        raise Error("the size of np.bincount depends on the data; give it a `minlength`")
    if x.ndim != 1 or x.dtype.kind not in "biu":
        raise TypeError("it counts a vector of integers")
    x = x.astype(np.int64)
    fits = ((x >= 0) & (x < length)).all()
    with builder():
        message = f"np.bincount was traced for numbers from 0 up to its minlength, {length}"
        cf.Assert.make(build.element_of(fits.value), msg=message)
    totals = full(length, 0, np.int64 if weights is None else np.float64)
    np.add.at(totals, x, 1 if weights is None else as_traced(weights, np.float64))
    return totals


@translates(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a = as_traced(a).reshape(-1)
    if isinstance(bins, str):
        raise Error("the number of bins would depend on the data; give a number, or the edges")
    edges = as_traced(bins) if np.ndim(bins) else _even_edges(a, int(bins), range)
    places = np.where(a == edges[-1], len(edges) - 1, searchsorted(edges, a, "right"))
    terms = as_traced(1 if weights is None else weights).reshape(-1)
    totals = full(len(edges) + 1, 0, terms.dtype)  # The first and the last are for what is outside.
    np.add.at(totals, places, terms)
    counts = totals[1:-1]
    return counts / np.diff(edges).astype(float) / counts.sum() if density else counts, edges


def _even_edges(a: Any, count: int, limits: Any) -> Any:
    if limits is not None and not any(isinstance(x, Traced) for x in limits):
        return as_traced(np.histogram_bin_edges(np.zeros(1, a.dtype), count, limits))
    low, high = map(_floats, limits or (a.min(), a.max()))
    low, high = np.where(low == high, low - 0.5, low), np.where(low == high, high + 0.5, high)
    inner = np.arange(count).astype(low.dtype) * ((high - low) / count) + low
    return np.append(inner, high)


@translates(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    chosen: Any = as_traced(default, common_dtype(*choicelist, default))
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        chosen = np.where(condition, choice, chosen)
    return chosen
