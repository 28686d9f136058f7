"""Tensors that cross a boundary: into and out of loops, branches and functions."""

from collections.abc import Sequence

from workbench.dialects import func, gpu, memref, scf
from workbench.ir import Operation, Value, types_of
from workbench.passes.bufferize.bufferizer import (
    Bufferizer,
    bufferize_op,
    fits_the_stack,
    is_tensor,
)


@bufferize_op.register(func.Return)
@bufferize_op.register(scf.Yield)
@bufferize_op.register(scf.Condition)
def _terminator(op: Operation, to: Bufferizer) -> None:
    to.recreate(op, to.hand_over(op), [])


@bufferize_op.register(gpu.Launch)
@bufferize_op.register(scf.If)
@bufferize_op.register(scf.While)
def _regions(op: Operation, to: Bufferizer) -> None:
    if isinstance(op, scf.While) and to.while_in_place and _can_stay_in_place(op):
        return _while_in_place(op, to)
    operands = to.hand_over(op)
    regions = [to.rebuild_region(region) for region in op.regions]
    types = [to.convert_type(type) for type in op.result_types]
    to.receive(op.results, to.recreate(op, operands, types, regions).results)


def _can_stay_in_place(op: scf.While) -> bool:
    """Whether each tensor that it carries is only updated, or is so small that copying is cheap."""
    before, after = (region.block for region in op.regions)
    if before.terminator.operands[1:] != before.arguments or not any(map(is_tensor, op.inits)):
        return False
    pairs = zip(after.arguments, after.terminator.operands, strict=True)
    return all(
        not is_tensor(old) or fits_the_stack(old.type) or _first_version(new) is old
        for old, new in pairs
    )


def _while_in_place(op: scf.While, to: Bufferizer) -> None:
    """Each tensor keeps one buffer. A loop that neither carries nor allocates can be one kernel."""
    given, (before, after) = to.hand_over(op), (region.block for region in op.regions)
    homes = {i: given[i] for i, x in enumerate(op.inits) if is_tensor(x)}
    carried = [i for i in range(len(given)) if i not in homes]
    types = types_of(given[i] for i in carried)

    def with_homes(values: Sequence[Value]) -> list[Value]:
        others = iter(values)
        return [homes.get(i) or next(others) for i in range(len(given))]

    with to.b.region(types) as test:
        to.receive(before.arguments, with_homes(test.block.arguments))
        to.rebuild_ops(before.ops[:-1])
        to.recreate(
            before.terminator, [to.new[before.terminator.operands[0]], *test.block.arguments], []
        )
    with to.b.region(types) as body:
        to.receive(after.arguments, with_homes(body.block.arguments))
        to.rebuild_ops(after.ops[:-1])
        end = after.terminator
        news = {
            i: to.new[end.operands[i]] for i in homes if to.new[end.operands[i]] is not homes[i]
        }
        for i, new in news.items():
            if fits_the_stack(homes[i].type):  # It may lie in another's home.
                news[i] = to.duplicate(end, new).buffer
        for i, new in news.items():
            memref.Copy.make(new, homes[i])
        to.recreate(end, [to.new[end.operands[i]] for i in carried], [])
    loop = to.recreate(op, [given[i] for i in carried], types, [test, body])
    to.receive(op.results, with_homes(loop.results))


@bufferize_op.register
def _call(op: func.Call, to: Bufferizer) -> None:
    """A function never writes to a tensor argument, and gives its results in new buffers."""
    operands = [to.dense(op, x).buffer if is_tensor(x) else to.new[x] for x in op.operands]
    types = [to.convert_type(type) for type in op.result_types]
    to.receive(op.results, to.recreate(op, operands, types).results)


@bufferize_op.register
def _for(op: scf.For, to: Bufferizer) -> None:
    """A tensor that each iteration only updates needs one buffer, which the loop need not carry.

    With `while-in-place`, a small one keeps its buffer too, and is copied back into it.
    """
    first = len(op.operands) - len(op.inits)
    updated = {i for i in range(len(op.inits)) if _is_only_updated(op, i)}
    homes = {}
    for i, x in enumerate(op.inits):
        if i in updated:
            homes[i] = to.to_overwrite(op, first + i)
        elif to.while_in_place and is_tensor(x) and fits_the_stack(x.type):
            homes[i] = to.duplicate(op, to.new[x])
    carried = [i for i in range(len(op.inits)) if i not in homes]
    inits = to.hand_over(op, [first + i for i in carried])
    end = op.body.terminator
    with to.b.region(types_of([op.counter, *inits])) as body:
        to.receive([op.counter, *(op.carried[i] for i in carried)], body.block.arguments)
        for i, home in homes.items():
            to.settle(op.carried[i], home)
        to.rebuild_ops(op.body.ops[:-1])
        yielded = to.hand_over(end, carried)
        news = {i: to.homes[end.operands[i]] for i in homes}
        for i, new in news.items():  # One that lies in a home must be out before any is written.
            is_in_a_home = any(new.storage is home.storage for home in homes.values())
            if is_in_a_home and i not in updated:
                news[i] = to.duplicate(end, new.buffer)
        for i, home in homes.items():
            if news[i].buffer is not home.buffer:
                memref.Copy.make(news[i].buffer, home.buffer)
        to.recreate(end, yielded, [])
    loop = to.recreate(
        op, [*(to.new[x] for x in op.operands[:first]), *inits], types_of(inits), [body]
    )
    to.receive([op.results[i] for i in carried], loop.results)
    for i, home in homes.items():
        to.settle(op.results[i], home)


def _is_only_updated(loop: scf.For, position: int) -> bool:
    value = loop.carried[position]
    return is_tensor(value) and _first_version(loop.body.terminator.operands[position]) is value


def _first_version(value: Value | None) -> Value | None:
    """The block argument of which this is an update, if there is one."""
    while value is not None and value.op is not None:
        if isinstance(value.op, scf.For):
            is_updated = _is_only_updated(value.op, value.position)
            value = value.op.inits[value.position] if is_updated else None
        else:
            value = value.op.tied_operand(value)
    return value
