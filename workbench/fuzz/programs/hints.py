"""Reading a pattern's code for what it may be waiting for: `x * 1234` does not come by chance."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType

from workbench.fuzz.programs.draft import RECIPES, Hints
from workbench.rewrite import Pattern, module_of


def hints_for(rules: Sequence[Pattern]) -> Hints:
    found = [x for rule in rules for each in (rule.function, rule.options) for x in _inside(each)]
    ops = [x for x in found if isinstance(x, str) and x in RECIPES]
    return Hints(ops, [x for x in found if isinstance(x, int | float) and not isinstance(x, bool)])


def _inside(thing: object, depth: int = 0) -> Iterator[object]:
    """The literals of a function, and of the variables and functions that it names."""
    parts: list[object] = []
    if isinstance(thing, FunctionType) and not module_of(thing).startswith("workbench.passes"):
        parts = [thing.__code__, thing.__defaults__]
        with contextlib.suppress(ValueError):  # A variable around it may have no value yet.
            names = inspect.getclosurevars(thing)
            parts += [*names.nonlocals.values(), *names.globals.values()]
    elif isinstance(thing, CodeType):
        parts = list(thing.co_consts)
    elif isinstance(thing, dict):
        parts = [*thing, *thing.values()]
    elif isinstance(thing, tuple | list | set | frozenset):
        parts = sorted(thing, key=repr) if isinstance(thing, set | frozenset) else list(thing)
    yield thing
    for part in parts[:50] if depth < 4 else ():
        yield from _inside(part, depth + 1)
