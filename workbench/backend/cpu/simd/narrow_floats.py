"""f16 and bf16: 16 bits in memory, f32 in registers, and rounded after every operation.

Not every processor converts them in hardware, and the routines that LLVM would call instead are not
linked into numba's code. So the conversions are spelled out on the bits. The still narrower
floats are handed on to `small_floats`.
"""

import math
from typing import Any

from llvmlite import ir

from workbench.backend.cpu.simd import small_floats
from workbench.backend.cpu.simd.values import intrinsic, like, splat
from workbench.ir import ScalarType

_I16, _I32, _F32 = ir.IntType(16), ir.IntType(32), ir.FloatType()
_MANTISSA_BITS = {"f16": 10, "bf16": 7}
# The smallest normal number, the spacing of the numbers below it, and the largest number.
_RANGES = {"f16": (2.0**-14, 2.0**-24, 65504.0), "bf16": (2.0**-126, 2.0**-133, 255 * 2.0**120)}
_F16_SMALLEST_NORMAL, _F16_SPACING, _ = _RANGES["f16"]
_F16_TO_F32_EXPONENT = (127 - 15) << 23


def is_narrow(element: ScalarType) -> bool:
    return element.kind == "float" and element.bits < 32


def rounded(b: ir.IRBuilder, x: Any, element: ScalarType) -> Any:
    """The nearest value that `element` can hold, ties to even. `x` is f32 or f64, and stays so."""
    if not is_narrow(element):
        return x
    if small_floats.is_small(element):
        return b.fpext(from_bits(b, to_bits(b, x, element), element), x.type)
    width, precision = (64, 52) if "double" in str(x.type) else (32, 23)
    integers, dropped = like(x.type, ir.IntType(width)), precision - _MANTISSA_BITS[element.name]
    bits = b.bitcast(x, integers)
    is_odd = b.and_(b.lshr(bits, splat(integers, dropped)), splat(integers, 1))
    bits = b.add(bits, b.add(is_odd, splat(integers, 2 ** (dropped - 1) - 1)))
    result = b.bitcast(b.and_(bits, splat(integers, -(2**dropped))), x.type)
    if element.name == "f16" or width == 64:  # Only bf16 in an f32 has the range of `x` itself.
        smallest_normal, spacing, largest = _RANGES[element.name]
        size = intrinsic(b, "fabs", x)
        shifter = splat(x.type, spacing * 2**precision)  # Floats of this size are so spaced.
        is_tiny = b.fcmp_ordered("<", size, splat(x.type, smallest_normal))
        size = b.select(
            is_tiny, b.fsub(b.fadd(size, shifter), shifter), intrinsic(b, "fabs", result)
        )
        overflows = b.fcmp_ordered(">", size, splat(x.type, largest))
        result = intrinsic(b, "copysign", b.select(overflows, splat(x.type, math.inf), size), x)
    return b.select(b.fcmp_unordered("uno", x, x), x, result)


def from_bits(b: ir.IRBuilder, stored: Any, element: ScalarType) -> Any:
    """From the 16 bits in memory to the same number in f32."""
    if small_floats.is_small(element):
        return small_floats.from_bits(b, stored, element)
    integers, floats = like(stored.type, _I32), like(stored.type, _F32)
    bits = b.zext(stored, integers)
    if element.name == "bf16":
        return b.bitcast(b.shl(bits, splat(integers, 16)), floats)
    size = b.and_(bits, splat(integers, 0x7FFF))
    moved = b.shl(size, splat(integers, 13))
    normal = b.add(moved, splat(integers, _F16_TO_F32_EXPONENT))
    tiny = b.bitcast(b.fmul(b.sitofp(size, floats), splat(floats, _F16_SPACING)), integers)
    special = b.or_(moved, splat(integers, 0x7F800000))
    wide = b.select(b.icmp_signed(">=", size, splat(integers, 0x7C00)), special, normal)
    wide = b.select(b.icmp_signed("<", size, splat(integers, 0x0400)), tiny, wide)
    return b.bitcast(b.or_(wide, b.shl(b.xor(bits, size), splat(integers, 16))), floats)


def to_bits(b: ir.IRBuilder, x: Any, element: ScalarType) -> Any:
    """From an f32 that has been `rounded` to the 16 bits in memory."""
    if small_floats.is_small(element):
        return small_floats.to_bits(b, x, element)
    integers = like(x.type, _I32)
    bits = b.bitcast(x, integers)
    narrow = b.lshr(bits, splat(integers, 16))
    is_nan = b.fcmp_unordered("uno", x, x)
    if element.name == "f16":
        size = intrinsic(b, "fabs", x)
        size_bits = b.bitcast(size, integers)
        normal = b.lshr(
            b.sub(size_bits, splat(integers, _F16_TO_F32_EXPONENT)), splat(integers, 13)
        )
        is_tiny = b.fcmp_ordered("<", size, splat(x.type, _F16_SMALLEST_NORMAL))
        tiny = b.fptosi(b.fmul(size, splat(x.type, 1 / _F16_SPACING)), integers)
        special = b.and_(b.lshr(size_bits, splat(integers, 13)), splat(integers, 0x7FFF))
        is_special = b.icmp_signed(">=", size_bits, splat(integers, 0x7F800000))
        size = b.select(is_special, special, b.select(is_tiny, tiny, normal))
        narrow = b.or_(b.and_(narrow, splat(integers, 0x8000)), size)
    # A NaN whose payload was all in the dropped bits must not turn into infinity.
    mantissa_bits = _MANTISSA_BITS[element.name]
    is_blank = b.icmp_signed(
        "==", b.and_(narrow, splat(integers, 2**mantissa_bits - 1)), splat(integers, 0)
    )
    quiet = b.or_(narrow, splat(integers, 2 ** (mantissa_bits - 1)))
    return b.trunc(b.select(b.and_(is_nan, is_blank), quiet, narrow), like(x.type, _I16))
