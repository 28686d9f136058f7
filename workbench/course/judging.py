"""The questions that judges ask of an answer. Each raises `Wrong`, with evidence, if it fails.

No judge holds a solution. It compares an answer with the meaning of the program before the rewrite,
or with a property that only a right answer has. Or its case is drawn backwards: first the result,
and then a question that has that result.
"""

import itertools
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from fractions import Fraction
from typing import Any

import numpy as np

from workbench.check import Checker, Counterexample
from workbench.course.checking import Wrong, cannot_tell, stopped_by, your_lines
from workbench.dialects.func import entry_function
from workbench.frontend.tracing import trace
from workbench.interpreter import interpret
from workbench.ir import Array, Error, Module, Operation, counted
from workbench.rewrite import Lowering, Pattern, Pipeline, lower, pipeline
from workbench.syntax import parse

MAX_ITEMS = 100_000  # That are taken from a generator, which may never end.

_KINDS = {
    Module: "a program, as wb.parse gives",
    Pattern: "a pattern: a function with @wb.pattern(...) above it",
    type: "a class",
    dict: "a dict",
}


def need(answer: Any, kind: type) -> None:
    if not isinstance(answer, kind):
        raise Wrong(f"The answer should be {_KINDS[kind]}, but it is a {type(answer).__name__}.")


def need_function(answer: Any) -> None:
    if not callable(answer):
        raise Wrong(f"The answer should be a function, but it is a {type(answer).__name__}.")


def ops(module: Operation, *names: str) -> list[Any]:
    return [op for op in module.walk() if op.name in names]


def listing(program: Operation) -> str:
    """A program's text, without the `module` around a lone function."""
    inner = program.body.ops if isinstance(program, Module) else []
    return str(inner[0] if len(inner) == 1 else program)


def whole_numbers(*shape: int, dtype: Any = np.float32, seed: int = 0) -> Array:
    """Small enough to check by eye, and for their sums not to round."""
    # Unlike default_rng, RandomState gives the same numbers in every version of NumPy.
    return np.random.RandomState(seed).randint(-9, 10, shape, np.int64).astype(dtype)


# Answers that are Python functions.


def plain(value: Any) -> Any:
    """Arrays, tuples and generators as lists, so that a comparison does not mind which it was."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Fraction):
        return float(value)
    if not isinstance(value, Iterable) or isinstance(value, str | Set | Mapping):
        return value
    return [plain(x) for x in itertools.islice(value, MAX_ITEMS)]


def brief(value: Any) -> str:
    """For a message. A wrong answer may be very long."""
    return textwrap.shorten(repr(value), 300, placeholder=" ...")


def call(function: Any, *arguments: Any) -> tuple[Any, str]:
    """What the function gives, made plain, and the text of the call."""
    need_function(function)
    text = f"{getattr(function, '__name__', 'it')}({', '.join(repr(plain(x)) for x in arguments)})"
    try:
        return plain(function(*arguments)), text
    except Exception as problem:
        raise Wrong(f"{text} {stopped_by(problem)}", your_lines(problem)) from None


def gives(function: Any, arguments: Sequence[Any], expected: Any, tolerance: float = 0) -> None:
    actual, text = call(function, *arguments)
    if not (agree(actual, expected, tolerance) if tolerance else actual == plain(expected)):
        raise Wrong(f"{text} gives {brief(actual)}, but should give {plain(expected)!r}.")


def same_items(actual: Any, expected: Iterable[Any]) -> bool:
    """Whether a list or a set has just these items, in any order."""

    def tally(items: Iterable[Any]) -> Counter[Any]:
        return Counter(tuple(x) if isinstance(x, list) else x for x in items)

    try:
        return isinstance(actual, list | Set) and tally(actual) == tally(expected)
    except TypeError:  # An item is something else altogether, such as a list of lists.
        return False


def agree(actual: Any, expected: Any, tolerance: float = 0, slack: float = 0) -> bool:
    """The tolerance is relative, and the slack absolute. A NaN agrees with a NaN."""
    try:
        return np.shape(actual) == np.shape(expected) and bool(
            np.allclose(actual, expected, rtol=tolerance, atol=slack, equal_nan=True)
        )
    except (TypeError, ValueError):  # It is not an array of numbers.
        return False


def traced(function: Callable[..., Any], *inputs: Array) -> Module:
    need_function(function)
    try:
        return trace(function, *inputs)
    except Error as problem:
        raise Wrong(f"It cannot be traced: {problem.cause}.") from None


# Answers that are programs.


def as_program(answer: Any) -> Module:
    """The answer may be a program, or the text of one."""
    if not isinstance(answer, str):
        need(answer, Module)
        return answer
    try:
        return parse(answer)
    except Error as problem:
        raise Wrong(f"It is not valid: {problem.cause}.", problem.location.excerpt()) from None


def computes(
    answer: Any,
    inputs: Sequence[Any],
    expected: Any,
    what: str,
    tolerance: float = 0,
    slack: float = 0,
) -> Module:
    """Give the answer as a program. `what` names the expected values, as in "the maximum"."""
    program = as_program(answer)
    try:
        actual = interpret(program, *inputs)
    except Error as problem:
        shown = Counterexample(tuple(map(np.asarray, inputs)), expected, None)
        raise Wrong(f"The program {stopped_by(problem)}", shown) from None
    if not agree(actual, expected, tolerance, slack):
        shown = Counterexample(tuple(map(np.asarray, inputs)), expected, actual)
        raise Wrong(f"This is not {what}.", shown)
    return program


def has_none(program: Module, name: str, complaint: str) -> None:
    if found := ops(program, name):
        raise Wrong(f"{complaint}: there is still {counted(len(found), name)}.", listing(program))


# Answers that are patterns.


def rewritten(
    answer: Any,
    program: Module,
    *,
    must: bool = True,
    exact: bool = False,
    inputs: Sequence[Array] = (),
) -> Module | None:
    """Apply a pattern, and hold the outcome to the meaning of the program on many inputs.

    Without `must`, the pattern may decline, and then the outcome is None. With `exact`, not even
    rounding may differ. `inputs` take the place of the made-up ones, and so of the edge cases.
    """
    need(answer, Pattern)
    if answer.is_built_in:
        raise Wrong(f"{answer.name} is the compiler's own pattern. Write yours.")
    shown = listing(program)
    try:  # With folds on, the driver would do some of the student's work.
        lowering = lower(program, pipeline(answer).without("fold"))
    except Error as problem:
        frames = getattr(problem, "frames", "")
        raise Wrong(f"On this program, {problem.cause}.", shown, frames) from None
    stage = lowering.stages[-1]
    if not any(rewrite.pattern == answer.name for rewrite in stage.rewrites):
        if not must:
            return None
        reasons = [refusal.reason for refusal in stage.declined]
        said = reasons and f"It declined because: {reasons[-1]}"
        raise Wrong(f"{answer.name} should rewrite this program, but leaves it alone.", shown, said)

    _keeps_the_values(
        answer, lowering, inputs, exact, "" if must else " It may be better to decline."
    )
    return stage.module


def _keeps_the_values(
    answer: Pattern, lowering: Lowering, inputs: Sequence[Array], exact: bool, advice: str
) -> None:
    """This is the one place where the course asks `workbench.check` for a verdict."""
    checker = Checker(lowering, inputs, compiled=False, quick=True)
    report = checker.report(checker.stage_reports())
    shown, last = listing(lowering.stages[0].module), report.stages[-1]
    if not report.ok:
        detail = report.culprit.detail if report.culprit else last.detail
        sentence = f"{answer.name} changes what this program computes: {detail}.{advice}"
        raise Wrong(sentence, shown, report.counterexample)
    if exact and last.verdict != "identical":
        runs = (
            Counterexample(tuple(x.inputs), x.expected[0], interpret(lowering.final, *x.inputs))
            for x in checker.trials
        )
        example = next((run for run in runs if not agree(run.actual, run.expected)), None)
        sentence = f"{answer.name} changes the rounding, but it should be exact.{advice}"
        raise Wrong(sentence, shown, example)
    cannot_tell(last.undecided)


def must_rewrite(answer: Any, program: Module, inputs: Sequence[Array] = ()) -> Module:
    result = rewritten(answer, program, inputs=inputs)
    assert result is not None
    return result


def removes(answer: Any, program: Module, name: str, must: bool, exact: bool = False) -> None:
    """The values must stay. With `must`, no op of that name may be left; else it may decline."""
    result = rewritten(answer, program, must=must, exact=exact)
    if must and result is not None:
        has_none(result, name, "The values are right, but the work is not done")


def lowered(program: Module, steps: Pipeline) -> Module:
    try:
        return lower(program, steps).final
    except Error as problem:
        raise Wrong(f"Lowering {stopped_by(problem)}", listing(program)) from None


def returned(module: Module) -> Any:
    """The op that makes the program's first result, or None if that is an argument."""
    return entry_function(module).body.terminator.operands[0].op
