"""Complex arithmetic as arithmetic on two real tensors, which fit in vector lanes."""

from collections.abc import Callable

from workbench import build
from workbench.dialects.func import Function
from workbench.dialects.stablehlo.dots import Dot
from workbench.dialects.stablehlo.elementwise import Compare, Complex
from workbench.ir import F64, Operation, Value
from workbench.passes.extras import complex_formulas
from workbench.passes.extras.complex_formulas import Pair
from workbench.rewrite import Rewriter, pattern

_ARITHMETIC: dict[str, Callable[..., Pair]] = {
    "stablehlo.add": complex_formulas.add,
    "stablehlo.subtract": complex_formulas.subtract,
    "stablehlo.multiply": complex_formulas.multiply,
    "stablehlo.divide": complex_formulas.divide,
}
_FUNCTIONS: dict[str, Callable[..., Pair]] = {
    "stablehlo.exponential": complex_formulas.exponential,
    "stablehlo.sine": complex_formulas.sine,
    "stablehlo.cosine": complex_formulas.cosine,
}


def _parts(op: Operation) -> list[Value]:
    def parts(z: Value) -> tuple[Value, ...]:
        return z.op.operands if isinstance(z.op, Complex) and z.type.is_static else build.parts(z)

    found = {z: parts(z) for z in dict.fromkeys(op.operands)}
    return [part for z in op.operands for part in found[z]]


def _why_not_split(op: Operation) -> str | None:
    owner = op.parent_op
    if owner is None or isinstance(owner, Function) or op.type.rank:
        return None
    return f"it works on single elements for {owner.name}, and is lowered along with that"


@pattern(*_ARITHMETIC, "stablehlo.abs", *_FUNCTIONS)
def split_complex_arithmetic(op: Operation, rewriter: Rewriter) -> None:
    """Compute the real and the imaginary part separately.

        multiply %x, %y : complex, where x = a + bi and y = c + di
    becomes
        complex (a * c - b * d), (a * d + b * c)

    `exponential`, `sine` and `cosine` compute in f64, since a factor may overflow where its
    product does not.
    """
    if (element := op.operands[0].type.element).kind != "complex":
        return rewriter.skip(f"{element} is not complex")
    if reason := _why_not_split(op):
        return rewriter.decline(reason)
    parts = _parts(op)
    if op.name in _ARITHMETIC:
        result = build.from_parts(*_ARITHMETIC[op.name](*parts))
    elif op.name in _FUNCTIONS:
        wide = _FUNCTIONS[op.name](*(part.to(F64) for part in parts))
        result = build.from_parts(*(part.to(op.type.element.real) for part in wide))
    else:
        result = complex_formulas.magnitude(*parts)
    rewriter.replace_casting(op, result)


@pattern(Compare)
def split_complex_equality(op: Compare, rewriter: Rewriter) -> None:
    """Two complex numbers are equal if both their parts are."""
    if op.operands[0].type.element.kind != "complex" or op.comparison_direction not in ("EQ", "NE"):
        return rewriter.skip("it does not ask whether complex numbers are equal, or differ")
    if reason := _why_not_split(op):
        return rewriter.decline(reason)
    a, b, c, d = _parts(op)
    is_equality = op.comparison_direction == "EQ"
    rewriter.replace_casting(
        op, a.equals(c) & b.equals(d) if is_equality else a.differs(c) | b.differs(d)
    )


@pattern(Dot)
def split_complex_dot(op: Dot, rewriter: Rewriter) -> None:
    """A product of complex matrices is four products of real ones: (ac - bd) + (ad + bc)i."""
    if op.type.element.kind != "complex":
        return rewriter.skip(f"{op.type.element} is not complex")
    if any(x.type.element != op.type.element for x in op.operands):
        return rewriter.decline(f"it multiplies {op.lhs.type} by {op.rhs.type} into {op.type}")
    a, b, c, d = _parts(op)
    pairs = (a, c), (b, d), (a, d), (b, c)
    ac, bd, ad, bc = (Dot.of(x, y, attributes=op.precision_attributes) for x, y in pairs)
    rewriter.replace_casting(op, build.from_parts(ac - bd, ad + bc))


@pattern("stablehlo.real", "stablehlo.imag")
def take_part_directly(op: Operation, rewriter: Rewriter) -> None:
    """real(complex(a, b))  ->  a, and imag(complex(a, b))  ->  b"""
    if not isinstance(pair := op.operands[0].op, Complex):
        return rewriter.skip("its operand was not made from two parts")
    rewriter.replace_casting(op, pair.operands[op.name == "stablehlo.imag"])


PATTERNS = [take_part_directly, split_complex_arithmetic, split_complex_equality, split_complex_dot]
