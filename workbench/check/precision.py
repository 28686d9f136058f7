"""Interpreters that bend a program's arithmetic, to learn what its rounding can do to its results.

A wide run takes nearly all rounding away. A blurred run puts a random error of about one rounding
into each op. A spoilt run puts nonsense into chosen elements, to see which results they reach.
"""

import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.check.distances import hashed, in_f64
from workbench.check.inexact import rounds
from workbench.check.numbers import literal_of
from workbench.check.rounding import (
    BITCASTS,
    CONVERSIONS,
    Errors,
    arrays_made_by,
    decides,
    errors_of,
    float_limits,
    has_many_formulas,
    is_exact_operand,
    is_fractional,
    is_pointwise,
    made_by,
    narrows,
    rounds_floats,
    tests_equality,
    underflow_of,
    unit_of,
)
from workbench.check.running import BoundedInterpreter, Limits
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.reduction import Reduction
from workbench.interpreter import Interpreter
from workbench.ir import F64, Array, Operation, Type, Value, cast
from workbench.limits import require_memory, within_limits

GAIN = 4  # A blurred run's errors are up to so many times the true ones, so that few runs will do.
BLURRED_RUNS, SNAPPING_RUNS, SPOILT_RUNS = 24, 4, 9

Marks = Callable[[Operation, Value, Array], Array | None]
"""From an op, one of its results and what that holds, to a mask of its elements; or None."""


class WideInterpreter(BoundedInterpreter):
    """Holds every float in f64, which is the same on every machine. Only a conversion rounds."""

    ignored: Collection[Operation] = ()  # Conversions that do not round either.

    def dtype(self, type: Type) -> np.dtype[Any]:
        if not is_fractional(type):
            return type.dtype
        return np.dtype(np.complex128 if type.element.kind == "complex" else np.float64)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if isinstance(op, Reduction) and combiner_kind(op.body):  # The combiner needs no watching.
            self.steps += 1
            return _Unwatched(self).execute(op, operands)
        if op.name.startswith("check."):  # It expects the values of the program's own precision.
            return []
        if narrows(op) and op not in self.ignored:
            # By way of its own type, or a tie there would be decided by digits that it never has.
            source = cast(operands[0], op.operands[0].type.dtype).astype(operands[0].dtype)
            return [in_f64(cast(super().execute(op, [source])[0], op.type.dtype))]
        return super().execute(op, operands)


def _changed(
    op: Operation,
    operands: Sequence[Array],
    results: list[Array],
    change: Callable[[Value, Array], Array],
) -> list[Array]:
    """The results, with the change. An op on buffers has none, and its buffers are changed."""
    if results or not rounds(op):
        return list(map(change, op.results, results))
    for value, buffer in zip(made_by(op), arrays_made_by(op, operands, []), strict=True):
        buffer[...] = change(value, buffer)
    return []


class _Unwatched(Interpreter):
    def __init__(self, wide: WideInterpreter) -> None:
        super().__init__(wide.vscale)
        self._wide, self._values = wide, wide._values

    def dtype(self, type: Type) -> np.dtype[Any]:
        return self._wide.dtype(type)


class BlurredInterpreter(WideInterpreter):
    """Gives each op that rounds a random error. Each `seed` gives others.

    With `decisions`, which are those of a wide run, no comparison or `floor` may jump: each gives
    what it gave there. Then the results move smoothly with the errors.
    """

    overflows = True  # Whether an error can take a number beyond its type, and so to infinity.

    def __init__(self, limits: Limits, seed: int, decisions: Iterable[Array] | None = None) -> None:
        super().__init__(*limits)
        self.seed, self._rng = seed, np.random.default_rng(seed)
        self._decisions = None if decisions is None else iter(decisions)
        self._has_rounded = False  # Until then there is no error, and nothing can jump.
        self._salts: dict[object, np.uint64] = {}

    def errors(self, op: Operation, operands: Sequence[Array], type: Type) -> Errors:
        return errors_of(op, operands, type)

    def is_blurred(self, op: Operation) -> bool:
        return rounds_floats(op)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if self._decisions is not None and self._has_rounded and decides(op):
            decision = next(self._decisions, None)
            results = super().execute(op, operands)
            fits = decision is not None and decision.shape == results[0].shape
            return [decision] if fits else results
        if not self.is_blurred(op):
            return super().execute(op, operands)
        self._has_rounded = True
        type = next(v.type for v in (*op.results, *op.operands) if is_fractional(v.type))
        errors = self.errors(op, operands, type)
        operands = [
            x if is_exact_operand(op, n) else self.blurred(op, (op, n), x, errors.operands)
            for n, x in enumerate(operands)
        ]
        results = super().execute(op, operands)
        return _changed(op, operands, results, lambda v, x: self.finished(op, v, x, errors))

    def finished(self, op: Operation, value: Value, array: Array, errors: Errors) -> Array:
        if not is_fractional(value.type) or not errors.results:
            return array
        array = self.blurred(op, value, array, errors.results, errors.absolute)
        if self.overflows and array.dtype.kind == "f":
            is_too_large = np.abs(array) > float(float_limits(value.type).max)
            array = np.where(is_too_large, array * np.inf, array)
        if has_many_formulas(op):
            array = self._with_any_sign(array, lambda part: part == 0)
        return self._with_any_sign(array, np.isnan)

    def blurred(
        self, op: Operation, place: object, array: Array, relative: float, absolute: float = 0
    ) -> Array:
        """Zeros, infinities and NaNs are exact. A complex number's error is in both its parts."""
        if not relative or array.dtype.kind not in "fc":
            return array
        with within_limits("an array with its rounding errors"):
            require_memory(array.shape, 2 * array.itemsize)
        noise: Any = self._noise(op, place, array.real)
        if array.dtype.kind == "c":
            noise = noise + 1j * self._noise(op, (place, "imaginary"), array.imag)
        error = (np.abs(array) * relative + absolute) * GAIN * noise
        return np.where(np.isfinite(array) & (array != 0), array + error, array)

    def _noise(self, op: Operation, place: object, array: Array) -> Array:
        """Numbers of either sign, and of sizes from 1/2 to 1.

        An elementwise op gives equal results for equal operands, however it is implemented. So
        there the noise is a hash of each number's bits, and a tie stays a tie.
        """
        if is_pointwise(op):
            if place not in self._salts:
                self._salts[place] = self._rng.integers(2**64, dtype=np.uint64)
            uniform: Any = hashed(array, self._salts[place]) / 2.0**64 - 0.5
        else:
            uniform = self._rng.random(array.shape) - 0.5
        return np.asarray(uniform + np.copysign(0.5, uniform))

    def _with_any_sign(self, array: Array, is_free: Callable[[Array], Array]) -> Array:
        """In two of the runs all such signs are alike, which chance would hardly give."""
        if array.dtype.kind == "c":
            array = np.array(array)
            array.real, array.imag = (
                self._with_any_sign(part, is_free) for part in (array.real, array.imag)
            )
            return array
        if not (free := is_free(array)).any():
            return array
        signs = {2: -1, 3: 1}.get(self.seed) or self._rng.random(array.shape) - 0.5
        return np.where(free, np.copysign(array, signs), array)


class TippingInterpreter(BlurredInterpreter):
    """Lets decisions jump. And a number that an error takes across zero stops on it.

    Random errors would step over that point, but a real one may well land there. `sides` are the
    signs that a wide run found: of sums that cancel, and of `x - y` for each `x == y`.
    """

    def __init__(self, limits: Limits, seed: int, sides: Mapping[Operation, Array]) -> None:
        super().__init__(limits, seed)
        self._sides = sides

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)
        if (side := self._sides.get(op)) is None or side.shape != results[0].shape:
            return results
        if tests_equality(op):
            has_crossed = side * np.sign(operands[0] - operands[1]) < 0
            return [np.asarray(results[0] ^ has_crossed)]
        has_crossed = (side * np.sign(results[0]) < 0) & (self._rng.random() < 0.7)
        return [np.where(has_crossed, 0.0, results[0])]


class SnappingInterpreter(BlurredInterpreter):
    """Rounds each result to a few bits fewer than its type has, and adds no random error.

    A number beside a pole, as `tan` and `lgamma` have, lands on it. Random errors would miss that.
    """

    def errors(self, op: Operation, operands: Sequence[Array], type: Type) -> Errors:
        return Errors()

    def finished(self, op: Operation, value: Value, array: Array, errors: Errors) -> Array:
        if value.type.element.kind != "float" or op.name in CONVERSIONS:
            return array
        fraction, exponent = np.frexp(in_f64(cast(array, value.type.dtype)))
        bits = max(1, float_limits(value.type).nmant + 1 - 2 * self.seed)
        return np.asarray(np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits))


class FaintlyBlurredInterpreter(TippingInterpreter):
    """Has just the errors by which two wide runs of one function can differ.

    Every op rounds, but only in f64. What was rounded to a narrow type before the run keeps that
    error: the `constants`, such as the 0.333 that stands for a third, and whatever a pass could
    compute from constants. So do the `conversions`, where the least error may tip a rounding.
    """

    overflows = False

    def __init__(
        self,
        limits: Limits,
        seed: int,
        sides: Mapping[Operation, Array],
        constants: Array,
        conversions: Collection[Operation],
    ) -> None:
        super().__init__(limits, seed, sides)
        self._constants, self._conversions = constants, conversions
        self._is_known = functools.cache(self._is_known_beforehand)

    def is_blurred(self, op: Operation) -> bool:
        holds_floats = any(is_fractional(value.type) for value in (*op.operands, *op.results))
        return holds_floats and (rounds(op) or literal_of(op) is not None or op.name in BITCASTS)

    def errors(self, op: Operation, operands: Sequence[Array], type: Type) -> Errors:
        if op in self._conversions or op.name in BITCASTS:
            return Errors(unit_of(type), unit_of(type) / 2 * narrows(op), underflow_of(type))
        if literal_of(op) is not None:
            return Errors(0, unit_of(type) / 2, underflow_of(type))
        return errors_of(op, operands, type if self._is_known(op) else F64)

    def finished(self, op: Operation, value: Value, array: Array, errors: Errors) -> Array:
        blurred = super().finished(op, value, array, errors)
        if literal_of(op) is not None:
            return np.where(np.isin(array, self._constants), blurred, array)
        return blurred

    def _is_known_beforehand(self, op: Operation) -> bool:
        if op.regions or not op.operands:
            return op.is_constant
        return all(x.op and self._is_known(x.op) for x in op.operands)


class SpoilingInterpreter(BoundedInterpreter):
    """Puts nonsense into the marked elements. Each `seed` has its own kind of nonsense.

    A result that is the same in all these runs does not depend on those elements.
    """

    def __init__(self, limits: Limits, seed: int, marks: Marks) -> None:
        super().__init__(*limits)
        self._seed, self._marks = seed, marks
        self._rng = np.random.default_rng(0)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if op.name.startswith("check."):
            return []
        results = super().execute(op, operands)
        if self._seed == 1 and decides(op) and op.type.element.kind == "bool":
            # A comparison with a NaN gives one answer. This run gives the other.
            with_nan = [np.isnan(x) for x in operands if x.shape in ((), results[0].shape)]
            return [np.asarray(functools.reduce(np.logical_or, with_nan, False) ^ results[0])]
        return _changed(op, operands, results, functools.partial(self._spoilt, op))

    def _spoilt(self, op: Operation, value: Value, array: Array) -> Array:
        marked = self._marks(op, value, array) if is_fractional(value.type) else None
        if marked is None:
            return array
        wild = 100 * self._rng.standard_normal(array.shape)
        varied = (wild, -wild, wild * math.inf, -wild * math.inf)
        nonsense: Any = (math.nan, -math.nan, math.inf, -math.inf, 0.0, *varied)[self._seed]
        spoilt = np.array(np.broadcast_to(nonsense, array.shape)).astype(array.dtype)
        if array.dtype.kind == "c":
            spoilt.imag = nonsense
        return np.where(marked if marked.shape == array.shape else True, spoilt, array)
