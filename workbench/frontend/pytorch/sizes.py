"""Sizes as PyTorch has them: ints, or formulas in the symbols that stand for dynamic sizes."""

import functools
import operator
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import sympy
import torch

from workbench import build
from workbench.ir import DYNAMIC, Index

Size = Any
"""An int, or a SymPy expression."""

INDICES: ContextVar[dict[Size, Index]] = ContextVar("indices")
"""The value of each symbol, and of each formula that has been computed."""

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), lambda x, y: x - x // y * y),
    "Max": build.maximum,
    "Min": build.minimum,
}


class Unsupported(Exception):
    """This use of an op has no conversion. The message says what about it."""


def size_of(number: Any) -> Size:
    formula = number.node.expr if isinstance(number, torch.SymInt) else number
    return int(formula) if isinstance(formula, sympy.Integer) else formula


def is_formula(x: Any) -> bool:
    return isinstance(x, sympy.Basic) and not x.is_number


def static(size: Size) -> int:
    """As a type has it."""
    return DYNAMIC if is_formula(size) else int(size)


def fixed(size: Size, what: str) -> int:
    if is_formula(size):
        raise Unsupported(f"{what} must not be dynamic")
    return int(size)


def index_of(size: Size) -> Index:
    """The size as an int, or as a value that computes it from the inputs' sizes."""
    if not is_formula(size):
        if not isinstance(size, int | sympy.Integer):
            raise Unsupported(f"a size with {size} in it cannot be computed")
        return int(size)
    known, name = INDICES.get(), type(size).__name__
    if size not in known:
        if name in ("Pow", "PowByNatural") and size.args[1].is_Integer and size.args[1] > 0:
            name, terms = "Mul", [size.args[0]] * int(size.args[1])
        elif name in _OPERATIONS:
            terms = size.args
        else:
            raise Unsupported(f"the size {size} does not follow from those of the inputs")
        known[size] = functools.reduce(_OPERATIONS[name], map(index_of, terms))
    return known[size]
