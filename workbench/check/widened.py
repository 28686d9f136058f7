"""Is a stage the same function as the input program? Run both in f64, and compare tightly.

In its own type, a long sum of bf16 may be off by most of its value, so that any result could pass
for rounding. In f64, regrouping moves almost nothing, and a single missing term stands out.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.check.distances import distance, holds_floats, in_f64
from workbench.check.precision import BLURRED_RUNS, FaintlyBlurredInterpreter, WideInterpreter
from workbench.check.rounding import is_fractional, unit_of
from workbench.check.running import Call
from workbench.check.scatter import Scatter, outputs_of, seeded
from workbench.check.turns import lazy
from workbench.dialects.func import Function
from workbench.ir import Array, module_of, scalar_type_of, splat_of


class WideStage:
    """A stage on the inputs of one trial. Nothing is run until it is asked for."""

    def __init__(self, stage: Call, program: Call, exact: Sequence[Array]) -> None:
        self._stage, self._program, self._exact = stage, program, exact

    @lazy
    def outputs(self) -> list[Array] | None:
        outputs = outputs_of(WideInterpreter(*self._stage.limits), self._stage)
        fits = outputs and [x.shape for x in outputs] == [x.shape for x in self._exact]
        return outputs if fits else None

    def differs(self, number: int, actual: Array, asked: Array) -> Array:
        """Those of the `asked` elements on which the two are other functions."""
        if self.outputs is None:
            return np.zeros(asked.shape, bool)
        wide, exact = self.outputs[number], self._exact[number]
        gaps = distance(wide, exact)
        left = asked & (gaps > 0)
        if holds_floats(actual) and (element := scalar_type_of(actual.dtype)):
            left &= gaps > np.abs(exact) * unit_of(element)  # Less would be lost in the result.
            left &= np.isfinite(actual)
        # A stage may count on its rounding, as `(x + 2²³) - 2²³` does. Then its wide run says
        # nothing about it, and its real result shows no such gap.
        left &= distance(actual, exact) >= gaps / 4
        for scatter in self._scatters if left.any() else ():
            left = left & ~scatter.covers(number, gaps, left)
        return np.asarray(left)

    @lazy
    def _scatters(self) -> list[Scatter]:
        """A pass that has made new constants has rounded them, and may have used up old ones."""
        ours, theirs = _constants(self._program.function), _constants(self._stage.function)
        new = np.setdiff1d(theirs, ours)
        has_changed = len(new) or len(np.setdiff1d(ours, theirs))

        def scatter(call: Call, centre: Sequence[Array], constants: Array) -> Scatter:
            runs = seeded(
                lambda seed: FaintlyBlurredInterpreter(call.limits, seed, constants), BLURRED_RUNS
            )
            return Scatter(call, centre, runs, if_failed=np.inf)

        return [
            scatter(self._program, self._exact, ours if has_changed else new),
            scatter(self._stage, self.outputs or (), new),
        ]


def _constants(function: Function) -> Array:
    """Those that may have been rounded: all floats but the zeros, the infinities and NaN."""
    arrays = [
        op.attributes["value"]
        for op in module_of(function).walk()
        if op.is_constant and is_fractional(op.type)
    ]
    parts = [in_f64(np.ravel(x if splat_of(x) is None else splat_of(x))) for x in arrays]
    numbers = np.unique(np.concatenate([np.zeros(0), *parts]))
    return np.asarray(numbers[np.isfinite(numbers) & (numbers != 0)])
