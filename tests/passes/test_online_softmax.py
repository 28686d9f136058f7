"""`online-softmax`, on what JAX, PyTorch and NumPy really emit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import workbench as wb
from tests.gradients.conftest import in_32_bits  # noqa: F401

TILED = ["inline", "canonicalize", "online-softmax{rows=4 columns=5}"]
QUERIES, KEYS = 11, 13


def softmax(x, np=np):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def divided_last(q, k, v, mask):
    x = np.where(mask, q @ k.swapaxes(-1, -2), -np.inf)
    e = np.exp(x - x.max(-1, keepdims=True))
    return e @ v / e.sum(-1, keepdims=True)


def by_torch(attend):
    def load(_, *arrays):
        torch = pytest.importorskip("torch")
        return wb.from_torch(lambda *tensors: attend(torch, *tensors), *map(torch.tensor, arrays))

    return load, None


def by_jax(attend):
    return (lambda f, *arrays: wb.from_jax(f, *arrays, keep_unused=True)), attend


def heads_second(q, k, v, **options):
    return jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), **options)


def sdpa(torch, *tensors, **options):
    return torch.nn.functional.scaled_dot_product_attention(*tensors, **options)


FORMS = {
    "numpy": (wb.trace, lambda q, k, v, m: softmax(q @ k.swapaxes(-1, -2) / 2) @ v),
    "numpy, divided last": (wb.trace, divided_last),
    "numpy, one head": (wb.trace, lambda q, k, v, m: softmax((k[0, 0] @ q[1, 2].T).T) @ v[0, 1]),
    "jax, masked": by_jax(
        lambda q, k, v, m: jax.nn.softmax(jnp.where(m, q @ k.mT * 0.5, -jnp.inf)) @ v
    ),
    "jax, causal with a bias": by_jax(
        lambda q, k, v, m: jnp.einsum(
            "bhqk,bhkd->bqhd",
            jax.nn.softmax(
                jnp.where(jnp.tri(QUERIES, KEYS, dtype=bool), jnp.tanh(q @ k.mT), -1e9)
                + jnp.arange(3.0)[:, None, None] * jnp.arange(KEYS)
            ),
            v,
        )
    ),
    "jax's own, causal": by_jax(lambda q, k, v, m: heads_second(q, k, v, is_causal=True)),
    "jax's own, shared keys": by_jax(
        lambda q, k, v, m: heads_second(q, k[:, :1], v[:, :1], mask=m[None, None])
    ),
    "torch's own, masked": by_torch(lambda t, q, k, v, m: sdpa(t, q, k, v, attn_mask=m)),
    "torch's own, causal": by_torch(lambda t, q, k, v, m: sdpa(t, q, k, v, is_causal=True)),
    "torch": by_torch(lambda t, q, k, v, m: (q @ k.mT / 2).masked_fill(~m, -t.inf).softmax(-1) @ v),
}
NAMES = [pytest.param(n, marks=[pytest.mark.slow] * n.startswith("torch")) for n in FORMS]


def inputs():
    """Row 0 is masked as far as its second tile, and row 1 altogether."""
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((2, 3, n, 6), np.float32) for n in (QUERIES, KEYS, KEYS))
    mask = random.random((QUERIES, KEYS)) < 0.7
    mask[0, :7] = mask[1] = False
    return q, k, v, mask


def program(name):
    load, function = FORMS[name]
    return load(function, *inputs())


def has_scores(module):
    shapes = [x.type.shape for op in module.walk() for x in op.results if x.type.element.bits > 1]
    return any(QUERIES in shape and KEYS in shape for shape in shapes)


@pytest.mark.parametrize("name", NAMES)
def test_the_scores_are_gone_and_the_values_stay(name):
    module = program(name)
    tiled = wb.lower(module, TILED).final
    assert has_scores(module) and not has_scores(tiled)
    expected = wb.interpret(module, *inputs())
    np.testing.assert_allclose(wb.interpret(tiled, *inputs()), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["fast", "default", "gpu"])
@pytest.mark.parametrize("name", ["jax, masked", "jax's own, causal", "torch's own, masked"])
def test_each_route(name, route):
    if route == "gpu":
        pytest.importorskip("wgpu")
    module = program(name)
    final = wb.lower(module, [TILED, route]).final
    kernel = wb.compile(final, target="gpu" if route == "gpu" else "cpu")
    np.testing.assert_allclose(kernel(*inputs()), wb.interpret(module, *inputs()), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jax, masked", "torch's own, masked", "numpy, divided last"])
def test_the_checker_finds_no_edge(name):
    report = wb.check(wb.lower(program(name), TILED), compiled=False)
    assert report.ok, report


EDGES = np.array(
    [[1, 2, 3, 0], [-np.inf, -np.inf, 1, 2], [-np.inf] * 4, [1, np.inf, 2, 0], [np.nan, 1, 2, 3]],
    np.float32,
)


@pytest.mark.parametrize(
    "function",
    [jax.nn.softmax, jax.nn.log_softmax, lambda x: jax.nn.logsumexp(x.T, 0, keepdims=True)],
)
def test_one_reduction_gives_what_two_gave(function):
    module = wb.from_jax(function, EDGES)
    merged = wb.lower(module, TILED).final
    assert [len(op.results) for op in merged.walk() if op.name == "stablehlo.reduce"] == [2]
    np.testing.assert_allclose(wb.interpret(merged, EDGES), function(EDGES), atol=1e-6)
    assert wb.check(wb.lower(module, TILED), compiled=False).ok


@pytest.mark.slow
@pytest.mark.parametrize("route", ["fast", "default", "gpu"])
def test_the_combiner_compiles(route):
    x = np.tile(EDGES, 50)
    final = wb.lower(wb.from_jax(jax.nn.softmax, x), [TILED, route]).final
    np.testing.assert_allclose(wb.compile(final)(x), jax.nn.softmax(x), atol=1e-6)


def almost(x, shift_axis=1, sum_axis=1):
    e = np.exp(x - x.max(shift_axis)[:, None])
    return e / e.sum(sum_axis)[:, None]


@pytest.mark.parametrize(
    "attend",
    [
        lambda q, k, v: almost(q @ k, shift_axis=0) @ v,
        lambda q, k, v: almost(q @ k, sum_axis=0) @ v,
        lambda q, k, v: almost(q @ k).T @ v,
        lambda q, k, v: (lambda w: w @ v + w)(almost(q @ k)),
        lambda q, k, v: almost(q) @ v,
    ],
)
def test_what_only_looks_like_attention_is_left(attend):
    square = list(np.random.default_rng(0).standard_normal((3, 6, 6), np.float32))
    lowering = wb.lower(wb.trace(attend, *square), TILED)
    assert "tile_attention" not in [r.pattern for r in lowering.stages[-1].rewrites]
    np.testing.assert_allclose(wb.interpret(lowering.final, *square), attend(*square), atol=1e-4)
