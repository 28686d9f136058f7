"""Nested dicts, lists and tuples, as a flat list of leaves and the shape that holds them."""

import dataclasses
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple


class Tree(NamedTuple):
    """A leaf has no `kind`. Two trees are equal if they are alike but for their leaves."""

    kind: Any = None
    keys: tuple[Hashable, ...] = ()
    branches: tuple["Tree", ...] = ()

    def build(self, leaves: Iterable[Any]) -> Any:
        return self._built(iter(leaves))

    def _built(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        items = [branch._built(leaves) for branch in self.branches]
        if issubclass(self.kind, dict):
            return self.kind(zip(self.keys, items, strict=True))
        if hasattr(self.kind, "__dataclass_fields__"):
            return self.kind(**dict(zip(map(str, self.keys), items, strict=True)))
        return self.kind(*items) if hasattr(self.kind, "_fields") else self.kind(items)


def flatten(nested: Any) -> tuple[list[Any], Tree]:
    """A dataclass is opened too. Dicts keep their order."""
    leaves: list[Any] = []

    def visit(x: Any) -> Tree:
        if isinstance(x, list | tuple):
            return Tree(type(x), (), tuple(map(visit, x)))
        if isinstance(x, dict):
            kind = OrderedDict if isinstance(x, OrderedDict) else dict
            return Tree(kind, tuple(x), tuple(map(visit, x.values())))
        if dataclasses.is_dataclass(x) and not isinstance(x, type):
            names = tuple(field.name for field in dataclasses.fields(x) if field.init)
            return Tree(type(x), names, tuple(visit(getattr(x, name)) for name in names))
        leaves.append(x)
        return Tree()

    return leaves, visit(nested)
