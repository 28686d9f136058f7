"""What each elementwise StableHLO op does to one element, written in `arith` and `math`.

`build.FORMS` has those that are one op. This adds the longer formulas.
"""

import functools
import math
from collections.abc import Callable, Sequence

from workbench import build
from workbench.dialects import arith, tensor
from workbench.dialects.stablehlo.elementwise import (
    Clamp,
    Compare,
    Convert,
    HloElementwise,
    Select,
    Transcendental,
)
from workbench.ir import F32, F64, Block, Operation, Value
from workbench.ir.attributes import UNIT
from workbench.ir.operators import current_builder
from workbench.rewrite import Rewriter

ACCURATE = "workbench.accurate"
"""Marks a `math` op that `approximate-math` must leave alone."""

Formula = Callable[..., Value]
"""It takes one scalar for each operand."""


def _integer_power(base: Value, exponent: Value) -> Value:
    """Square and multiply, once for each bit of the exponent."""
    element = base.type.element
    with build.loop(0, element.bits, carrying=[build.constant(1, element), base, exponent]) as loop:
        product, square, bits = loop.carried
        product = build.select((bits & 1).differs(0), product * square, product)
        loop.next(product, square * square, build.shift_in_zeros(bits, 1))
    return loop.results[0]


def _signed_power(base: Value, exponent: Value) -> Value:
    is_fraction = (exponent < 0) & abs(base).differs(1)
    return build.select(is_fraction, 0, _integer_power(base, exponent))


def in_f32(x: Value, formula: Formula) -> Value:
    """An op on a narrow float is rounded once, however many steps its formula has."""
    return formula(x) if x.type.element.bits >= 32 else formula(x.to(F32)).to(x.type.element)


def _accurately(name: str, *operands: Value) -> Value:
    """In f64. If the operands are that wide already, only the C library's functions will do."""
    element, rewriter = operands[0].type.element, current_builder()
    result = build.apply(name, *(x.to(F64) for x in operands))
    pending = [result] * (element == F64)
    while pending:
        if (value := pending.pop()) not in operands and value.op:
            pending += value.op.operands
            if value.op.name.startswith("math.") and isinstance(rewriter, Rewriter):
                rewriter.set_attribute(value.op, ACCURATE, UNIT)
    return result.to(element)


build.FORMS["int"] |= {"sign": lambda x: build.clamp(x, -1, 1), "power": _signed_power}
build.FORMS["uint"] |= {"power": _integer_power}
build.FORMS["float"] |= {
    "sign": lambda x: build.select(
        arith.CompareFloats.of([x, build.constant_like(x, 0)], predicate="one"),
        build.copysign(1, x),
        x,
    ),
    "logistic": lambda x: in_f32(x, lambda y: 1 / (1 + build.exp(-y))),
    "is_finite": lambda x: abs(x) < math.inf,
    "real": lambda x: x,
    "imag": lambda x: build.constant_like(x, 0),
    "complex": build.from_parts,
}


@functools.singledispatch
def formula_for(op: Operation) -> Formula | None:
    """The scalar form of an elementwise op, if there is one. It works on signless values."""
    return None


@formula_for.register
def _elementwise(op: HloElementwise) -> Formula | None:
    element, name = op.operands[-1].type.element, op.name.partition(".")[2]
    apply = functools.partial(build.apply, kind=element.kind)
    match op:
        case Select():
            return build.select
        case Convert():
            return lambda x: build.convert(x, op.type.element, element)
        case Compare() if op.by_total_order:
            return lambda *xs: build.compare(op.comparison_direction, *map(total_order_key, xs))
        case Compare():
            return functools.partial(apply, op.comparison_direction)
        case Clamp():
            return lambda low, x, high: apply("minimum", apply("maximum", x, low), high)
        case Transcendental() if op.result_accuracy.is_raised and element.kind == "float":
            return functools.partial(_accurately, name)
    return functools.partial(apply, name) if name in build.FORMS[element.kind] else None


def total_order_key(x: Value) -> Value:
    """A float's bits sort like a signed integer, once those of negative floats are flipped."""
    if x.type.element.bits < 16:  # Not all of these have their sign, or their NaN, in that place.
        x = x.to(F32)
    bits = build.bits_of(x)
    return build.select(bits < 0, bits ^ (2 ** (x.type.element.bits - 1) - 1), bits)


def inline_on_scalars(block: Block, arguments: Sequence[Value]) -> list[Value]:
    """Copy a region on tensors of rank 0, such as a combiner, so that it works on scalars.

    An op with no scalar form is copied as it is, between ops that wrap and unwrap its values.
    """
    scalars = dict(zip(block.arguments, arguments, strict=True))
    tensors: dict[Value, Value] = {}

    def as_scalar(value: Value) -> Value:
        if value not in scalars:
            scalars[value] = build.element_of(tensors.get(value, value))
        return scalars[value]

    for op in block.ops[:-1]:
        if op.is_elementwise and op.type.rank == 0 and (formula := formula_for(op)):
            scalars[op.result] = formula(*map(as_scalar, op.operands))
            continue
        for value in (*op.operands, *(v for region in op.regions for v in region.captures())):
            if value in scalars and value not in tensors:
                type = value.type.with_element(value.type.element.signless)
                wrapped = tensor.FromElements.of([scalars[value]], type=type)
                tensors[value] = build.cast_like(wrapped, value)
        build.clone(op, tensors)
    return [as_scalar(value) for value in block.terminator.operands]
