"""Any reduction and any window give the right value at every stage of `default`."""

import re

import numpy as np
import pytest
from hypothesis import given, settings

import workbench as wb
from tests import tools
from tests.reductions import (
    COMBINERS,
    COMPLEX,
    FLOATS,
    INTEGERS,
    elements_for,
    reduce_text,
    reduced,
    reductions,
    window_reductions,
    window_text,
    windowed,
)
from tests.stages import assert_every_stage, assert_same, assert_upstream_accepts, ops
from workbench.ir import Crash

FINAL_DIALECTS = {"builtin", "func", "scf", "memref", "arith", "math", "vector", "complex"}
ADD, MAX = COMBINERS["add"], COMBINERS["maximum"]


def assert_fully_lowered(module):
    for op in module.walk():
        assert op.name.partition(".")[0] in FINAL_DIALECTS
        assert all(r.type.rank == 1 for r in op.results if str(r.type).startswith("vector"))


@settings(max_examples=60)
@given(reductions())
def test_reductions_interpreted(case):
    assert_fully_lowered(
        assert_every_stage(case.text, case.inputs, case.expected, compiled=False).final
    )


@pytest.mark.slow
@settings(max_examples=40)
@given(window_reductions())
def test_windows_interpreted(case):
    assert_fully_lowered(
        assert_every_stage(case.text, case.inputs, case.expected, compiled=False).final
    )


@pytest.mark.slow
@settings(max_examples=24)
@given(reductions())
def test_reductions_compiled(case):
    assert_every_stage(case.text, case.inputs, case.expected)


@pytest.mark.slow
@settings(max_examples=12)
@given(window_reductions())
def test_windows_compiled(case):
    assert_every_stage(case.text, case.inputs, case.expected)


@pytest.mark.slow
@settings(max_examples=25)
@given(window_reductions().filter(lambda case: "flow." not in case.text and "?" not in case.text))
def test_mlir_opt_accepts_the_stages_of_windows(case):
    assert_upstream_accepts(wb.lower(wb.parse(case.text)))


@pytest.mark.slow
@settings(max_examples=25)
@given(reductions())
def test_mlir_opt_accepts_the_stages_of_reductions(case):
    assert_upstream_accepts(wb.lower(wb.parse(case.text)))
    assert_upstream_accepts(
        wb.lower(wb.parse(case.text), "hlo-to-linalg, tile, vectorize, bufferize")
    )


@pytest.mark.parametrize("element", ["i1", *INTEGERS, *FLOATS, *COMPLEX])
@pytest.mark.slow
def test_every_element_type_is_summed_by_the_final_kernel(element):
    x, init = elements_for(ADD, (3, 67), element), elements_for(ADD, (), element, seed=1)
    text = reduce_text((3, 67), [1], element, ADD)
    assert_every_stage(text, (x, init), reduced(x, init, [1], ADD), compiled=["lower-to-loops"])


@pytest.mark.parametrize("bits", [128, 256, 512])
@pytest.mark.parametrize("axis", [0, 1])
def test_every_register_width(bits, axis, monkeypatch):
    monkeypatch.setenv("WORKBENCH_VECTOR_BITS", str(bits))
    x = elements_for(ADD, (9, 139), "f32")
    lowering = assert_every_stage(
        reduce_text(x.shape, [axis], "f32", ADD, 0.0), [x], x.sum(axis), compiled=["lower-to-loops"]
    )
    widest = max(op.type.size for op in ops(lowering.final, "arith.addf"))
    assert widest == bits // 32 * (2 if axis else 4)


def test_one_kernel_serves_every_size():
    lowering = wb.lower(wb.parse(reduce_text(["?", "?", "?"], [0, 2], "f32", ADD, 5.0)))
    for stage in (lowering.stages[0], lowering.stages[-1]):
        kernel = wb.compile(stage.module)
        source = kernel.source
        for shape in (2, 3, 4), (0, 3, 4), (2, 0, 4), (2, 3, 0), (1, 1, 1), (9, 33, 65):
            x = elements_for(ADD, shape, "f32")
            assert_same(kernel(x), x.sum((0, 2), initial=5))
        assert kernel.source == source


def test_reductions_inside_a_loop_and_after_it():
    jax = tools.jax()

    def program(x):
        grown = jax.lax.fori_loop(
            0, 3, lambda i, y: y + y.max(axis=1, keepdims=True) + x.sum(axis=0), x
        )
        return grown.sum(axis=0), grown.min()

    x = elements_for(ADD, (3, 5), "f32")
    lowering = assert_every_stage(
        wb.from_jax(program, x), [x], program(x), compiled=["input", "lower-to-loops"]
    )
    assert len(ops(lowering.stage("outline-reduction-regions").module, "flow.executable")) == 4


def test_a_combiner_may_work_in_a_wider_type():
    text = """
    func.func @main(%x: tensor<2x40xi8>, %init: tensor<i8>) -> tensor<2xi32> {
      %0 = stablehlo.reduce(%x init: %init) across dimensions = [1] : (tensor<2x40xi8>, tensor<i8>) -> tensor<2xi32>
        reducer(%a: tensor<i32>, %b: tensor<i32>) {
          %r = stablehlo.add %a, %b : tensor<i32>
          stablehlo.return %r : tensor<i32>
        }
      return %0 : tensor<2xi32>
    }"""
    x = np.full((2, 40), 100, np.int8)
    assert_every_stage(text, [x, np.int8(-1)], np.array([3999, 3999], np.int32), compiled=False)


def test_a_combiner_may_use_outside_values_and_ops_with_no_scalar_form():
    text = """
    func.func @main(%x: tensor<3x4xi32>, %cap: tensor<1xi32>) -> tensor<3xi32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %0 = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<3x4xi32>, tensor<i32>) -> tensor<3xi32>
        reducer(%a: tensor<i32>, %b: tensor<i32>) {
          %sum = stablehlo.add %a, %b : tensor<i32>
          %row = stablehlo.reshape %sum : (tensor<i32>) -> tensor<1xi32>
          %capped = stablehlo.minimum %row, %cap : tensor<1xi32>
          %r = stablehlo.reshape %capped : (tensor<1xi32>) -> tensor<i32>
          stablehlo.return %r : tensor<i32>
        }
      return %0 : tensor<3xi32>
    }"""
    x = np.arange(12, dtype=np.int32).reshape(3, 4)
    lowering = assert_every_stage(
        text, [x, np.int32([25])], np.int32([6, 22, 25]), compiled=["input"]
    )
    assert (
        "uses %cap from outside" in lowering.stage("identify-reduction-regions").declined[0].reason
    )


@pytest.mark.parametrize("combiner", ["add", "compose"])
def test_the_interpreter_keeps_the_order_of_a_long_reduction(combiner):
    combiner, element = COMBINERS[combiner], "f32" if combiner == "add" else "ui32"
    x = (
        np.random.default_rng(0).random(5003, np.float32)
        if element == "f32"
        else elements_for(combiner, [5003], element)
    )
    text = reduce_text(x.shape, [0], element, combiner)
    assert_same(wb.interpret(wb.parse(text), x, x[7]), reduced(x, x[7], [0], combiner))


# Small inputs that have broken other compilers, each as a whole kind.


@pytest.mark.parametrize(
    "shape, axes", [((2,), [0]), ((2, 2), [0, 1]), ((3, 2, 70), [0, 2]), ((70,), [0])]
)
def test_the_initial_value_counts_once_however_the_sum_is_split(shape, axes):
    x = np.ones(shape, np.float32)
    assert_every_stage(
        reduce_text(shape, axes, "f32", ADD, 10.0), [x], x.sum(tuple(axes), initial=10)
    )


@pytest.mark.parametrize("name", ["add", "maximum", "last_nonzero"])
@pytest.mark.parametrize(
    "written, shape, axes",
    [
        ((3, 0), (3, 0), [1]),
        ((2, 3, 0), (2, 3, 0), [0, 2]),
        ((0, 3, 2), (0, 3, 2), [0, 2]),
        ((2, 3, "?"), (2, 3, 0), [0, 2]),
    ],
)
@pytest.mark.slow
def test_an_empty_axis_gives_the_initial_value(name, written, shape, axes):
    text = reduce_text(written, axes, "f32", COMBINERS[name], 7.0)
    assert_every_stage(
        text, [np.zeros(shape, np.float32)], np.float32([7, 7, 7]), compiled=name == "add"
    )


@pytest.mark.parametrize("name, sign", [("maximum", -1), ("minimum", 1)])
@pytest.mark.parametrize("element", ["f32", "i32"])
def test_masked_lanes_are_neutral(name, sign, element):
    lowering = wb.lower(wb.parse(reduce_text(["?"], [0], element, COMBINERS[name])))
    assert ops(lowering.stage("vectorize").module, "vector.mask")
    kernels = [wb.compile(stage.module) for stage in lowering.stages if stage.rewrites]
    for length in 1, 3, 15, 17, 33, 65:
        x = (sign * np.arange(5, 5 + length)).astype(f"{element[0]}4")
        for kernel in kernels:
            assert kernel(x, x.dtype.type(sign * 1000)) == sign * 5
        assert wb.interpret(lowering.final, x, x.dtype.type(sign * 1000)) == sign * 5


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.slow
def test_a_nan_wins_in_any_lane_and_in_the_remainder(name, axis):
    x = np.where(np.eye(38, 37, dtype=bool), np.nan, 1).astype(np.float32)
    x = x if axis else x.T.copy()
    expected = np.float32([np.nan] * 37 + [1])
    assert_every_stage(reduce_text(x.shape, [axis], "f32", COMBINERS[name], 1.0), [x], expected)


def test_signed_zeros_survive_the_lanes():
    x = np.full((2, 37), -0.0, np.float32)
    x[1, 20] = 0.0
    for combiner in ADD, MAX:
        for stage in wb.lower(wb.parse(reduce_text(x.shape, [1], "f32", combiner, -0.0))).stages[
            -4:
        ]:
            assert np.signbit(wb.interpret(stage.module, x)).tolist() == [True, False]
        assert np.signbit(wb.compile(stage.module)(x)).tolist() == [True, False]


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_takes_the_first_nan_and_the_first_of_a_tie(name, axis):
    jax = tools.jax()
    x = np.random.default_rng(0).integers(0, 3, (5, 9)).astype(np.float32)
    x[0, :2], x[1, :3], x[2, 4:6] = [0, np.nan], [3, 5, 5], np.nan
    x = x if axis else x.T.copy()
    module = wb.from_jax(lambda x: getattr(jax.numpy, name)(x, axis), x)
    assert_every_stage(module, [x], getattr(np, name)(x, axis), compiled=name == "argmax")


@pytest.mark.parametrize("dilation, expected", [(1, [6, 9, 12]), (2, [9]), (3, [])])
def test_window_dilation(dilation, expected):
    text = window_text([5], [len(expected)], [(3, 1, 1, dilation, 0, 0)], "i32", ADD, init=0)
    assert_every_stage(text, [np.int32([1, 2, 3, 4, 5])], np.int32(expected))


@pytest.mark.parametrize(
    "windows",
    [
        [(3, 2, 1, 1, 1, 1), (1, 1, 1, 1, 0, 0)],
        [(1, 1, 1, 1, 0, 0), (3, 2, 1, 2, 1, 0)],
        [(2, 1, 2, 1, 0, 1), (2, 3, 1, 1, -1, 2)],
    ],
)
@pytest.mark.slow
def test_windows_equal_xla_and_become_vector_code(windows):
    jax = tools.jax()
    x = elements_for(MAX, (6, 41), "f32")
    sizes, strides, spreads, dilations, low, high = zip(*windows, strict=True)

    def pool(x):
        return jax.lax.reduce_window(
            x,
            -np.inf,
            jax.lax.max,
            sizes,
            strides,
            list(zip(low, high, strict=True)),
            spreads,
            dilations,
        )

    assert_same(np.asarray(pool(x)), windowed(x, np.float32(-np.inf), windows, MAX))
    lowering = assert_every_stage(wb.from_jax(pool, x), [x], pool(x), compiled=["lower-to-loops"])
    maxima = ops(lowering.final, "arith.maximumf")
    assert maxima and all(op.type.rank == 1 for op in maxima)


@pytest.mark.parametrize("file", ["verify_reduce.mlir", "verify_reduce_window.mlir"])
def test_invalid_programs_are_refused_where_upstream_refuses_them(file):
    refused = 0
    for text, first_line in tools.corpus_chunks("stablehlo", "invalid", file):
        if "quant." in text:
            with pytest.raises(wb.Error, match="quantized"):
                wb.parse(text)
        elif "expected-error" in text:
            with pytest.raises(wb.Error) as caught:
                wb.parse(text, file, first_line)
            marked = first_line + text[: text.index("expected-error")].count("\n")
            line = caught.value.location.line  # For a bad attribute, we point at the attribute.
            is_named = any(
                f"{name} =" in text.splitlines()[line - first_line]
                for name in re.findall(r"`(\w+)`", caught.value.cause)
            )
            assert line == marked + 1 or (line > marked and is_named), str(caught.value)
            assert not isinstance(caught.value, Crash)
            refused += 1
        else:
            assert str(wb.parse(str(wb.parse(text)))) == str(wb.parse(text))
    assert refused > 20
