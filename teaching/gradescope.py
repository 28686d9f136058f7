"""Builds a Gradescope autograder for one lesson. `grading/autograder.py` is what it runs."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import nbformat

from teaching.installing import optional_packages
from teaching.sources import ROOT, BadSource, Lesson, lessons

# Gradescope's images have an older Python than we need, so uv finds or fetches one.
_SETUP = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
python3 -m pip install --target tools uv
tools/bin/uv venv --python ">=3.11,<3.15" environment
tools/bin/uv pip install --python environment "$(echo ./*.whl)[teach]" {packages}
"""
_RUN = """#!/usr/bin/env bash
cd "$(dirname "$0")/source"
export PATH="$PWD/environment/bin:$PATH"
exec python -m teaching.grading.autograder ..
"""


def build(lesson: Lesson, archive: Path, seconds: int) -> None:
    """It holds the solutions and the hidden tests, and Workbench as a wheel."""
    texts = {
        "setup.sh": _SETUP.format(packages=" ".join(optional_packages(lesson.code))),
        "run_autograder": _RUN,
        "settings.json": json.dumps({"seconds": seconds}),
        f"lesson/{lesson.stored.name}": nbformat.writes(lesson.for_marking()),
    }
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--wheel-dir", folder, str(ROOT)], check=True)
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED) as file:
            for name, text in texts.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o100755 if text.startswith("#!") else 0o100644) << 16
                file.writestr(entry, text)
            for wheel in Path(folder).glob("*.whl"):
                file.write(wheel, wheel.name)
            for source in sorted(ROOT.glob("teaching/**/*.py")):
                file.write(source, source.relative_to(ROOT).as_posix())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m teaching.gradescope", description=__doc__)
    parser.add_argument("lesson", help="its number or its name")
    parser.add_argument("archive", type=Path, help="the .zip to write")
    parser.add_argument("--seconds", type=int, default=120, help="after which a cell is stopped")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("a cell needs at least one second")
    try:
        build(lessons(arguments.lesson)[0], arguments.archive, arguments.seconds)
    except (BadSource, OSError, subprocess.CalledProcessError) as problem:
        sys.exit(f"error: {problem}")
    print(f"Wrote {arguments.archive}. It holds the solutions, so do not hand it out.")


if __name__ == "__main__":
    main()
