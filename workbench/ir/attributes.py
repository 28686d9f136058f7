"""Attributes: the facts about an op that are known at compile time.

Most are plain Python values: bool, int, str, tuple, dict, a Type, an AffineMap or a NumPy array.
The classes here cover the spellings that Python has no value for.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir.types import I64, ScalarType, Type

Array = np.ndarray[Any, np.dtype[Any]]

LARGE_CONSTANT = 1024
"""With more elements than this, a constant is taken for weights. Passes only take views of it."""

_SAMPLE = 16  # Elements.


@dataclass(frozen=True)
class Unit:
    """An attribute that says something by being there."""


UNIT = Unit()


@dataclass(frozen=True, eq=False)
class Typed:
    """A literal with its type: `1 : i32`, `dense<[1.0, 2.0]> : tensor<2xf32>`."""

    value: Array
    type: Type


@dataclass(frozen=True)
class DenseArray:
    """`array<i64: 0, 2>`."""

    values: tuple[Any, ...]
    element: ScalarType = I64


@dataclass(frozen=True)
class Symbol:
    """A reference by name: `@main`, or `@executable::@entry` for a nested one."""

    path: tuple[str, ...]


@dataclass(frozen=True)
class DialectAttribute:
    """`#vector.kind<add>`: a name, and a body that only its dialect understands."""

    name: str
    body: str | None


def splat_of(array: Array) -> Any:
    """The one element that fills the array, bit for bit, or None."""
    stored = array[tuple(slice(0, 1) if step == 0 else slice(None) for step in array.strides)]
    if stored.size == 0:
        return None
    first = stored.flat[0]
    if stored.size > _SAMPLE and _sample(stored) != first.tobytes() * _SAMPLE:
        return None
    return first if stored.tobytes() == first.tobytes() * stored.size else None


def owner_of(view: Array) -> Array:
    """The array whose memory this is."""
    while isinstance(view.base, np.ndarray):
        view = view.base
    return view


def _sample(array: Array) -> bytes:
    return array.flat[np.arange(_SAMPLE) * (array.size // _SAMPLE)].tobytes()


class _Weights:
    """Stands for a large array in a fingerprint. It is read in full only if another looks alike."""

    def __init__(self, array: Array) -> None:
        self._array, self._sample = array, _sample(array)

    def __hash__(self) -> int:
        return hash(self._sample)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Weights) or self._sample != other._sample:
            return False
        a, b = self._array, other._array
        return a.__array_interface__ == b.__array_interface__ or a.tobytes() == b.tobytes()


def fingerprint(attribute: Any) -> Hashable:
    """A hashable stand-in, equal for equal attributes. It tells -0.0 from 0.0, as `==` does not."""
    match attribute:
        case np.ndarray():
            splat = splat_of(attribute)
            if splat is None and attribute.size > LARGE_CONSTANT:
                return attribute.dtype, attribute.shape, _Weights(attribute)
            data = attribute if splat is None else splat
            return attribute.dtype, attribute.shape, data.tobytes()
        case Typed(value, type):
            return fingerprint(value), type
        case dict():
            return frozenset((key, fingerprint(value)) for key, value in attribute.items())
        case tuple() | list():
            return tuple(map(fingerprint, attribute))
    return attribute
