"""Marks one submission in Gradescope's folders, by way of nbgrader, and writes results.json."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader.utils import determine_grade, is_grade, is_solution

from teaching.grading.tidying import Unmarkable, tidied
from workbench.version import __version__

_CUT_OFF = "Marking was cut off. Do several of your cells take very long, or never end?"


def mark(root: Path) -> None:
    """Gradescope may stop this at any moment, so there is a result from the start."""

    def report(results: dict[str, Any]) -> None:
        (root / "results").mkdir(exist_ok=True)
        (root / "results" / "results.json").write_text(json.dumps(results), encoding="utf-8")

    report({"score": 0, "output": _CUT_OFF})
    (lesson,) = (root / "source" / "lesson").glob("*.ipynb")
    settings = json.loads((root / "source" / "settings.json").read_text(encoding="utf-8"))
    try:
        marked = _autograded(lesson, _handed_in(root / "submission", lesson), settings["seconds"])
    except Unmarkable as reason:
        return report({"score": 0, "output": f"This could not be marked: {reason}."})
    tests = [_test(cell) for cell in marked.cells if is_grade(cell) and not is_solution(cell)]
    remarks = [*marked.metadata.marking.remarks, f"Marked by Workbench {__version__}."]
    report({"output": "\n".join(remarks), "tests": tests})


def _handed_in(folder: Path, lesson: Path) -> Path:
    """The notebook of the lesson's name; or the only one, since a download often gets another."""
    found = [
        path
        for path in sorted(folder.rglob("*.ipynb"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    chosen = [path for path in found if path.name == lesson.name] or found
    if len(chosen) != 1:
        raise Unmarkable(f"hand in one notebook, {lesson.name}, and not {len(chosen) or 'none'}")
    return chosen[0]


def _autograded(lesson: Path, submitted: Path, seconds: int) -> NotebookNode:
    try:
        notebook = nbformat.read(submitted, as_version=4)
    except Exception:  # What nbformat raises depends on how the file is broken.
        raise Unmarkable(f"{submitted.name} cannot be read as a notebook") from None
    with tempfile.TemporaryDirectory() as folder:

        def place(step: str) -> Path:
            (directory := Path(folder, step, lesson.stem)).mkdir(parents=True, exist_ok=True)
            return directory / lesson.name

        def nbgrader(*arguments: str) -> None:
            source = str(Path(__file__).parents[2])
            command = [sys.executable, "-m", "nbgrader", *arguments, lesson.stem]
            subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": source}, check=True)

        shutil.copy(Path(__file__).parents[1] / "nbgrader_config.py", folder)
        shutil.copy(lesson, place("source"))
        nbgrader("generate_assignment")
        tidied(notebook, nbformat.read(place("release"), as_version=4))  # It says why not.
        shutil.copy(submitted, place("submitted/student"))
        nbgrader("autograde", f"--Execute.timeout={seconds}")
        return nbformat.read(place("autograded/student"), as_version=4)


def _test(cell: NotebookNode) -> dict[str, Any]:
    """The feedback, without the traceback, which would show the hidden seed."""
    score, most = determine_grade(cell)
    errors = [output for output in cell.outputs if output.output_type == "error"]
    said = [
        x.evalue if x.ename == "AssertionError" else f"{x.ename}: {x.evalue}" for x in errors[:1]
    ]
    was_stopped = any(x.ename in ("KeyboardInterrupt", "CellTimeoutError") for x in errors)
    return {
        "name": cell.metadata.nbgrader.grade_id.removesuffix("_check"),
        "score": score or 0,
        "max_score": most,
        "output": "It ran out of time." if was_stopped else "".join(said) or "✓ Right.",
    }


if __name__ == "__main__":
    mark(Path(sys.argv[1]).resolve())
