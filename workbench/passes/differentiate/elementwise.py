"""Rules for the ops that work element by element: the gradient, times the slope.

Where a function has a kink, or two operands tie, the rule does as JAX's does.
"""

import math
from collections.abc import Callable

from workbench import build
from workbench.dialects import stablehlo
from workbench.ir import Operation, Value, current_builder
from workbench.passes.differentiate.chain import Given, Gradients, by_formula, gradient_rule
from workbench.passes.shared.whole_tensors import on_whole_tensors, sum_over
from workbench.rewrite import Pattern


@gradient_rule("stablehlo.add")
def add_gradient(op: Operation, g: Value) -> Given:
    """Each term of a sum gets the whole gradient."""
    return g, g


@gradient_rule("stablehlo.subtract")
def subtract_gradient(op: Operation, g: Value) -> Given:
    """What is taken away gets the gradient with the other sign."""
    return g, -g


@gradient_rule("stablehlo.negate")
def negate_gradient(op: Operation, g: Value) -> Given:
    """The slope of -x is -1."""
    return -g


@gradient_rule("stablehlo.multiply")
def multiply_gradient(op: Operation, g: Value) -> Given:
    """Each factor gets the gradient times the other factor."""
    x, y = op.operands
    return g * y, x * g


@gradient_rule("stablehlo.fma")
def fma_gradient(op: Operation, g: Value) -> Given:
    """As for x * y + z."""
    x, y, _ = op.operands
    return g * y, x * g, g


@gradient_rule("stablehlo.divide")
def divide_gradient(op: Operation, g: Value) -> Given:
    """The slopes of x / y are 1 / y and -(x / y) / y."""
    scaled = g / op.operands[1]
    return scaled, -scaled * op.result


@gradient_rule("stablehlo.remainder")
def remainder_gradient(op: Operation, g: Value) -> Given:
    """The remainder is x - n * y, and a small change leaves the whole number n as it is."""
    quotient = op.operands[0] / op.operands[1]
    return g, -g * build.apply("sign", quotient) * build.floor(abs(quotient))


@gradient_rule("stablehlo.power")
def power_gradient(op: Operation, g: Value) -> Given:
    """The slopes of x ** y are y * x ** (y - 1) and log(x) * x ** y. At x = 0 the second is 0."""
    x, y = op.operands
    logarithm = build.log(build.select(build.compare("EQ", x, 0), 1, x))
    return g * (y * build.apply("power", x, y - 1)), g * (logarithm * op.result)


@gradient_rule("stablehlo.atan2")
def atan2_gradient(op: Operation, g: Value) -> Given:
    """An angle changes most across the line to its point, and less the further off that is."""
    y, x = op.operands
    squared = x * x + y * y
    return g * (x / squared), g * (-y / squared)


@gradient_rule("stablehlo.maximum", "stablehlo.minimum")
def extreme_gradient(op: Operation, g: Value) -> Given:
    """The winner gets the gradient. In a tie, each gets half."""
    x_wins, y_wins = (build.compare("EQ", x, op.result) for x in op.operands)
    share = build.select(x_wins & y_wins, g * 0.5, g)
    return build.select(x_wins, share, 0), build.select(y_wins, share, 0)


@gradient_rule("stablehlo.abs")
def abs_gradient(op: Operation, g: Value) -> Given:
    """The slope is 1 or -1. At the kink it is taken to be 1."""
    return build.select(op.operands[0] >= 0, g, -g)


@gradient_rule(stablehlo.Select)
def select_gradient(op: Operation, g: Value) -> Given:
    """What was chosen gets the gradient. The other gets zero, but is still differentiated."""
    chosen = op.operands[0]
    return None, build.select(chosen, g, 0), build.select(chosen, 0, g)


@gradient_rule(stablehlo.Clamp)
def clamp_gradient(op: Operation, g: Value) -> Given:
    """Whichever of the three is the result gets the gradient. At a bound, none does."""
    sizes = build.sizes_of(g)
    low, x, high = (x if x.type.rank else build.broadcast(x, sizes, []) for x in op.operands)
    shares = (low > x) & (low < high), (low < x) & (x < high), high < x
    return [
        sum_over(build.select(share, g, 0), range(0 if operand.type.rank else len(sizes)))
        for share, operand in zip(shares, op.operands, strict=True)
    ]


@gradient_rule(stablehlo.Convert)
def convert_gradient(op: Operation, g: Value) -> Given:
    """Rounding is taken to change nothing. The gradient goes back to the operand's type."""
    return g.to(op.operands[0].type.element)


@gradient_rule(stablehlo.ReducePrecision)
def reduce_precision_gradient(op: Operation, g: Value) -> Given:
    """The gradient is rounded as the value was."""
    return op.with_values([g], [g.type]).result


@gradient_rule(stablehlo.OptimizationBarrier)
def barrier_gradient(op: Operation, *gradients: Value) -> Given:
    """It gives back its operands."""
    return gradients


@gradient_rule(stablehlo.Map)
def map_gradient(op: stablehlo.Map, g: Value) -> Gradients:
    """Write the region out on whole tensors, and differentiate that."""
    return by_formula(op, lambda: on_whole_tensors(op.body, op.inputs), [g])


@gradient_rule("chlo.polygamma")
def polygamma_gradient(op: Operation, g: Value) -> Given:
    """The slope of each polygamma function is the next one."""
    order, x = op.operands
    return None, g * _chlo("polygamma", order + 1, x)


def _chlo(name: str, *operands: Value) -> Value:
    return current_builder().value(f"chlo.{name}", *operands)


def _rsqrt(x: Value) -> Value:
    return build.apply("rsqrt", x)


_HALF_ROOT_PI = math.sqrt(math.pi) / 2

SLOPES: dict[str, tuple[str, Callable[[Value, Value], Value]]] = {
    # The op y = f(x): its slope in words, and as arithmetic.
    "stablehlo.exponential": ("y", lambda x, y: y),
    "stablehlo.exp2": ("y * log(2)", lambda x, y: y * math.log(2)),
    "stablehlo.exponential_minus_one": ("y + 1", lambda x, y: y + 1),
    "stablehlo.log": ("1 / x", lambda x, y: 1 / x),
    "stablehlo.log2": ("1 / (x * log(2))", lambda x, y: 1 / (x * math.log(2))),
    "stablehlo.log_plus_one": ("1 / (x + 1)", lambda x, y: 1 / (x + 1)),
    "stablehlo.logistic": ("y * (1 - y)", lambda x, y: y * (1 - y)),
    "stablehlo.tanh": ("1 - y * y", lambda x, y: (1 + y) * (1 - y)),
    "stablehlo.sqrt": ("0.5 / y", lambda x, y: 0.5 / y),
    "stablehlo.rsqrt": ("-0.5 * y / x", lambda x, y: -0.5 * (y / x)),
    "stablehlo.cbrt": ("1 / (3 * y * y)", lambda x, y: 1 / (3 * y * y)),
    "stablehlo.sine": ("cos(x)", lambda x, y: build.cos(x)),
    "stablehlo.cosine": ("-sin(x)", lambda x, y: -build.sin(x)),
    "stablehlo.tan": ("1 + y * y", lambda x, y: 1 + y * y),
    "chlo.sinh": ("cosh(x)", lambda x, y: _chlo("cosh", x)),
    "chlo.cosh": ("sinh(x)", lambda x, y: _chlo("sinh", x)),
    "chlo.asin": ("1 / sqrt(1 - x * x)", lambda x, y: _rsqrt((1 - x) * (1 + x))),
    "chlo.acos": ("-1 / sqrt(1 - x * x)", lambda x, y: -_rsqrt((1 - x) * (1 + x))),
    "chlo.atan": ("1 / (1 + x * x)", lambda x, y: 1 / (1 + x * x)),
    "chlo.asinh": ("1 / sqrt(x * x + 1)", lambda x, y: _rsqrt(x * x + 1)),
    "chlo.acosh": ("1 / sqrt(x * x - 1)", lambda x, y: _rsqrt((x - 1) * (x + 1))),
    "chlo.atanh": ("1 / (1 - x * x)", lambda x, y: 1 / ((1 - x) * (1 + x))),
    "chlo.erf": ("exp(-x * x) * 2 / sqrt(pi)", lambda x, y: build.exp(-x * x) / _HALF_ROOT_PI),
    "chlo.erfc": ("-exp(-x * x) * 2 / sqrt(pi)", lambda x, y: build.exp(-x * x) / -_HALF_ROOT_PI),
    "chlo.erf_inv": ("exp(y * y) * sqrt(pi) / 2", lambda x, y: build.exp(y * y) * _HALF_ROOT_PI),
    "chlo.lgamma": ("digamma(x)", lambda x, y: _chlo("digamma", x)),
    "chlo.digamma": ("trigamma(x)", lambda x, y: _chlo("polygamma", build.constant_like(x, 1), x)),
}


def _rule_by_slope(name: str) -> Pattern:
    def times_slope(op: Operation, g: Value) -> Given:
        _, slope = SLOPES[op.name]
        return g * slope(op.operands[0], op.result)

    short = name.partition(".")[2]
    times_slope.__name__ = f"{short}_gradient"
    times_slope.__doc__ = f"The slope of y = {short}(x) is {SLOPES[name][0]}."
    return gradient_rule(name)(times_slope)


BY_SLOPE = [_rule_by_slope(name) for name in SLOPES]
