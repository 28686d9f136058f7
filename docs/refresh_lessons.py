"""Runs the lessons that are named, or all of them, and stores their outputs."""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def refresh(path: Path) -> None:
    lesson = nbformat.read(path, as_version=4)
    metadata = lesson.metadata.copy()  # Running it would add this machine's Python version.
    NotebookClient(lesson, record_timing=False, store_widget_state=False).execute()
    lesson.metadata = metadata
    for cell in lesson.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(LIVE_WIDGET, None)  # With no kernel, it shows as an error.
    nbformat.write(lesson, path)


if __name__ == "__main__":
    os.environ["WORKBENCH_VECTOR_BITS"] = "256"
    for name in sys.argv[1:] or sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")):
        refresh(Path(name))
