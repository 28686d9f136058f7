"""From a notebook in source/ to the one that students get."""

from __future__ import annotations

import re
from typing import Any

from nbformat import NotebookNode
from nbgrader.converters.base import NbGraderException
from nbgrader.preprocessors import ClearSolutions
from nbgrader.utils import is_solution

from teaching import markers

# nbgrader knows its own markers by these words, whatever else is on their line.
_WORDS = re.compile(r"(?:BEGIN|END) (?:SOLUTION|HIDDEN TESTS)|### STARTER")
_PAIRS = re.compile(
    r"(BEGIN SOLUTION(### STARTER)?END SOLUTION|BEGIN HIDDEN TESTSEND HIDDEN TESTS)*"
)


class UseStarters(ClearSolutions):
    """Puts an answer's own starter in its place. nbgrader's stub would stop Run All."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: dict[str, Any], index: int
    ) -> tuple[NotebookNode, dict[str, Any]]:
        place = f"{resources['nbgrader']['notebook']}.ipynb, cell {index + 1}"
        if not _PAIRS.fullmatch("".join(_WORDS.findall(cell.source))):
            raise NbGraderException(f"{place}: a BEGIN, STARTER or END is misspelt or missing")
        if "starter" in cell.metadata:  # A written answer, or any answer of release 0.1.
            starter = cell.metadata.pop("starter")
            if not markers.has_solution(cell.source):
                if cell.cell_type == "code":
                    self.log.warning(
                        f"{place}: students get the `starter` in its metadata as it is"
                    )
                cell.source = starter
                return cell, resources
        if cell.metadata.pop("has_starter", False) and not markers.has_solution(cell.source):
            raise NbGraderException(
                f"{place}: put its solution between `### BEGIN SOLUTION` and `### END SOLUTION`"
            )
        if not (is_solution(cell) and markers.has_solution(cell.source)):
            return super().preprocess_cell(cell, resources, index)
        cell.source = markers.unsolved(cell.source)
        self._replace_solution_region(cell, resources["language"])  # Any in nbgrader's spellings.
        return cell, resources
