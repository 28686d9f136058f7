"""Passes: named, with options, and made of patterns."""

from __future__ import annotations

import inspect
import re
import typing
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, overload

from workbench.ir import Error, suggestion
from workbench.rewrite.driver import Phase
from workbench.rewrite.patterns import Pattern, module_of

PASSES: dict[str, Pass] = {}
"""Every pass, by name."""

PIPELINES: dict[str, Sequence[str]] = {}
"""The pipelines that have names. `workbench.passes` fills this in."""


EXTRAS: defaultdict[str, list[Pattern]] = defaultdict(list)
"""Patterns that are there for coverage, by the place in a pass at which they get their turn."""


def borrowed(pass_name: str, *names: str) -> list[Pattern]:
    """Some patterns of another pass."""
    patterns = {rule.name: rule for rule in PASSES[pass_name].patterns}
    return [patterns[name] for name in names]


def repeatedly(*patterns: Pattern, bottom_up: bool = False) -> Phase:
    """A phase that applies its patterns until none applies."""
    return Phase(patterns, bottom_up=bottom_up)


def once(*patterns: Pattern) -> Phase:
    """A phase that offers each op to its patterns once, and not what they make of it."""
    return Phase(patterns, revisits=False)


@dataclass(frozen=True)
class Option:
    """A keyword argument of a pass's function: a bool, an int, a tuple of ints or a Literal."""

    name: str
    type: Any
    default: Any

    @property
    def choices(self) -> tuple[str, ...]:
        if self.type is bool:
            return "true", "false"
        return typing.get_args(self.type) if typing.get_origin(self.type) is Literal else ()

    @property
    def expects(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        return "a whole number" if self.type is int else "whole numbers with commas between"

    def read(self, text: str) -> Any:
        if text in self.choices:
            return text == "true" if self.type is bool else text
        if self.type is int and re.fullmatch(r"\d{1,9}", text):
            return int(text)
        if typing.get_origin(self.type) is tuple and re.fullmatch(r"\d{1,9}(,\d{1,9})*", text):
            return tuple(map(int, text.split(",")))
        raise Error(f"the option `{self.name}` must be {self.expects}, not `{text}`")

    @staticmethod
    def write(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


@dataclass(frozen=True, eq=False)
class Pass:
    name: str
    plan: Callable[..., Sequence[Any]]  # From options to phases, or to the patterns of one phase.
    doc: str
    settings: dict[str, Any] = field(default_factory=dict)  # By option name.
    swaps: tuple[tuple[str, Pattern | None], ...] = ()  # As in a Phase.

    @property
    def is_built_in(self) -> bool:
        return module_of(self.plan).startswith(("workbench.passes.", "workbench.schedule."))

    @property
    def options(self) -> dict[str, Option]:
        types = typing.get_type_hints(self.plan)
        return {
            name: Option(
                name, types.get(parameter.name, type(parameter.default)), parameter.default
            )
            for name, parameter in self._parameters.items()
        }

    @property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        """By option name. A name that starts with a digit has an underscore before it in Python."""
        parameters = inspect.signature(self.plan).parameters.values()
        return {p.name.lstrip("_").replace("_", "-"): p for p in parameters}

    @property
    def phases(self) -> Sequence[Phase]:
        plan = self.plan(**{self._parameters[k].name: value for k, value in self.settings.items()})
        if not isinstance(plan, list | tuple) or not all(isinstance(x, Phase) for x in plan):
            plan = [repeatedly(*_patterns_of(self.name, plan))]
        return [replace(phase, swaps=self.swaps) for phase in plan]

    @property
    def patterns(self) -> list[Pattern]:
        return [rule for phase in self.phases for rule in phase.swapped(phase.patterns)]

    @property
    def summary(self) -> str:
        return " ".join(self.doc.partition("\n\n")[0].split())

    def with_options(self, text: str) -> Pass:
        """This pass with the options in `key=value key=value`. A key alone means `true`."""
        settings, options = dict(self.settings), self.options
        for word in text.split():
            key, equals, value = word.partition("=")
            if key not in options:
                hint = suggestion(key, options) or f"; it has {', '.join(options) or 'none'}"
                raise Error(f"the pass {self.name} has no option `{key}`{hint}")
            settings[key] = options[key].read(value if equals else "true")
        return replace(self, settings=settings)

    def __str__(self) -> str:
        settings = " ".join(f"{key}={Option.write(value)}" for key, value in self.settings.items())
        return f"{self.name}{{{settings}}}" if settings else self.name

    def __repr__(self) -> str:
        return f"<pass {self}>"


Plan = Callable[..., Sequence[Phase] | Sequence[Pattern]]


@overload
def define_pass(name: str, /) -> Callable[[Plan], Pass]: ...
@overload
def define_pass(name: str, first: Pattern, /, *others: Pattern) -> Pass: ...
def define_pass(name: str, /, *patterns: Pattern) -> Any:
    """Make the pass `name`, which applies these patterns until none applies.

    With no patterns, it decorates a function from options to patterns, or to phases. Defining a
    name again replaces the pass, so a notebook cell can be run again.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise Error(f'a pass needs a name first, such as "my-pass", not {name!r}')

    def register(plan: Plan, doc: str | None = None) -> Pass:
        new = Pass(name, plan, doc or inspect.getdoc(plan) or "")
        old = PASSES.get(name)
        is_taken = name in PIPELINES or (old is not None and old.is_built_in)
        if is_taken and not new.is_built_in:
            raise Error(
                f"`{name}` is built in; choose another name, and put your pass in its place "
                f'with wb.pipeline().swap("{name}", your_pass)'
            )
        PASSES[name] = new
        return new

    if not patterns:
        return register
    names = ", ".join(rule.name for rule in _patterns_of(name, patterns))
    return register(lambda: patterns, f"Applies {names}.")


def function_pass(name: str, /) -> Callable[[Callable[..., None]], Pass]:
    """Make the pass `name` of `work(function, rewriter)`, which gets each function once.

    It may walk the function and change any op in it. All that it does is one rewrite.
    """
    return _whole_pass(name, "func.func")


def module_pass(name: str, /) -> Callable[[Callable[..., None]], Pass]:
    """The same for `work(module, rewriter)`, which gets the whole program."""
    return _whole_pass(name, "builtin.module")


def _whole_pass(name: str, root: str) -> Callable[[Callable[..., None]], Pass]:
    register = define_pass(name)

    def decorate(work: Callable[..., None]) -> Pass:
        def plan() -> list[Phase]:
            return [once(Pattern(work, (root,)))]

        plan.__doc__ = work.__doc__
        return register(plan)

    return decorate


def _patterns_of(name: str, given: Any) -> list[Pattern]:
    rules = list(given) if isinstance(given, list | tuple) else [given]
    for rule in rules:
        if not isinstance(rule, Pattern):
            hint = '; put @wb.pattern("the.op") above the function' if callable(rule) else ""
            raise Error(f"the pass {name} must be made of patterns, not of {rule!r}{hint}")
    return rules
