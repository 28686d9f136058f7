import numpy as np
import pytest

import workbench as wb
from tests.reductions import COMBINERS, reduce_text
from workbench.check.verdicts import Reference
from workbench.dialects.func import entry_function

SUM = reduce_text([4, 300], [1], "f32", COMBINERS["add"], 0.0)


def unary(op, type="tensor<8xf32>"):
    return wb.parse(
        f"func.func @main(%x: {type}) -> {type} {{ %0 = stablehlo.{op} %x : {type} return %0 : {type} }}"
    )


def verdict(module, x, actual):
    return Reference(entry_function(module), [x], 1).judge([np.asarray(actual, x.dtype)]).verdict


def test_every_stage_gets_a_verdict_and_times():
    lowering = wb.lower(wb.parse(SUM))
    report = wb.check(lowering)
    assert report.ok and report.culprit is None and report.counterexample is None
    assert [s.name for s in report.stages] == [s.name for s in lowering.stages]
    assert (report.stages[0].verdict, report.stages[-1].verdict) == ("identical", "rounding")
    assert all(s.seconds > 0 and s.spread >= 0 for s in report.stages)
    assert report.stages[0].compile_seconds > 0 and report.numpy.median > 0
    assert repr(report) == repr(wb.check(lowering))


@pytest.mark.parametrize(
    "dtype, element", [(np.float16, "f16"), (np.float32, "f32"), (np.float64, "f64")]
)
@pytest.mark.parametrize("offset", [0, 5], ids=["cancelling", "positive"])
def test_any_order_of_a_sum_is_rounding_and_a_missing_term_is_wrong(dtype, element, offset):
    module = wb.parse(reduce_text([200, 40], [1], element, COMBINERS["add"], 0.0))
    x = (np.random.default_rng(0).standard_normal((200, 40)) + offset).astype(dtype)
    for ordered in x[:, ::-1], np.sort(x, 1):
        assert verdict(module, x, np.add.accumulate(ordered, 1, dtype)[:, -1]) == "rounding"
    assert verdict(module, x, x[:, 1:].sum(1)) == "wrong"


def test_a_tiny_result_is_held_to_a_tiny_tolerance():
    x = np.full(8, 1e-10, np.float32)
    assert verdict(unary("log_plus_one"), x, np.log(1 + x)) == "wrong"
    assert verdict(unary("log_plus_one"), x, np.nextafter(x, 1)) == "rounding"


@pytest.mark.parametrize(
    "type, x, actual",
    [
        ("tensor<i32>", np.array(10**9, np.int32), -(10**9) + 1),
        ("tensor<f32>", np.array(0, np.float32), 0.0),
        ("tensor<f32>", np.array(1, np.float32), np.nextafter(np.float32(-1), 0)),
        ("tensor<f32>", np.array(1, np.float32), np.nan),
        ("tensor<f32>", np.array(np.nan, np.float32), 1),
    ],
)
def test_an_op_that_does_not_round_is_identical_or_wrong(type, x, actual):
    assert verdict(unary("negate", type), x, -x) == "identical"
    assert verdict(unary("negate", type), x, actual) == "wrong"


def test_a_wrong_rewrite_is_named():
    @wb.pattern("stablehlo.negate")
    def forget_the_second(op, rewriter):
        if op.location.line == 4:
            rewriter.replace(op, op.operands)
        elif op.location.line == 3 and not op.attributes:
            rewriter.set_attribute(op, "seen", True)

    module = wb.parse("""
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %a = stablehlo.negate %x : tensor<2xf32>
      %b = stablehlo.negate %a : tensor<2xf32>
      return %b : tensor<2xf32>
    }""")
    report = wb.check(wb.lower(module, ["inline", forget_the_second]), [1, 2])
    assert not report.ok
    assert [stage.verdict for stage in report.stages] == ["identical", "identical", "wrong"]
    assert (report.culprit.stage, report.culprit.pattern, report.culprit.rewrite.index) == (
        "forget_the_second",
        "forget_the_second",
        1,
    )
    example = report.counterexample
    assert [x.tolist() for x in (*example.inputs, example.expected, example.actual)] == [
        [1, 2],
        [1, 2],
        [-1, -2],
    ]


def test_buffers_that_are_written_are_compared_and_the_users_are_left_alone():
    @wb.pattern("memref.store")
    def drop_stores(op, rewriter):
        rewriter.erase(op)

    module = wb.parse(
        "func.func @main(%m: memref<f32>, %v: f32) { memref.store %v, %m[] : memref<f32> return }"
    )
    memory = np.array(1, np.float32)
    assert [s.verdict for s in wb.check(wb.lower(module, [drop_stores]), memory, 2).stages] == [
        "identical",
        "wrong",
    ]
    assert memory == 1


def test_hand_written_scalable_vectors_are_checked_like_anything_else():
    report = wb.check(wb.examples.load("masked_max"))
    assert {stage.verdict for stage in report.stages} == {"identical"}


def test_a_formula_on_narrow_floats_may_round_at_each_step():
    one = "tensor<1xbf16>"
    module = wb.parse(f"""func.func @main(%x: {one}, %s: {one}, %o: {one}, %m: {one}, %v: {one}) -> {one} {{
      %y = "stablehlo.batch_norm_inference"(%x, %s, %o, %m, %v) {{epsilon = 0.125 : f32, feature_index = 0}}
        : ({one}, {one}, {one}, {one}, {one}) -> {one}
      return %y : {one}
    }}""")
    inputs = [2], [3], [2], [3], [2]
    lowering = wb.lower(module, "hlo-preprocess")
    assert wb.check(lowering, *inputs, compiled=False).stages[-1].verdict == "rounding"


def test_a_rounding_error_may_land_on_a_pole():
    type = "tensor<1xf64>"
    module = wb.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %0 = chlo.erf %x : {type} -> {type}
      %1 = chlo.erf_inv %0 : {type} -> {type}
      %2 = chlo.lgamma %1 : {type} -> {type}
      return %2 : {type}
    }}""")
    assert verdict(module, np.array([-1.0]), np.array([np.inf])) != "wrong"
    assert verdict(module, np.array([-1.25]), np.array([np.inf])) == "wrong"


def test_an_infinity_in_a_transform_may_spoil_both_parts():
    type = "tensor<2xcomplex<f32>>"
    module = wb.parse(f"""func.func @main(%x: {type}) -> tensor<2xf32> {{
      %y = stablehlo.fft %x, type = IFFT, length = [2] : ({type}) -> {type}
      %z = stablehlo.imag %y : ({type}) -> tensor<2xf32>
      return %z : tensor<2xf32>
    }}""")
    for real, expected in (np.inf, "rounding"), (7, "wrong"):
        x = np.array([0, complex(real, 2)], np.complex64)
        judgement = Reference(entry_function(module), [x], 1).judge([np.full(2, np.nan, "f")])
        assert judgement.verdict == expected


def test_a_library_call_is_allowed_the_error_of_its_special_function():
    type = "tensor<50xf64>"
    module = wb.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %y = stablehlo.custom_call @cpu_lgamma_ffi(%x) : ({type}) -> {type}
      return %y : {type}
    }}""")
    near_roots = np.linspace(0.9, 2.1, 50)
    assert wb.check(wb.lower(module, "chlo-to-stablehlo"), near_roots, compiled=False).ok


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_all_the_nans_that_an_op_makes_may_have_either_sign(nan):
    """A total order puts NaNs at one end or the other, by their sign."""
    type = "tensor<20xf32>"
    module = wb.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %y = stablehlo.sqrt %x : {type}
      %z = "stablehlo.sort"(%y) <{{dimension = 0}}> ({{
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %p = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %p : tensor<i1>
      }}) : ({type}) -> {type}
      return %z : {type}
    }}""")
    x, nans = np.array([4] + [-1] * 19, np.float32), [nan] * 19
    assert verdict(module, x, [*nans, 2] if np.signbit(nan) else [2, *nans]) != "wrong"
    assert verdict(module, np.abs(x), [*nans, 2]) == "wrong"
