"""A Python exception in an op's class is the fault of whoever wrote that class."""

import pytest

import workbench as wb
from workbench.ir import REGISTRY, Crash, Operand, Operation, TensorType

OURS = "fault of Workbench's own, not of your program"


def in_main(line):
    return f"""func.func @main(%x: tensor<4xf32>, %e: f32, %v: vector<4xf32>, %t: tuple<>) {{
      {line}
      return
    }}"""


def lookup_that_fails():
    return {}["missing"]


def broken(*arguments):
    return lookup_that_fails()


@pytest.mark.parametrize("method", ["verify", "infer_types", "parse"])
def test_a_crash_in_a_built_in_op_is_ours(monkeypatch, method):
    monkeypatch.setattr(REGISTRY["arith.cmpf"], method, broken)
    with pytest.raises(
        wb.Error, match=f"{OURS}: `{method}` of arith.cmpf raised KeyError"
    ) as caught:
        wb.parse(in_main("%y = arith.cmpf oeq, %e, %e : f32"))
    assert caught.value.location.line == 2 and caught.value.is_ours


@pytest.mark.parametrize("method", ["verify", "infer_types"])
def test_our_crash_is_not_blamed_on_the_pattern_that_made_the_op(monkeypatch, method):
    @wb.pattern("stablehlo.sine")
    def right(op, rewriter):
        rewriter.replace(op, rewriter.value("stablehlo.tan", *op.operands))

    module = wb.parse(
        """func.func @main(%x: tensor<f32>) -> tensor<f32> {
          %y = stablehlo.sine %x : tensor<f32>
          return %y : tensor<f32>
        }"""
    )
    monkeypatch.setattr(REGISTRY["stablehlo.tan"], method, broken)
    with pytest.raises(Crash, match=OURS) as caught:
        wb.lower(module, [right])
    assert "by right" not in str(caught.value) and caught.value.location.line == 2


@pytest.fixture
def users_op():
    class Mine(Operation):
        name = "mine.op"
        syntax = " $x : $type(x)"
        x = Operand(TensorType)

    yield Mine
    del REGISTRY["mine.op"]


@pytest.mark.parametrize("method", ["verify", "infer_types", "parse"])
def test_a_crash_in_a_users_op_is_theirs_and_shows_their_frames(users_op, method):
    setattr(users_op, method, broken)
    with pytest.raises(wb.Error, match=f"class Mine has a fault: `{method}` of mine.op") as caught:
        wb.parse(in_main("%y = mine.op %x : tensor<4xf32>"))
    shown = "\n".join(caught.value._render_traceback_())
    assert "in broken" in shown and 'in lookup_that_fails\n    return {}["missing"]' in shown
    assert "Workbench" not in shown and "verifier.py" not in shown and "parser.py" not in shown
    assert caught.value.location.line == 2 and not caught.value.is_ours


@pytest.mark.parametrize("method", ["verify", "infer_types", "parse", "evaluate", "fold"])
def test_a_plain_error_from_a_users_op_gets_the_ops_place(users_op, method):
    def refuse(*arguments):
        raise wb.Error("not today")

    setattr(users_op, method, refuse)
    text = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %y = mine.op %x : tensor<f32>
      return %y : tensor<f32>
    }"""
    with pytest.raises(wb.Error, match="<string>:2:12: error: not today\n.*mine.op"):
        wb.interpret(wb.lower(wb.parse(text), "canonicalize").final, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("%y = arith.addf %t, %t : tuple<>", "works on numbers, but %t is tuple<>"),
        ("%y = arith.cmpf oeq, %t, %t : tuple<>", "works on numbers"),
        ("%y = builtin.unrealized_conversion_cast %t : tuple<> to i8", "works on numbers"),
        ("%y = vector.shape_cast %v : vector<4xf32> to f32", "gives a vector, not f32"),
        ('"stablehlo.while"() ({}, {}) : () -> ()', "needs ops in its region"),
        (
            "%y = vector.extract_strided_slice %v {offsets = [], sizes = [2], strides = [1]} "
            ": vector<4xf32> to vector<2xf32>",
            "needs a size for each of the offsets",
        ),
        (
            "%y = vector.insert_strided_slice %v, %v {offsets = [], strides = [1]} "
            ": vector<4xf32> into vector<4xf32>",
            "cannot put vector<4xf32> at",
        ),
    ],
)
def test_bad_text_is_not_taken_for_our_fault(line, cause):
    with pytest.raises(wb.Error, match=cause) as caught:
        wb.parse(in_main(line))
    assert not isinstance(caught.value, Crash)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda b, x: b.value("stablehlo.transpose", x), "needs the attribute `permutation`"),
        (lambda b, x: b.value("stablehlo.transpose", x, permutation=[3]), r"transpose .*\[3\]"),
        (lambda b, x: b.value("stablehlo.concatenate", [x, x], dimension=2), "joins on axis 2"),
        (lambda b, x: b.value("stablehlo.iota", iota_dimension=0), "needs its result type"),
        (lambda b, x: b.value("stablehlo.abs", x, type="f32"), "needs a type"),
    ],
)
def test_a_badly_made_op_is_the_patterns_mistake(build, cause):
    @wb.pattern("func.return")
    def careless(op, rewriter):
        if not op.attributes:
            made = build(rewriter, op.parent.arguments[0])
            rewriter.create("check.expect_eq", [made, made])
            rewriter.set_attribute(op, "seen", True)

    with pytest.raises(wb.Error, match=f"by careless, .*{cause}"):
        wb.lower(wb.parse(in_main("")), [careless])
