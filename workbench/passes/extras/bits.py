"""Scalar formulas that work on the bits of numbers."""

import functools
import math
import operator

from workbench import build
from workbench.dialects import arith
from workbench.dialects.stablehlo.bits import BitcastConvert, ReducePrecision
from workbench.ir import F32, F64, I32, REGISTRY, SCALARS, ScalarType, Value, limits_of
from workbench.passes.shared.scalars import Formula, formula_for
from workbench.rewrite import Rewriter, pattern


def to_word(x: Value) -> Value:
    """The bits of a scalar, as an integer. A complex<f32> has its real part in the low half."""
    element = x.type.element
    if element.kind == "complex":
        return joined([to_word(part) for part in build.parts(x)])
    return x if element.is_integer else build.bitcast(x, SCALARS[f"i{element.bits}"])


def from_word(word: Value, element: ScalarType) -> Value:
    if element.kind == "complex":
        halves = word, build.shift_in_zeros(word, 32)
        return build.from_parts(*(from_word(half.to(I32), F32) for half in halves))
    return word if element.is_integer else build.bitcast(word, element)


def joined(words: list[Value]) -> Value:
    """One integer made of several, of which the first gives the lowest bits."""
    width = words[0].type.element.bits
    wide = [zero_extended(word, width * len(words)) for word in words]
    return functools.reduce(
        operator.or_, (word << width * k if k else word for k, word in enumerate(wide))
    )


def zero_extended(word: Value, bits: int) -> Value:
    source = word.type.element
    return build.convert(word, SCALARS[f"i{bits}"], SCALARS.get(f"u{source}", source))


def same_bits(x: Value, element: ScalarType) -> Value:
    return x if x.type == element.signless else from_word(to_word(x), element)


def piece_of(x: Value, number: Value, element: ScalarType) -> Value:
    """The `number`-th narrow element in a wide one."""
    if x.type.element.bits > 64:
        return same_bits(build.select(number.equals(0), *build.parts(x)), element)
    word = to_word(x)
    shifted = build.shift_in_zeros(word, (number * element.bits).to(word.type.element))
    return from_word(low_bits(shifted, element.bits), element)


def low_bits(word: Value, bits: int) -> Value:
    """The lowest bits. Converting to one bit would ask instead whether any bit is set."""
    return REGISTRY["arith.trunci"].of([word], type=SCALARS[f"i{bits}"])


def from_pieces(pieces: list[Value], element: ScalarType) -> Value:
    if element.bits > 64:
        return build.from_parts(*(same_bits(piece, F64) for piece in pieces))
    return from_word(joined([to_word(piece) for piece in pieces]), element)


def reduce_precision(op: ReducePrecision, operand: Value) -> Value:
    """Round off the low bits of the mantissa, and then see whether the exponent fits."""
    element = op.working_type
    limits = limits_of(element.dtype)
    x = rounded = operand.to(element)
    if (dropped := limits.nmant - op.mantissa_bits) > 0:
        bits = to_word(x)
        is_odd = build.shift_in_zeros(bits, dropped) & 1
        rounded = from_word((bits + (is_odd + (2 ** (dropped - 1) - 1))) & -(2**dropped), element)
    if op.exponent_bits < limits.nexp:
        top, size = 2 ** (op.exponent_bits - 1), abs(rounded)
        size = build.select(size < 2.0 ** (2 - top), 0, size)
        rounded = build.copysign(build.select(size >= 2.0**top, math.inf, size), x)
    is_nan = arith.CompareFloats.of([x, x], predicate="uno")
    return build.select(is_nan, x, rounded).to(operand.type.element)


@formula_for.register
def _reduced(op: ReducePrecision) -> Formula | None:
    return functools.partial(reduce_precision, op)


@formula_for.register
def _recast(op: BitcastConvert) -> Formula | None:
    return None if op.operand.type.element.bits == 6 else lambda x: same_bits(x, op.type.element)


@pattern(BitcastConvert)
def bitcast_to_generic(op: BitcastConvert, rewriter: Rewriter) -> None:
    """Between types of one width it is `arith.bitcast`; otherwise shifts cut or join the bits."""
    source, target = op.operand.type.element, op.type.element
    if 6 in (source.bits, target.bits):
        return rewriter.decline(
            f"there is no integer of 6 bits to take {source} to {target} through"
        )
    sizes = build.sizes_of(op.operand)

    def cut(position: list[Value]) -> Value:
        return piece_of(build.element_of(op.operand, position[:-1]), position[-1], target)

    def join(position: list[Value]) -> Value:
        numbers = range(target.bits // source.bits)
        return from_pieces([build.element_of(op.operand, [*position, k]) for k in numbers], target)

    if source.bits > target.bits:
        result = build.generate([*sizes, source.bits // target.bits], target, cut)
    elif source.bits < target.bits:
        result = build.generate(sizes[:-1], target, join)
    else:
        result = build.map_elements(op.operands, op.type, lambda x: same_bits(x, target))
    rewriter.replace_casting(op, result)
