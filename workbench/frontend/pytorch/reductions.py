"""ATen's ops that work along axes: reductions, running totals, sorts and transforms."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from workbench.dialects import stablehlo
from workbench.frontend.pytorch.sizes import fixed, is_formula
from workbench.frontend.pytorch.table import converts
from workbench.frontend.pytorch.tensors import (
    Spec,
    Tensor,
    apply,
    combiner,
    full,
    iota,
    keeping,
    neutral,
    where,
    wrap,
)
from workbench.ir import I1, I64

Dims = int | Sequence[int] | None


def _reduce(name: str, out: Spec, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return x.to(out.element).to(out.working).reduce(name, x.axes(dim))


for _name, _ops in {
    "add": ["sum"],
    "multiply": ["prod"],
    "maximum": ["amax", "max.default"],
    "minimum": ["amin", "min.default"],
}.items():
    converts(*_ops)(functools.partial(_reduce, _name))


@converts("any")
def any_of(out: Spec, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return x.to(I1).reduce("maximum", [] if dim == [] else x.axes(dim))


@converts("mean")
def mean(out: Spec, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return x.to(out.working).mean(x.axes(dim))


@converts("var.correction", "prims.var")
def variance(
    out: Spec, x: Tensor, dim: Dims = None, correction: Any = None, keepdim: bool = False
) -> Tensor:
    axes, x = x.axes(dim), x.to(x.working)
    distance = x - x.mean(axes)
    distance = abs(distance) if x.element.kind == "complex" else distance
    count = full((), math.prod(x.sizes[axis] for axis in axes), distance.element)
    free = apply("maximum", count - (1 if correction is None else correction), 0)
    return (distance * distance).reduce("add", axes) / free


@converts("var_mean.correction")
def variance_and_mean(out: Spec, x: Tensor, dim: Dims = None, **options: Any) -> list[Tensor]:
    return [variance(out, x, dim, **options), x.to(x.working).mean(x.axes(dim))]


def better_of(name: str) -> Any:
    """The combiner for pairs of (value, index). NaN wins, and of equals the first does."""

    def better(x: Tensor, i: Tensor, y: Tensor, j: Tensor) -> list[Tensor]:
        wins = (x > y if name == "maximum" else x < y) | x.differs(x)
        return [where(wins, x, y), where(wins | (x.equals(y) & (i < j)), i, j)]

    return better


def _extreme(name: str, out: Spec, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The values, and their indices."""
    x = x.reshape([math.prod(x.sizes)]) if dim is None or not x.rank else x
    axis = x.axis(dim or 0)
    found = stablehlo.Reduce.make(
        [x.value, iota(x.sizes, axis).value],
        [full((), neutral(name, x.element), x.element).value, full((), 0, I64).value],
        dimensions=[axis],
        regions=[combiner([x.element, I64] * 2, better_of(name))],
    )
    return [keeping(result, x, [axis]) for result in found.results]


converts("max.dim")(functools.partial(_extreme, "maximum"))
converts("min.dim")(functools.partial(_extreme, "minimum"))
converts("argmax")(lambda *args, **kwargs: _extreme("maximum", *args, **kwargs)[1])
converts("argmin")(lambda *args, **kwargs: _extreme("minimum", *args, **kwargs)[1])


def running(name: str, x: Tensor, axis: int) -> Tensor:
    """A window as long as the axis, which the compiler makes a scan of."""
    if not x.rank or 0 in x.sizes:
        return x
    start = neutral(name, x.element)
    if is_formula(length := x.sizes[axis]):  # A window needs its size. A triangle does not.
        square = length, length
        lines = x.move_last(axis).expand([*x.move_last(axis).sizes, length], range(x.rank))
        totals = where(iota(square, 0) <= iota(square, 1), lines, start).reduce(name, [x.rank - 1])
        back = [*range(axis), x.rank - 1, *range(axis, x.rank - 1)]
        return totals.reshape(lines.sizes[:-1]).permute(back)
    window = [length if each == axis else 1 for each in range(x.rank)]
    scanned = stablehlo.ReduceWindow.of(
        [x.value],
        [full((), start, x.element).value],
        window_dimensions=window,
        padding=[(size - 1, 0) for size in window],
        regions=[combiner([x.element] * 2, functools.partial(apply, name))],
    )
    return wrap(scanned, x.sizes)


converts("cumsum")(lambda out, x, dim: running("add", x.to(out.working), x.axis(dim)))
converts("cumprod")(lambda out, x, dim: running("multiply", x.to(out.working), x.axis(dim)))


@converts("sort")
def sort(
    out: Spec, x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Tensor]:
    """It is always stable, and takes NaN for the largest."""

    def comes_first(a: Tensor, b: Tensor, *_: Tensor) -> Tensor:
        low, high = (b, a) if descending else (a, b)
        return (low < high) | (high.differs(high) & low.equals(low))

    x = x.reshape(x.sizes or [1])
    ordered = stablehlo.Sort.make(
        [x.value, iota(x.sizes, x.axis(dim)).value],
        dimension=x.axis(dim),
        is_stable=True,
        regions=[combiner([x.element, x.element, I64, I64], comes_first)],
    )
    return [wrap(result, x.sizes) for result in ordered.results]


@converts("topk")
def top_k(
    out: Spec, x: Tensor, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tensor]:
    return [each.slice(x.axis(dim), 0, k) for each in sort(out, x, dim, largest)]


def _fft(kind: str, out: Spec, x: Tensor, dims: Sequence[int], scaling: int) -> Tensor:
    """`scaling` is 0, 1 or 2 to divide by 1, by √n or by n. StableHLO's inverse divides by n."""
    order = [*(axis for axis in range(x.rank) if axis not in dims), *dims]
    lengths = [fixed((out if kind == "IRFFT" else x).sizes[dim], "a length") for dim in dims]
    result = stablehlo.Fft.of(x.permute(order).value, fft_type=kind, fft_length=lengths)
    sizes = [*(out.sizes[axis] for axis in order[:-1]), result.type.shape[-1]]
    power = kind.startswith("I") - scaling / 2
    scaled = wrap(result, sizes) * math.prod(lengths) ** power if power else wrap(result, sizes)
    return scaled.permute([order.index(axis) for axis in range(x.rank)])


@converts("_fft_r2c")
def real_fft(out: Spec, x: Tensor, dims: Sequence[int], scaling: int, onesided: bool) -> Tensor:
    return _fft("RFFT", out, x, dims, scaling) if onesided else fft(out, x, dims, scaling, True)


@converts("_fft_c2c")
def fft(out: Spec, x: Tensor, dims: Sequence[int], scaling: int, forward: bool) -> Tensor:
    return _fft("FFT" if forward else "IFFT", out, x.to(out.element), dims, scaling)


converts("_fft_c2r")(lambda out, x, dims, scaling, last: _fft("IRFFT", out, x, dims, scaling))
