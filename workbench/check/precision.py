"""Running a program in wider precision, to learn how much of its result is rounding.

One run gives nearly exact values. Further runs add an error of about one rounding to each op that
rounds. How far those runs scatter is how far any honest implementation may stray. Unlike a fixed
tolerance, this is large where a sum cancels, and tiny where a result is tiny.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench.check.running import BoundedInterpreter
from workbench.dialects.combining import combiner_kind
from workbench.dialects.reduction import Reduction
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.interpreter import Interpreter
from workbench.ir import DYNAMIC, Array, Operation, ScalarType, Type, Value, limits_of
from workbench.limits import require_memory, within_limits

# A sum may be regrouped, and then rounds at the size of its terms and not of its result.
SUMS = ("stablehlo.add", "stablehlo.subtract", "arith.addf", "arith.subf")
CONVERSIONS = ("stablehlo.convert", "arith.truncf", "arith.sitofp", "arith.uitofp")
# These take long formulas, which are as good as the function is well-conditioned. Near a root of
# the gamma functions, they are good only to within an absolute error.
_GAMMAS = ("chlo.lgamma", "chlo.digamma", "chlo.polygamma", "chlo.zeta")
SPECIAL_FUNCTIONS = (*_GAMMAS, "chlo.erf", "chlo.erfc", "chlo.erf_inv", "chlo.bessel_i1e")
_OUT_OF_RANGE = (math.nan, math.inf, 0.0, -math.inf)
_NAN_SIGNS = {2: -1, 3: 1}  # In these runs all NaNs have one sign, which chance would hardly give.


def is_fractional(type: Type) -> bool:
    return type.element.kind in ("float", "complex")


@functools.cache
def float_limits(type: Type) -> Any:
    return limits_of(type.element.real.dtype)


def function_of(op: Operation) -> str:
    """The op's name; or for a call of JAX's library, that of the op that does the same."""
    return (isinstance(op, CustomCall) and op.chlo_function) or op.name


def terms_of(op: Operation, operands: Sequence[Array]) -> int:
    if function_of(op) in SPECIAL_FUNCTIONS:
        return 64
    return max(np.size(x) for x in operands) if op.terms == DYNAMIC else op.terms


class WideInterpreter(BoundedInterpreter):
    """Holds floats in f64, and f64 in `long double`. Only a conversion still rounds."""

    def dtype(self, type: Type) -> np.dtype[Any]:
        if not is_fractional(type):
            return type.dtype
        real = np.longdouble if type.element.real.bits == 64 else np.float64
        return np.result_type(real, np.complex64 if type.element.kind == "complex" else real)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        try:
            results = self._execute(op, operands)
        except TypeError:  # Some library routines stop at f64.
            narrower = {"g": np.float64, "G": np.complex128}
            results = self._execute(
                op, [x.astype(narrower.get(x.dtype.char, x.dtype)) for x in operands]
            )
        if op.name in CONVERSIONS:  # The program asks for this rounding: it is not an error.
            return [results[0].astype(op.type.dtype).astype(results[0].dtype)]
        return results

    def _execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if isinstance(op, Reduction) and combiner_kind(op.body):  # The combiner needs no watching.
            self.steps += 1
            plain = _Unwatched(self)
            return plain.execute(op, operands)
        return super().execute(op, operands)


class _Unwatched(Interpreter):
    def __init__(self, wide: WideInterpreter) -> None:
        super().__init__(wide.vscale)
        self._wide, self._values = wide, wide._values

    def dtype(self, type: Type) -> np.dtype[Any]:
        return self._wide.dtype(type)


class BlurredInterpreter(WideInterpreter):
    """Adds `gain` times a random rounding error to each op that rounds.

    `risks` are the elements that could leave the range of their type if they were computed in
    another order. Each gets one of the values that it might then have. With `snaps`, an error takes
    a number to the whole one beside it if it can: that is where poles are, and chance misses them.
    """

    def __init__(
        self,
        vscale: int,
        max_trips: int,
        seed: int,
        gain: float,
        risks: Mapping[Value, Array],
        snaps: bool = False,
    ) -> None:
        super().__init__(vscale, max_trips=max_trips)
        self._rng, self._gain, self._risks = np.random.default_rng(seed), gain, risks
        self._snaps = snaps
        self._out_of_range = _OUT_OF_RANGE[seed % len(_OUT_OF_RANGE)]
        self._nan_sign = _NAN_SIGNS.get(seed)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if not op.rounds or (op.name in CONVERSIONS and _is_unrounded(operands[0], op.operands[0])):
            return super().execute(op, operands)
        terms = terms_of(op, operands)
        scale = max(1, math.sqrt(terms) / 2)  # Independent errors add up like a random walk.
        if op.results and (terms > 1 or op.name in SUMS):
            pairs = zip(operands, op.operands, strict=True)
            operands = [self._blur(x, v.type.element, scale) for x, v in pairs]
        results = super().execute(op, operands)
        if function_of(op) in _GAMMAS:
            results = [
                results[0] + self._blur(np.ones_like(results[0]), op.type.element, scale) - 1
            ]
        pairs = zip(results, op.results, strict=True)
        return [self._spoil(self._blur(x, v.type.element, scale), v) for x, v in pairs]

    def _blur(self, array: Array, element: ScalarType, scale: float) -> Array:
        if not is_fractional(element):
            return array
        with within_limits("an array with its rounding errors"):
            require_memory(array.shape, 2 * array.itemsize)
        limits = float_limits(element)
        size = np.abs(array) * (scale * float(limits.eps)) + float(limits.smallest_subnormal)
        noise: Any = self._rng.uniform(-self._gain, self._gain, array.shape)
        if element.kind == "complex":
            noise = noise + 1j * self._rng.uniform(-self._gain, self._gain, array.shape)
        blurred = np.where(np.isfinite(array) & (array != 0), array + size * noise, array)
        if self._snaps:
            whole = np.round(array)
            blurred = np.where(np.abs(array - whole) <= size, whole, blurred)
        if element.kind == "float" and np.isnan(array).any():  # A computed NaN may have any sign.
            return np.where(np.isnan(array), np.copysign(array, self._nan_sign or noise), blurred)
        return blurred

    def _spoil(self, array: Array, value: Value) -> Array:
        risk = self._risks.get(value)
        if risk is None:
            return array
        part = self._out_of_range
        spoilt = complex(part, part) if array.dtype.kind == "c" else part
        return np.where(risk if risk.shape == array.shape else True, spoilt, array)


def _is_unrounded(array: Array, value: Value) -> bool:
    """Whether no rounding error has come into it, so that every stage converts the same number."""
    narrow = array.astype(value.type.dtype).astype(array.dtype)
    return bool(((narrow == array) | (array != array)).all())
