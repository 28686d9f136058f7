"""How cases are drawn, tried and made smaller, on exercises that are made up for the purpose."""

import dataclasses

import pytest

import workbench as wb
from workbench import course
from workbench.check import Checker
from workbench.course.checking import EXERCISES, Wrong, exercise
from workbench.course.judging import rewritten, whole_numbers
from workbench.course.programs import formula


@pytest.fixture
def define(monkeypatch):
    """Registers a judge that is called `made_up`, for the length of one test."""
    monkeypatch.setitem(EXERCISES, "made_up", None)
    return lambda *cases, **options: exercise(*cases, hints=["A", "B"], moral="So.", **options)


def holds(answer, *case):
    if not answer(*case):
        raise Wrong(f"It fails on {case}.")


def drawing(define, draw, *examples, draws=60):
    @define(*examples, draw=draw, draws=draws)
    def made_up(answer, *case):
        holds(answer, *case)

    return EXERCISES["made_up"]


@pytest.mark.parametrize("seed", range(5))
def test_every_option_comes_up_before_any_repeats(define, seed):
    task = drawing(define, lambda dice: (dice.pick(*"abcdefghijklm"), dice.one_in(13)), draws=13)
    letters, rare = zip(*(case for case, _ in task.drawn(seed)), strict=True)
    assert sorted(letters) == list("abcdefghijklm") and sum(rare) == 1


def test_a_seed_gives_the_same_draws_everywhere(define):
    """A student's machine and the lecturer's must agree, whatever Python and NumPy they have."""
    task = drawing(define, lambda dice: (dice.between(10, 99), dice.shuffled("abc")), draws=2)
    assert [case for case, _ in task.drawn(0)] == [(78, ["c", "a", "b"]), (30, ["b", "c", "a"])]
    assert task.drawn(0) != task.drawn(1)
    assert whole_numbers(4, seed=7).tolist() == [6.0, -5.0, -6.0, -2.0]


@pytest.mark.parametrize("seed", range(5))
def test_the_smallest_case_that_fails_is_shown(define, seed):
    drawing(define, lambda dice: (dice.several(dice.between(0, 8), 0, 9),))
    feedback = course.check("made_up", lambda items: len(items) < 3 or items[0] < 4, seed=seed)
    assert "It fails on ([4, 0, 0],)." in repr(feedback)


def test_making_a_case_smaller_takes_a_bounded_number_of_tries(define):
    drawing(define, lambda dice: (dice.several(500, 0, 10**6),), draws=10)
    calls = []
    assert not course.check("made_up", lambda items: calls.append(items) or 0 in items).ok
    assert len(calls) <= 1 + 10 + 2


def test_examples_come_first_and_given_cases_replace_all(define):
    drawing(define, lambda dice: (dice.between(0, 3),), (100,), (200,))
    seen = []
    assert course.check("made_up", lambda n: seen.append(n) or True).ok
    assert seen[:2] == [100, 200] and sorted(seen[2:]) == [0, 1, 2, 3]
    assert course.check("made_up", lambda n: n == 7, [(7,)]).ok


def test_undecided_elements_are_never_shown_as_plain_right(define, monkeypatch):
    @define(("abs(x)",), ("abs(negate(x))",))
    def made_up(answer, text):
        rewritten(answer, formula(text))

    @wb.pattern("stablehlo.abs")
    def by_maximum(op, rewriter):
        x = op.operands[0]
        negated = rewriter.value("stablehlo.negate", x)
        rewriter.replace(op, rewriter.value("stablehlo.maximum", x, negated))

    sure = course.check("made_up", by_maximum)
    assert repr(sure).startswith("✓ Right.") and sure.undecided == 0

    reports = Checker.stage_reports
    monkeypatch.setattr(
        Checker,
        "stage_reports",
        lambda self: [dataclasses.replace(each, undecided=3) for each in reports(self)],
    )
    unsure = course.check("made_up", by_maximum)
    assert unsure.ok and unsure.undecided == 6
    for text in repr(unsure), unsure._repr_html_():
        assert "cannot tell whether 6 elements came out right" in text and "Right" not in text
    assert course.check("made_up", by_maximum, []).undecided == 0
