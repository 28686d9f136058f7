"""Which answer each check of an untidy notebook gets. test_marking.py runs them through nbgrader."""

import contextlib
import functools

import nbformat
import pytest

pytest.importorskip("nbgrader", reason="nbgrader is not installed")
pytest.importorskip("jupytext", reason="jupytext is not installed")
from teaching.grading.names import names_in
from teaching.grading.tidying import Unmarkable, tidied
from teaching.sources import lessons
from tests.course.untidy import EXERCISES, TIDIED, VERSIONS, WRONG, Student


@functools.cache
def release(name):
    return lessons(name)[0].for_student()


def graded(notebook):
    return [cell for cell in notebook.cells if "nbgrader" in cell.metadata]


def points(student, monkeypatch):
    """Runs the tidied copy here, with only the worked examples of each check."""
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    monkeypatch.setattr("workbench.course.checking.Exercise.drawn", lambda self, seed: [])
    names, total = {}, 0
    for cell in tidied(student.notebook, release("2")).cells:
        if cell.cell_type == "code" and "graph()" not in cell.source:
            with contextlib.suppress(Exception):
                exec(cell.source, names)
                total += cell.metadata.get("nbgrader", {}).get("points", 0)
    return total


@pytest.mark.parametrize("untidy", TIDIED)
def test_untidiness_neither_costs_nor_earns_a_mark(untidy, monkeypatch):
    right, wrong = Student(release("2")), Student(release("2"))
    for name in EXERCISES:
        wrong.write(name, WRONG[name])
    assert [points(TIDIED[untidy](each), monkeypatch) for each in (right, wrong)] == [4, 0]


@pytest.mark.parametrize("name", VERSIONS)
def test_the_version_that_counts_is_the_one_that_run_all_would_check(name, monkeypatch):
    edit, deserved = VERSIONS[name]
    assert points(edit(Student(release("2"))), monkeypatch) == deserved


@pytest.mark.slow
@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_a_tidy_notebook_is_left_as_it_is_and_each_answer_is_known_by_its_name(lesson):
    given = release(lesson.name)
    for notebook in given, lesson.for_marking():
        result = tidied(notebook, given)
        assert [x.metadata.nbgrader for x in graded(result)] == [
            x.metadata.nbgrader for x in graded(given)
        ]
        assert len(result.cells) == len(given.cells)
    assert not tidied(given, given).metadata.marking.remarks
    code = [names_in(cell.source) for cell in given.cells if cell.cell_type == "code"]
    for task in lesson.tasks:
        (name,) = names_in(task.starter).defined & names_in(task.visible_test).needed - {"course"}
        assert sum(name in each.defined for each in code) == 1  # No other cell gives it away.


def test_what_a_deleted_exercise_defined_for_the_next_one_is_put_back():
    given = release("multi_reduction")
    notebook = nbformat.from_dict(given)
    (table,) = [cell for cell in notebook.cells if "ARITH" in names_in(cell.source).defined]
    notebook.cells.remove(table)
    notebook.cells.append(nbformat.v4.new_code_cell("ARITH['add']"))
    result = tidied(notebook, given)
    assert table.source in [cell.source for cell in result.cells[:-1]]


@pytest.mark.parametrize(
    "where", ["own cell", "code cell", "copy", "new cell", "only new cell", None]
)
def test_a_written_answer_reaches_the_marker_wherever_it_is(where):
    given = release("capstone")
    notebook = nbformat.from_dict(given)
    blank = graded(notebook)[-1]
    place, new = notebook.cells.index(blank), nbformat.v4.new_markdown_cell
    notebook.cells[place : place + 1] = {
        "own cell": [new("Mine.", metadata=blank.metadata)],
        "code cell": [nbformat.v4.new_code_cell("Mine.", metadata=blank.metadata)],
        "copy": [new("Mine.", metadata=blank.metadata), blank],
        "new cell": [blank, new("Mine.")],
        "only new cell": [new("Mine.")],
        None: [blank],
    }[where]
    result = tidied(notebook, given)
    (marked,) = [cell for cell in graded(result) if cell.metadata.nbgrader.grade_id == "account"]
    assert marked.cell_type == "markdown"
    # nbgrader gives 0 unseen just if the text is unchanged.
    assert (marked.source == blank.source) == (where is None)
    assert ("Mine." in [cell.source for cell in result.cells]) == (where is not None)


def test_another_lesson_or_an_empty_notebook_cannot_be_marked():
    for notebook in release("capstone"), nbformat.v4.new_notebook():
        with pytest.raises(Unmarkable, match="neither this lesson's opening"):
            tidied(notebook, release("2"))
