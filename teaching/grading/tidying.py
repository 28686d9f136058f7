"""Makes a copy of a submitted notebook that nbgrader can mark, whatever was done to its cells.

The copy runs as Run All would run the student's. It differs only where Run All would never try
their answer, and no step looks at whether an answer is right. Each repair leaves a remark.
"""

from __future__ import annotations

import builtins
import copy
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode, v4
from nbgrader.converters.base import NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import is_grade, is_solution

from teaching.grading.names import Names, names_in
from workbench.cli.lessons import INSTALL_CELL


class Unmarkable(NbGraderException):
    """Says why a notebook can be given no mark, not even 0."""


class Tidy(NbGraderPreprocessor):
    def preprocess(
        self, nb: NotebookNode, resources: dict[str, Any]
    ) -> tuple[NotebookNode, dict[str, Any]]:
        assignment, name = resources["nbgrader"]["assignment"], resources["nbgrader"]["notebook"]
        submitted = Path(resources["metadata"]["path"], f"{name}.ipynb")
        nb = tidied(nb, released(CourseDirectory(parent=self), assignment, submitted.name))
        nb.metadata.marking.digest = digest(submitted)
        return nb, resources


def released(course: CourseDirectory, assignment: str, file: str) -> NotebookNode:
    path = Path(course.format_path(course.release_directory, ".", assignment), file)
    if not path.exists():
        raise Unmarkable(
            f"the released copy is gone: run `nbgrader generate_assignment {assignment}`"
        )
    return nbformat.read(path, as_version=4)


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def tidied(submitted: NotebookNode, release: NotebookNode) -> NotebookNode:
    """The checks, and all that nbgrader reads in the metadata, come from `release`."""
    work = _Work(submitted, release)
    work.join_halves()
    work.drop_edits_to_checks()
    answer = None
    for given in work.graded.values():
        if given.role == "answer":
            answer = given
        elif given.role == "written":
            work.find_written_answer(given)
        else:
            work.place_check(given, answer if given.role == "check" else None)
    work.supply_names()
    cells = [cell.as_node(f"cell-{position}") for position, cell in enumerate(work.cells)]
    remarks = {"marking": {"remarks": list(dict.fromkeys(work.remarks))}}
    return v4.new_notebook(cells=cells, metadata=nbformat.from_dict(release.metadata | remarks))


@dataclass(eq=False)
class _Cell:
    node: NotebookNode  # As it was read.
    kind: str
    text: str
    label: str | None  # The graded cell that it is, or is a copy or a half of.
    marked_as: _Cell | None = None  # Of all with one label, only one is shown to nbgrader.

    @classmethod
    def read(cls, node: NotebookNode) -> _Cell:
        label = (node.get("metadata", {}).get("nbgrader") or {}).get("grade_id")
        return cls(node, node.cell_type, node.source, label)

    @property
    def role(self) -> str:
        if is_solution(self.node):
            return "written" if is_grade(self.node) else "answer"
        return "check" if is_grade(self.node) else "read-only"

    @property
    def names(self) -> Names:
        return names_in(self.text) if self.kind == "code" else Names()

    def says(self, other: _Cell) -> bool:
        return self.text.strip() == other.text.strip()

    def as_node(self, id: str) -> NotebookNode:
        new = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell}
        node = new.get(self.kind, v4.new_raw_cell)(self.text, id=id)
        if self.marked_as:
            node.metadata = copy.deepcopy(self.marked_as.node.metadata)
        if self.kind == "markdown" and "attachments" in self.node:
            node.attachments = self.node.attachments
        return node


class _Work:
    """A student's cells, beside those of the lesson that they were given."""

    def __init__(self, submitted: NotebookNode, release: NotebookNode) -> None:
        self.cells = [_Cell.read(node) for node in submitted.cells]
        self.lesson = [_Cell.read(node) for node in release.cells]
        self.graded = {cell.label: cell for cell in self.lesson if cell.label}
        self.checks = {k: v for k, v in self.graded.items() if not is_solution(v.node)}
        self.remarks: list[str] = []
        self.definitions: dict[str, _Cell] = {}  # By an answer's name, the cell that counts.

        starters = [cell for cell in self.graded.values() if cell.role == "answer"]
        checked = {name for check in self.checks.values() for name in check.names.needed}
        self.answer_names = checked & {
            name for cell in starters for name in cell.names.defined - cell.names.imported
        }
        for cell in self.cells:  # A check that was retyped, or has lost its metadata, is one still.
            cell.label = next((k for k, v in self.checks.items() if cell.says(v)), cell.label)
        opening = [cell for cell in self.lesson if cell.node.get("id") != INSTALL_CELL][:1]
        if self.graded and not any(
            cell.label in self.graded
            or cell.names.defined & self.answer_names
            or any(map(cell.says, opening))
            for cell in self.cells
        ):
            raise Unmarkable("it has neither this lesson's opening nor any of its exercises")

    def is_own(self, cell: _Cell) -> bool:
        return bool(cell.text.strip()) and not any(map(cell.says, self.lesson))

    def join_halves(self) -> None:
        """Mend a cell that was split in the middle of a statement."""
        for start, first in enumerate(self.cells):
            parts: list[_Cell] = []
            text, whole = "", (first.text, 1)
            for cell in self.cells[start:]:
                labels = {part.label for part in (*parts, cell)} - {None}
                if cell.kind != "code" or len(labels) > 1 or labels & self.checks.keys():
                    break
                stands_alone = cell.names.is_python and not cell.text.startswith((" ", "\t"))
                if parts and stands_alone and names_in(text).is_python:
                    break
                parts.append(cell)
                text = "\n".join(part.text for part in parts)
                if names_in(text).is_python:
                    whole = text, len(parts)
            first.text, count = whole
            if count > 1:
                first.label = next((part.label for part in parts[:count] if part.label), None)
                del self.cells[start + 1 : start + count]
                self.remarks.append(f"the parts of {first.label or 'a cell'} were joined")

    def drop_edits_to_checks(self) -> None:
        """An edited check is not run, unless an answer has been merged into it."""
        for cell in list(self.cells):
            if cell.label in self.checks and not cell.says(self.checks[cell.label]):
                self.remarks.append(f"{cell.label} was edited, and the lesson's own was used")
                if cell.names.defined & self.answer_names:
                    self.cells.insert(self.cells.index(cell), replace(cell, label=None))

    def place_check(self, check: _Cell, answer: _Cell | None) -> None:
        """It goes where its last copy is. If no attempt comes before that, it follows the last."""
        attempts = self.attempts_at(answer, check) if answer else []
        copies = [cell for cell in self.cells if cell.label == check.label]
        place = self.cells.index(copies[-1]) if copies else len(self.cells)
        if not copies:
            self.remarks.append(f"{check.label} was missing, and was put back")
        elif attempts and self.cells.index(attempts[0]) > place:
            self.remarks.append(f"{check.label} was moved below the answer")
        if attempts and (not copies or self.cells.index(attempts[0]) > place):
            place = self.cells.index(attempts[-1]) + 1
        if answer and attempts:
            counted = [cell for cell in attempts if self.cells.index(cell) < place][-1]
            counted.marked_as = answer
            self.definitions |= dict.fromkeys(counted.names.defined & self.answer_names, counted)
            if not all(map(counted.says, attempts)):
                self.remarks.append(
                    f"{answer.label} has several versions: the last above its check counts"
                )
        self.cells.insert(place, replace(check, marked_as=check))
        self.cells = [cell for cell in self.cells if cell not in copies]

    def attempts_at(self, answer: _Cell, check: _Cell) -> list[_Cell]:
        """The cells that define the answer. Failing those, what is in the answer's own cell."""
        for cell in self.cells:  # One answer may have several checks.
            cell.marked_as = None if cell.marked_as is answer else cell.marked_as
        names = answer.names.defined & check.names.needed & self.answer_names
        own = [cell for cell in self.cells if cell.label not in self.checks and self.is_own(cell)]
        starters = [cell for cell in self.cells if cell.kind == "code" and cell.says(answer)]
        attempts = [cell for cell in own if cell.names.defined & names]
        if not attempts:
            attempts = [cell for cell in own if cell.label == answer.label]
            if attempts and not any(cell.kind == "code" for cell in attempts):
                attempts[-1].kind = "code"
                self.remarks.append(f"{answer.label} was not a code cell, and was run as one")
            attempts = [cell for cell in attempts if cell.kind == "code"]
        if not attempts:
            return [cell for cell in starters if cell.label == answer.label][-1:]
        for starter in starters if names else ():  # Further down, it would undo the attempt.
            if self.cells.index(starter) > (first := self.cells.index(attempts[0])):
                self.cells.remove(starter)
                self.cells.insert(first, starter)
                self.remarks.append(f"the starter of {answer.label} was moved above the answer")
        return attempts

    def find_written_answer(self, blank: _Cell) -> None:
        """nbgrader gives 0 to a cell that is unchanged, and leaves any other to the marker."""
        copies = [cell for cell in self.cells if cell.label == blank.label]
        if written := [cell for cell in copies if self.is_own(cell)]:
            written[-1].kind, written[-1].marked_as = blank.kind, blank
            return
        cell = replace(blank, marked_as=blank)
        if not copies or any(self.is_own(x) and x.kind != "code" for x in self.cells):
            cell.text += (
                "\n\n" + "# " * (cell.kind == "code") + "The answer may be in another cell."
            )
            self.remarks.append(f"{blank.label} is empty or missing, but may be in another cell")
        self.cells.insert(self.cells.index(copies[-1]) if copies else len(self.cells), cell)
        self.cells = [cell for cell in self.cells if cell not in copies]

    def supply_names(self) -> None:
        """Before a cell that needs a name which is not defined yet, run a cell that defines it.

        That is the student's own, from further down, or else the lesson's, which they deleted.
        """
        providers: dict[str, _Cell] = {}
        for cell in self.cells + self.lesson:
            for name in cell.names.defined - self.answer_names:
                if cell.label not in self.checks or self.checks[cell.label].role != "check":
                    providers.setdefault(name, cell)
        providers |= self.definitions
        defined = set(vars(builtins))
        cells: list[_Cell] = []

        def add(cell: _Cell) -> None:
            defined.update(cell.names.defined)
            for name in sorted(cell.names.needed & providers.keys()):
                if name not in defined:
                    add(replace(providers[name], marked_as=None))
                    self.remarks.append(f"the cell that defines {name} was put before its use")
            cells.append(cell)

        for cell in self.cells:
            add(cell)
        self.cells = cells
