"""The other loops and branches of `affine` and `scf`, as `scf.for`, `scf.if` and `in_parallel`."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from workbench import build
from workbench.analysis.work import is_spread_already
from workbench.dialects import cf, scf, tensor, vector
from workbench.dialects.extras import affine
from workbench.dialects.extras.scf import ExecuteRegion, Forall, IndexSwitch, Parallel
from workbench.dialects.linalg_ext.parallel import Insertion, in_parallel
from workbench.ir import INDEX, SCALARS, AffineMap, Index, Value, VectorType
from workbench.ir.known import known
from workbench.rewrite import Rewriter, borrowed, define_pass, pattern
from workbench.rewrite.patterns import Pattern


def _applied(map: AffineMap, operands: Sequence[Value]) -> list[Index]:
    return build.apply_map(map, operands[: map.num_dims], operands[map.num_dims :])


def _greatest(bounds: Sequence[Index]) -> Index:
    return functools.reduce(build.maximum, bounds)


def _least(bounds: Sequence[Index]) -> Index:
    return functools.reduce(build.minimum, bounds)


def _nest(
    bounds: Iterable[Sequence[Index]],
    inits: Sequence[Value],
    body: Callable[[list[Value], Sequence[Value]], Sequence[Value]],
) -> Sequence[Value]:
    """A loop for each (lower, upper, step). `body` takes the counters and the carried values."""
    first, *others = list(bounds) or [()]
    if not first:
        return body([], inits)
    with build.loop(*first, carrying=inits) as loop:
        loop.next(*_nest(others, loop.carried, lambda rest, xs: body([loop.counter, *rest], xs)))
    return loop.results


@pattern(affine.For)
def affine_for_to_scf(op: affine.For, rewriter: Rewriter) -> None:
    """Compute the bounds from their maps, and count with `scf.for`."""
    lower = _greatest(_applied(op.lower_map, op.lower))
    upper = _least(_applied(op.upper_map, op.upper))
    with build.loop(lower, upper, op.step, carrying=op.inits) as loop:
        loop.counter.name = op.body.arguments[0].name or loop.counter.name
        loop.next(*build.inline(op.body, [loop.counter, *loop.carried]))
    rewriter.replace(op, loop.results)


@pattern(affine.If)
def affine_if_to_scf(op: affine.If, rewriter: Rewriter) -> None:
    """Test each constraint of the set, and branch with `scf.if`."""
    pairs = zip(_applied(op.condition.map, op.arguments), op.condition.is_equality, strict=True)
    holds = build.all_of(build.compare("EQ" if exact else "GE", n, 0) for n, exact in pairs)
    with build.when(holds) as branch:
        branch.gives(*build.inline(op.body, []))
        for block in op.regions[1].blocks:
            branch.otherwise()
            branch.gives(*build.inline(block, []))
    rewriter.replace(op, branch.results)


@pattern(affine.Parallel)
def affine_parallel_to_scf(op: affine.Parallel, rewriter: Rewriter) -> None:
    """Any order will do, so take the plain one, and carry the totals along."""

    def body(counters: list[Value], totals: Sequence[Value]) -> list[Value]:
        rows = zip(op.combiners, totals, build.inline(op.body, counters), strict=True)
        return [kind(total, term) for (kind, _), total, term in rows]

    lowers, uppers = op.bounds(_applied)
    bounds = list(zip(map(_greatest, lowers), map(_least, uppers), op.steps, strict=True))
    pairs = zip(op.combiners, op.result_types, strict=True)
    rewriter.replace(op, _nest(bounds, [build.constant(x, type) for (_, x), type in pairs], body))


@pattern(affine.Access)
def affine_access_to_memref(op: affine.Access, rewriter: Rewriter) -> None:
    """Compute the indices from the map, and use a plain load or store."""
    position = _applied(op.map, op.arguments)
    if op.moves is VectorType and op.results:
        return rewriter.replace(op, vector.Load.of(op.buffer, position, type=op.type))
    if op.results:
        return rewriter.replace(op, build.load(op.buffer, position))
    (vector.Store.make if op.moves is VectorType else build.store)(op.moved, op.buffer, position)
    rewriter.erase(op)


def _digits(number: Index, sizes: Sequence[Index]) -> list[Index]:
    """The position that has this number. `sizes` leaves out the outermost size."""
    digits: list[Index] = []
    for size in reversed(sizes):
        rest = build.apply("floor_divide", number, size)
        digits, number = [number - rest * size, *digits], rest
    return [number, *digits]


@pattern(affine.Delinearize)
def delinearize_to_arith(op: affine.Delinearize, rewriter: Rewriter) -> None:
    """Divide by each size in turn, from the innermost on. The remainders are the position."""
    rewriter.replace(op, list(map(build.index, _digits(op.index, op.inner_sizes))))


@pattern(affine.Linearize)
def linearize_to_arith(op: affine.Linearize, rewriter: Rewriter) -> None:
    """Multiply by each size and add the next index, as in Horner's rule."""
    number: Index = op.indices[0]
    for size, digit in zip(op.inner_sizes, op.indices[1:], strict=True):
        number = number * size + digit
    rewriter.replace(op, build.index(number))


@pattern(Parallel)
def parallel_to_for(op: Parallel, rewriter: Rewriter) -> None:
    """Any order will do, so take the plain one, and carry the totals along."""

    def body(counters: list[Value], totals: Sequence[Value]) -> list[Value]:
        rows = zip(op.body.terminator.regions, totals, build.inline(op.body, counters), strict=True)
        return [build.inline(combiner.block, pair)[0] for combiner, *pair in rows]

    rewriter.replace(op, _nest(zip(op.lowers, op.uppers, op.steps, strict=True), op.inits, body))


def _iteration(op: Forall, counters: Sequence[Index], shared: Sequence[Value]) -> list[Any]:
    """Copy the body. Gives each part, the number of the result that it is for, and its box."""
    new = dict(zip(op.body.arguments, [*map(build.index, counters), *shared], strict=True))
    for inner in op.body.ops[:-1]:
        build.clone(inner, new)
    return [
        (
            new.get(insert.source, insert.source),
            op.shared.index(insert.destination),
            [[n if isinstance(n, int) else new.get(n, n) for n in ns] for ns in insert.box],
        )
        for insert in op.inserts
    ]


@pattern(Forall)
def forall_to_in_parallel(op: Forall, rewriter: Rewriter) -> None:
    """Number the iterations, and share them out over threads with `in_parallel`."""
    if is_spread_already(op) or op.has_effects:
        return rewriter.decline("it has effects, or is part of one iteration of another op")
    if [insert.destination for insert in op.inserts] != list(op.shared):
        return rewriter.decline("it does not insert one slice into each result")
    steps = [known(step) for step in op.steps]
    strides = {known(stride) for insert in op.inserts for stride in insert.strides}
    if not steps or strides - {1} or not all(isinstance(n, int) and n > 0 for n in steps):
        return rewriter.decline("it needs constant steps, and slices without gaps")
    rows = list(zip(op.lowers, op.uppers, steps, strict=True))
    counts = [build.maximum(build.ceil_divide(end - start, by), 0) for start, end, by in rows]

    def iteration(number: Value) -> list[Insertion]:
        pairs = zip(_digits(number, counts[1:]), rows, strict=True)
        parts = _iteration(op, [start + n * by for n, (start, _, by) in pairs], op.outputs)
        return [(part, op.outputs[which], (box[0], box[1])) for part, which, box in parts]

    rewriter.replace(op, in_parallel(math.prod(counts), iteration))


@pattern(Forall)
def forall_to_for(op: Forall, rewriter: Rewriter) -> None:
    """Run the iterations in order, and hand the results from each to the next."""

    def body(counters: list[Value], shared: Sequence[Value]) -> list[Value]:
        results = list(shared)
        for part, which, box in _iteration(op, counters, shared):
            results[which] = tensor.InsertSlice.of(part, results[which], *box)
        return results

    rewriter.replace(op, _nest(zip(op.lowers, op.uppers, op.steps, strict=True), op.outputs, body))


@pattern(scf.For)
def count_with_an_index(op: scf.For, rewriter: Rewriter) -> None:
    """A loop over integers, or with unsigned bounds, counts its trips with an index."""
    if op.counter.type == INDEX and not op.unsigned:
        return rewriter.skip("it counts with a signed index already")
    kind, type = "uint" if op.unsigned else "int", op.counter.type.element
    source = SCALARS[f"ui{type.bits}"] if op.unsigned and type != INDEX else type
    lower, upper, step = (build.convert(x, INDEX, source) for x in op.operands[:3])
    cf.Assert.make(build.apply("GT", step, 0, kind=kind), msg="scf.for needs a positive step")
    trips = build.apply("divide", upper - lower - 1, step, kind="uint") + 1
    trips = build.select(build.apply("LT", lower, upper, kind=kind), trips, 0)
    with build.loop(0, trips, carrying=op.inits) as loop:
        counter = build.convert(lower + loop.counter * step, type)
        loop.next(*build.inline(op.body, [counter, *loop.carried]))
    rewriter.replace(op, loop.results)


@pattern(IndexSwitch)
def switch_to_if(op: IndexSwitch, rewriter: Rewriter) -> None:
    """Test for one case, and leave a switch with the others to the `else`."""
    if not op.cases:
        return rewriter.replace(op, build.inline(op.body, []))
    with build.when(op.flag.equals(op.cases[-1])) as branch:
        branch.gives(*build.inline(op.regions[-1].block, []))
        branch.otherwise()
        others = [region.clone() for region in op.regions[:-1]]
        rest = op.remake(cases=op.cases[:-1], regions=others, result_types=op.result_types)
        branch.gives(*rest.results)
    rewriter.replace(op, branch.results)


@pattern(ExecuteRegion)
def inline_region(op: ExecuteRegion, rewriter: Rewriter) -> None:
    """A region of one block that runs once is just its ops."""
    if len(op.regions[0].blocks) > 1:
        return rewriter.decline("it has several blocks")
    rewriter.replace(op, build.inline(op.body, []))


AFFINE = [affine_for_to_scf, affine_if_to_scf, affine_parallel_to_scf, affine_access_to_memref]
AFFINE += [delinearize_to_arith, linearize_to_arith]
SCF = [parallel_to_for, forall_to_in_parallel, forall_to_for]
SCF += [count_with_an_index, switch_to_if, inline_region]


@define_pass("lower-affine")
def lower_affine() -> list[Pattern]:
    """Turn `affine` loops, branches and accesses into `scf`, `memref` and `arith` ops."""
    return [*AFFINE, *borrowed("lower-to-loops", "affine_to_arith")]
