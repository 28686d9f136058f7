"""Trying the text of an answer cell as its lesson would, but with no notebook."""

from __future__ import annotations

import ast
import functools
import re
from types import CodeType
from typing import Any

from teaching.sources import Lesson, Task, lessons
from workbench.course.checking import Feedback

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_LEFT_OUT = re.compile(r"\A%%|\btorch\b")  # No exercise needs PyTorch.
_LESSON_OF: dict[str, Lesson] = {task.name: each for each in lessons() for task in each.tasks}
TASKS: dict[str, Task] = {task.name: task for each in _LESSON_OF.values() for task in each.tasks}


@functools.cache
def _before(name: str) -> CodeType:
    """The earlier solutions, and the definitions among the other cells: those are quick to run."""
    lesson = _LESSON_OF[name]
    solutions = {each.position: each.solution for each in lesson.tasks}
    body = []
    for position, cell in enumerate(lesson.cells[: TASKS[name].position]):
        if position in solutions:
            body += ast.parse(solutions[position]).body
        elif cell.cell_type == "code" and not _LEFT_OUT.search(cell.source):
            body += [x for x in ast.parse(cell.source).body if isinstance(x, _DEFINITIONS)]
    return compile(ast.Module(body, []), lesson.name, "exec")


def answered(name: str, answer: str, **extra: Any) -> dict[str, Any]:
    """The lesson's variables, once `answer` has run in the place of this exercise's cell."""
    namespace = {"__name__": "__main__", **extra}
    exec(_before(name), namespace)
    exec(answer, namespace)
    return namespace


def feedback_on(name: str, answer: str, seed: int = 0, **extra: Any) -> Feedback:
    """What the visible check says, or the same check with another seed."""
    nodes = ast.walk(ast.parse(TASKS[name].visible_test))
    call = next(
        x for x in nodes if isinstance(x, ast.Call) and ast.unparse(x.func) == "course.check"
    )
    call.keywords.append(ast.keyword("seed", ast.Constant(seed)))
    return eval(ast.unparse(call), answered(name, answer, **extra))
