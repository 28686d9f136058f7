"""Indexing, bits, structure, solving and random numbers: every stage against XLA or NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.stages import assert_every_stage, op_names, random_array
from tests.tools import jax


def assert_like_xla(function, *arrays, tolerance=0.0, compiled=False, pipeline="default"):
    expected = jax().jit(function)(*arrays)
    module = wb.from_jax(function, *arrays)
    lowering = assert_every_stage(module, arrays, expected, pipeline, tolerance, compiled)
    assert not any(name.startswith("stablehlo.") for name in op_names(lowering.final))


def function(arguments, result, body):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"


@settings(max_examples=12)
@given(st.data())
def test_gather_clamps_and_lays_out_as_xla_does(data):
    lax = jax().lax
    shape = data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    sizes = [data.draw(st.integers(1, n)) for n in shape]
    collapsed = [axis for axis, n in enumerate(sizes) if n == 1 and data.draw(st.booleans())]
    indexed = data.draw(st.permutations(range(len(shape))))[: data.draw(st.integers(1, 3))]
    kept = len(shape) - len(collapsed)
    offsets = sorted(data.draw(st.permutations(range(kept + 2)))[:kept])
    dims = lax.GatherDimensionNumbers(tuple(offsets), tuple(collapsed), tuple(indexed))
    dtype = data.draw(st.sampled_from([np.int32, np.uint8, np.int64]))
    indices = np.random.default_rng(0).integers(-2, 6, (2, 3, len(indexed))).astype(dtype)
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    assert_like_xla(
        lambda x, i: lax.gather(x, i, dims, sizes, mode="promise_in_bounds"), x, indices
    )


def test_gather_with_batching_axes():
    x, indices = random_array((3, 5), np.uint16), np.array([[4, 0], [1, 1], [2, 3]], np.int32)
    take = jax().vmap(lambda row, i: row.at[i].get(mode="promise_in_bounds"))
    assert_like_xla(take, x, indices, compiled=["input"])


@pytest.mark.parametrize(
    ("window", "strides", "padding", "compiled"),
    [((2, 2), (2, 2), "VALID", False), ((3, 2), (1, 2), "SAME", ["input", "lower-to-loops"])],
)
def test_the_gradient_of_max_pooling(window, strides, padding, compiled):
    def loss(x, weights):
        pooled = jax().lax.reduce_window(x, -np.inf, jax().lax.max, window, strides, padding)
        return (pooled * weights[: pooled.shape[0], : pooled.shape[1]]).sum()

    arrays = random_array((5, 6), np.float32), random_array((5, 6), np.float32, seed=1)
    assert_like_xla(jax().grad(loss), *arrays, compiled=compiled)


@pytest.mark.parametrize(
    ("shape", "source", "target"),
    [
        ((3,), np.uint32, np.float32),
        ((2,), np.int64, np.uint8),
        ((3, 4), np.uint16, np.int64),
        ((), np.int16, np.uint8),
        ((2,), np.uint8, ml_dtypes.int4),
    ],
)
def test_bitcast(shape, source, target):
    x = random_array(shape, source)
    assert_like_xla(lambda x: jax().lax.bitcast_convert_type(x, target), x, compiled=["input"])


@pytest.mark.parametrize("format", [(5, 10), (8, 7), (3, 0), (1, 2), (11, 52)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_reduce_precision(format, dtype):
    x = np.array([0, -0.0, 1e-3, -0.2, 0.75, 1.5, 3, 1.00390625, 15.9, 65504, -np.inf], dtype)
    assert_like_xla(lambda x: jax().lax.reduce_precision(x, *format), x, pipeline=["hlo-to-linalg"])


@pytest.mark.parametrize("algorithm", ["RNG_THREE_FRY", "RNG_DEFAULT"])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((), np.uint32), ((3, 4, 3), np.uint32), ((3, 5), np.uint8), ((5,), np.uint64)],
)
def test_random_bits_are_those_of_xla(algorithm, shape, dtype):
    def draw(state):
        lax = jax().lax
        return lax.rng_bit_generator(state, shape, dtype, lax.RandomAlgorithm[algorithm])

    assert_like_xla(
        draw, np.array([12345678901234567, 2**64 - 2], np.uint64), pipeline=["hlo-to-linalg"]
    )


@pytest.mark.parametrize(
    ("left", "lower", "transpose"),
    [*itertools.product([True, False], [True, False], ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])],
)
def test_triangular_solve_reads_one_triangle(left, lower, transpose):
    a = random_array((2, 3, 3), np.complex128) + 9 * np.eye(3)
    x = random_array((2, 3, 2) if left else (2, 2, 3), np.complex128, seed=1)
    used = np.tril(a) if lower else np.triu(a)
    used = {"NO_TRANSPOSE": used, "TRANSPOSE": used.mT, "ADJOINT": used.mT.conj()}[transpose]
    square, type = "tensor<2x3x3xcomplex<f64>>", f"tensor<2x{x.shape[1]}x?xcomplex<f64>>"
    flags = f"left_side = {left}, lower = {lower}, unit_diagonal = false".lower()
    body = f"""%y = "stablehlo.triangular_solve"(%a, %b)
        {{{flags}, transpose_a = #stablehlo<transpose {transpose}>}} : ({square}, {type}) -> {type}"""
    text = function(f"%a: {square}, %b: {type}", type, body)
    compiled = ["input"] if left and transpose == "ADJOINT" else False
    assert_every_stage(text, [a, used @ x if left else x @ used], x, "plain", 1e-14, compiled)


LISTS = "%x: tensor<?xi32>, %a: tensor<1xi32>, %b: tensor<1xi32>, %c: tensor<1xi32>"
LIST_TYPES = "tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xi32>"
SLICE = function(LISTS, "tensor<?xi32>", f"%y = stablehlo.real_dynamic_slice %x, %a, %b, %c : (tensor<?xi32>, {LIST_TYPES}")  # fmt: skip
PAD = function(LISTS, "tensor<?xi32>", f"""%z = stablehlo.constant dense<9> : tensor<i32>
    %y = stablehlo.dynamic_pad %x, %z, %a, %b, %c : (tensor<?xi32>, tensor<i32>, {LIST_TYPES}""")  # fmt: skip


@pytest.mark.parametrize(
    ("text", "size", "numbers", "expected"),
    [
        (SLICE, 6, (1, 6, 2), [1, 3, 5]),
        (SLICE, 6, (6, 6, 1), []),
        (PAD, 3, (1, 2, 1), [9, 0, 9, 1, 9, 2, 9, 9]),
        (PAD, 3, (-1, -1, 2), [9, 9, 1, 9, 9]),
        (PAD, 0, (1, 1, 3), [9, 9]),
    ],
    ids=range(5),
)
def test_computed_slices_and_padding(text, size, numbers, expected):
    inputs = [np.arange(size, dtype=np.int32), *np.array(numbers, np.int32)[:, None]]
    assert_every_stage(text, inputs, np.array(expected, np.int32), compiled=["input"])


def test_a_computed_slice_past_the_end_is_an_error():
    module, inputs = wb.parse(SLICE), ([0, 1, 2], [1], [5], [1])
    with pytest.raises(wb.Error, match="up to 5 of axis 0, of size 3"):
        wb.interpret(module, *inputs)
    with pytest.raises(wb.Error, match="up to 5 of axis 0, of size 3"):
        wb.compile(module)(*inputs)


def test_tuples_pass_through_loops_branches_and_results():
    pair = "tuple<tensor<i32>, tuple<tensor<2xf32>>>"
    text = f"""func.func @main(%n: tensor<i32>, %x: tensor<2xf32>) -> {pair} {{
      %one = mhlo.constant dense<1> : tensor<i32>
      %inner = "mhlo.tuple"(%x) : (tensor<2xf32>) -> tuple<tensor<2xf32>>
      %start = mhlo.tuple %n, %inner : {pair}
      %end = mhlo.while(%t = %start) : {pair} cond {{
        %i = mhlo.get_tuple_element %t[0] : ({pair}) -> tensor<i32>
        %go = mhlo.compare GT, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
        mhlo.return %go : tensor<i1>
      }} do {{
        %i = "mhlo.get_tuple_element"(%t) {{index = 0 : i32}} : ({pair}) -> tensor<i32>
        %u = mhlo.get_tuple_element %t[1] : ({pair}) -> tuple<tensor<2xf32>>
        %v = mhlo.get_tuple_element %u[0] : (tuple<tensor<2xf32>>) -> tensor<2xf32>
        %j = mhlo.subtract %i, %one : tensor<i32>
        %w = mhlo.add %v, %v : tensor<2xf32>
        %p = mhlo.tuple %w : tuple<tensor<2xf32>>
        %q = mhlo.tuple %j, %p : {pair}
        mhlo.return %q : {pair}
      }}
      %y = "mhlo.case"(%one) ({{ mhlo.return %start : {pair} }}, {{ mhlo.return %end : {pair} }})
          : (tensor<i32>) -> {pair}
      return %y : {pair}
    }}"""
    x = np.array([1, 2], np.float32)
    assert_every_stage(text, [np.int32(4), x], (np.int32(1), x * 8), compiled=["input"])


def test_composites_and_barriers_mean_what_they_wrap():
    twice = jax().lax.composite(lambda x: x + x, name="my.twice")
    assert_like_xla(lambda x: jax().lax.optimization_barrier(twice(x)) - x, random_array([3], "f4"))


GATHER = '%y = "stablehlo.gather"(%x, %i) {{dimension_numbers = #stablehlo.gather<{}>, slice_sizes = array<i64: {}>}} : (tensor<3x4xf32>, tensor<1xi32>) -> tensor<4xf32>'  # fmt: skip
ROW = "offset_dims = [0], collapsed_slice_dims = [0], start_index_map = "


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (GATHER.format(ROW + "[0]", "1, 5"), "takes 5 elements of axis 1, of size 4"),
        (GATHER.format(ROW + "[0]", "2, 4"), "drops axis 0, on which a slice has size 2"),
        (GATHER.format(ROW + "[2]", "1, 4"), "indexes axis 2, but %x has rank 2"),
        (GATHER.format(ROW + "[0, 1]", "1, 4"), "start indices of length 1, but 2"),
        (GATHER.format(ROW + "[0]", "1, 3"), "gives tensor<3xf32>"),
        ("%y = stablehlo.bitcast_convert %x : (tensor<3x4xf32>) -> tensor<3xf64>", "needs tensor<3x2xf32>"),
        ("%y = stablehlo.reduce_precision %x, format = e0m3 : tensor<3x4xf32>", "the format e0m3"),
        ("%y = stablehlo.tuple %x : tuple<tensor<1xi32>>", r"gives \(tuple<tensor<3x4xf32>>\)"),
        ('%y = stablehlo.composite "a.b" %x {decomposition = @f} : (tensor<3x4xf32>) -> tensor<4xf32>', "refers to @f"),
        ("%y = chlo.erf %i : tensor<1xi32> -> tensor<1xi32>", "works on float elements"),
        ("%y:2 = stablehlo.rng_bit_generator %i, algorithm = PHILOX : (tensor<1xi32>) -> (tensor<1xi32>, tensor<4xf32>)", "needs 2 or 3 ui64"),
    ],
)  # fmt: skip
def test_what_makes_no_sense_is_refused(body, message):
    with pytest.raises(wb.Error, match=message):
        wb.parse(f"func.func @main(%x: tensor<3x4xf32>, %i: tensor<1xi32>) {{\n{body}\nreturn }}")
