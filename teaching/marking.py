"""Sets up a folder for nbgrader, with the solved lessons as its assignments.

A file that is there already is left as it is, so your own edits are safe.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import nbformat

from teaching.sources import BadSource, Lesson, lessons


def set_up(folder: Path, chosen: Sequence[Lesson], assignment: str | None = None) -> None:
    """Each lesson is an assignment of its own name, unless `assignment` names one for them all."""
    config = Path(__file__).with_name("nbgrader_config.py")
    _create(folder / config.name, config.read_text(encoding="utf-8"))
    _upgrade(folder / config.name)
    for lesson in chosen:
        path = folder / "source" / (assignment or lesson.name) / lesson.stored.name
        _create(path, nbformat.writes(lesson.for_marking()), f", {lesson.points} points")


def _create(path: Path, text: str, remark: str = "") -> None:
    if path.exists():
        differs = path.read_text(encoding="utf-8", errors="replace") != text
        print(f"Kept  {path}" + ", which differs from what would be written now" * differs)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}{remark}")


def _upgrade(config: Path) -> None:
    """Settings from release 0.1 get two lines at their end, and so keep any edits."""
    text = config.read_text(encoding="utf-8")
    lines = "from teaching.grading import configure\nconfigure(c)\n"
    if "teaching.grading" in text:
        return
    if "class UseStarters(" in text:
        config.write_text(f"{text}\n{lines}", encoding="utf-8")
        print(f"Added two lines to {config}")
    else:
        print(f"warning: {config} needs these lines at its end:\n{lines}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m teaching.marking", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("lessons", nargs="*", help="numbers or names; by default, all")
    parser.add_argument("--assignment", help="put the lessons into one assignment of this name")
    arguments = parser.parse_intermixed_args()
    if arguments.assignment and not re.fullmatch(r"\w[\w-]*", arguments.assignment):
        parser.error("the name of an assignment has only letters, digits, _ and -")
    try:
        set_up(arguments.folder, lessons(*arguments.lessons), arguments.assignment)
    except (BadSource, OSError) as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
