"""Complex functions, and the types of fewer than 16 bits, interpreted and compiled."""

import cmath

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.reductions import COMBINERS, dtype, reduce_text
from tests.stages import assert_every_stage, assert_same
from workbench.ir import SCALARS

SMALL_FLOATS = [t for t in SCALARS.values() if t.kind == "float" and t.bits <= 8]


def elementwise(names, arity, type, result=None):
    """A function with one result for each op."""
    operands = [f"%x{i}" for i in range(arity)]
    signature = f"({', '.join([type] * arity)}) -> {result or type}"
    body = [f"%{name} = stablehlo.{name} {', '.join(operands)} : {signature}" for name in names]
    types = ", ".join([result or type] * len(names))
    return f"""func.func @main({", ".join(f"{x}: {type}" for x in operands)}) -> ({types}) {{
      {" ".join(body)}
      return {", ".join(f"%{name}" for name in names)} : {types}
    }}"""


COMPLEX = {
    "exponential": cmath.exp,
    "log": cmath.log,
    "exp2": lambda z: 2**z,
    "log2": lambda z: cmath.log(z) / cmath.log(2),
    "sqrt": cmath.sqrt,
    "rsqrt": lambda z: 1 / cmath.sqrt(z),
    "cbrt": lambda z: cmath.exp(cmath.log(z) / 3),
    "sine": cmath.sin,
    "cosine": cmath.cos,
    "tan": cmath.tan,
    "tanh": cmath.tanh,
    "sign": lambda z: z / abs(z),
    "logistic": lambda z: 1 / (1 + cmath.exp(-z)),
    "exponential_minus_one": lambda z: 2 * cmath.sinh(z / 2) * cmath.exp(z / 2),
    "log_plus_one": lambda z: 2 * cmath.atanh(z / (2 + z)) if abs(z) < 0.1 else cmath.log(complex(1 + z.real, z.imag)),
}  # fmt: skip


@pytest.mark.parametrize("name", COMPLEX)
@pytest.mark.parametrize(("element", "tolerance"), [("f32", 2e-7), ("f64", 1e-13)])
def test_each_part_of_a_complex_function_is_accurate(name, element, tolerance):
    parts = [1e-9, -3e-8, 0.25, -0.75, 2.0, -5.5, 30.0]
    points = [complex(a, b) for a in parts for b in parts] + [complex(-2, 0.0), complex(-2, -0.0)]
    z = np.array(points, SCALARS[f"complex<{element}>"].dtype)
    expected = np.array([COMPLEX[name](point) for point in z.tolist()])
    module = wb.parse(elementwise([name], 1, f"tensor<{z.size}xcomplex<{element}>>"))
    for stage in wb.lower(module, ["hlo-to-linalg"]).stages:
        actual = wb.interpret(stage.module, z)
        np.testing.assert_allclose(actual.real, expected.real, tolerance, 1e-30)
        np.testing.assert_allclose(actual.imag, expected.imag, tolerance, 1e-30)


def test_powers_of_two_and_their_logarithms_are_exact():
    n = np.arange(1, 7, dtype=np.float32)
    expected = 2 ** (2**n), n
    assert_every_stage(elementwise(["exp2", "log2"], 1, "tensor<6xf32>"), [2**n], expected)


def test_complex_power_and_angle():
    x, y = np.array([[0, 0, 2 + 1j, -3j, 3], [0, 2, 0.5 - 1j, 2, 4]], np.complex128)
    module = wb.parse(elementwise(["power"], 2, "tensor<5xcomplex<f64>>"))
    assert_every_stage(module, [x, y], x**y, "plain", 1e-14, compiled=["input"])
    module = wb.parse(elementwise(["atan2"], 2, "tensor<2xcomplex<f64>>"))
    x, y = np.array([[1, 0.5 + 0.25j], [-2, 1]], np.complex128)
    expected = np.array([np.arctan2(1, -2), cmath.atan(0.5 + 0.25j)])
    assert_every_stage(module, [x, y], expected, ["hlo-to-linalg"], 1e-14, compiled=False)


@pytest.mark.parametrize("name", ["i4", pytest.param("ui4", marks=pytest.mark.slow), pytest.param("i2", marks=pytest.mark.slow)])  # fmt: skip
def test_integers_narrower_than_a_byte_wrap_around(name):
    element = SCALARS[name]
    count, lowest = 2**element.bits, int(ml_dtypes.iinfo(element.dtype).min)
    pairs = [(lowest + i // count, lowest + i % count) for i in range(count**2)]
    oracles = {
        "multiply": lambda x, y: x * y,
        "divide": lambda x, y: int(x / y) if y else -1,
        "maximum": max,
        "shift_right_logical": lambda x, y: x % count >> y % count,
        "shift_right_arithmetic": lambda x, y: (x + count // 2) % count - count // 2 >> y % count,
    }
    expected = [
        np.array([f(*pair) for pair in pairs]).astype(element.dtype) for f in oracles.values()
    ]
    module = elementwise(oracles, 2, f"tensor<{len(pairs)}x{name}>")
    inputs = list(np.array(pairs).T.astype(element.dtype))
    assert_every_stage(module, inputs, expected, compiled=["lower-to-loops"])


def test_a_float_saturates_on_its_way_to_i4():
    module = elementwise(["convert"], 1, "tensor<4xf32>", "tensor<4xi4>")
    x, expected = np.array([100, -100, np.nan, -2.9], np.float32), [7, -8, 0, -2]
    assert_every_stage(module, [x], np.array(expected, ml_dtypes.int4), compiled=["input"])


@pytest.mark.slow
@pytest.mark.parametrize("element", SMALL_FLOATS, ids=str)
def test_small_floats_round_as_ml_dtypes_does(element):
    every = np.arange(2**element.bits, dtype=np.uint8).view(element.dtype)
    values = np.unique(every.astype(np.float32))
    with np.errstate(all="ignore"):
        ties = values[:-1] / 2 + values[1:] / 2
        x = np.concatenate(
            [values, ties, ties * 1.001, values * 1.1, [0, -0.0, -1, np.inf, -np.inf]]
        )
        x = x[~np.isnan(x) & ~((x != 0) & (abs(x) < 2.0**-126))].astype(np.float32)
        expected = x.astype(element.dtype)
    narrow = wb.parse(elementwise(["convert"], 1, "tensor<?xf32>", f"tensor<?x{element}>"))
    np.testing.assert_array_equal(wb.compile(narrow)(x).view(np.uint8), expected.view(np.uint8))
    double = wb.parse(elementwise(["add"], 2, f"tensor<{every.size}x{element}>"))
    sums = [wb.interpret(double, every, every), wb.compile(wb.lower(double).final)(every, every)]
    assert_same(*sums)


@pytest.mark.parametrize("element", ["f8E4M3FN", "f8E5M2FNUZ", "f4E2M1FN"])
@pytest.mark.parametrize("name, start", [("minimum", 6.0), ("maximum", -6.0)])
def test_a_float_without_infinities_has_a_neutral_value_for_masked_lanes(element, name, start):
    x = np.resize([1, -2, 3, 0.5], 33).astype(dtype(element))
    module = wb.parse(reduce_text([33], [0], element, COMBINERS[name], start))
    expected = np.array(-2 if name == "minimum" else 3).astype(x.dtype)
    assert_every_stage(module, [x], expected, compiled=False)
