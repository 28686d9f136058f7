"""`rng`, and the states that `rng_bit_generator` takes."""

import numpy as np
import pytest
import scipy.stats

import workbench as wb
from tests.stages import assert_every_stage


def two_draws(distribution, element, size=501):
    scalar, type = f"tensor<{element}>", f"tensor<{size}x{element}>"
    draw = f"stablehlo.rng %a, %b, %n, distribution = {distribution} : ({scalar}, {scalar}, tensor<1xi64>) -> {type}"
    return wb.parse(f"""func.func @main(%a: {scalar}, %b: {scalar}) -> ({type}, {type}) {{
      %n = stablehlo.constant dense<{size}> : tensor<1xi64>
      %x = {draw}
      %y = {draw}
      return %x, %y : {type}, {type}
    }}""")


@pytest.mark.parametrize(
    ("distribution", "law"),
    [("NORMAL", scipy.stats.norm(2, 5)), ("UNIFORM", scipy.stats.uniform(2, 3))],
)
def test_two_ops_draw_different_numbers_of_their_distribution(distribution, law):
    module = two_draws(distribution, "f32")
    x, y = wb.interpret(module, 2, 5)
    assert scipy.stats.kstest(np.append(x, y), law.cdf).pvalue > 0.01
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.15
    for pipeline in (["hlo-preprocess"], ["hlo-to-linalg"]):
        assert_every_stage(module, [2, 5], (x, y), pipeline, 1e-6, compiled=False, scale=2.0)


@pytest.mark.parametrize(("element", "a", "b"), [("i8", -2, 1), ("f16", 2048, 2054)])
def test_the_upper_bound_is_never_drawn(element, a, b):
    module = two_draws("UNIFORM", element, 100)
    results = wb.interpret(module, a, b)
    assert np.unique(results).tolist() == list(range(a, b, (b - a) // 3))
    assert_every_stage(module, [a, b], results, compiled=["input"])


def test_there_are_no_normal_integers():
    with pytest.raises(wb.Error, match="has no NORMAL distribution of i32"):
        two_draws("NORMAL", "i32")


def test_a_state_may_be_given_in_halves():
    def program(state):
        return wb.parse(f"""func.func @main(%s: {state}) -> ({state}, tensor<5xf32>) {{
          %t, %x = stablehlo.rng_bit_generator %s, algorithm = PHILOX : ({state}) -> ({state}, tensor<5xf32>)
          return %t, %x : {state}, tensor<5xf32>
        }}""")

    state = np.uint64([2**63 + 5, 2**32 - 1])
    after, bits = wb.interpret(program("tensor<2xui64>"), state)
    expected = after.view("i4"), bits
    assert_every_stage(program("tensor<4xi32>"), [state.view("i4")], expected, compiled=False)
