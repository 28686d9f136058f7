"""The module, which is the op at the root of every program, and the symbols inside it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from workbench.ir import hooks
from workbench.ir.attributes import Symbol
from workbench.ir.errors import counted
from workbench.ir.fields import NAME, Attr
from workbench.ir.operation import Operation, Value
from workbench.ir.verifier import verify_tree

if TYPE_CHECKING:
    import os
    from pathlib import Path

    import graphviz

Original = Callable[[Sequence[Any]], Callable[[], Any]]
"""From a program's inputs to a call, on those, of the NumPy function that it was made from."""


class SymbolTable(Operation):
    """An op whose body holds named things, such as functions."""

    sym_name = Attr(NAME, None)
    hints = ("sym_visibility", "dlti")
    num_results = 0
    num_regions = 1
    is_isolated = True
    _last_seen: Mapping[str, Operation] = {}

    @property
    def symbols(self) -> dict[str, Operation]:
        named = (op for op in self.body.ops if "sym_name" in op.attributes)
        return {op.attributes["sym_name"]: op for op in named}

    def find(self, name: str) -> Operation | None:
        """`symbols.get(name)`, without going through all of them each time."""
        op = self._last_seen.get(name)
        if op is None or op.parent is not self.body or op.attributes.get("sym_name") != name:
            self._last_seen = self.symbols
        return self._last_seen.get(name)

    def unused_name(self, wanted: str) -> str:
        taken, name, suffix = self.symbols, wanted, 0
        while name in taken:
            suffix += 1
            name = f"{wanted}_{suffix}"
        return name

    def verify_symbols(self) -> None:
        seen = set()
        for op in self.body.ops:
            name = op.attributes.get("sym_name")
            if name is not None and name in seen:
                raise op.error(f"defines @{name} a second time")
            seen.add(name)


class Module(SymbolTable):
    """A whole program."""

    name = "builtin.module"
    aliases = ("module",)
    syntax = "(? $sym_name?)$keyword_attrs $body"
    original: Original | None = None

    def clone(self, mapping: dict[Value, Value] | None = None, keep_ids: bool = False) -> Self:
        copy = super().clone(mapping, keep_ids)
        copy.original = self.original
        return copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone(keep_ids=True)

    def verify(self) -> None:
        """Raise `wb.Error` at the first op that is not valid."""
        if self.parent is None:
            verify_tree(self)
        self.verify_symbols()

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the text to a `.mlir` file, and large constants to a `.safetensors` beside it."""
        return hooks.save(self, path)

    def graph(self) -> graphviz.Digraph:
        """The data flow of the program, with regions and executables as clusters."""
        return hooks.draw(self)

    def __repr__(self) -> str:
        return f"<module of {counted(sum(1 for _ in self.walk()) - 1, 'op')}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": hooks.highlight(str(self), "mlir")}


def lookup(user: Operation, symbol: Symbol) -> Operation | None:
    """The op that `symbol` names, searching the tables around `user` from the inside out."""
    for table in user.ancestors():
        found: Operation | None = table
        for name in symbol.path:
            found = found.find(name) if isinstance(found, SymbolTable) else None
        if found is not None:
            return found
    return None


def module_of(op: Operation) -> Module:
    *_, root = op.ancestors()
    assert isinstance(root, Module), "the op is not part of a program"
    return root
