"""A lesson's one source, and the two notebooks that are made from it.

A source is Markdown, as jupytext reads it: each `python` fence is a code cell. An exercise is two
cells. The first has the answer, and what the student gets in its place. The second calls
`course.check`, and again with hidden cases. `markers.py` tells those parts apart.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jupytext
from nbformat import NotebookNode, v4

from teaching import markers
from teaching.installing import install_cell

ROOT = Path(__file__).parent.parent
SOURCES = ROOT / "teaching" / "lessons"

_CHECK = re.compile(r"""^[^#\n]*\bcourse\.check\(\s*(?:name=)?["'](\w+)["']""", re.MULTILINE)
_JUPYTEXT_NOTES = {
    "lines_to_next_cell",
    "lines_to_end_of_cell_marker",
    "region_name",
    "cell_marker",
}
_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


class BadSource(Exception):
    """A source that breaks a rule, or a name that matches no source."""


@dataclass(frozen=True)
class Task:
    """An exercise as it stands in a lesson."""

    name: str
    points: int
    position: int  # Of the answer's cell in the source. The check is the next one.
    solution: str
    starter: str
    visible_test: str
    all_tests: str


@dataclass(frozen=True)
class Lesson:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int:
        if not re.match(r"\d\d(?!\d)", self.name):
            raise BadSource(
                f"{self.path.name}: a lesson's name starts with two digits, as in 07_name.md"
            )
        return int(self.name[:2])

    @property
    def stored(self) -> Path:
        """The student's copy, with its outputs."""
        return ROOT / "notebooks" / f"{self.name}.ipynb"

    @cached_property
    def text(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise BadSource(f"{self.path.name}: it is not saved as UTF-8") from None

    @cached_property
    def cells(self) -> list[NotebookNode]:
        cells = jupytext.reads(self.text, "md").cells
        if not cells or cells[0].cell_type != "markdown":
            raise BadSource(f"{self.path.name}:1: a lesson opens with its title, as in `# Title`")
        return cells

    @property
    def code(self) -> str:
        return "\n".join(cell.source for cell in self.cells if cell.cell_type == "code")

    def refusal(self, position: int, cause: str) -> BadSource:
        """It names the line on which that cell's text starts."""
        start = end = 0
        for cell in self.cells[: position + 1]:
            start = max(self.text.find(cell.source, end), end)
            end = start + len(cell.source)
        line = self.text.count("\n", 0, start) + 1
        return BadSource(f"{self.path.name}:{line}: {cause}")

    @property
    def title(self) -> str:
        return self.cells[0].source.partition("\n")[0].removeprefix("# ")

    def about(self, heading: str) -> str:
        """One of the lines that open a lesson: Goals, Needs or Time."""
        line = re.search(rf"^- \*\*{heading}:\*\* (.*(\n  .*)*)", self.cells[0].source, re.M)
        if line is None:
            raise BadSource(f"{self.path.name}: its first cell has no line `- **{heading}:** ...`")
        return " ".join(line[1].split())

    @cached_property
    def tasks(self) -> list[Task]:
        """Asking for them checks every cell, so that a slip publishes nothing."""
        for position, cell in enumerate(self.cells):
            if marker := markers.stray_marker(cell.source):
                raise self.refusal(position, f"a `{marker}` is misspelt or out of place")
            if markers.has_solution(cell.source) and cell.cell_type != "code":
                raise self.refusal(position, "a solution belongs in a `python` fence")
        tasks = [
            self._task(position)
            for position, cell in enumerate(self.cells)
            if markers.has_solution(cell.source)
        ]
        checks = {task.position + 1: task.name for task in tasks}
        names: set[str] = set()
        for position, cell in enumerate(self.cells):
            if cause := _slip_in_options(cell, is_check=position in checks):
                raise self.refusal(position, cause)
            if name := checks.get(position, cell.metadata.get("written")):
                if name in names:
                    raise self.refusal(position, f"`{name}` is set a second time")
                names.add(name)
        return tasks

    def _task(self, position: int) -> Task:
        answer, *rest = self.cells[position : position + 2]
        tests = rest[0].source if rest and rest[0].cell_type == "code" else ""
        visible = markers.without_hidden_tests(tests)
        if not (check := _CHECK.search(visible)):
            cause = 'the cell after this answer must call `course.check("name", answer)`'
            raise self.refusal(position, cause)
        solution, starter = markers.solved(answer.source), markers.unsolved(answer.source)
        points = rest[0].metadata.get("points", 1)
        return Task(check[1], points, position, solution, starter, visible, tests)

    @property
    def points(self) -> int:
        written = (cell.metadata["points"] for cell in self.cells if "written" in cell.metadata)
        return sum(task.points for task in self.tasks) + sum(written)

    def for_marking(self) -> NotebookNode:
        """With solutions and hidden tests, and with the starters as comments."""
        tasks = self.tasks
        cells = [self._copy(position) for position in range(len(self.cells))]
        for task in tasks:
            answer, test = cells[task.position : task.position + 2]
            answer.source = markers.solved_with_starter(answer.source)
            answer.metadata["has_starter"] = True
            answer.metadata["nbgrader"] = _grading(task.name, solution=True)
            test.metadata["nbgrader"] = _grading(f"{task.name}_check", task.points)
        if following := [lesson for lesson in lessons() if lesson.name > self.name]:
            link = f"Next: [{following[0].title}]({following[0].name}.ipynb)."
            if cells[-1].cell_type == "markdown" and "nbgrader" not in cells[-1].metadata:
                cells[-1].source += f"\n\n{link}"
            else:
                cells.append(v4.new_markdown_cell(link, id=f"cell-{len(cells)}"))
        if self.code:
            cells.insert(0, install_cell(self.code))
        metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
        return v4.new_notebook(cells=cells, metadata=metadata)

    def for_student(self) -> NotebookNode:
        notebook = self.for_marking()
        for cell in notebook.cells:
            if cell.metadata.pop("has_starter", False):
                cell.source = markers.unsolved(cell.source)
            cell.source = cell.metadata.pop("starter", markers.without_hidden_tests(cell.source))
        return notebook

    def _copy(self, position: int) -> NotebookNode:
        original = self.cells[position]
        new = v4.new_code_cell if original.cell_type == "code" else v4.new_markdown_cell
        text = original.source
        if "<!-- contents -->" in text:
            text = text.replace("<!-- contents -->", contents())
        cell = new(text, id=f"cell-{position}")
        if "tags" in original.metadata:
            cell.metadata["tags"] = list(original.metadata["tags"])
        if name := original.metadata.get("written"):  # The cell is a model answer, marked by hand.
            cell.metadata["starter"] = "*Double-click here, and write your answer.*"
            cell.metadata["nbgrader"] = _grading(name, original.metadata["points"], solution=True)
        return cell


def _slip_in_options(cell: NotebookNode, is_check: bool) -> str | None:
    """The options are what follows ```python or `<!-- #region`."""
    options = cell.metadata
    if "incorrectly_encoded_metadata" in options:
        text = options["incorrectly_encoded_metadata"]
        return f"`{text}` cannot be read: write numbers in digits, and text in double quotes"
    if unknown := options.keys() - {"points", "tags", "written", *_JUPYTEXT_NOTES}:
        return (
            f"there is no option `{min(unknown)}`; a cell may have `points`, `tags` and `written`"
        )
    tags = options.get("tags", [])
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        return 'tags are a list of names, as in `tags=["nbval-ignore-output"]`'
    if "written" in options:
        is_named = isinstance(options["written"], str) and re.fullmatch(
            r"[\w-]+", options["written"], re.A
        )
        if cell.cell_type != "markdown" or not is_named or not options.get("points"):
            return 'a written answer starts with `<!-- #region written="name" points=2 -->`'
    elif not is_check and "points" in options:
        return "points belong on the check that follows an answer, or on a written answer"
    elif "<!-- #endregion" in cell.source:
        return "an `#endregion` has no `<!-- #region` before it"
    points = options.get("points", 1)
    if type(points) not in (int, float) or not 0 <= points < math.inf:
        return f"points are a number from 0 up, and not `{points!r}`"
    return None


def _grading(name: str, points: int = 0, solution: bool = False) -> dict[str, object]:
    """nbgrader's metadata for a cell that a student fills in, or that earns points, or both."""
    roles = {"grade": points > 0, "solution": solution, "locked": not solution, "task": False}
    return {
        "schema_version": 3,
        "grade_id": name,
        **roles,
        **({"points": points} if points else {}),
    }


def lessons(*names: str) -> list[Lesson]:
    """All of them in order, or those that are named: by number, by name or by file."""
    every = [Lesson(path) for path in sorted(SOURCES.glob("*.md"))]
    every.sort(key=lambda lesson: lesson.number)  # This refuses a name with no number.
    chosen = []
    for name in (Path(name).stem for name in names):
        found = [each for each in every if name.zfill(2) in (each.name, *each.name.split("_", 1))]
        if not found:
            raise BadSource(f"there is no lesson `{name}` in teaching/lessons")
        chosen += found
    return chosen or every


def contents() -> str:
    """The table of the index."""
    rows = ["| | Lesson | You learn to | Time | Exercises |", "| --- | --- | --- | --- | --- |"]
    for lesson in lessons()[1:]:
        link = f"[{lesson.title}]({lesson.name}.ipynb)"
        time = lesson.about("Time").removeprefix("about ").rstrip(".")
        goals = lesson.about("Goals").rstrip(".")
        rows.append(f"| {lesson.number} | {link} | {goals} | {time} | {len(lesson.tasks)} |")
    return "\n".join(rows)
