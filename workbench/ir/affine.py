"""Affine maps, such as `(d0, d1) -> (d0 * 2 + d1)`: how loop indices become array indices."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}


@dataclass(frozen=True)
class Dim:
    """A loop index: `d0`."""

    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


@dataclass(frozen=True)
class Sym:
    """A value that stays the same in every iteration: `s0`."""

    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


@dataclass(frozen=True)
class Binary:
    operator: str
    lhs: AffineExpr
    rhs: AffineExpr

    @property
    def is_sum(self) -> bool:
        return self.operator in "+-"

    def __str__(self) -> str:
        lhs, rhs = str(self.lhs), str(self.rhs)
        if isinstance(self.lhs, Binary) and self.lhs.is_sum and not self.is_sum:
            lhs = f"({lhs})"
        if isinstance(self.rhs, Binary) and (self.rhs.is_sum or not self.is_sum):
            rhs = f"({rhs})"
        return f"{lhs} {self.operator} {rhs}"


AffineExpr = int | Dim | Sym | Binary


def evaluate(
    expr: AffineExpr,
    dims: Sequence[Any],
    symbols: Sequence[Any] = (),
    apply: Callable[[str, Any, Any], Any] = lambda name, a, b: _OPERATORS[name](a, b),
) -> Any:
    """The value of `expr`, on numbers or arrays; another `apply` can build IR instead."""
    match expr:
        case Dim(position):
            return dims[position]
        case Sym(position):
            return symbols[position]
        case Binary(name, lhs, rhs):
            return apply(name, *(evaluate(e, dims, symbols, apply) for e in (lhs, rhs)))
    return expr


def compose(expr: AffineExpr, dims: Sequence[AffineExpr]) -> AffineExpr:
    """`expr` with `dims[n]` in place of each `dn`."""
    whole: AffineExpr = evaluate(expr, dims, (), Binary)
    terms = linear_terms(whole)
    return whole if terms is None else linear(*terms)


def dims_in(expr: AffineExpr) -> set[int]:
    if isinstance(expr, Binary):
        return dims_in(expr.lhs) | dims_in(expr.rhs)
    return {expr.position} if isinstance(expr, Dim) else set()


def linear_terms(expr: AffineExpr) -> tuple[dict[int, int], int] | None:
    """`d0 * 2 + d2 + 5` as ({0: 2, 2: 1}, 5). None if the expression is not of that form."""
    if isinstance(expr, int):
        return {}, expr
    if isinstance(expr, Dim):
        return {expr.position: 1}, 0
    if isinstance(expr, Sym) or expr.operator not in ("+", "-", "*"):
        return None
    lhs, rhs = linear_terms(expr.lhs), linear_terms(expr.rhs)
    if lhs is None or rhs is None:
        return None
    if expr.operator == "*":
        (terms, constant), (other_terms, factor) = (rhs, lhs) if rhs[0] else (lhs, rhs)
        if other_terms:
            return None
        return {d: c * factor for d, c in terms.items() if factor}, constant * factor
    combine = _OPERATORS[expr.operator]
    terms = {d: combine(lhs[0].get(d, 0), rhs[0].get(d, 0)) for d in lhs[0] | rhs[0]}
    return {d: c for d, c in terms.items() if c}, combine(lhs[1], rhs[1])


def linear(terms: dict[int, int], constant: int = 0) -> AffineExpr:
    """The inverse of `linear_terms`."""
    parts: list[AffineExpr] = [
        Dim(d) if c == 1 else Binary("*", Dim(d), c) for d, c in terms.items() if c
    ]
    if constant or not parts:
        parts.append(constant)
    total = parts[0]
    for part in parts[1:]:
        total = Binary("+", total, part)
    return total


@dataclass(frozen=True)
class AffineMap:
    num_dims: int
    results: tuple[AffineExpr, ...]
    num_symbols: int = 0

    @staticmethod
    def picking(num_dims: int, dims: Iterable[int]) -> AffineMap:
        """The map that returns some of its arguments: `(d0, d1, d2) -> (d2, d0)`."""
        return AffineMap(num_dims, tuple(map(Dim, dims)))

    @staticmethod
    def identity(num_dims: int) -> AffineMap:
        return AffineMap.picking(num_dims, range(num_dims))

    @functools.cached_property
    def picked(self) -> list[int | None]:
        """For each result, the dimension that it returns unchanged, or None."""
        return [e.position if isinstance(e, Dim) else None for e in self.results]

    @property
    def loops(self) -> set[int]:
        """The dimensions that any result depends on."""
        return {dim for expr in self.results for dim in dims_in(expr)}

    def __call__(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> list[Any]:
        return [evaluate(expr, dims, symbols) for expr in self.results]

    def __repr__(self) -> str:
        dims = ", ".join(f"d{i}" for i in range(self.num_dims))
        symbols = ", ".join(f"s{i}" for i in range(self.num_symbols))
        head = f"({dims})[{symbols}]" if symbols else f"({dims})"
        return f"affine_map<{head} -> ({', '.join(map(str, self.results))})>"


@dataclass(frozen=True)
class IntegerSet:
    """The points at which each result of `map` is 0, or at least 0: `(d0) : (d0 - 2 >= 0)`."""

    map: AffineMap
    is_equality: tuple[bool, ...]

    def __repr__(self) -> str:
        head = repr(self.map).removeprefix("affine_map<").partition(" -> ")[0]
        pairs = zip(self.map.results, self.is_equality, strict=True)
        tests = ", ".join(f"{expr} {'==' if is_equal else '>='} 0" for expr, is_equal in pairs)
        return f"affine_set<{head} : ({tests})>"
