"""What the checker knows about ops: which of them round and by how much, and which ones decide."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.check.inexact import rounds, terms
from workbench.dialects.chlo_broadcasts import Broadcasting
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.scf import For
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.reduction import Reduction
from workbench.dialects.stablehlo.batch_norm import BatchNorm
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.ir import DYNAMIC, F32, F64, Array, Operation, Type, Value, limits_of

SUMS = ("stablehlo.add", "stablehlo.subtract", "arith.addf", "arith.subf")
PRODUCTS = ("stablehlo.multiply", "arith.mulf")
QUOTIENTS = ("stablehlo.divide", "arith.divf")
ARITHMETIC = (*SUMS, *PRODUCTS, *QUOTIENTS)
_FUSED = ("stablehlo.fma", "math.fma", "vector.fma")
# The program asks for these roundings, so they are part of its meaning and not errors.
CONVERSIONS: tuple[str, ...] = ("stablehlo.convert", "stablehlo.reduce_precision")
CONVERSIONS += ("arith.truncf", "arith.sitofp", "arith.uitofp")
BITCASTS = ("stablehlo.bitcast_convert", "arith.bitcast", "vector.bitcast")
# These take long formulas, which are as good as the function is well-conditioned. Near a root of
# the gamma functions, they are good only to within an absolute error.
_GAMMAS = ("chlo.lgamma", "chlo.digamma", "chlo.polygamma", "chlo.zeta")
SPECIAL_FUNCTIONS = (*_GAMMAS, "chlo.erf", "chlo.erfc", "chlo.erf_inv", "chlo.bessel_i1e")
_STEPS = ("floor", "ceil", "round", "sign")


def is_fractional(type: Type) -> bool:
    return type.element.kind in ("float", "complex")


@functools.cache
def float_limits(type: Type) -> Any:
    return limits_of(type.element.real.dtype)


def unit_of(type: Type) -> float:
    """The largest relative error of one rounding: half of the gap from 1 to the next float."""
    return float(float_limits(type).eps) / 2


def underflow_of(type: Type) -> float:
    """The gap between the smallest floats. Down there, an error is absolute and not relative."""
    return float(float_limits(type).smallest_subnormal)


def holds_all(type: Type, other: Type) -> bool:
    """Whether every float of the `other` type is also one of this type."""
    ours, theirs = float_limits(type), float_limits(other)
    return bool(ours.nmant >= theirs.nmant and ours.nexp >= theirs.nexp)


def narrows(op: Operation) -> bool:
    """Whether it is a conversion to floats that cannot hold every number that it may be given."""
    if op.name not in CONVERSIONS or not is_fractional(op.type):
        return False
    source = op.operands[0].type
    is_plain = is_fractional(source) and not op.name.endswith("reduce_precision")
    return not (is_plain and holds_all(op.type, source))


def function_of(op: Operation) -> str:
    """The op's name; or that of the plain op for which it stands, as a library call does."""
    if isinstance(op, Broadcasting):
        return op.plain
    return (isinstance(op, CustomCall) and op.chlo_function) or op.name


def made_by(op: Operation) -> Sequence[Value]:
    """Its results; or if it works on buffers, those that it writes."""
    return op.results or getattr(op, "outputs", ())


def arrays_made_by(op: Operation, operands: Sequence[Array], results: list[Array]) -> list[Array]:
    return results or [operands[op.operands.index(buffer)] for buffer in made_by(op)]


def is_exact_operand(op: Operation, position: int) -> bool:
    """A buffer for its results; or the order of a derivative, which must be a whole number."""
    is_order = position == 0 and function_of(op) == "chlo.polygamma"
    return is_order or op.operands[position] in made_by(op)


def rounds_floats(op: Operation) -> bool:
    return rounds(op) and any(is_fractional(value.type) for value in made_by(op))


def term_added_by(op: Operation) -> int | None:
    """If it updates a running value in a loop, the position of the operand that is the new term."""
    if op.name not in (*SUMS, *PRODUCTS) or not any(isinstance(x, For) for x in op.ancestors()):
        return None
    stored = {user.operands[1] for user in op.result.users if user.name.endswith(".store")}
    for position, x in enumerate(op.operands):
        is_carried = x.op is None and x.block is not None and isinstance(x.block.parent_op, For)
        if is_carried or (x.op and x.op.name.endswith(".load") and x.op.operands[0] in stored):
            return 1 - position
    return None


def is_pointwise(op: Operation) -> bool:
    return op.is_elementwise or isinstance(op, Broadcasting | CustomCall)


def decides(op: Operation) -> bool:
    """Whether the least change of a float can make its result jump, as in `x > 0` or `floor`."""
    if not (is_pointwise(op) and any(is_fractional(value.type) for value in op.operands)):
        return False
    is_step = op.name.partition(".")[2].startswith(_STEPS) or op.name == "math.trunc"
    leaves_floats = any(type.element.is_integer for type in op.result_types)
    return leaves_floats or (is_step and not rounds(op))


def has_corners(op: Operation) -> bool:
    """Whether an error may pass it in one direction and vanish in the other, as in `max(x, 0)`."""
    takes_floats = any(is_fractional(value.type) for value in op.operands)
    computes = is_pointwise(op) or terms(op) != 1 or "top" in op.name
    return narrows(op) or (takes_floats and computes and not rounds(op) and "neg" not in op.name)


def tests_equality(op: Operation) -> bool:
    """Whether it is `==` or `!=` on floats."""
    test = op.attributes.get("comparison_direction") or op.attributes.get("predicate", "")
    is_float = op.is_elementwise and decides(op) and op.operands[0].type.element.kind == "float"
    return is_float and test[-2:].lower() in ("eq", "ne")


def is_algorithm(op: Operation) -> bool:
    """An op of many steps, which it leaves open: an FFT, a solver or a batch norm."""
    return isinstance(op, BatchNorm) or op.name.endswith(("fft", "solve", "cholesky", "softmax"))


def has_many_formulas(op: Operation) -> bool:
    """Complex arithmetic, or an algorithm. The formulas differ on zeros and on infinities."""
    if is_algorithm(op):
        return True
    is_complex = any(value.type.element.kind == "complex" for value in (*op.operands, *op.results))
    return is_complex and rounds(op) and function_of(op) not in (*SUMS, *CONVERSIONS)


def is_left_to_a_library(op: Operation) -> bool:
    """Whether NumPy and a kernel may each have their own routine for it, or their own order."""
    is_fixed = function_of(op) in (*ARITHMETIC, *CONVERSIONS) or isinstance(op, LoopNest)
    if isinstance(op, Reduction):
        is_fixed = combiner_kind(op.body) is not None and not any(op.axes.values())
    return has_many_formulas(op) or (rounds(op) and not is_fixed)


def is_chained(op: Operation) -> bool:
    """Whether it is one of two matrix products in a row, which a pass may regroup."""
    neighbours = (*(value.op for value in op.operands), *(u for r in op.results for u in r.users))
    return isinstance(op, Contraction) and any(isinstance(n, Contraction) for n in neighbours)


def terms_of(op: Operation, operands: Sequence[Array]) -> int:
    """About how many numbers go into one element of the result."""
    if op.name.endswith(("solve", "cholesky")):
        return operands[0].shape[-1] ** 2
    return max(np.size(x) for x in operands) if terms(op) == DYNAMIC else terms(op)


class Errors(NamedTuple):
    """How far an honest implementation of an op may be off, as errors on its way in and out."""

    operands: float = 0  # These two are relative.
    results: float = 0
    absolute: float = 0


def errors_of(op: Operation, operands: Sequence[Array], type: Type) -> Errors:
    """For an op that rounds to `type`."""
    errors = _above_underflow(op, operands, type)
    return errors._replace(absolute=errors.absolute + underflow_of(type))


def _above_underflow(op: Operation, operands: Sequence[Array], type: Type) -> Errors:
    name, terms, unit = function_of(op), terms_of(op, operands), unit_of(type)
    inside = min(unit, unit_of(F32))  # A routine on narrow floats works in f32, and rounds once.
    if name in CONVERSIONS:
        return Errors()
    if name in SPECIAL_FUNCTIONS:
        return Errors(16 * inside, unit / 2 + 16 * inside, 16 * inside * (name in _GAMMAS))
    if terms > 1 and isinstance(op, Contraction) and op.accumulator.kind == "float":
        error = _of_many_terms(terms, min(unit, unit_of(op.accumulator)))
        return Errors(error.operands + unit * is_chained(op), error.results + unit / 2)
    if terms > 1:
        return _of_many_terms(terms, unit)
    if has_many_formulas(op):
        return Errors(unit, 4 * unit)
    if name in (*ARITHMETIC, *_FUSED) or not is_pointwise(op):
        # Once regrouped, a sum rounds at the size of its terms and not at that of its result.
        return Errors(unit / 2, unit / 2)
    return Errors(0, unit / 2 + 3 * inside)


def _of_many_terms(terms: int, unit: float) -> Errors:
    """Independent errors add up like a random walk, to the square root of their number.

    They may also all go one way, as in a sum of a million tenths. A run in f64 shows how far that
    has taken a narrower type. Nothing shows it for f64 itself, which so gets the worst case.
    """
    walk = max(1, math.sqrt(terms) / 2) * unit
    return Errors(max(walk, terms**1.5 / 8 * unit) if unit == unit_of(F64) else walk, walk)
