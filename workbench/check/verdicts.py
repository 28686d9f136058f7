"""Deciding whether a result is identical, differs by rounding, or is wrong; or that none is sure.

An element that differs from the input program's is asked two things. Could rounding have moved it
so far? `excuses` answers that. And if that is far: is it the same function? `widened` answers that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from workbench.check.assumptions import ANYTHING, Assumption
from workbench.check.distances import distance, holds_floats, in_f64, largest_ulps, same_bits
from workbench.check.excuses import Excuses
from workbench.check.printing import TEXT, first_other_line, title_of
from workbench.check.promises import WaryInterpreter
from workbench.check.repeating import repeats_the_arithmetic
from workbench.check.rounding import unit_of
from workbench.check.running import BoundedInterpreter, Call, Limits, run_for_outputs
from workbench.check.scatter import JUDGING, outputs_of
from workbench.check.turns import lazy
from workbench.check.widened import WideStage
from workbench.dialects.func import Function
from workbench.ir import Array, counted, scalar_type_of
from workbench.limits import within_limits

Verdict = Literal["identical", "rounding", "wrong"]

SLIGHT = 1e-4  # A relative error that rounding explains, and that is no larger, needs no wide run.
NEAR = 0.05  # If neither run of a stage is this near, its rounding is too coarse to judge by.
ELEMENTS_PER_STEP = 100  # Interpreting one op takes about as long as working on so many elements.


class Doubts(NamedTuple):
    """Masks of the elements of one result that are neither right nor wrong."""

    tipped: Array  # It has jumped, as a rounding error at a threshold could have made it.
    drowned: Array  # Rounding or overflow could have made it nearly anything.


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    detail: str = ""  # For `wrong`, the first wrong element. For `rounding`, the largest error.
    ulps: int = 0  # The largest distance between two finite floats, in units in the last place.
    wrong: Sequence[Array] = field(default=())  # Up to the first wrong result: its wrong elements.
    doubts: dict[int, Doubts] = field(default_factory=dict)  # By the number of the result.

    @property
    def is_drowned(self) -> bool:
        return any(doubt.drowned.any() for doubt in self.doubts.values())


class Reference:
    """What the input program gives on some inputs, and how far rounding could move that.

    `kind` says how the inputs were made up. For a user's own inputs it is empty.
    """

    is_witness = False  # Whether they were aimed at a stage that is suspect.

    def __init__(
        self,
        function: Function,
        inputs: Sequence[Array],
        vscale: int,
        kind: str = "",
        interpreter: BoundedInterpreter | None = None,
        assumption: Assumption = ANYTHING,
    ) -> None:
        self.function, self.inputs, self.vscale, self.kind = function, inputs, vscale, kind
        self.assumption = assumption
        interpreter = interpreter or BoundedInterpreter(vscale)
        self.expected = run_for_outputs(interpreter, function, inputs)
        self.steps = interpreter.steps
        self.elements = sum(x.size for x in (*inputs, *self.expected))
        self.cost = self.steps + self.elements // ELEMENTS_PER_STEP
        self.max_trips = 1000 + 10 * self.steps + 2 * self.elements
        self._was_wary = isinstance(interpreter, WaryInterpreter)
        self._latest: tuple[object, Judgement] | None = None

    def call_of(self, function: Function, max_steps: float = np.inf) -> Call:
        """This trial, for the input program or for a stage of it."""
        limits = Limits(self.vscale, max_steps, self.max_trips)
        return Call(function, self.inputs, limits, self.function)

    @lazy
    def keeps_promises(self) -> bool:
        call = self.call_of(self.function)
        return self._was_wary or outputs_of(WaryInterpreter(*call.limits), call) is not None

    def judge(self, outputs: Sequence[Array], stage: Call | None = None) -> Judgement:
        """`stage` is what gave the outputs, if the interpreter can run it again in f64."""
        # Neighbouring stages often give the very same bits, which need not be judged again.
        digest = [(x.dtype, x.shape, hash(x.tobytes())) for x in outputs]
        if self._latest is not None and self._latest[0] == digest:
            return self._latest[1]
        with within_limits(JUDGING, self.function.location), np.errstate(all="ignore"):
            hearing = _Hearing(self, stage)
            judgement = hearing.judge(outputs)
        self._latest = None if hearing.depends_on_stage else (digest, judgement)
        return judgement

    @lazy
    def excuses(self) -> Excuses:
        return Excuses(self.call_of(self.function), self.expected)


class RoughReference(Reference):
    """It makes no bent runs: what is out by a hundredth is wrong, and nothing else."""

    def judge(self, outputs: Sequence[Array], stage: Call | None = None) -> Judgement:
        if misfit := mismatch(outputs, self.expected):
            return misfit
        masks = []
        for actual, expected in zip(outputs, self.expected, strict=True):
            with np.errstate(all="ignore"):
                gaps = distance(actual, expected)
                masks.append(np.isinf(gaps) | (gaps > 0.01 * np.abs(in_f64(expected))))
            if masks[-1].any():
                return wrong_result(outputs, self.expected, masks)
        return Judgement("rounding")


class _Hearing:
    """The judging of one run's outputs."""

    def __init__(self, trial: Reference, stage: Call | None) -> None:
        self._trial, self._stage = trial, stage
        self.depends_on_stage = False  # Whether the outputs alone were not enough to go by.

    def judge(self, outputs: Sequence[Array]) -> Judgement:
        expected = self._trial.expected
        if misfit := mismatch(outputs, expected):
            return misfit
        masks, doubts, ulps, is_identical = [], {}, 0, True
        for number, actual in enumerate(outputs):
            differs = ~same_bits(actual, expected[number])
            if not differs.any():
                masks.append(differs)
                continue
            wrong, doubt, note = self._hear(number, actual, differs)
            masks.append(wrong)
            if wrong.any():
                return wrong_result(outputs, expected, masks, note)
            is_identical, doubts[number] = False, doubt
            if holds_floats(actual):
                settled = differs & ~doubt.tipped & ~doubt.drowned
                ulps = max(ulps, largest_ulps(actual[settled], expected[number][settled]))
        if is_identical:
            return Judgement("identical")
        if ulps:
            detail = f"differs by up to {counted(ulps, 'ULP')}"
        elif any(doubt.tipped.any() for doubt in doubts.values()):
            detail = "differs only where a rounding error may tip a threshold"
        else:
            detail = "differs only where the order of operations decides a sign or an overflow"
        return Judgement("rounding", detail, ulps, doubts=doubts)

    def _hear(self, number: int, actual: Array, differs: Array) -> tuple[Array, Doubts, str]:
        """The wrong elements of one result, the doubtful ones, and a note on the first wrong."""
        nowhere = np.zeros(differs.shape, bool)
        if not holds_floats(actual) and not self._trial.kind:
            # An integer is never `rounding`. Only on inputs that were made up is there a doubt.
            return differs, Doubts(nowhere, nowhere), ""
        excuses = self._trial.excuses
        wrong, tipped, out_of_range = excuses.sort(number, actual, differs)
        jumped = tipped if holds_floats(actual) else differs
        if not wrong.any() and jumped.any() and self._rounds_alike:
            wrong = jumped
        if wrong.any() or excuses.exact is None or excuses.exact[number].shape != actual.shape:
            return wrong, Doubts(tipped, nowhere), ""
        exact = excuses.exact[number]
        coarse = differs & ~_is_slightly_off(actual, exact)
        is_near = _is_near(actual, exact) & ~(coarse & out_of_range)
        if coarse.any():
            self.depends_on_stage = True
            if self._wide and self._wide.outputs:
                wide = self._wide.outputs[number]
                unsure = excuses.beyond_f64.reaches(number, coarse & out_of_range)
                wrong = self._wide.differs(number, actual, coarse & ~unsure)
                if wrong.any():
                    where = _plainest(wrong, actual, self._trial.expected[number])
                    note = f"; run in f64, it is {wide[where]:.7g}, not {exact[where]:.7g}"
                    return wrong, Doubts(nowhere, nowhere), note if holds_floats(actual) else ""
                is_near |= _is_near(wide, exact)
        if not holds_floats(actual):
            return wrong, Doubts(differs, nowhere), ""
        return wrong, Doubts(tipped, differs & ~tipped & ~is_near), ""

    @lazy
    def _rounds_alike(self) -> bool:
        self.depends_on_stage = True
        program = self._trial.call_of(self._trial.function)
        return self._stage is not None and repeats_the_arithmetic(self._stage, program)

    @lazy
    def _wide(self) -> WideStage | None:
        trial, exact = self._trial, self._trial.excuses.exact
        if self._stage is None or exact is None:
            return None
        return WideStage(self._stage, trial.call_of(trial.function), exact, trial.excuses.sides)


def _is_slightly_off(actual: Array, exact: Array) -> Array:
    element = scalar_type_of(actual.dtype)
    if element is None or not holds_floats(actual):
        return np.zeros(actual.shape, bool)
    allowed = max(SLIGHT, 2 * unit_of(element)) * np.abs(exact)
    return np.asarray((distance(actual, exact) <= allowed) & np.isfinite(allowed))


def _is_near(result: Array, exact: Array) -> Array:
    """Beside its own size; or for a sum that has cancelled, beside that of its neighbours."""
    if not holds_floats(result):
        return same_bits(result, exact)
    sizes = np.where(np.isfinite(exact), np.abs(exact), 0)
    is_close = np.abs(in_f64(result) - exact) <= NEAR * np.maximum(sizes, np.median(sizes))
    return np.asarray(is_close | same_bits(result, exact))


def mismatch(outputs: Sequence[Array], expected: Sequence[Array]) -> Judgement | None:
    if len(outputs) != len(expected):
        return Judgement("wrong", f"it gives {len(outputs)} results, not {len(expected)}")
    for number, pair in enumerate(zip(outputs, expected, strict=True)):
        if title_of(expected, number) == TEXT and not np.array_equal(*pair):
            return Judgement("wrong", first_other_line(*pair))
        got, wanted = (f"{x.dtype}{list(x.shape)}" for x in pair)
        if got != wanted:
            return Judgement("wrong", f"{_name(number, expected)} is {got}, not {wanted}")
    return None


def wrong_result(
    outputs: Sequence[Array], wanted: Sequence[Array], masks: Sequence[Array], note: str = ""
) -> Judgement:
    """The last of the `masks` marks the wrong elements of the first wrong result."""
    number = len(masks) - 1
    actual, expected = outputs[number], wanted[number]
    where = _plainest(masks[-1], actual, expected)
    place = f" at {[int(i) for i in where]}" if where else ""
    ulps = largest_ulps(actual[where], expected[where]) if holds_floats(actual) else 0
    apart = f" ({counted(ulps, 'ULP')} away)" if 0 < ulps < 100_000 and not note else ""
    detail = f"{_name(number, wanted)}{place} is {actual[where]!s}, not {expected[where]!s}"
    return Judgement("wrong", detail + apart + note, ulps, masks)


def _plainest(wrong: Array, actual: Array, expected: Array) -> tuple[np.intp, ...]:
    """An element that is plainly wrong, if there is one, comes before the sign of a zero."""
    plain = wrong & (actual != expected)
    return np.unravel_index(np.argmax(plain if plain.any() else wrong), actual.shape)


def _name(number: int, outputs: Sequence[Array]) -> str:
    return title_of(outputs, number) or (f"result {number}" if len(outputs) > 1 else "the result")
