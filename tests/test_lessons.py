"""The student's copies: what they are made from, what they hold, and what they give under nbval."""

import os
import re
import runpy
import subprocess
import sys

import nbformat
import pytest

pytest.importorskip("jupytext", reason="jupytext is not installed")
from teaching import refresh, sources
from teaching.sources import ROOT, BadSource, Lesson, lessons
from tests import tools
from workbench.course.checking import EXERCISES, Exercise

each_lesson = pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)


def stored(lesson):
    return nbformat.read(lesson.stored, as_version=4)


@pytest.mark.parametrize(
    "lesson",
    [
        pytest.param(each, id=each.name, marks=() if "tour" in each.name else pytest.mark.slow)
        for each in lessons()
    ],
)
def test_lesson_gives_its_stored_outputs(lesson):
    pytest.importorskip("nbval", reason="nbval is not installed")
    if "import torch" in lesson.path.read_text(encoding="utf-8"):
        tools.transformers()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += ["--nbval", "--nbval-current-env"]
    command += ["--nbval-sanitize-with", str(ROOT / "tests" / "nbval.cfg"), str(lesson.stored)]
    # The stored IR is for 256-bit registers, whatever this processor has.
    environment = os.environ | {"WORKBENCH_VECTOR_BITS": "256", "PYTHONPATH": str(ROOT)}
    environment["PYTHONUTF8"] = "1"  # Or nbval misreads its settings on Windows.
    run = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    assert run.returncode == 0, run.stdout[-6000:]


@pytest.mark.slow
def test_the_language_model_lesson_goes_on_without_a_network(tmp_path):
    tools.transformers()
    cells = [cell.source for cell in stored(*lessons("23")).cells if cell.cell_type == "code"]
    code = "\n".join([*cells, "assert write(better) == write(kernel) and old > 0"])
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True)
    assert run.returncode == 0 and "with random weights" in run.stdout, run.stderr


def test_each_notebook_has_a_source():
    assert sorted((ROOT / "notebooks").glob("*.ipynb")) == [each.stored for each in lessons()]


@each_lesson
def test_lesson_is_what_its_source_makes(lesson):
    """`make lessons` makes it."""
    made = refresh.with_stored_outputs(lesson)
    assert made is not None and nbformat.writes(made) == nbformat.writes(stored(lesson))


@each_lesson
def test_lesson_shows_everything_with_no_kernel(lesson):
    assert "vnd.jupyter.widget" not in lesson.stored.read_text(encoding="utf-8")
    for cell in stored(lesson).cells:
        outputs = cell.get("outputs", [])
        assert not [x for x in outputs if x.output_type == "error" or x.get("name") == "stderr"]
        shown = "".join(str(x.get("data", "")) for x in outputs)
        pages = "".join(x.get("data", {}).get("text/html", "") for x in outputs)
        assert "<script" not in pages and "<svg" not in pages  # GitHub would drop them.
        last_line = cell.source.splitlines()[-1] if cell.cell_type == "code" else ""
        if last_line.endswith(".graph()"):
            assert "image/svg+xml" in shown
        if last_line.startswith(("wb.explore(", "wb.show.")) or "plt.subplots" in cell.source:
            assert "text/html" in shown or "image/" in shown
        if last_line.startswith("course.check("):
            assert "Not yet" in shown


@pytest.mark.parametrize("lesson", lessons()[1:], ids=lambda lesson: lesson.name)
def test_lesson_has_the_parts_of_one(lesson):
    text = "\n".join(cell.source for cell in stored(lesson).cells)
    assert lesson.about("Goals") and re.fullmatch(r"about \d+ \w+\.", lesson.about("Time"))
    for part in "**Predict", "**Change something.**", "\n## Recap\n", "\n## Further reading\n":
        assert part in text
    assert len(lesson.tasks) >= 2
    assert all(name < lesson.name for name in re.findall(r"\((\w+)\.ipynb", lesson.about("Needs")))
    # A student's folder has the lessons and nothing else.
    for target in re.findall(r"\]\(([\w./]+\.\w+)", text):
        assert "/" not in target and (ROOT / "notebooks" / target).exists()
    for path in re.findall(r"`(workbench/[\w/.]+)`", text):
        assert (ROOT / path).exists()


SOURCE = """# Title

Some prose.

```python
### BEGIN SOLUTION
answer = 42
### STARTER
answer = 0
### END SOLUTION
```

```python
course.check("warm_up", answer)
### BEGIN HIDDEN TESTS
assert answer == 42
### END HIDDEN TESTS
```
"""


@pytest.mark.parametrize(
    "old, new",
    [
        ("### END SOLUTION", ""),
        ("### BEGIN SOLUTION", "# BEGIN SOLUTION"),
        ("### STARTER", "### Starter"),
        ("### END HIDDEN TESTS", "### END"),
        ('course.check("warm_up", answer)', "answer"),
    ],
)
def test_a_slip_in_a_marker_publishes_nothing(tmp_path, old, new):
    good, bad = tmp_path / "98_good.md", tmp_path / "99_bad.md"
    good.write_text(SOURCE)
    bad.write_text(SOURCE.replace(old, new))
    assert "42" not in nbformat.writes(Lesson(good).for_student())
    with pytest.raises(BadSource, match="99_bad.md"):
        Lesson(bad).for_student()


WRITTEN = '<!-- #region written="why" points=2 -->\nBecause.\n<!-- #endregion -->\n'


@pytest.fixture
def course(tmp_path, monkeypatch):
    """Writes lessons into an empty course, and runs `make lessons` on it with no kernel."""
    (tmp_path / "notebooks").mkdir()
    monkeypatch.setattr(sources, "SOURCES", tmp_path)
    monkeypatch.setattr(sys, "argv", ["refresh"])
    for module in sources, refresh:
        monkeypatch.setattr(module, "ROOT", tmp_path)
    ran = []
    monkeypatch.setattr(refresh.NotebookClient, "execute", lambda self, **_: ran.append(self.nb))

    def make(**texts):
        """Gives how many lessons were run."""
        ran.clear()
        for name, text in texts.items():
            (tmp_path / f"{name}.md").write_text(text)
        refresh.main()
        return len(ran)

    return make


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("```python\ncourse", "```python points=two\ncourse", ":14: `points=two` cannot be read"),
        ("```python\ncourse", '```python points="2"\ncourse', ":14: points are a number"),
        ("```python\ncourse", "```python points=-1\ncourse", ":14: points are a number"),
        ("```python\ncourse", "```python point=2\ncourse", ":14: there is no option `point`"),
        ("```python\n###", "```python points=2\n###", ":6: points belong on the check"),
        ("```python\n###", "```py3\n###", "a solution belongs in a `python` fence"),
        ("course.check", "# course.check", ":6: the cell after this answer must call"),
        ('"warm_up"', '"warmup"', ":14: `warmup` has no judge; did you mean `warm_up`"),
        ('"warm_up"', '"mine"', "imported in workbench/course/exercises/__init__.py"),
        (" points=2", "", ":21: a written answer starts with"),
        ('"why"', '"warm_up"', ":21: `warm_up` is set a second time"),
        ("Some prose.", "[Back](03_gone.ipynb)", ":1: there is no lesson `03_gone`"),
    ],
)
def test_a_slip_in_a_lesson_is_refused_with_its_line(course, tmp_path, old, new, complaint):
    with pytest.raises(SystemExit, match=f"07_new.md.*{re.escape(complaint)}"):
        course(**{"06_good": SOURCE, "07_new": f"{SOURCE}\n{WRITTEN}".replace(old, new)})
    assert not list((tmp_path / "notebooks").iterdir())


@pytest.mark.parametrize("name", ["new", "7_new", "100_new"])
def test_a_lesson_needs_a_number(course, name):
    with pytest.raises(SystemExit, match=f"{name}.md: a lesson's name starts with two digits"):
        course(**{name: SOURCE})


@pytest.mark.parametrize(
    "check",
    [
        "course.check('warm_up'",
        '# Try it.\ncourse.check("warm_up"',
        'print(1)\ncourse.check(\n"warm_up"',
    ],
)
def test_a_check_may_be_spelt_in_any_way(tmp_path, check):
    path = tmp_path / "07_new.md"
    path.write_text(SOURCE.replace('course.check("warm_up"', check) + "\n" + WRITTEN)
    assert [task.name for task in Lesson(path).tasks] == ["warm_up"] and Lesson(path).points == 3


def test_a_notebook_follows_its_source_and_any_other_is_kept(course, tmp_path):
    assert course(**{"01_moved": SOURCE, "02_gone": SOURCE}) == 2
    mine = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("1")])
    nbformat.write(mine, tmp_path / "notebooks" / "mine.ipynb")
    (tmp_path / "01_moved.md").rename(tmp_path / "05_moved.md")
    (tmp_path / "02_gone.md").unlink()
    assert course() == 0
    assert sorted(path.stem for path in tmp_path.glob("*/*.ipynb")) == ["05_moved", "mine"]


def test_a_lesson_is_run_again_when_its_judge_changes(course, tmp_path, monkeypatch):
    def judged_by(text):
        path = tmp_path / "own_judges.py"
        path.write_text(f"def judge(answer):\n    {text}\n")
        module = runpy.run_path(str(path))
        monkeypatch.setitem(EXERCISES, "warm_up", Exercise(module["judge"], [], [], ""))
        return course(**{"01_first": SOURCE})

    assert [judged_by(text) for text in ("pass", "pass", "assert answer")] == [1, 0, 1]


def test_stored_outputs_outlive_new_prose_but_not_new_code(tmp_path):
    tour = lessons("1")[0]
    text = tour.path.read_text(encoding="utf-8")
    edited = tmp_path / tour.path.name
    edited.write_text(text.replace("Three things", "Only three things"), encoding="utf-8")
    kept = refresh.with_stored_outputs(Lesson(edited))
    assert "Only three things" in nbformat.writes(kept) and kept.cells[2].outputs
    edited.write_text(text.replace("default_rng(0)", "default_rng(1)"), encoding="utf-8")
    assert refresh.with_stored_outputs(Lesson(edited)) is None


def test_a_lesson_is_named_by_number_name_or_file():
    names = ["9", "09", "outlining", "09_outlining", "notebooks/09_outlining.ipynb"]
    assert {each.name for each in lessons(*names)} == {"09_outlining"}
    with pytest.raises(sources.BadSource, match="no lesson `outlines`"):
        lessons("outlines")
