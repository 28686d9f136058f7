"""The floats of 8 bits and fewer: a byte in memory, and f32 in registers.

They differ in which codes, if any, stand for infinity, NaN and -0. `ml_dtypes` is asked for those.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from workbench.backend.cpu.simd.values import from_lanes, intrinsic, lane, like, splat
from workbench.ir import ScalarType, limits_of

_I32, _I64, _F32, _F64 = ir.IntType(32), ir.IntType(64), ir.FloatType(), ir.DoubleType()
_F64_MANTISSA, _F64_BIAS = 52, 1023


def is_small(element: ScalarType) -> bool:
    return element.kind == "float" and element.bits <= 8


def from_bits(b: ir.IRBuilder, code: Any, element: ScalarType) -> Any:
    """Look the code up in a table of all the values."""
    if isinstance(code.type, ir.VectorType):
        codes = (b.extract_element(code, lane(i)) for i in range(code.type.count))
        return from_lanes(b, [from_bits(b, one, element) for one in codes])
    name = f"values_of_{element}"
    if name not in b.module.globals:
        values = np.arange(256, dtype=np.uint8).view(element.dtype).astype(np.float32)
        table = ir.Constant(ir.ArrayType(_I32, 256), values.view(np.int32).tolist())
        cgutils.global_constant(b.module, name, table)
    return b.bitcast(b.load(b.gep(b.module.globals[name], [lane(0), b.zext(code, _I32)])), _F32)


def to_bits(b: ir.IRBuilder, x: Any, element: ScalarType) -> Any:
    """The code of the value nearest to `x`. Codes count the steps from zero, binade by binade."""
    limits = limits_of(element.dtype)
    integers = like(x.type, _I64)
    floats = like(x.type, _F64)

    def code_of(number: float) -> Any:
        with np.errstate(all="ignore"):
            return splat(integers, int(np.array(number).astype(element.dtype).view(np.uint8)))

    def number(n: int) -> Any:
        return splat(integers, n)

    x = b.fpext(x, floats)
    is_negative = b.icmp_signed("<", b.bitcast(x, integers), number(0))
    size = intrinsic(b, "minnum", intrinsic(b, "fabs", x), splat(floats, 4 * float(limits.max)))
    exponent = b.sub(b.lshr(b.bitcast(size, integers), number(_F64_MANTISSA)), number(_F64_BIAS))
    exponent = intrinsic(b, "smax", exponent, number(limits.minexp))
    per_unit = b.shl(b.sub(number(_F64_BIAS + limits.nmant), exponent), number(_F64_MANTISSA))
    steps = b.fptosi(intrinsic(b, "rint", b.fmul(size, b.bitcast(per_unit, floats))), integers)
    code = b.add(b.shl(b.sub(exponent, number(limits.minexp)), number(limits.nmant)), steps)

    is_unsigned = float(limits.min) > 0  # f8E8M0FNU, which has no zero either.
    if is_unsigned:
        code = intrinsic(b, "smax", b.sub(code, number(1)), number(0))
    positive = b.select(
        b.icmp_signed(">", code, code_of(float(limits.max))), code_of(math.inf), code
    )
    negative = b.or_(positive, number(2 ** (element.bits - 1)))
    negative = b.select(b.icmp_signed("==", code, number(0)), code_of(-0.0), negative)
    code = b.select(is_negative, code_of(math.nan) if is_unsigned else negative, positive)
    if is_unsigned:
        code = b.select(b.fcmp_ordered("==", x, splat(floats, 0.0)), code_of(0.0), code)
    not_a_number = b.select(is_negative, code_of(-math.nan), code_of(math.nan))
    code = b.select(b.fcmp_unordered("uno", x, x), not_a_number, code)
    return b.trunc(code, like(x.type, ir.IntType(element.bits)))
