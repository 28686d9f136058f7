"""What is wrong is called wrong, what is right is not, and what cannot be told is said to be so."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.algebra import program, rewritten
from tests.check.slips import once, reduction, slicing, traced_with
from workbench.check import outcomes
from workbench.ir import SCALARS


def verdicts(lowering, *inputs, **options):
    return wb.check(lowering, *inputs, compiled=False, **options)


@wb.pattern("stablehlo.reduce")
def give_zero(op, rewriter):
    rewriter.replace(op, rewriter.constant(0, op.type, "stablehlo.constant"))


@pytest.mark.parametrize("element, length", [("bf16", 1024), ("f16", 4096)])
def test_a_sum_that_stalls_is_no_excuse_for_any_result(element, length):
    module = reduction("add", element, [length])
    ones = np.ones(length, module.symbols["main"].function_type.inputs[0].dtype)
    assert float(wb.interpret(module, ones)) < length / 1.5
    report = verdicts(wb.lower(module, [give_zero]), ones)
    assert not report.ok and f"in f64, it is 0, not {length}" in report.stages[1].detail
    regrouped = verdicts(wb.lower(module, "hlo-to-linalg, tile"), ones).stages[-1]
    assert (regrouped.verdict, regrouped.undecided) == ("rounding", 0)


@pytest.mark.slow
def test_a_few_missing_terms_show_in_a_long_narrow_sum():
    x = np.random.default_rng(0).uniform(0, 0.6, 4120).astype(np.float16)
    lowering = wb.lower(
        reduction("add", "f16", [4120]), [slicing(slice(4096)), "hlo-to-linalg, tile"]
    )
    assert verdicts(lowering, x).stages[-1].verdict == "wrong"


@pytest.mark.parametrize("inputs", [(), ([49, 98, 147, 0.3],)], ids=["made up", "given"])
def test_an_exact_quotient_is_no_threshold_to_hide_behind(inputs):
    lowering = rewritten("floor(divide(x, 49))", f"floor(multiply(x, {1 / 49}))", "f64")
    assert not verdicts(lowering, *inputs).ok
    assert verdicts(rewritten("divide(x, 49)", f"multiply(x, {1 / 49})", "f64"), *inputs).ok


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_the_float_just_below_a_half_is_tried(element):
    lowering = rewritten("round_nearest_afz(abs(x))", "floor(add(abs(x), 0.5))", element)
    assert not verdicts(lowering).ok


def test_a_free_zero_excuses_only_the_results_that_it_reaches():
    @wb.pattern("stablehlo.add")
    def drop_zero(op, rewriter):
        rewriter.replace(op, op.operands[0])

    x, z = np.full(4, -0.0, np.float32), np.array([0, 1, -1j, -0.0], np.complex64)
    module = wb.trace(lambda x, z: (x + 0, z * z), x, z)
    for inputs in (), (x, z):
        assert verdicts(wb.lower(module, [drop_zero]), *inputs).culprit.pattern == "drop_zero"
    assert verdicts(wb.lower(module, "hlo-preprocess"), x, z).ok


def test_an_overflow_excuses_only_the_elements_that_it_reaches():
    before, after = "multiply(multiply(x, y), z)", "multiply(x, multiply(y, z))"
    x, y, z = np.float32([[1e30, 2], [1e30, 3], [1e-30, 5]])
    right = verdicts(rewritten(before, after, shape=(2,)), x, y, z).stages[1]
    assert (right.verdict, right.undecided) == ("rounding", 0)
    wrong = verdicts(rewritten(before, f"add({after}, 1)", shape=(2,)), x, y, z).stages[1]
    assert wrong.detail.startswith("the result at [1] is 31.0, not 30.0")


def test_an_overflow_that_the_input_program_always_has_is_no_licence():
    report = verdicts(rewritten("exponential(x)", "minimum(exponential(x), 1e38)"), [100] * 4)
    assert not report.ok


FLIPPING = "gt(add(add(x, y), z), 0)", "gt(add(x, add(y, z)), 0)"


def test_a_boolean_that_flips_by_rounding_is_undecided_and_never_identical():
    report = verdicts(rewritten(*FLIPPING))
    stage = report.stages[1]
    assert report.ok and stage.verdict == "rounding" and 0 < stage.undecided <= 4
    for text in repr(report), report._repr_html_(), repr(stage), str(report.table()):
        assert f"{stage.undecided} undecided" in text
    assert "tips a threshold" in repr(report)


def test_on_a_users_own_inputs_a_boolean_is_identical_or_wrong():
    assert not verdicts(rewritten(*FLIPPING, shape=()), 1e8, -1e8, 1).ok


def test_a_float_that_jumps_is_undecided_and_has_no_ulps():
    lowering = rewritten("floor(add(add(x, y), z))", "floor(add(x, add(y, z)))", shape=(2,))
    stage = verdicts(lowering, [1, 0.25], [-1, 0.5], [-1e-9, 0.5]).stages[1]
    assert (stage.verdict, stage.undecided, stage.ulps) == ("rounding", 1, 0)


def test_what_drowns_in_f64_is_undecided_until_another_input_settles_it():
    lowering = rewritten("add(add(x, y), z)", "add(x, add(y, z))", "f64", shape=())
    assert verdicts(lowering, 1e17, -1e17, 1).stages[1].undecided == 1
    assert verdicts(lowering).stages[1].undecided == 0


def test_a_tie_of_equal_operands_is_a_real_tie():
    lowering = rewritten("gt(exponential(x), exponential(x))", "ge(exponential(x), exponential(x))")
    assert not verdicts(lowering).ok


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_a_constant_that_is_a_few_ulps_off_is_wrong(element):
    eps = float(
        ml_dtypes.finfo(program("abs(x)", element).symbols["main"].body.ops[0].type.dtype).eps
    )
    off = 0.7 * (1 + (8 if "16" in element else 64) * eps)
    before = "tanh(multiply(sine(x), 0.7))"
    assert not verdicts(rewritten(before, before.replace("0.7", str(off)), element)).ok


def tenfold_reduction(name, length, start):
    """Of 8-bit floats, which overflow on nearly every input."""
    tensor, scalar = f"tensor<{length}xf8E4M3FN>", "tensor<f8E4M3FN>"
    return wb.parse(f"""func.func @main(%x: {tensor}) -> {scalar} {{
      %ten = stablehlo.constant dense<10.0> : {tensor}
      %start = stablehlo.constant dense<{start}> : {scalar}
      %y = stablehlo.multiply %x, %ten : {tensor}
      %r = stablehlo.reduce(%y init: %start) applies stablehlo.{name} across dimensions = [0]
        : ({tensor}, {scalar}) -> {scalar}
      return %r : {scalar} }}""")


def test_the_start_of_a_long_product_is_not_lost_in_its_rounding():
    def product(start):
        text = str(tenfold_reduction("multiply", 1031, start)).replace("f8E4M3FN", "bf16")
        return wb.parse(text.replace("stablehlo.multiply %x", "stablehlo.divide %x"))

    assert not wb.equivalent(product(1.0), product(0.9375), compiled=False).ok


def test_the_underflow_of_a_narrow_type_is_no_excuse_in_f64():
    """Each of the 70 factors would be unsure by a hundredth, and their product by a half."""
    a, b = (tenfold_reduction("multiply", 70, start) for start in (2.0, 1.0))
    assert not wb.equivalent(a, b, compiled=False).ok


def test_memory_that_was_never_written_cannot_hide_behind_an_overflow():
    def forget_the_input(op, b):
        b.set_operand(op, 0, b.value("tensor.empty", type=op.type))

    slip = once("stablehlo.multiply", forget_the_input)
    assert not verdicts(wb.lower(tenfold_reduction("add", 257, 0.0), [slip])).ok


@pytest.mark.parametrize(
    "right, wrong", [("lt(abs(Y), 1e999)", "le(abs(Y), 1e999)"), ("Y", "f16(bf16(Y))")]
)
def test_a_batch_norm_excuses_no_more_than_its_formula(right, wrong):
    before, after = (f.replace("Y", "batch_norm(x, x, x, y, y)") for f in (right, wrong))
    assert not verdicts(rewritten(before, after, "f16")).ok


def test_the_order_of_a_derivative_has_no_rounding_error():
    """With one it would be no whole number, and any result would be as near as that NaN."""
    text = """func.func @main(%x: tensor<4xf64>) -> tensor<4xf64> {
      %n = stablehlo.constant dense<ORDER> : tensor<4xf64>
      %y = chlo.polygamma %n, %x : tensor<4xf64>, tensor<4xf64> -> tensor<4xf64>
      return %y : tensor<4xf64> }"""
    a, b = (wb.parse(text.replace("ORDER", order)) for order in ("2.0", "3.0"))
    assert not wb.equivalent(a, b, compiled=False).ok


@pytest.mark.parametrize("element", ["f8E4M3FN", "bf16", "f32"])
def test_only_a_stage_that_rounds_otherwise_may_tip_a_threshold(element):
    before = "gt(divide(x, 7), 0.3)"
    assert not verdicts(rewritten(before, before.replace("gt", "ge"), element)).ok
    for after in "gt(multiply(x, 0.14285714285), 0.3)", "lt(0.3, divide(x, 7))":
        assert verdicts(rewritten(before, after, element)).ok


def test_a_stage_may_count_on_its_rounding():
    """In f64 this adds and subtracts the same number, and so rounds nothing."""
    magic = "subtract(add(x, 12582912), 12582912)"
    before, after = "add(add(round_nearest_even(x), y), z)", f"add({magic}, add(y, z))"
    x, y, z = np.random.default_rng(0).uniform(1, 9, (3, 500)).astype(np.float32)
    assert verdicts(rewritten(before, after, shape=(500,)), x, y, z - y - x).ok


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


@pytest.mark.slow
def test_wide_precision_does_not_depend_on_the_platform(monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    lowering = wb.lower(wb.trace(softmax, np.zeros((8, 300))), "hlo-to-linalg, fuse, tile")
    last = verdicts(lowering).stages[-1]
    assert (last.verdict, last.undecided) == ("rounding", 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_errors_that_all_go_one_way_are_rounding(dtype):
    x = np.full(200_000, 0.1, dtype)
    a, b = wb.trace(np.sum, x), wb.trace(lambda x: x.reshape(400, -1).sum(1).sum(), x)
    assert wb.equivalent(a, b, x, compiled=False).stages[1].verdict == "rounding"


@pytest.mark.slow
def test_a_dot_keeps_its_wide_accumulator():
    x = np.zeros(300, ml_dtypes.bfloat16)
    dot = traced_with("%r = stablehlo.dot %x, %x : (T, T) -> tensor<bf16>", x, "tensor<bf16>")
    narrow = """%zero = stablehlo.constant dense<0.0> : tensor<bf16>
      %y = stablehlo.multiply %x, %x : T
      %r = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0] : (T, tensor<bf16>) -> tensor<bf16>"""
    assert not wb.equivalent(dot, traced_with(narrow, x, "tensor<bf16>"), compiled=False).ok
    assert verdicts(wb.lower(dot, "hlo-to-linalg, tile")).ok


GATHER = """func.func @main(%x: tensor<9xf32>, %i: tensor<4x1xi32>) -> tensor<4xf32> {{
  %r = "stablehlo.gather"(%x, %i) <{{indices_are_sorted = {}, slice_sizes = array<i64: 1>,
    dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>
  }}> : (tensor<9xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}}"""


def setting(name, key, value):
    @wb.pattern(name)
    def claim(op, rewriter):
        if op.attributes.get(key) != value:
            rewriter.set_attribute(op, key, value)

    return claim


def test_a_false_promise_of_sorted_indices_is_wrong():
    claim = setting("stablehlo.gather", "indices_are_sorted", True)
    report = verdicts(wb.lower(wb.parse(GATHER.format("false")), [claim]))
    assert "promises that its indices are sorted" in report.culprit.detail
    assert wb.fuzz(claim).culprit.pattern == "claim"
    promised = wb.parse(GATHER.format("true"))
    assert verdicts(wb.lower(promised, [setting("stablehlo.gather", "seen", True)])).ok


@pytest.mark.slow
def test_a_stable_sort_must_stay_one():
    unstable = setting("stablehlo.sort", "is_stable", False)
    argsort = wb.trace(lambda x: np.argsort(x, kind="stable"), np.zeros(6, np.int32))
    assert "not stable" in verdicts(wb.lower(argsort, [unstable])).culprit.detail
    assert wb.fuzz(unstable).culprit.pattern == "claim"
    # Equal integers cannot be told apart; and a sort that never was stable has nothing to lose.
    assert verdicts(wb.lower(wb.trace(np.sort, np.zeros(6, np.int32)), [unstable])).ok
    loose = wb.lower(argsort, [unstable]).final
    assert verdicts(wb.lower(loose, [setting("stablehlo.sort", "seen", True)])).ok


@pytest.mark.slow
def test_a_kernel_must_have_the_bits_of_its_own_stage(monkeypatch):
    """Here the kernel is that of the input program, which is right, but not what was asked for."""
    lowering, compile = rewritten("add(add(x, y), z)", "add(x, add(y, z))"), outcomes.compile
    assert wb.check(lowering).ok
    monkeypatch.setattr(
        outcomes, "compile", lambda m, *rest: compile(lowering.stages[0].module, *rest)
    )
    culprit = wb.check(lowering).culprit
    assert culprit.in_kernel and "which its IR gives" in culprit.detail


@pytest.mark.slow
def test_only_interpreting_compiles_nothing_or_says_so(monkeypatch):
    compiled, compile = [], outcomes.compile
    monkeypatch.setattr(outcomes, "compile", lambda *args: compiled.append(args) or compile(*args))
    report = verdicts(wb.lower(reduction("add", "i32", [20]), "plain"))
    assert not compiled and "compiled" not in repr(report)
    long = wb.lower(reduction("add", "i32", [30_000]), "plain")
    report = verdicts(long, np.ones(30_000, np.int32))
    assert compiled and report.ok and "compiled all the same" in repr(report)


@pytest.mark.slow
def test_the_report_counts_the_inputs_that_were_run(monkeypatch):
    runs, interpreted = {}, outcomes.interpreted

    def counting(module, trial, *rest):
        runs.setdefault(id(module), set()).add(id(trial))
        return interpreted(module, trial, *rest)

    monkeypatch.setattr(outcomes, "interpreted", counting)
    lowering = wb.lower(reduction("add", "f32", [3, 200]), "plain")
    report = verdicts(lowering)
    changed = [
        pair for pair in zip(lowering.stages, report.stages, strict=True) if pair[0].rewrites
    ]
    counts = [len(runs[id(stage.module)]) for stage, _ in changed]
    assert [judged.trials for _, judged in changed] == counts and report.trials == max(counts)
    assert f"Tried on {min(counts)} to {max(counts)} sets of inputs" in repr(report)
    on_one = repr(verdicts(lowering, np.ones((3, 200), "f")))
    assert f"Tried on 1 set of inputs. (Workbench {wb.__version__})" in on_one


def test_a_rewrite_that_does_nothing_is_identical():
    nothing = once("stablehlo.reduce", lambda op, b: b.set_attribute(op, "seen", True))
    assert (
        verdicts(wb.lower(reduction("add", "bf16", [99]), [nothing])).stages[1].verdict
        == "identical"
    )


def test_the_order_of_computed_nans_is_no_fault():
    """`top_k` puts a NaN first or last by its sign, which each formula may choose."""
    lines = """%y = chlo.atanh %x : T -> T
      %values, %r = chlo.top_k(%y, k = 2) : T -> (T, tensor<2xi32>)"""
    module = traced_with(lines, np.zeros(2, np.float32), "tensor<2xi32>")
    report = verdicts(wb.lower(module, "hlo-preprocess"))
    assert report.ok and report.stages[1].undecided


def test_integers_that_are_data_stay_wild_beside_indices():
    module = wb.parse("""func.func @main(%u: tensor<1xi32>, %i: tensor<1x1xi32>, %x: tensor<3xi32>) -> tensor<3xi32> {
      %r = iree_linalg_ext.scatter unique_indices(true) ins(%u, %i : tensor<1xi32>, tensor<1x1xi32>) outs(%x : tensor<3xi32>) {
      ^bb0(%new: i32, %old: i32):
        %sum = arith.addi %new, %old : i32
        iree_linalg_ext.yield %sum : i32
      } -> tensor<3xi32>
      return %r : tensor<3xi32>
    }""")

    def narrow(op, b):
        short = b.value("arith.trunci", op.operands[0], type=SCALARS["i16"])
        b.set_operand(op, 0, b.value("arith.extsi", short, type=op.type))

    assert not verdicts(wb.lower(module, [once("arith.addi", narrow)])).ok
