"""Is a stage the same function as the input program? Run both in f64, and compare tightly.

In its own type, a long sum of bf16 may be off by most of its value, so that any result could pass
for rounding. In f64, regrouping moves almost nothing, and a single missing term stands out.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.check.distances import distance, holds_floats, in_f64
from workbench.check.numbers import literal_of
from workbench.check.precision import BLURRED_RUNS, FaintlyBlurredInterpreter, WideInterpreter
from workbench.check.rounding import holds_all, is_fractional, narrows, unit_of
from workbench.check.running import Call
from workbench.check.scatter import Scatter, outputs_of, seeded
from workbench.check.turns import lazy
from workbench.dialects.func import Function
from workbench.ir import Array, Operation, Type, module_of, scalar_type_of, splat_of


class WideStage:
    """A stage on the inputs of one trial. Nothing is run until it is asked for."""

    def __init__(
        self, stage: Call, program: Call, exact: Sequence[Array], sides: Mapping[Operation, Array]
    ) -> None:
        self._stage, self._program, self._exact, self._sides = stage, program, exact, sides
        self._requested = set(filter(narrows, module_of(program.function).walk()))
        requested = {op.type.element for op in self._requested}
        self._types = {t for op in module_of(program.function).walk() for t in _floats_of(op)}
        # A pass writes out the roundings that an op had inside, as when it sums bf16 in f32. These
        # must go, like the op's own. One to a type narrower than the program has is a fault.
        self._mirrored: set[Operation] = set()
        self._written_out: set[Operation] = set()
        for op in filter(narrows, module_of(stage.function).walk()):
            if op.type.element in requested or not is_fractional(op.operands[0].type):
                self._mirrored.add(op)
            elif any(holds_all(op.type, type) for type in self._types):
                self._written_out.add(op)

    def _of_stage(self, run: WideInterpreter) -> WideInterpreter:
        run.ignored = self._written_out
        return run

    @lazy
    def outputs(self) -> list[Array] | None:
        outputs = outputs_of(self._of_stage(WideInterpreter(*self._stage.limits)), self._stage)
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
        """A pass that has made new constants has rounded them, and may have used up old ones.

        One that it has used up may also have vanished in another: in bf16, 1024 + 2 is 1024.
        """
        ours, theirs = _constants(self._program.function), _constants(self._stage.function)
        new, old = np.setdiff1d(theirs, ours), np.setdiff1d(ours, theirs)
        if len(old) and not len(new):
            gap = 2 * max(map(unit_of, self._types))
            is_nearly_one = np.abs(np.abs(old) - 1).min() <= gap
            old = np.union1d(old, ours[is_nearly_one | (np.abs(old).min() <= gap * np.abs(ours))])

        def scatter(call: Call, centre: Sequence[Array], *rounded: Any) -> Scatter:
            def run(seed: int) -> WideInterpreter:
                return self._of_stage(
                    FaintlyBlurredInterpreter(call.limits, seed, self._sides, *rounded)
                )

            return Scatter(call, centre, seeded(run, BLURRED_RUNS), if_failed=np.inf)

        return [
            scatter(self._program, self._exact, old, self._requested),
            scatter(self._stage, self.outputs or (), new, self._mirrored),
        ]


def _floats_of(op: Operation) -> Iterator[Type]:
    return (v.type.element for v in (*op.operands, *op.results) if is_fractional(v.type))


def _constants(function: Function) -> Array:
    """Those that may have been rounded: all floats but 0, 1, -1, the infinities and NaN."""
    literals = map(literal_of, module_of(function).walk())
    arrays = [x for x in literals if x is not None and holds_floats(x)]
    parts = [in_f64(np.ravel(x if splat_of(x) is None else splat_of(x))) for x in arrays]
    numbers = np.unique(np.concatenate([np.zeros(0), *parts]))
    return np.asarray(numbers[np.isfinite(numbers) & ~np.isin(numbers, (0, 1, -1))])
