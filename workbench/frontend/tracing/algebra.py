"""`np.linalg`, `np.fft`, and the calls that make grids."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from workbench.frontend.tracing.shapes import iota, on_axis
from workbench.frontend.tracing.traced import Traced, as_traced, common_dtype, emit
from workbench.frontend.tracing.translations import translates
from workbench.ir import Error


def _square(a: Any, *others: Any) -> Any:
    a = as_traced(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"it needs square matrices, not the shape {a.shape}")
    dtype = common_dtype(a, *others)
    return a.astype(np.float64 if dtype.kind in "biu" else dtype)


def _eliminated(table: Any) -> tuple[Any, Any]:
    """Gaussian elimination with row swaps, unrolled. Also gives the sign of the permutation."""
    rows = iota((table.shape[-2], 1), 0)
    sign: Any = as_traced(1, table.dtype, table.shape[:-2])
    for k in range(table.shape[-2]):
        best = k + abs(table[..., k:, k : k + 1]).argmax(-2, keepdims=True)
        pivot = np.take_along_axis(table, best, -2)
        table = np.where(rows == best, table[..., k : k + 1, :], table)
        head = pivot[..., k : k + 1]
        factors = np.where(head == 0, 0, table[..., k : k + 1] / head)
        table = np.where(rows == k, pivot, np.where(rows > k, table - factors * pivot, table))
        sign = np.where(best[..., 0, 0] == k, sign, -sign)
    return table, sign


@translates(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    """A singular matrix gives infinities or NaN, where NumPy raises."""
    a = _square(a, b := as_traced(b))
    sides, size = b[:, None] if b.ndim == 1 else b, a.shape[-1]
    batch = np.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    parts = [as_traced(x, a.dtype, (*batch, *x.shape[-2:])) for x in (a, sides)]
    table, _ = _eliminated(np.concatenate(parts, -1))
    how: dict[str, Any] = {"lower": False, "unit_diagonal": False, "transpose_a": "NO_TRANSPOSE"}
    upper, sides = table[..., :size], table[..., size:]
    x = emit("triangular_solve", upper, sides, shape=sides.shape, left_side=True, **how)
    return as_traced(x[..., 0] if b.ndim == 1 else x)


translates(np.linalg.inv)(lambda a: solve(a, np.eye(a.shape[-1], dtype=a.dtype)))
translates(np.linalg.cholesky)(lambda a: np.tril(emit("cholesky", _square(a), lower=True)))


@translates(np.linalg.det)
def det(a: Any) -> Any:
    upper, sign = _eliminated(_square(a))
    return np.diagonal(upper, 0, -2, -1).prod(-1) * sign


@translates(np.cross)
def cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(x, axis, -1) for x in (a, b))
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise Error("wb.trace supports np.cross of vectors with three elements")
    product = a * np.roll(b, -1, -1) - np.roll(a, -1, -1) * b
    return np.moveaxis(np.roll(product, -1, -1), -1, axis)


@translates(np.linspace)
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    dtype = common_dtype(start, stop, 1.0)
    start, stop = np.broadcast_arrays(*(as_traced(x, dtype) for x in (start, stop)))
    shares = np.linspace(0, 1, int(num), endpoint, dtype=dtype)
    return np.multiply.outer(1 - shares, start) + np.multiply.outer(shares, stop)


@translates(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(
        np.broadcast_to(x if isinstance(x, Traced) else as_traced(x), shape) for x in arrays
    )


@translates(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: Any = "xy") -> Any:
    lines = [as_traced(x).reshape(-1) for x in xi]
    zeros = [np.zeros(line.size, bool) for line in lines]
    thin = np.meshgrid(*zeros, sparse=True, indexing=indexing)
    shape = None if sparse else np.broadcast_shapes(*(x.shape for x in thin))
    return tuple(
        as_traced(x.reshape(y.shape), None, shape) for x, y in zip(lines, thin, strict=True)
    )


def _fft_n(kind: str, a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    np.fft.fft([0], norm=norm)  # For NumPy's message.
    a = as_traced(a)
    axes = normalize_axis_tuple(range(-len(s or a.shape), 0) if axes is None else axes, a.ndim)
    lengths = list(s or (a.shape[axis] for axis in axes))
    if kind == "IRFFT" and s is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    wanted = [*lengths[:-1], lengths[-1] // 2 + 1 if kind == "IRFFT" else lengths[-1]]
    for axis, length in zip(axes, wanted, strict=True):
        a = a[on_axis(axis, slice(length))]
        missing = [(0, (length - size) * (each == axis)) for each, size in enumerate(a.shape)]
        a = np.pad(a, missing) if length > a.shape[axis] else a
    dtype = np.result_type(float if a.dtype.kind in "biu" else a.dtype, np.complex64)
    if kind == "RFFT" and a.dtype.kind == "c":
        raise TypeError("it needs real numbers")
    last = range(-len(axes), 0)
    moved = np.moveaxis(a.astype(np.finfo(dtype).dtype if kind == "RFFT" else dtype), axes, last)
    result = np.moveaxis(emit("fft", moved, fft_type=kind, fft_length=lengths), last, axes)
    power = {"ortho": 0.5, "forward": 1}.get(norm or "", 0) * (1 if kind.startswith("I") else -1)
    return result * math.prod(lengths) ** power if power else result


def _fft_1(kind: str, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return _fft_n(kind, a, None if n is None else [int(n)], [axis], norm)


def _fft_2(kind: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None) -> Any:
    return _fft_n(kind, a, s, axes, norm)


for _kind in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _form in {"": _fft_1, "2": _fft_2, "n": _fft_n}.items():
        translates(getattr(np.fft, _kind + _suffix))(functools.partial(_form, _kind.upper()))


def _shifted(sign: int, x: Any, axes: Any = None) -> Any:
    axes = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


translates(np.fft.fftshift)(functools.partial(_shifted, 1))
translates(np.fft.ifftshift)(functools.partial(_shifted, -1))
