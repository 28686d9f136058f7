"""Workbench: watch a tensor compiler work. `docs/api.md` describes the names here.

Importing this loads neither numba, matplotlib nor the widgets: each comes when it is first needed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from workbench.backend import compile
from workbench.check.checker import check
from workbench.dialects.constant import splat_value
from workbench.frontend import examples
from workbench.frontend.from_jax import from_jax
from workbench.frontend.magic import load_ipython_extension, register_if_in_ipython
from workbench.frontend.tracing import trace
from workbench.interpreter import interpret
from workbench.ir import CheckFailed, Error, Module
from workbench.rewrite import Lowering, lower, pattern
from workbench.syntax import load, parse

if TYPE_CHECKING:
    from workbench.views.explorer import Explorer

__all__ = [
    "CheckFailed",
    "Error",
    "Lowering",
    "Module",
    "check",
    "compile",
    "examples",
    "explore",
    "from_jax",
    "interpret",
    "load",
    "lower",
    "parse",
    "pattern",
    "splat_value",
    "trace",
]

register_if_in_ipython()
del register_if_in_ipython


def explore(
    program: Lowering | Module, *inputs: Any, entry: str | None = None, vscale: int | None = None
) -> Explorer:
    """A widget for stepping through the stages. It shows at once, and the times fill in.

    A module is lowered by the `default` pipeline first. With no inputs, seeded ones are made up.
    """
    from workbench.check import Checker
    from workbench.views.explorer import Explorer

    return Explorer(Checker(program, inputs, entry, vscale))
