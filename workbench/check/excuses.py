"""Which differences from the input program's results its own rounding can explain.

There are three excuses: rounding errors, a threshold that they tip, and an overflow that depends on
the order. Each belongs to just the elements that it reaches.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.check.distances import distance, holds_floats, in_f64, same_bits
from workbench.check.precision import (
    BLURRED_RUNS,
    SNAPPING_RUNS,
    BlurredInterpreter,
    SnappingInterpreter,
    TippingInterpreter,
)
from workbench.check.rounding import has_corners
from workbench.check.running import Call
from workbench.check.scatter import MARGIN, Scatter, outputs_of, reach_of, seeded
from workbench.check.survey import Survey, grain_of, is_whole
from workbench.ir import Array, module_of, scalar_type_of
from workbench.limits import require_memory


class Sorted(NamedTuple):
    """Masks of the elements of one result. Any other that differs does so by rounding errors."""

    wrong: Array
    tipped: Array  # A rounding error may tip a comparison, and then the result jumps.
    out_of_range: Array  # Another order may overflow, or may keep from it.


class Excuses:
    def __init__(self, call: Call, expected: Sequence[Array]) -> None:
        self._expected, self._survey = expected, Survey(call.limits)
        survey, limits = self._survey, call.limits
        self.exact = outputs_of(survey, call)  # What the program gives in f64.
        self.sides = survey.sides
        self._inexact = reach_of(survey.inexact, call, expected)
        self._out_of_range = reach_of(survey.out_of_range, call, expected)
        self.beyond_f64 = reach_of(survey.beyond_f64, call, expected)
        steady = seeded(lambda n: BlurredInterpreter(limits, n, survey.decisions), BLURRED_RUNS)
        is_smooth = not (survey.sides or any(map(has_corners, module_of(call.function).walk())))
        self._steady = Scatter(call, self.exact or (), steady, is_smooth=is_smooth)
        may_tip = bool(survey.decisions) or not is_smooth
        tipping = itertools.chain(
            seeded(lambda n: TippingInterpreter(limits, n, survey.sides), BLURRED_RUNS * may_tip),
            seeded(lambda n: SnappingInterpreter(limits, n), SNAPPING_RUNS),
        )
        self._tipping = Scatter(call, self.exact or (), tipping)

    def sort(self, number: int, actual: Array, differs: Array) -> Sorted:
        """Sort the elements in which `actual` differs from the input program's result."""
        expected, nowhere = self._expected[number], np.zeros(differs.shape, bool)
        if not self._survey.rounds:
            return Sorted(differs, nowhere, nowhere)
        require_memory(actual.shape, 32)
        if self.exact is None or self.exact[number].shape != actual.shape:
            # Rounding decides whether the program runs at all, or what shape it gives.
            return Sorted(nowhere, differs, nowhere)
        exact, gaps = self.exact[number], distance(actual, expected)

        # Where all that reaches an element is exact, it may at most be off in its last digits.
        glaring = differs & _is_a_whole_step(gaps, expected) & same_bits(expected, exact)
        glaring &= self._survey.is_ever_exact
        if (wrong := glaring & ~self._inexact.reaches(number, glaring)).any():
            return Sorted(wrong, nowhere, nowhere)

        out_of_range = self._out_of_range.reaches(number, differs)
        left = differs & ~out_of_range
        if holds_floats(actual):
            left = left & ~self._steady.covers(number, gaps, left)
        # Errors that all go one way can take the input program far off. A stage may be as far.
        spread, own_error = self._steady.spreads[number], distance(expected, exact)
        is_no_worse = distance(actual, exact) <= MARGIN * spread + 2 * own_error
        drifted = left & is_no_worse & (spread > 0) & np.isfinite(own_error)
        tipped = self._tipping.covers(number, gaps, left & ~drifted)
        if self._survey.is_ever_exact:  # The blurred runs also tip ties that are real.
            tipped = self._inexact.reaches(number, tipped)
        is_exact = left & ~drifted & ~tipped & same_bits(actual, exact.astype(actual.dtype))
        tipped = tipped | self._inexact.reaches(number, is_exact)
        return Sorted(left & ~drifted & ~tipped, tipped, out_of_range)


def _is_a_whole_step(gaps: Array, expected: Array) -> Array:
    element = scalar_type_of(expected.dtype)
    if element is None or not holds_floats(expected):
        return gaps > 0
    return np.asarray((gaps >= 0.75 * grain_of(element)) & is_whole(in_f64(expected), element))
