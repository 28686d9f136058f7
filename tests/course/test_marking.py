"""From the sources to marks, through nbgrader's own commands."""

import csv
import os
import subprocess
import sys
import sysconfig

import nbformat
import pytest

from workbench import course

pytest.importorskip("nbgrader", reason="nbgrader is not installed")
pytest.importorskip("jupytext", reason="jupytext is not installed")
from teaching.answers import TASKS, answered, feedback_on
from teaching.marking import set_up
from teaching.sources import ROOT, lessons


def by_heart():
    """An answer to `unused` that passes the visible cases by knowing them."""
    solution, known = answered("unused", TASKS["unused"].solution)["unused"], {}
    course.check("unused", lambda module: known.setdefault(str(module), solution(module)))
    answer = f"def unused(module):\n    return {known!r}.get(str(module), [])"
    assert feedback_on("unused", answer).ok
    return answer


def run(folder, *command):
    private = {name: str(folder / ".home") for name in ("JUPYTER_CONFIG_DIR", "IPYTHONDIR")}
    # nbgrader calls `alembic` by name, as if the environment had been activated.
    programs = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | private | {"PYTHONPATH": str(ROOT), "PATH": programs}
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]


def by_id(notebook):
    return {
        cell.metadata.nbgrader.grade_id: cell
        for cell in notebook.cells
        if "nbgrader" in cell.metadata
    }


@pytest.mark.slow
def test_a_perfect_an_empty_and_a_partly_right_submission_get_their_marks(tmp_path):
    (lesson,), (capstone,) = lessons("reading_ir"), lessons("capstone")
    run(tmp_path, "teaching.marking", ".", lesson.name, capstone.name)
    run(tmp_path, "nbgrader", "generate_assignment", "*")
    for each in capstone, lesson:
        release = tmp_path / "release" / each.name / each.stored.name
        released = nbformat.read(release, as_version=4)
        assert [c.source for c in released.cells] == [c.source for c in each.for_student().cells]
        assert "starter" not in {key for cell in released.cells for key in cell.metadata}

    def submit(student, notebook, answers):
        for name, source in answers.items():
            by_id(notebook)[name].source = source
        path = tmp_path / "submitted" / student / lesson.name / lesson.stored.name
        path.parent.mkdir(parents=True)
        nbformat.write(notebook, path)

    solutions = {task.name: task.solution for task in lesson.tasks}
    submit("empty", nbformat.read(release, as_version=4), {})
    submit("perfect", nbformat.read(release, as_version=4), solutions)
    # This one works in the copy that `workbench lab` gives, and has blanked the check that it fails.
    partly = {"unused": by_heart(), "is_sum_of_squares": solutions["is_sum_of_squares"]}
    submit(
        "partly", nbformat.read(lesson.stored, as_version=4), partly | {"column_means_check": ""}
    )

    run(tmp_path, "nbgrader", "autograde", lesson.name)
    run(tmp_path, "nbgrader", "export")
    with (tmp_path / "grades.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["assignment"] == lesson.name]
    marks = {row["student_id"]: (float(row["score"]), float(row["max_score"])) for row in rows}
    assert marks == {"perfect": (4, 4), "empty": (0, 4), "partly": (2, 4)}


def test_setting_up_again_keeps_a_lecturers_edits(tmp_path):
    set_up(tmp_path, lessons("1"), "week_1")
    edited = tmp_path / "source" / "week_1" / "01_tour.ipynb"
    assert "BEGIN HIDDEN TESTS" in edited.read_text(encoding="utf-8")
    edited.write_text("mine")
    set_up(tmp_path, lessons("1", "2"), "week_1")
    assert edited.read_text() == "mine" and edited.with_name("02_reading_ir.ipynb").exists()
