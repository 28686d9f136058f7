"""The steps that change an `scf.for`: unrolling, peeling, and moving work out of it."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from workbench import build
from workbench.dialects import memref, tensor
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.scf import For
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.shared.shaped import SliceOp
from workbench.dialects.transform import steps
from workbench.ir import INDEX, Block, Error, Operation, TensorType, Value, current_builder
from workbench.ir.blocks import is_replaced
from workbench.ir.known import Index, known, static_sizes
from workbench.limits import MAX_OPS
from workbench.rewrite import Rewriter, pattern
from workbench.schedule.handles import Handles, Ops, each_op


def _bounds(op: For) -> tuple[Index, Index, int]:
    lower, upper, step = map(known, op.operands[:3])
    if op.counter.type != INDEX or op.unsigned or not isinstance(step, int) or step < 1:
        raise Error("the loop must count with an index, by a constant step")
    return lower, upper, step


def _loop(
    bounds: tuple[Index, Index, int],
    inits: Sequence[Value],
    body: Callable[[Value, Sequence[Value]], Sequence[Value]],
) -> For:
    with build.loop(*bounds, carrying=inits) as loop:
        loop.next(*body(loop.counter, loop.carried))
    made = loop.counter.block and loop.counter.block.parent_op
    assert isinstance(made, For)
    return made


@each_op(steps.Unroll, For, "an scf.for")
def unroll(unrolling: steps.Unroll, op: For, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Do several iterations in each trip. A loop that is left with one trip is just its body.

        for i in range(10):  f(i),  factor = 4
    becomes
        for i in range(0, 8, 4):  f(i); f(i + 1); f(i + 2); f(i + 3)
        for i in range(8, 10):    f(i)
    """
    (lower, upper, step), factor = _bounds(op), unrolling.factor
    if not 0 < factor * sum(1 for _ in op.walk()) <= MAX_OPS:
        raise Error(
            f"{factor} copies of the loop must be at least one, and at most {MAX_OPS:,} ops"
        )

    def copies(count: int, counter: Index, carried: Sequence[Value]) -> Sequence[Value]:
        for number in range(count):
            carried = build.inline(op.body, [build.index(counter + number * step), *carried])
        return carried

    trips = build.maximum(build.ceil_divide(upper - lower, step), 0)
    middle, values = lower + (trips - build.remainder(trips, factor)) * step, op.inits
    for start, end, count in [(lower, middle, factor), (middle, upper, 1)][: 1 + (factor > 1)]:
        is_known = isinstance(start, int) and isinstance(end, int)
        if not is_known or end - start > count * step:
            bounds = start, end, count * step
            values = _loop(bounds, values, functools.partial(copies, count)).results
        elif end > start:
            values = tuple(copies(count, start, values))
    rewriter.replace(op, values)
    return []


@each_op(steps.Peel, For, "an scf.for")
def peel(peeling: steps.Peel, op: For, rewriter: Rewriter, handles: Handles) -> list[Ops]:
    """Give the short last tile a loop of its own, so that the others have static sizes.

        for i in range(0, 10, 4):  f(x[i : i + min(4, 10 - i)])
    becomes
        for i in range(0, 8, 4):   f(x[i : i + 4])
        for i in range(8, 10, 4):  f(x[i : i + 2])
    """
    lower, upper, step = _bounds(op)
    rest = build.remainder(build.maximum(upper - lower, 0), step)
    span = upper - lower

    def part(start: Index, end: Index, inits: Sequence[Value], length: Index | None) -> For:
        def body(counter: Value, carried: Sequence[Value]) -> list[Value]:
            new = dict(zip(op.body.arguments, [counter, *carried], strict=True))
            if isinstance(length, int):
                new |= dict.fromkeys(_tile_lengths(op), build.index(length))
            return _copy_with_sizes(op.body, new)

        return _loop((start, end, step), inits, body)

    if peeling.peel_front:
        if isinstance(span, int) and span <= step:
            raise Error("the loop has no more than one iteration")
        second = build.minimum(lower + step, upper)
        peeled = part(lower, second, op.inits, None)
        main = last = part(second, upper, peeled.results, None)
    elif rest == 0:
        raise Error(f"the step, {step}, divides the loop's length, so no tile is short")
    else:
        main = part(lower, upper - rest, op.inits, step)
        peeled = last = part(upper - rest, upper, main.results, rest)
    rewriter.replace(op, last.results)
    return [[main], [peeled]]


def _tile_lengths(loop: For) -> list[Value]:
    """Each `min(step, upper - counter)` in the loop."""
    rests = [
        x.result
        for x in loop.counter.users
        if x.name == "arith.subi" and x.operands == (loop.upper, loop.counter)
    ]
    minima = (x for rest in rests for x in rest.users if x.name == "arith.minsi")
    return [x.result for x in minima if loop.step in x.operands]


def _copy_with_sizes(block: Block, new: dict[Value, Value]) -> list[Value]:
    """Copy a block's ops. A size that has become a constant goes into the types that have it."""
    for op in block.ops[:-1]:
        if not is_replaced(op, new):
            new.update(zip(op.results, _copy_op(op, new), strict=True))
    ends, starts = block.terminator.operands, block.arguments[1:]
    return [build.cast(new.get(x, x), new[like].type) for x, like in zip(ends, starts, strict=True)]


def _copy_op(op: Operation, new: dict[Value, Value]) -> Sequence[Value]:
    b, operands = current_builder(), [new.get(x, x) for x in op.operands]
    is_slice = isinstance(op, tensor.ExtractSlice | tensor.InsertSlice | memref.Subview)
    if is_slice and isinstance(op, SliceOp) and op.part.type.rank == op.whole.type.rank:
        offsets, sizes, strides = (
            [n if isinstance(n, int) else known(new.get(n, n)) for n in ns] for ns in op.box
        )
        if op.takes_slice:
            return [build.take_slice(operands[0], offsets, sizes, strides)]
        part = build.cast(operands[0], op.part.type.with_shape(static_sizes(sizes)))
        return [build.put_slice(part, operands[1], offsets, sizes, strides)]
    if isinstance(op, LoopNest):
        count, body = len(op.inputs), op.regions[0].clone(dict(new))
        return op.with_operands(b, operands[:count], operands[count:], [body]).results
    if isinstance(op, For) and op.counter.type == INDEX and not op.unsigned:
        with build.loop(*operands[:3], carrying=operands[3:]) as loop:
            new.update(zip(op.body.arguments, [loop.counter, *loop.carried], strict=True))
            loop.next(*_copy_with_sizes(op.body, new))
        return loop.results
    used = [*op.operands, *(x for region in op.regions for x in region.captures())]
    copy = build.clone(op, {x: build.cast(new.get(x, x), x.type) for x in used})
    if copy.result_types == [INDEX] and isinstance(number := copy.fold(b), np.ndarray):
        return [build.index(int(number))]
    return copy.results


@pattern(For)
def carry_the_slice(op: For, rewriter: Rewriter) -> None:
    """If each iteration takes one and the same slice of a tensor and puts it back, carry that."""
    found = next(filter(None, (_same_slice(op, n) for n in range(len(op.inits)))), None)
    if found is None:
        return rewriter.skip("it carries no tensor of which it only updates one fixed slice")
    position, take, put = found
    whole, inits = op.carried[position], list(op.inits)
    inits[position] = build.clone(take, {whole: op.inits[position]}).result

    def body(counter: Value, carried: Sequence[Value]) -> list[Value]:
        new = {op.counter: counter, take.result: carried[position]}
        new |= zip(op.carried, carried, strict=True)
        for inner in (inner for inner in op.body.ops[:-1] if inner not in (take, put)):
            build.clone(inner, new)
        new[put.result] = new.get(put.part, put.part)
        return [new.get(x, x) for x in op.body.terminator.operands]

    with build.loop(op.lower, op.upper, op.step, carrying=inits) as loop:
        loop.next(*body(loop.counter, loop.carried))
    results = list(loop.results)
    back = {whole: op.inits[position], put.part: results[position]}
    results[position] = build.clone(put, back).result
    rewriter.replace(op, results)


def _same_slice(loop: For, position: int) -> tuple[int, SliceOp, SliceOp] | None:
    whole, put = loop.carried[position], loop.body.terminator.operands[position].op
    take = next((x for x in whole.users if isinstance(x, tensor.ExtractSlice)), None)
    if not (take and isinstance(put, tensor.InsertSlice) and put.whole is whole):
        return None
    is_alone = len(whole.uses) == 2 and len(put.result.uses) == 1 and take.parent is loop.body
    stays = all(x.block is not loop.body for x in take.operands[1:])
    is_same = take.box == put.box and take.type == put.part.type
    return (position, take, put) if is_alone and stays and is_same else None


@pattern(Elementwise)
def hoist_invariant(op: Operation, rewriter: Rewriter) -> None:
    """Arithmetic whose operands come from outside a loop is the same in each iteration."""
    loop = op.parent_op
    if not isinstance(loop, For) or any(x.block is loop.body for x in op.operands):
        return rewriter.skip("it is not in a loop, or it changes with the loop")
    if isinstance(op.type, TensorType):
        return rewriter.decline("it may fail, and the loop may never run")
    rewriter.move_before(loop)
    rewriter.replace(op, build.clone(op).results)


PATTERNS = [unroll, peel]
