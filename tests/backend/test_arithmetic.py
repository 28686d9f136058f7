"""Every elementwise op, on the values where implementations disagree. XLA is the oracle."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same
from workbench.check.distances import same_bits

INTEGER_OPS = "add sub mul div rem max min bitwise_and bitwise_or bitwise_xor shift_left shift_right_logical shift_right_arithmetic lt ge ne"
FLOAT_OPS = "add sub mul div rem max min lt le eq ne"


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.array(
            [0, 1, 2, 7, limits.bits, limits.max, limits.min, *(-1, -7) * (dtype.kind == "i")],
            dtype,
        )
    return np.array(
        [0.0, -0.0, 1, -1, 0.5, 2.5, -3.5, 1000, 3e4, np.inf, -np.inf, np.nan], np.float64
    ).astype(dtype)


def pairs(dtype):
    return [
        np.ascontiguousarray(grid).reshape(-1) for grid in np.meshgrid(edges(dtype), edges(dtype))
    ]


def assert_equals_xla(function, inputs, tolerance=0, stages=(0, -1)):
    expected = [np.asarray(result) for result in function(*map(tools.jax().numpy.asarray, inputs))]
    lowering = wb.lower(wb.from_jax(function, *inputs))
    for stage in (lowering.stages[number] for number in stages):
        for results in wb.interpret(stage.module, *inputs), wb.compile(stage.module)(*inputs):
            for number, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
                assert actual.dtype == wanted.dtype
                if tolerance:
                    assert_same(actual, wanted, tolerance, f"result {number}")
                else:
                    wrong = ~same_bits(actual, wanted)
                    assert not wrong.any(), (
                        number,
                        [x[wrong] for x in inputs],
                        actual[wrong],
                        wanted[wrong],
                    )


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.mark.parametrize("dtype", slow("int8", "uint8", "int32", "int64", "uint64"))
def test_integer_ops(dtype):
    lax = tools.jax().lax
    unary = [
        lax.neg,
        lax.bitwise_not,
        lax.population_count,
        lax.clz,
        *[lax.abs, lax.sign] * (dtype[0] == "i"),
    ]
    assert_equals_xla(
        lambda x, y: [getattr(lax, n)(x, y) for n in INTEGER_OPS.split()] + [f(x) for f in unary],
        pairs(dtype),
    )


def test_integer_division_never_traps():
    lax = tools.jax().lax
    assert_equals_xla(lambda x, y: [lax.div(x, y), lax.rem(x, y)], pairs("int32"))


@pytest.mark.parametrize("dtype", ["float32", *slow("float64", "float16", ml_dtypes.bfloat16)])
def test_exact_float_ops(dtype):
    lax = tools.jax().lax
    unary = [
        lax.neg,
        lax.abs,
        lax.sign,
        lax.floor,
        lax.ceil,
        lax.round,
        lax.is_finite,
        lambda x: lax.select(x > 0, x, -x),
    ]
    assert_equals_xla(
        lambda x, y: [getattr(lax, n)(x, y) for n in FLOAT_OPS.split()] + [f(x) for f in unary],
        pairs(dtype),
        stages=[-1],
    )


@pytest.mark.parametrize("dtype", slow("float32", "float64"))
def test_math_functions(dtype):
    lax = tools.jax().lax
    unary = [
        lax.exp,
        lax.expm1,
        lax.log,
        lax.log1p,
        lax.logistic,
        lax.sqrt,
        lax.rsqrt,
        lax.cbrt,
        lax.sin,
        lax.cos,
        lax.tan,
        lax.tanh,
    ]
    x, y = np.random.default_rng(0).uniform(1e-3, 1.5, (2, 9)).astype(dtype)
    assert_equals_xla(
        lambda x, y: [f(x) for f in unary] + [lax.pow(x, y), lax.atan2(x, y)],
        [x, y],
        8 * np.finfo(dtype).eps,
        [-1],
    )


@pytest.mark.parametrize(
    "dtype", slow("bool", "int8", "uint32", "int64", "float16", "float32", "float64")
)
def test_conversions(dtype):
    targets = [
        "bool",
        "uint8",
        "int32",
        "uint64",
        "float16",
        ml_dtypes.bfloat16,
        "float32",
        "float64",
    ]
    assert_equals_xla(
        lambda x: [x.astype(target) for target in targets], [edges(dtype)], stages=[-1]
    )


@pytest.mark.parametrize("name, dtype", [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_every_16_bit_float_is_loaded_rounded_and_stored_as_numpy_does(name, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    y = np.random.default_rng(0).permutation(x)
    t = f"tensor<65536x{name}>"
    module = wb.parse(f"""
    func.func @main(%x: {t}, %y: {t}) -> {t} {{
      %e = tensor.empty() : {t}
      %r = linalg.generic {{indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>],
          iterator_types = ["parallel"]}} ins(%x, %y : {t}, {t}) outs(%e : {t}) {{
        ^bb0(%a: {name}, %b: {name}, %out: {name}):
          %product = arith.mulf %a, %b : {name}
          %sum = arith.addf %product, %a : {name}
          linalg.yield %sum : {name}
      }} -> {t}
      return %r : {t}
    }}""")
    with np.errstate(all="ignore"):
        expected = x * y + x
        for kernel in wb.compile(module), wb.compile(wb.lower(module).final):
            assert same_bits(kernel(x, y), expected).all()
        assert_same(wb.interpret(module, x, y), expected)
