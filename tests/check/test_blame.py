import numpy as np
import pytest

import workbench as wb
from tests.algebra import program, rewritten
from tests.reductions import COMBINERS, reduce_text
from tests.stages import assert_same
from workbench.check import Checker, outcomes
from workbench.check.distances import same_bits
from workbench.course import gallery
from workbench.fuzz import fuzzer as fuzzing

WRONG = [
    ("add(x, 0)", "x", "f32"),
    ("multiply(x, 0)", "0", "f32"),
    ("subtract(x, x)", "0", "f64"),
    ("divide(x, x)", "1", "f32"),
    ("negate(x)", "subtract(0, x)", "f32"),
    ("negate(subtract(x, y))", "subtract(y, x)", "f16"),
    ("maximum(x, y)", "select(gt(x, y), x, y)", "f32"),
    ("not_(lt(x, y))", "ge(x, y)", "f32"),
    ("eq(x, x)", "eq(1, 1)", "bf16"),
    ("select(gt(add(x, y), z), x, z)", "select(ge(add(x, y), z), x, z)", "f32"),
    ("gt(multiply(x, 2), y)", "ge(multiply(x, 2), y)", "f32"),
    ("gt(x, 77)", "ge(x, 77)", "f32"),
    ("abs(x)", "sqrt(multiply(x, x))", "f32"),
    ("abs(x)", "select(lt(x, 0), negate(x), x)", "f32"),
    ("power(x, 0.5)", "sqrt(x)", "f32"),
    ("exponential(log(x))", "x", "f32"),
    ("exponential_minus_one(x)", "subtract(exponential(x), 1)", "f64"),
    ("log(multiply(x, y))", "add(log(x), log(y))", "f32"),
    ("round_nearest_even(x)", "floor(add(x, 0.5))", "f32"),
    ("f32(f16(x))", "x", "f32"),
    ("f32(bf16(multiply(x, y)))", "multiply(x, y)", "f32"),
    ("i32(f32(x))", "x", "i32"),
    ("divide(x, 3)", "multiply(x, 0.3333)", "f32"),
    ("multiply(x, 2)", "add(add(x, x), 1e-20)", "f32"),
    ("divide(x, 4)", "shift_right_arithmetic(x, 2)", "i32"),
    ("remainder(x, 8)", "and_(x, 7)", "i64"),
    ("divide(multiply(x, 2), 2)", "x", "i32"),
    ("gt(add(x, 1), x)", "eq(x, x)", "i32"),
    ("lt(x, y)", "lt(subtract(x, y), 0)", "i8"),
    ("ge(abs(x), 0)", "eq(x, x)", "i32"),
    ("shift_right_logical(shift_left(x, 1), 1)", "x", "ui32"),
]
RIGHT = [
    ("add(x, -0.0)", "x", "f32", "identical"),
    ("multiply(x, 2)", "add(x, x)", "f16", "identical"),
    ("divide(x, 4)", "multiply(x, 0.25)", "f32", "identical"),
    ("multiply(add(x, y), z)", "add(multiply(x, z), multiply(y, z))", "i32", "identical"),
    ("divide(x, 3)", "multiply(x, 0.333333333)", "f32", "rounding"),
    ("add(add(x, y), z)", "add(x, add(y, z))", "f32", "rounding"),
    ("add(add(x, y), z)", "add(x, add(y, z))", "f16", "rounding"),
    ("subtract(add(x, y), z)", "add(x, subtract(y, z))", "f64", "rounding"),
    ("add(add(x, 0.1), 0.7)", "add(x, 0.8)", "f32", "rounding"),
    ("multiply(multiply(x, y), z)", "multiply(x, multiply(y, z))", "f32", "rounding"),
    ("multiply(multiply(x, y), z)", "multiply(x, multiply(y, z))", "bf16", "rounding"),
    ("multiply(multiply(x, 3), 0.1)", "multiply(x, 0.3)", "f32", "rounding"),
    ("divide(divide(x, y), z)", "divide(x, multiply(y, z))", "f32", "rounding"),
    ("power(x, 3)", "multiply(multiply(x, x), x)", "f32", "rounding"),
    ("tanh(add(add(x, y), z))", "tanh(add(x, add(y, z)))", "f32", "rounding"),
    ("floor(add(add(x, y), z))", "floor(add(x, add(y, z)))", "f32", None),
    ("gt(add(add(x, y), z), 0)", "gt(add(x, add(y, z)), 0)", "f32", None),
    ("bf16(add(add(x, y), z))", "bf16(add(x, add(y, z)))", "f32", None),
    ("add(add(x, 256), 0.75)", "add(x, 256)", "bf16", "rounding"),
    ("tan(x)", "divide(sine(x), cosine(x))", "f32", "rounding"),
]
SHAPES = [
    (4,),
    pytest.param((), marks=pytest.mark.slow),
    pytest.param((30, 50), marks=pytest.mark.slow),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("before, after, element", WRONG)
def test_wrong_algebra_is_found_with_no_inputs_given(before, after, element, shape):
    lowering = rewritten(before, after, element, shape)
    report = wb.check(lowering, compiled=False)
    assert not report.ok and report.culprit.pattern == "rule"
    example = report.counterexample
    expected, actual = (wb.interpret(s.module, *example.inputs) for s in lowering.stages)
    assert same_bits(expected, example.expected).all() and same_bits(actual, example.actual).all()
    assert not same_bits(expected, actual).all()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("before, after, element, verdict", RIGHT)
def test_regrouping_raises_no_alarm(before, after, element, verdict, shape):
    report = wb.check(rewritten(before, after, element, shape), compiled=False)
    assert report.ok, report
    if verdict and shape:
        assert report.stages[1].verdict == verdict


def test_the_error_is_given_in_ulps():
    report = wb.check(
        rewritten("divide(x, 3)", "multiply(x, 0.333333333)"), [5] * 4, compiled=False
    )
    assert (report.stages[1].ulps, report.stages[1].detail) == (1, "differs by up to 1 ULP")
    assert report.table()[2] == ["rule", "≈ rounding, 1 ULP"]


def negations(count):
    return program("negate(" * count + "x" + ")" * count)


def marking(*wrong_lines):
    """Rewrites every negation harmlessly, but drops those on these lines."""

    @wb.pattern("stablehlo.negate")
    def mark(op, rewriter):
        if op.location.line in wrong_lines:
            rewriter.replace(op, op.operands)
        elif not op.attributes:
            rewriter.set_attribute(op, "seen", True)

    return mark


@pytest.mark.parametrize("lines", [(20,), (5, 7, 30), (5, 30)], ids=str)
def test_the_first_wrong_rewrite_is_blamed_even_if_a_later_one_hides_it(lines):
    report = wb.check(wb.lower(negations(40), [marking(*lines)]), compiled=False)
    assert not report.ok and report.culprit.rewrite.location.line == lines[0]


def test_a_later_stage_that_hides_the_fault_does_not_clear_the_first():
    report = wb.check(wb.lower(negations(3), [marking(3), marking(6, 4)]), compiled=False)
    assert [stage.verdict for stage in report.stages] == ["identical", "wrong", "identical"]
    assert report.culprit.rewrite.location.line == 3


def test_a_fault_at_an_edge_comes_before_a_plain_one_after_it():
    @wb.pattern("stablehlo.add", "stablehlo.multiply")
    def drop(op, rewriter):
        rewriter.replace(op, op.operands[0])

    report = wb.check(wb.lower(program("multiply(add(x, 0), 3)"), [drop]), compiled=False)
    assert report.culprit.rewrite.op_name == "stablehlo.add"


@pytest.mark.slow
def test_a_wrong_kernel_is_blamed_on_the_backend(monkeypatch):
    compile, wrong = outcomes.compile, program("add(x, x)")
    monkeypatch.setattr(
        outcomes, "compile", lambda m, *rest: compile(wrong if "seen" in str(m) else m, *rest)
    )
    report = wb.check(wb.lower(negations(1), [marking()]))
    assert [stage.verdict for stage in report.stages] == ["identical", "wrong"]
    assert (report.culprit.stage, report.culprit.pattern) == ("mark", None)
    assert "not its compiled kernel" in repr(report.culprit)


def test_a_missing_fill_is_blamed_on_the_pattern_and_not_on_the_backend():
    @wb.pattern("linalg.fill")
    def skip_fill(op, rewriter):
        rewriter.replace(op, op.outputs)

    module = wb.parse(reduce_text([2, 3], [1], "i32", COMBINERS["add"], 0))
    report = wb.check(wb.lower(module, ["hlo-to-linalg", skip_fill]), compiled=False)
    assert report.culprit.pattern == "skip_fill" and "never wrote" in report.culprit.detail


def test_memory_that_was_never_written_cannot_hide_behind_a_factor_of_zero():
    @wb.pattern("stablehlo.select")
    def slip(op, rewriter):
        rewriter.replace(op, rewriter.value("tensor.empty", type=op.type))

    module = program("multiply(select(gt(x, 0), 1, 2), 0)")
    report = wb.check(wb.lower(module, [slip]), compiled=False)
    assert "never wrote" in report.culprit.detail


def test_a_false_promise_of_unique_indices_is_wrong():
    @wb.pattern("iree_linalg_ext.scatter")
    def promise(op, rewriter):
        if not op.unique_indices:
            rewriter.set_attribute(op, "unique_indices", True)

    module = gallery.load("scatter_in_two_sweeps").program
    report = wb.check(wb.lower(module, [promise]), compiled=False)
    assert report.culprit.pattern == "promise" and "are unique, but" in report.culprit.detail
    assert len(np.unique(report.counterexample.inputs[1])) < 3


COUNTING = """
func.func @main(%n: tensor<i32>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r = stablehlo.while(%i = %zero) : tensor<i32> cond {
    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %r : tensor<i32>
}"""


@wb.pattern("stablehlo.add")
def drop_addend(op, rewriter):
    rewriter.replace(op, op.operands[0])


@pytest.mark.slow
def test_a_stage_that_never_ends_is_wrong_and_never_runs_natively():
    report = wb.check(wb.lower(wb.parse(COUNTING), [drop_addend, "hlo-to-linalg"]))
    assert [stage.verdict for stage in report.stages] == ["identical", "wrong", "wrong"]
    assert report.culprit.pattern == "drop_addend" and "has not ended" in report.culprit.detail
    assert report.counterexample.actual is None


def test_a_stage_that_fails_its_own_check_is_wrong():
    text = """func.func @main() {
      %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
      %y = stablehlo.add %x, %x : tensor<2xi32>
      check.expect_eq_const %y, dense<[2, 4]> : tensor<2xi32>
      return
    }"""
    report = wb.check(wb.lower(wb.parse(text), [drop_addend]), compiled=False)
    assert report.culprit.pattern == "drop_addend" and "expect_eq got 1" in report.culprit.detail


def test_a_large_input_shrinks_to_a_few_small_whole_numbers():
    module = wb.parse(reduce_text(["?", "?"], [1], "f32", COMBINERS["add"], 0.0))
    x = np.random.default_rng(0).standard_normal((40, 50), np.float32)
    example = wb.check(wb.lower(module, [drop_addend]), x, compiled=False).counterexample
    assert example.inputs[0].tolist() == [[1]]
    lowering = rewritten("maximum(x, 0)", "abs(x)", shape=(300, 200))
    (x,) = wb.check(lowering, compiled=False).counterexample.inputs
    assert np.count_nonzero(x) == 1 and x.min() in range(-9, 0)


def test_inputs_that_break_a_promise_are_not_made_up():
    """With a NaN, this maximum depends on the grouping, which outlining changes."""
    body = "%p = stablehlo.compare GT, %a, %b : (T, T) -> tensor<i1>\n%r = stablehlo.select %p, %a, %b : tensor<i1>, T"
    combiner = type(COMBINERS["add"])("larger", body, None, ())
    module = wb.parse(reduce_text([3, 3], [0, 1], "f32", combiner, 0.0))
    lowering = wb.lower(module, "identify-reduction-regions, outline-reduction-regions")
    assert wb.check(lowering, compiled=False).ok
    x = [[9, 0, 0], [np.nan, 1, 0], [0, 0, 0]]
    assert not wb.check(lowering, x, compiled=False).ok


RANKED = """func.func @main(%x: tensor<40xf32>, %v: tensor<9xf32>, %i: tensor<9xi32>) -> tensor<9xf32> {{
  %nan = stablehlo.constant dense<0x7FC00000> : tensor<40xf32>
  %y = {}
  %best:2 = iree_linalg_ext.topk dimension(0) ins(%y : tensor<40xf32>) outs(%v, %i : tensor<9xf32>, tensor<9xi32>) {{
  ^bb0(%a: f32, %b: f32):
    %p = arith.cmpf ogt, %a, %b : f32
    iree_linalg_ext.yield %p : i1
  }} -> tensor<9xf32>, tensor<9xi32>
  return %best#0 : tensor<9xf32>
}}"""


def test_inputs_are_found_on_which_no_nan_reaches_a_comparator():
    module = wb.parse(RANKED.format("chlo.asin %x : tensor<40xf32> -> tensor<40xf32>"))
    checker = Checker(wb.lower(module, "plain"), (), compiled=False)
    assert not checker.breaks_a_promise and checker.report(checker.stage_reports()).ok


@pytest.mark.slow
def test_a_promise_that_every_input_breaks_is_named_and_not_fuzzed(monkeypatch):
    module = wb.parse(RANKED.format("stablehlo.add %x, %nan : tensor<40xf32>"))
    report = wb.check(wb.lower(module, "plain"), compiled=False)
    assert "break a promise" in report.stages[-1].detail
    monkeypatch.setattr(fuzzing, "generate", lambda *_: module)
    monkeypatch.setattr(fuzzing, "PATIENCE", 2)
    fuzzed = wb.fuzz("plain", 1)
    assert fuzzed.programs == 0 and fuzzed.program is None


@pytest.mark.parametrize("before", ["add(x, 0)", "multiply(x, 2)"])
def test_a_saved_counterexample_passes_until_the_fault_is_applied(before, tmp_path):
    @wb.pattern("stablehlo.add", "stablehlo.multiply")
    def drop(op, rewriter):
        rewriter.replace(op, op.operands[0])

    example = wb.check(wb.lower(program(before), [drop]), compiled=False).counterexample
    test = wb.load(example.save(tmp_path / "case.mlir"))
    assert wb.interpret(test) == ()
    with pytest.raises(wb.CheckFailed):
        wb.interpret(wb.lower(test, [drop]).final)

    example.save(tmp_path / "case.mlir")  # A cell may be run again.
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(wb.Error, match="exists already"):
        example.save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_counterexample_with_a_buffer_can_be_saved():
    @wb.pattern("memref.store")
    def drop_stores(op, rewriter):
        rewriter.erase(op)

    text = "func.func @f(%m: memref<?xf32>, %v: f32, %i: index) { memref.store %v, %m[%i] : memref<?xf32> return }"
    example = wb.check(wb.lower(wb.parse(text), [drop_stores]), compiled=False).counterexample
    test = wb.parse(example.mlir())
    assert_same(wb.interpret(test), ())
    with pytest.raises(wb.CheckFailed):
        wb.interpret(wb.lower(test, [drop_stores]).final)


@pytest.mark.parametrize(
    "op, x, expected",
    [
        ("chlo.erf_inv", -0.0, -0.0),
        ("chlo.bessel_i1e", -0.0, -0.0),
        ("stablehlo.power", -0.0, 0.0),
        ("stablehlo.power", -np.inf, np.inf),
    ],
)
def test_the_oracle_is_right_where_its_libraries_are_not(op, x, expected):
    type, operands = "tensor<f64>", ["%x", "%half"] if "power" in op else ["%x"]
    module = wb.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %half = stablehlo.constant dense<0.5> : {type}
      %r = "{op}"({", ".join(operands)}) : ({", ".join([type] * len(operands))}) -> {type}
      return %r : {type} }}""")
    assert same_bits(wb.interpret(module, x), np.array(expected))


@pytest.mark.parametrize("step", ["set-vscale", "set-vscale{vscale=4}"])
def test_made_up_inputs_have_the_vscale_that_the_pipeline_sets(step):
    assert wb.check(wb.lower(wb.examples.load("masked_max"), step), compiled=False).ok
