"""The line of Python that gives a view again, in terms of the notebook's own variables."""

import contextlib
import functools
import graphlib
import itertools
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.ir import Array, Error, Module
from workbench.rewrite import Lowering, Pass, Pattern, module_of, pipeline
from workbench.views.knobs import is_registered, pipeline_name

MAX_WRITTEN_ELEMENTS = 64


class Unnamed(Exception):
    """No text stands for this: the notebook has no variable for it."""


class Line:
    """Writes the parts of the line. What has no name of its own is taken from the `explorer`."""

    def __init__(self, explorer: object) -> None:
        self._explorer = explorer
        self._warnings: list[str] = []

    def lowering(self, lowering: Lowering) -> str:
        with contextlib.suppress(Unnamed):
            return variable_for(lowering)
        try:
            passes = pipeline_text(lowering.passes)
        except Unnamed:
            return self._borrowed("lowering", "a pattern or a pass")
        try:
            program = _program_text(lowering.stages[0].module)
        except Unnamed:
            program = self._borrowed("program", "the program")
        return f"wb.lower({program}, {passes})"

    def inputs(self, arrays: Sequence[Array], given: Sequence[Any]) -> list[str]:
        try:
            return [_input_text(*pair) for pair in itertools.zip_longest(arrays, given)]
        except Unnamed:
            return [f"*{self._borrowed('inputs', 'an input')}"]

    def call(self, arguments: Sequence[str], options: dict[str, Any]) -> str:
        given = [f"{key}={literal(value)}" for key, value in options.items() if value is not None]
        line = f"wb.explore({', '.join([*arguments, *given])})"
        if not self._warnings:
            return line
        if self._name is None:
            return f"{line}  # First name this one: explorer = wb.explore(...)"
        lacking = " and for ".join(self._warnings)
        return (
            f"{line}  # Only until the kernel restarts, since there is no variable for {lacking}."
        )

    def _borrowed(self, attribute: str, what: str) -> str:
        self._warnings.append(what)
        return f"{self._name or 'explorer'}.{attribute}"

    @property
    def _name(self) -> str | None:
        return next(iter(_names_of(self._explorer)), None)


def _names_of(thing: object) -> list[str]:
    """The notebook's own come first, and then IPython's, such as `_7`. `_` alone moves on."""
    names = [name for name, held in _variables().items() if held is thing and name.strip("_")]
    return sorted(names, key=lambda name: name.startswith("_"))


def _variables() -> dict[str, Any]:
    return dict(vars(sys.modules["__main__"]))


def variable_for(thing: object) -> str:
    """A name that the notebook gives to `thing`, and would give it again after a restart."""
    for name in _names_of(thing):
        if not re.fullmatch(r"_\d+", name):
            return name
    raise Unnamed


def _program_text(program: Module) -> str:
    """A lowering starts from a copy, which has the id of the notebook's module."""
    for kind, path in (Module, ""), (Lowering, ".stages[0].module"):
        for held in (each for each in _variables().values() if isinstance(each, kind)):
            module = held.stages[0].module if isinstance(held, Lowering) else held
            with contextlib.suppress(Unnamed):
                if module.id == program.id and str(module) == str(program):
                    return variable_for(held) + path
    raise Unnamed


def _input_text(array: Array, given: Any) -> str:
    """The variable that was given, if that still has these elements; else the elements."""
    with contextlib.suppress(Unnamed, ValueError, TypeError):
        if given is not None and _contents(np.asarray(given, array.dtype)) == _contents(array):
            return variable_for(given)
    if not 0 < array.size <= MAX_WRITTEN_ELEMENTS or array.dtype.kind not in "biuf":
        raise Unnamed
    shortest = array.astype(str).astype(float) if array.dtype.kind == "f" else array
    return re.sub("nan|inf", r'float("\g<0>")', str(shortest.tolist()))


def _contents(array: Array) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.tobytes()


def pipeline_text(passes: Sequence[Pass]) -> str:
    """The passes as they are defined, and then each pattern that is swapped or switched off."""
    bare = [replace(each, swaps=()) for each in passes]
    if not any(each.swaps for each in passes):
        return _steps_text(bare)
    edits = graphlib.TopologicalSorter[tuple[str, Pattern | None]]()
    for each in passes:  # A pass has only the edits that concern it, in the order they were made.
        for number, swap in enumerate(each.swaps):
            edits.add(swap, *each.swaps[:number])
    text, edited = f"wb.pipeline({_steps_text(bare)})", pipeline(bare)
    with contextlib.suppress(Error, graphlib.CycleError):
        for name, new in edits.static_order():
            if new is None:
                text, edited = f"{text}.without({literal(name)})", edited.without(name)
            else:
                text += f".swap({literal(name)}, {_pattern_text(new)})"
                edited = edited.swap(name, new)
        if [(x.name, x.swaps) for x in edited] == [(x.name, x.swaps) for x in passes]:
            return text
    raise Unnamed  # The edits were made to a part of this pipeline.


def _steps_text(passes: Sequence[Pass]) -> str:
    if name := pipeline_name(passes):
        return literal(name)
    parts = []
    for registered, group in itertools.groupby(passes, is_registered):
        texts = list(map(str if registered else _own_step_text, group))
        parts += [literal(", ".join(texts))] if registered else texts
    is_one_string = len(parts) == 1 and is_registered(passes[0])
    return parts[0] if is_one_string else f"[{', '.join(parts)}]"


def _own_step_text(step: Pass) -> str:
    """A pattern that stands in a pipeline is a pass of its own name."""
    if [rule.name for rule in step.patterns] == [step.name] and not step.options:
        return _pattern_text(step.patterns[0])
    return variable_for(step)


def _pattern_text(rule: Pattern) -> str:
    """Its variable, or its place in Workbench, as for the patterns of the bug gallery."""
    with contextlib.suppress(Unnamed):
        return variable_for(rule)
    package, *path = *module_of(rule.function).split("."), rule.name
    with contextlib.suppress(AttributeError):
        if package == "workbench" and functools.reduce(getattr, path, sys.modules[package]) is rule:
            return ".".join(["wb", *path])
    raise Unnamed


def literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
