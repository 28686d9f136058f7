"""An error is on the line with the slip, or names it if two lines disagree."""

from collections import Counter

import pytest

import workbench as wb
from benchmarks import slips

PROGRAM = """\
func.func @main(%x: tensor<4x3xf32>, %b: tensor<4x3xf32>) -> tensor<4xf32> {
  %m = stablehlo.multiply %x, %b : tensor<4x3xf32>  // A comment, with a `{`.
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %7 = "stablehlo.reduce"(%m, %zero) ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %s = stablehlo.add %p, %q : tensor<f32>
    "stablehlo.return"(%s) : (tensor<f32>) -> ()
  }) {dimensions = array<i64: 1>} : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
  %y = func.call @turn(%7) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func private @turn(
    %v: tensor<4xf32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<[[1.0, 2.0],  // Row 0: the top.
                                    [3.0, 4.0]]> : tensor<2x2xf32>
  %1 = iree_linalg_ext.reverse dimensions(dense<0> : tensor<1xi64>)
      ins(%v : tensor<4xf32>) outs(%v : tensor<4xf32>) : tensor<4xf32>
  %0 = stablehlo.transpose %1, dims = [0] : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
"""


def error_after(line, old, new):
    lines = PROGRAM.split("\n")
    assert old in lines[line - 1]
    lines[line - 1] = new.join(lines[line - 1].rsplit(old, 1))
    with pytest.raises(wb.Error) as raised:
        wb.parse("\n".join(lines), first_line=101)
    return raised.value


def test_the_program_is_valid():
    assert list(wb.parse(PROGRAM).symbols) == ["main", "turn"]


@pytest.mark.parametrize(
    "line, old, new, cause",
    [
        (1, " {", "", "expected `{` at the end of this line"),
        (2, "4x3", "3x4", "tensor<3x4xf32>"),
        (2, "f32>", "f32", "expected `>` at the end of this line"),
        (2, "4x3", "4\u00d73", "U+00D7 (multiplication sign)"),
        (2, "3xf", "3f", "expected `x` after this size"),
        (3, "0.0>", "0.0", "this `<` is never closed"),
        (7, "return", "retrun", "end with stablehlo.return, not stablehlo.retrun"),
        (8, "array<i64: 1>", '"1"', "needs `dimensions` to be a list of integers"),
        (11, "}", "", "expected `}` here, for the `{` on line 101"),
        (11, "}", "}}", "this `}` is one too many"),
        (12, "(", "", "expected `(` at the end of this line"),
        (15, "3.0,", "3.0", "expected `]` in this literal"),
        (16, ">)", ">", "expected `)` at the end of this line"),
        (17, ") :", ")", "seems to break off here"),
        (18, "%1", "%zero", "%zero is tensor<2x2xf32>"),
    ],
)
def test_the_error_is_on_the_line_with_the_slip(line, old, new, cause):
    error = error_after(line, old, new)
    assert error.location.line == 100 + line and cause in error.cause


@pytest.mark.parametrize(
    "line, old, new, cause",
    [
        (3, "%zero", "%zreo", "did you mean `%zreo`? (from line 103)"),
        (3, "f32", "f16", "%zero is from line 103"),
        (5, "%q: tensor<f32>", "%q: tensor<f16>", "line 105"),
        (8, "<4xf32>", "<5xf32>", "line 108"),
        (10, " %y : tensor<4xf32>", "", "see also line 110"),
        (12, "@turn", "@turns", "@turns is on line 112"),
        (13, "%v", "", "going on from line 112"),
    ],
)
def test_the_error_names_the_other_line_that_may_have_the_slip(line, old, new, cause):
    assert cause in error_after(line, old, new).cause


def test_the_verifier_calls_a_value_what_the_text_does():
    text = PROGRAM.replace("%m", "%9").replace("array<i64: 1>", "array<i64: 2>")
    with pytest.raises(wb.Error, match=r"but %9 has rank 2 \(%9 is from line 2\)"):
        wb.parse(text)


@pytest.mark.parametrize("programs", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_one_broken_token_in_many_programs(programs):
    places = Counter(place for _, place, _ in slips.survey(programs, seed=0))
    errors = places.total() - places["valid"]
    assert errors > 25 * programs
    assert places["on the line"] > 0.8 * errors and places["elsewhere"] < 0.04 * errors
