"""Random numbers, as arithmetic on random bits or on constants."""

import numpy as np

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.random import Rng, RngBitGenerator
from workbench.ir import F64, SCALARS, TensorType, Value
from workbench.limits import require_memory
from workbench.rewrite import Rewriter, pattern


@pattern(RngBitGenerator)
def draw_integer_bits(op: RngBitGenerator, rewriter: Rewriter) -> None:
    """Random bits are drawn as integers, whatever they are read as afterwards.

        %state, %x = rng_bit_generator %seed : tensor<8xf32>
    becomes
        %state, %bits = rng_bit_generator %seed : tensor<8xi32>
        %x = bitcast_convert %bits : tensor<8xf32>
    """
    type = op.output.type
    if type.element.kind != "float":
        return rewriter.skip(f"it already draws {type.element}")
    types = [op.type, type.with_element(SCALARS[f"i{type.element.bits}"])]
    state, bits = op.remake(result_types=types).results
    rewriter.replace(op, [state, build.bitcast(bits, type.element)])


@pattern(Rng)
def expand_rng(op: Rng, rewriter: Rewriter) -> None:
    """Draw the numbers now, and leave only their scaling for run time.

    The Box-Muller transform makes two normal numbers out of two uniform ones, u and v.

        rng %mean, %deviation, distribution = NORMAL
    becomes
        %radius = %deviation * constant sqrt(-2 log u)
        concatenate %radius * constant cos(2 pi v) + %mean, %radius * constant sin(2 pi v) + %mean
    """
    require_memory(op.type.shape, 24)  # For the constants, and what they are made from.
    numbers = _normal(op) if op.rng_distribution == "NORMAL" else _uniform(op)
    rewriter.replace_casting(op, build.reshape(numbers, op.type.shape))


def _normal(op: Rng) -> Value:
    pairs = (op.type.size + 1) // 2
    u, v = op.fractions(2 * pairs).reshape(2, pairs)
    mean, deviation = (build.broadcast(x, [pairs], []) for x in (op.a, op.b))
    radius = deviation * np.sqrt(-2 * np.log(1 - u))
    halves = [radius * wave(2 * np.pi * v) + mean for wave in (np.cos, np.sin)]
    return build.slice_axis(stablehlo.Concatenate.of(halves, dimension=0), 0, 0, op.type.size)


def _uniform(op: Rng) -> Value:
    size, element = op.type.size, op.type.element
    fractions = build.constant(op.fractions(size), TensorType([size], F64))
    a, b = (build.broadcast(x, [size], []) for x in (op.a, op.b))
    low, high = build.convert(a, F64), build.convert(b, F64)
    x = low + (high - low) * fractions
    x = build.convert(x if element.kind == "float" else build.floor(x), element)
    return build.select(x < b, x, a)  # Rounding may have reached the upper bound.


PATTERNS = [draw_integer_bits, expand_rng]
