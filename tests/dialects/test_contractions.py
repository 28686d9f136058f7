"""Convolutions, dots and the small ops around them: their text, refusals and edge cases."""

import numpy as np
import pytest

import workbench as wb
from tests.contractions import Case, program, tensor
from tests.stages import assert_every_stage, assert_same, random_array
from workbench.syntax import print_op

LAYOUT = "[b, 0, f]x[0, i, o]->[b, 0, f]"
COUNTS = "batch_group_count = 1 : i64, feature_group_count = 1 : i64"


def convolution(window="", layout=LAYOUT, counts=COUNTS):
    return f"stablehlo.convolution(%arg0, %arg1) dim_numbers = {layout}, window = {{{window}}} {{{counts}}}"


def types(*shapes):
    return [f"tensor<{shape}xf32>" for shape in shapes]


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (convolution("stride = [2], pad = [[1, -1]], lhs_dilate = [1], rhs_dilate = [1], reverse = [true]"), "1x5x2 3x2x4 1x2x4"),
        ("stablehlo.dot %arg0, %arg1, precision = [HIGH, DEFAULT]", "2x3 3 2"),
        ("stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [1], contracting_dims = [1] x [0], algorithm = <lhs_precision_type = tf32>", "2x3 3x2 2"),
        ("chlo.broadcast_add %arg0, %arg1 {broadcast_dimensions = array<i64: 0>}", "2x3 2 2x3"),
    ],
)  # fmt: skip
def test_custom_and_generic_forms_round_trip(op, shapes):
    *arguments, result = types(*shapes.split())
    module = wb.parse(program(op, arguments, result))
    assert f"%0 = {op} : " in str(module)
    assert str(wb.parse(print_op(module, generic=True))) == str(module)


def test_the_raw_spelling_of_a_layout():
    raw = (
        "raw input_batch_dimension = 2, input_spatial_dimensions = [1], kernel_input_feature_dimension = 1, "
        "kernel_output_feature_dimension = 2, kernel_spatial_dimensions = [0], "
        "output_feature_dimension = 2, output_spatial_dimensions = [1]"
    )
    op = f'"mhlo.convolution"(%arg0, %arg1) {{dimension_numbers = #mhlo.conv<{raw}>, {COUNTS}}}'
    module = wb.parse(program(op, types("2x5x1", "3x2x4"), *types("1x3x4")))
    assert "[f, 0, b]x[0, i, o]->[b, 0, f]" in str(module)


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        (convolution(), "1x5x2 3x2x4 1x5x4", "gives tensor<1x3x4xf32>"),
        (convolution(), "1x5x3 3x2x4 1x3x4", "kernel for 2 of its input features, but the input has 3"),
        (convolution(), "1x5 3x2x4 1x3x4", "layout for rank 3"),
        (convolution("stride = [0]"), "1x5x2 3x2x4 1x3x4", "positive `window_strides`"),
        (convolution("stride = [1, 1]"), "1x5x2 3x2x4 1x3x4", "2 items in `window_strides`"),
        (convolution("step = [1]"), "1x5x2 3x2x4 1x3x4", "no `step`"),
        (convolution(layout="[b, b, f]x[0, i, o]->[b, 0, f]"), "1x5x2 3x2x4 1x3x4", "each axis once"),
        (convolution(counts="feature_group_count = 2"), "1x5x4 3x2x3 1x3x3", "3 output features into 2"),
        (convolution(counts="feature_group_count = 0"), "1x5x2 3x2x4 1x3x4", "positive group counts"),
        ("stablehlo.dot %arg0, %arg1", "2x3 4x5 2x5", "axis 1 on the left, of size 3, with axis 0"),
        ("stablehlo.dot %arg0, %arg1", "2x2x3 3 2x2", "vectors and matrices"),
        ("stablehlo.dot_general %arg0, %arg1, contracting_dims = [2] x [0]", "2x3 3 2", "axis 2, but"),
        ("stablehlo.dot_general %arg0, %arg1, contracting_dims = [0, 1] x [0]", "2x3 3 2", "cannot pair"),
        ("chlo.broadcast_add %arg0, %arg1", "2x3 2 2x3", "cannot broadcast the sizes 3 and 2 on axis 1"),
        ("chlo.broadcast_and %arg0, %arg1", "2x3 3 2x3", "chlo.broadcast_and works on boolean"),
        ('"stablehlo.torch_index_select"(%arg0, %arg1) {dim = 0, batch_dims = 0}', "2x3 3 3x3", "integers as indices"),
    ],
)  # fmt: skip
def test_ops_that_make_no_sense_are_refused(op, shapes, message):
    *arguments, result = types(*shapes.split())
    with pytest.raises(wb.Error, match=message):
        wb.parse(program(op, arguments, result))


@pytest.mark.parametrize(
    "case",
    [
        Case("stablehlo.dot %arg0, %arg1", [[2, 0], [0, 3]], [2, 3], "float32"),
        Case("stablehlo.dot %arg0, %arg1", [[3, 2], [2, 3]], [3, 3], "bool"),
        Case("stablehlo.dot %arg0, %arg1", [[2, 40], [40]], [2], "uint8", "uint32"),
        Case(convolution(), [[1, 2, 2], [3, 2, 4]], [1, 0, 4], "float32"),
        Case(convolution("pad = [[1, 2]]"), [[1, 0, 2], [3, 2, 4]], [1, 1, 4], "float32"),
        Case(convolution("stride = [2]"), [[1, 5, 1], [1, 1, 1]], [1, 3, 1], "int32"),
    ],
    ids=["no terms", "booleans", "widening", "no positions", "only padding", "1 x 1 with stride 2"],
)
def test_edge_cases_equal_xla(case):
    assert_every_stage(case.text(), case.inputs, case.expected(), compiled=["input"])


def test_half_precision_is_summed_in_single_precision():
    text = Case("stablehlo.dot %arg0, %arg1", [[5], [5]], [], "float16").text()
    inputs = np.array([[2048, 1, 1, 1, 1], [1] * 5], np.float16)  # In f16, 2048 + 1 is 2048.
    assert_every_stage(text, inputs, np.float16(2052), compiled=False)


@pytest.mark.parametrize("padding", [[2, 1], [-2, 3], [0, -1]])
def test_computed_padding_means_what_written_padding_does(padding):
    shapes, length = [[2, 5, 2], [2, 2, 3]], 8 + sum(padding)
    case = Case(
        convolution(f"pad = [{padding}], lhs_dilate = [2]"), shapes, [2, length, 3], "int32"
    )
    op = f'"stablehlo.dynamic_conv"(%arg0, %arg1, %arg2) {{dimension_numbers = #stablehlo.conv<{LAYOUT}>, lhs_dilation = array<i64: 2>, {COUNTS}}}'
    text = program(op, [tensor(s, "int32") for s in (*shapes, [1, 2])], "tensor<2x?x3xi32>")
    inputs = [*case.inputs, np.array([padding], np.int32)]
    assert_every_stage(text, inputs, case.expected(), "plain", compiled=False)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("op", "shapes", "function"),
    [
        ("subtract %arg0, %arg1", [[2, 1, 3], [4, 1]], np.subtract),
        ("maximum %arg0, %arg1 {broadcast_dimensions = array<i64: 0>}", [[2], [2, 3]], lambda x, y: np.maximum(x[:, None], y)),
        ("compare %arg0, %arg1 {comparison_direction = #chlo<comparison_direction LT>}", [[], [3]], np.less),
        ("complex %arg0, %arg1", [[1], [3]], lambda x, y: x + 1j * y),
    ],
)  # fmt: skip
def test_chlo_broadcasts_as_numpy_does(op, shapes, function, dynamic):
    expected = function(*Case(op, shapes, [], "float32").inputs)
    case = Case(f"chlo.broadcast_{op}", shapes, expected.shape, "float32", expected.dtype)
    for pipeline in ("hlo-preprocess", "plain"):
        lowering = assert_every_stage(
            case.text(dynamic), case.inputs, expected, pipeline, compiled=False
        )
        assert not [op for op in lowering.final.walk() if op.name.startswith("chlo")]


def test_index_select_with_a_batch():
    op = '"stablehlo.torch_index_select"(%arg0, %arg1) {dim = -1, batch_dims = 1}'
    text = program(op, ["tensor<2x3x4xf32>", "tensor<2x?xui8>"], "tensor<2x3x?xf32>")
    table, ids = random_array([2, 3, 4], "float32"), np.array([[0, 200], [2, 1]], np.uint8)
    expected = np.stack([table[0][:, [0, 3]], table[1][:, [2, 1]]])
    assert_every_stage(text, [table, ids], expected, compiled=["input"])
    assert_same(wb.interpret(wb.parse(text), table, ids[:, :0]), expected[..., :0])
