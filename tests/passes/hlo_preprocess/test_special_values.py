"""The rewrites whose textbook form goes wrong for NaN, infinities, zeros or extreme sizes."""

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_every_stage, assert_same, op_names

MASKING = """func.func @main(%m: tensor<?xi1>, %x: tensor<?x?x{0}>) -> tensor<?x?x{0}> {{
  %f = stablehlo.convert %m : (tensor<?xi1>) -> tensor<?x{0}>
  %s = shape.shape_of %x : tensor<?x?x{0}> -> tensor<2xindex>
  %b = stablehlo.dynamic_broadcast_in_dim %f, %s, dims = [0] : (tensor<?x{0}>, tensor<2xindex>) -> tensor<?x?x{0}>
  %y = stablehlo.multiply %x, %b : tensor<?x?x{0}>
  return %y : tensor<?x?x{0}>
}}"""


@pytest.mark.parametrize(
    ("element", "row"),
    [("f32", np.float32([np.nan, np.inf, -2, 3, -0.0])), ("ui8", np.uint8([0, 200]))],
)
def test_a_mask_times_a_number_is_still_their_product(element, row):
    mask, x = np.array([True, False]), np.stack([row, row])
    with np.errstate(invalid="ignore"):
        expected = x * mask[:, None]
    text = MASKING.format(element)
    lowering = assert_every_stage(text, [mask, x], expected, compiled=["lower-to-loops"])
    after = lowering.stages[3].module
    assert "stablehlo.select" in op_names(after)
    assert_same(np.signbit(wb.interpret(after, mask, x)[:, 2:]), np.signbit(expected[:, 2:]))


@tools.not_on_windows("NumPy takes exp(800 + 0j) for inf + nan j")
@pytest.mark.parametrize("pipeline", [["hlo-preprocess"], ["hlo-to-linalg"]])
@pytest.mark.parametrize(
    ("name", "function"), [("sine", np.sin), ("cosine", np.cos), ("exponential", np.exp)]
)
def test_each_part_of_a_complex_function_keeps_its_digits(name, function, pipeline):
    z = np.complex64([1 + 1e-10j, 1e-3 + 92j, 90 + 1.5j, 800j, -800j, 800, 0, -2 - 3j])
    type = "tensor<8xcomplex<f32>>"
    text = f"func.func @main(%z: {type}) -> {type} {{ %y = stablehlo.{name} %z : {type} return %y : {type} }}"
    with np.errstate(over="ignore"):
        expected = function(z.astype("c16")).astype("c8")
    actual = wb.interpret(wb.lower(wb.parse(text), pipeline).final, z)
    assert_same(actual.view("f4"), expected.view("f4"), 2e-7)


def test_only_empty_pieces_leave_an_empty_tensor():
    type = "tensor<2x0xf32>"
    text = f"""func.func @main(%x: {type}) -> {type} {{
      %y = stablehlo.concatenate %x, %x, dim = 1 : ({type}, {type}) -> {type}
      return %y : {type}
    }}"""
    x = np.zeros((2, 0), "f4")
    lowering = assert_every_stage(text, [x], x, ["hlo-preprocess"], compiled=False)
    assert "stablehlo.concatenate" not in op_names(lowering.final)
