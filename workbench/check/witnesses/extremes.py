"""One extreme number among plain ones, just where a stage has lost sight of an element.

A maximum that skips one element of a thousand is right on nearly every random input.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.check.distances import all_same_bits
from workbench.check.numbers import calm_numbers, filled_with
from workbench.check.running import BoundedInterpreter, Call
from workbench.check.scatter import outputs_of
from workbench.check.verdicts import Reference
from workbench.check.witnesses.reach import Reach, traced
from workbench.check.witnesses.thresholds import SEARCH_STEPS, Bisection
from workbench.ir import Array, ScalarType, limits_of, module_of

FEW_ELEMENTS = 4  # Among so few, random inputs notice each one.
MAX_INPUTS, MAX_PLACES, MAX_WITNESSES = 4, 3, 4
LONG, _AT_THE_END = 32, 5  # From so many elements on, so many extremes are tried in the last.
_SAMPLES = 4  # Of the outputs, for which the elements that reach them are compared one by one.

Pairs = list[tuple[Any, Any]]
"""Each is the plain number that fills an input, and the extreme one that goes into one place."""


def lone_extremes(
    trial: Reference, stages: Sequence[Call], constants: Sequence[float]
) -> Iterator[list[Array]]:
    """For each of the `stages`, inputs like those of `trial` on which it gives other bits."""
    ops = [op for op in module_of(trial.function).walk() if op.results]
    if not stages or all(op.is_elementwise for op in ops):
        return
    numbers = [n for n, x in enumerate(trial.inputs) if x.size > FEW_ELEMENTS]
    for number in sorted(numbers, key=lambda n: -trial.inputs[n].size)[:MAX_INPUTS]:
        program = trial.call_of(trial.function, max(stage.limits.max_steps for stage in stages))
        before = traced(program, number)
        element = trial.function.function_type.inputs[number].element
        usual = _pairs(element, ())
        afters = [before and traced(stage, number) for stage in stages]
        for stage, after in zip(stages, afters, strict=True):
            places = _differing_places(before, after) if before and after else []
            pairs = _pairs(element, constants) + _across(program, number) if places else []
            guesses = (x for place in places for x in _guesses(trial, number, place, pairs))
            yield from itertools.islice(_telling(guesses, program, stage), MAX_WITNESSES)
            if after and trial.inputs[number].size > LONG:  # A remainder has code of its own.
                at_the_end = itertools.islice(_guesses(trial, number, -1, usual), _AT_THE_END)
                yield from itertools.islice(_telling(at_the_end, program, stage), 2)
        if not all(afters):  # Then try where elements are most often lost: at the two ends.
            for place in (-1, 0):
                yield from itertools.islice(_guesses(trial, number, place, usual), 2)


def _differing_places(before: Reach, after: Reach) -> list[int]:
    """Some of the input's elements that reach an output in one program, and not in the other."""
    count = len(before.outputs)
    if count != len(after.outputs) or count == 0:
        return []
    samples = np.unique(np.linspace(0, count - 1, _SAMPLES).astype(int))
    places: list[int] = []
    for outputs in [slice(None), *(slice(n, n + 1) for n in samples if count > 1)]:
        old, new = (reach.sources_of(reach.outputs[outputs]) for reach in (before, after))
        places += [pick(lost) for lost in (old - new, new - old) if lost for pick in (max, min)]
    return list(dict.fromkeys(places))[:MAX_PLACES]


def _guesses(trial: Reference, number: int, place: int, pairs: Pairs) -> Iterator[list[Array]]:
    """The other inputs may be weights or masks, which must let it through; or more of the same."""
    elements = [type.element for type in trial.function.function_type.inputs]
    element = elements[number]
    for alike in (False, True)[: 1 + (elements.count(element) > 1)]:
        for plain, extreme in pairs:
            inputs = [
                filled_with(plain if other == element and alike else 1, x)
                if (other == element and alike) or other.kind in ("float", "complex", "bool")
                else x
                for x, other in zip(trial.inputs, elements, strict=True)
            ]
            inputs[number] = filled_with(plain, trial.inputs[number])
            inputs[number].flat[place] = filled_with(extreme, inputs[number].flat[place])
            typed = zip(inputs, elements, strict=True)
            yield [trial.assumption.fitted(x, each, clip=True) for x, each in typed]


def _pairs(element: ScalarType, constants: Sequence[float]) -> Pairs:
    """A plain number, and one that a maximum, a minimum, a sum or a product would notice in it."""
    if element.kind == "bool":
        return [(0, 1), (1, 0)]
    limits = limits_of(element.real.dtype)
    if element.is_integer:
        ends: Pairs = [
            (int(limits.min), int(limits.max)),
            (int(limits.max), int(limits.min)),
        ]
        ends += [(-1, 0), *((7 * c, 0) for c in constants[:4])]  # Low bits, even once divided.
    else:
        large = min(1000.0, float(limits.max))
        ends = [(-large, large), (large, -large), (0, math.nan), (0, math.inf), (0, -math.inf)]
    own = [pair for c in constants[:4] for pair in ((c - 1, c), (c, c - 1))]
    own += [pair for x in calm_numbers(constants) for pair in ((x, x + 2), (x, 2 * x))]
    return [(0, 1), (0, -1), (1, 3), *ends, (1, 0), *own]


def _across(program: Call, number: int) -> Pairs:
    """In `(x + 3 == 0).any()`, the only element that stands out is -3."""
    sides = [x for pair in Bisection(program, SEARCH_STEPS).thresholds(number) for x in pair]
    return list(itertools.product((0, 1, *sides[:2]), sides))


def _telling(guesses: Iterator[list[Array]], program: Call, stage: Call) -> Iterator[list[Array]]:
    for inputs in guesses:
        calls = [call._replace(inputs=inputs) for call in (program, stage)]
        before, after = (outputs_of(BoundedInterpreter(*call.limits), call) for call in calls)
        if before is not None and (after is None or not all_same_bits(before, after)):
            yield inputs
