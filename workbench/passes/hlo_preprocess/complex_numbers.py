"""Complex arithmetic as arithmetic on two real tensors, which fit in vector lanes."""

from __future__ import annotations

import math
from collections.abc import Callable

from workbench.dialects.func import Function
from workbench.dialects.stablehlo.dots import Dot
from workbench.dialects.stablehlo.elementwise import Compare, Complex
from workbench.ir import Operation, Value
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern

# Each formula takes the parts of its operands: x = a + bi, y = c + di.


def _multiply(t: Tensors, a: Value, b: Value, c: Value, d: Value) -> Value:
    real = t.subtract(t.multiply(a, c), t.multiply(b, d))
    return t.complex(real, t.add(t.multiply(a, d), t.multiply(b, c)))


def _divide(t: Tensors, a: Value, b: Value, c: Value, d: Value) -> Value:
    """Smith's method. The textbook divides by c * c + d * d, which overflows in f32 from 2e19."""
    real_is_larger = t.compare("GE", t.abs(c), t.abs(d))
    large, small = t.select(real_is_larger, c, d), t.select(real_is_larger, d, c)
    by_zero = t.compare("EQ", large, 0)
    ratio = t.select(by_zero, 0, t.divide(small, large))
    scale = t.select(by_zero, 0, t.add(large, t.multiply(small, ratio)))
    a_scaled, b_scaled = t.multiply(a, ratio), t.multiply(b, ratio)
    real = t.select(real_is_larger, t.add(a, b_scaled), t.add(b, a_scaled))
    imaginary = t.select(real_is_larger, t.subtract(b, a_scaled), t.subtract(b_scaled, a))
    return t.complex(t.divide(real, scale), t.divide(imaginary, scale))


def _magnitude(t: Tensors, a: Value, b: Value) -> Value:
    """sqrt(a * a + b * b), without squaring the larger part."""
    a, b = t.abs(a), t.abs(b)
    large = t.maximum(a, b)
    ratio = t.divide(t.minimum(a, b), large)
    usual = t.multiply(large, t.sqrt(t.add(t.multiply(ratio, ratio), 1)))
    is_infinite = t.or_(t.compare("EQ", a, math.inf), t.compare("EQ", b, math.inf))
    return t.select(is_infinite, math.inf, t.select(t.compare("EQ", large, 0), large, usual))


def _exponential(t: Tensors, a: Value, b: Value) -> Value:
    size = t.exponential(a)
    imaginary = t.select(t.compare("EQ", b, 0), b, t.multiply(t.sine(b), size))  # Not 0 * inf.
    return t.complex(t.multiply(t.cosine(b), size), imaginary)


_FORMULAS: dict[str, Callable[..., Value]] = {
    "stablehlo.add": lambda t, a, b, c, d: t.complex(t.add(a, c), t.add(b, d)),
    "stablehlo.subtract": lambda t, a, b, c, d: t.complex(t.subtract(a, c), t.subtract(b, d)),
    "stablehlo.multiply": _multiply,
    "stablehlo.divide": _divide,
    "stablehlo.abs": _magnitude,
    "stablehlo.exponential": _exponential,
}


def _parts(t: Tensors, op: Operation) -> list[Value]:
    def parts(z: Value) -> tuple[Value, ...]:
        is_pair = isinstance(z.op, Complex) and z.type.is_static
        return z.op.operands if z.op and is_pair else (t.real(z), t.imag(z))

    found = {z: parts(z) for z in dict.fromkeys(op.operands)}
    return [part for z in op.operands for part in found[z]]


def _is_complex(op: Operation) -> bool:
    return op.operands[0].type.element.kind == "complex"


def _why_not_split(op: Operation) -> str | None:
    owner = op.parent_op
    if owner is None or isinstance(owner, Function) or op.type.rank:
        return None
    return f"it works on single elements for {owner.name}, and is lowered along with that"


@pattern(*_FORMULAS)
def split_complex_arithmetic(op: Operation, rewriter: Rewriter) -> None:
    """Compute the real and the imaginary part separately.

        multiply %x, %y : complex, where x = a + bi and y = c + di
    becomes
        complex (a * c - b * d), (a * d + b * c)
    """
    if not _is_complex(op):
        return
    if reason := _why_not_split(op):
        return rewriter.decline(reason)
    t = Tensors(rewriter)
    t.replace(op, _FORMULAS[op.name](t, *_parts(t, op)))


@pattern(Compare)
def split_complex_equality(op: Compare, rewriter: Rewriter) -> None:
    """Two complex numbers are equal if both their parts are."""
    direction = op.comparison_direction
    if not _is_complex(op) or direction not in ("EQ", "NE"):
        return
    if reason := _why_not_split(op):
        return rewriter.decline(reason)
    t = Tensors(rewriter)
    a, b, c, d = _parts(t, op)
    join = t.and_ if direction == "EQ" else t.or_
    t.replace(op, join(t.compare(direction, a, c), t.compare(direction, b, d)))


@pattern(Dot)
def split_complex_dot(op: Dot, rewriter: Rewriter) -> None:
    """A product of complex matrices is four products of real ones: (ac - bd) + (ad + bc)i."""
    if op.type.element.kind != "complex":
        return
    if any(x.type.element != op.type.element for x in op.operands):
        return rewriter.decline(f"it multiplies {op.lhs.type} by {op.rhs.type} into {op.type}")
    t = Tensors(rewriter)
    a, b, c, d = _parts(t, op)
    ac, bd, ad, bc = (
        t.dot(*pair, **op.precision_attributes) for pair in ((a, c), (b, d), (a, d), (b, c))
    )
    t.replace(op, t.complex(t.subtract(ac, bd), t.add(ad, bc)))


@pattern("stablehlo.real", "stablehlo.imag")
def take_part_directly(op: Operation, rewriter: Rewriter) -> None:
    """real(complex(a, b))  ->  a, and imag(complex(a, b))  ->  b"""
    if isinstance(pair := op.operands[0].op, Complex):
        Tensors(rewriter).replace(op, pair.operands[op.name == "stablehlo.imag"])


PATTERNS = [take_part_directly, split_complex_arithmetic, split_complex_equality, split_complex_dot]
