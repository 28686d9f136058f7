"""Faults that random inputs would nearly never show are found with no inputs given."""

import numpy as np
import pytest

import workbench as wb
from benchmarks.mutated_stages import mutant, outcome_of
from tests.algebra import rewritten
from tests.check.slips import once, reduction, slicing
from workbench.check.distances import same_bits
from workbench.dialects import indexing


def assert_caught(lowering):
    """The counterexample must be real: both programs give on it what the report says."""
    report = wb.check(lowering, compiled=False)
    assert not report.ok and report.culprit.pattern in ("slip", "rule")
    example = report.counterexample
    expected, actual = (wb.interpret(s.module, *example.inputs) for s in lowering.stages)
    assert same_bits(expected, example.expected).all() and same_bits(actual, example.actual).all()
    assert not same_bits(expected, actual).all()
    return example


@pytest.mark.parametrize(
    "name, element, length",
    [("maximum", "f32", n) for n in (257, 1001, 1031)] + [("and", "i1", 33), ("or", "i1", 1031)],
)
def test_a_forgotten_remainder(name, element, length):
    assert_caught(wb.lower(reduction(name, element, [length]), [slicing(slice(length // 8 * 8))]))


KINDS = [(name, "i16") for name in ("add", "multiply", "minimum", "and", "or")]
KINDS += [("maximum", "ui64"), ("minimum", "f64"), ("add", "bf16"), ("multiply", "f16")]


@pytest.mark.slow
@pytest.mark.parametrize("name, element", KINDS)
def test_one_element_that_is_lost_in_the_middle(name, element):
    without = slicing(slice(617), slice(618, None))
    assert_caught(wb.lower(reduction(name, element, [2, 1500]), [without]))


FUNCTIONS = {
    "any": lambda x: (x > 0).any(),
    "any equal": lambda x: (x == 77).any(),
    "any that a sum makes equal": lambda x: (x + 3 == 0).any(),
    "argmax": np.argmax,
    "every element is used anyway": lambda x: x / np.abs(x).max(),
}


@pytest.mark.parametrize("length", [33, pytest.param(700, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_lost_element_behind_other_ops(name, length):
    module = wb.trace(FUNCTIONS[name], np.zeros(length, np.float32))
    assert_caught(wb.lower(module, [slicing(slice(20), slice(21, None))]))


def test_a_lost_element_of_a_long_axis_of_unknown_size():
    def stop_at_64(op, b):
        (x,) = op.inputs
        size = b.value("arith.minsi", b.value("tensor.dim", x, 0), b.index(66))
        b.set_operand(op, 0, b.value("tensor.extract_slice", x, [0], [size], [1], type=x.type))

    assert_caught(
        wb.lower(reduction("maximum", "f32", ["?"]), [once("stablehlo.reduce", stop_at_64)])
    )


@pytest.mark.parametrize("size", [6, 13])
def test_a_slip_at_one_small_size_of_an_unknown_axis(size):
    def drop_the_last(op, b):
        (x,) = op.inputs
        length = b.value("tensor.dim", x, 0)
        is_hit = indexing.compare(b, "eq", length, size)
        length = b.value("arith.select", is_hit, b.index(size - 1), length)
        b.set_operand(op, 0, b.value("tensor.extract_slice", x, [0], [length], [1], type=x.type))

    module = reduction("add", "f32", ["?"])
    assert_caught(wb.lower(module, [once("stablehlo.reduce", drop_the_last)]))


@pytest.mark.parametrize("place", [19, 100])
def test_a_long_axis_that_two_inputs_share(place):
    """It is the second of one input and the first of the other, so they must grow together."""
    matrix = "tensor<?x?xi32>"
    module = wb.parse(f"""func.func @main(%a: {matrix}, %b: {matrix}) -> {matrix} {{
      %r = stablehlo.dot %a, %b : ({matrix}, {matrix}) -> {matrix}
      return %r : {matrix} }}""")

    def stop_early(op, b):
        for position, x in enumerate(op.operands):
            sizes = [b.value("tensor.dim", x, axis) for axis in (0, 1)]
            sizes[1 - position] = b.value("arith.minsi", sizes[1 - position], b.index(place))
            part = b.value("tensor.extract_slice", x, [0, 0], sizes, [1, 1], type=x.type)
            b.set_operand(op, position, part)

    assert_caught(wb.lower(module, [once("stablehlo.dot", stop_early)]))


@pytest.mark.parametrize(
    "before, after, element",
    [
        ("gt(add(multiply(x, 7), 1), 5000)", "gt(add(multiply(x, 7), 1), 5001)", "f32"),
        ("gt(add(multiply(x, 7), 2), 5000)", "ge(add(multiply(x, 7), 2), 5000)", "i32"),
        ("gt(exponential(x), 1234)", "gt(exponential(x), 1235)", "f64"),
    ],
)
def test_a_threshold_that_the_program_never_mentions(before, after, element):
    assert_caught(rewritten(before, after, element, shape=()))


@pytest.mark.parametrize(
    "element, factor, product", [("i8", 37, 91), ("i16", 1237, 9871), ("ui16", 1237, 9871)]
)
def test_every_value_of_a_small_type(element, factor, product):
    """The product wraps around, so just one value gives it, and no bisection finds that one."""
    after = f"select(eq(xor(multiply(x, {factor}), {product}), 0), 0, x)"
    (x,) = assert_caught(rewritten("or_(x, x)", after, element, (2,))).inputs
    assert product in x * x.dtype.type(factor)


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 32])
def test_mutated_stages_are_blamed_on_the_right_rewrite(first):
    """`benchmarks/mutated_stages.py` tries thousands."""
    outcomes = [outcome_of(mutant(seed)) for seed in range(first, first + 16)]
    assert set(outcomes) <= {"blamed", "same"} and outcomes.count("blamed") >= 8
