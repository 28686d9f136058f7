"""`wb.grad` beside `jax.grad`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import workbench as wb
from tests.gradients.functions import MODELS, RULES, arguments_for, as_loss, generated, pool


def assert_as_jax(loss, arguments, pipeline=None, tolerance=1e-4):
    argnums = tuple(range(len(arguments)))
    expected = jax.jit(jax.grad(loss, argnums))(*arguments)
    gradient = wb.grad(wb.from_jax(loss, *arguments, keep_unused=True), argnums)
    runs = [wb.interpret(gradient, *arguments)]
    if pipeline:
        runs.append(wb.compile(wb.lower(gradient, pipeline).final)(*arguments))
    size = max(np.abs(np.nan_to_num(x)).max(initial=0.1) for x in expected)
    for run in runs:
        for ours, theirs in zip(run if len(argnums) > 1 else [run], expected, strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * size)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*RULES, *MODELS])
def test_each_rule_interpreted_and_through_fast(name):
    function, *shapes = (RULES | MODELS)[name]
    assert_as_jax(as_loss(function), arguments_for(shapes), "fast")


@pytest.mark.parametrize("name", ["transformer", "residual", "scan", "scatter_set"])
def test_models_interpreted(name):
    function, *shapes = (RULES | MODELS)[name]
    assert_as_jax(as_loss(function), arguments_for(shapes))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 100, 20))
def test_generated_programs(first):
    """Every tenth is compiled too. `python -m benchmarks.gradients agreement` compiles 500."""
    for seed in range(first, first + 20):
        assert_as_jax(*generated(seed), "fast" if seed % 10 == 0 else None)


TIED = {
    "maximum": lambda x: jnp.maximum(x, x[::-1]) + 3 * jnp.minimum(x, 0),
    "max": lambda x: x.max() + 3 * x.min(),
    "abs": abs,
    "clamp": lambda x: lax.clamp(np.float32(0), x, np.float32(2)) + 3 * jnp.clip(x, 0, 2),
    "power": lambda x: abs(x) ** (x[1] + 1),
    "pool": lambda x: pool(x, -np.inf, lax.max, (3,), (1,), "SAME"),
    "cummax": lambda x: lax.cummax(x),
    "sort": jnp.sort,
    "top_k": lambda x: lax.top_k(x, 2)[0],
    "scatter": lambda x: x.at[np.array([1, 1, 1, 0, 0, 2, 2])].max(x),
}


@pytest.mark.parametrize("name", TIED)
def test_ties_and_kinks(name):
    assert_as_jax(as_loss(TIED[name]), [np.array([0, 2, 2, -1, 2, -1, 0], np.float32)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "tanh",
        "power",
        "max",
        "prod",
        "cumprod",
        "max_pool",
        "conv_strided",
        "conv_groups",
        "take",
        "scatter_max",
        "sort",
        "cond",
        "scan",
        "transformer",
    ],
)
def test_twice(name):
    function, *shapes = (RULES | MODELS)[name]
    first, *others = arguments_for(shapes)
    loss = as_loss(lambda x: jnp.sin(function(x, *others)))
    text = str(wb.grad(wb.from_jax(loss, first)))
    shape = "x".join([*map(str, first.shape), "f32"])
    outer = f"""
    func.func @squares(%x: tensor<{shape}>) -> tensor<f32> {{
      %g = call @main(%x) : (tensor<{shape}>) -> tensor<{shape}>
      %s = stablehlo.multiply %g, %g : tensor<{shape}>
      %z = stablehlo.constant dense<0.0> : tensor<f32>
      %r = stablehlo.reduce(%s init: %z) applies stablehlo.add
        across dimensions = {list(range(first.ndim))} : (tensor<{shape}>, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }}}}"""
    second = wb.grad(wb.parse(text.rstrip()[:-1] + outer), entry="squares")
    expected = jax.jit(jax.grad(lambda x: (jax.grad(loss)(x) ** 2).sum()))(first)
    np.testing.assert_allclose(
        wb.interpret(second, first), expected, atol=1e-3 * abs(expected).max()
    )
