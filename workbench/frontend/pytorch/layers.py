"""ATen's ops that are whole layers: softmax, the norms, and attention."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.frontend.pytorch.elementwise import exp, power
from workbench.frontend.pytorch.indexing import gather, scatter
from workbench.frontend.pytorch.products import product
from workbench.frontend.pytorch.reductions import running
from workbench.frontend.pytorch.reductions import variance as variance_of
from workbench.frontend.pytorch.sizes import Unsupported, fixed
from workbench.frontend.pytorch.table import converts
from workbench.frontend.pytorch.tensors import (
    Spec,
    Tensor,
    apply,
    constant,
    full,
    iota,
    neutral,
    where,
)
from workbench.ir import I64, limits_of


@converts("_softmax")
def softmax(out: Spec, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    x = x.to(x.working)
    powers = exp(x - x.reduce("maximum", x.axes(dim)))
    return powers / powers.reduce("add", x.axes(dim))


@converts("_log_softmax")
def log_softmax(out: Spec, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    x = x.to(x.working)
    shifted = x - x.reduce("maximum", x.axes(dim))
    return shifted - apply("log", exp(shifted).reduce("add", x.axes(dim)))


def _normalized(x: Tensor, axes: Sequence[int], eps: float) -> list[Tensor]:
    """With its mean, and 1 over its deviation."""
    x = x.to(x.working)
    centred = x - (mean := x.mean(axes))
    scale = apply("rsqrt", (centred * centred).mean(axes) + eps)
    return [centred * scale, mean, scale]


def _affine(x: Tensor, gain: Tensor | None, bias: Tensor | None, axes: Sequence[int]) -> Tensor:
    x = x * gain.expand(x.sizes, axes) if gain else x
    return x + bias.expand(x.sizes, axes) if bias else x


@converts("native_layer_norm")
def layer_norm(out: Spec, x: Tensor, shape: Any, gain: Any, bias: Any, eps: float) -> list[Tensor]:
    axes = range(x.rank - len(shape), x.rank)
    y, *moments = _normalized(x, axes, eps)
    return [_affine(y, gain, bias, axes), *moments]


@converts("native_group_norm")
def group_norm(out: Spec, x: Tensor, gain: Any, bias: Any, *numbers: Any) -> list[Tensor]:
    batch, features, area, groups, eps = numbers
    y, *moments = _normalized(x.reshape([batch, groups, features // groups * area]), [2], eps)
    return [_affine(y.reshape(x.sizes), gain, bias, [1]), *moments]


@converts("_native_batch_norm_legit_no_training")
def batch_norm(out: Spec, x: Tensor, gain: Any, bias: Any, *statistics: Any) -> list[Tensor]:
    mean, variance, _, eps = statistics
    scale = apply("rsqrt", variance.to(x.working) + eps)
    y = x.to(x.working) - mean.expand(x.sizes, [1])
    nothing = full([0], 0, x.element)
    return [_affine(y, scale * gain if gain else scale, bias, [1]), nothing, nothing]


@converts("_native_batch_norm_legit.no_stats")
def batch_norm_of_batch(out: Spec, x: Tensor, gain: Any, bias: Any, *others: Any) -> list[Tensor]:
    y, *moments = _normalized(x, [0, *range(2, x.rank)], eps=others[-1])
    return [_affine(y, gain, bias, [1]), *moments]


@converts("_native_batch_norm_legit.default", "_native_batch_norm_legit_functional")
def batch_norm_with_totals(out: Spec, x: Tensor, gain: Any, bias: Any, *others: Any) -> Any:
    """In training, it also gives the running mean and variance their new values."""
    mean, variance, training, momentum, eps = others
    if not training:
        return [*batch_norm(out, x, gain, bias, mean, variance, momentum, eps), mean, variance]
    results, axes = batch_norm_of_batch(out, x, gain, bias, eps), [0, *range(2, x.rank)]
    moments = zip((results[1], variance_of(out, x, axes)), (mean, variance), strict=True)
    return [
        *results,
        *(x.reshape(old.sizes) * momentum + old * (1 - momentum) for x, old in moments),
    ]


@converts("scaled_dot_product_attention")
def attention(
    out: Spec,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """A row in which everything is masked gives zeros."""
    if dropout_p:
        raise Unsupported("in training it draws random numbers; call `model.eval()` first")

    def for_each_head(x: Tensor) -> Tensor:
        if enable_gqa and x.sizes[-3] != out.sizes[-3]:
            *batch, heads, rows, columns = x.sizes
            sizes = [*batch, heads, out.sizes[-3] // heads, rows, columns]
            spread = x.expand(sizes, [*range(x.rank - 2), x.rank - 1, x.rank])
            x = spread.reshape([*batch, out.sizes[-3], rows, columns])
        return x.to(out.working).expand([*out.sizes[:-2], *x.sizes[-2:]])

    scale = 1 / math.sqrt(fixed(query.sizes[-1], "a head's width")) if scale is None else scale
    scores = product(for_each_head(query), for_each_head(key), summed=-1) * scale
    if is_causal:
        attn_mask = iota(scores.sizes[-2:], 0) >= iota(scores.sizes[-2:], 1)
    if attn_mask:
        is_boolean = attn_mask.element.kind == "bool"
        scores = where(attn_mask, scores, -math.inf) if is_boolean else scores + attn_mask
    last, lowest = [out.rank - 1], float(limits_of(out.working.dtype).min)
    powers = exp(scores - apply("maximum", scores.reduce("maximum", last), lowest))
    return product(powers / apply("maximum", powers.reduce("add", last), 1), for_each_head(value))


@converts("_cdist_forward")
def distances(out: Spec, x: Tensor, y: Tensor, p: float, compute_mode: Any) -> Tensor:
    rows = x.reshape([*x.sizes[:-1], 1, x.sizes[-1]])
    return _norm(rows - y.reshape([*y.sizes[:-2], 1, *y.sizes[-2:]]), p)


@converts("_pdist_forward")
def distances_of_pairs(out: Spec, x: Tensor, p: float = 2) -> Tensor:
    firsts, seconds = np.triu_indices(fixed(x.sizes[0], "the number of points"), 1)
    return _norm(gather(x, {0: constant(firsts)}) - gather(x, {0: constant(seconds)}), p)


def _norm(x: Tensor, p: float) -> Tensor:
    last = [x.rank - 1]
    if p in (0, math.inf):
        return (
            abs(x).reduce("maximum", last) if p else x.differs(0).to(x.element).reduce("add", last)
        )
    return power(power(abs(x), p).reduce("add", last), 1 / p)


@converts("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    out: Spec,
    table: Tensor,
    rows: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> list[Tensor]:
    """`mode` is 0, 1 or 2 for the sum, mean or maximum. Its other results are for the gradient."""
    starts = scatter(full(rows.sizes, 0, I64), {0: offsets}, 1, "add")
    bags = {0: where(rows.equals(padding_idx), -1, running("add", starts, 0) - 1)}
    taken, how = gather(table, {0: rows}), "maximum" if mode == 2 else "add"
    taken = taken * weights.expand(taken.sizes, [0]) if weights else taken
    totals = scatter(full(out.sizes, neutral(how, out.element), out.element), bags, taken, how)
    counts = scatter(full([out.sizes[0], 1], 0, out.element), bags, 1, "add")
    return [where(counts > 0, totals / counts if mode == 1 else totals, 0)]
