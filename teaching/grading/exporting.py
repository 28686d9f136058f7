"""Writes grades.csv. Work that was handed in but not marked gets no score, and a reason."""

from __future__ import annotations

import csv
from pathlib import Path

import nbformat
from nbgrader.api import Assignment, Gradebook, Student, SubmittedAssignment
from nbgrader.plugins import CsvExportPlugin

from teaching.grading.tidying import Unmarkable, digest, released, tidied

# nbgrader's own columns, and one more.
COLUMNS = [
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score", "remarks"),
]


class ExportWithRemarks(CsvExportPlugin):
    def export(self, gradebook: Gradebook) -> None:
        self.course = self.parent.coursedir
        self.assignments = gradebook.assignments
        # The gradebook has not heard of a student in whose folder nbgrader found no notebook.
        folders = self._folder(self.course.submitted_directory).glob("[!.]*/")
        students = {folder.name: Student(id=folder.name) for folder in folders}
        students |= {student.id: student for student in gradebook.students}
        rows = [
            self._row(assignment, students[name])
            for assignment in self.assignments
            if not self.assignment or assignment.name in map(str, self.assignment)
            for name in sorted(students)
            if not self.student or name in map(str, self.student)
        ]
        with open(self.to or "grades.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        self.log.info(f"Wrote {file.name}")

    def _row(self, assignment: Assignment, student: Student) -> dict[str, object]:
        marked = next((x for x in student.submissions if x.assignment is assignment), None)
        row = {key: getattr(student, key) for key in ("last_name", "first_name", "email")} | {
            "assignment": assignment.name,
            "duedate": assignment.duedate,
            "timestamp": marked and marked.timestamp,
            "student_id": student.id,
            "max_score": assignment.max_score,
        }
        try:
            remarks = self._remarks(assignment, student.id, marked)
        except Unmarkable as reason:
            self.log.warning(f"Not marked: {student.id}, {assignment.name}: {reason}")
            return row | {"remarks": f"not marked: {reason}"}
        score, penalty = (marked.score, marked.late_submission_penalty) if marked else (0.0, 0.0)
        return row | {
            "raw_score": score,
            "late_submission_penalty": penalty,
            "score": max(0.0, score - penalty),
            "remarks": "; ".join(remarks),
        }

    def _remarks(
        self, assignment: Assignment, student: str, marked: SubmittedAssignment | None
    ) -> list[str]:
        home = self._folder(self.course.submitted_directory, student)
        folder = self._folder(self.course.submitted_directory, student, assignment.name)
        expected = [folder / f"{notebook.name}.ipynb" for notebook in assignment.notebooks]
        missing = [path for path in expected if not path.exists()]
        others = [path for path in _files(folder) if path not in expected]
        if missing:  # It may have been put into a folder of another name, or into none.
            known = {each.name for each in self.assignments}
            others += [x for x in _files(home) if x.relative_to(home).parts[0] not in known]
        if missing != expected:
            others = [path for path in others if ".ipynb" in path.name]
        names = ", ".join(path.relative_to(home).as_posix() for path in others)
        if missing and others:
            raise Unmarkable(
                f"there is no {assignment.name}/{missing[0].name}, but there is {names}"
            )

        remarks = [f"not handed in: {path.name}" for path in missing]
        remarks += [f"also handed in, and not looked at: {names}"] if others else []
        if marked and marked.needs_manual_grade:
            remarks.append("a part is still to be marked by hand")
        handed_in = [path for path in expected if path not in missing]
        results = self._folder(self.course.autograded_directory, student, assignment.name)
        if handed_in and not (marked and all((results / x.name).exists() for x in handed_in)):
            raise Unmarkable(self._why_not_marked(assignment, handed_in))
        for path in handed_in:
            record = nbformat.read(results / path.name, as_version=4).metadata.get("marking", {})
            if record.get("digest", digest(path)) != digest(path):
                raise Unmarkable(f"{path.name} has changed since: run `nbgrader autograde --force`")
            remarks += record.get("remarks", [])
        return remarks

    def _why_not_marked(self, assignment: Assignment, handed_in: list[Path]) -> str:
        for path in handed_in:
            try:
                notebook = nbformat.read(path, as_version=4)
                tidied(notebook, released(self.course, assignment.name, path.name))
            except Unmarkable as reason:
                return f"{path.name}: {reason}"
            except Exception:  # What nbformat raises depends on how the file is broken.
                return f"{path.name} cannot be read as a notebook"
        return "`nbgrader autograde --force` has yet to mark it, or will say why it cannot"

    def _folder(self, step: str, student: str = ".", assignment: str = ".") -> Path:
        return Path(self.course.format_path(step, student, assignment))


def _files(folder: Path) -> list[Path]:
    """Those that a student meant to hand in."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and path.name != "timestamp.txt"
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
