"""The numbers at which a rewrite is most likely to be wrong."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.check.distances import in_f64
from workbench.dialects.func import Function
from workbench.dialects.memref import GetGlobal
from workbench.ir import Array, Operation, ScalarType, limits_of, module_of, splat_of

MAX_CONSTANTS = 24
_SMALL_CONSTANT = 8  # Elements. A larger one that is not one number repeated holds data.


def literal_of(op: Operation) -> Array | None:
    """The array that an op gives, if the program's text spells it out."""
    if isinstance(op, GetGlobal):
        return op.data
    return op.attributes["value"] if op.is_constant else None


def constants_of(function: Function) -> list[float]:
    """The finite numbers that a program mentions, other than as indices. Integers stay exact."""
    found: list[float] = []
    for op in module_of(function).walk():
        array = literal_of(op)
        if array is None or op.type.element.kind not in ("float", "complex", "int", "uint"):
            continue
        if (splat := splat_of(array)) is not None or array.size <= _SMALL_CONSTANT:
            numbers = np.ravel(array if splat is None else splat)
            found += (numbers if op.type.element.is_integer else in_f64(numbers).real).tolist()
    return list(dict.fromkeys(filter(math.isfinite, found)))


def calm_numbers(constants: Sequence[float]) -> list[float]:
    """Those that one of the constants may turn into 1 or 0, as `x + 10` does -9.

    A long product of any other terms overflows, and a long sum drowns each of them.
    """
    own = [c for c in constants if c not in (0, 1)][:3]
    return list(dict.fromkeys(x for c in own for x in (1 / c, c, 1 - c, 1 + c, -c)))


def filled_with(number: Any, like: Any) -> Array:
    """An array of the same shape and type. An integer wraps around into it."""
    if "int" in like.dtype.name:
        number = np.uint64(int(number) % 2**64)
    with np.errstate(all="ignore"):
        return np.full(like.shape, np.asarray(number).astype(like.dtype))


def special_numbers(element: ScalarType, constants: Sequence[float]) -> Array:
    """The type's edges, the program's constants and their multiples; and their neighbours."""
    if element.kind == "bool":
        return np.array([False, True])
    limits, constants = limits_of(element.real.dtype), constants[:MAX_CONSTANTS]
    multiples = [c * times for c in constants for times in (1, 2, 3)]
    if element.is_integer:
        edges = [0, 2, int(limits.max), 2 ** (element.bits // 2), element.bits, 2**24, 2**53]
        wholes = [int(n) for n in (*edges, *multiples) if math.isfinite(n)]
        near = {
            (sign * n + step) % 2**64 for n in wholes for sign in (1, -1) for step in (-1, 0, 1)
        }
        return np.array(sorted(near), np.uint64).astype(element.dtype)
    # From 2 ** nmant on, every float is whole. A half is where rounding to a whole one turns.
    edges = [0, 0.5, 1, 1.5, 2.5, 2.0**limits.nmant, limits.smallest_normal, limits.max]
    with np.errstate(all="ignore"):
        sizes = np.abs(np.array([*edges, *multiples], np.float64)).astype(element.real.dtype)
        sides = [np.nextafter(sizes, filled_with(end, sizes)) for end in (0, math.inf)]
        others = [math.nan, *(abs(c) + step for c in constants for step in (-1, 1))]
        numbers = np.unique(np.concatenate([in_f64(x) for x in (sizes, *sides)] + [others]))
        return np.concatenate([numbers, -numbers]).astype(element.dtype)
