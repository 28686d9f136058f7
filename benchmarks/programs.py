"""Whole programs through `fast`, against XLA and PyTorch's runtimes, in one process.

    python -m benchmarks.programs [REGEX]

Each answer is checked against XLA's. All then take turns, and a time is the median turn.
"""

import functools
import importlib.util
import re
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

import workbench as wb
from benchmarks.lowering import layer_norm
from benchmarks.untuned import UNTUNED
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


def is_near(results, expected):
    pairs = zip(jax.tree.leaves(results), map(np.asarray, expected), strict=True)
    return all(np.abs(np.asarray(x) - y).max() <= 2e-3 * np.abs(y).max() for x, y in pairs)


def race(function, inputs, others=()):
    """The seconds for `fast`, for XLA, and for each of the `others`: None if that one fails."""
    xla, arguments = jax.jit(function), jax.device_put(inputs)
    kernel = wb.compile(wb.lower(wb.parse(xla.lower(*inputs).as_text()), "fast").final)
    calls = [lambda: kernel(*inputs), lambda: jax.block_until_ready(xla(*arguments))]
    expected = jax.tree.leaves(xla(*arguments))
    assert is_near(kernel(*inputs), expected)
    for prepare in others:
        try:
            call = prepare(inputs)
            calls.append(call if is_near(call(), expected) else None)
        except Exception as problem:
            print(f"A peer fails: {str(problem).splitlines()[0]}", file=sys.stderr)
            calls.append(None)

    def turn(call):
        time.sleep(REST)
        return call and measure(call).median

    times = [list(map(turn, calls)) for _ in range(ROUNDS)]
    return [column[0] and statistics.median(column) for column in zip(*times, strict=True)]


def table(programs, peers, wanted):
    print(f"\n| {' | '.join(['', 'fast', 'XLA', *peers])} | XLA / fast |")
    print("| --- |" + " ---: |" * (3 + len(peers)))
    ratios = []
    for name in (name for name in programs if re.search(wanted, name)):
        times = race(*programs[name](), [functools.partial(x, name) for x in peers.values()])
        ratios.append(times[1] / times[0])
        cells = (duration(seconds) if seconds else "fails" for seconds in times)
        print(f"| {name} | {' | '.join(cells)} | {ratios[-1]:.2f} |", flush=True)
    if ratios:
        print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


def main(wanted=""):
    has_torch = importlib.util.find_spec("torch")
    peers = importlib.import_module("benchmarks.in_torch").PEERS if has_torch else {}
    table(PROGRAMS, peers, wanted)
    table({name: given(*each) for name, each in UNTUNED.items()}, {}, wanted)


if __name__ == "__main__":
    main(*sys.argv[1:])
