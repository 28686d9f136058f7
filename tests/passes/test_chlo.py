"""CHLO's functions: the formulas against SciPy and NumPy, and both against XLA."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, assert_same, op_names, random_array
from tests.tools import jax
from workbench.dialects.check import ulps_apart
from workbench.ir import TensorType, scalar_type_of

RNG = np.random.default_rng(0)
EDGES = [0.0, -0.0, 0.5, 1, -1, 2, -2, 10, 710.0, -710.0, 1e-30, 1e30, np.inf, -np.inf, np.nan]
SIZES = np.concatenate([RNG.uniform(0, 1, 300), RNG.uniform(0, 12, 300), 10 ** RNG.uniform(-12, 4, 300), 1 - 10 ** RNG.uniform(-15, 0, 100)])  # fmt: skip
POINTS = np.concatenate([EDGES, SIZES, -SIZES])
TRIGONOMETRY = ["asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]
SPECIAL = ["erf", "erfc", "erf_inv", "lgamma", "digamma", "bessel_i1e"]


def program(name, *arrays, gives=None):
    type = TensorType(arrays[0].shape, scalar_type_of(arrays[0].dtype))
    result = str(type).replace(str(type.element), gives) if gives else type
    names = [f"%x{i}" for i in range(len(arrays))]
    return wb.parse(f"""
        func.func @main({", ".join(f"{n}: {type}" for n in names)}) -> {result} {{
          %y = chlo.{name} {", ".join(names)} : {", ".join([str(type)] * len(names))} -> {result}
          return %y : {result}
        }}""")


def both_ways(name, *arrays, **options):
    """The formula's values, and those of the op's own meaning."""
    module = program(name, *arrays, **options)
    expanded = wb.lower(module, ["chlo-to-stablehlo"]).final
    assert not any(name.startswith("chlo.") for name in op_names(expanded))
    return wb.interpret(wb.parse(str(expanded)), *arrays), wb.interpret(module, *arrays)


@pytest.mark.parametrize("name", TRIGONOMETRY + SPECIAL)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_narrow_result_is_within_one_ulp(name, dtype):
    with np.errstate(over="ignore"):
        actual, expected = both_ways(name, POINTS.astype(dtype))
    is_nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), is_nan)
    assert ulps_apart(actual[~is_nan], expected[~is_nan]).max() <= 1


@pytest.mark.parametrize("name", TRIGONOMETRY + SPECIAL)
def test_an_f64_result_has_13_digits(name):
    """Near a root of lgamma or digamma, only the absolute error can be small."""
    assert_same(*both_ways(name, POINTS), 1e-13, scale=0.1 * ("gamma" in name))


@pytest.mark.parametrize("name", ["asin", "atan", "sinh", "asinh", "atanh", "erf", "erf_inv"])
def test_an_odd_function_keeps_the_sign_of_zero(name):
    actual, _ = both_ways(name, np.array([0.0, -0.0], np.float32))
    assert np.signbit(actual).tolist() == [False, True]


@pytest.mark.parametrize("name", TRIGONOMETRY)
def test_complex_functions_take_the_right_side_of_each_cut(name):
    parts = [0.0, -0.0, 1e-9, -0.3, 0.999, 1.5, -2.0, 40.0]
    z = np.array([complex(a, b) for a in parts for b in parts])
    actual, expected = both_ways(name, z)
    assert_same((actual.real, actual.imag), (expected.real, expected.imag), 1e-13)


@pytest.mark.parametrize(
    ("name", "orders"), [("zeta", [0.5, 1, 1.5, 2, 3, 7, 30]), ("polygamma", [0, 1, 2, 5])]
)
def test_functions_of_two_operands(name, orders):
    n, x = np.meshgrid(np.array(orders, float), [-20.25, -3, -0.7, 0, 0.01, 1, 2.5, 40, 1e4])
    assert_same(*both_ways(name, n, x), 1e-12)


@pytest.mark.parametrize("name", ["zeta", "polygamma"])
def test_functions_of_two_operands_at_every_pair_of_edges(name):
    n, x = np.meshgrid(*[np.array([*EDGES, -0.02, -2.25], np.float32)] * 2)
    assert_same(*both_ways(name, n, x), 1e-6)


def test_an_infinite_power_is_even_in_zeta():
    q = np.array([-0.02, -2.5, -1, 0], np.float32)  # Each sum has a term t^-inf with |t| < 1.
    for result in both_ways("zeta", np.full_like(q, np.inf), q):
        assert_same(result, np.full_like(q, np.inf))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_next_after(dtype):
    x, y = (
        a.astype(dtype) for a in np.meshgrid(*[[0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]] * 2)
    )
    assert_same(*both_ways("next_after", x, y))


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.uint64])
def test_high_half_of_a_product(dtype):
    assert_same(*both_ways("mulhi", random_array([50], dtype), random_array([50], dtype, seed=1)))


@pytest.mark.parametrize("name", ["is_inf", "is_pos_inf", "is_neg_inf"])
def test_predicates(name):
    actual, expected = both_ways(name, np.array(EDGES), gives="i1")
    assert_same(actual, expected)
    assert actual.sum() == 1 + (name == "is_inf")


def test_constant_like_takes_a_size_that_is_known_only_at_run_time():
    text = """func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %y = "chlo.constant_like"(%x) {value = 2.5 : f32} : (tensor<?x2xf32>) -> tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }"""
    x = np.zeros((3, 2), np.float32)
    assert_every_stage(text, [x], x + 2.5, "plain", compiled=["input"])


@pytest.mark.parametrize("name", [*TRIGONOMETRY, *SPECIAL, "square", "tan"])
def test_what_jax_exports_equals_xla(name):
    function = getattr(jax().lax, name)
    x = np.linspace(0.05, 0.95, 7, dtype=np.float32) + (name == "acosh")
    module = wb.from_jax(function, x)
    scale = float(name == "lgamma")  # Near the root at 1, XLA's terms cancel.
    assert_same(wb.interpret(module, x), function(x), 2e-6, scale=scale)


@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_a_call_of_jaxs_own_library_is_the_chlo_function(name):
    type, x = "tensor<3xf32>", np.array([0.5, 1.25, 7], np.float32)
    text = f"""func.func @main(%x: {type}) -> {type} {{
      %y = stablehlo.custom_call @cpu_{name}_ffi(%x) : ({type}) -> {type}
      return %y : {type}
    }}"""
    expected = getattr(jax().lax, name)(x)
    lowering = assert_every_stage(text, [x], expected, "plain", 2e-6, compiled=False)
    assert "stablehlo.custom_call" not in op_names(lowering.final)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["erf", "lgamma", "asinh"])
def test_every_stage_runs(name):
    x = np.linspace(-4.1, 4.3, 37, dtype=np.float32)
    lowering = assert_every_stage(
        program(name, x),
        [x],
        getattr(jax().lax, name)(x),
        tolerance=2e-6,
        scale=float(name == "lgamma"),
    )
    assert not any(name.startswith(("chlo.", "stablehlo.")) for name in op_names(lowering.final))


@pytest.mark.parametrize("element", [name for name in wb.ir.SCALARS if name.startswith("f8")])
def test_next_after_on_every_pair_of_8_bit_floats(element):
    x, y = np.indices((256, 256), np.uint8).view(wb.ir.SCALARS[element].dtype)
    type = f"tensor<256x256x{element}>"
    module = wb.parse(f"""func.func @main(%x: {type}, %y: {type}) -> {type} {{
      %z = "chlo.next_after"(%x, %y) : ({type}, {type}) -> {type}
      return %z : {type}
    }}""")
    # Each step goes to the neighbour in the sorted list of all the type's numbers.
    ladder, (start, goal) = np.unique(x.astype("f8")), (v.astype("f8") for v in (x, y))
    rung = np.searchsorted(ladder, start) + (goal > start) - (goal < start)
    expected = np.where(np.isnan(start) | np.isnan(goal), np.nan, ladder[rung])
    for stage in wb.lower(module, ["chlo-to-stablehlo", "hlo-to-linalg"]).stages:
        np.testing.assert_array_equal(wb.interpret(stage.module, x, y).astype("f8"), expected)
    assert "chlo.next_after" not in str(stage.module)


def test_polygamma_of_an_infinite_or_a_huge_order():
    """Infinity is no whole number. A huge order is even, though adding 1 to it changes nothing."""
    type = "tensor<3xf32>"
    module = wb.parse(f"""func.func @main(%n: {type}, %x: {type}) -> {type} {{
      %y = chlo.polygamma %n, %x : {type}, {type} -> {type}
      return %y : {type} }}""")
    for stage in wb.lower(module, "hlo-preprocess").stages:
        values = wb.interpret(stage.module, [np.inf, -np.inf, 1e30], [1, 1, 0.5])
        np.testing.assert_array_equal(values, [np.nan, np.nan, -np.inf])


def test_an_odd_function_that_vanishes_at_infinity_keeps_its_sign():
    type = "tensor<2xf32>"
    module = wb.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %y = chlo.bessel_i1e %x : {type} -> {type}
      return %y : {type}
    }}""")
    zeros = wb.interpret(wb.lower(module, "chlo-to-stablehlo").final, [-np.inf, np.inf])
    assert not zeros.any() and np.signbit(zeros).tolist() == [True, False]
