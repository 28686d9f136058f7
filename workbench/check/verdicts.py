"""Deciding whether a result is identical, differs by rounding, or is wrong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from workbench.check.precision import BlurredInterpreter, float_limits, is_fractional
from workbench.check.running import BoundedInterpreter, run_for_outputs
from workbench.check.survey import Survey, grain_of
from workbench.check.turns import lazy
from workbench.dialects.check import ulps_apart
from workbench.dialects.func import Function
from workbench.ir import Array, Error, counted, module_of, scalar_type_of
from workbench.limits import TooLarge, require_memory, within_limits

Verdict = Literal["identical", "rounding", "wrong"]

MARGIN = 6  # A result may be this many times further out than any of the blurred runs was.
BLURRED_RUNS = (2, 6, 16)  # More runs are made only while some element is still unexplained.
LATE_GAIN = 4  # The last runs blur harder, to be sure of finding a threshold that is near.
ELEMENTS_PER_STEP = 100  # Interpreting one op takes about as long as working on so many elements.
_JUDGING = "telling rounding from a fault"


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    detail: str = ""  # For `wrong`, the first wrong element. For `rounding`, the largest error.
    ulps: int = 0  # The largest distance between two finite floats, in units in the last place.
    wrong: Sequence[Array] = field(default=())  # Up to the first wrong result: its wrong elements.


class Reference:
    """What the input program gives on some inputs, and how far rounding could move that.

    `kind` says how the inputs were made up. For a user's own inputs it is empty.
    """

    def __init__(
        self,
        function: Function,
        inputs: Sequence[Array],
        vscale: int,
        kind: str = "",
        interpreter: BoundedInterpreter | None = None,
    ) -> None:
        self.function, self.inputs, self.vscale, self.kind = function, inputs, vscale, kind
        interpreter = interpreter or BoundedInterpreter(vscale)
        self.expected = run_for_outputs(interpreter, function, inputs)
        self.steps = interpreter.steps
        self.elements = sum(x.size for x in (*inputs, *self.expected))
        self.cost = self.steps + self.elements // ELEMENTS_PER_STEP
        self.max_trips = 1000 + 10 * self.steps + 2 * self.elements
        self._latest: tuple[object, Judgement] | None = None

    @lazy
    def promises_unique_indices(self) -> bool:
        return any(op.attributes.get("unique_indices") for op in module_of(self.function).walk())

    def judge(self, outputs: Sequence[Array]) -> Judgement:
        """Neighbouring stages often give the very same bits, which need not be judged again."""
        digest = [(x.dtype, x.shape, hash(x.tobytes())) for x in outputs]
        if self._latest is None or self._latest[0] != digest:
            with within_limits(_JUDGING, self.function.location):
                self._latest = digest, self._judge(outputs)
        return self._latest[1]

    def _judge(self, outputs: Sequence[Array]) -> Judgement:
        if len(outputs) != len(self.expected):
            return Judgement("wrong", f"it gives {len(outputs)} results, not {len(self.expected)}")
        rounded, masks = [], []
        for number, (actual, expected) in enumerate(zip(outputs, self.expected, strict=True)):
            name = f"result {number}" if len(outputs) > 1 else "the result"
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                kinds = (f"{x.dtype}{list(x.shape)}" for x in (actual, expected))
                return Judgement("wrong", f"{name} is {', not '.join(kinds)}")
            with np.errstate(all="ignore"):
                differs = ~same_bits(actual, expected)
                masks.append(
                    self._unexplained(number, actual, differs) if differs.any() else differs
                )
                if masks[-1].any():
                    return _wrong(name, actual, expected, masks)
                if differs.any() and _holds_floats(actual):
                    rounded.append(largest_ulps(actual[differs], expected[differs]))
        if not rounded:
            return Judgement("identical")
        if not max(rounded):
            return Judgement(
                "rounding",
                "differs only where the order of operations decides a sign or an overflow",
            )
        return Judgement(
            "rounding", f"differs by up to {counted(max(rounded), 'ULP')}", max(rounded)
        )

    def _unexplained(self, number: int, actual: Array, differs: Array) -> Array:
        # An integer is never `rounding`. But a made-up input on which it hangs by a rounding error,
        # as the argmax of two nearly equal sums does, is no evidence against a stage.
        if (not _holds_floats(actual) and not self.kind) or self._scatter is None:
            return differs
        return self._scatter.unexplained(number, actual, differs)

    @lazy
    def _scatter(self) -> _Scatter | None:
        survey = Survey(self.vscale, self.max_trips)
        exact = _wide_run(survey, self)
        return _Scatter(self, survey, exact) if exact is not None and survey.rounds else None


class RoughReference(Reference):
    """It makes no runs in wide precision: what is out by a hundredth is wrong, and nothing else."""

    def _unexplained(self, number: int, actual: Array, differs: Array) -> Array:
        if not _holds_floats(actual):
            return differs
        expected = in_f64(self.expected[number])
        return ~np.isclose(in_f64(actual), expected, rtol=0.01, atol=0, equal_nan=True)


class _Scatter:
    """The exact results, and how far the blurred runs so far have been from them."""

    def __init__(self, reference: Reference, survey: Survey, exact: list[Array]) -> None:
        self.reference, self.survey, self.exact, self.runs = reference, survey, exact, 0
        self.spread = [np.zeros(exact.shape) for exact in self.exact]

    def unexplained(self, number: int, actual: Array, differs: Array) -> Array:
        survey, exact, spread = self.survey, self.exact[number], self.spread[number]
        expected, element = self.reference.expected[number], scalar_type_of(actual.dtype)
        require_memory(actual.shape, 3 * exact.itemsize)
        if exact.shape != actual.shape or element is None:  # The shape itself depends on rounding.
            return differs
        if not is_fractional(element):
            if survey.is_exact:
                return differs
            self._blur_until(BLURRED_RUNS[-1])
            return np.asarray(differs & (spread == 0) & (exact == expected))

        got, wanted, rounded = in_f64(actual), in_f64(expected), exact.astype(actual.dtype)
        error = np.abs(got - exact)
        if survey.is_exact and (beyond := differs & ~(error < grain_of(element) / 2)).any():
            return np.asarray(beyond)
        # Where the input program has overflowed on its way, it is no yardstick. Elsewhere it rounds
        # too, and no stage need be more accurate than that.
        overflowed = ~(np.isfinite(wanted) & np.isfinite(exact)) & ~same_bits(expected, rounded)
        differs = differs & ~overflowed & ~same_bits(actual, rounded)
        own_error = np.nan_to_num(np.abs(wanted - exact), nan=0, posinf=0)
        for runs in BLURRED_RUNS:
            if not differs.any():
                break
            self._blur_until(runs)
            allowed = MARGIN * spread + 2 * own_error
            explained = ((error <= allowed) & (allowed > 0)) | np.isinf(spread)
            largest = float(float_limits(element).max)
            same_sign = np.sign(got.real) == np.sign(exact.real)
            at_the_top = np.isfinite(exact) & (np.abs(exact) + allowed > largest)
            explained |= at_the_top & np.isinf(got) & same_sign
            if element.kind == "complex" or survey.has_free_zeros:
                explained |= got == wanted
            if element.kind == "complex":  # With one part not finite, it has no size to go by.
                explained |= ~np.isfinite(exact) & ~np.isfinite(got)
            differs = differs & ~explained
            # Two blurred runs may both have been lucky, but not by this much.
            hopeless = differs & (error > allowed * 1000 * actual.size**0.5) & np.isfinite(error)
            hopeless |= differs & ~np.isfinite(got) & (spread < np.abs(exact) / 1000)
            if hopeless.any() and not (survey.jumps or survey.risks):
                return np.asarray(hopeless)
        return np.asarray(differs)

    def _blur_until(self, runs: int) -> None:
        reference = self.reference
        for seed in range(self.runs, runs):
            gain = LATE_GAIN if seed >= BLURRED_RUNS[-2] else 1
            risks, snaps = self.survey.risks, seed == BLURRED_RUNS[-1] - 1
            run = BlurredInterpreter(
                reference.vscale, reference.max_trips, seed, gain, risks, snaps
            )
            if (blurred := _wide_run(run, reference)) is None:
                continue
            for spread, exact, value in zip(self.spread, self.exact, blurred, strict=True):
                if value.shape == exact.shape:
                    np.maximum(spread, _distance(value, exact) / gain, out=spread)
        self.runs = max(self.runs, runs)


def _wide_run(run: BoundedInterpreter, reference: Reference) -> list[Array] | None:
    try:
        return run_for_outputs(run, reference.function, reference.inputs)
    except TooLarge as problem:  # To go on without the run would make all rounding `wrong`.
        cause = f"{_JUDGING} takes runs in wider precision, where {problem.cause}"
        raise TooLarge(f"{cause}; check smaller inputs", problem.location) from None
    except Error:  # In wide precision, a program may fail its own checks.
        return None


def _distance(x: Array, y: Array) -> Array:
    """From a NaN or an infinity to anything else, it is infinite."""
    if x.dtype.kind not in "fc":
        return np.asarray(x != y, np.float64)
    distance = np.nan_to_num(np.abs(x - y).astype(np.float64), nan=np.inf, posinf=np.inf)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, distance)


def _wrong(name: str, actual: Array, expected: Array, masks: Sequence[Array]) -> Judgement:
    """It names an element that is plainly wrong, if there is one, before the sign of a zero."""
    plain = masks[-1] & (actual != expected)
    where = np.unravel_index(np.argmax(plain if plain.any() else masks[-1]), actual.shape)
    place = f" at {[int(i) for i in where]}" if where else ""
    ulps = largest_ulps(actual[where], expected[where]) if _holds_floats(actual) else 0
    distance = f" ({counted(ulps, 'ULP')} away)" if 0 < ulps < 100_000 else ""
    detail = f"{name}{place} is {actual[where]!s}, not {expected[where]!s}{distance}"
    return Judgement("wrong", detail, ulps, masks)


def _holds_floats(array: Array) -> bool:
    element = scalar_type_of(array.dtype)
    return element is not None and is_fractional(element)


def in_f64(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def largest_ulps(x: Array, y: Array) -> int:
    """How many floats lie between x and y at most, where both are finite."""
    x, y = np.atleast_1d(x, y)
    if x.dtype.kind == "c":
        return max(largest_ulps(x.real, y.real), largest_ulps(x.imag, y.imag))
    return int(ulps_apart(x, y)[np.isfinite(x) & np.isfinite(y)].max(initial=0))


def same_bits(x: Array, y: Array) -> Array:
    """Equality in which -0.0 is not 0.0, and every NaN is the same."""
    if x.dtype.kind == "c":
        return same_bits(x.real, y.real) & same_bits(x.imag, y.imag)
    if not _holds_floats(x):
        return np.asarray(x == y)
    if x.dtype.kind != "f" or x.dtype != y.dtype:
        x, y = in_f64(x), in_f64(y)
    return np.asarray(((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y)))
