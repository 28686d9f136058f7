"""Makes the student's copies in notebooks/ from the sources, and stores their outputs.

A lesson is run only if its code or its judges have changed, so an edit to the prose takes no time.
"""

from __future__ import annotations

import argparse
import hashlib
import inspect
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from teaching.sources import ROOT, BadSource, Lesson, lessons
from workbench.cli.lessons import INSTALL_CELL
from workbench.course import checking, choices, judging
from workbench.course.checking import EXERCISES
from workbench.ir import suggestion

LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def with_stored_outputs(lesson: Lesson) -> NotebookNode | None:
    """The student's copy with the outputs that are stored, or None if they are for other code."""
    if not lesson.stored.exists():
        return None
    notebook, before = _unrun(lesson), nbformat.read(lesson.stored, as_version=4)
    new, old = _code(notebook), _code(before)
    if notebook.metadata.judges != before.metadata.get("judges"):
        return None
    if [cell.source for cell in new] != [cell.source for cell in old]:
        return None
    for cell, stored in zip(new, old, strict=True):
        cell.outputs, cell.execution_count = stored.outputs, stored.execution_count
    return notebook


def with_new_outputs(lesson: Lesson) -> NotebookNode:
    notebook = _unrun(lesson)
    metadata = notebook.metadata.copy()  # Running it would add this machine's Python version.
    # The stored IR is for 256-bit registers, whatever this processor has.
    environment = os.environ | {"WORKBENCH_VECTOR_BITS": "256", "PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
        client.execute(env=environment, cwd=folder)
    notebook.metadata = metadata
    for cell in _code(notebook):
        for output in cell.outputs:
            output.get("data", {}).pop(LIVE_WIDGET, None)  # With no kernel, it shows as an error.
    return notebook


def _unrun(lesson: Lesson) -> NotebookNode:
    """The student's copy, with a digest of the files that its checks' feedback comes from."""
    notebook = lesson.for_student()
    for task in lesson.tasks:
        if task.name not in EXERCISES:
            advice = suggestion(task.name, EXERCISES) or (
                "; is its file imported in workbench/course/exercises/__init__.py?"
            )
            raise lesson.refusal(task.position + 1, f"`{task.name}` has no judge{advice}")
    parts = [checking, choices, judging, *(EXERCISES[task.name].judge for task in lesson.tasks)]
    files = dict.fromkeys(map(inspect.getfile, parts))
    text = "".join(Path(file).read_text(encoding="utf-8") for file in files)
    notebook.metadata.judges = hashlib.sha256(text.encode()).hexdigest()[:16]
    return notebook


def check_links(lesson: Lesson) -> None:
    """Renumbering a lesson breaks the links to it."""
    names = [each.name for each in lessons()]
    for position, cell in enumerate(lesson.cells):
        for name in re.findall(r"\]\(([\w-]+)\.ipynb", cell.source):
            if name not in names:
                raise lesson.refusal(
                    position, f"there is no lesson `{name}` to link to{suggestion(name, names)}"
                )


def clear_away_old_notebooks() -> None:
    """A renumbered lesson takes its outputs along. A notebook that was not made here is kept."""
    stored = [lesson.stored for lesson in lessons()]
    for path in sorted(set((ROOT / "notebooks").glob("*.ipynb")) - set(stored)):
        cells = nbformat.read(path, as_version=4).cells
        ids = [cell.get("id") for cell in cells if cell.get("id") != INSTALL_CELL]
        heirs = [new for new in stored if new.name[2:] == path.name[2:] and not new.exists()]
        if not ids or ids != [f"cell-{position}" for position in range(len(ids))]:
            print(f"warning: notebooks/{path.name} has no source", file=sys.stderr)
        elif heirs:
            print(f"Renamed {path.name} to {path.rename(heirs[0]).name}")
        else:
            path.unlink()
            print(f"Removed {path.name}, whose source is gone")


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m teaching.refresh", description=__doc__)
    parser.add_argument("lessons", nargs="*", help="numbers or names; by default, all")
    parser.add_argument("--run", action="store_true", help="run them even if nothing has changed")
    arguments = parser.parse_args()
    try:
        chosen = lessons(*arguments.lessons)
        for lesson in chosen:  # Every slip is found before any file changes.
            _unrun(lesson)
            check_links(lesson)
        clear_away_old_notebooks()
        for lesson in chosen:
            notebook = None if arguments.run else with_stored_outputs(lesson)
            if notebook is None:
                start = time.perf_counter()
                notebook = with_new_outputs(lesson)
                print(f"Ran {lesson.name} in {time.perf_counter() - start:.0f} s", flush=True)
            nbformat.write(notebook, lesson.stored)
    except (BadSource, CellExecutionError) as problem:
        sys.exit(f"\nerror: {problem}")


if __name__ == "__main__":
    main()
