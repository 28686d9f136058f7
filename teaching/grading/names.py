"""Which global names a cell defines, and which it needs. Nothing is run."""

from __future__ import annotations

import ast
import functools
import re
import symtable
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager


class Names(NamedTuple):
    defined: frozenset[str] = frozenset()
    needed: frozenset[str] = frozenset()
    imported: frozenset[str] = frozenset()  # These are among the defined ones.
    is_python: bool = True


@functools.cache
def names_in(source: str) -> Names:
    if mlir := re.match(r"\s*%%mlir\b *(\w*)", source):
        return Names(frozenset(mlir[1].split()))
    try:
        with warnings.catch_warnings(action="ignore"):
            python = TransformerManager().transform_cell(re.sub(r"\A\s*%%time\b", "", source))
            compile(python, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            table = symtable.symtable(python, "cell", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Names(is_python=False)
    defined = {each.get_name() for each in table.get_symbols() if each.is_local()}
    imported = {each.get_name() for each in table.get_symbols() if each.is_imported()}
    return Names(frozenset(defined), frozenset(_globals(table)) - defined, frozenset(imported))


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in table.get_symbols() if each.is_global())
    for inner in table.get_children():
        yield from _globals(inner)
