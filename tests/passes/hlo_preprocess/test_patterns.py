"""What each pattern does and declines, on the smallest program that shows it."""

import numpy as np
import pytest

import workbench as wb
from tests.contractions import Case, program, tensor, xla
from tests.stages import assert_every_stage, assert_same, op_names, ops, random_array
from tests.tools import jax


def preprocess(module, options=""):
    module = wb.parse(module) if isinstance(module, str) else module
    return wb.lower(module, f"hlo-preprocess{{{options}}}").stages[1]


def reasons(stage, pattern):
    return " | ".join(refusal.reason for refusal in stage.declined if refusal.pattern == pattern)


def convolution(shapes, result, window="", layout="[b, 0, f]x[0, i, o]->[b, 0, f]", groups=(1, 1)):
    counts = f"batch_group_count = {groups[0]} : i64, feature_group_count = {groups[1]} : i64"
    op = f"stablehlo.convolution(%arg0, %arg1) dim_numbers = {layout}, window = {{{window}}} {{{counts}}}"
    return Case(op, shapes, result, "float32")


@pytest.mark.parametrize(
    ("case", "options", "reason"),
    [
        (convolution([[1, 4, 2], [3, 2, 2]], [1, 2, 2]), "", "the kernel is 3,"),
        (convolution([[1, 4, 2], [1, 2, 2]], [1, 2, 2], "stride = [2]"), "", "strides [2]"),
        (convolution([[1, 4, 2], [1, 2, 2]], [1, 7, 2], "lhs_dilate = [2]"), "", "dilation [2]"),
        (convolution([[2, 4, 2], [1, 2, 2]], [1, 4, 2], groups=(2, 1)), "", "in 2 groups"),
        (convolution([[1, 4, 2], [1, 2, 2]], [1, 5, 2], "pad = [[1, 0]]"), "extract-pad-from-conv=false", "padding [[1, 0]]"),
        (convolution([[1, 2, 2], [1, 2, 2]], [1, 2, 2], layout="[b, 0, f]x[0, i, o]->[b, f, 0]"), "order-conv-features=false", "->[b, f, 0], not"),
    ],
)  # fmt: skip
def test_a_convolution_that_is_no_dot_is_declined_and_keeps_its_value(case, options, reason):
    stage = preprocess(case.text(), options)
    assert reason in reasons(stage, "pointwise_convolution_to_dot")
    assert_same(wb.interpret(stage.module, *case.inputs), case.expected())


def test_the_option_that_starts_with_a_digit():
    text = convolution([[1, 4, 2], [1, 2, 3]], [1, 4, 3]).text()
    assert "stablehlo.dot" in op_names(preprocess(text).module)
    assert "stablehlo.dot" not in op_names(preprocess(text, "1x1-conv-to-dot=false").module)


def test_padding_is_extracted_after_dilation_and_reversal_stays():
    window = "pad = [[2, -1]], lhs_dilate = [3], reverse = [true]"
    module = preprocess(convolution([[1, 4, 2], [2, 2, 2]], [1, 10, 2], window).text()).module
    (pad,), (left,) = ops(module, "stablehlo.pad"), ops(module, "stablehlo.convolution")
    assert (pad.edge_padding_low, pad.edge_padding_high) == ((0, 2, 0), (0, -1, 0))
    assert pad.interior_padding == (0, 2, 0)
    assert (left.padding, left.lhs_dilation, left.window_reversal) == (None, None, (True,))


def test_a_depthwise_filter_gets_an_axis_for_the_channel_and_one_for_the_multiplier():
    module = preprocess(convolution([[1, 5, 2], [4, 1, 6]], [1, 2, 6], groups=(1, 2)).text()).module
    (nest,) = ops(module, "linalg.generic")
    assert nest.inputs[1].type.shape == (4, 2, 3)


@pytest.mark.parametrize(("pairs", "moves"), [("[3, 2] x [2, 1]", 0), ("[2, 3] x [2, 1]", 1)])
def test_contracting_axes_stay_in_their_pairs(pairs, moves):
    op = (
        f"stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = {pairs}"
    )
    case = Case(op, [[2, 4, 3, 3], [2, 3, 3, 5]], [2, 4, 5], "int32")
    module = preprocess(case.text()).module
    assert [x.type.rank for x in ops(module, "stablehlo.dot_general")[0].operands] == [3, 3]
    assert len(ops(module, "stablehlo.transpose")) == moves
    assert_same(wb.interpret(module, *case.inputs), case.expected())


def test_a_mixed_precision_dot_keeps_its_operands_types():
    op = "stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [1] x [2]"
    case = Case(op, [[2, 3, 4], [2, 5, 3]], [2, 4, 5], "int8", "int32")
    lowering = assert_every_stage(case.text(), case.inputs, case.expected(), compiled=False)
    moved = ops(lowering.stage("hlo-preprocess").module, "stablehlo.transpose")
    assert [str(op.type.element) for op in moved] == ["i8", "i8"]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["log_plus_one", "exponential_minus_one"])
def test_log1p_and_expm1_are_decomposed_only_on_request(name, dtype):
    text = program(f"stablehlo.{name} %arg0", [tensor([None], dtype)], tensor([None], dtype))
    x = np.array([np.finfo(dtype).eps / 8, 1], dtype)
    exact = (np.log1p if "log" in name else np.expm1)(x)
    kept = preprocess(text)
    assert not kept.rewrites
    assert "decompose-log1p-expm1" in kept.declined[0].reason
    lossy = wb.interpret(preprocess(text, "decompose-log1p-expm1").module, x)
    assert lossy[0] == 0 != exact[0]
    assert_same(lossy[1], exact[1], 2 * np.finfo(dtype).eps)


UNARY = {
    "float32": "abs ceil cosine exponential exponential_minus_one floor is_finite log log_plus_one "
    "logistic negate round_nearest_afz rsqrt sign sine sqrt tanh convert",
    "int32": "count_leading_zeros not popcnt",
    "complex64": "real imag",
}
BINARY = {
    "float32": "add atan2 complex divide maximum minimum multiply power remainder subtract",
    "int32": "shift_left shift_right_arithmetic shift_right_logical and or xor",
}
RESULTS = {"is_finite": bool, "convert": "int8", "complex": "complex64", "real": "f4", "imag": "f4"}


@pytest.mark.parametrize(
    ("name", "dtype", "operands"),
    [
        (name, dtype, operands)
        for table, operands in ((UNARY, ["%a"]), (BINARY, ["%a", "%b"]), ({"int32": "add"}, ["%a", "%a"]))
        for dtype, names in table.items()
        for name in names.split()
    ],
)  # fmt: skip
def test_elementwise_ops_go_before_broadcasts(name, dtype, operands):
    small, large = tensor([3], dtype), tensor([2, 3], dtype)
    result = tensor([2, 3], RESULTS.get(name, dtype))
    module = wb.parse(f"""
    func.func @main(%x: {small}, %y: {small}) -> {result} {{
      %a = stablehlo.broadcast_in_dim %x, dims = [1] : ({small}) -> {large}
      %b = stablehlo.broadcast_in_dim %y, dims = [1] : ({small}) -> {large}
      %c = stablehlo.{name} {", ".join(operands)} : ({", ".join([large] * len(operands))}) -> {result}
      return %c : {result}
    }}""")
    after = preprocess(module).module
    assert op_names(after)[2:-1] == [f"stablehlo.{name}", "stablehlo.broadcast_in_dim"]
    inputs = [random_array([3], dtype, seed) for seed in (1, 2)]
    assert_same(wb.interpret(after, *inputs), wb.interpret(module, *inputs))


@pytest.mark.parametrize(
    ("size", "axis", "reason"), [("3", 0, "axes [1], and another"), ("?", 1, "a `?` stretches")]
)
def test_broadcasts_that_may_differ_are_declined(size, axis, reason):
    stage = preprocess(f"""
    func.func @main(%x: tensor<{size}xf32>) -> tensor<3x3xf32> {{
      %a = stablehlo.broadcast_in_dim %x, dims = [1] : (tensor<{size}xf32>) -> tensor<3x3xf32>
      %b = stablehlo.broadcast_in_dim %x, dims = [{axis}] : (tensor<{size}xf32>) -> tensor<3x3xf32>
      %c = stablehlo.add %a, %b : tensor<3x3xf32>
      return %c : tensor<3x3xf32>
    }}""")
    assert reason in reasons(stage, "compute_before_broadcast")


def test_window_padding_is_extracted_unless_it_marks_a_running_total():
    lax, x = jax().lax, random_array([5, 4], "float32")

    def pool(x):
        return lax.reduce_window(
            x, -np.inf, lax.max, (2, 2), (2, 1), [(1, 2), (0, 1)], (2, 1), (1, 2)
        )

    module = preprocess(wb.from_jax(pool, x)).module
    assert ops(module, "stablehlo.reduce_window")[0].padding is None
    assert_same(wb.interpret(module, x), np.asarray(pool(x)))
    stage = preprocess(wb.trace(lambda x: x.cumsum(1), x))
    assert "running total along axis 1" in reasons(stage, "extract_window_padding")


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.divide, np.abs, np.exp])
def test_complex_arithmetic_becomes_real_and_does_not_overflow(ufunc):
    x = np.array([1 + 2j, -3 + 0.5j, 2e-30 - 1e-30j, 0, 3e30 + 4e30j], np.complex64)
    y = np.array([2 - 1j, 0.25 + 4j, 1e-30 + 3e-30j, 1j, 1e30 - 2e30j], np.complex64)
    inputs = [z[: 4 if ufunc in (np.multiply, np.exp) else 5] for z in (x, y)[: ufunc.nin]]
    module = preprocess(wb.trace(ufunc, *inputs)).module
    on_complex = {
        op.name for op in module.walk() if any("complex" in str(v.type) for v in op.operands)
    }
    assert on_complex <= {"stablehlo.real", "stablehlo.imag", "func.return"}
    assert_same(wb.interpret(module, *inputs), ufunc(*inputs), 1e-6)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_take_becomes_index_select_and_still_clamps(axis):
    jax()
    table, ids = random_array([3, 4, 2], "uint8"), np.array([[1, 99], [0, -99]], np.int32)
    module = wb.from_jax(lambda t, i: t.take(i, axis, mode="clip"), table, ids)
    expected = table.take(ids, axis, mode="clip")
    lowering = assert_every_stage(module, [table, ids], expected, compiled=False)
    assert (
        ops(lowering.stage("hlo-preprocess").module, "stablehlo.torch_index_select")[0].dim == axis
    )


def test_a_gather_of_single_elements_is_declined():
    stage = preprocess(wb.trace(lambda x, i: x[i, i], np.zeros((3, 3)), np.zeros(2, int)))
    assert reasons(stage, "gather_to_index_select") == "each index has 2 numbers, not 1"


def test_batch_statistics_survive_a_large_mean():
    x, per_feature = random_array([8, 3], "float32") + 4096, "tensor<3xf32>"
    results = f"tensor<8x3xf32>, {per_feature}, {per_feature}"
    text = f"""
    func.func @main(%x: tensor<8x3xf32>, %g: {per_feature}, %b: {per_feature}) -> ({results}) {{
      %0:3 = "stablehlo.batch_norm_training"(%x, %g, %b) {{epsilon = 0.5 : f32, feature_index = 1}}
          : ({results}) -> ({results})
      return %0#0, %0#1, %0#2 : {results}
    }}"""
    gain, bias = random_array([2, 3], "float32")
    expected = (x - x.mean(0)) / np.sqrt(x.var(0) + 0.5) * gain + bias, x.mean(0), x.var(0)
    assert_every_stage(text, [x, gain, bias], expected, tolerance=1e-6, compiled=False)


def test_batch_norm_inference_equals_xla():
    op = '"stablehlo.batch_norm_inference"(%arg0, %arg1, %arg2, %arg3, %arg4) {epsilon = 4.0 : f32, feature_index = 1}'
    case = Case(op, [[2, 3, 4], *[[3]] * 4], [2, 3, 4], "float32")
    expected = xla(case.text(), *case.inputs)
    for dynamic in (False, True):
        assert_every_stage(case.text(dynamic), case.inputs, expected, "plain", 1e-6, compiled=False)
