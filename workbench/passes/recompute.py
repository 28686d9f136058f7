"""`recompute`: pay with arithmetic for memory.

A gradient's backward half needs values from the forward half, and keeping them all is what fills
the memory. A value that is one cheap step from others that are kept anyway can be made again.
"""

import itertools
from collections.abc import Iterable, Sequence

from workbench import build
from workbench.analysis.lifetimes import lifetimes, size_in_bytes
from workbench.dialects import stablehlo
from workbench.dialects.func import Function
from workbench.ir import Operation, TensorType, Value, splat_element
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern

MAX_CHAIN = 16  # Ops, between a value and those that it is made again from.
_MOVES = (stablehlo.BroadcastInDim, stablehlo.Reshape, stablehlo.Transpose, stablehlo.Slice)


@pattern(Function)
def recompute_across_peak(op: Function, rewriter: Rewriter) -> None:
    """Drop each cheap value that lives through the peak, and compute it again where it is used.

        %h = tanh %z;  ...the peak...  %d = multiply %g, %h;  %e = multiply %d, %z
    becomes
        %h = tanh %z;  ...the peak...  %h2 = tanh (barrier %z);  %d = multiply %g, %h2;  ...

    The barrier keeps `canonicalize` from seeing that the two are the same, and merging them.
    """
    if len(op.regions[0].blocks) != 1:
        return rewriter.skip("its body is not one block")
    ops, lives = op.body.ops, lifetimes(op.body)
    changes = [0] * (len(ops) + 1)
    for x, life in lives.items():
        changes[life.first] += _weight(x)
        changes[life.last + 1] -= _weight(x)
    totals = list(itertools.accumulate(changes))
    peak = totals.index(max(totals))
    crossing = [x for x, life in lives.items() if life.first < peak < life.last]
    kept = {*crossing, *_common_sources(crossing, lives)}

    # How many ops it takes to have each value again. It is 0 for one that is there already.
    chain: dict[Value, int] = {}
    for x, life in lives.items():
        steps = [chain.get(each, MAX_CHAIN * (each in lives)) for each in ops[life.first].operands]
        if _is_cheap(ops[life.first]) and max(steps, default=0) < MAX_CHAIN:
            chain[x] = max(steps, default=0) + 1
        elif x in kept or ops[life.first].is_constant:
            chain[x] = 0
    dropped = {x for x in crossing if chain[x] and _weight(x)}
    if not dropped:
        return rewriter.decline("no value that lives through its peak is cheap to make again")

    copies: dict[Value, Value] = {}

    def again(x: Value) -> Value:
        if x not in copies and x.op and chain.get(x):
            copies[x] = build.clone(x.op, {each: again(each) for each in x.op.operands}).result
        elif x not in copies and isinstance(x.type, TensorType) and splat_element(x) is None:
            copies[x] = stablehlo.OptimizationBarrier.of([x])
        return copies.get(x, x)

    for late in ops[peak + 1 :]:
        rewriter.move_before(late)
        for user in late.walk():
            for position, x in enumerate(user.operands):
                if x in dropped:
                    rewriter.set_operand(user, position, again(x))


def _common_sources(crossing: Sequence[Value], values: Iterable[Value]) -> list[Value]:
    """Costly values that are worth keeping, in place of several that are made of them alone."""
    kept, sources = set(crossing), dict[Value, set[Value]]()
    for x in values:
        if x.op and _is_cheap(x.op):
            sources[x] = set().union(*(sources.get(each, ()) for each in x.op.operands))
        elif x not in kept and _weight(x):
            sources[x] = {x}
    made: dict[Value, list[int]] = {}
    for x in crossing:
        if len(sources.get(x, ())) == 1 and _weight(x):
            made.setdefault(next(iter(sources[x])), []).append(_weight(x))
    return [x for x, weights in made.items() if len(weights) > 1 and _weight(x) <= max(weights)]


def _weight(x: Value) -> int:
    """Constants and broadcasts are read from what they are made of, and take no room."""
    is_free = x.op is None or x.op.is_constant or isinstance(x.op, stablehlo.BroadcastInDim)
    return 0 if is_free else size_in_bytes(x)


def _is_cheap(op: Operation) -> bool:
    """It takes a few instructions for each element, unlike a product or a reduction."""
    is_arithmetic = op.is_elementwise and op.name.startswith(("stablehlo.", "chlo."))
    is_pure = bool(op.operands) and not op.has_effects and len(op.results) == 1
    return is_pure and (is_arithmetic or isinstance(op, _MOVES))


@define_pass("recompute")
def recompute() -> list[Phase]:
    """Compute cheap values again, in place of keeping them through the peak of memory use.

    It works on StableHLO with no calls, such as what `differentiate` leaves. No bit changes.
    """
    return [once(recompute_across_peak)]
