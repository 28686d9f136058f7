"""How long each pass takes on a two-layer transformer exported from JAX.

python benchmarks/lowering.py [PIPELINE]
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

import workbench as wb
from workbench.rewrite.pipelines import passes_of

LIMIT_SECONDS = 10


def layer_norm(x, gain, bias):
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * gain + bias


def transformer(weights, tokens):
    """A decoder: embeddings, layers of causal attention and an MLP, and next-token scores."""
    x = weights["embedding"][tokens] + weights["positions"]
    may_look = jnp.tril(jnp.ones((tokens.shape[1],) * 2, bool))
    for layer in weights["layers"]:
        normed = layer_norm(x, *layer["norm1"])
        q, k, v = (jnp.einsum("btd,dhf->bthf", normed, layer[name]) for name in "qkv")
        scores = jnp.einsum("bqhf,bkhf->bhqk", q, k) / q.shape[-1] ** 0.5
        attention = jax.nn.softmax(jnp.where(may_look, scores, -jnp.inf))
        x += jnp.einsum("bhqk,bkhf->bqhf", attention, v).reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(layer_norm(x, *layer["norm2"]) @ layer["up"]) @ layer["down"]
    return jax.nn.log_softmax(layer_norm(x, *weights["norm"]) @ weights["embedding"].T)


def transformer_inputs(batch=2, length=64, width=128, heads=4, vocabulary=1000):
    rng = np.random.default_rng(0)

    def matrix(*shape):
        return rng.standard_normal(shape, np.float32) / shape[0] ** 0.5

    def norm():
        return 1 + matrix(width), matrix(width)

    def layer():
        projections = {name: matrix(width, heads, width // heads) for name in "qkv"}
        mlp = {"up": matrix(width, 4 * width), "down": matrix(4 * width, width)}
        return {"norm1": norm(), "norm2": norm(), "out": matrix(width, width), **projections, **mlp}

    weights = {
        "embedding": matrix(vocabulary, width),
        "positions": matrix(length, width),
        "layers": [layer(), layer()],
        "norm": norm(),
    }
    return weights, rng.integers(0, vocabulary, (batch, length), np.int32)


def main(pipeline="default"):
    module = stage = wb.from_jax(transformer, *transformer_inputs())
    print(f"{'pass':32}{'ops':>8}{'rewrites':>10}{'seconds':>9}")
    for each in passes_of(pipeline):
        start = time.perf_counter()
        last = wb.lower(stage, each).stages[-1]
        seconds, stage = time.perf_counter() - start, last.module
        print(f"{each.name:32}{len(list(stage.walk())):8}{len(last.rewrites):10}{seconds:9.2f}")
    start = time.perf_counter()
    wb.lower(module, pipeline)
    seconds = time.perf_counter() - start
    print(f"`{pipeline}` in one call: {seconds:.1f} s (the limit is {LIMIT_SECONDS} s)")
    return seconds < LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
