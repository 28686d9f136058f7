"""ATen's poolings, and their gradients."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects import stablehlo
from workbench.frontend.pytorch.indexing import gather, scatter
from workbench.frontend.pytorch.products import for_each_axis
from workbench.frontend.pytorch.reductions import better_of
from workbench.frontend.pytorch.sizes import fixed
from workbench.frontend.pytorch.table import converts
from workbench.frontend.pytorch.tensors import (
    Spec,
    Tensor,
    apply,
    combiner,
    concatenate,
    constant,
    full,
    iota,
    neutral,
    wrap,
)
from workbench.ir import I64


class Slide(NamedTuple):
    """How a window moves along one axis."""

    length: int
    places: int
    size: int
    stride: int
    padding: int
    dilation: int

    @property
    def after(self) -> int:
        """The padding at the end. With `ceil_mode`, the last window needs more."""
        reach = (self.places - 1) * self.stride + (self.size - 1) * self.dilation + 1
        return reach - self.length - self.padding


def _slides(rank: int, x: Spec, out: Spec, size: Any, stride: Any, *others: Any) -> list[Slide]:
    lengths = ([fixed(n, "an image") for n in each.sizes[-rank:]] for each in (x, out))
    numbers = (for_each_axis(each, rank) for each in (size, stride or size, *others))
    return [Slide(*axis) for axis in zip(*lengths, *numbers, strict=True)]


def _pool(xs: Sequence[Tensor], starts: Sequence[Any], body: Any, slides: list[Slide]) -> Any:
    ones = [1] * (xs[0].rank - len(slides))
    pooled = stablehlo.ReduceWindow.make(
        [x.value for x in xs],
        [full((), start, x.element).value for x, start in zip(xs, starts, strict=True)],
        window_dimensions=ones + [slide.size for slide in slides],
        window_strides=ones + [slide.stride for slide in slides],
        window_dilations=ones + [slide.dilation for slide in slides],
        padding=[(0, 0)] * len(ones) + [(slide.padding, slide.after) for slide in slides],
        regions=[combiner([x.element for x in xs] * 2, body)],
    )
    sizes = [*xs[0].sizes[: len(ones)], *(slide.places for slide in slides)]
    return [wrap(result, sizes) for result in pooled.results]


def _max_pool(
    rank: int,
    out: Spec,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> list[Tensor]:
    """The indices are found by an op of their own, which goes if nothing uses them."""
    slides, low = (
        _slides(rank, x, out, size, stride, padding, dilation),
        neutral("maximum", x.element),
    )
    image = x.sizes[-rank:]
    places = iota([math.prod(image)], 0).reshape(image).expand(x.sizes)
    (values,) = _pool([x], [low], functools.partial(apply, "maximum"), slides)
    return [values, _pool([x, places], [low, math.prod(image)], better_of("maximum"), slides)[1]]


def _max_pool_backward(rank: int, out: Spec, gradient: Tensor, x: Tensor, *others: Any) -> Tensor:
    rows = math.prod(x.sizes[:-rank])
    places = others[-1].reshape([rows, math.prod(gradient.sizes[-rank:])])
    zeros = full([rows, math.prod(x.sizes[-rank:])], 0, x.element)
    indices = {0: iota(places.sizes, 0), 1: places}
    return scatter(zeros, indices, gradient.reshape(places.sizes), "add")


def _divisors(slides: list[Slide], with_padding: bool, override: int | None, x: Spec) -> Tensor:
    counts = []
    for slide in slides:
        starts = np.arange(slide.places) * slide.stride - slide.padding
        margin = slide.padding * with_padding
        ends = np.minimum(starts + slide.size, slide.length + margin)
        counts.append(ends - np.maximum(starts, -margin))
    return constant(override or functools.reduce(np.multiply.outer, counts), x.working)


def _average_pool(
    rank: int,
    out: Spec,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    slides = _slides(rank, x, out, size, stride, padding, 1)
    (sums,) = _pool([x.to(x.working)], [0], Tensor.__add__, slides)
    return sums / _divisors(slides, count_include_pad, divisor_override, x)


def _average_pool_backward(rank: int, out: Spec, gradient: Tensor, x: Tensor, *args: Any) -> Tensor:
    """Each element gets the shares of the windows that it was in."""
    size, stride, padding, _, *dividing = args
    slides = _slides(rank, x, gradient, size, stride, padding, 1)
    shares = gradient.to(x.working) / _divisors(slides, dividing[0], dividing[1], x)
    amounts = [(s.size - 1 - s.padding, s.size - 1 - s.after, s.stride - 1) for s in slides]
    spread = shares.pad([(0, 0, 0)] * (x.rank - rank) + amounts, 0)
    back = [Slide(s.length + s.size - 1, s.length, s.size, 1, 0, 1) for s in slides]
    return _pool([spread], [0], Tensor.__add__, back)[0]


def _spans(length: Any, count: Any) -> list[range]:
    length, count = fixed(length, "an image"), fixed(count, "an image")
    return [range(n * length // count, -(-(n + 1) * length // count)) for n in range(count)]


@converts("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_average_pool(out: Spec, x: Tensor, counts: Sequence[int]) -> Tensor:
    x = x.to(x.working)
    for axis in range(x.rank - len(counts), x.rank):
        spans = _spans(x.sizes[axis], out.sizes[axis])
        if x.sizes[axis] % len(spans) == 0:
            sizes = x.with_size(axis, len(spans))
            split = x.reshape([*sizes[: axis + 1], len(spans[0]), *sizes[axis + 1 :]])
            x = split.mean([axis + 1]).reshape(sizes)
        else:
            x = concatenate([x.slice(axis, s.start, len(s)).mean([axis]) for s in spans], axis)
    return x


@converts("adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_max_pool(out: Spec, x: Tensor, counts: Sequence[int]) -> list[Tensor]:
    """Without its indices."""
    for axis in range(x.rank - len(counts), x.rank):
        parts = (x.slice(axis, s.start, len(s)) for s in _spans(x.sizes[axis], out.sizes[axis]))
        x = concatenate([part.reduce("maximum", [axis]) for part in parts], axis)
    return [x]


def _adaptive_average_pool_backward(rank: int, out: Spec, gradient: Tensor, x: Tensor) -> Tensor:
    total = gradient.to(x.working)
    for axis in range(x.rank - rank, x.rank):
        spans = _spans(x.sizes[axis], total.sizes[axis])
        triples = [(n, i, len(span)) for n, span in enumerate(spans) for i in span]
        windows, places, lengths = (constant(column, I64) for column in zip(*triples, strict=True))
        shares = gather(total, {axis: windows})
        shares = shares / lengths.expand(shares.sizes, [axis])
        zeros = full(total.with_size(axis, x.sizes[axis]), 0, total.element)
        total = scatter(zeros, {axis: places}, shares, "add")
    return total


_BY_RANK: dict[str, Callable[..., Any]] = {
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "avg_pool{}d": _average_pool,
    "avg_pool{}d_backward": _average_pool_backward,
    "_adaptive_avg_pool{}d_backward": _adaptive_average_pool_backward,
}
for _name, _conversion in _BY_RANK.items():
    for _rank in (2, 3):
        converts(_name.format(_rank))(functools.partial(_conversion, _rank))
