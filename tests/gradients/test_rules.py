"""What `wb.grad` refuses, what it records, and how a student's rule is judged."""

import numpy as np
import pytest

import workbench as wb
from workbench import build

X, W = np.linspace(-1, 2, 6, dtype=np.float32).reshape(2, 3), np.ones((3, 2), np.float32)


def network():
    return wb.trace(lambda x, w: (np.tanh(x @ w - 1) ** 2).sum(), X, W)


def around(text, type="tensor<3x3xf32>"):
    axes = list(range(type.count("x")))
    return wb.parse(f"""func.func @main(%x: {type}) -> tensor<f32> {{
      {text}
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %sum = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = {axes}
        : ({type}, tensor<f32>) -> tensor<f32>
      return %sum : tensor<f32>
    }}""")


def test_the_value_comes_first_and_the_gradients_in_the_order_asked():
    value, dw, dx = wb.interpret(wb.grad(network(), (1, 0), with_value=True), X, W)
    y = np.tanh(X @ W - 1)
    np.testing.assert_allclose(value, (y * y).sum(), rtol=1e-6)
    np.testing.assert_allclose(dw, X.T @ (2 * y * (1 - y * y)), atol=1e-5)
    np.testing.assert_allclose(dx, 2 * y * (1 - y * y) @ W.T, atol=1e-5)


def test_twice_on_a_scalar():
    x = np.float32(0.5)
    twice = wb.grad(wb.grad(wb.trace(lambda x: x * np.sin(x), x)))
    np.testing.assert_allclose(wb.interpret(twice, x), 2 * np.cos(x) - x * np.sin(x), rtol=1e-6)


def test_unknown_sizes():
    module = around("%y = stablehlo.multiply %x, %x : tensor<?x3xf32>", "tensor<?x3xf32>")
    np.testing.assert_array_equal(wb.compile(wb.lower(wb.grad(module), "fast").final)(X), 2 * X)


def test_each_backward_op_comes_from_its_forward_op():
    stage = wb.lower(network(), "differentiate{argnums=1}").stages[-1]
    (rewrite,) = (r for r in stage.rewrites if r.pattern == "tanh_gradient")
    (tanh,) = (op for op in stage.start.walk() if op.name == "stablehlo.tanh")
    assert set(rewrite.origins.values()) == {tanh.id}
    assert "grad.pullback" in str(rewrite.before) and "grad.pullback" not in str(stage.module)
    assert str(wb.parse(str(rewrite.before))) == str(rewrite.before)


CHOLESKY = "%y = stablehlo.cholesky %x, lower = true : tensor<3x3xf32>"
UNTIL_LARGE = """%y = stablehlo.while(%a = %x) : tensor<f32>
  cond { %c = stablehlo.compare LT, %a, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
         stablehlo.return %c : tensor<i1> }
  do { %b = stablehlo.add %a, %a : tensor<f32>
       stablehlo.return %b : tensor<f32> }"""


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: wb.grad(around(CHOLESKY)),
            r"(?s):2:.*no rule to differentiate stablehlo.cholesky",
        ),
        (lambda: wb.grad(around(UNTIL_LARGE, "tensor<f32>")), "number of trips is known"),
        (lambda: wb.grad(wb.trace(np.tanh, X)), r"one float.*gives \(tensor<2x3xf32>\)"),
        (lambda: wb.grad(network(), 2), "has 2 inputs, so none at 2"),
        (lambda: wb.grad(network(), "x"), "argnums must be"),
        (lambda: wb.grad(network(), rules=[len]), "gradient_rule"),
        (lambda: wb.grad(wb.trace(lambda n: (n * 0.5).sum(), np.arange(3))), "tensor of floats"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(wb.Error, match=message):
        call()


def checked(rule, module=None, **options):
    step = wb.differentiating(0, rules=[rule])
    return wb.check(wb.lower(module or network(), step), compiled=False, **options)


def test_a_right_rule_passes():
    @wb.gradient_rule("stablehlo.tanh")
    def mine(op, g):
        return g * (1 - op.result * op.result)

    report = checked(mine)
    assert report.ok and not report.stages[-1].undecided


@pytest.mark.parametrize(
    "slope",
    [
        lambda g, x, y: g * (1 - x * x),
        lambda g, x, y: 1 - y * y,
        lambda g, x, y: g * (1 - y * abs(y)),
        lambda g, x, y: g * (1 - y * y) * 1.001,
        lambda g, x, y: build.select(x > 3, 0, g * (1 - y * y)),
    ],
)
def test_a_wrong_rule_is_blamed_with_a_counterexample(slope):
    @wb.gradient_rule("stablehlo.tanh")
    def mine(op, g):
        return slope(g, op.operands[0], op.result)

    report = checked(mine)
    assert (report.ok, report.culprit.pattern) == (False, "mine")
    x, g = report.counterexample.inputs
    np.testing.assert_allclose(report.counterexample.expected, g / np.cosh(x) ** 2, atol=1e-5)
    assert (report.counterexample.actual != report.counterexample.expected).any()
    with pytest.raises(wb.CheckFailed):
        wb.interpret(wb.parse(report.counterexample.mlir()))


def test_a_rule_of_the_wrong_shape_is_named():
    @wb.gradient_rule("stablehlo.dot_general")
    def mine(op, g):
        return g, g

    with pytest.raises(wb.Error, match=r"by mine.*needs a tensor<2x3xf32> as the gradient"):
        wb.grad(network(), rules=[mine])


def test_a_wrong_pattern_is_still_blamed_before_and_after_the_gradient():
    @wb.pattern("stablehlo.tanh")
    def no_tanh(op, rewriter):
        rewriter.replace(op, op.operands[0])

    for steps in ([no_tanh, "differentiate"], ["differentiate", no_tanh]):
        report = wb.check(wb.lower(network(), steps), compiled=False)
        assert report.culprit.pattern == "no_tanh"


@pytest.mark.slow
def test_every_stage_after_the_gradient_is_checked_against_it():
    report = wb.check(wb.lower(network(), ["differentiate{argnums=0,1}", "fast"]))
    assert report.ok and [len(stage.outputs) for stage in report.stages[:3]] == [1, 2, 2]


@pytest.mark.slow
def test_no_built_in_rule_raises_an_alarm():
    from tests.gradients.functions import RULES, arguments_for, as_loss

    for name, (function, *shapes) in RULES.items():
        arguments = arguments_for(shapes)
        module = wb.from_jax(as_loss(function), *arguments, keep_unused=True)
        lowering = wb.lower(module, wb.differentiating(range(len(shapes))))
        report = wb.check(lowering, *arguments, compiled=False)
        assert report.ok and not report.stages[-1].undecided, (name, report)
