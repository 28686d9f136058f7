"""What each example computes, in NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.ir import Array


def max_pool(x: Array) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(1, 2))
    return windows[:, ::2, ::2].max(axis=(-2, -1))


def softmax(x: Array) -> Array:
    largest = x.max(axis=-1, keepdims=True)
    powers = np.exp(x - largest)
    total = powers.sum(axis=-1, keepdims=True)
    return powers / total


def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    mean = x.mean(axis=-1, keepdims=True)
    centred = x - mean
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    normalized = centred / np.sqrt(variance + 1e-5)
    return normalized * gain + bias


def attention(queries: Array, keys: Array, values: Array) -> Array:
    scores = np.einsum("bhqd,bhkd->bhqk", queries, keys) / queries.shape[-1] ** 0.5
    weights = softmax(scores)
    return weights @ values


def mlp_gradient(
    x: Array, target: Array, w1: Array, b1: Array, w2: Array, b2: Array
) -> tuple[Array, ...]:
    before = x @ w1 + b1
    hidden = np.maximum(before, 0)
    error = hidden @ w2 + b2 - target
    loss = (error * error).mean()
    d_output = error * (2 / error.size)
    d_before = np.where(before > 0, d_output @ w2.T, 0)
    return loss, x.T @ d_before, d_before.sum(axis=0), hidden.T @ d_output, d_output.sum(axis=0)


def cnn(images: Array, filters: Array, depthwise: Array, mixer: Array, classes: Array) -> Array:
    def windows(x: Array) -> Array:
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))

    features = np.maximum(np.einsum("bihwyx,oiyx->bohw", windows(images), filters), 0)
    smaller = np.einsum("bchwyx,cyx->bchw", windows(features)[:, :, ::2, ::2], depthwise[:, 0])
    mixed = np.maximum(np.einsum("bihw,oi->bohw", smaller, mixer[:, :, 0, 0]), 0)
    return mixed.max(axis=(2, 3)) @ classes


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum_two_axes": lambda x: x.sum(axis=(0, 2)),
    "row_sum": lambda x: x.sum(axis=1),
    "column_sum": lambda x: x.sum(axis=0),
    "any_size_sum": lambda x: x.sum(axis=(1, 2)),
    "argmax": lambda x: x.argmax(axis=0).astype(np.int32),
    "max_pool": max_pool,
    "multi_reduction": lambda v, acc: acc + v.sum(axis=(0, 2)),
    "masked_max": lambda v, acc, n: np.maximum(acc, v[:, :n].max(axis=1, initial=-np.inf)),
    "softmax": softmax,
    "layer_norm": layer_norm,
    "attention": attention,
    "mlp_gradient": mlp_gradient,
    "cnn": cnn,
}
