"""`wb.jit` on NumPy and JAX functions. `test_torch_models.py` has PyTorch's."""

import collections
import dataclasses
import tracemalloc

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same, random_array

X, W = random_array((4, 3), "f4"), random_array((3, 2), "f4", 1)
Pair = collections.namedtuple("Pair", "total rest")


@dataclasses.dataclass
class Layer:
    w: np.ndarray
    name: str


def test_it_takes_and_gives_nested_values_and_keywords():
    @wb.jit
    def apply(layers, x, *, axis, unused=None):
        """Its own words."""
        y = x @ layers["first"].w
        return {"z": Pair(y.sum(), [y.max(axis), None]), "name": layers["first"].name}

    given = apply({"first": Layer(W, "one")}, X, axis=1, unused=X)
    assert list(given) == ["z", "name"] and given["name"] == "one" and given["z"].rest[1] is None
    assert type(given["z"].total) is np.float32 and given["z"].total == (X @ W).sum()
    assert_same(given["z"].rest[0], (X @ W).max(1))
    assert apply.__doc__ == "Its own words." and wb.check(apply.lowering, *apply.inputs).ok


def test_there_is_one_kernel_for_each_shape_and_fixed_value_but_not_for_each_float():
    traces = []

    @wb.jit
    def scaled(x, rate, axis):
        traces.append(x.shape)
        return (x * rate).sum(axis)

    calls = [(X, 0.5, 0), (X + 1, 2.0, 0), (X, 0.5, 1), (X[:2], 0.5, 0), (X, 3.0, 0)]
    lowerings = []
    for x, rate, axis in calls:
        assert_same(scaled(x, rate, axis), (x * rate).sum(axis))
        lowerings.append(scaled.lowering)
    assert len(traces) == 3 and lowerings[0] is lowerings[4] is not lowerings[3]


def test_a_float_that_python_needs_is_fixed():
    clipped = wb.jit(lambda x, limit: np.minimum(x, limit) if limit > 0 else x)
    assert_same(clipped(X, 0.5), np.minimum(X, 0.5))
    assert_same(clipped(X, -0.5), X)


def test_a_write_to_an_argument_reaches_the_caller():
    @wb.jit
    def step(weights, gradient):
        weights["w"] -= 0.5 * gradient

    weights = {"w": W.copy()}
    assert step(weights, W) is None
    assert_same(weights["w"], W - 0.5 * W)


def test_a_contiguous_input_is_not_copied():
    x, total = np.ones((1024, 1024), np.float32), wb.jit(lambda x: x.sum())
    total(x)
    tracemalloc.start()
    assert total(x) == x.size
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 8


def test_it_works_on_a_method_and_with_a_pipeline_of_ones_own():
    class Model:
        def apply(self, x):
            return x @ W

        apply = wb.jit(apply, "plain")

    assert_same(Model().apply(X), X @ W)
    assert Model.apply.lowering.stages[-1].name == "lower-to-loops"
    assert "vector" not in str(Model.apply.lowering.final)


def test_a_jax_function_takes_its_dict_its_key_and_what_it_does_not_use():
    jax = tools.jax()

    def noisy(parameters, key, x):
        key, own = jax.random.split(key)
        return {"y": x @ parameters["w"] + jax.random.normal(own, (2,), "f4"), "key": key}

    arguments = {"w": jax.numpy.asarray(W), "unused": jax.numpy.ones(5)}, jax.random.key(3), X
    ours, theirs = wb.jit(noisy)(*arguments), noisy(*arguments)
    assert isinstance(ours["y"], jax.Array) and ours["key"] == theirs["key"]
    assert_same(np.asarray(ours["y"]), theirs["y"], 1e-5, scale=1.0)
    assert_same(np.asarray(wb.jit(jax.nn.softmax)(X)), jax.nn.softmax(X), 1e-6)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: wb.jit(3), "needs a function"),
        (lambda: wb.jit(np.sum, "fastt"), "did you mean `fast`"),
        (lambda: wb.jit(np.sum).lowering, "has not been called"),
        (lambda: wb.jit(lambda x, kinds: x)(X, {1, 2}), "a set is none of them"),
        (lambda: wb.jit(lambda x, rate: x if x.sum() > rate else -x)(X, 0.5), "np.where"),
    ],
)
def test_misuse_is_explained(use, cause):
    with pytest.raises(wb.Error, match=cause):
        use()
