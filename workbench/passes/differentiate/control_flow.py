"""Rules for branches and loops.

The backward half of a loop is a loop that runs the other way. It needs what each trip began with,
so the forward loop writes that on a *tape*.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.control_flow import Branching
from workbench.ir import I32, Block, Operation, Value, current_builder, splat_element, types_of
from workbench.passes.differentiate.chain import (
    Given,
    depending_on,
    gradient_rule,
    require_known_sizes,
    summed,
    through,
    used_by,
    wanted,
    zeros_like,
)
from workbench.passes.shared.whole_tensors import scalar
from workbench.rewrite import Rewriter, pattern


@gradient_rule(Branching)
def branch_gradient(op: Branching, *gradients: Value) -> Given:
    """Take the same branch again, and differentiate that."""
    inputs = wanted(op)

    def backward_half(block: Block) -> list[Value]:
        found = through(lambda: build.inline(block, []), inputs, gradients)
        return [found.get(x) or zeros_like(x) for x in inputs]

    halves = (functools.partial(backward_half, region.block) for region in op.regions)
    regions = [build.region_of([], half, stablehlo.Return) for half in halves]
    results = op.with_values(op.operands, types_of(inputs), regions).results
    return dict(zip(inputs, results, strict=True))


@gradient_rule(stablehlo.While)
def loop_gradient(op: stablehlo.While, *gradients: Value) -> Given:
    """Tape what each trip begins with. Then go through the trips backwards, differentiating each.

    A value from outside gets the sum over all the trips.
    """
    require_known_sizes(op)
    body, trips, inputs = op.regions[1].block, _trip_count(op), wanted(op)
    if not trips:
        return summed(zip(op.inits, gradients, strict=True))
    same = [n for n, x in enumerate(body.arguments) if x is body.terminator.operands[n]]
    carried = [n for n in _active_positions(op, inputs) if n not in same]
    fixed = [x for x in inputs if x in (*op.regions[1].captures(), *(op.inits[n] for n in same))]
    tapes = _taped(op, trips, [n for n in range(len(op.inits)) if n not in same])

    def one_trip_back(trip: Value, *totals: Value) -> list[Value]:
        began = [_row(tapes[n], trip) if n in tapes else x for n, x in enumerate(op.inits)]
        active = [*(began[n] for n in carried), *fixed]

        def again() -> list[Value]:
            ended = build.inline(body, began)
            return [ended[n] for n in carried]

        found = through(again, active, totals[: len(carried)])
        summed(zip(fixed, totals[len(carried) :], strict=True), found)
        return [trip - 1, *(found.get(x) or zeros_like(x) for x in active)]

    starts = [scalar(trips - 1, I32), *(gradients[n] for n in carried), *map(zeros_like, fixed)]
    _, *totals = _loop(starts, lambda trip, *_: trip >= 0, one_trip_back)
    found = summed(zip([*(op.inits[n] for n in carried), *fixed], totals, strict=True))
    return summed(((op.inits[n], gradients[n]) for n in same if op.inits[n] in inputs), found)


def _trip_count(op: stablehlo.While) -> int:
    """The condition must compare a constant with a counter, which goes in constant steps."""
    condition, body = (region.block for region in op.regions)
    test, ends = condition.terminator.operands[0].op, body.terminator.operands

    def number(x: Value) -> int | None:
        is_kept = x.block in (condition, body) and not x.op
        is_kept = is_kept and ends[x.position] is body.arguments[x.position]
        element = splat_element(op.inits[x.position] if is_kept else x)
        return None if element is None or not x.type.element.is_integer else int(element)

    if isinstance(test, stablehlo.Compare) and test.operands[0] in condition.arguments:
        at, direction = test.operands[0].position, test.comparison_direction
        move, start, end = ends[at].op, number(op.inits[at]), number(test.operands[1])
        sign = {"stablehlo.add": 1, "stablehlo.subtract": -1}.get(move.name if move else "")
        if move and sign and move.operands[0] is body.arguments[at]:
            step = sign * (number(move.operands[1]) or 0)
            beyond = {"LT": 0, "LE": 1} if step > 0 else {"GT": 0, "GE": -1}
            if step and start is not None and end is not None and direction in beyond:
                return len(range(start, end + beyond[direction], step))
    raise op.error(
        "can be differentiated only if its number of trips is known: it must compare a counter "
        "with a constant, and add a constant to it, as `lax.scan` and `lax.fori_loop` do"
    )


def _active_positions(op: stablehlo.While, inputs: Sequence[Value]) -> list[int]:
    """The carried values that depend on the inputs, on some trip."""
    body = op.regions[1].block
    found = {n for n, x in enumerate(op.inits) if x in inputs}
    while True:
        active = depending_on([*inputs, *(body.arguments[n] for n in found)], body.ops)
        more = {n for n, x in enumerate(body.terminator.operands) if x in active} - found
        if not more:
            return sorted(found)
        found |= more


def _taped(op: stablehlo.While, trips: int, positions: Sequence[int]) -> dict[int, Value]:
    """Put a loop in the place of `op` that also gives a tape for each of these carried values."""
    rewriter, count = current_builder(), len(op.inits)
    assert isinstance(rewriter, Rewriter)

    def one_trip(trip: Value, *state: Value) -> list[Value]:
        pairs = zip(state[count:], positions, strict=True)
        tapes = [_with_row(tape, trip, state[n]) for tape, n in pairs]
        return [trip + 1, *build.inline(op.regions[1].block, state[:count]), *tapes]

    with rewriter.before_op(op):
        types = (op.inits[n].type for n in positions)
        blank = [build.constant(0, type.with_shape([trips, *type.shape])) for type in types]
        starts = [scalar(0, I32), *op.inits, *blank]
        _, *results = _loop(starts, lambda trip, *_: trip < trips, one_trip)
    for old, new in zip(op.results, results, strict=False):
        rewriter.replace_uses(old, new)
    return dict(zip(positions, results[count:], strict=True))


def _loop(
    starts: Sequence[Value], goes_on: Callable[..., Any], trip: Callable[..., Sequence[Value]]
) -> Sequence[Value]:
    regions = [build.region_of(types_of(starts), f, stablehlo.Return) for f in (goes_on, trip)]
    return stablehlo.While.make(starts, regions=regions).results


def _corner(tape: Value, trip: Value) -> list[Value]:
    return [trip, *[scalar(0, I32)] * (tape.type.rank - 1)]


def _row(tape: Value, trip: Value) -> Value:
    _, *shape = tape.type.shape
    row = stablehlo.DynamicSlice.of(tape, _corner(tape, trip), slice_sizes=[1, *shape])
    return build.reshape(row, shape)


def _with_row(tape: Value, trip: Value, x: Value) -> Value:
    row = build.reshape(x, [1, *x.type.shape])
    return stablehlo.DynamicUpdateSlice.of(tape, row, _corner(tape, trip))


@pattern(stablehlo.While)
def drop_unused_tapes(op: stablehlo.While, rewriter: Rewriter) -> None:
    """Stop carrying what nothing needs, such as the tape of a value that no rule has asked for."""
    condition, body = (region.block for region in op.regions)
    ends = body.terminator.operands
    kept = {n for n, x in enumerate(op.results) if x.uses or condition.arguments[n].uses}
    pending = [ends[n] for n in kept]
    pending += [x for inner in body.ops[:-1] if inner.has_effects for x in used_by(inner)]
    seen: set[Value] = set()
    while pending:
        if (x := pending.pop()) not in seen and x.block is body:
            seen.add(x)
            kept |= set() if x.op else {x.position}
            pending += used_by(x.op) if x.op else [ends[x.position]]
    if len(kept) == len(ends):
        return rewriter.skip("all that it carries is needed")
    order = sorted(kept)

    def run(block: Block, *state: Value) -> list[Value]:
        given = dict(zip(order, state, strict=True))
        results = build.inline(block, [given.get(n, x) for n, x in enumerate(op.inits)])
        return results if block is condition else [results[n] for n in order]

    goes_on, trip = (functools.partial(run, block) for block in (condition, body))
    for n, new in zip(order, _loop([op.inits[n] for n in order], goes_on, trip), strict=True):
        rewriter.replace_uses(op.results[n], new)
    rewriter.erase(op)


@pattern("stablehlo.add")
def add_slice_in_place(op: Operation, rewriter: Rewriter) -> None:
    """Add to one box, in place of adding a whole tensor that is zero outside it.

    A loop that reads one row on each trip would otherwise have a gradient of quadratic cost.
    """
    for sparse, total in (op.operands, op.operands[::-1]):
        put = sparse.op
        if not isinstance(put, stablehlo.DynamicUpdateSlice) or splat_element(put.operand) != 0:
            continue
        if put.update.type.is_static and splat_element(total) is None:
            sizes = put.update.type.shape
            box = stablehlo.DynamicSlice.of(total, put.start_indices, slice_sizes=sizes)
            return rewriter.replace(op, put.remake(operand=total, update=box + put.update).result)
    rewriter.skip("neither term is a box among zeros")
