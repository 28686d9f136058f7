"""Sizes as formulas, in a normal form, so that two ways to compute one size come out equal."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from workbench import build
from workbench.ir import Index, Size, wrapped


@dataclass(frozen=True, order=True)
class Unknown:
    """A number that is known only at run time. Two with one name are the same number."""

    name: str
    make: Callable[[], Index] = field(compare=False)
    is_natural: bool = field(compare=False)  # It is never negative.


Product = tuple[Unknown, ...]


@dataclass(frozen=True)
class Formula:
    """A sum of products of unknowns, each with a factor. With no unknown it is an int instead."""

    terms: tuple[tuple[Product, int], ...]

    def __add__(self, other: Size) -> Size:
        return _sum([*self.terms, *_terms(other)])

    def __mul__(self, other: Size) -> Size:
        return _sum((p + q, m * n) for p, m in self.terms for q, n in _terms(other))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __rsub__(self, other: Size) -> Size:
        return self * -1 + other

    def __floordiv__(self, divisor: Size) -> Size:
        return quotient(self, divisor)

    def __rfloordiv__(self, dividend: Size) -> Size:
        return quotient(dividend, self)

    def __str__(self) -> str:
        return "+".join("*".join([str(n), *(x.name for x in xs)]) for xs, n in self.terms)

    @property
    def only_unknown(self) -> Unknown | None:
        (product, factor), *others = self.terms
        return product[0] if len(product) == factor == 1 and not others else None


def _terms(size: Size) -> tuple[tuple[Product, int], ...]:
    return size.terms if isinstance(size, Formula) else (((), size),)


def _sum(terms: Iterable[tuple[Product, int]]) -> Size:
    factors: Counter[Product] = Counter()
    for product, factor in terms:
        factors[tuple(sorted(product))] += factor
    kept = tuple(sorted((product, factor) for product, factor in factors.items() if factor))
    return Formula(kept) if any(product for product, _ in kept) else factors[()]


def unknown(name: str, make: Callable[[], Index], is_natural: bool = False) -> Formula:
    return Formula((((Unknown(name, make, is_natural),), 1),))


def is_natural(size: Size) -> bool:
    """Whether its form alone shows that it is never negative."""
    return all(n >= 0 and all(x.is_natural for x in xs) for xs, n in _terms(size))


def substituted(size: Size, known: Mapping[Unknown, Size]) -> Size:
    """`known` gives an int or another unknown for some unknowns."""
    total: Size = 0
    for product, term in _terms(size):
        for x in product:
            value: Size = Formula((((x,), 1),))
            while isinstance(value, Formula) and (y := value.only_unknown) and y in known:
                value = known[y]
            term = term * value
        total = total + term
    return total


def built(size: Size) -> Index:
    """Build the IR that computes a size."""
    total: Index = 0
    for product, factor in reversed(_terms(size)):
        term = math.prod([*(x.make() for x in product), wrapped(factor)])
        total = total + term
    return total


# What is no sum of products becomes an unknown of its own, named after how it is computed.


def quotient(x: Size, y: Size) -> Size:
    """Rounded down. Whole multiples of a known divisor are taken out first."""
    whole: Size = 0
    if isinstance(y, int) and y > 0:
        whole = _sum((product, factor // y) for product, factor in _terms(x))
        x = x - whole * y
        if isinstance(x, int):
            return whole
    return whole + unknown(
        f"div({x},{y})",
        lambda: build.apply("floor_divide", built(x), built(y)),
        is_natural(x) and is_natural(y - 1),
    )


def maximum(x: Size, y: Size) -> Size:
    if is_natural(x - y) or is_natural(y - x):
        return x if is_natural(x - y) else y
    x, y = sorted((x, y), key=str)
    return unknown(
        f"max({x},{y})", lambda: build.maximum(built(x), built(y)), is_natural(x) or is_natural(y)
    )


def if_equal(x: Size, y: Size, then: Size, otherwise: Size) -> Size:
    if isinstance(x - y, int) or then == otherwise:
        return then if x == y else otherwise

    def make() -> Index:
        condition = build.compare("EQ", built(x), built(y))
        return build.select(condition, built(then), built(otherwise))

    name = f"if({x},{y},{then},{otherwise})"
    return unknown(name, make, is_natural(then) and is_natural(otherwise))
