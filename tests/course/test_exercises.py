"""Every exercise, with the answers that stand in the lessons' sources."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.course.right_answers import RIGHT
from tests.course.slips import SLIPS
from tests.course.wrong_answers import WRONG
from workbench import course
from workbench.course.checking import EXERCISES

pytest.importorskip("jupytext", reason="jupytext is not installed")
from teaching.answers import TASKS, answered, feedback_on
from teaching.sources import ROOT, Lesson, lessons

_, *parts = re.split(
    r"^#### (\w+)$",
    Path(__file__).with_name("solved_in_release_0_1.txt").read_text(encoding="utf-8"),
    flags=re.MULTILINE,
)
RELEASED = dict(zip(parts[::2], parts[1::2], strict=True))
each_exercise = pytest.mark.parametrize("name", TASKS)


def test_each_exercise_is_set_once_and_has_hints_and_wrong_answers():
    assert sorted(task.name for lesson in lessons() for task in lesson.tasks) == sorted(EXERCISES)
    assert len(EXERCISES) >= 40
    assert all(len(EXERCISES[name].hints) >= 2 and len(WRONG[name]) >= 2 for name in EXERCISES)


@pytest.mark.slow
@each_exercise
def test_the_solution_passes_the_visible_and_the_hidden_cases(name, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")  # So that a wrong answer raises.
    task = TASKS[name]
    exec(task.all_tests, answered(name, task.solution))


@each_exercise
def test_the_hidden_test_is_the_visible_one_with_new_draws(name):
    task, exercise = TASKS[name], EXERCISES[name]
    hidden = task.all_tests.removeprefix(task.visible_test)
    if exercise.draw is None:  # Its check is complete.
        assert not hidden and name in (
            "regrouping",
            "neutral_values",
            "break_the_rewrite",
            "is_associative",
        )
        return
    seed = int(re.search(r"seed=(\d+)", hidden)[1])
    assert f"assert {task.visible_test.removesuffix(')')}, seed={seed})" in hidden
    shown = [*exercise.cases, *(case for case, _ in exercise.drawn(0))]
    assert any(case not in shown for case, _ in exercise.drawn(seed))


@each_exercise
def test_the_starter_fails_without_an_error(name):
    feedback = feedback_on(name, TASKS[name].starter)
    assert not feedback.ok and "Your answer" not in repr(feedback)


@pytest.mark.slow
@each_exercise
def test_plausible_mistakes_are_named(name):
    solution = TASKS[name].solution
    for old, new, phrase in WRONG[name]:
        assert old in solution
        feedback = feedback_on(name, solution.replace(old, new))
        assert not feedback.ok, f"`{new}` for `{old}` passes"
        assert phrase in repr(feedback)


@pytest.mark.slow
@each_exercise
def test_slips_are_refused(name):
    solution = TASKS[name].solution
    for old, new in SLIPS[name]:
        assert old in solution
        assert not feedback_on(name, solution.replace(old, new)).ok, f"`{new}` for `{old}` passes"


@pytest.mark.slow
@each_exercise
def test_other_spellings_are_right(name):
    solution = TASKS[name].solution
    for old, new in RIGHT[name]:
        assert old in solution
        feedback = feedback_on(name, solution.replace(old, new))
        assert feedback.ok, f"`{new}` for `{old}`: {feedback}"


@pytest.mark.slow
def test_a_slice_of_the_mutated_answers_is_refused_or_known_to_be_right():
    command = [sys.executable, "-m", "benchmarks.mutated_answers", "--slice", "4", "--seeds", "0"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count(" mutants: ") == len(TASKS) + 1


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED)
def test_what_was_solved_under_the_first_release_keeps_its_marks(name, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")  # So that a wrong answer raises.
    monkeypatch.setitem(EXERCISES, "abs_once", None)  # So that the guide's is forgotten afterwards.
    assert "assert course.check(" in RELEASED[name]
    exec(RELEASED[name], {"__name__": "__main__"})


@each_exercise
def test_an_answer_of_the_wrong_kind_gets_feedback(name):
    for answer in None, 3j, lambda: None:
        assert repr(course.check(name, answer)).startswith("✗ Not yet.")


def test_no_solution_or_hidden_case_is_in_what_ships():
    """The wheel has workbench/ and notebooks/. A line that the compiler itself needs may be in it."""
    judges = "".join(
        path.read_text(encoding="utf-8")
        for path in (ROOT / "workbench" / "course").rglob("*.py")
        if "gallery" not in path.parts
    )
    copies = {lesson: lesson.for_student().cells for lesson in lessons()}
    for task, cells in ((task, copies[each]) for each in copies for task in each.tasks):
        assert [cell.source for cell in cells[task.position + 1 :][:2]] == [
            task.starter,
            task.visible_test,
        ]
        assert task.starter != task.solution and "seed" not in task.visible_test
        secret = {line.strip() for line in task.solution.splitlines() if line not in task.starter}
        assert not [line for line in secret if len(line) > 30 and line in judges]


def test_an_answer_that_knows_only_the_visible_cases_fails_the_hidden_ones():
    namespace = answered("tiles", "")
    shown = [*EXERCISES["tiles"].cases, *(case for case, _ in EXERCISES["tiles"].drawn(0))]
    known = {(length, size): boxes for length, size, boxes in shown}
    namespace["tiles"] = lambda *case: known.get(case)
    assert eval(TASKS["tiles"].visible_test, namespace).ok
    with pytest.raises(AssertionError):
        exec(TASKS["tiles"].all_tests, namespace)


WRONG_WORKLOAD = """
    for dispatch in [x for x in rewriter.module.walk() if x.name == "flow.dispatch" and x.workload]:
        size = dispatch.workload[0]
        with rewriter.before_op(dispatch):
            rewriter.set_operand(dispatch, 0, {})
"""


@pytest.mark.parametrize(
    "workload", ["rewriter.constant(0, size.type)", 'rewriter.value("arith.subi", size, size)']
)
def test_outlining_with_a_wrong_workload_is_refused(workload):
    """The verifier can see a constant, but only a run can see what is computed."""
    answer = TASKS["outline_by_axis"].solution + WRONG_WORKLOAD.format(workload)
    feedback = feedback_on("outline_by_axis", answer)
    assert not feedback.ok and "workload" in feedback.paragraphs[0]


def test_a_generator_that_never_ends_gets_short_feedback():
    feedback = course.check("tiles", lambda length, size: ((n, size) for n in itertools.count()))
    assert not feedback.ok and len(repr(feedback)) < 1000


def test_the_compilers_own_pattern_is_no_answer():
    built_in = wb.pipeline().pattern("merge_transposes")
    assert "the compiler's own pattern" in repr(course.check("join_transposes", built_in))


def test_hints_come_one_at_a_time(capsys):
    hints = EXERCISES["quick_exp"].hints
    for count in (1, 2, 3, 3):
        course.hint("quick_exp")
        said = capsys.readouterr().out
        assert [hint in said for hint in hints] == [n < count for n in range(3)]


def test_a_misspelt_exercise_is_an_error():
    with pytest.raises(wb.Error, match="did you mean `warm_up`"):
        course.hint("warmup")
    with pytest.raises(wb.Error, match="the name of the exercise comes first"):
        course.check(len, "warm_up")


def test_an_answers_text_stays_text():
    page = course.check("warm_up", lambda matrix: "<script>")._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_a_warning_does_not_reach_stderr_where_it_would_cost_the_mark(capsys):
    def noisy(matrix):
        print("careful", file=sys.stderr)
        return matrix.sum(axis=1)

    assert course.check("warm_up", noisy).ok
    assert capsys.readouterr().err == ""


def test_cost_counts_what_can_be_counted_by_hand():
    program = wb.trace(lambda x: np.exp(x) / x, np.zeros((8, 64), np.float32))
    plain = course.cost(wb.lower(program, "plain").final)
    assert (plain.allocated, plain.sweeps, plain.scalar_ops, plain.vector_ops) == (2, 2, 2, 0)
    assert (plain.divisions, plain.exponentials, plain.threaded) == (1, 1, False)
    steps = "hlo-to-linalg, fuse, tile{sizes=1,8}, tile-to-in-parallel, vectorize, plain"
    tuned = course.cost(wb.lower(program, steps).final)
    assert (tuned.allocated, tuned.sweeps, tuned.scalar_ops, tuned.vector_ops) == (1, 1, 0, 2)
    assert tuned.threaded
    with pytest.raises(wb.Error, match="not lowered to loops"):
        course.cost(program)


def test_cost_counts_the_sweeps_of_vectors_that_are_still_read_by_transfers():
    program = wb.trace(lambda x: x - x.max(axis=1, keepdims=True), np.zeros((8, 64), np.float32))
    steps = "hlo-to-linalg, fuse, tile, vectorize, bufferize"
    early, late = (wb.lower(program, steps + rest).final for rest in ("", ", plain"))
    assert "vector.transfer_read" in str(early) and "vector.transfer_read" not in str(late)
    assert course.cost(early).sweeps == course.cost(late).sweeps == 2


def test_the_guides_examples_work(tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    judge, _, _, new_op = re.findall(r"^```python.*?\n(.*?)^```$", guide, re.M | re.S)
    exec(new_op, {"__name__": "__main__"})

    monkeypatch.setitem(EXERCISES, "abs_once", None)  # So that it is forgotten afterwards.
    exec(judge, dict(vars(course.exercises.patterns)))
    source = tmp_path / "99_new.md"
    source.write_text(guide.split("````")[1].removeprefix("text"), encoding="utf-8")
    (task,) = Lesson(source).tasks
    for answer, is_right in (task.solution, True), (task.starter, False):
        namespace = {"__name__": "__main__", "wb": wb, "course": course}
        exec(answer, namespace)
        assert eval(task.visible_test, namespace).ok == is_right
        if is_right:
            exec(task.all_tests, namespace)


def test_the_manual_counts_the_exercises_and_the_points():
    guide, readme = (
        (ROOT / name).read_text(encoding="utf-8") for name in ("docs/teaching.md", "README.md")
    )
    assert all(f"{len(TASKS)} exercises" in text for text in (guide, readme))
    _, *taught = lessons()
    capstone = taught.pop(18)
    points = sum(lesson.points for lesson in taught)
    assert f"{points} points and the capstone {capstone.points}." in guide
