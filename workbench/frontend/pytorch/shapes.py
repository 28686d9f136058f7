"""ATen's ops that make tensors, or move their elements about."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import sympy

from workbench import build
from workbench.dialects import stablehlo
from workbench.frontend.pytorch.elementwise import complex_of
from workbench.frontend.pytorch.sizes import Size, Unsupported, fixed
from workbench.frontend.pytorch.table import converts
from workbench.frontend.pytorch.tensors import Spec, Tensor, concatenate, full, iota, where, wrap
from workbench.ir import F64, I1, I64

# Each result is given its sizes and its element type anyway, which is all that these do.
converts("view.default", "_unsafe_view", "squeeze", "unsqueeze", "_to_copy", "alias", "clone")(
    lambda out, x, *sizes: x
)
converts("detach", "lift_fresh_copy", "prims.convert_element_type")(lambda out, x, *dtype: x)
converts("empty", "empty_strided", "empty_permuted")(
    lambda out, *_: full(out.sizes, 0, out.element)
)
converts("full", "full_like", "fill.Scalar")(lambda out, _, n: full(out.sizes, n, out.element))
converts("scalar_tensor")(lambda out, number: full((), number, out.element))
converts("copy")(lambda out, old, new, non_blocking=False: new.expand(out.sizes))
converts("expand")(lambda out, x, sizes, implicit=False: x.expand(out.sizes))
converts("prims.broadcast_in_dim")(lambda out, x, sizes, axes: x.expand(out.sizes, axes))
converts("permute")(lambda out, x, dims: x.permute([x.axis(dim) for dim in dims]))
converts("prims.iota")(lambda out, n, start, step, requires_grad: iota([n], 0) * step + start)


@converts("arange.start_step")
def arange(out: Spec, start: Any, end: Any, step: Any = 1) -> Tensor:
    counts = iota(out.sizes, 0).to(I64 if out.element.is_integer else F64)
    return counts if (start, step) == (0, 1) else counts * step + start


@converts("view.dtype")
def reinterpret(out: Spec, x: Tensor, dtype: Any) -> Tensor:
    if x.element.bits != out.element.bits:
        raise Unsupported(f"{x.element} and {out.element} differ in width")
    return wrap(build.bitcast(x.value, out.element), x.sizes)


@converts("view_as_real")
def as_real(out: Spec, z: Tensor) -> Tensor:
    parts = [wrap(part, z.sizes).reshape([*z.sizes, 1]) for part in build.parts(z.value)]
    return concatenate(parts, z.rank)


@converts("view_as_complex")
def as_complex(out: Spec, x: Tensor) -> Tensor:
    return complex_of(x.slice(out.rank, 0, 1), x.slice(out.rank, 1, 1))


@converts("cat")
def cat(out: Spec, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    kept = [x.to(out.element) for x in parts if 0 not in x.sizes]
    return concatenate(kept, out.axis(dim)) if kept else full(out.sizes, 0, out.element)


def _first(index: Size | None, size: Size) -> Size:
    """Where a slice begins, by Python's rules."""
    if index is None or index == 0:
        return 0
    if not (sympy.sympify(index).is_nonnegative or sympy.sympify(index).is_negative):
        raise Unsupported(f"the sign of the index {index} is not known")
    return sympy.Max(index + size, 0) if index < 0 else sympy.Min(index, size)


@converts("slice.Tensor")
def slice_(
    out: Spec, x: Tensor, dim: int = 0, start: Size = None, end: Size = None, step: int = 1
) -> Tensor:
    axis = x.axis(dim)
    return x.slice(axis, _first(start, x.sizes[axis]), out.sizes[axis], fixed(step, "a step"))


@converts("select.int")
def select(out: Spec, x: Tensor, dim: int, index: Size) -> Tensor:
    size = x.sizes[x.axis(dim)]
    return x.slice(x.axis(dim), index + size if sympy.sympify(index).is_negative else index, 1)


@converts("split_with_sizes")
def split(out: Spec, x: Tensor, sizes: Sequence[Size], dim: int = 0) -> list[Tensor]:
    starts = itertools.accumulate(sizes, initial=0)
    return [x.slice(x.axis(dim), *part) for part in zip(starts, sizes, strict=False)]


@converts("slice_scatter")
def slice_scatter(
    out: Spec,
    x: Tensor,
    new: Tensor,
    dim: int = 0,
    start: Size = None,
    end: Size = None,
    step: int = 1,
) -> Tensor:
    axis, new = x.axis(dim), new.to(x.element)
    first, count = _first(start, x.sizes[axis]), new.sizes[axis]
    if count in (0, x.sizes[axis]):
        return new if count != 0 else x
    if step == 1:
        starts = [full((), first if each == axis else 0, I64).value for each in range(x.rank)]
        return wrap(stablehlo.DynamicUpdateSlice.of(x.value, new.value, starts), x.sizes)
    amounts = [(0, 0, 0)] * x.rank
    amounts[axis] = first, x.sizes[axis] - first - (count - 1) * step - 1, step - 1
    return where(full(new.sizes, True, I1).pad(amounts, False), new.pad(amounts, 0), x)


@converts("select_scatter")
def select_scatter(out: Spec, x: Tensor, new: Tensor, dim: int, index: Size) -> Tensor:
    return slice_scatter(out, x, new.reshape(x.with_size(x.axis(dim), 1)), dim, index)


@converts("constant_pad_nd")
def pad(out: Spec, x: Tensor, amounts: Sequence[Size], value: Any = 0) -> Tensor:
    """The amounts come in pairs, from the last axis backwards."""
    pairs = [(low, high, 0) for low, high in zip(amounts[::2], amounts[1::2], strict=True)]
    return x.pad([(0, 0, 0)] * (x.rank - len(pairs)) + pairs[::-1], value)


@converts("flip")
def flip(out: Spec, x: Tensor, dims: Sequence[int]) -> Tensor:
    if not dims or not x.rank:
        return x
    return wrap(stablehlo.Reverse.of(x.value, dimensions=x.axes(dims)), x.sizes)


@converts("repeat")
def repeat(out: Spec, x: Tensor, counts: Sequence[Size]) -> Tensor:
    x = x.reshape([1] * (len(counts) - x.rank) + list(x.sizes))
    spread = [size for pair in zip(counts, x.sizes, strict=True) for size in pair]
    return x.expand(spread, range(1, len(spread), 2))


@converts("diagonal")
def diagonal(out: Spec, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """In a flattened matrix, the diagonal is a slice with a step."""
    pair = x.axis(dim1), x.axis(dim2)
    x = x.permute([*(axis for axis in range(x.rank) if axis not in pair), *pair])
    columns = fixed(x.sizes[-1], "the width of the matrix")
    flat = x.reshape([*x.sizes[:-2], math.prod(x.sizes[-2:])])
    return flat.slice(out.rank - 1, max(offset, -offset * columns), out.sizes[-1], columns + 1)
