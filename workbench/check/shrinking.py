"""Making a counterexample small: short axes, and small whole numbers wherever they will do."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from workbench.check.outcomes import Outcome
from workbench.check.promises import WaryInterpreter
from workbench.check.running import TooSlow
from workbench.check.verdicts import Reference, RoughReference
from workbench.ir import DYNAMIC, Array, Error

BUDGET = 100_000  # In steps of the interpreter, as `Reference.cost` counts them.
ROUGH_FROM = 5  # The cost of a trial from which a rough verdict saves time.
FREE_TRIES = 4  # However large the program is.
MAX_TRIES = 400
SMALL = 9  # A whole number up to this needs no shrinking, nor does an array of so many elements.
_RUNS_PER_TRY = 20  # The verdict takes blurred runs, which are slow.
_STAGE_WEIGHT = 12  # Three stages are run, and a step of their loops is dearer than most.
_SIMPLE_NUMBERS = (0, 1, 2, -1, 3, -2, 0.5, 10, 100, -100, 1000, 1e-10, 1e10, 1e-30, 1e30)
_ENDS_OF_TYPES = (127, 128, -128, 255, 256, 2**15, 2**16, 2**24 + 1, 2**30, 2**31 - 1, -(2**31))


def shrink(
    trial: Reference,
    outcome: Outcome,
    outcome_if_fault_shows: Callable[[Reference], Outcome | None],
) -> tuple[Reference, Outcome]:
    """On a large program, it first searches by a rough verdict, and has only the outcome judged."""
    test = outcome_if_fault_shows
    if trial.cost > ROUGH_FROM and plainness(trial, outcome) == 2:
        inputs = _Search(trial, outcome, test, RoughReference).run()[0].inputs
        if inputs is trial.inputs:
            return trial, outcome
        if confirmed := test(small := _with_inputs(trial, inputs, Reference)):
            return small, confirmed
    return _Search(trial, outcome, test, Reference).run()


def _with_inputs(old: Reference, inputs: Sequence[Array], judge: type[Reference]) -> Reference:
    interpreter = WaryInterpreter(old.vscale, 1000 + 10 * old.steps, old.max_trips)
    kind = old.kind or "shrunk"
    return judge(old.function, inputs, old.vscale, kind, interpreter, old.assumption)


class _Search:
    """Each step offers simpler inputs, and keeps them if the fault still shows."""

    def __init__(
        self,
        trial: Reference,
        outcome: Outcome,
        test: Callable[[Reference], Outcome | None],
        judge: type[Reference],
    ) -> None:
        self.trial, self.outcome, self._test = trial, outcome, test
        self._judge, self._tries, self._spent = judge, 0, 0

    def run(self) -> tuple[Reference, Outcome]:
        with np.errstate(all="ignore"):
            self.shorten_axes()
            if self.make_whole():
                self.shorten_axes()
            self.keep_what_is_near()
            self.blank_out()
            self.simplify_elements()
        return self.trial, self.outcome

    @property
    def inputs(self) -> list[Array]:
        return list(self.trial.inputs)

    @property
    def is_tired(self) -> bool:
        return self._tries >= MAX_TRIES or (self._tries >= FREE_TRIES and self._spent > BUDGET)

    def offer(self, inputs: list[Array]) -> bool:
        old = self.trial
        pairs = zip(inputs, old.inputs, strict=True)
        if self.is_tired or all(
            x.shape == y.shape and x.tobytes() == y.tobytes() for x, y in pairs
        ):
            return False
        self._tries += 1
        try:
            old.assumption.require(old.function, inputs)
            trial = _with_inputs(old, inputs, self._judge)
        except (Error, TooSlow):
            return False
        runs = _RUNS_PER_TRY if self._judge is Reference else 1
        self._spent += runs * (trial.cost + _STAGE_WEIGHT * self.outcome.steps)
        outcome = self._test(trial)
        if outcome is None or plainness(trial, outcome) < plainness(old, self.outcome):
            return False
        self.trial, self.outcome = trial, outcome
        return True

    def offer_one(self, number: int, array: Array) -> bool:
        return self.offer([*self.inputs[:number], array, *self.inputs[number + 1 :]])

    def shorten_axes(self) -> None:
        """Axes of one size may have to stay equal, so they are cut together before each alone."""
        types = self.trial.function.function_type.inputs
        axes = [(i, a) for i, t in enumerate(types) for a, n in enumerate(t.shape) if n == DYNAMIC]
        groups = [axes, *([(i, a) for i, a in axes if a == axis] for axis in {a for _, a in axes})]
        groups += [[axis] for axis in axes] + [list(p) for p in itertools.combinations(axes[:6], 2)]
        for group in groups:
            while group and any(map(self.offer, self._cuts(group))):
                pass

    def _cuts(self, group: list[tuple[int, int]]) -> Iterator[list[Array]]:
        longest = max(self.inputs[i].shape[axis] for i, axis in group)
        sizes = sorted({n for n in (1, 2, 3, longest // 2, longest - 1) if 0 < n < longest})
        for size, from_end in itertools.product(sizes, (False, True)):
            inputs = self.inputs
            for i, axis in group:
                kept = slice(-size, None) if from_end else slice(size)
                inputs[i] = np.array(inputs[i][(slice(None),) * axis + (kept,)])
            yield inputs

    def make_whole(self) -> bool:
        """1, 2, 3, ... is the easiest to follow by hand. Next best is rounding what there is."""
        changed = False
        if self.trial.kind and self.offer([*map(_counting, self.inputs)]):
            return True
        for simplify in (_counting, _rounded):
            numbers = [i for i, x in enumerate(self.inputs) if not _is_simple(x).all()]
            together = [simplify(x) if i in numbers else x for i, x in enumerate(self.inputs)]
            if self.offer(together):
                return True
            for number in numbers if len(numbers) > 1 else ():
                changed |= self.offer_one(number, simplify(self.inputs[number]))
        return changed

    def keep_what_is_near(self) -> None:
        """A wrong result mostly comes from the same row or column of an input. Blank the others."""
        for number, array in enumerate(self.inputs):
            for axis in range(array.ndim) if array.size > 4 * SMALL else ():
                masks = self.outcome.judgement.wrong
                where = np.unravel_index(np.argmax(masks[-1]), masks[-1].shape) if masks else ()
                for index in dict.fromkeys(i for i in where if i < array.shape[axis]):
                    kept, near = np.zeros_like(array), (slice(None),) * axis + (index,)
                    kept[near] = self.inputs[number][near]
                    if self.offer_one(number, kept):
                        break

    def blank_out(self) -> None:
        """Halve, and halve again, the part of each large or untidy array that is not 0, or 1."""
        for number, blank in itertools.product(range(len(self.inputs)), (0, 1)):
            array = self.inputs[number]
            if _is_simple(array).all() and (array.size <= 4 * SMALL or blank):
                continue
            parts = [np.flatnonzero((array != 0) & (array != blank))]
            while parts and not self.is_tired:
                part, array = parts.pop(), self.inputs[number].copy()
                array.flat[part] = blank
                if len(part) and not self.offer_one(number, array) and len(part) > 1:
                    parts += np.array_split(part, 2)

    def simplify_elements(self) -> None:
        for number, array in enumerate(self.inputs):
            for position in np.flatnonzero(~_is_simple(array))[: 2 * SMALL]:
                for simpler in _simpler_than(array.flat[position]):
                    changed = self.inputs[number].copy()
                    changed.flat[position] = simpler
                    if changed.tobytes() == self.inputs[number].tobytes():
                        break
                    if self.offer_one(number, changed):
                        break


def plainness(trial: Reference, outcome: Outcome) -> int:
    """A smaller example is no better if it shows less: the sign of a zero, or only a last digit."""
    if not outcome.judgement.wrong or outcome.outputs is None:
        return 1
    number = len(outcome.judgement.wrong) - 1
    wrong = outcome.judgement.wrong[number]
    actual, expected = (x[number][wrong].astype(complex) for x in (outcome.outputs, trial.expected))
    if not np.isclose(actual, expected, rtol=0.01, atol=0).all():
        return 2
    return int((actual != expected).any())


def _is_simple(array: Array) -> Array:
    wide = array.astype(complex)
    is_minus_zero = (wide == 0) & np.signbit(wide.real)
    return np.asarray((wide == np.round(wide)) & (np.abs(wide) <= SMALL) & ~is_minus_zero)


def _counting(array: Array) -> Array:
    if array.dtype == bool:
        return array
    return np.asarray(np.arange(array.size).reshape(array.shape) % SMALL + 1).astype(array.dtype)


def _rounded(array: Array) -> Array:
    """Away from zero, so that each number keeps its sign."""
    wide = array.astype(complex).real
    whole = np.sign(wide) * np.minimum(np.ceil(np.abs(wide)), SMALL) + 0.0
    return np.asarray(np.nan_to_num(whole)).astype(array.dtype)


def _simpler_than(element: np.generic) -> list[Array]:
    number = complex(element).real
    candidates: list[float] = list(_SIMPLE_NUMBERS)
    if math.isfinite(number) and number:
        power = math.copysign(10.0 ** math.floor(math.log10(abs(number))), number)
        candidates += [power, 10 * power, *(float(f"{number:.{n}e}") for n in range(3))]
    if element.dtype.kind in "iu":
        candidates += _ENDS_OF_TYPES
    converted = [(n, np.array(n).astype(element.dtype)) for n in candidates]
    return [x for n, x in converted if math.isclose(complex(x).real, n, rel_tol=0.004)]
