"""The CHLO functions that are a few ops in the operand's own type."""

import math
from collections.abc import Callable

from workbench.build import apply, bitcast, bits_of, from_parts, parts, select
from workbench.ir import SCALARS, Value


def conjugate(z: Value) -> Value:
    if z.type.element.kind != "complex":
        return z
    real, imaginary = parts(z)
    return from_parts(real, -imaginary)


def next_after(x: Value, y: Value) -> Value:
    """Floats of one sign are in the order of their bits, so a neighbour is 1 away."""
    bits = bits_of(x)
    grows = (x < y).equals(x.equals(abs(x)))
    first_step = (bits_of(y) & -(2 ** (x.type.element.bits - 1))) | 1
    moved = select(x.equals(0), first_step, select(grows, bits + 1, bits - 1))
    if x.type.element.name.endswith("FNUZ"):  # The bits of -0 mean NaN in these types.
        moved = select(moved.equals(-128), 0, moved)
    result = select(x.equals(y), y, bitcast(moved, x.type.element))
    return select(x.differs(x) | y.differs(y), math.nan, result)


def high_half(x: Value, y: Value) -> Value:
    """Multiply in a type twice as wide; or, if there is none, by halves as on paper."""
    element = x.type.element
    shift = "shift_right_arithmetic" if element.kind == "int" else "shift_right_logical"
    if element.bits < 64:
        wide = SCALARS[element.name.replace(str(element.bits), str(2 * element.bits))]
        return apply(shift, x.to(wide) * y.to(wide), element.bits).to(element)
    low = 2**32 - 1
    (a, b), (c, d) = ((apply(shift, n, 32), n & low) for n in (x, y))
    first = a * d + apply("shift_right_logical", b * d, 32)
    second = b * c + (first & low)
    return a * c + apply(shift, first, 32) + apply(shift, second, 32)


EXACT: dict[str, Callable[..., Value]] = {
    "conj": conjugate,
    "next_after": next_after,
    "mulhi": high_half,
    "is_inf": lambda x: abs(x).equals(math.inf),
    "is_pos_inf": lambda x: x.equals(math.inf),
    "is_neg_inf": lambda x: x.equals(-math.inf),
}
