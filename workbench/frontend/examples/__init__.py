"""Small programs to explore. Each is a `.mlir` file here, and a function in `in_numpy.py`."""

import functools
from collections.abc import Callable
from importlib import resources
from typing import Any

import workbench.dialects  # Registers the ops.
from workbench.frontend.examples.in_numpy import FUNCTIONS
from workbench.ir import Error, Module, suggestion
from workbench.syntax import parse


def names() -> list[str]:
    return list(FUNCTIONS)


def load(name: str) -> Module:
    """The example with this name."""
    file = f"{_known(name)}.mlir"
    module = parse(resources.files(__name__).joinpath(file).read_text("utf-8"), file)
    module.original = lambda arrays: functools.partial(FUNCTIONS[name], *arrays)
    return module


def numpy_version(name: str) -> Callable[..., Any]:
    """The NumPy function that computes what the example does."""
    return FUNCTIONS[_known(name)]


def _known(name: str) -> str:
    if name not in FUNCTIONS:
        hint = suggestion(str(name), FUNCTIONS) or f"; there are {', '.join(FUNCTIONS)}"
        raise Error(f"there is no example `{name}`{hint}")
    return name
