"""nbval runs each lesson, and compares its outputs with the stored ones."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize(
    "lesson",
    [
        pytest.param(p, id=p.stem, marks=() if "tour" in p.name else pytest.mark.slow)
        for p in LESSONS
    ],
)
def test_lesson_gives_its_stored_outputs(lesson):
    pytest.importorskip("nbval", reason="nbval is not installed")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--nbval",
        "--nbval-current-env",
    ]
    command += ["--nbval-sanitize-with", str(ROOT / "tests" / "nbval.cfg"), str(lesson)]
    # The stored IR is for 256-bit registers, whatever this processor has.
    environment = os.environ | {"WORKBENCH_VECTOR_BITS": "256", "PYTHONPATH": str(ROOT)}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_lesson_is_stored_with_outputs_and_without_widget_state(lesson):
    text = lesson.read_text(encoding="utf-8")
    assert "vnd.jupyter.widget" not in text
    assert any(cell.get("outputs") for cell in json.loads(text)["cells"])
