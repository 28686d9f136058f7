"""What each elementwise StableHLO op does to one element, written in `arith` and `math`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from workbench.dialects import scf
from workbench.dialects.combining import kind_of
from workbench.dialects.stablehlo.bits import BitcastConvert, ReducePrecision
from workbench.dialects.stablehlo.elementwise import Clamp, Compare, Convert, Select, Transcendental
from workbench.ir import F32, F64, I64, INDEX, SCALARS, Operation, ScalarType, Value
from workbench.passes.hlo_to_linalg import bit_scalars, complex_functions, complex_scalars
from workbench.passes.hlo_to_linalg.formulas import FLOAT_OPS, Floats, Formula, Scalars


def _integer_power(s: Scalars, base: Value, exponent: Value) -> Value:
    """Square and multiply, once for each bit of the exponent."""

    def step(_: Value, state: Sequence[Value]) -> list[Value]:
        product, square, bits = state
        is_set = s.compare("ne", s.andi(bits, 1), 0)
        return [
            s.select(is_set, s.muli(product, square), product),
            s.muli(square, square),
            s.shrui(bits, 1),
        ]

    element = base.type.element
    return scf.loop(s.b, (0, element.bits, 1), [s.constant(1, element), base, exponent], step)[0]


def _signed_power(s: Scalars, base: Value, exponent: Value) -> Value:
    is_fraction = s.andi(s.compare("slt", exponent, 0), s.compare("ne", s.absi(base), 1))
    return s.select(is_fraction, 0, _integer_power(s, base, exponent))


_ANY_INTEGER: dict[str, str | Formula] = {
    "subtract": "subi",
    "negate": lambda s, x: s.subi(0, x),
    "not": lambda s, x: s.xori(x, -1),
    "shift_left": "shli",
    "shift_right_logical": "shrui",
    "shift_right_arithmetic": "shrsi",
    "popcnt": "ctpop",
    "count_leading_zeros": "ctlz",
}

FORMULAS: dict[str, dict[str, str | Formula]] = {
    # For each kind of element: an op's name in StableHLO, and the op or formula that it becomes.
    # `dialects/combining.py` has the rows for add, multiply, maximum, minimum, and, or and xor.
    "bool": _ANY_INTEGER,
    "int": {
        **_ANY_INTEGER,
        "divide": "divsi",
        "remainder": "remsi",
        "abs": "absi",
        "sign": lambda s, x: s.minsi(s.maxsi(x, -1), 1),
        "power": _signed_power,
    },
    "uint": {**_ANY_INTEGER, "divide": "divui", "remainder": "remui", "power": _integer_power},
    "float": {
        **FLOAT_OPS,
        "sign": lambda s, x: Floats(s).sign(x),
        "logistic": lambda s, x: in_f32(s, x, lambda y: s.divf(1, s.addf(1, s.exp(s.negf(y))))),
        "is_finite": lambda s, x: s.compare("olt", s.absf(x), math.inf),
        "real": lambda s, x: x,
        "imag": lambda s, x: s.constant(0, x.type),
        "complex": Scalars.complex,
    },
    "complex": {**complex_scalars.COMPLEX, **complex_functions.FUNCTIONS},
}


def in_f32(s: Scalars, x: Value, formula: Formula) -> Value:
    """An op on a narrow float is rounded once, however many steps its formula has."""
    if x.type.element.bits >= 32:
        return formula(x)
    return s.truncf(formula(s.extf(x, type=F32)), type=x.type)


def formula_for(op: Operation) -> Formula | None:
    """The scalar form of an elementwise op, if there is one. It works on signless values."""
    element = op.operands[-1].type.element
    match op:
        case Select():
            return lambda s, *operands: s.select(*operands)
        case Convert():
            return lambda s, x: convert(s, x, element, op.type.element)
        case Compare():
            return lambda s, x, y: _compare(s, op, x, y)
        case ReducePrecision():
            return lambda s, x: bit_scalars.reduce_precision(s, op, x)
        case BitcastConvert() if element.bits != 6:
            return lambda s, x: bit_scalars.same_bits(s, x, op.type.element)
        case Transcendental() if op.result_accuracy.is_raised and element.kind == "float":
            wide = formula_named(op.name, F64)
            return wide and (
                lambda s, *xs: convert(
                    s, wide(s, *(convert(s, x, element, F64) for x in xs)), F64, element
                )
            )
        case Clamp():
            greater, lesser = (
                formula_named(name, element) for name in ("stablehlo.maximum", "stablehlo.minimum")
            )
            return (
                greater and lesser and (lambda s, low, x, high: lesser(s, greater(s, x, low), high))
            )
    return formula_named(op.name, element)


def formula_named(name: str, element: ScalarType) -> Formula | None:
    if kind := kind_of(name, element):
        return lambda s, x, y: kind.build(s.b, x, y)
    row = FORMULAS.get(element.kind, {}).get(name.partition(".")[2])
    return (lambda s, *operands: getattr(s, row)(*operands)) if isinstance(row, str) else row


def formulas_for_solving(element: ScalarType) -> list[Formula]:
    """`multiply`, `subtract` and `divide`, which every float and complex type has."""
    names = ("stablehlo.multiply", "stablehlo.subtract", "stablehlo.divide")
    return [formula for name in names if (formula := formula_named(name, element))]


def _compare(s: Scalars, op: Compare, x: Value, y: Value) -> Value:
    direction, kind = op.comparison_direction.lower(), op.operands[0].type.element.kind
    if kind == "complex":
        return complex_scalars.compare(s, direction, x, y)
    if op.by_total_order:
        x, y, kind = _total_order_key(s, x), _total_order_key(s, y), "int"
    if kind == "float":
        return Floats(s).compare(op.comparison_direction, x, y)
    sign = "" if direction in ("eq", "ne") else "s" if kind == "int" else "u"
    return s.compare(sign + direction, x, y)


def _total_order_key(s: Scalars, x: Value) -> Value:
    """A float's bits sort like a signed integer, once those of negative floats are flipped."""
    if x.type.element.bits < 16:  # Not all of these have their sign, or their NaN, in that place.
        x = s.extf(x, type=F32)
    width = x.type.element.bits
    bits = s.bitcast(x, type=SCALARS[f"i{width}"])
    return s.select(s.compare("slt", bits, 0), s.xori(bits, 2 ** (width - 1) - 1), bits)


def convert(s: Scalars, x: Value, source: ScalarType, target: ScalarType) -> Value:
    """`stablehlo.convert`. The types say whether `x` and the result are meant as unsigned."""
    if source == target:
        return x
    if source.kind == "complex":
        real, imaginary = (convert(s, part, source.real, target.real) for part in s.parts(x))
        return s.complex(real, imaginary) if target.kind == "complex" else real
    if target.kind == "complex":
        return s.complex(convert(s, x, source, target.real), s.constant(0, target.real))
    if target.kind == "bool":
        return s.compare("une" if source.kind == "float" else "ne", x, 0)
    if INDEX in (source, target) and "float" in (source.kind, target.kind):
        return convert(s, convert(s, x, source, I64), I64, target)
    if source.kind == target.kind == "float" and source.bits == target.bits:
        return convert(s, convert(s, x, source, F32), F32, target)
    name = _cast_name(source, target)
    return getattr(s, name)(x, type=target.signless) if name else x


def _cast_name(source: ScalarType, target: ScalarType) -> str | None:
    sign = "u" if source.kind in ("uint", "bool") else "s"
    if INDEX in (source, target):
        return "index_castui" if sign == "u" else "index_cast"
    if source.kind == target.kind == "float":
        return "extf" if target.bits > source.bits else "truncf"
    if source.kind == "float":
        return "fptoui" if target.kind == "uint" else "fptosi"
    if target.kind == "float":
        return f"{sign}itofp"
    if source.bits == target.bits:
        return None
    return f"ext{sign}i" if target.bits > source.bits else "trunci"
