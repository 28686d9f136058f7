"""One run in wide precision that finds out where the order of a computation can matter.

It can matter a great deal: `(1e30 * 1e30) * 1e-30` overflows in f32, and `1e30 * (1e30 * 1e-30)`
does not. And it may not matter at all: on small whole numbers nothing rounds, so a tie is a real
tie. Both follow from bounds on the partial results of any grouping.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.check.precision import (
    CONVERSIONS,
    SPECIAL_FUNCTIONS,
    SUMS,
    WideInterpreter,
    float_limits,
    function_of,
    is_fractional,
    terms_of,
)
from workbench.ir import Array, Operation, Type, Value
from workbench.limits import require_memory, within_limits

_PRODUCTS = ("stablehlo.multiply", "arith.mulf")
_QUOTIENTS = ("stablehlo.divide", "arith.divf")
_JUMPS: tuple[str, ...] = ("floor", "ceil", "round", "sign", "rem", "atan2")
_JUMPS += ("reduce_precision", "sort", "select_and")
_MAX_DEPTH = 8  # How many ops in a row a pass is expected to regroup.


class Bounds(NamedTuple):
    """No partial result is larger than `high`, and no partial product smaller than `low`."""

    high: Array
    low: Array
    depth: int = 0


def grain_of(type: Type) -> float:
    """A "whole" number is a multiple of this. Wide types have bits to spare for a few halves."""
    return 1 / 8 if float_limits(type).nmant > 20 else 1


class Survey(WideInterpreter):
    def __init__(self, vscale: int, max_trips: int) -> None:
        super().__init__(vscale, max_trips=max_trips)
        self.rounds = False  # Whether any op could round.
        self.is_exact = True  # Whether none would on these inputs, in any order.
        self.jumps = False  # Whether a small change of a float can change something by a lot.
        self.risks: dict[Value, Array] = {}  # The elements that some order takes out of range.
        self.has_free_zeros = False  # Whether the sign of a zero may depend on a choice of formula.
        self._bounds: dict[Value, Bounds] = {}
        self._is_bounding = False

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)
        if self._is_bounding:
            return results
        if any(is_fractional(value.type) for value in op.operands):
            leaves_floats = any(type.element.is_integer for type in op.result_types)
            self.jumps |= leaves_floats or op.name.partition(".")[2].startswith(_JUMPS)
        if op.rounds and any(is_fractional(v.type) for v in op.results or op.operands):
            self.rounds = True
            self.is_exact &= bool(op.results)
            with within_limits(op.name, op.location):
                require_memory([sum(x.nbytes for x in (*operands, *results))], 1)  # For the bounds.
                self._survey(op, operands, results)
        return results

    def forget(self, value: Value) -> None:
        super().forget(value)
        self._bounds.pop(value, None)

    def _survey(self, op: Operation, operands: Sequence[Array], results: Sequence[Array]) -> None:
        is_arithmetic = op.name in (*SUMS, *_PRODUCTS, *_QUOTIENTS)
        terms = terms_of(op, operands)
        if "fft" in op.name or op.name.endswith(("triangular_solve", "inference", "training")):
            return self._survey_formula(op, operands, results)
        if is_arithmetic:
            found = [self._of_arithmetic(op, *self._of_operands(op, operands))]
        elif (terms > 1 and not op.is_elementwise) or op.regions:
            found = self._of_many_terms(op, self._of_operands(op, operands), terms)
        else:
            found = [_of_leaf(x) for x in results]
            self.is_exact &= op.name in CONVERSIONS
        for value, array, bounds in zip(op.results, results, found, strict=True):
            if not is_fractional(value.type):
                continue
            limits, grain = float_limits(value.type), grain_of(value.type)
            self._bounds[value] = bounds
            if bounds.depth > 1:
                too_small = bounds.low < float(limits.smallest_normal)
                self._note_risk(value, (bounds.high > float(limits.max) * 0.99) | too_small)
            if function_of(op) in SPECIAL_FUNCTIONS:  # Libraries give up below the normal numbers.
                x, least = np.abs(operands[-1]), 16 * float(limits.smallest_normal)
                self._note_risk(
                    value, (x > 0) & np.isfinite(x) & (np.minimum(x, np.abs(array)) < least)
                )
            is_complex = any(v.type.element.kind == "complex" for v in (value, *op.operands))
            if is_complex and op.name not in (*SUMS, *CONVERSIONS):
                self._survey_formula(op, operands, results)
            self.is_exact = (
                self.is_exact
                and bool((bounds.high <= 2.0**limits.nmant * grain**2).all())
                and all(_is_whole(x, grain) for x in (array, *operands))
            )

    def _survey_formula(
        self, op: Operation, operands: Sequence[Array], results: Sequence[Array]
    ) -> None:
        """Complex arithmetic, an FFT and the like have many formulas, which differ at the edges."""
        self.is_exact, self.has_free_zeros = False, True
        for value, result in zip(op.results, results, strict=True):
            limits = float_limits(value.type)
            high, low = float(limits.max) ** 0.5 / 4, float(limits.smallest_normal) ** 0.5 * 4
            sizes = [np.abs(x) for x in (*operands, result) if x.dtype.kind in "fc"]
            edges = [~(size < high) | ((size < low) & (size > 0)) for size in sizes]
            if not op.is_elementwise:
                edges = [np.asarray(edge.any()) for edge in edges]
            self._note_risk(
                value, functools.reduce(np.logical_or, edges, np.zeros(result.shape, bool))
            )

    def _note_risk(self, value: Value, risk: Array) -> None:
        if risk.any():
            earlier = self.risks.get(value, risk)  # In a loop, an op runs many times.
            self.risks[value] = risk | earlier if earlier.shape == risk.shape else np.array(True)
            self.is_exact = False

    def _of_operands(self, op: Operation, operands: Sequence[Array]) -> list[Bounds]:
        def of(value: Value, array: Array) -> Bounds:
            known = self._bounds.get(value)
            fits = known and known.depth < _MAX_DEPTH and known.high.shape == array.shape
            return known if known and fits else _of_leaf(array)

        return list(map(of, op.operands, operands))

    def _of_arithmetic(self, op: Operation, x: Bounds, y: Bounds) -> Bounds:
        depth = 1 + max(x.depth, y.depth)
        if op.name in SUMS:
            return Bounds(x.high + y.high, np.ones(()), depth)
        if op.name in _QUOTIENTS:
            y = Bounds(1 / y.low, 1 / np.maximum(y.high, 1))
        return Bounds(np.maximum(x.high, 1) * np.maximum(y.high, 1), x.low * y.low, depth)

    def _of_many_terms(self, op: Operation, operands: list[Bounds], terms: int) -> list[Bounds]:
        """The op itself, on the sizes of its operands, bounds its partial results."""

        def on(arrays: list[Array]) -> list[Array]:
            pairs = zip(op.operands, arrays, strict=True)
            given = [
                np.broadcast_to(x, self.value(v).shape).astype(self.dtype(v.type))
                if is_fractional(v.type)
                else self.value(v)
                for v, x in pairs
            ]
            self._is_bounding = True
            results = self.execute(op, given)
            self._is_bounding = False
            return [np.abs(x) for x in results]

        depth = 1 + (terms > 1) + max(bounds.depth for bounds in operands)
        inner = [each.name for each in op.walk()]
        is_product = op.attributes.get("kind") == "mul" or (
            any(name in _PRODUCTS for name in inner) and not any(name in SUMS for name in inner)
        )
        if not is_product:
            return [Bounds(high, np.ones(()), depth) for high in on([x.high for x in operands])]
        highs, lows = on([np.maximum(x.high, 1) for x in operands]), on([x.low for x in operands])
        return [Bounds(high, low, depth) for high, low in zip(highs, lows, strict=True)]


def _of_leaf(array: Array) -> Bounds:
    """An infinity or a NaN does the same in any order, and so does a zero."""
    size = np.abs(array if array.dtype.kind in "fc" else array.astype(np.float64))
    size = np.where(np.isfinite(size), size, 0)
    return Bounds(size, np.where(size == 0, 1, np.minimum(size, 1)))


def _is_whole(array: Array, grain: float) -> bool:
    if array.dtype.kind not in "fc":
        return True
    return bool(((np.round(array / grain) * grain == array) | ~np.isfinite(array)).all())
