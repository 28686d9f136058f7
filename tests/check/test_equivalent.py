"""`wb.equivalent`, and `assume=` on it, on `wb.check` and on `wb.fuzz`."""

import math

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.algebra import program, rewritten
from tests.check.slips import reduction, slicing
from workbench.check import Checker


def equivalent(a, b, *inputs, element="f32", **options):
    return wb.equivalent(
        program(a, element), program(b, element), *inputs, compiled=False, **options
    )


def test_two_modules_get_a_verdict():
    assert equivalent("multiply(x, 2)", "add(x, x)").stages[1].verdict == "identical"
    assert equivalent("add(add(x, y), z)", "add(x, add(y, z))").stages[1].verdict == "rounding"
    report = equivalent("maximum(x, 0)", "abs(x)")
    assert [(stage.name, stage.verdict) for stage in report.stages] == [
        ("a", "identical"),
        ("b", "wrong"),
    ]
    assert repr(report.culprit).startswith("b is another function: the result at")
    assert report.culprit.pattern is None and (report.counterexample.inputs[0] < 0).any()
    assert equivalent("maximum(x, 0)", "abs(x)", [1, 2, 3, 4]).ok
    with pytest.raises(wb.CheckFailed):
        wb.interpret(wb.parse(report.counterexample.mlir()))


BY_HAND = """func.func @largest(%m: memref<70xf32>) -> f32 {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %end = arith.constant {} : index
  %low = arith.constant 0xFF800000 : f32
  %r = scf.for %i = %zero to %end step %one iter_args(%best = %low) -> f32 {{
    %x = memref.load %m[%i] : memref<70xf32>
    %next = arith.maximumf %best, %x : f32
    scf.yield %next : f32
  }}
  return %r : f32
}}"""


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_loops_written_by_hand_are_held_to_a_tensor_program(compiled):
    a = reduction("maximum", "f32", [70])
    report = wb.equivalent(a, wb.parse(BY_HAND.format(70)), compiled=compiled)
    assert report.ok and (report.stages[1].seconds > 0) == compiled
    assert not wb.equivalent(a, wb.parse(BY_HAND.format(69)), compiled=compiled).ok


def test_what_mlir_opt_makes_can_be_judged():
    a = wb.examples.load("multi_reduction")
    b = wb.parse(tools.mlir_opt(str(a), "--lower-vector-multi-reduction"))
    assert "multi_reduction <" not in str(b) and wb.equivalent(a, b, compiled=False).ok


def test_programs_that_do_not_fit_are_refused_or_wrong():
    with pytest.raises(wb.Error, match="second program takes 2 inputs, but the first takes 1"):
        equivalent("abs(x)", "add(x, y)")
    with pytest.raises(wb.Error, match="input 0 of the second program is tensor<4xf64>"):
        wb.equivalent(program("abs(x)"), program("abs(x)", "f64"))
    with pytest.raises(wb.Error, match="expected a module"):
        wb.equivalent(program("abs(x)"), "text")
    assert "is float16[4], not float32[4]" in equivalent("abs(x)", "f16(x)").culprit.detail


@pytest.mark.parametrize(
    "a, b, element, enough, too_little",
    [
        ("subtract(x, x)", "select(eq(x, x), 0, 0)", "f32", "finite", None),
        ("abs(x)", "multiply(x, 1)", "f16", (0, math.inf), (-0.0, 1)),
        ("exponential(log(x))", "multiply(x, 1)", "f32", (0.5, 2), "finite"),
        ("divide(x, 4)", "shift_right_arithmetic(x, 2)", "i32", (0, 1000), (-1, 1000)),
        ("maximum(x, 5)", "multiply(x, 1)", "f64", (5, 10), (4.999, 10)),
        ("minimum(x, 0.1)", "multiply(x, 1)", "bf16", (-1, 0.1), (-1, 0.11)),
    ],
)
def test_a_rewrite_holds_under_its_assumption_and_no_weaker_one(a, b, element, enough, too_little):
    report = equivalent(a, b, element=element, assume=enough)
    assert report.ok and "assumed" in repr(report)
    report = equivalent(a, b, element=element, assume=too_little)
    (x,) = report.counterexample.inputs
    if isinstance(too_little, tuple):
        assert too_little[0] <= x.min() <= x.max() <= too_little[1]


@pytest.mark.parametrize("element", ["f32", "f64", pytest.param("bf16", marks=pytest.mark.slow)])
def test_matrix_products_regroup_if_all_is_finite(element):
    x = np.zeros((3, 3), program("abs(x)", element).symbols["main"].body.ops[0].type.dtype)
    a, b = (
        wb.trace(lambda a, b, c: a @ b @ c, x, x, x),
        wb.trace(lambda a, b, c: a @ (b @ c), x, x, x),
    )
    report = wb.equivalent(a, b, compiled=False)
    assert not report.ok and not all(np.isfinite(x).all() for x in report.counterexample.inputs)
    assert wb.equivalent(a, b, compiled=False, assume="finite").stages[1].verdict == "rounding"


def test_made_up_inputs_fill_the_range_and_reach_its_ends():
    checker = Checker(rewritten("abs(x)", "abs(abs(x))"), (), compiled=False, assume=(100, 200))
    numbers = np.concatenate([trial.inputs[0] for trial in checker.trials])
    assert (numbers.min(), numbers.max()) == (100, 200) and len(np.unique(numbers)) > 100


@pytest.mark.slow
def test_fuzzing_under_an_assumption():
    @wb.pattern("stablehlo.compare")
    def reflexive(op, rewriter):
        x, y = op.operands
        if x is not y or x.op or op.comparison_direction != "EQ" or not op.type.is_static:
            return rewriter.decline("it does not ask whether an input equals itself")
        rewriter.replace(op, rewriter.constant(True, op.type, "stablehlo.constant"))

    assert not wb.fuzz(reflexive, 8).ok
    report = wb.fuzz(reflexive, 8, assume="finite")
    assert report.ok and "assumed finite" in repr(report)


def test_bad_assumptions():
    for assume in "positive", (1, 0), (0, math.nan), (0, 1, 2), 1, ("a", "b"):
        for call in wb.check, wb.fuzz:
            with pytest.raises(wb.Error, match="`assume` must be"):
                call(program("abs(x)") if call is wb.check else "inline", assume=assume)
    with pytest.raises(
        wb.Error, match="input 0 of @main holds inf, but the inputs are assumed finite"
    ):
        equivalent("abs(x)", "abs(x)", [1, 2, math.inf, 4], assume="finite")
    with pytest.raises(wb.Error, match="assumed from 0.2 to 0.8, but no i32 is"):
        equivalent("abs(x)", "abs(x)", element="i32", assume=(0.2, 0.8))


LEVELS = [
    "identify-reduction-regions, outline-reduction-regions",
    "hlo-to-linalg, bufferize",
    "plain",
    "default",
]


@pytest.mark.slow
@pytest.mark.parametrize("name, element", [("add", "f32"), ("add", "bf16"), ("multiply", "f64")])
@pytest.mark.parametrize("level", LEVELS)
def test_a_program_of_any_level_can_be_the_yardstick(level, name, element):
    tensors = reduction(name, element, [2, 70])
    a = wb.lower(tensors, level).final
    other = wb.lower(tensors, "hlo-to-linalg" if level == "default" else "hlo-to-linalg, tile")
    report = wb.equivalent(a, other.final, compiled=False)
    assert report.ok, report
    assert not wb.equivalent(a, wb.lower(tensors, [slicing(slice(69))]).final, compiled=False).ok
