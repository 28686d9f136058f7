"""Giving a student their own copy of the lessons, and opening it."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from workbench.ir import Error
from workbench.version import __version__

Notebook = dict[str, Any]

TOUR = "01_tour.ipynb"
INSTALL_CELL = "install"  # The id of the cell that opens a lesson. `teaching/installing.py` has it.
NO_SOURCE = 'SOURCE = ""'


def shipped_lessons() -> list[Path]:
    """A wheel has the lessons inside the package; a checkout has them beside it."""
    package = Path(__file__).parent.parent
    folder = (
        package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    )
    return sorted(folder.glob("*.ipynb"))


def copy_missing_lessons(directory: Path, source: str = "") -> list[str]:
    """Copy the lessons that are not there, and name them. An existing file is never touched."""
    return _create_all(directory, {x.name: _for_student(x, source) for x in shipped_lessons()})


def add_revised_lessons(directory: Path, source: str = "") -> list[str]:
    """Beside a copy from another version, put this version's, with the student's answers in it."""
    revised = {}
    for lesson in shipped_lessons():
        try:
            own = _latest_copy(directory, lesson)
            answers = {_exercise_of(cell): cell["source"] for cell in own["cells"]}
        except (OSError, ValueError, LookupError, TypeError):
            continue  # It is damaged, and the student's to mend.
        if _version_of(own) >= Version(__version__):
            continue
        new = _for_student(lesson, source)
        texts = {"".join(cell["source"]) for cell in own["cells"]}
        given = [x for x in new["cells"] if not _exercise_of(x) and x.get("id") != INSTALL_CELL]
        if {"".join(cell["source"]) for cell in given} <= texts:
            continue
        for cell in new["cells"]:
            if name := _exercise_of(cell):
                cell["source"] = answers.get(name, cell["source"])
        revised[f"{lesson.stem}.v{__version__}.ipynb"] = new
    return _create_all(directory, revised)


def _latest_copy(directory: Path, lesson: Path) -> Notebook:
    paths = [directory / lesson.name, *directory.glob(f"{lesson.stem}.v*.ipynb")]
    return max((json.loads(path.read_bytes()) for path in paths), key=_version_of)


def _version_of(notebook: Notebook) -> Version:
    return Version(notebook["metadata"].get("workbench_version", "0.1.0"))


def _exercise_of(cell: dict[str, Any]) -> str | None:
    """The name of the exercise, if this is the cell for its answer."""
    grading = cell["metadata"].get("nbgrader", {})
    return grading["grade_id"] if grading.get("solution") else None


def _create_all(directory: Path, notebooks: dict[str, Notebook]) -> list[str]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        return [name for name, notebook in notebooks.items() if _create(directory / name, notebook)]
    except OSError as problem:
        raise Error(f"cannot put the lessons in {directory}: {problem.strerror}") from None


def _create(path: Path, notebook: Notebook) -> bool:
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")
    except OSError:
        path.unlink()  # Half a lesson would pass for the student's own, and never be replaced.
        raise
    return True


def _for_student(lesson: Path, source: str) -> Notebook:
    """It installs from `source`. It has no outputs, which would give its predictions away."""
    notebook = json.loads(lesson.read_text(encoding="utf-8"))
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["outputs"], cell["execution_count"] = [], None
        if source and cell.get("id") == INSTALL_CELL:
            cell["source"] = [x.replace(NO_SOURCE, f"SOURCE = {source!r}") for x in cell["source"]]
    notebook.setdefault("metadata", {})["workbench_version"] = __version__
    return notebook


def open_lab(directory: Path, flags: Sequence[str]) -> int:
    """Run JupyterLab on the tour. It prints its address, and opens a browser if there is one."""
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{TOUR}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in flags:
        command.append("--allow-root")
    if not any(flag.startswith(("--notebook-dir", "--ServerApp.root_dir")) for flag in flags):
        command.append(f"--ServerApp.root_dir={directory.resolve()}")
    sys.stdout.flush()
    if os.name == "posix":  # Become Jupyter, so that Ctrl-C and `kill` reach it.
        os.execv(sys.executable, [*command, *flags])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches Jupyter too, which ends in order.
    return subprocess.call([*command, *flags])
