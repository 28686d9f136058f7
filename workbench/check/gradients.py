"""Judging a gradient by differences: (f(x + h) - f(x - h)) / 2h, with every float held in f64.

One step in a random direction tests all the elements at once. If it shows a fault, halving the
direction finds an element. At a kink or a jump the two sides disagree, and nothing is said.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from workbench import build
from workbench.check.counterexample import Counterexample
from workbench.check.inputs import seeded_inputs
from workbench.check.precision import WideInterpreter
from workbench.check.report import Culprit
from workbench.check.running import run_for_outputs
from workbench.dialects.func import Function, Return, create_function, entry_function
from workbench.dialects.grad import Pullback
from workbench.interpreter import pack_results
from workbench.ir import F64, Array, Builder, Module, Operation, Value, limits_of, splat_element
from workbench.passes.differentiate.chain import can_change, chain_rule, pullback_of, used_by
from workbench.passes.shared.whole_tensors import sum_over
from workbench.rewrite import Pass, Rewrite, Stage, lower
from workbench.syntax import parse

STEP = 2.0**-20
POINTS = 3  # Near the inputs, at which a whole gradient is tried.
RANGES = (0.25, 0.75), (-2, 2), (1.5, 4), (-0.75, -0.25), (-12, 12)  # In which a rule is tried.
USES_TRIED = 12  # Of one rule, on ops that differ.
ELEMENTS_SHOWN = 256  # In a larger counterexample, only the wrong one is worked out.


class WrongGradient(NamedTuple):
    culprit: Culprit
    counterexample: Counterexample


def is_gradient(stage: Stage) -> bool:
    return any(rewrite.rule.function is chain_rule.function for rewrite in stage.rewrites)


def judge_gradient(
    stage: Stage, step: Pass, forward: Function, inputs: Sequence[Array]
) -> WrongGradient | int:
    """What is wrong; or else on how many elements the differences could say nothing."""
    name, random = forward.sym_name, np.random.default_rng(0)
    rules = [r for r in stage.rewrites if hasattr(r.rule.function, "__wrapped__")]
    if found := _wrong_rule([r for r in rules if not r.rule.is_built_in], step, name):
        return found
    argnums = [n % len(inputs) for n in step.settings.get("argnums", (0,))]
    whole = _Pair(forward, entry_function(stage.module, name), argnums)
    undecided = sum(inputs[n].size for n in argnums)
    for number in range(2 * POINTS):  # Most functions are defined on the later, positive, points.
        point = [_near(abs(x) if number >= POINTS and _is_float(x) else x, random) for x in inputs]
        verdict = whole.judge(point, random)
        if isinstance(verdict, _Fault):
            return _wrong_rule(rules, step, name) or whole.explain(verdict, stage, None)
        undecided *= not verdict
        if number + 1 >= POINTS and not undecided:
            break
    return undecided


def _wrong_rule(rewrites: Sequence[Rewrite], step: Pass, name: str) -> WrongGradient | None:
    """Try each rule on its op alone, where nothing that comes after can hide a fault."""
    tried: dict[str, set[str]] = {}
    for rewrite in rewrites:
        if len(seen := tried.setdefault(rewrite.pattern, set())) == USES_TRIED:
            continue
        op = next(x for x in rewrite.before.walk() if x.id == rewrite.op_id)
        alone, argnums = _alone(op, name)
        if str(alone) in seen:
            continue
        seen.add(str(alone))
        settings = {"argnums": tuple(argnums), "with-value": False}
        gradient = lower(alone, replace(step, settings=settings)).final
        pair = _Pair(entry_function(alone, name), entry_function(gradient, name), argnums)
        random = np.random.default_rng(0)
        for point in _points(pair.forward, random):
            if isinstance(verdict := pair.judge(point, random), _Fault):
                return pair.explain(verdict, rewrite.stage, rewrite)
    return None


def _alone(op: Operation, name: str) -> tuple[Module, list[int]]:
    """sum(op(operands) * g), which takes the operands and then g. Constants stay as they are."""
    pullback = pullback_of(op)
    assert isinstance(pullback, Pullback)
    numbers = {x: splat_element(x) for x in used_by(op) if x not in pullback.inputs}
    taken = [x for x in used_by(op) if numbers.get(x) is None]
    is_small = op.is_elementwise and not op.regions

    def type_of(x: Value) -> Any:
        return x.type.with_shape([3]) if is_small and x.type.rank else x.type

    module = parse("module {}")
    b = Builder(module.body)
    with b, b.region(map(type_of, (*taken, *pullback.outputs)), isolated=True) as body:
        arguments = body.block.arguments
        mapping = dict(zip(taken, arguments, strict=False))
        mapping |= {x: build.constant(n, type_of(x)) for x, n in numbers.items() if n is not None}
        if is_small:
            copy = op.with_values([mapping[x] for x in op.operands], map(type_of, op.results))
        else:
            copy = build.clone(op, mapping)
        weighted = zip(pullback.outputs, arguments[len(taken) :], strict=True)
        terms = [(copy.results[y.position] * g).to(F64) for y, g in weighted]
        first, *others = (sum_over(term, range(term.type.rank)) for term in terms)
        Return.make([sum(others, first)])
    create_function(b, name, body)
    return module, [taken.index(x) for x in pullback.inputs if can_change(x)]


def _points(function: Function, random: np.random.Generator) -> Iterator[list[Array]]:
    for seed, span in enumerate(RANGES * 2):
        yield [
            np.asarray(random.uniform(*span, x.shape)).astype(x.dtype) if _is_float(x) else x
            for x in seeded_inputs(function, seed)
        ]


def _is_float(x: Array) -> bool:
    return x.dtype.kind not in "biuc"


def _near(x: Array, random: np.random.Generator) -> Array:
    """Off any tie or kink that `x` sits on."""
    if not _is_float(x):
        return x
    wide = x.astype(np.float64)
    return np.asarray(wide + (abs(wide) + 0.01) * random.uniform(-0.05, 0.05, x.shape), x.dtype)


class _Smooth(WideInterpreter):
    """Nothing rounds: a staircase has no slope."""

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        rounds = op.name in ("stablehlo.convert", "stablehlo.reduce_precision")
        if rounds and {op.type.element.kind, op.operands[0].type.element.kind} == {"float"}:
            return list(operands)
        return super().execute(op, operands)


class _Fault(NamedTuple):
    point: Sequence[Array]
    claimed: Array  # The whole gradient, as one vector.
    element: int


class _Pair:
    """A function, and what claims to be its gradient."""

    def __init__(self, forward: Function, gradient: Function, argnums: Sequence[int]) -> None:
        self.forward, self.gradient, self.argnums = forward, gradient, argnums
        # A rule's constants, such as 1 / 3, are rounded to the program's own types.
        types = {x.type.element for op in gradient.walk() if op.is_constant for x in op.results}
        units = (float(limits_of(type.dtype).eps) for type in types if type.kind == "float")
        self.tolerance = max(1e-6, 4 * max(units, default=0))

    def judge(self, point: Sequence[Array], random: np.random.Generator) -> _Fault | bool:
        """A fault; or whether the differences could tell that there is none."""
        gradients = run_for_outputs(_Smooth(1), self.gradient, point)[-len(self.argnums) :]
        claimed = np.concatenate([x.ravel() for x in gradients])
        direction = random.uniform(0.5, 1, claimed.size) * random.choice([-1, 1], claimed.size)
        if (agrees := self._agrees(point, claimed, direction)) is not False:
            return bool(agrees)
        low, high = 0, claimed.size
        while high - low > 1:
            middle, half = (low + high) // 2, np.zeros_like(direction)
            half[low:middle] = direction[low:middle]
            is_in_first = self._agrees(point, claimed, half) is False
            low, high = (low, middle) if is_in_first else (middle, high)
        is_wrong = self._agrees(point, claimed, _unit(claimed.size, low)) is False
        return _Fault(point, claimed, low) if is_wrong else False

    def _agrees(self, point: Sequence[Array], claimed: Array, direction: Array) -> bool | None:
        slope, doubt = self._slope(point, direction)
        terms = (claimed * direction)[direction != 0]
        size = max(abs(slope), float(np.linalg.norm(np.nan_to_num(terms, posinf=0, neginf=0))))
        if not doubt <= 0.01 * size + 1e-6:
            return None
        if not np.isfinite(terms).all():  # As in JAX, 0 * inf spoils a gradient through a `select`.
            return None
        return bool(abs(terms.sum() - slope) <= 4 * doubt + self.tolerance * size * 8)

    def _slope(self, point: Sequence[Array], direction: Array) -> tuple[float, float]:
        """Along a direction; and how far it may be off, by curvature, kinks and rounding."""

        def value_at(distance: float) -> float:
            moved = list(point)
            for n, part in zip(self.argnums, self._parts(point, direction), strict=True):
                moved[n] = moved[n].astype(np.float64) + distance * part
            return float(run_for_outputs(_Smooth(1), self.forward, moved)[0])

        with np.errstate(all="ignore"):
            values = np.array([value_at(n * STEP) for n in range(-2, 3)])
            slopes = np.diff(values) / STEP
            rounding = 2.0**-48 * abs(values).max() / STEP
            return float(slopes[1:3].mean()), float(np.ptp(slopes) + rounding)

    def _parts(self, point: Sequence[Array], vector: Array) -> list[Array]:
        ends = np.cumsum([point[n].size for n in self.argnums])[:-1]
        parts = zip(self.argnums, np.split(vector, ends), strict=True)
        return [part.reshape(point[n].shape) for n, part in parts]

    def explain(self, fault: _Fault, stage: Stage, rewrite: Rewrite | None) -> WrongGradient:
        point, claimed, element = fault
        expected = np.full(claimed.size, np.nan)
        for n in range(claimed.size) if claimed.size <= ELEMENTS_SHOWN else [element]:
            expected[n] = self._slope(point, _unit(claimed.size, n))[0]
        marks = [part > 0 for part in self._parts(point, _unit(claimed.size, element))]
        which = next(n for n, mark in enumerate(marks) if mark.any())
        at = np.argwhere(marks[which])[0].tolist()
        detail = (
            f"the gradient of input {self.argnums[which]}{f' at {at}' * bool(at)} is "
            f"{claimed[element]:.6g}, but differences give {expected[element]:.6g}"
        )
        if rewrite:
            detail += "; the inputs are the op's operands, and then the gradient g of its result"
        culprit = Culprit(stage.name, rewrite, detail)

        def results(vector: Array) -> Any:
            parts = zip(self.argnums, self._parts(point, vector), strict=True)
            return pack_results([part.astype(point[n].dtype) for n, part in parts])

        program = self.gradient.parent_op
        assert isinstance(program, Module)
        story, wrong = repr(culprit), marks[: which + 1]
        origin = Counterexample.Origin(program, self.gradient.sym_name, 1, story, wrong)
        example = Counterexample(tuple(point), results(expected), results(claimed), origin)
        return WrongGradient(culprit, example)


def _unit(size: int, position: int) -> Array:
    return (np.arange(size) == position).astype(np.float64)
