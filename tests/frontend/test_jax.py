"""JAX's unedited text, at every stage."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests import tools
from tests.stages import assert_every_stage, assert_upstream_accepts, op_names


def softmax(x, axis):
    shifted = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    return (shifted / shifted.sum(axis, keepdims=True)).astype(x.dtype)


@st.composite
def cases(draw):
    sizes = st.sampled_from([1, 2, 3, 5, 7, 17, 33, 67])
    rank = draw(st.integers(1, 4))
    shape = draw(st.lists(sizes, min_size=rank, max_size=rank).filter(lambda s: np.prod(s) < 2500))
    axes = tuple(draw(st.lists(st.integers(0, rank - 1), min_size=1, unique=True)))
    return (
        draw(st.sampled_from(["sum", "max", "mean", "softmax"])),
        shape,
        axes,
        draw(st.sampled_from(["float32", "float64"])),
    )


def check(name, shape, axes, dtype, compiled):
    jax = tools.jax()
    x = np.random.default_rng(0).uniform(0.5, 2, shape).astype(dtype)
    in_jax = jax.nn.softmax if name == "softmax" else getattr(jax.numpy, name)
    expected = softmax(x, axes) if name == "softmax" else getattr(np, name)(x, axes)
    text = jax.jit(lambda x: in_jax(x, axes)).lower(x).as_text()
    return assert_every_stage(
        text, [x], expected, tolerance=100 * np.finfo(dtype).eps, compiled=compiled
    )


@pytest.mark.slow
@settings(max_examples=25)
@given(cases())
def test_interpreted_and_accepted_by_jax(case):
    lowering = check(*case, compiled=False)
    from jax.extend.mlir import ir
    from jax.interpreters.mlir import make_ir_context

    for stage in lowering.stages:
        if all(
            name.startswith(("stablehlo.", "func.", "builtin.")) for name in op_names(stage.module)
        ):
            assert ir.Module.parse(str(stage.module), make_ir_context()).operation.verify()


@pytest.mark.slow
@settings(max_examples=15)
@given(cases())
def test_accepted_by_mlir_opt(case):
    assert_upstream_accepts(check(*case, compiled=False))


@pytest.mark.slow
@settings(max_examples=12)
@given(cases())
def test_compiled(case):
    check(*case, compiled=True)


def test_from_jax_is_the_same_as_parsing_its_text():
    jax, x = tools.jax(), np.ones((2, 3), np.float32)
    assert str(wb.from_jax(jax.nn.softmax, x)) == str(
        wb.parse(jax.jit(jax.nn.softmax).lower(x).as_text())
    )


def test_a_large_array_that_the_function_uses_stays_a_constant():
    jax, weights = tools.jax(), np.arange(4000, dtype=np.float32).reshape(4, 1000)
    settings, x = dict(jax.config.values), np.ones(4, np.float32)
    module = wb.from_jax(lambda x: x @ jax.numpy.asarray(weights), x)
    np.testing.assert_array_equal(wb.interpret(module, x), x @ weights)
    assert jax.config.values == settings


def test_a_constant_that_jax_left_out_of_its_text_is_explained():
    module = wb.parse("func.func @main(%w: tensor<9xf32> {jax.const = true}, %x: f32) { return }")
    with pytest.raises(wb.Error, match="but got 1; those marked jax.const are constants"):
        wb.interpret(module, 1.0)


def test_what_jax_cannot_trace_is_an_error():
    tools.jax()
    with pytest.raises(wb.Error, match="JAX could not trace lambda"):
        wb.from_jax(lambda x: x if x > 0 else -x, 1.0)


def test_jax_with_symbolic_sizes():
    jax = tools.jax()
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("a, b"), np.float32)
    text = jax.export.export(jax.jit(lambda x: jax.nn.softmax(x, 1)))(shape).mlir_module()
    x = np.random.default_rng(0).random((3, 37), np.float32)
    assert_every_stage(text, [x], softmax(x, 1), tolerance=1e-6, compiled=False)
