"""The steps that apply patterns, or whole passes, to a part of the payload."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from workbench.dialects.func import Function
from workbench.dialects.transform import steps
from workbench.dialects.transform.scripts import Step
from workbench.ir import Error, Module, Operation, suggestion
from workbench.rewrite import EXTRAS, PASSES, Phase, Rewriter, borrowed, once, repeatedly
from workbench.rewrite.driver import Driver
from workbench.rewrite.passes import Option
from workbench.rewrite.patterns import Pattern
from workbench.rewrite.record import Stage
from workbench.schedule.handles import Handles, Ops, step
from workbench.schedule.loops import carry_the_slice, hoist_invariant


def apply_within(
    op: Step, phases: Iterable[Phase], rewriter: Rewriter, handles: Handles
) -> list[Ops]:
    """Run phases on the ops of a step's handle, within its one rewrite. Gives those ops anew."""
    scope, inner = handles[op.target], Stage(op.name, rewriter.module)
    ids, first_origins, seen = {x.id for x in scope}, dict[int, int](), 0

    def origin(x: Operation) -> int:
        nonlocal seen
        for rewrite in inner.rewrites[seen:]:
            first_origins.update({a: first_origins.get(b, b) for a, b in rewrite.origins.items()})
        seen = len(inner.rewrites)
        return first_origins.get(x.id, x.id)

    def successor(old: Operation) -> Operation:
        """The op that has taken the place of one that was replaced."""
        alike = (x for x in rewriter.module.walk() if x.name == old.name)
        name = old.attributes.get("sym_name")
        found = (
            x for x in alike if origin(x) == old.id or (name and x.attributes["sym_name"] == name)
        )
        return old if rewriter.holds(old) else next(found, old)

    def confined(rule: Pattern) -> Pattern:
        def rewrite(x: Operation, inner_rewriter: Rewriter, **options: Any) -> None:
            around = x.ancestors()
            if isinstance(x, Module) or any(origin(y) in ids or _name(y) in names for y in around):
                rule.function(x, inner_rewriter, **options)

        return replace(rule, function=functools.wraps(rule.function)(rewrite))

    names, driver = {_name(x) for x in scope} - {None}, Driver(inner)
    for phase in phases:
        driver.run(replace(phase, patterns=list(map(confined, phase.patterns))))
    rewriter.edits += [edit for rewrite in inner.rewrites for edit in rewrite.edits]
    rewriter.changed |= bool(inner.rewrites)
    rewriter.touched += filter(rewriter.holds, driver.changed)
    handles.follow(successor)
    origin(op)
    rewriter.origins |= first_origins
    return [list(map(successor, scope))]


def _name(op: Operation) -> str | None:
    return op.sym_name if isinstance(op, Function) else None


_STRATEGIES = {"innerparallel": "inner-parallel", "innerreduction": "inner-reduction"}
_PASSES = {
    "vector.lower_multi_reduction": "lower-vector-multi-reduction",
    "vector.reorder_multi_reduction_dims": "reorder-multi-reduction-dims",
    "vector.multi_reduction_flattening": "flatten-multi-reduction",
    "vector.multi_reduction_unrolling": "unroll-multi-reduction",
}


def _patterns_of(named: Operation) -> list[Pattern]:
    name = named.name.removeprefix(steps.PATTERNS)
    if not isinstance(named, steps.PatternSet):
        raise Error(f"Workbench does not have the patterns of {named.name}")
    if name.endswith("canonicalization"):
        return [*PASSES["canonicalize"].phases[0].patterns]
    if name not in _PASSES:
        return []
    strategy = named.options.get("lowering_strategy", "innerparallel")
    if strategy not in _STRATEGIES or named.options.keys() - {"lowering_strategy"}:
        raise Error(f"{named.name} has only `lowering_strategy`: {' or '.join(_STRATEGIES)}")
    return PASSES[_PASSES[name]].with_options(f"lowering-strategy={_STRATEGIES[strategy]}").patterns


def _cse() -> Phase:
    return once(*borrowed("canonicalize", "merge_duplicates"))


def _forwarding() -> Phase:
    forwarding = borrowed("vectorize", "keep_accumulator_in_registers", "forward_written_vector")
    return repeatedly(carry_the_slice, *forwarding, bottom_up=True)


@step(steps.ApplyPatterns)
def apply_patterns(op: steps.ApplyPatterns, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Apply the patterns that the region names, until none applies."""
    rules = [rule for named in op.regions[0].ops for rule in _patterns_of(named)]
    return apply_within(op, [repeatedly(*rules), *[_cse()] * op.apply_cse], rewriter, handles)


@step(steps.ApplyCse, steps.ApplyDce, steps.ApplyLicm)
def clean_up(op: Step, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Merge the ops that repeat each other, erase unused ones, or hoist arithmetic out of loops."""
    phases = {steps.ApplyCse.name: _cse(), steps.ApplyLicm.name: repeatedly(hoist_invariant)}
    return apply_within(op, [phases.get(op.name, once())], rewriter, handles)


@step(steps.HoistSubsets, steps.HoistTransfers)
def hoist(op: Step, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Keep what a loop updates in registers: read it once before, and write it once after.

        for k:  c[:6, :16] = c[:6, :16] + a[:6, k] * b[k, :16]
    becomes
        v = c[:6, :16];  for k:  v += a[:6, k] * b[k, :16];  c[:6, :16] = v
    """
    return apply_within(op, [_forwarding()], rewriter, handles)


@step(steps.VectorizeChildren)
def vectorize_children(op: Step, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Run the pass `vectorize`, which takes each loop nest that is small enough."""
    return apply_within(op, PASSES["vectorize"].phases, rewriter, handles)


@step(steps.Bufferize)
def bufferize(op: steps.Bufferize, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Run the pass `bufferize`, after the patterns for the ops that it does not know."""
    phases = [repeatedly(*EXTRAS["inline"]), *PASSES["bufferize"].phases]
    return apply_within(op, phases, rewriter, handles)


@step(steps.ApplyPass)
def apply_pass(op: steps.ApplyPass, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Run a pass by its name."""
    others = {
        "cse": [_cse()],
        "convert-linalg-to-loops": [once(*borrowed("lower-to-loops", "op_to_loops"))],
    }
    if op.pass_name in others and not op.options:
        return apply_within(op, others[op.pass_name], rewriter, handles)
    names = PASSES.keys() - {"transform-interpreter"}
    if op.pass_name not in names:
        raise Error(f"there is no pass `{op.pass_name}`{suggestion(op.pass_name, names)}")
    settings = {key: getattr(value, "value", value) for key, value in op.options.items()}
    text = " ".join(f"{key}={Option.write(value)}" for key, value in settings.items())
    return apply_within(op, PASSES[op.pass_name].with_options(text).phases, rewriter, handles)


PATTERNS = [apply_patterns, clean_up, hoist, vectorize_children, bufferize, apply_pass]
