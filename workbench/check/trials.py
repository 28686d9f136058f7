"""Choosing the made-up inputs on which a program is checked.

Not every input is valid: sizes must fit each other, and indices must be in range. The input program
is the judge of that. Whatever it refuses is left out.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.check.assumptions import ANYTHING, Assumption
from workbench.check.distances import holds_floats, in_f64
from workbench.check.inexact import terms
from workbench.check.inputs import (
    DISTINCT,
    DYNAMIC_SIZE,
    EXACT,
    FAR_ABOVE,
    FAR_BELOW,
    KINDS,
    LARGE,
    MIXED,
    RANDOM,
    TIES,
    Draw,
    InputMaker,
    Kind,
    Recipe,
    Sizes,
    around,
    infinities_in,
    throughout,
)
from workbench.check.numbers import calm_numbers, constants_of
from workbench.check.outcomes import MAX_STEPS, call_of
from workbench.check.promises import WaryInterpreter
from workbench.check.running import BoundedInterpreter, TooSlow
from workbench.check.sizes import ALL_LANES, USUAL_SIZE, SizeChooser
from workbench.check.turns import lazy
from workbench.check.verdicts import Reference
from workbench.check.witnesses import SEARCH_STEPS, at_thresholds, lone_extremes
from workbench.check.witnesses.sweeps import LANES, sweeps, worst_elements
from workbench.dialects.func import Function
from workbench.ir import Array, Error, Module, VectorType, module_of

# Budgets count work and not seconds, so that every machine tries the same inputs.
FIRST_ROUND_BUDGET, THOROUGH_BUDGET = 12_000, 600_000
LATER_ROUNDS_BUDGET = 4_000
MAX_NEW_CONSTANTS = 8  # Of a stage, to aim at.
MAX_ROUNDS = 24
ENOUGH_ELEMENTS = 32  # Of each kind. A program with fewer in a result gets several rounds.
FEW = 7  # Kinds, for each of many programs that go through the built-in passes.
FIRST_FEW = 2
MIXTURES = 12  # In each round.
LONG = 16  # Terms of a reduction.
MAX_TRIPS = 20_000  # Of a `while` loop, which need not end on inputs that were made up.
# Of these, `log`, `asin` and the like make no NaN, which would break the promise of a later sort.
_FRACTIONS = Kind("fractions", lambda d: d.rng.uniform(0.05, 0.95, d.shape), RANDOM.integers)


class _Start(NamedTuple):
    """A valid trial, and how it was made."""

    trial: Reference
    kind: Kind
    sizes: Sizes


def _within(
    budget: int, usual: Reference, trials: Iterator[Reference | None]
) -> Iterator[Reference]:
    """The valid ones, for as long as one more like the `usual` one can be paid for."""
    while budget >= usual.cost and (trial := next(trials, False)) is not False:
        budget -= trial.cost if isinstance(trial, Reference) else 10
        if isinstance(trial, Reference):
            yield trial


def _shows_digits(trial: Reference) -> bool:
    """A long product of random numbers is zero or infinite, whatever a stage has done to it.

    A slow stage gets only a few trials, so then those with other results must come first.
    """
    sizes = (np.abs(in_f64(x)) for x in trial.expected if holds_floats(x) and x.size)
    return all(((size > 1e-20) & (size < 1e20)).any() for size in sizes)


def _always(number: int) -> Recipe:
    return lambda d: d.between(number, number)


def _rising(d: Draw) -> Array:
    return np.arange(math.prod(d.shape))


class Trials:
    """`first` has ordinary numbers. If it is to be timed, its `?` sizes are large."""

    def __init__(
        self,
        function: Function,
        vscale: int | None,
        timed: bool,
        seed: int = 0,
        assumption: Assumption = ANYTHING,
        stages: Sequence[Module] = (),
    ) -> None:
        """Each of the `stages` is searched for a witness: an input that shows a fault."""
        self._function, self._seed, self._assumption = function, seed, assumption
        self._stages = stages
        self._maker = InputMaker(function, vscale, assumption.ends or ())
        types = self._maker.types
        is_scalable = any(isinstance(t, VectorType) and any(t.scalable) for t in types)
        self.vscale = self._maker.vscale if is_scalable else vscale or 1
        self._sizes = SizeChooser(function, self._fit)
        self._problems: list[Error] = []
        self._limits: tuple[float, float] = math.inf, MAX_TRIPS
        self._large = [self._sizes.large] * timed

    @lazy
    def _start(self) -> _Start:
        return self._first_valid([*self._large, *self._sizes.usual])

    @property
    def first(self) -> Reference:
        return self._start.trial

    def others(self, thorough: bool, once: bool = False) -> Iterator[Reference]:
        """Each kind of value and of size; and more of all, if they are cheap.

        The search for witnesses takes longer than a trial, so it waits until a few have passed.
        """
        if not self._maker.types:
            return
        is_large = bool(self._large and self._sizes.places)
        start = self._first_valid(self._sizes.usual) if is_large else self._start
        # An edge may be the bound of a loop, so no trial may take much longer than the first.
        self._limits = 50_000 + 300 * start.trial.steps, 1000 + 20 * start.trial.steps
        budget = THOROUGH_BUDGET if thorough else FIRST_ROUND_BUDGET
        sweeps = self._sweeps(start.trial, (32 if once else 256) if thorough else 0 if once else 4)
        rounds = self._rounds(start, thorough, once, skips_random=not is_large)
        first_round = _within(budget, start.trial, next(rounds))
        if self._has_long_reduction and not _shows_digits(start.trial):
            yield from filter(_shows_digits, _within(budget, start.trial, self._calm(start)))
        yield from itertools.islice(first_round, FIRST_FEW)
        yield from _within(budget, start.trial, self._witnesses(start, thorough))
        yield from first_round
        yield from _within(LATER_ROUNDS_BUDGET * (1 + 2 * thorough), start.trial, sweeps)
        yield from _within(LATER_ROUNDS_BUDGET, start.trial, itertools.chain.from_iterable(rounds))

    def _rounds(
        self, start: _Start, thorough: bool, once: bool, skips_random: bool
    ) -> Iterator[Iterator[Reference | None]]:
        fewest = min((x.size for x in (*start.trial.inputs[:1], *start.trial.expected)), default=1)
        most = 1 if once else MAX_ROUNDS if thorough else 3
        seeds = itertools.count(1000 * self._seed + 1)

        def trial(kind: Kind, sizes: Sizes) -> Reference | None:
            seed, tame = next(seeds), replace(kind, integers=start.kind.integers)  # For indices.
            found = self._try(kind, sizes, seed)
            if not found and (tamed := self._try(tame, sizes, seed)):
                return self._with_wild_data(tamed, self._maker.make(kind, sizes, seed)) or tamed
            return found

        for round in range(min(most, max(1, ENOUGH_ELEMENTS // max(1, fewest)))):
            plans = [(kind, start.sizes) for kind in KINDS[skips_random and not round :]]
            if round == 0:
                # With so few elements, small numbers can hide a fault by being equal.
                kinds = (RANDOM, TIES, LARGE) if thorough else (RANDOM, TIES)
                plans += [(kind, each) for each in self._sizes.edges(thorough) for kind in kinds]
            if round == 0 and thorough:
                calm = (1, *calm_numbers(self._maker.constants))
                plans += [(like(x), start.sizes) for like in (around, throughout) for x in calm]
            if round == 0 and thorough and self._has_long_reduction:
                plans += [(EXACT, start.sizes)] * 4
                # A long maximum of small numbers is often just its start, or the same every time.
                plans.sort(key=lambda plan: plan[0] not in (TIES, LARGE, FAR_BELOW, FAR_ABOVE))
            if thorough and len(self._maker.types) > 1:
                plans += [(MIXED, start.sizes)] * MIXTURES
            if round == 0 and thorough:
                plans += [(RANDOM, each) for each in self._sizes.remainders]
                floats = [
                    i for i, type in enumerate(self._maker.types) if type.element.kind == "float"
                ]
                plans += [
                    (infinities_in(i), start.sizes) for i in floats[:MIXTURES] if len(floats) > 1
                ]
            if self._seed:  # Where only the first few are used, each seed should use others.
                random.Random(self._seed).shuffle(plans)
            yield itertools.starmap(trial, plans[: FEW if once and not thorough else None])

    def _with_wild_data(self, tamed: Reference, wild: Sequence[Array]) -> Reference | None:
        """Only the indices need be tame, and not the integers that are data."""
        are_indices = [
            any(getattr(user, "indices", None) is argument for user in argument.users)
            for argument in self._function.body.arguments
        ]
        rows = zip(are_indices, tamed.inputs, wild, strict=True)
        inputs = [tame if is_index else x for is_index, tame, x in rows]
        return self._admit(tamed.kind, inputs) if any(are_indices) else None

    def _calm(self, start: _Start) -> Iterator[Reference | None]:
        for number in (1, *calm_numbers(self._maker.constants)):
            yield self._try(replace(around(number), integers=start.kind.integers), start.sizes, 0)

    @property
    def _has_long_reduction(self) -> bool:
        return any(not 0 <= terms(op) <= LONG for op in module_of(self._function).walk())

    def _sweeps(self, like: Reference, count: int) -> Iterator[Reference | None]:
        for inputs in itertools.islice(sweeps(like, self._maker.constants), count):
            yield self._admit("a sweep over special numbers", inputs)

    def _witnesses(self, start: _Start, thorough: bool) -> Iterator[Reference | None]:
        for name, inputs in self._aimed_inputs(start, thorough):
            if trial := self._admit(name, inputs):
                trial.is_witness = True
            yield trial

    def _aimed_inputs(self, start: _Start, thorough: bool) -> Iterator[tuple[str, list[Array]]]:
        steps, constants = MAX_STEPS if thorough else SEARCH_STEPS, self._maker.constants
        stages = [m for m in self._stages if self._function.sym_name in m.symbols]
        long = self._sizes.long(ALL_LANES if thorough else DYNAMIC_SIZE)
        longer = (self._try(start.kind, sizes, self._seed) for sizes in long[:3])
        for trial in filter(None, itertools.chain([start.trial], longer)):
            calls = [call_of(module, trial, steps) for module in stages]
            for inputs in lone_extremes(trial, calls, constants):
                yield "a lone extreme", inputs
        if not thorough:
            return
        calls = [call_of(module, start.trial, steps) for module in stages]
        for call in calls:
            new = [c for c in constants_of(call.function) if c not in constants]
            constants += new[:MAX_NEW_CONSTANTS]
            for inputs in worst_elements(start.trial, call, constants):
                yield f"the worst of {LANES:,} cases", inputs
        for call in [start.trial.call_of(self._function, steps), *calls]:
            for inputs in at_thresholds(call, SEARCH_STEPS):
                yield "numbers at a threshold", inputs

    def _fit(self, sizes: Sizes) -> bool:
        return self._try(self._start.kind, sizes, self._seed, wary=False) is not None

    def _first_valid(self, choices: list[Sizes]) -> _Start:
        # An integer may have to be an index that is in range, or to repeat the size of a `?`.
        integers = [DISTINCT.integers, _rising, TIES.integers, _always(0), _always(USUAL_SIZE)]
        kinds = [RANDOM, *(replace(RANDOM, integers=each) for each in integers)]
        kinds += [DISTINCT, _FRACTIONS]
        for wary, sizes, kind in itertools.product((True, False), choices, kinds):
            if not self._maker.types:  # Then there is nothing to choose.
                return _Start(Reference(self._function, [], self.vscale), kind, sizes)
            if trial := self._try(kind, sizes, self._seed, wary):
                return _Start(trial, kind, sizes)
        raise self._problems[0]

    def _try(self, kind: Kind, sizes: Sizes, seed: int, wary: bool = True) -> Reference | None:
        try:
            inputs = self._maker.make(kind, sizes, seed)
        except Error as problem:  # They are too large.
            self._problems.append(problem)
            return None
        return self._admit(kind.name, inputs, wary)

    def _admit(self, name: str, inputs: Sequence[Array], wary: bool = True) -> Reference | None:
        """A trial on these inputs, or on some like them that are as assumed; if they are valid."""
        elements = [type.element for type in self._maker.types]
        inputs = list(
            map(self._assumption.fitted, map(self._maker.tamed, inputs, elements), elements)
        )
        interpreter = (WaryInterpreter if wary else BoundedInterpreter)(self.vscale, *self._limits)
        try:
            return Reference(
                self._function, inputs, self.vscale, name, interpreter, self._assumption
            )
        except Error as problem:
            self._problems.append(problem)
        except TooSlow:
            pass
        return None
