"""Values at the edges of what an op can do, interpreted and compiled."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, assert_same
from tests.tools import jax

COMPILED = [False, pytest.param(True, marks=pytest.mark.slow)]
LEAST, MOST = -(2**63), 2**63 - 1


def runner(text, compiled):
    module = wb.parse(text)
    return wb.compile(module) if compiled else lambda *inputs: wb.interpret(module, *inputs)


def function(arguments, result, body):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"


@pytest.mark.parametrize("compiled", COMPILED)
def test_a_loop_may_span_every_index(compiled):
    text = """func.func @main(%lower: index, %upper: index, %step: index) -> (index, index) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %y:2 = scf.for %i = %lower to %upper step %step iter_args(%n = %zero, %last = %zero)
          -> (index, index) {
        %next = arith.addi %n, %one : index
        scf.yield %next, %i : index, index
      }
      return %y#0, %y#1 : index, index
    }"""
    run = runner(text, compiled)
    for bounds in [
        (-(2**62), MOST, 2**62),
        (LEAST, MOST, MOST),
        (MOST, LEAST, 1),
        (MOST - 3, MOST, 2),
        (-5, 6, 4),
    ]:
        counters = list(range(*bounds))
        assert list(run(*bounds)) == [len(counters), (counters or [0])[-1]]


@pytest.mark.parametrize("compiled", COMPILED)
@pytest.mark.parametrize(
    ("operator", "by_zero", "by_two"), [("floordiv", -1, -3), ("ceildiv", -1, -2), ("mod", 5, 1)]
)
def test_a_map_divides_as_arith_does(operator, by_zero, by_two, compiled):
    body = f"%y = affine.apply affine_map<(d)[s] -> (d {operator} s)>(%x)[%by]"
    run = runner(function("%x: index, %by: index", "index", body), compiled)
    assert (run(5, 0), run(-5, 2)) == (by_zero, by_two)


@pytest.mark.parametrize("compiled", COMPILED)
def test_nan_survives_a_format_with_no_mantissa(compiled):
    body = "%y = stablehlo.reduce_precision %x, format = e5m0 : tensor<3xf32>"
    run = runner(function("%x: tensor<3xf32>", "tensor<3xf32>", body), compiled)
    x, expected = np.array([[np.nan, 1e9, 2.5], [np.nan, np.inf, 2]], np.float32)
    assert_same(run(x), expected)


@pytest.mark.slow
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("dtype", "count"), [(ml_dtypes.bfloat16, 1024), (np.float16, 4096)])
def test_a_narrow_running_total_does_not_stall(dtype, count, reverse):
    x, exact = np.ones(count, dtype), np.arange(1, count + 1).astype(dtype)
    module = wb.from_jax(lambda x: jax().lax.cumsum(x, reverse=reverse), x)
    expected = exact[::-1] if reverse else exact
    assert_every_stage(module, [x], expected, compiled=["input", "lower-to-loops"])


def test_a_narrow_reduction_and_a_traced_running_total_round_at_every_step():
    x = np.ones(300, ml_dtypes.bfloat16)
    body = """%zero = stablehlo.constant dense<0.0> : tensor<bf16>
      %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
        : (tensor<300xbf16>, tensor<bf16>) -> tensor<bf16>"""
    assert runner(function("%x: tensor<300xbf16>", "tensor<bf16>", body), False)(x) == 256
    tenths = np.full(300, 0.1, np.float16)
    assert_same(wb.interpret(wb.trace(np.cumsum, tenths), tenths), np.cumsum(tenths))


@pytest.mark.parametrize("compiled", COMPILED)
def test_arith_and_math_work_on_tensors(compiled):
    body = """%sum = arith.addf %x, %x : tensor<?x2xf32>
      %root = math.sqrt %sum : tensor<?x2xf32>
      %less = arith.cmpf olt, %root, %x : tensor<?x2xf32>
      %least = arith.select %less, %root, %x : tensor<?x2xi1>, tensor<?x2xf32>
      %either = arith.select %p, %least, %x : tensor<?x2xf32>
      %y = arith.fptosi %either : tensor<?x2xf32> to tensor<?x2xi32>"""
    text = function("%x: tensor<?x2xf32>, %p: i1", "tensor<?x2xi32>", body)
    x, expected = np.array([[1, 8], [50, 0]], np.float32), np.array([[1, 4], [10, 0]], np.int32)
    assert_every_stage(text, [x, True], expected, compiled=compiled and ["input", "vectorize"])


@pytest.mark.parametrize("compiled", COMPILED)
@pytest.mark.parametrize("sizes", ["0x1099511627776x1099511627776", "0x?x?"])
def test_an_empty_tensor_that_numpy_cannot_hold_gives_a_message(sizes, compiled):
    type = f"tensor<{sizes}xf32>"
    body = f"%y = tensor.empty({'%n, %n' * ('?' in sizes)}) : {type}"
    with pytest.raises(wb.Error, match=r"64 bits|more memory"):
        runner(function("%n: index", type, body), compiled)(2**40)


@pytest.mark.parametrize("compiled", COMPILED)
@pytest.mark.parametrize(
    "element, start", [("ui64", 2**64 - 1), ("i64", -(2**63)), ("i64", 2**63 - 1), ("ui8", 255)]
)
def test_a_start_at_the_edge_of_its_type_is_clamped_or_dropped(element, start, compiled):
    whole, part, index = "tensor<4xf32>", "tensor<2xf32>", f"tensor<{element}>"
    module = wb.parse(f"""
      func.func @main(%x: {whole}, %u: {part}, %i: {index}) -> ({part}, {whole}, {whole}) {{
        %a = stablehlo.dynamic_slice %x, %i, sizes = [2] : ({whole}, {index}) -> {part}
        %b = stablehlo.dynamic_update_slice %x, %u, %i : ({whole}, {part}, {index}) -> {whole}
        %c = "stablehlo.scatter"(%x, %i, %u) ({{ ^bb0(%p: tensor<f32>, %q: tensor<f32>):
          stablehlo.return %q : tensor<f32> }}) {{scatter_dimension_numbers = #stablehlo.scatter<
          update_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 0>}}
          : ({whole}, {index}, {part}) -> {whole}
        return %a, %b, %c : {part}, {whole}, {whole}
      }}""")
    inputs = [0, 1, 2, 3], [8, 9], start
    results = wb.compile(module)(*inputs) if compiled else wb.interpret(module, *inputs)
    moved = [[0, 1], [8, 9, 2, 3]] if start < 0 else [[2, 3], [0, 1, 8, 9]]
    assert [x.tolist() for x in results] == [*moved, [0, 1, 2, 3]]


def test_a_scalable_vector_cannot_be_put_into_a_box_of_fixed_size():
    with pytest.raises(wb.Error, match=r"cannot put vector<\[2\]xf32> at \[2\]"):
        wb.parse("""func.func @main(%p: vector<[2]xf32>, %x: vector<4xf32>) {
          %y = vector.insert_strided_slice %p, %x {offsets = [2], strides = [1]}
            : vector<[2]xf32> into vector<4xf32>
          return }""")
