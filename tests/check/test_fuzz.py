import random

import numpy as np
import pytest

import workbench as wb
from benchmarks.fuzz import NEED_MORE, RARE_OPS
from tests.stages import op_names
from workbench.fuzz.programs import RECIPES, Hints, generate
from workbench.rewrite import PASSES, PIPELINES


def times(number, replacement):
    @wb.pattern("stablehlo.multiply")
    def simplify(op, rewriter):
        x, factor = op.operands
        if wb.splat_value(factor) != number:
            return rewriter.decline(f"the factor is not {number}")
        rewriter.replace(op, replacement(rewriter, x, factor))

    return simplify


def test_every_recipe_gives_a_valid_program_with_its_op():
    rng = random.Random(0)
    for name in RECIPES:
        names = op_names(generate(rng, name, Hints(), scale=0))
        assert name in names or name == "vector.create_mask"


def test_a_right_pattern_passes_and_its_rewrites_are_counted():
    double = times(
        2,
        lambda b, x, _: (
            b.value("stablehlo.add", x, x)
            if x.type.element.kind != "complex"
            else b.value("stablehlo.multiply", _, x)
        ),
    )
    report = wb.fuzz(double, 8)
    assert report.ok and report.programs == 8 and report.fired["simplify"] >= 8
    assert f"simplify fired {report.fired['simplify']} times" in repr(report)
    assert repr(report) == repr(wb.fuzz(double, 8))


def test_a_wrong_pattern_gets_a_small_program_and_a_counterexample():
    report = wb.fuzz(times(0, lambda b, x, zero: zero))
    assert not report.ok and report.culprit.pattern == "simplify"
    assert len(op_names(report.program)) <= 5 and len(report.counterexample.inputs) <= 1
    assert (
        report.counterexample.expected.size <= 2 and np.isnan(report.counterexample.expected).any()
    )


def test_a_number_that_only_the_pattern_mentions_is_tried():
    assert wb.fuzz(times(1234, lambda b, x, _: x)).culprit.pattern == "simplify"


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_near_misses_are_tried_on_a_guard(seed):
    @wb.pattern("stablehlo.multiply")
    def shift(op, rewriter):
        x, factor = op.operands
        n = wb.splat_value(factor)
        if op.type.element.kind != "int" or n is None or n <= 0 or n % 4:
            return rewriter.decline("the factor is no power of two")
        places = rewriter.constant(n.bit_length() - 1, op.type, "stablehlo.constant")
        rewriter.replace(op, rewriter.value("stablehlo.shift_left", x, places))

    assert wb.fuzz(shift, seed=seed).culprit.pattern == "shift"


@pytest.mark.slow
def test_a_pattern_that_never_fires_does_not_pass():
    shy = wb.pattern("stablehlo.sine")(lambda op, rewriter: rewriter.decline("not today"))
    report = wb.fuzz(shy)
    assert not report.ok and "never fired" in repr(report) and "not today" in repr(report)


def test_a_mistake_on_an_unusual_program_is_reported_with_that_program():
    @wb.pattern("stablehlo.transpose")
    def matrices_only(op, rewriter):
        rows, columns = op.type.shape
        if not op.attributes.get("seen"):
            rewriter.set_attribute(op, "seen", True)

    report = wb.fuzz(matrices_only)
    assert not report.ok and "ValueError" in report.error.cause and "rows, columns" in repr(report)


@pytest.mark.parametrize(
    "name",
    [
        "arith.addf",
        "vector.transpose",
        "iree_linalg_ext.reverse",
        "linalg.generic",
        "vector.transfer_write",
        "scf.for",
    ],
)
@pytest.mark.slow
def test_programs_are_made_for_every_level(name):
    @wb.pattern(name)
    def skip(op, rewriter):
        same = [x for x in op.operands if op.results and x.type == op.type]
        if len(op.results) != 1 or not same:
            return rewriter.decline("no operand could take its place")
        rewriter.replace(op, same[0])

    assert wb.fuzz(skip).culprit.pattern == "skip"


def test_bad_arguments():
    with pytest.raises(wb.Error, match="positive integer"):
        wb.fuzz("inline", 0)
    with pytest.raises(wb.Error, match="did you mean `stablehlo.reduce`"):
        wb.fuzz("inline", ops=["stablehlo.reduc"])


# No generated program has their ops. `tests/upstream` makes programs and schedules for them.
FOR_UPSTREAM = (
    "lift-cf-to-scf",
    "lower-affine",
    "linalg-generalize-named-ops",
    "transform-interpreter",
)
LEFT_OUT = FOR_UPSTREAM + NEED_MORE
FUZZED = [name for name, each in PASSES.items() if each.is_built_in and name not in LEFT_OUT]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FUZZED, *PIPELINES])
def test_a_few_programs_through_each_built_in_pass(name):
    """`benchmarks/fuzz.py` runs many more."""
    options = {"tile-to-tile-op": "{sizes=2,3}", "tile-and-fuse": "{tile-bytes=8}"}
    report = wb.fuzz(name + options.get(name, ""), 3, ops=RARE_OPS.get(name, ()))
    assert report.ok, report
