"""Memrefs in generated code.

No object stands for a memref at run time. The emitter keeps its sizes, strides and offset as
expressions, so a view costs nothing and a static size is a literal in the code.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Expr = int | str
"""A number, or Python text that computes one."""


def plus(*terms: Expr) -> Expr:
    constant = sum(term for term in terms if isinstance(term, int))
    texts = [term for term in terms if isinstance(term, str)]
    if not texts:
        return constant
    return " + ".join(texts) + (
        f" {'+' if constant > 0 else '-'} {abs(constant)}" if constant else ""
    )


def minus(x: Expr, y: Expr) -> Expr:
    return plus(x, -y) if isinstance(y, int) else f"{x} - {_grouped(y)}"


def times(x: Expr, y: Expr) -> Expr:
    if isinstance(x, int) and isinstance(y, int):
        return x * y
    return 0 if 0 in (x, y) else y if x == 1 else x if y == 1 else f"{_grouped(x)} * {_grouped(y)}"


def product(factors: Iterable[Expr]) -> Expr:
    one: Expr = 1
    return functools.reduce(times, factors, one)


def _grouped(x: Expr) -> str:
    return f"({x})" if isinstance(x, str) and (" + " in x or " - " in x) else str(x)


def row_major(sizes: Sequence[Expr], innermost: Expr = 1) -> tuple[Expr, ...]:
    return tuple(product([*sizes[axis + 1 :], innermost]) for axis in range(len(sizes)))


@dataclass(frozen=True)
class View:
    """Element [i, j] is number `offset + i * strides[0] + j * strides[1]` of the buffer."""

    buffer: str
    sizes: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    offset: Expr = 0

    @staticmethod
    def dense(buffer: str, sizes: Sequence[Expr]) -> View:
        return View(buffer, tuple(sizes), row_major(sizes))

    def position(self, indices: Sequence[Expr]) -> Expr:
        return plus(self.offset, *map(times, indices, self.strides))
