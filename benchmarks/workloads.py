"""The programs of the speed table, each written for JAX and for NumPy.

Workbench, XLA and IREE all get the StableHLO that JAX exports.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

N = 4096


@dataclass(frozen=True)
class Workload:
    name: str
    jax: Callable
    numpy: Callable
    shapes: list[tuple[int, ...]]
    make: Callable | None = None  # From a generator to the inputs, if they are not plain f32.

    def inputs(self):
        rng = np.random.default_rng(0)
        if self.make:
            return self.make(rng)
        return [rng.standard_normal(shape, np.float32) for shape in self.shapes]


def in_both(name, function, *shapes):
    """A workload whose function takes the library as its first argument."""
    return Workload(name, lambda *xs: function(jnp, *xs), lambda *xs: function(np, *xs), shapes)


def softmax(xp, x):
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(xp, x, gain, bias):
    centred = x - x.mean(-1, keepdims=True)
    return centred / xp.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias


def attention(xp, q, k, v):
    return softmax(xp, q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5) @ v


def top_8(x):
    places = np.argpartition(x, -8)[:, -8:]
    places = np.take_along_axis(places, np.argsort(-np.take_along_axis(x, places, 1)), 1)
    return np.take_along_axis(x, places, 1), places


def pool_in_jax(x):
    return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def pool_in_numpy(x):
    x = np.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=-np.inf)
    x = np.maximum(np.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
    return np.maximum(np.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2])


def convolve_in_jax(x, w):
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layout)


def convolve_in_numpy(x, w):
    padded, (_, height, width, _) = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), x.shape
    return sum(padded[:, i : i + height, j : j + width] @ w[i, j] for i, j in np.ndindex(3, 3))


def scatter_inputs(rng):
    return rng.integers(0, 2**16, 2**22, np.int32), rng.standard_normal(2**22, np.float32)


def fft_inputs(rng):
    return [rng.standard_normal((256, 2 * N), np.float32).view(np.complex64)]


def reductions(rows, columns, suffix=""):
    shape = rows, columns
    return [
        in_both(f"row sum{suffix}", lambda xp, x: x.sum(1), shape),
        in_both(f"column sum{suffix}", lambda xp, x: x.sum(0), shape),
        in_both(f"full sum{suffix}", lambda xp, x: x.sum(), shape),
        in_both(f"row max{suffix}", lambda xp, x: x.max(1), shape),
        in_both(f"row argmax{suffix}", lambda xp, x: x.argmax(1), shape),
        in_both(f"softmax{suffix}", softmax, shape),
        in_both(f"layer norm{suffix}", layer_norm, shape, (columns,), (columns,)),
    ]


SUITE = [
    *reductions(N, N),
    in_both("sum of 256³, axes 0 and 2", lambda xp, x: x.sum((0, 2)), (256, 256, 256)),
    in_both("row sum, 1,048,576 × 16", lambda xp, x: x.sum(1), (2**20, 16)),
    in_both("cumulative sum", lambda xp, x: x.cumsum(1), (N, N)),
    Workload("top 8", lambda x: tuple(jax.lax.top_k(x, 8)), top_8, [(1024, 16384)]),
    Workload("max pool", pool_in_jax, pool_in_numpy, [(8, 112, 112, 64)]),
]

HEAVY = [
    in_both("matmul", lambda xp, a, b: a @ b, (512, 512), (512, 512)),
    Workload("convolution", convolve_in_jax, convolve_in_numpy, [(8, 56, 56, 64), (3, 3, 64, 64)]),
    in_both("attention", attention, *[(8, 512, 64)] * 3),
    Workload(
        "scatter-add",
        lambda places, x: jnp.zeros(2**16).at[places].add(x),
        lambda places, x: np.bincount(places, x, 2**16),
        [],
        scatter_inputs,
    ),
    in_both("row sort", lambda xp, x: xp.sort(x, 1), (256, N)),
    Workload("row FFT", jnp.fft.fft, np.fft.fft, [], fft_inputs),
]

AWKWARD = [
    *reductions(1000, 1003, ", 1000 × 1003"),
    in_both("matmul, 1024³", lambda xp, a, b: a @ b, (1024, 1024), (1024, 1024)),
    in_both("matmul, 250 × 251 × 253", lambda xp, a, b: a @ b, (250, 251), (251, 253)),
    *reductions(30, 100, ", 30 × 100"),
]


def iree_binary(text):
    from iree import compiler

    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    flags += ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
    return compiler.compile_str(text, input_type="stablehlo", extra_args=flags)
