"""Finding the rewrite after which a program first gives wrong values."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from workbench.check.counterexample import Counterexample
from workbench.check.outcomes import PATIENT_STEPS, Outcome, Runners, interpreted
from workbench.check.report import Culprit
from workbench.check.shrinking import plainness, shrink
from workbench.check.suspects import suspects
from workbench.check.verdicts import Reference
from workbench.interpreter import pack_results
from workbench.rewrite import Rewrite, Stage

SWEEP_BUDGET = 20_000  # In steps of the interpreter, for the search for a hidden fault.
SWEPT_TRIALS = 32  # The later ones repeat the kinds of these.
_STEPS_TO_REPLAY = 10  # Playing one rewrite again takes about as long as so many steps.


EachTrial = Callable[[], Iterator[Reference]]
"""Goes through the trials, as often as it is called."""


class Finding(NamedTuple):
    """A rewrite, and a trial on which the program is wrong after it."""

    rewrite: Rewrite
    trial: Reference


def blame(
    stages: Sequence[Stage], trials: EachTrial, runners: Runners
) -> tuple[Culprit, Counterexample]:
    """The last of `stages` is the first that went wrong, and it did so on the first of `trials`."""
    stage, trial = stages[-1], next(trials())
    outcome = interpreted(stage.module, trial)
    if len(stages) == 1 or (outcome and not outcome.is_wrong):
        return _blame_whole(stage, trial, runners(stage.module).both, in_kernel=True)
    if not stage.rewrites:  # It is another program, and was not made by a pass.
        return _blame_whole(stage, trial, runners(stage.module).quickest, in_kernel=False)
    # A kernel can be right by luck where its IR is not, for instance with memory that is zero.
    for earlier in reversed(stages[1:-1] if outcome else ()):
        if earlier.rewrites:
            if not ((before := interpreted(earlier.module, trial)) and before.is_wrong):
                break
            stage = earlier
    found = first_wrong_rewrite(stage, trials, runners, by_kernels=outcome is None)
    if outcome is None:  # The kernels have led here. Is the IR wrong too?
        second_opinion = interpreted(found.rewrite.after, found.trial, PATIENT_STEPS)
        if second_opinion and not second_opinion.is_wrong:
            return _blame_whole(stage, trial, runners(stage.module).compiled, in_kernel=True)
    return blame_rewrite(found, trials, runners)


def first_wrong_rewrite(
    stage: Stage, trials: EachTrial, runners: Runners, by_kernels: bool
) -> Finding:
    """An earlier rewrite may be wrong on another trial, or be hidden by one that came after it."""
    first = next(trials())
    found = Finding(stage.rewrites[-1], first)
    before, spent = runners(stage.module), 0
    for trial in itertools.islice(trials(), SWEPT_TRIALS):
        count = len(stage.rewrites) if trial is first else found.rewrite.index
        if trial is first or (earlier := before.quickest(trial)).is_wrong:
            found = _bisect(stage.rewrites[:count], trial, runners, by_kernels)
            before = runners(found.rewrite.before)
        else:
            spent += earlier.steps
        if (spent := spent + trial.cost) > SWEEP_BUDGET or found.rewrite.index == 0:
            break
    return found if by_kernels else hidden_fault(stage, trials, found.rewrite.index) or found


def hidden_fault(stage: Stage, trials: EachTrial, count: int) -> Finding | None:
    """The program is right after `count` rewrites. Was it wrong after any of those before?"""
    found, spent = None, 0
    for trial in itertools.islice(trials(), SWEPT_TRIALS if count > 1 else 0):
        if count < 2 or spent > SWEEP_BUDGET:
            break
        spent += trial.cost + count * _STEPS_TO_REPLAY
        for rewrite in suspects(stage, trial, count - 1):
            spent += trial.cost + rewrite.index * _STEPS_TO_REPLAY
            outcome = interpreted(rewrite.after, trial)
            if outcome is None or (spent > 2 * SWEEP_BUDGET and not outcome.is_wrong):
                return found
            spent += outcome.steps
            if outcome.is_wrong:
                found, count = Finding(rewrite, trial), rewrite.index
                break
    return found


def _bisect(
    rewrites: Sequence[Rewrite], trial: Reference, runners: Runners, by_kernels: bool
) -> Finding:
    """The program is wrong after the last of `rewrites`."""

    def is_wrong_after(rewrite: Rewrite) -> bool:
        runner = runners(rewrite.after)
        return (runner.compiled if by_kernels else runner.quickest)(trial).is_wrong

    first = bisect.bisect(rewrites, False, hi=len(rewrites) - 1, key=is_wrong_after)
    return Finding(rewrites[first], trial)


def blame_rewrite(
    found: Finding, trials: EachTrial, runners: Runners
) -> tuple[Culprit, Counterexample]:
    rewrite, stage = found.rewrite, found.rewrite.stage
    before, after, end = map(runners, (rewrite.before, rewrite.after, stage.module))
    shows_at_end = after.module is not end.module and end.quickest(found.trial).is_wrong

    def outcome_if_fault_shows(trial: Reference) -> Outcome | None:
        outcome = after.quickest(trial)
        if not outcome.is_wrong or (shows_at_end and not end.quickest(trial).is_wrong):
            return None
        return None if before.quickest(trial).is_wrong else outcome

    trial, outcome = found.trial, after.quickest(found.trial)
    for other in itertools.islice(trials(), SWEEP_BUDGET // (trial.cost + 300)):
        if plainness(trial, outcome):  # Else only the sign of a zero is wrong, so look for more.
            break
        if (shown := outcome_if_fault_shows(other)) and plainness(other, shown):
            trial, outcome = other, shown
    trial, outcome = shrink(trial, outcome, outcome_if_fault_shows)
    return _explained(stage, Culprit(stage.name, rewrite, outcome.judgement.detail), trial, outcome)


def _blame_whole(
    stage: Stage, trial: Reference, run: Callable[[Reference], Outcome], in_kernel: bool
) -> tuple[Culprit, Counterexample]:
    """For a fault that no rewrite has made."""

    def outcome_if_fault_shows(trial: Reference) -> Outcome | None:
        return outcome if (outcome := run(trial)).is_wrong else None

    trial, outcome = shrink(trial, run(trial), outcome_if_fault_shows)
    culprit = Culprit(stage.name, None, outcome.judgement.detail, in_kernel)
    return _explained(stage, culprit, trial, outcome)


def _explained(
    stage: Stage, culprit: Culprit, trial: Reference, outcome: Outcome
) -> tuple[Culprit, Counterexample]:
    return culprit, Counterexample(
        tuple(trial.inputs),
        pack_results(trial.expected),
        None if outcome.outputs is None else pack_results(outcome.outputs),
        Counterexample.Origin(
            stage.start if culprit.rewrite and stage.start else stage.module,
            trial.function.sym_name,
            trial.vscale,
            repr(culprit),
            outcome.judgement.wrong,
        ),
    )
