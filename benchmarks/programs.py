"""Whole programs through `fast`, against XLA, in one process.

    python -m benchmarks.programs [REGEX]

Each answer is checked against XLA's. The two then take turns, and a time is the median turn.
"""

import re
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

import workbench as wb
from benchmarks.lowering import layer_norm
from benchmarks.waiting import blocks, mlp_gradient, normal, residual_block
from workbench.measure.timing import duration, measure

ROUNDS = 5
REST = 0.03  # Seconds. XLA's threads spin for a while after their work.


def decoding_step(x, keys, values, query, out, up, down):
    q = (layer_norm(x, 1.0, 0.0) @ query).reshape(8, 64)
    attention = jax.nn.softmax(jnp.einsum("hf,htf->ht", q, keys) / 8)
    x += jnp.einsum("ht,htf->hf", attention, values).reshape(1, 512) @ out
    return x + jax.nn.gelu(layer_norm(x, 1.0, 0.0) @ up) @ down


def recurrent_net(xs, w, u):
    return jax.lax.scan(lambda h, x: (jnp.tanh(x @ w + h @ u),) * 2, jnp.zeros((8, 64)), xs)[1]


def stencil(grid):
    def step(_, g):
        return g.at[1:-1, 1:-1].set((g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:]) / 4)

    return jax.lax.fori_loop(0, 20, step, grid)


def n_body(places, masses):
    apart = places[None] - places[:, None]
    pull = masses * jax.lax.rsqrt((apart * apart).sum(-1) + 0.01) ** 3
    return (apart * pull[..., None]).sum(1)


def k_means(points, centres):
    nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
    members = jax.nn.one_hot(nearest, len(centres))
    return members.T @ points / jnp.maximum(members.sum(0), 1)[:, None]


def waves(x):
    return jnp.sin(40 * x) * jnp.cos(9 * x) + jax.scipy.special.erf(x)


def given(function, *shapes):
    return lambda: (function, [normal(*shape) for shape in shapes])


PROGRAMS = {
    "transformer block": lambda: blocks(1),
    "decoding step": given(
        decoding_step, (1, 512), *[(8, 1024, 64)] * 2, *[(512, 512)] * 2, (512, 2048), (2048, 512)
    ),
    "an MLP's gradient": mlp_gradient,
    "residual block": residual_block,
    "recurrent net": given(recurrent_net, (200, 8, 32), (32, 64), (64, 64)),
    "stencil": given(stencil, (512, 512)),
    "n-body": given(n_body, (1024, 3), (1024,)),
    "k-means": given(k_means, (20_000, 16), (32, 16)),
    "sines and erf": given(waves, (1024, 1024)),
}


def race(function, inputs):
    xla, arguments = jax.jit(function), jax.device_put(inputs)
    kernel = wb.compile(wb.lower(wb.parse(xla.lower(*inputs).as_text()), "fast").final)
    calls = [lambda: kernel(*inputs), lambda: jax.block_until_ready(xla(*arguments))]
    for ours, theirs in zip(*(jax.tree.leaves(call()) for call in calls), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())

    def turn(call):
        time.sleep(REST)
        return measure(call).median

    times = [list(map(turn, calls)) for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main(wanted=""):
    print("| | fast | XLA | XLA / fast |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for name in (name for name in PROGRAMS if re.search(wanted, name)):
        ours, theirs = race(*PROGRAMS[name]())
        ratios.append(theirs / ours)
        print(f"| {name} | {duration(ours)} | {duration(theirs)} | {ratios[-1]:.2f} |", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
