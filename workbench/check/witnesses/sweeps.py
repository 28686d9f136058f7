"""Every value of a small type; and of a large one, every value that may be special."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.check.distances import distance, holds_floats, in_f64
from workbench.check.numbers import special_numbers
from workbench.check.running import BoundedInterpreter, Call, run_for_outputs
from workbench.check.verdicts import Reference
from workbench.ir import Array, Operation, ScalarType, Type, splat_element

LANES = 2**16
_SIZES_OF_GAP = (np.inf, 1e3, 1, 1e-2, 1e-4, 0)  # Relative. Up to each, the largest is tried.


def every_value(element: ScalarType) -> Array:
    return np.arange(2**element.bits, dtype=f"u{element.dtype.itemsize}").view(element.dtype)


def sweeps(trial: Reference, constants: Sequence[float]) -> Iterator[list[Array]]:
    """Inputs in which, sooner or later, each input has held each such value."""
    rng = np.random.default_rng(0)
    elements = [type.element for type in trial.function.function_type.inputs]
    pools = [
        rng.permutation(every_value(each) if each.bits <= 8 else special_numbers(each, constants))
        for each in elements
    ]
    pairs = list(zip(pools, trial.inputs, strict=True))
    for turn in range(
        max((math.ceil(len(pool) / x.size) for pool, x in pairs if x.size), default=0)
    ):
        yield [np.resize(np.roll(pool, -turn * x.size), x.shape) for pool, x in pairs]


def worst_elements(
    trial: Reference, stage: Call, constants: Sequence[float]
) -> Iterator[list[Array]]:
    """If two programs work element by element, one run on long arrays tries 65,536 cases.

    That is every value of a 16-bit input, and every pair of two 8-bit ones. The cases in which the
    two differ the most are then put into inputs of the real shape.
    """
    functions = trial.function, stage.function
    if not all(_is_lanewise(op) for function in functions for op in function.body.ops[:-1]):
        return
    elements = [type.element for type in trial.function.function_type.inputs]
    lanes = list(map(trial.assumption.fitted, _lanes(elements, constants), elements))
    try:
        before, after = (run_for_outputs(_Stretched(*stage.limits), f, lanes) for f in functions)
        with np.errstate(all="ignore"):
            gaps = np.max(
                [_relative_gaps(x, y) for x, y in zip(after, before, strict=True)], axis=0
            )
    except Exception:  # A callee is not elementwise; or any input shows that the stage fails.
        return
    worst: list[int] = []
    for high, low in itertools.pairwise((np.nan, *_SIZES_OF_GAP)):
        among = np.flatnonzero((gaps >= low) & (gaps > 0) & ~(gaps >= high))
        ranked = among[np.argsort(-gaps[among], kind="stable")]
        if len(ranked):
            worst += ranked[np.unique(np.linspace(0, len(ranked) - 1, 4).astype(int))].tolist()
    size = min((x.size for x in trial.inputs), default=0)
    for start in range(0, len(worst), size) if size else ():
        picked = worst[start : start + size]
        yield [
            np.resize(x[picked], like.shape) for x, like in zip(lanes, trial.inputs, strict=True)
        ]


def _relative_gaps(actual: Array, expected: Array) -> Array:
    gaps = distance(actual, expected)
    if not holds_floats(actual):
        return gaps
    return np.where(
        gaps > 0, np.nan_to_num(gaps / np.abs(in_f64(expected)), nan=np.inf, posinf=np.inf), 0
    )


def _lanes(elements: Sequence[ScalarType], constants: Sequence[float]) -> Iterator[Array]:
    rng, combinations = np.random.default_rng(0), 1
    for element in elements:
        if combinations * 2**element.bits <= LANES:
            yield np.resize(np.repeat(every_value(element), combinations), LANES)
            combinations *= 2**element.bits
            continue
        special = special_numbers(element, constants)
        any_bits = rng.integers(256, size=LANES * element.dtype.itemsize, dtype=np.uint8)
        with np.errstate(all="ignore"):
            ordinary = rng.standard_normal(LANES) * 2.0 ** rng.integers(-4, 12, LANES)
            choices = [rng.choice(special, LANES), ordinary.astype(np.int64), ordinary]
            choices = [x.astype(element.dtype) for x in choices]
        choices += [any_bits.view(element.dtype)] * (element.bits >= 8)
        yield np.stack(choices)[rng.integers(len(choices), size=LANES), np.arange(LANES)]


class _Stretched(BoundedInterpreter):
    """Takes every type to have `LANES` elements."""

    def shape(self, type: Type) -> tuple[int, ...]:
        return (LANES,)

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if not _is_lanewise(op):
            raise op.error("does not work element by element")
        if (element := _splat_made_by(op)) is not None:
            return [np.full(LANES, element)]
        return [operands[0]] if _repeats_a_scalar(op) else super().execute(op, operands)


def _is_lanewise(op: Operation) -> bool:
    if _splat_made_by(op) is not None or _repeats_a_scalar(op):
        return True
    return not op.is_constant and (op.is_elementwise or op.name == "func.call")


def _splat_made_by(op: Operation) -> Any:
    return splat_element(op.result) if len(op.results) == 1 else None


def _repeats_a_scalar(op: Operation) -> bool:
    return op.name.endswith(("broadcast", "broadcast_in_dim")) and op.operands[0].type.rank == 0
