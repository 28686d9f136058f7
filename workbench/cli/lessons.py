"""Giving a student their own copy of the lessons, and opening it."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from workbench.ir import Error

TOUR = "01_tour.ipynb"


def shipped_lessons() -> list[Path]:
    """A wheel has the lessons inside the package; a checkout has them beside it."""
    package = Path(__file__).parent.parent
    folder = (
        package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    )
    return sorted(folder.glob("*.ipynb"))


def copy_missing_lessons(directory: Path) -> list[str]:
    """Copy the lessons that are not there, and name them. An existing file is never touched."""
    copied = []
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for lesson in shipped_lessons():
            if _create(directory / lesson.name, _without_outputs(lesson)):
                copied.append(lesson.name)
    except OSError as problem:
        raise Error(f"cannot put the lessons in {directory}: {problem.strerror}") from None
    return copied


def _create(path: Path, text: str) -> bool:
    try:
        file = path.open("x", encoding="utf-8")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()  # Half a lesson would pass for the student's own, and never be replaced.
        raise
    return True


def _without_outputs(lesson: Path) -> str:
    """A lesson asks for predictions, which its stored outputs would give away."""
    notebook = json.loads(lesson.read_text(encoding="utf-8"))
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell["outputs"], cell["execution_count"] = [], None
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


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
    return subprocess.call([*command, *flags])
