"""Whole models must equal XLA at every stage."""

import numpy as np
import pytest

import workbench as wb
from tests.contractions import xla
from tests.stages import as_tuple, assert_every_stage, assert_same, op_names
from tests.tools import jax
from workbench.check.inputs import seeded_inputs

MODELS = ["softmax", "layer_norm", "attention", "mlp_gradient", "cnn"]


def example(name):
    module = wb.examples.load(name)
    inputs = seeded_inputs(module.symbols["main"])
    return module, inputs, xla(str(module), *inputs)


@pytest.mark.parametrize("name", MODELS)
def test_example_and_its_numpy_version_equal_xla(name):
    module, inputs, expected = example(name)
    assert_same(wb.examples.numpy_version(name)(*inputs), expected, 1e-5)
    assert_same(wb.interpret(wb.lower(module, "hlo-preprocess").final, *inputs), expected, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_example_equals_xla_at_every_stage(name):
    """The tiled stages are only compiled: the interpreter would take minutes over them."""
    module, inputs, expected = example(name)
    is_tiled = False
    for stage in wb.lower(module).stages:
        is_tiled |= stage.name.startswith("tile")
        if not is_tiled:
            assert_same(wb.interpret(stage.module, *inputs), expected, 1e-5, stage.name)
        if stage.rewrites or stage.name == "input":
            assert_same(wb.compile(stage.module)(*inputs), expected, 1e-5, stage.name)


@pytest.mark.slow
def test_the_mlp_gradient_is_the_one_that_jax_derives():
    module, inputs, _ = example("mlp_gradient")

    def loss(x, target, w1, b1, w2, b2):
        return ((jax().nn.relu(x @ w1 + b1) @ w2 + b2 - target) ** 2).mean()

    value, gradients = jax().value_and_grad(loss, (2, 3, 4, 5))(*inputs)
    assert_same(wb.interpret(module, *inputs), (value, *gradients), 1e-5)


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
    lowering = assert_every_stage(module, inputs, expected, pipeline, 1e-5, compiled=False)
    assert "stablehlo.torch_index_select" in op_names(lowering.stage("hlo-preprocess").module)


@pytest.mark.slow
def test_transformer_equals_xla_at_every_stage():
    assert_every_stage(*small_transformer(), tolerance=1e-5)
