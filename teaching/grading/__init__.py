"""The steps that a Workbench course adds to nbgrader's own. A course folder's settings load them.

`releasing` makes the students' copies. `tidying` and `running` mark what comes back, and
`exporting` writes the marks.
"""

from __future__ import annotations

from nbgrader.converters import Autograde, GenerateAssignment
from nbgrader.preprocessors import ClearSolutions, Execute
from traitlets.config import Config

from teaching.grading.exporting import ExportWithRemarks
from teaching.grading.releasing import UseStarters
from teaching.grading.running import RunToTheEnd
from teaching.grading.tidying import Tidy


def configure(c: Config) -> None:
    release = c.GenerateAssignment.get("preprocessors", GenerateAssignment.preprocessors.default())
    sanitize = c.Autograde.get("sanitize_preprocessors", Autograde.sanitize_preprocessors.default())
    mark = c.Autograde.get("autograde_preprocessors", Autograde.autograde_preprocessors.default())
    c.GenerateAssignment.preprocessors = _replaced(release, ClearSolutions, UseStarters)
    c.Autograde.sanitize_preprocessors = [Tidy, *sanitize]
    c.Autograde.autograde_preprocessors = _replaced(mark, Execute, RunToTheEnd)
    c.ExportApp.plugin_class = ExportWithRemarks


def _replaced(steps: list[type | str], old: type, new: type) -> list[type | str]:
    return [new if isinstance(step, type) and issubclass(step, old) else step for step in steps]
