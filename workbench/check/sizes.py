"""Choosing sizes for the `?` axes of made-up inputs."""

import itertools
from collections.abc import Callable, Collection

import numpy as np

from workbench.check.inputs import DYNAMIC_SIZE, Sizes
from workbench.check.turns import lazy
from workbench.dialects.func import Function
from workbench.ir import DYNAMIC

USUAL_SIZE = 5
ALL_LANES = 127  # Vectors of up to 64 lanes get a full tile, and then the longest remainder.
_MAX_GUESSES = 30  # At the places that must have the same size as a given one.

Place = tuple[int, int]  # The number of an input, and one of its axes.


def _all(size: int) -> Sizes:
    return lambda number, axis: size


def _some(chosen: Collection[Place], size: int, others: int) -> Sizes:
    return lambda number, axis: size if (number, axis) in chosen else others


def _shuffled(seed: int) -> Sizes:
    return lambda number, axis: int(np.random.default_rng([seed, number, axis]).integers(2, 4))


def _unequal(number: int, axis: int) -> int:
    return (3, 5, 2, 4)[axis] if axis < 4 else 2


class SizeChooser:
    """`fit` says whether the program takes inputs of some sizes."""

    def __init__(self, function: Function, fit: Callable[[Sizes], bool]) -> None:
        self._function, self._fit = function, fit
        self.places = [
            (number, axis)
            for number, type in enumerate(function.function_type.inputs)
            for axis, size in enumerate(type.shape)
            if size == DYNAMIC
        ]
        self._axes = {axis for _, axis in self.places}
        self.large = _all(DYNAMIC_SIZE if len(self._axes) < 4 else 9)

    @property
    def usual(self) -> list[Sizes]:
        """Unequal sizes show the most. A `?` may also have to equal a size that is written."""
        if not self.places:
            return [_all(1)]
        values = (v for op in self._function.walk() for v in (*op.operands, *op.results))
        written = sorted({n for value in values for n in value.type.shape if n != DYNAMIC})
        return [_unequal, *map(_all, [USUAL_SIZE, *written[:8], 16, 1])]

    def long(self, size: int) -> list[Sizes]:
        """Each group of axes is long in its turn."""
        return [_some(group, size, 2) for group in self._groups]

    def edges(self, thorough: bool) -> list[Sizes]:
        if not self.places:
            return []
        edges = [_all(size) for size in (1, 0, 2, *([4, 17] if len(self._axes) < 3 else [3]))]
        edges += self.long(DYNAMIC_SIZE) + self.long(ALL_LANES) * thorough
        if len(self._groups) > 1:
            edges += [_some(group, size, 3) for group in self._groups for size in (0, 1)]
        has_several = len(self._function.function_type.inputs) > 1
        return edges + [_shuffled(seed) for seed in range(3)] * has_several

    @property
    def remainders(self) -> list[Sizes]:
        """Unrolled code has a line for each lane or row, and just one of them may be wrong."""
        return [sizes for size in range(3, 16) for sizes in self.long(size)]

    @lazy
    def _groups(self) -> list[set[Place]]:
        """Places that must grow together, as the columns of `a` and the rows of `b` in `a @ b`."""
        groups: list[set[Place]] = []
        for place in sorted(self.places, key=lambda place: place[1]):
            if not any(place in group for group in groups):
                groups.append(self._group_of(place))
        return groups

    def _group_of(self, place: Place) -> set[Place]:
        same_axis = {other for other in self.places if other[1] == place[1]}
        others = [other for other in self.places if other != place]
        few = ({place, *some} for n in range(3) for some in itertools.combinations(others, n))
        guesses = [same_axis, *itertools.islice(few, _MAX_GUESSES)]
        return next((group for group in guesses if self._fit(_some(group, 3, 2))), same_axis)
