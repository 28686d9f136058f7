"""What an exercise is, and the two calls that a student makes: `check` and `hint`.

An exercise has a judge, a few worked examples, and a function that draws more cases by rolling
dice. `check` tries the examples and then the draws. Marking does the same with another seed.
"""

import contextlib
import copy
import html
import os
import random
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from workbench.ir import Error, counted, suggestion

T = TypeVar("T")
Case = tuple[Any, ...]
Judge = Callable[..., None]
"""Takes an answer and the items of one case, and raises `Wrong` if the answer fails on it."""


class Wrong(Exception):
    """A sentence that says what is wrong, and the evidence: programs, counterexamples, text."""

    def __init__(self, sentence: str, *evidence: object) -> None:
        super().__init__(sentence)
        self.sentence = sentence
        self.evidence = [str(item).rstrip() for item in evidence if item]


class Dice:
    """Makes the choices from which one case is built, and keeps them in `rolls`.

    Each choice is one roll, and a lower roll always picks something simpler. So a case is made
    smaller by building it again from lower rolls.
    """

    def __init__(self, roll: Callable[[int, int], int]) -> None:
        """`roll(turn, sides)` gives the roll at that turn, which is a number below `sides`."""
        self._roll = roll
        self.rolls: list[int] = []

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        self.rolls.append(self._roll(len(self.rolls), high - low + 1))
        return low + self.rolls[-1]

    def pick(self, *options: T) -> T:
        """List the simplest option first."""
        return options[self.between(0, len(options) - 1)]

    def one_in(self, count: int) -> bool:
        return self.between(1, count) == count

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(len(left))]


def _fair_rolls(seed: str) -> Callable[[int, int], int]:
    """Random rolls for many cases. At each turn, every side comes up once before any repeats.

    So 13 cases that start by picking one of 13 kinds try every kind, whatever the seed.
    """
    # Of all its methods, Python promises the same numbers in every version only for `random`.
    chance = random.Random(seed).random
    used: dict[tuple[int, int], set[int]] = defaultdict(set)

    def roll(turn: int, sides: int) -> int:
        seen = used[turn, sides]
        if len(seen) == sides:
            seen.clear()
        while (side := int(chance() * sides)) in seen:
            pass
        seen.add(side)
        return side

    return roll


def _loaded_rolls(rolls: Sequence[int]) -> Callable[[int, int], int]:
    """These rolls again. A changed roll can lead to other choices, so the rest are made to fit."""
    return lambda turn, sides: min(rolls[turn], sides - 1) if turn < len(rolls) else 0


Draw = Callable[[Dice], Case]
Drawn = tuple[Case, Sequence[int]]
"""A case, and the rolls that made it. One that was written out has none."""


@dataclass(frozen=True)
class Exercise:
    judge: Judge
    cases: Sequence[Case]  # The worked examples. The simplest comes first.
    hints: Sequence[str]  # Each gives away more than the one before, and none gives the answer.
    moral: str  # What a student reads on passing.
    draw: Draw | None = None
    draws: int = 0

    def drawn(self, seed: int) -> list[Drawn]:
        """The different cases that a seed gives, the shortest first."""
        roll = _fair_rolls(f"{self.judge.__name__} {seed}")
        by_text = {repr(case): (case, rolls) for case, rolls in map(self.make, [roll] * self.draws)}
        return [by_text[text] for text in sorted(by_text, key=len)]

    def make(self, roll: Callable[[int, int], int]) -> Drawn:
        assert self.draw is not None
        dice = Dice(roll)
        return self.draw(dice), dice.rolls


EXERCISES: dict[str, Exercise] = {}
MAX_SHRINKS = 12  # How often a failing case is made smaller. Each time costs a counterexample.
_hints_given: Counter[str] = Counter()
_undecided: ContextVar[list[int]] = ContextVar("undecided")


def exercise(
    *cases: Case, hints: Sequence[str], moral: str, draw: Draw | None = None, draws: int = 60
) -> Callable[[Judge], Judge]:
    """Register a judge as the exercise of its own name. A check calls `draw` `draws` times."""

    def register(judge: Judge) -> Judge:
        examples = cases or ([] if draw else [()])
        task = Exercise(judge, examples, hints, moral, draw, draws if draw else 0)
        EXERCISES[judge.__name__] = task
        return judge

    return register


def cannot_tell(elements: int) -> None:
    """For a judge to report elements that were neither right nor wrong. The feedback says so."""
    _undecided.get([]).append(elements)


@dataclass(frozen=True)
class Feedback:
    ok: bool
    paragraphs: Sequence[str]  # The verdict, any evidence, and what to do next.
    undecided: int = 0  # How many elements could be judged neither right nor wrong.

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n\n".join(self.paragraphs)

    def _repr_html_(self) -> str:
        is_sure = self.ok and not self.undecided
        colour = "var(--jp-success-color1, green)" if is_sure else "var(--jp-warn-color1, orange)"
        verdict, *rest = map(html.escape, self.paragraphs)
        evidence = "".join(
            f'<pre style="white-space:pre-wrap;margin:0.6em 0">{text}</pre>' for text in rest[:-1]
        )
        advice = "".join(f'<p style="margin:0.4em 0">{text}</p>' for text in rest[-1:])
        return (
            f'<div class="wb-feedback" style="border-left:4px solid {colour};padding-left:0.8em">'
            f'<p style="margin:0.4em 0"><b>{verdict}</b></p>{evidence}{advice}</div>'
        )


def check(
    name: str, answer: Any, cases: Sequence[Case] | None = None, *, seed: int = 0
) -> Feedback:
    """Try an answer on the exercise's examples and draws, and show the smallest case that fails.

    Another `seed` gives other draws. `cases` take the place of both the examples and the draws.
    Under nbgrader, which goes by exceptions, a wrong answer raises an AssertionError instead.
    """
    task = _exercise(name)
    trials: list[Drawn] = [(case, ()) for case in (task.cases if cases is None else cases)]
    trials += task.drawn(seed) if cases is None else []
    undecided: list[int] = []
    _undecided.set(undecided)
    for passed, (case, rolls) in enumerate(trials):
        if (wrong := _attempt(task.judge, answer, case)) is None:
            continue
        wrong = _shrunk(task, answer, rolls) or wrong
        progress = f"It passed {passed} of {counted(len(trials), 'case')} first. " * (passed > 0)
        advice = f'{progress}For a hint, run course.hint("{name}").'
        feedback = Feedback(False, [f"✗ Not yet. {wrong.sentence}", *wrong.evidence, advice])
        if "NBGRADER_EXECUTION" in os.environ:
            raise AssertionError(repr(feedback))
        return feedback
    if count := sum(undecided):
        doubt = f"the check cannot tell whether {counted(count, 'element')} came out right"
        return Feedback(True, [f"✓ Passed: no fault was found, but {doubt}.", task.moral], count)
    return Feedback(True, ["✓ Right.", task.moral])


def _shrunk(task: Exercise, answer: Any, rolls: Sequence[int]) -> Wrong | None:
    """Lower one roll after another while the answer still fails, and give the last failure.

    It tries no more cases than the exercise has draws, so it about doubles a check's time at most.
    """
    failures: list[Wrong] = []
    tried: set[str] = set()
    turn = 0
    while turn < len(rolls) and len(tried) < task.draws and len(failures) < MAX_SHRINKS:
        roll = rolls[turn]
        for lower in (0, roll // 2, roll - 1) if roll else ():
            case, new_rolls = task.make(_loaded_rolls([*rolls[:turn], lower, *rolls[turn + 1 :]]))
            if repr(case) in tried:
                continue
            tried.add(repr(case))
            if wrong := _attempt(task.judge, answer, case):
                failures.append(wrong)
                rolls = new_rolls
                break
        else:  # This roll is as low as it can be.
            turn += 1
    return failures[-1] if failures else None


def hint(name: str) -> None:
    """Print one hint more than last time."""
    hints = _exercise(name).hints
    _hints_given[name] += 1
    for number, text in enumerate(hints[: _hints_given[name]], 1):
        print(f"Hint {number} of {len(hints)}: {text}")
    if _hints_given[name] < len(hints):
        print("Run this again for the next one.")


def _exercise(name: str) -> Exercise:
    if not isinstance(name, str):
        raise Error('the name of the exercise comes first, as in course.check("warm_up", answer)')
    if name not in EXERCISES:
        raise Error(f"there is no exercise `{name}`{suggestion(name, EXERCISES)}")
    return EXERCISES[name]


def _attempt(judge: Judge, answer: Any, case: Case) -> Wrong | None:
    # nbgrader gives no marks to a cell that writes to stderr, as a mere warning does.
    with np.errstate(all="ignore"), contextlib.redirect_stderr(sys.stdout):
        try:
            judge(answer, *copy.deepcopy(case))  # An answer may change its arguments.
        except Wrong as wrong:
            return wrong
        except Exception as problem:
            return Wrong(f"Your answer {stopped_by(problem)}", your_lines(problem))
    return None


def stopped_by(problem: Exception) -> str:
    """The end of a sentence about an exception."""
    if isinstance(problem, Error):
        return f"stops with an error: {problem.cause}."
    return f"raises {type(problem).__name__}: {str(problem).rstrip('.')}."


def your_lines(problem: Exception) -> str:
    """The lines of a traceback that are in the notebook, and not in a library."""
    lines = [
        f"In {frame.f_code.co_name}, line {number}: {summary.line}"
        for (frame, number), summary in zip(
            traceback.walk_tb(problem.__traceback__),
            traceback.extract_tb(problem.__traceback__),
            strict=False,
        )
        if frame.f_globals.get("__name__") == "__main__"
    ]
    return "\n".join(lines[-3:])
