"""ATen's ops that take indices. An index that is out of range is clamped, or its write dropped."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.gather import GatherDimensions
from workbench.dialects.stablehlo.scatter import ScatterDimensions
from workbench.frontend.pytorch.elementwise import divide
from workbench.frontend.pytorch.reductions import running
from workbench.frontend.pytorch.sizes import Size, Unsupported, fixed, size_of
from workbench.frontend.pytorch.table import converts
from workbench.frontend.pytorch.tensors import (
    Spec,
    Tensor,
    apply,
    combiner,
    common_sizes,
    concatenate,
    full,
    index_tensor,
    iota,
    neutral,
    where,
    wrap,
)
from workbench.ir import I64


class Picks(NamedTuple):
    """`x[:, i, j]`: tensors of indices for some axes, and the whole of the others."""

    axes: tuple[int, ...]
    table: Tensor  # Its last axis has an index for each of those.
    sizes: tuple[Size, ...]  # Of what is picked.
    whole: tuple[int, ...]  # The axes of that which are the other axes of x.

    @staticmethod
    def of(x: Tensor, indices: dict[int, Tensor]) -> "Picks":
        """The indices' axes stay in place if they are side by side, and else go first."""
        axes, common = tuple(indices), common_sizes(indices.values())
        columns = [i.to(I64).expand(common).reshape([*common, 1]) for i in indices.values()]
        first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        others = [size for axis, size in enumerate(x.sizes) if axis not in axes]
        sizes = (*others[:first], *common, *others[first:])
        whole = tuple(a for a in range(len(sizes)) if not first <= a < first + len(common))
        return Picks(axes, concatenate(columns, len(common)), sizes, whole)


def gather(x: Tensor, indices: dict[int, Tensor]) -> Tensor:
    axes, table, sizes, whole = Picks.of(x, indices)
    if 0 in sizes:
        return full(sizes, 0, x.element)
    dims = GatherDimensions(whole, axes, (), (), axes, table.rank - 1)
    piece = Spec(tuple(1 if a in axes else n for a, n in enumerate(x.sizes)), x.element)
    same: Any = {"dimension_numbers": dims, "type": Spec(sizes, x.element).type}
    if piece.type.is_static:
        return wrap(
            stablehlo.Gather.of(x.value, table.value, slice_sizes=piece.sizes, **same), sizes
        )
    lengths = index_tensor(piece.sizes)
    return wrap(stablehlo.DynamicGather.of(x.value, table.value, lengths, **same), sizes)


def scatter(x: Tensor, indices: dict[int, Tensor], new: Any, how: str | None) -> Tensor:
    """`how` names the op that combines an old element with a new one. None replaces it."""
    axes, table, sizes, whole = Picks.of(x, indices)
    if isinstance(new, Tensor) and new.rank > len(sizes):
        new = new.reshape(new.sizes[new.rank - len(sizes) :])
    region = combiner([x.element] * 2, lambda old, new: apply(how, old, new) if how else new)
    updated = stablehlo.Scatter.of(
        [x.value],
        table.value,
        [full(sizes, new, x.element).value],
        dims=ScatterDimensions(whole, axes, (), (), axes, table.rank - 1),
        regions=[region],
    )
    return wrap(updated, x.sizes)


def _from_the_start(x: Tensor, indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.element.kind in ("bool", "uint") for index in given.values()):
        raise Unsupported("the size of x[mask] depends on the data; use torch.where")
    return {axis: where(i < 0, i + x.sizes[axis], i) for axis, i in given.items()}


converts("index.Tensor", "_unsafe_index")(lambda out, x, at: gather(x, _from_the_start(x, at)))
converts("embedding")(lambda out, table, rows, *for_gradients: gather(table, {0: rows}))


@converts("index_select")
def index_select(out: Spec, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return gather(x, {x.axis(dim): index}) if x.rank else x


@converts("index_put", "_unsafe_index_put")
def index_put(
    out: Spec, x: Tensor, indices: Sequence[Tensor | None], new: Tensor, accumulate: bool = False
) -> Tensor:
    *skipped, mask = indices
    if mask and mask.element.kind == "bool" and not any(skipped):
        spots = range(len(skipped), len(skipped) + mask.rank)
        leading = max(0, new.rank - (x.rank - spots.stop))
        if set(new.sizes[:leading]) - {1}:
            raise Unsupported("x[mask] = values needs one value for every place")
        new = new.to(x.element).reshape(new.sizes[leading:])
        return where(mask.expand(x.sizes, spots), x + new if accumulate else new, x)
    return scatter(x, _from_the_start(x, indices), new, "add" if accumulate else None)


def _along(dim: int, index: Tensor) -> dict[int, Tensor]:
    """The index on one axis, and each element's own position on the others."""
    axis = index.axis(dim)
    return {a: index if a == axis else iota(index.sizes, a) for a in range(index.rank)}


def _at_least_1d(x: Tensor) -> Tensor:
    return x.reshape(x.sizes or [1])


@converts("gather")
def gather_along(
    out: Spec, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> Tensor:
    return gather(_at_least_1d(x), _along(dim, _at_least_1d(index)))


def _scatter_along(how: str | None, out: Spec, x: Tensor, dim: int, index: Tensor, new: Any) -> Any:
    if 0 in index.sizes:
        return x
    index = _at_least_1d(index)
    if isinstance(new, Tensor):
        new = _at_least_1d(new)
        for axis, size in enumerate(index.sizes):
            new = new.slice(axis, 0, size)
    return scatter(_at_least_1d(x), _along(dim, index), new, how)


converts("scatter.src", "scatter.value")(functools.partial(_scatter_along, None))
converts("scatter_add")(functools.partial(_scatter_along, "add"))

_COMBINERS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


@converts("scatter_reduce.two")
def scatter_reduce(
    out: Spec, x: Tensor, dim: int, at: Tensor, new: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    how, put = _COMBINERS[reduce], lambda how, x, new: _scatter_along(how, out, x, dim, at, new)
    start = x if include_self else put(None, x, neutral(how, x.element))
    total = put(how, start, new)
    if reduce != "mean":
        return total
    counts = put("add", full(x.sizes, int(include_self), x.element), 1)
    return divide(total, apply("maximum", counts, 1), "floor" if x.element.is_integer else None)


@converts("masked_scatter")
def masked_scatter(out: Spec, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    flat = mask.expand(out.sizes).reshape([math.prod(out.sizes)])
    places = running("add", flat.to(I64), 0) - 1
    taken = gather(source.reshape([math.prod(source.sizes)]), {0: places})
    return where(mask, taken.reshape(out.sizes), x)


@converts("as_strided")
def as_strided(
    out: Spec, x: Tensor, sizes: Sequence[Size], strides: Sequence[Size], offset: Size = None
) -> Tensor:
    """It reads PyTorch's memory, so x is first put in the order that it has there."""
    steps = [fixed(size_of(step), "a stride") for step in x.example.stride()]
    x_offset = fixed(size_of(x.example.storage_offset()), "an offset")
    order = sorted(range(x.rank), key=lambda axis: -steps[axis])
    if x_offset or not x.example.permute(order).is_contiguous():
        raise Unsupported("its operand must be the whole of its memory")
    places = full(out.sizes, offset or 0, I64)
    for axis, stride in enumerate(strides):
        places = places + iota(out.sizes, axis) * stride
    return gather(x.permute(order).reshape([math.prod(x.sizes)]), {0: places})


def _pad_from_inside(
    fold: Callable[[Tensor, Size], Tensor], out: Spec, x: Tensor, pads: Any
) -> Any:
    for number, low in enumerate(pads[::2]):
        axis = x.rank - 1 - number
        x = gather(x, {axis: fold(iota([out.sizes[axis]], 0) - low, x.sizes[axis] - 1)})
    return x


converts(*(f"reflection_pad{n}d" for n in (1, 2, 3)))(
    functools.partial(_pad_from_inside, lambda i, last: -abs(abs(i) - last) + last)
)
converts(*(f"replication_pad{n}d" for n in (1, 2, 3)))(
    functools.partial(_pad_from_inside, lambda i, last: i)  # `gather` clamps it.
)
