"""Whole models must equal XLA at every stage."""

import numpy as np
import pytest

import workbench as wb
from tests.contractions import xla
from tests.stages import as_tuple, assert_every_stage, assert_same, op_names, typical_sizes
from tests.tools import jax
from workbench.check.inputs import seeded_inputs

MODELS = ["softmax", "layer_norm", "attention", "mlp_gradient", "cnn"]


def example(name):
    module = wb.examples.load(name)
    inputs = seeded_inputs(module.symbols["main"])
    return module, inputs, xla(str(module), *inputs)


def assert_near(name, actual, expected, where=""):
    """A softmax adds only positive numbers. In the other models, sums cancel."""
    assert_same(actual, expected, 1e-5, where, 0 if name == "softmax" else typical_sizes(expected))


@pytest.mark.parametrize("name", MODELS)
def test_example_and_its_numpy_version_equal_xla(name):
    module, inputs, expected = example(name)
    assert_near(name, wb.examples.numpy_version(name)(*inputs), expected)
    assert_near(name, wb.interpret(wb.lower(module, "hlo-preprocess").final, *inputs), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_example_equals_xla_at_every_stage(name):
    """The tiled stages are only compiled: the interpreter would take minutes over them."""
    module, inputs, expected = example(name)
    is_tiled = False
    for stage in wb.lower(module).stages:
        is_tiled |= stage.name.startswith("tile")
        if not is_tiled:
            assert_near(name, wb.interpret(stage.module, *inputs), expected, stage.name)
        if stage.rewrites or stage.name == "input":
            assert_near(name, wb.compile(stage.module)(*inputs), expected, stage.name)


@pytest.mark.slow
def test_the_mlp_gradient_is_the_one_that_jax_derives():
    module, inputs, _ = example("mlp_gradient")

    def loss(x, target, w1, b1, w2, b2):
        return ((jax().nn.relu(x @ w1 + b1) @ w2 + b2 - target) ** 2).mean()

    value, gradients = jax().value_and_grad(loss, (2, 3, 4, 5))(*inputs)
    assert_near("mlp_gradient", wb.interpret(module, *inputs), (value, *gradients))


def small_transformer():
    tree = jax().tree
    from benchmarks.lowering import transformer, transformer_inputs

    arguments = transformer_inputs(batch=2, length=4, width=8, heads=2, vocabulary=11)
    expected = np.asarray(jax().jit(transformer)(*arguments))
    return wb.from_jax(transformer, *arguments), tree.leaves(arguments), as_tuple(expected)


@pytest.mark.slow
def test_transformer_equals_xla_once_it_is_loop_nests():
    module, inputs, expected = small_transformer()
    pipeline = "inline,canonicalize,hlo-preprocess,hlo-to-linalg"
    scale = typical_sizes(expected)
    lowering = assert_every_stage(module, inputs, expected, pipeline, 1e-5, False, scale)
    assert "stablehlo.torch_index_select" in op_names(lowering.stage("hlo-preprocess").module)


@pytest.mark.slow
def test_transformer_equals_xla_at_every_stage():
    module, inputs, expected = small_transformer()
    assert_every_stage(module, inputs, expected, tolerance=1e-5, scale=typical_sizes(expected))
