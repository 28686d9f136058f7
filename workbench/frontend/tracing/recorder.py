"""Calling the user's function on traced arrays, and making a module of what it did."""

import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.frontend.modules import module_around
from workbench.frontend.tracing.layout import Layout
from workbench.frontend.tracing.numberless import NeedsNumbers
from workbench.frontend.tracing.places import is_librarys, is_users, location_in, package_of
from workbench.frontend.tracing.recording import RECORDING, Recording, tensor_type
from workbench.frontend.tracing.selections import Selection
from workbench.frontend.tracing.stand_ins import standing_in
from workbench.frontend.tracing.traced import Traced, as_traced, number_of
from workbench.frontend.trees import Tree, flatten
from workbench.ir import Array, Block, Builder, Error, Module, Value
from workbench.ir.errors import UNKNOWN_LOCATION
from workbench.ir.module import Original


def trace(function: Callable[..., Any], /, *arrays: Any, **keywords: Any) -> Module:
    """The StableHLO for a function written with NumPy calls, on arrays of these shapes and types.

    Dicts (by sorted key), lists and tuples of arrays are flattened, in arguments and in results.
    A keyword that is an array is one more input. Any other keyword is fixed.
    """
    if not callable(function):
        raise Error(f"wb.trace needs a function, but got {type(function).__name__}")
    varying = {name: x for name, x in keywords.items() if isinstance(x, np.ndarray)}
    named = [*zip(parameter_names(function, len(arrays)), arrays, strict=True), *varying.items()]
    leaves: list[tuple[str, Any]] = []
    for name, given in named:
        _map_leaves(lambda *leaf: leaves.append(leaf), name, given)

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        others = dict(zip(varying, arguments[len(arrays) :], strict=True))
        return function(*arguments[: len(arrays)], **keywords | others)

    def run(function: Callable[..., Any], inputs: Sequence[Traced]) -> list[Any]:
        unused = iter(inputs)
        arguments = (_map_leaves(lambda *_: next(unused), *pair) for pair in named)
        return leaves_of(call(function, *arguments))

    module, prints = _record(function, leaves, run)
    if not prints:  # Timing calls a function many times, which would fill the screen.
        module.original = _original(functools.partial(call, function), (*arrays, *varying.values()))
    return module


def traced_with_result(
    function: Callable[..., Any], arguments: Callable[..., Any], examples: Sequence[Any]
) -> tuple[Module, Callable[..., Any]]:
    """For `wb.jit`. `arguments(*inputs)` gives the function's positional and keyword arguments.

    Also gives a function from the module's results and inputs to what the real call gives and does.
    """
    shapes: list[tuple[list[Any], Tree, list[int]]] = []

    def run(function: Callable[..., Any], inputs: Sequence[Traced]) -> list[Any]:
        before, (args, kwargs) = [x.value for x in inputs], arguments(*inputs)
        leaves, tree = flatten(function(*args, **kwargs))
        written = [n for n, x in enumerate(inputs) if x.value is not before[n]]
        results = [x for x in leaves if isinstance(x, Traced | Selection | np.ndarray)]
        makers = [_converter(x) if any(x is y for y in results) else [x] for x in leaves]
        shapes.append((makers, tree, written))
        return [*results, *(inputs[n] for n in written)]

    def rebuild(results: Sequence[Array], inputs: Sequence[Any]) -> Any:
        (makers, tree, written), unused = shapes[-1], iter(results)
        returned = tree.build(
            [make(next(unused)) if callable(make) else make[0] for make in makers]
        )
        for position, array in zip(written, unused, strict=True):
            inputs[position][...] = array
        return returned

    return _record(function, [(f"arg{n}", x) for n, x in enumerate(examples)], run)[0], rebuild


Run = Callable[[Callable[..., Any], Sequence[Traced]], list[Any]]
"""It calls a function on the traced inputs, and gives what the module is to return."""


def _record(
    function: Callable[..., Any], leaves: Sequence[tuple[str, Any]], run: Run
) -> tuple[Module, bool]:
    """The module, and whether the function prints."""
    types = [_argument_type(*leaf) for leaf in leaves]
    for has_stand_ins in (False, True):
        body = Block(types)
        recording = Recording(Builder(body), has_stand_ins=has_stand_ins)
        token = RECORDING.set(recording)
        try:
            inputs = [_argument(x, *leaf) for x, leaf in zip(body.arguments, leaves, strict=True)]
            with (standing_in if has_stand_ins else contextlib.nullcontext)(function) as called:
                results = list(map(as_traced, run(called, inputs)))
            recording.builder.create("func.return", [result.value for result in results])
            break
        except Exception as problem:
            if has_stand_ins or not _wanted_numbers(problem):
                raise _at_users_line(problem) from problem
        finally:
            RECORDING.reset(token)
    _name_values(recording)
    module = module_around(body, f"trace {getattr(function, '__name__', 'function').strip('<>')}")
    return module, any("print" in frame.f_code.co_names for frame in recording.frames)


def _argument(value: Value, name: str, given: Any) -> Traced:
    value.name = name
    traced = Traced(value, number_of(given))
    traced.is_scalar, traced.layout = np.isscalar(given), Layout.of(np.asarray(given))
    return traced


def _wanted_numbers(problem: BaseException | None) -> bool:
    """NumPy wraps some of our errors in its own."""
    return isinstance(problem, NeedsNumbers) or bool(problem and _wanted_numbers(problem.__cause__))


def _converter(example: Any) -> Callable[[Array], Any]:
    """From an array to the kind of thing that the example is."""
    if isinstance(example, Selection):
        example.refuse()
    if number_of(example) is not None:
        return np.ndarray.item
    return operator.itemgetter(()) if np.isscalar(example) else np.asarray


def _original(function: Callable[..., Any], examples: tuple[Any, ...]) -> Original:
    """The function wants its dicts and Python numbers back, where the module takes only arrays."""

    def call_on(arrays: Sequence[Array]) -> Callable[[], Any]:
        unused = iter(arrays)
        arguments = _map_leaves(lambda _, convert: convert(next(unused)), "", converters)
        return functools.partial(function, *arguments)

    converters = _map_leaves(lambda _, example: _converter(example), "", examples)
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
            return Error(cause.cause, location if location.line else cause.location)
    return Error(f"{type(problem).__name__}: {problem}", location)
