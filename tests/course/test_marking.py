"""From the sources to marks, through nbgrader's own commands."""

import ast
import csv
import json
import os
import re
import runpy
import subprocess
import sys
import sysconfig

import nbformat
import pytest

from workbench import course

pytest.importorskip("nbgrader", reason="nbgrader is not installed")
pytest.importorskip("jupytext", reason="jupytext is not installed")
from nbgrader.converters.base import NbGraderException

from teaching import markers
from teaching.answers import TASKS, answered, feedback_on
from teaching.grading.releasing import UseStarters
from teaching.marking import set_up
from teaching.sources import ROOT, lessons
from tests.course.untidy import MEANS, RIGHT, SQUARES, TIDIED, UNUSED, VERSIONS, WRONG, Student

LESSON, FILE = "02_reading_ir", "02_reading_ir.ipynb"


def by_heart():
    """An answer to `unused` that passes the visible cases by knowing them."""
    solution, known = answered("unused", TASKS["unused"].solution)["unused"], {}
    course.check("unused", lambda module: known.setdefault(str(module), solution(module)))
    answer = f"def unused(module):\n    return {known!r}.get(str(module), [])"
    assert feedback_on("unused", answer).ok
    return answer


def run(folder, *command, status=0):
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
    assert done.returncode == status, done.stderr[-4000:]
    return done.stderr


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


def released(folder):
    """A course with lesson 2 handed out, and the notebook that the students got."""
    set_up(folder, lessons("2"))
    run(folder, "nbgrader", "generate_assignment", LESSON)
    return nbformat.read(folder / "release" / LESSON / FILE, as_version=4)


def hand_in(folder, student, notebook, name=f"{LESSON}/{FILE}"):
    path = folder / "submitted" / student / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(notebook if isinstance(notebook, str) else json.dumps(notebook))


def exported(folder):
    """Each student's score, which is None if there is none, and their remarks."""
    run(folder, "nbgrader", "export")
    with (folder / "grades.csv").open(encoding="utf-8") as file:
        rows = {row["student_id"]: row for row in csv.DictReader(file)}
    scores = {name: float(row["score"]) if row["score"] else None for name, row in rows.items()}
    return scores, {name: row["remarks"] for name, row in rows.items()}


def marked(folder, *flags, status=0):
    def submitted():
        return {x: x.read_bytes() for x in (folder / "submitted").rglob("*") if x.is_file()}

    before = submitted()
    run(folder, "nbgrader", "autograde", LESSON, *flags, status=status)
    results = exported(folder)
    assert submitted() == before
    return results


@pytest.mark.slow
def test_untidy_notebooks_get_the_marks_of_their_answers(tmp_path):
    """test_tidying.py tries each kind of untidiness alone, with right and with wrong answers."""
    given, deserved = released(tmp_path), {}
    histories = {
        ("answer_pasted", "check_pasted", "both_pasted_at_the_end"): [],
        ("retyped_and_check_deleted", "retyped_below_the_check", "retyped_above_the_starter"): [],
        ("function_split", "text_split_twice", "merged_into_the_check", "imports_deleted"): [],
        ("types_changed", "all_reversed"): [MEANS],
        ("checks_disarmed", "metadata_spoilt"): [UNUSED, SQUARES],
    }
    for history, wrong in histories.items():
        student, name = Student(given), history[0]
        for exercise in wrong:
            student.write(exercise, WRONG[exercise])
        for step in history:
            TIDIED[step](student)
        hand_in(tmp_path, name, student.notebook)
        deserved[name] = 4 - sum(TASKS[exercise].points for exercise in wrong)
    for name in "skipped_and_deleted", "spoilt_in_a_copy":
        edit, deserved[name] = VERSIONS[name]
        hand_in(tmp_path, name, edit(Student(given)).notebook)
    # One check shows "Right" as a result before its hidden part fails, and a right answer logs.
    noise = "import logging; logging.basicConfig(); get_ipython().ast_node_interactivity = 'all'"
    logs = RIGHT[SQUARES].replace(":\n", ":\n    logging.warning('called')\n", 1)
    student = Student(given).write(UNUSED, by_heart()).write(SQUARES, logs)
    hand_in(tmp_path, "noisy", student.type(noise, above=UNUSED).notebook)

    scores, remarks = marked(tmp_path)
    assert scores == deserved | {"noisy": 3}
    assert remarks["skipped_and_deleted"] == "unused_check was missing, and was put back"
    assert "unused has several versions" in remarks["spoilt_in_a_copy"]
    run(tmp_path, "nbgrader", "generate_feedback", LESSON, "--student", "skipped_and_deleted")
    (page,) = (tmp_path / "feedback").rglob("*.html")
    assert remarks["skipped_and_deleted"] in page.read_text(encoding="utf-8")


@pytest.mark.slow
def test_an_answer_that_exits_crashes_or_hangs_costs_only_its_own_marks(tmp_path):
    given = released(tmp_path)
    # Only the check that is sure to hang has a short limit, so a busy machine changes nothing.
    with (tmp_path / "nbgrader_config.py").open("a") as config:
        config.write(
            "import os\n"
            "if os.path.exists('hurry'):\n"
            "    c.Execute.timeout_func = lambda cell: 3 if 'check(\"unused' in cell.source else 900\n"
        )
    stubborn = "while True:\n        try: time.sleep(9)\n        except BaseException: pass"
    answers = {
        "exits": ("exit()\n    " + RIGHT[UNUSED].split("    ")[1], "unused_check called exit()"),
        "crashes": ("ctypes.string_at(0)", "unused_check killed the kernel"),
        "hangs_printing": ("while True: print('x' * 999); time.sleep(1e-4)", "ran out of time"),
        "hangs_stubbornly": (stubborn, "unused_check ran out of time"),
    }
    for name, (body, _) in answers.items():
        answer = f"import ctypes, time\ndef unused(module):\n    {body}"
        hand_in(tmp_path, name, Student(given).write(UNUSED, answer).notebook)
    twice = Student(given).write(MEANS, "import os; os._exit(0)").type("quit()", above=SQUARES)
    hand_in(tmp_path, "twice", twice.type("import os; os._exit(1)", above=UNUSED).notebook)

    (tmp_path / "hurry").touch()
    run(tmp_path, "nbgrader", "autograde", LESSON, "--student", "hangs_*")
    (tmp_path / "hurry").unlink()
    scores, remarks = marked(tmp_path)
    assert scores == dict.fromkeys([*answers, "twice"], 3)
    assert all(remark in remarks[name] for name, (_, remark) in answers.items()), remarks
    assert "column_means killed the kernel" in remarks["twice"]


@pytest.mark.slow
def test_a_notebook_that_cannot_be_marked_is_listed_with_the_reason_and_no_score(tmp_path):
    given = released(tmp_path)
    solved = Student(given).notebook
    hand_in(tmp_path, "renamed", solved, f"{LESSON}/reading, (1).ipynb")
    hand_in(tmp_path, "zipped", "PK", f"{LESSON}/work.zip")
    hand_in(tmp_path, "misfiled", solved, FILE)
    hand_in(tmp_path, "cut_short", json.dumps(solved)[:900])
    hand_in(tmp_path, "not_a_notebook", "[]")
    hand_in(tmp_path, "other_lesson", lessons("3")[0].for_student())
    hand_in(tmp_path, "no_workbench", solved)
    startup = tmp_path / ".home" / "profile_default" / "startup" / "uninstall.py"
    startup.parent.mkdir(parents=True, exist_ok=True)
    startup.write_text(
        "import os, sys\nif 'no_workbench' in os.getcwd(): sys.modules['workbench'] = None"
    )
    hand_in(tmp_path, "two_files", given)
    hand_in(tmp_path, "two_files", solved, f"{LESSON}/02_reading_ir-Copy1.ipynb")
    (tmp_path / "submitted" / "absent").mkdir()
    reasons = {
        "renamed": f"there is no {LESSON}/{FILE}, but there is {LESSON}/reading, (1).ipynb",
        "zipped": "work.zip",
        "misfiled": f"but there is {FILE}",
        "cut_short": "cannot be read as a notebook",
        "not_a_notebook": "cannot be read as a notebook",
        "other_lesson": "neither this lesson's opening nor any of its exercises",
        "no_workbench": "will say why",
    }
    scores, remarks = marked(tmp_path, status=1)
    assert scores == dict.fromkeys(reasons) | {"two_files": 0, "absent": 0}
    for name, reason in reasons.items():
        assert remarks[name].startswith("not marked: ") and reason in remarks[name]
    assert "Copy1" in remarks["two_files"] and remarks["absent"] == f"not handed in: {FILE}"

    hand_in(tmp_path, "two_files", solved)  # nbgrader skips a student whom it has marked before.
    scores, remarks = exported(tmp_path)
    assert scores["two_files"] is None and "has changed since" in remarks["two_files"]


OLD_SETTINGS = """
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import ClearSolutions
class UseStarters(ClearSolutions):
    pass
c = get_config()
c.CourseDirectory.course_id = "workbench"
c.GenerateAssignment.preprocessors = [
    UseStarters if step is ClearSolutions else step
    for step in GenerateAssignment.preprocessors.default()
]
c.OverwriteCells.add_missing_cells = True
c.Execute.timeout = 900
"""


@pytest.mark.slow
def test_a_course_folder_of_the_first_release_is_upgraded_and_marks_as_it_should(tmp_path):
    (lesson,) = lessons("2")
    source = lesson.for_marking()
    for task in lesson.tasks:
        answer = source.cells[task.position + 1]
        answer.source, answer.metadata.starter = task.solution, task.starter
        del answer.metadata["has_starter"]
    (tmp_path / "source" / LESSON).mkdir(parents=True)
    nbformat.write(source, tmp_path / "source" / LESSON / FILE)
    (tmp_path / "nbgrader_config.py").write_text(OLD_SETTINGS)
    given = released(tmp_path)
    assert (tmp_path / "nbgrader_config.py").read_text().startswith(OLD_SETTINGS)
    assert [cell.source for cell in given.cells] == [x.source for x in lesson.for_student().cells]
    hand_in(tmp_path, "old", Student(given).paste(UNUSED).skip(MEANS).notebook)
    assert marked(tmp_path)[0] == {"old": 3}


def release_after(edit, name=UNUSED):
    """The answer cell that students get, after a lecturer has edited its text in source/."""
    cell = by_id(lessons("2")[0].for_marking())[name]
    cell.source = edit(cell.source)
    resources = {"nbgrader": {"notebook": LESSON}, "language": "python"}
    return UseStarters().preprocess_cell(cell, resources, 6)[0].source


@pytest.mark.parametrize(
    "name, old, new",
    [
        (UNUSED, "def unused(module):", "# Mind the regions.\ndef unused(module: 'Module'):"),
        (UNUSED, "names = []", "names = list()"),
        (SQUARES, "Your code here.", "Start from reduce.operands."),
        (MEANS, "dense<3.0>", "dense<4.0>"),
        (MEANS, "%means", "%result"),
    ],
)
def test_an_edit_in_source_reaches_the_students(name, old, new):
    assert (
        release_after(lambda text: text.replace(old, new), name)
        == TASKS[name].starter.replace(old, new)
        != TASKS[name].starter
    )


def test_a_formatter_leaves_the_starter_as_it_was():
    assert release_after(lambda text: text.replace("#> ", "# > ")) == TASKS[UNUSED].starter


@pytest.mark.parametrize(
    "old, new",
    [
        ("BEGIN SOLUTION", "BEGIN SOLUTON"),
        ("### END SOLUTION", ""),
        ("###.*", ""),
        ("$", "# END HIDDEN TESTS"),
    ],
)
def test_an_edit_in_source_that_breaks_the_markers_is_refused(old, new):
    with pytest.raises(NbGraderException, match=f"{FILE}, cell 7: "):
        release_after(lambda text: re.sub(old, new, text))


@pytest.mark.slow
@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_the_starters_in_source_are_only_comments(lesson):
    def meaning(code):
        return re.sub(r"\\n *//(?:>| ###).*?(?=\\n)", "", ast.dump(ast.parse(code)))

    cells = lesson.for_marking().cells
    for task in lesson.tasks:
        text = cells[task.position + 1].source
        assert markers.unsolved(text) == task.starter and meaning(text) == meaning(task.solution)
        if "//>" in text:
            assert feedback_on(task.name, text).ok


def test_nbgrader_does_not_go_on_without_the_courses_own_steps(tmp_path, monkeypatch):
    set_up(tmp_path, [])
    monkeypatch.setitem(sys.modules, "teaching.grading", None)
    with pytest.raises(SystemExit, match="make marking"):
        runpy.run_path(str(tmp_path / "nbgrader_config.py"))


def test_setting_up_again_keeps_a_lecturers_edits(tmp_path):
    set_up(tmp_path, lessons("1"), "week_1")
    edited = tmp_path / "source" / "week_1" / "01_tour.ipynb"
    assert "BEGIN HIDDEN TESTS" in edited.read_text(encoding="utf-8")
    edited.write_text("mine")
    set_up(tmp_path, lessons("1", "2"), "week_1")
    assert edited.read_text() == "mine" and edited.with_name("02_reading_ir.ipynb").exists()
