"""Inputs on both sides of the point at which a comparison changes its mind.

In `3 * x + 1 > 1000` that point is 333, which the program never mentions. Bisection finds it.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.check.numbers import filled_with
from workbench.check.running import BoundedInterpreter, Call
from workbench.check.scatter import outputs_of
from workbench.dialects.shared.numerics import total_order_key
from workbench.dialects.shared.reduction import Reduction
from workbench.ir import Array, Operation, ScalarType, limits_of, module_of

SEARCH_STEPS = 4_000  # Of the interpreter.
MAX_THRESHOLDS = 4  # For each input.
_COMPARISONS = ("stablehlo.compare", "arith.cmpf", "arith.cmpi", "chlo.broadcast_compare")
_LADDER = (1e-30, 1e-3, 0.4, 3, 30, 1000, 1e6, 1e30)


def at_thresholds(call: Call, budget: int) -> Iterator[list[Array]]:
    """One input at a time is filled with a single number. The search takes up to `budget` steps."""
    search = Bisection(call, budget)
    for number in range(len(call.inputs)):
        for pair in search.thresholds(number):
            yield from (search.inputs(number, x) for x in pair)


def _is_watched(op: Operation) -> bool:
    """A comparison of indices, or one that picks a maximum, has no threshold in the inputs."""
    if op.name not in _COMPARISONS or op.operands[0].type.element.kind in ("index", "complex"):
        return False
    return not any(isinstance(outer, Reduction) or "sort" in outer.name for outer in op.ancestors())


class Bisection:
    """It goes by *keys*, which count a type's numbers in order: neighbours differ by 1."""

    def __init__(self, call: Call, budget: int) -> None:
        self._call, self._budget = call, budget

    def inputs(self, number: int, filling: Any) -> list[Array]:
        inputs = list(self._call.inputs)
        inputs[number] = filled_with(filling, inputs[number])
        return inputs

    def thresholds(self, number: int) -> Iterator[tuple[Any, Any]]:
        """Pairs of neighbouring numbers for one input, between which some comparison turns."""
        function = self._call.function
        element = function.function_type.inputs[number].element
        is_ordered = element.kind in ("float", "int", "uint") and self._call.inputs[number].size
        if is_ordered and any(map(_is_watched, module_of(function).walk())):
            for low, high in itertools.islice(self._turns(number, element), MAX_THRESHOLDS):
                yield _number_at(low, element), _number_at(high, element)

    def _turns(self, number: int, element: ScalarType) -> Iterator[tuple[int, int]]:
        @functools.cache
        def sides_at(key: int) -> dict[Operation, int]:
            return self._sides(self.inputs(number, _number_at(key, element)))

        gaps = list(itertools.pairwise(_ladder(element)))
        while gaps and self._budget > 0:
            low, high = gaps.pop()
            below, above = sides_at(low), sides_at(high)
            if all(above.get(op, side) == side for op, side in below.items()):
                continue
            if high - low > 1:
                gaps += [(low, (low + high) // 2), ((low + high) // 2, high)]
            else:
                yield low, high

    def _sides(self, inputs: Sequence[Array]) -> dict[Operation, int]:
        watcher = _Watcher(*self._call.limits)
        outputs_of(watcher, self._call._replace(inputs=inputs))
        self._budget -= watcher.steps + sum(x.size for x in inputs) // 100
        return watcher.sides


class _Watcher(BoundedInterpreter):
    """Notes for each comparison whether its first element was below, at or above the other side."""

    def __init__(self, *limits: Any) -> None:
        super().__init__(*limits)
        self.sides: dict[Operation, int] = {}

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if op not in self.sides and _is_watched(op) and all(x.size for x in operands):
            x, y = (operand.flat[0] for operand in operands)
            if x == x and y == y:
                self.sides[op] = int(x > y) - int(x < y)
        return super().execute(op, operands)


def _ladder(element: ScalarType) -> list[int]:
    """The keys of some numbers of all sizes."""
    limits = limits_of(element.dtype)
    low, high = float(limits.min), float(limits.max)
    numbers = [x for size in _LADDER for x in (size, -size) if low <= x <= high]
    numbers += [limits.min, limits.max]
    if element.is_integer:
        return sorted({int(x) for x in numbers})
    return sorted(set(total_order_key(np.array(numbers).astype(element.dtype)).tolist()))


def _number_at(key: int, element: ScalarType) -> Any:
    if element.is_integer:
        return key
    bits = np.array(key, f"i{element.dtype.itemsize}")
    return total_order_key(bits).astype(bits.dtype).view(element.dtype)  # It is its own inverse.
