"""One wide run that finds, for each element of each op, whether the order of operations matters.

It can matter a great deal: `(1e30 * 1e30) * 1e-30` overflows in f32, and `1e30 * (1e30 * 1e-30)`
does not. And it may not matter at all: on small whole numbers nothing rounds, so a tie is a real
tie. Both follow from bounds on the partial results of any grouping.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.check.precision import WideInterpreter
from workbench.check.rounding import (
    ARITHMETIC,
    CONVERSIONS,
    PRODUCTS,
    QUOTIENTS,
    SPECIAL_FUNCTIONS,
    SUMS,
    arrays_made_by,
    decides,
    float_limits,
    function_of,
    has_many_formulas,
    is_algorithm,
    is_chained,
    is_fractional,
    is_pointwise,
    made_by,
    rounds_floats,
    term_added_by,
    terms_of,
    tests_equality,
    unit_of,
)
from workbench.check.running import Limits
from workbench.dialects.flow import Dispatch, ReductionEntry
from workbench.dialects.func import Function
from workbench.dialects.stablehlo.batch_norm import BatchNorm
from workbench.ir import F64, Array, Operation, Type, Value
from workbench.limits import require_memory, within_limits

_CANCELLED = 16  # A sum has cancelled if it is within so many roundings of its terms from 0.
_MAX_DEPTH = 8  # How many ops in a row a pass is expected to regroup.


class Bounds(NamedTuple):
    """No partial result is larger than `high`, and no partial product smaller than `low`."""

    high: Array
    low: Array
    depth: int = 0


class Marked(dict[Value, Array]):
    """A mask of elements for each of some values."""

    def add(self, value: Value, mask: Array) -> None:
        if mask.any():
            earlier = self.get(value, mask)  # In a loop, an op runs many times.
            self[value] = mask | earlier if earlier.shape == mask.shape else np.array(True)

    def __call__(self, op: Operation, value: Value, array: Array) -> Array | None:
        return self.get(value)


def grain_of(type: Type) -> float:
    """A "whole" number is a multiple of this. Wide types have bits to spare for a few halves."""
    return 1 / 8 if float_limits(type).nmant > 20 else 1


def exact_range(type: Type) -> float:
    """Up to this size, no sum or product of whole numbers rounds."""
    return float(2.0 ** float_limits(type).nmant * grain_of(type) ** 2)


def is_whole(array: Array, type: Type) -> Array:
    """An infinity or a NaN counts as whole, since nothing about it can round."""
    if array.dtype.kind not in "fc":
        return np.ones(array.shape, bool)
    grain = grain_of(type)
    return np.asarray((np.round(array / grain) * grain == array) | ~np.isfinite(array))


class Survey(WideInterpreter):
    def __init__(self, limits: Limits) -> None:
        super().__init__(*limits)
        self.rounds = False  # Whether any op could round.
        self.inexact = Marked()  # The elements that round, in this order or in another.
        self.is_ever_exact = False  # Whether any element of an op that could round does not.
        self.out_of_range = Marked()  # Those that overflow or underflow, in some order.
        self.beyond_f64 = Marked()  # Those of which not even a wide run can be sure.
        self.decisions: list[Array] = []  # What each op that can jump gave, once one has rounded.
        self.sides: dict[Operation, Array] = {}  # The signs of numbers that matter if they are 0.
        self._has_sides: set[Operation] = set()
        self._bounds: dict[Value, Bounds] = {}
        self._running: dict[Operation, Bounds] = {}
        self._is_bounding = False

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if self._is_bounding or not (decides(op) or rounds_floats(op)):
            return super().execute(op, operands)
        before = operands if op.results else [np.array(x) for x in operands]
        results = super().execute(op, operands)
        if decides(op):
            self.decisions += results * self.rounds
            if self.rounds and tests_equality(op):
                self._note_sides(op, operands[0] - operands[1])
            return results
        self.rounds = True
        with within_limits(op.name, op.location):
            require_memory([sum(x.nbytes for x in (*operands, *results))], 1)  # For the bounds.
            self._survey(op, before, arrays_made_by(op, operands, results))
        return results

    def run(self, function: Function, arguments: Sequence[Array]) -> list[Array]:
        results = super().run(function, arguments)
        self._bounds.clear()  # The findings are kept for long, and these are large.
        return results

    def forget(self, value: Value) -> None:
        super().forget(value)
        self._bounds.pop(value, None)

    def _survey(self, op: Operation, operands: Sequence[Array], results: Sequence[Array]) -> None:
        name = function_of(op)
        if has_many_formulas(op):
            self._survey_formula(op, operands, results)
        is_routine = is_pointwise(op) and name not in (*ARITHMETIC, *CONVERSIONS)
        if op.name in ARITHMETIC:
            found = [self._of_arithmetic(op, self._of_operands(op, operands))]
        elif is_pointwise(op) or not op.operands or is_algorithm(op):
            found = [_of_leaf(x) for x in results]
        else:
            found = self._of_many_terms(op, operands)
        for value, array, bounds in zip(made_by(op), results, found, strict=True):
            if not is_fractional(value.type):
                continue
            if op.results:  # What a buffer holds is not followed.
                self._bounds[value] = bounds
            if name in CONVERSIONS:
                continue
            risk = _leaves_range(value.type, array, bounds)
            if name in SPECIAL_FUNCTIONS:  # Libraries give up below the normal numbers.
                x = np.abs(operands[-1])
                least = 16 * float(float_limits(value.type).smallest_normal)
                self._give_up(
                    value, (x > 0) & (np.minimum(x, np.abs(array)) < least) & (x < np.inf)
                )
            if _ends_a_sum(op):
                reach = _CANCELLED * unit_of(value.type) * terms_of(op, operands) * bounds.high
                if (np.abs(array) < reach).any():
                    self._note_sides(op, array)
            self.out_of_range.add(value, risk)
            self.beyond_f64.add(value, _leaves_range(F64, array, bounds))
            is_exact = is_whole(array, value.type) & (bounds.high <= exact_range(value.type))
            if is_routine or has_many_formulas(op) or not op.operands:
                is_exact = np.zeros(array.shape, bool)
            elif is_exact.any():
                is_exact = is_exact & self._has_whole_terms(op, operands, value)
            self.inexact.add(value, ~is_exact | risk)
            self.is_ever_exact |= bool((is_exact & ~risk).any())

    def _survey_formula(
        self, op: Operation, operands: Sequence[Array], results: Sequence[Array]
    ) -> None:
        """One formula squares its operands where another does not, so the edges are further in."""
        for value, result in zip(made_by(op), results, strict=True):
            limits = float_limits(value.type)
            high, low = float(limits.max) ** 0.5 / 4, float(limits.smallest_normal) ** 0.5 * 4
            sizes = [np.abs(x) for x in (*operands, result) if x.dtype.kind in "fc"]
            if isinstance(op, BatchNorm):  # Its formulas agree on what is not finite.
                sizes = [size[np.isfinite(size)] for size in sizes]
            edges = [~(size < high) | ((size < low) & (size > 0)) for size in sizes]
            if not op.is_elementwise:
                edges = [np.asarray(edge.any()) for edge in edges]
            nowhere = np.zeros(result.shape, bool)
            self._give_up(value, functools.reduce(np.logical_or, edges, nowhere))

    def _note_sides(self, op: Operation, array: Array) -> None:
        """Only for an op that runs once. Another run may not go round a loop in the same way."""
        if op in self._has_sides:
            self.sides.pop(op, None)
        else:
            self.sides[op] = np.sign(array).astype(np.float16)
        self._has_sides.add(op)

    def _give_up(self, value: Value, mask: Array) -> None:
        self.out_of_range.add(value, mask)
        self.beyond_f64.add(value, mask)

    def _has_whole_terms(self, op: Operation, operands: Sequence[Array], result: Value) -> Array:
        """With a NaN for each term that is not whole, the op itself shows where they go."""
        wholes = [is_whole(x, result.type) for x in operands]
        if all(whole.all() for whole in wholes):
            return np.array(True)
        probes = [np.where(whole, 1, np.nan) for whole in wholes]
        return ~np.isnan(self._on(op, probes)[made_by(op).index(result)])

    def _on(self, op: Operation, arrays: Sequence[Array]) -> list[Array]:
        """The sizes of what the op gives, with these in place of its floats."""
        given = [
            np.broadcast_to(x, self.value(v).shape).astype(self.dtype(v.type))
            if is_fractional(v.type)
            else self.value(v)
            for v, x in zip(op.operands, arrays, strict=True)
        ]
        self._is_bounding = True
        results = arrays_made_by(op, given, self.execute(op, given))
        self._is_bounding = False
        return [np.abs(x) for x in results]

    def _of_operands(self, op: Operation, operands: Sequence[Array]) -> list[Bounds]:
        def of(value: Value, array: Array) -> Bounds:
            known = self._bounds.get(value)
            fits = known and known.depth < _MAX_DEPTH and known.high.shape == array.shape
            return known if known and fits else _of_leaf(array)

        return list(map(of, op.operands, operands))

    def _of_arithmetic(self, op: Operation, operands: list[Bounds]) -> Bounds:
        """In a loop, a running value is bounded by all the terms that have gone into it."""
        if (term := term_added_by(op)) is not None and op in self._running:
            operands[1 - term] = self._running[op]
        x, y = operands
        depth = 1 + max(x.depth, y.depth)
        if op.name in QUOTIENTS:
            y = Bounds(1 / y.low, 1 / np.maximum(y.high, 1))
        if op.name in SUMS:
            bounds = Bounds(x.high + y.high, np.ones(()), depth)
        else:
            bounds = Bounds(np.maximum(x.high, 1) * np.maximum(y.high, 1), x.low * y.low, depth)
        if term is not None and op.type.is_static:
            self._running[op] = bounds
        return bounds

    def _of_many_terms(self, op: Operation, arrays: Sequence[Array]) -> list[Bounds]:
        """The op itself, on the sizes of its operands, bounds its partial results."""
        operands = self._of_operands(op, arrays)
        depth = 1 + (terms_of(op, arrays) > 1) + max(bounds.depth for bounds in operands)
        if _sums_up(op) and not is_chained(op):
            highs = self._on(op, [x.high for x in operands])
            return [Bounds(high, np.ones(()), depth) for high in highs]
        if not is_chained(op) and terms_of(op, arrays) > _MAX_DEPTH:
            operands = list(map(_of_leaf, arrays))  # No pass takes every term of it apart.
        highs = self._on(op, [np.maximum(x.high, 1) for x in operands])
        if is_chained(op):
            lows = [np.asarray(np.prod([x.low.min(initial=1) for x in operands]))]
        else:
            lows = self._on(op, [x.low for x in operands])
        return [Bounds(high, low, depth) for high, low in zip(highs, lows, strict=True)]


def _sums_up(op: Operation) -> bool:
    """Whether its terms are added, rather than multiplied together."""
    combiner = (
        op.entry.elemental
        if isinstance(op, Dispatch) and isinstance(op.entry, ReductionEntry)
        else op
    )
    inner = [each.name for each in combiner.walk()]
    multiplies = any(name in PRODUCTS for name in inner) and not any(n in SUMS for n in inner)
    return not (multiplies or getattr(op, "kind", "") == "mul")


def _ends_a_sum(op: Operation) -> bool:
    """Whether it gives a real total, and not only a part of one."""
    is_sum = function_of(op) in SUMS or (not is_pointwise(op) and _sums_up(op))
    if not is_sum or len(op.results) != 1 or op.type.element.kind != "float":
        return False
    return any(user.name not in SUMS for user in op.result.users)


def _leaves_range(type: Type, array: Array, bounds: Bounds) -> Array:
    """A lone op has only one order, so only its result counts."""
    limits = float_limits(type)
    top = float(limits.max) * min(0.99, 1 - 8 * unit_of(type))
    if bounds.depth < 2:
        return np.asarray(np.isfinite(array) & (np.abs(array) > top))
    risk = ~(bounds.high <= top) | (bounds.low < float(limits.smallest_normal))
    return np.broadcast_to(risk, array.shape)


def _of_leaf(array: Array) -> Bounds:
    """An infinity or a NaN does the same in any order, and so does a zero."""
    size = np.abs(array if array.dtype.kind in "fc" else array.astype(np.float64))
    size = np.where(np.isfinite(size), size, 0)
    return Bounds(size, np.where(size == 0, 1, np.minimum(size, 1)))
