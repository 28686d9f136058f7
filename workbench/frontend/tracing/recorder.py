"""Calling the user's function on traced arrays, and making a module of what it did."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.dialects.func import create_function
from workbench.frontend.tracing.layout import Layout
from workbench.frontend.tracing.numberless import NeedsNumbers
from workbench.frontend.tracing.places import is_librarys, is_users, location_in, package_of
from workbench.frontend.tracing.recording import RECORDING, Recording, tensor_type
from workbench.frontend.tracing.traced import PYTHON_NUMBERS, Traced, as_traced, number_of
from workbench.ir import Array, Block, Builder, Error, Location, Module, Region
from workbench.ir.errors import UNKNOWN_LOCATION
from workbench.ir.module import Original


def trace(function: Callable[..., Any], *arrays: Any) -> Module:
    """The StableHLO for a function written with NumPy calls, on arrays of these shapes and types.

    Dicts (by sorted key), lists and tuples of arrays are flattened, in arguments and in results.
    """
    if not callable(function):
        raise Error(f"wb.trace needs a function, but got {type(function).__name__}")
    named = list(zip(parameter_names(function, len(arrays)), arrays, strict=True))
    leaves: list[tuple[str, Any]] = []
    for name, given in named:
        _map_leaves(lambda *leaf: leaves.append(leaf), name, given)
    body = Block([_argument_type(*leaf) for leaf in leaves])
    unused = iter(body.arguments)

    def argument(name: str, given: Any) -> Traced:
        value = next(unused)
        value.name = name
        traced = Traced(value, number_of(given))
        traced.is_scalar, traced.layout = np.isscalar(given), Layout.of(np.asarray(given))
        return traced

    recording = Recording(Builder(body))
    token = RECORDING.set(recording)
    try:
        returned = function(*(_map_leaves(argument, *pair) for pair in named))
        results = [as_traced(leaf) for leaf in leaves_of(returned)]
        recording.builder.create("func.return", [result.value for result in results])
    except Exception as problem:
        raise _at_users_line(problem) from problem
    finally:
        RECORDING.reset(token)
    _name_values(recording)
    for op in reversed(body.ops[:-1]):
        if not any(result.uses for result in op.results):
            op.destroy()

    place = Location(f"<trace {getattr(function, '__name__', 'function').strip('<>')}>")
    module = Module(regions=[Region(Block())], location=place)
    builder = Builder(module.body)
    builder.location = place
    create_function(builder, "main", Region(body))
    module.verify()
    # Timing calls a function many times, so one that prints would fill the screen.
    if not any("print" in frame.f_code.co_names for frame in recording.frames):
        module.original = _original(function, arrays)
    return module


def _original(function: Callable[..., Any], examples: tuple[Any, ...]) -> Original:
    """The function wants its dicts and Python numbers back, where the module takes only arrays."""

    def converter(_: str, example: Any) -> Callable[[Array], Any]:
        if type(example) in PYTHON_NUMBERS:
            return np.ndarray.item
        return operator.itemgetter(()) if np.isscalar(example) else np.asarray

    def call_on(arrays: Sequence[Array]) -> Callable[[], Any]:
        unused = iter(arrays)
        arguments = _map_leaves(lambda _, convert: convert(next(unused)), "", converters)
        return functools.partial(function, *arguments)

    converters = _map_leaves(converter, "", examples)
    return call_on


def leaves_of(returned: Any) -> list[Any]:
    """The arrays that a function returned, in the order of its module's results."""
    leaves: list[Any] = []
    if returned is not None:
        _map_leaves(lambda _, leaf: leaves.append(leaf), "", returned)
    return leaves


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # A built-in function.
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names[:count], *(f"arg{position}" for position in range(len(names), count))]


def _map_leaves(visit: Callable[[str, Any], Any], name: str, tree: Any) -> Any:
    """`tree` with `visit(name, array)` in place of each array. A list of numbers is one array."""
    if isinstance(tree, dict):
        mapped = {key: _map_leaves(visit, str(key), tree[key]) for key in sorted(tree, key=str)}
        return {key: mapped[key] for key in tree}
    if isinstance(tree, tuple) or (isinstance(tree, list) and not _holds_only_numbers(tree)):
        items = [_map_leaves(visit, f"{name}{i}", item) for i, item in enumerate(tree)]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return visit(name, tree)


def _holds_only_numbers(tree: Any) -> bool:
    if isinstance(tree, list):
        return all(map(_holds_only_numbers, tree))
    return isinstance(tree, int | float | complex)


def _argument_type(name: str, given: Any) -> Any:
    try:
        array = np.asarray(given)
        return tensor_type(array.shape, array.dtype)
    except (Error, ValueError):
        raise Error(f"`{name}` must be an array of numbers, not {given!r:.60}") from None


def _name_values(recording: Recording) -> None:
    """Call each value what the user's variables called it."""
    for frame in recording.frames:
        for name, variable in list(frame.f_locals.items()):
            if isinstance(variable, Traced) and variable.latest.name is None:
                variable.latest.name = name


def _at_users_line(problem: Exception) -> Error:
    """The problem as an error at the innermost line that the user wrote."""
    steps, traceback = [], problem.__traceback__
    while traceback is not None:
        if is_users(traceback.tb_frame):
            steps.append(traceback)
        traceback = traceback.tb_next
    own = [step for step in steps if not is_librarys(step.tb_frame)] or steps[:1]
    location, called = UNKNOWN_LOCATION, None
    if own:
        location, called = location_in(own[-1].tb_frame.f_code, own[-1].tb_lasti), own[-1].tb_next
    for cause in (problem, problem.__cause__):  # NumPy wraps some of our errors in its own.
        if (
            isinstance(cause, NeedsNumbers)
            and called
            and package_of(called.tb_frame) != "workbench"
        ):
            name, library = called.tb_frame.f_code.co_name, package_of(called.tb_frame)
            return Error(
                f"`{name}` of {library} needs real numbers, and a traced "
                "array has none; write its formula with NumPy calls, or call it before tracing "
                "and pass the result as an argument",
                location,
            )
        if isinstance(cause, Error):
            return Error(cause.cause, location)
    return Error(f"{type(problem).__name__}: {problem}", location)
