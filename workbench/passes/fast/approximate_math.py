"""`approximate-math`: `exp`, `log` and `tanh` as plain arithmetic, which works on whole vectors.

The C library takes one number at a time. These formulas have no branch and no table, so that every
lane can do the same. `benchmarks/accuracy.py` holds each to 3 ULP of the exact value.
"""

import math
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.analysis.target import has_fused_multiply_add
from workbench.analysis.work import times_run
from workbench.dialects.linalg import Generic
from workbench.ir import F32, I32, Operation, ScalarType, TensorType, Value
from workbench.passes.shared.scalars import in_f32
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern
from workbench.rewrite.patterns import Pattern

MIN_FUSED_PRODUCTS = 10_000  # Fewer take about a microsecond either way.

FRACTION_BITS, EXPONENT_BIAS = 23, 127
# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = round(math.log(2) * 2**12) / 2**12
LN2_LOW = math.log(2) - LN2_HIGH
# Floats of this size are whole numbers. Adding it rounds, and leaves the integer in the low bits.
ROUNDER = 1.5 * 2**FRACTION_BITS


def _bits_of(number: float) -> int:
    return int(np.float32(number).view(np.int32))


class Formulas:
    """The three functions on an f32 scalar. `fma` is whether to use `math.fma`."""

    def __init__(self, fma: bool) -> None:
        self.fma = fma

    def exp(self, x: Value) -> Value:
        vanishes = x < -104  # Underflow is slow on some processors, so skip it.
        n, q = self._split_exponential(build.select(vanishes, 0, self._at_most(x, 89)))
        # 2ⁿ may itself be too large or too small for an f32, but its two halves are not.
        half = n >> 1
        scaled = (q + 1) * self._power_of_two(half)
        return build.select(vanishes, 0, scaled * self._power_of_two(n - half))

    def tanh(self, x: Value) -> Value:
        """t / (t + 2), where t = exp(2|x|) - 1 is formed without cancelling."""
        n, q = self._split_exponential(self._at_most(abs(x), 10) * 2)
        scale = self._power_of_two(n)
        t = self._times_plus(scale, q, scale - 1)
        return build.copysign(t / (t + 2), x)

    def log(self, x: Value) -> Value:
        """x = 2ⁿ (1 + f), and log(1 + f) = 2 atanh(z) = 2z + 2z³/3 + ..., with z = f / (2 + f)."""
        is_subnormal = x < 2.0 ** (1 - EXPONENT_BIAS)
        bits = build.bitcast(build.select(is_subnormal, x * 2**FRACTION_BITS, x), I32)
        n = bits - _bits_of(math.sqrt(0.5)) >> FRACTION_BITS
        f = build.bitcast(bits - (n << FRACTION_BITS), F32) - 1
        n = n.to(F32)
        n = build.select(is_subnormal, n - FRACTION_BITS, n)
        z = f / (f + 2)
        square = z * z
        series = square * self._polynomial(square, [2 / k for k in (3, 5, 7, 9)])
        # 2z is f - zf, which keeps the largest term, f, free of rounding.
        small = self._times_plus(z, series - f, n * LN2_LOW)
        result = self._times_plus(n, LN2_HIGH, f + small)
        otherwise = build.select(x.equals(0), -math.inf, build.constant(math.nan, F32))
        result = build.select(x > 0, result, otherwise)
        return build.select(x.equals(math.inf), x, result)

    def _split_exponential(self, x: Value) -> tuple[Value, Value]:
        """The integer n and the small q for which exp(x) = 2ⁿ (1 + q)."""
        rounded = self._times_plus(x, 1 / math.log(2), ROUNDER)
        n = rounded - ROUNDER
        r = self._times_plus(n, -LN2_LOW, self._times_plus(n, -LN2_HIGH, x))
        taylor = self._polynomial(r, [1 / math.factorial(k) for k in range(2, 8)])
        q = self._times_plus(r * r, taylor, r)
        return build.bitcast(rounded, I32) - _bits_of(ROUNDER), q

    def _power_of_two(self, n: Value) -> Value:
        return build.bitcast(n + EXPONENT_BIAS << FRACTION_BITS, F32)

    def _at_most(self, x: Value, limit: float) -> Value:
        """A NaN stays one."""
        return build.select(x > limit, limit, x)

    def _polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        """By Horner's rule. The constant term is the first."""
        total = build.constant(coefficients[-1], F32)
        for coefficient in reversed(coefficients[:-1]):
            total = self._times_plus(total, x, coefficient)
        return total

    def _times_plus(self, x: Value, y: Value | float, z: Value | float) -> Value:
        return build.apply("fma", x, y, z) if self.fma else x * y + z


@pattern("math.exp", "math.log", "math.tanh")
def expand_function(op: Operation, rewriter: Rewriter, *, fma: bool = True) -> None:
    """Take the exponent out of a number, and use a short polynomial on what is left.

        math.exp %x
    becomes
        n = round(x / ln 2),  r = x - n ln 2,  2ⁿ (1 + r + r²/2 + ... + r⁷/5040)
    """
    if not isinstance(op.type, ScalarType) or op.type.element.bits > 32:
        return rewriter.decline(f"the formulas are for scalars up to f32, not for {op.type}")
    formula = getattr(Formulas(fma), op.name.partition(".")[2])
    rewriter.replace(op, in_f32(op.operands[0], formula))


@pattern(Generic)
def accumulate_by_fma(op: Generic, rewriter: Rewriter) -> None:
    """Add a product to a running total in one instruction, with one rounding.

        arith.addf %total, (arith.mulf %x, %y)
    becomes
        math.fma %x, %y, %total
    """
    accumulations, domain = op.accumulations() or (), op.static_domain()
    if not op.on_tensors or any(domain[loop] != 1 for loop in op.reduction_loops):
        return rewriter.skip("it is not one step of a sum, and `vectorize` must see the add")
    totals = op.body.arguments[len(op.inputs) :]
    for (kind, term), total in zip(accumulations, totals, strict=False):
        product, (addition,) = term.op, total.users
        is_product = product is not None and product.name == "arith.mulf" and len(term.uses) == 1
        if kind.name == "add" and product and is_product and term.type.element.bits >= 32:
            if 0 <= (count := op.type.size * times_run(op)) < MIN_FUSED_PRODUCTS:
                return rewriter.decline(f"{count:,} products are too few to round differently for")
            rewriter.move_before(addition)
            return rewriter.replace(addition, build.apply("fma", *product.operands, total))
    rewriter.skip("it adds no product of f32 or f64 to a total")


@define_pass("approximate-math")
def approximate_math(*, fma: bool = True) -> list[Phase]:
    """Write out `exp`, `log` and `tanh` as arithmetic, and sums of products as `math.fma`.

    No `math.fma` is made with `fma=false`, or for a processor that lacks the instruction.
    """
    fma = fma and has_fused_multiply_add()
    return [once(expand_function.using(fma=fma), *([accumulate_by_fma] if fma else []))]


@pattern("arith.addf")
def fuse_multiply_add(op: Operation, rewriter: Rewriter) -> None:
    """Add a product in one instruction, with one rounding: `z + x * y` is `math.fma x, y, z`."""
    for term, other in op.operands[::-1], op.operands:
        if term.op and term.op.name == "arith.mulf" and len(term.uses) == 1:
            if isinstance(op.type, TensorType):
                return rewriter.decline("it works on tensors")
            return rewriter.replace(op, build.apply("fma", *term.op.operands, other))
    rewriter.skip("neither operand is a product that only this sum uses")


@define_pass("math-uplift-to-fma")
def math_uplift_to_fma() -> list[Pattern]:
    """Make each sum of a product a `math.fma`. Run it after vectorizing, which must see the add."""
    return [fuse_multiply_add]
