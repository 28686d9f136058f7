"""Sorts of which only the start is used, and the custom calls that mean the same."""

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, assert_same, op_names
from tests.tools import jax

ROWS = {
    "ties": [[3, 5, 5, 1, 1], [2, 2, 2, 2, 2]],
    "zeros": [[-0.0, 0.0, -1, -0.0, -2], [0.0, -0.0, 1, 0.0, 2]],
    "nan": [[1, np.nan, 3, 2, -np.nan], [np.inf, 0, -np.inf, 4, 5]],
}


def program(element, direction, order="", second="0:2"):
    x, i, scalar = f"tensor<2x5x{element}>", "tensor<2x5xi32>", f"tensor<{element}>"
    return f"""func.func @main(%x: {x}) -> (tensor<2x2x{element}>, tensor<2x2xi32>) {{
  %iota = stablehlo.iota dim = 1 : {i}
  %s:2 = "stablehlo.sort"(%x, %iota) ({{
  ^bb0(%a: {scalar}, %b: {scalar}, %i: tensor<i32>, %j: tensor<i32>):
    %c = stablehlo.compare {direction}, %a, %b{order} : ({scalar}, {scalar}) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }}) {{dimension = 1 : i64}} : ({x}, {i}) -> ({x}, {i})
  %v = stablehlo.slice %s#0 [0:2, 0:2] : ({x}) -> tensor<2x2x{element}>
  %p = stablehlo.slice %s#1 [0:2, {second}] : ({i}) -> tensor<2x2xi32>
  return %v, %p : tensor<2x2x{element}>, tensor<2x2xi32>
}}"""


@pytest.mark.parametrize("order", ["", ", TOTALORDER"])
@pytest.mark.parametrize("direction", ["GT", "LT"])
def test_ties_zeros_and_nan_stay_where_the_sort_put_them(direction, order):
    module = wb.parse(program("f32", direction, order))
    after = wb.lower(module, ["hlo-preprocess", "hlo-preprocess"]).final
    assert op_names(after).count("chlo.top_k") == 1
    assert ("stablehlo.sort" in op_names(after)) == (not order)
    for x in map(np.float32, ROWS.values()):
        got, want = (wb.interpret(m, x) for m in (after, module))
        assert_same([y.view("i4") for y in got], [y.view("i4") for y in want])


def test_the_smallest_integers_include_the_lowest():
    x = np.int8([[5, -128, 127, -128, 0], [1, 0, 0, -1, 3]])
    expected = np.int8([[-128, -128], [-1, 0]]), np.int32([[1, 3], [3, 1]])
    lowering = assert_every_stage(program("i8", "LT"), [x], expected, compiled=False)
    assert "chlo.top_k" in op_names(lowering.stages[3].module)


def test_a_slice_from_the_middle_needs_the_sort():
    stage = wb.lower(wb.parse(program("i8", "LT", second="1:3")), "hlo-preprocess").stages[1]
    assert "not every use takes the same first elements of axis 1" in [
        refusal.reason for refusal in stage.declined
    ]


@pytest.mark.parametrize("pipeline", [pytest.param("default", marks=pytest.mark.slow), "plain"])
def test_jax_s_approximate_top_k_is_exact(pipeline):
    lax, x = jax().lax, np.random.default_rng(0).standard_normal((4, 6), "f4")

    def both(x):
        return *lax.approx_max_k(x, 2), *lax.approx_min_k(x, 3, reduction_dimension=0)

    module = wb.from_jax(both, x)
    assert_every_stage(module, [x], both(x), pipeline, compiled=["lower-to-loops"])


CALL = """func.func @main(%x: tensor<4xf32>) -> (tensor<{k}xf32>, tensor<{k}xi32>) {{
  %y:2 = stablehlo.custom_call @TopK(%x) {{called_computations = [{called}]}}
    : (tensor<4xf32>) -> (tensor<{k}xf32>, tensor<{k}xi32>)
  return %y#0, %y#1 : tensor<{k}xf32>, tensor<{k}xi32>
}}
func.func private @above(%a: tensor<f32>, %b: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<i1> {{
  %c = stablehlo.compare GT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %c : tensor<i1>
}}"""


def test_inlining_keeps_a_private_comparator():
    expected = np.float32([9, 7]), np.int32([2, 0])
    text = CALL.format(k=2, called="@above")
    assert_every_stage(text, [np.float32([7, 1, 9, 3])], expected, compiled=False)


@pytest.mark.parametrize(
    ("k", "called", "cause"),
    [(5, "@above", "cannot take"), (2, "", "needs one comparator"), (2, "@main", "needs @main to")],
)
def test_a_call_that_makes_no_sense_is_refused(k, called, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.interpret(wb.parse(CALL.format(k=k, called=called)), np.zeros(4, "f4"))


EXPORTED = """func.func @main(%x: tensor<2x5xf32>) -> (tensor<2x2xf32>, tensor<2x2xi32>) {
  %y = stablehlo.custom_call @mhlo.erf(%x) {mhlo.attributes = {}, mhlo.version = 1 : i64} : (tensor<2x5xf32>) -> tensor<2x5xf32>
  %t:2 = stablehlo.custom_call @mhlo.topk(%y) {mhlo.attributes = {k = 2 : i64}, mhlo.version = 1 : i64} : (tensor<2x5xf32>) -> (tensor<2x2xf32>, tensor<2x2xi32>)
  return %t#0, %t#1 : tensor<2x2xf32>, tensor<2x2xi32>
}"""


def test_top_k_and_erf_as_an_older_jax_exports_them():
    x = np.float32([[0, -np.inf, np.inf, -1, -2], [-3, 0, 0, -1, -np.inf]])
    expected = np.float32([[1, 0], [0, 0]]), np.int32([[2, 0], [1, 2]])
    assert_every_stage(EXPORTED, [x], expected, compiled=["input"])


@pytest.mark.parametrize("fields", ["k = 3 : i64", "", "k = 2 : i64, largest = false"])
def test_an_exported_top_k_that_we_do_not_understand_is_refused(fields):
    with pytest.raises(wb.Error, match="mhlo.topk, which Workbench cannot run"):
        wb.interpret(wb.parse(EXPORTED.replace("k = 2 : i64", fields)), np.ones((2, 5), "f4"))


def test_an_exported_top_k_takes_rows_of_any_length_that_is_enough():
    text = EXPORTED.replace("2x5xf32", "2x?xf32")
    x = np.float32([[0, -np.inf, np.inf], [-3, 0, 0]])
    expected = np.float32([[1, 0], [0, 0]]), np.int32([[2, 0], [1, 2]])
    assert_every_stage(text, [x], expected, compiled=["input"])
    for short in text, EXPORTED.replace("2x5xf32", "2x1xf32"):
        for run in wb.interpret, lambda module, x: wb.compile(module)(x):
            with pytest.raises(wb.Error, match="cannot take 2 of 1 elements"):
                run(wb.parse(short), x[:, :1])
