"""The Python of a pass or a pattern, and where it stands."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from workbench.ir import Error
from workbench.rewrite import Pass, module_of


def of_pass(step: Pass) -> dict[str, Any]:
    if module_of(step.plan).startswith("workbench.rewrite."):
        raise Error("This pass is just a list of patterns. Each has its own source.")
    return of_function(step.plan)


def of_function(function: Callable[..., Any]) -> dict[str, Any]:
    """A cell's file name would say nothing, so only one of Workbench's own files is named."""
    try:
        lines, first = inspect.getsourcelines(function)
    except (OSError, TypeError):
        raise Error("Python has not kept the source of this.") from None
    place = "Your own code"
    if module_of(function).startswith("workbench."):
        is_package = inspect.getfile(inspect.unwrap(function)).endswith("__init__.py")
        file = module_of(function).replace(".", "/") + "/__init__" * is_package
        place = f"{file}.py, lines {first} to {first + len(lines) - 1}"
    return {"place": place, "lines": textwrap.dedent("".join(lines)).splitlines()}
