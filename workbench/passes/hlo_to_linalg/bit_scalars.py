"""Scalar formulas that work on the bits of numbers."""

from __future__ import annotations

import functools
import math

from workbench.dialects.stablehlo.bits import ReducePrecision
from workbench.ir import F32, F64, I32, SCALARS, ScalarType, Value, limits_of
from workbench.passes.hlo_to_linalg.formulas import Scalars


def to_word(s: Scalars, x: Value) -> Value:
    """The bits of a scalar, as an integer. A complex<f32> has its real part in the low half."""
    element = x.type.element
    if element.kind == "complex":
        return joined(s, [to_word(s, part) for part in s.parts(x)])
    return x if element.is_integer else s.bitcast(x, type=SCALARS[f"i{element.bits}"])


def from_word(s: Scalars, word: Value, element: ScalarType) -> Value:
    if element.kind == "complex":
        halves = word, s.shrui(word, 32)
        return s.complex(*(from_word(s, s.trunci(half, type=I32), F32) for half in halves))
    return word if element.is_integer else s.bitcast(word, type=element)


def joined(s: Scalars, words: list[Value]) -> Value:
    """One integer made of several, of which the first gives the lowest bits."""
    width = words[0].type.element.bits
    wide = [s.extui(word, type=SCALARS[f"i{width * len(words)}"]) for word in words]
    shifted = (s.shli(word, width * k) for k, word in enumerate(wide) if k)
    return functools.reduce(s.ori, shifted, wide[0])


def same_bits(s: Scalars, x: Value, element: ScalarType) -> Value:
    return x if x.type == element.signless else from_word(s, to_word(s, x), element)


def piece_of(s: Scalars, x: Value, number: Value, element: ScalarType) -> Value:
    """The `number`-th narrow element in a wide one."""
    if x.type.element.bits > 64:
        return same_bits(s, s.select(s.compare("eq", number, 0), *s.parts(x)), element)
    word = to_word(s, x)
    shifted = s.shrui(word, s.index_cast(s.muli(number, element.bits), type=word.type))
    return from_word(s, s.trunci(shifted, type=SCALARS[f"i{element.bits}"]), element)


def from_pieces(s: Scalars, pieces: list[Value], element: ScalarType) -> Value:
    if element.bits > 64:
        return s.complex(*(same_bits(s, piece, F64) for piece in pieces))
    return from_word(s, joined(s, [to_word(s, piece) for piece in pieces]), element)


def reduce_precision(s: Scalars, op: ReducePrecision, operand: Value) -> Value:
    """Round off the low bits of the mantissa, and then see whether the exponent fits."""
    element = op.working_type
    limits = limits_of(element.dtype)
    x = rounded = operand if operand.type == element else s.extf(operand, type=element)
    if (dropped := limits.nmant - op.mantissa_bits) > 0:
        bits = to_word(s, x)
        is_odd = s.andi(s.shrui(bits, dropped), 1)
        bits = s.addi(bits, s.addi(is_odd, 2 ** (dropped - 1) - 1))
        rounded = from_word(s, s.andi(bits, -(2**dropped)), element)
    if op.exponent_bits < limits.nexp:
        top, size = 2 ** (op.exponent_bits - 1), s.absf(rounded)
        size = s.select(s.compare("olt", size, 2.0 ** (2 - top)), 0, size)
        rounded = s.copysign(s.select(s.compare("oge", size, 2.0**top), math.inf, size), x)
    result = s.select(s.compare("uno", x, x), x, rounded)
    return result if operand.type == element else s.truncf(result, type=operand.type)
