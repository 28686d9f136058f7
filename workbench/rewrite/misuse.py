"""Saying which argument was wrong when one of the rewriter's methods raises a Python exception.

The methods do not test the classes of their arguments, since the built-in passes call them very
often. The traceback still holds the arguments, so they are looked at only after a failure.
"""

import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from workbench.ir import Operation, Region, Type, Value
from workbench.rewrite.rewriter import Rewriter

_METHODS = {
    inspect.unwrap(method).__code__: method
    for _, method in inspect.getmembers(Rewriter, inspect.isfunction)
}


def _one(kind: type) -> Callable[[Any], bool]:
    return lambda given: isinstance(given, kind)


def _list_of(kind: type) -> Callable[[Any], bool]:
    def fits(given: Any) -> bool:
        is_list = isinstance(given, Iterable) and not isinstance(given, Mapping)
        return is_list and all(map(_one(kind), given))

    return fits


def _maps_values(given: Any) -> bool:
    return isinstance(given, Mapping) and _list_of(Value)([*given, *given.values()])


# By the name of a parameter: what it takes, and a test for that.
_PARAMETERS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "op": ("an op, such as `x.op`", _one(Operation)),
    "name": ('the name of an op, such as "stablehlo.add"', _one(str)),
    "type": ("a type, such as `x.type`", _one(Type)),
    "position": ("the number of an operand", _one(int)),
    "operands": ("a list, such as `[x]`", _list_of(object)),
    "result_types": ("a list of types, such as `[x.type]`", _list_of(Type)),
    "argument_types": ("a list of types, such as `[x.type]`", _list_of(Type)),
    "attributes": ("a dict", _one(Mapping)),
    "regions": ("a list of regions, each from `rewriter.region`", _list_of(Region)),
    "mapping": ("a dict from values to values", _maps_values),
}


def wrong_argument(problem: Exception) -> str | None:
    """The first wrong argument in the outermost call of the rewriter that led to `problem`."""
    frames = (frame for frame, _ in traceback.walk_tb(problem.__traceback__))
    frame = next((each for each in frames if each.f_code in _METHODS), None)
    if frame is None:
        return None
    method = _METHODS[frame.f_code]
    for name, parameter in inspect.signature(method).parameters.items():
        given = frame.f_locals[name]
        if name in _PARAMETERS and given is not parameter.default:
            wanted, fits = _PARAMETERS[name]
            if not fits(given):
                shown = f"the value {given}" if isinstance(given, Value) else f"{given!r:.80}"
                return f"`{name}` of rewriter.{method.__name__} must be {wanted}, not {shown}"
    return None
