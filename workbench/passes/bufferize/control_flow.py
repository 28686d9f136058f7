"""Tensors that cross a boundary: into and out of loops, branches and functions."""

from workbench.dialects import func, memref, scf
from workbench.ir import Operation, Value, types_of
from workbench.passes.bufferize.bufferizer import Bufferizer, bufferize_op, is_tensor


@bufferize_op.register(func.Return)
@bufferize_op.register(scf.Yield)
@bufferize_op.register(scf.Condition)
def _terminator(op: Operation, to: Bufferizer) -> None:
    to.recreate(op, to.hand_over(op), [])


@bufferize_op.register(scf.If)
@bufferize_op.register(scf.While)
def _regions(op: Operation, to: Bufferizer) -> None:
    operands = to.hand_over(op)
    regions = [to.rebuild_region(region) for region in op.regions]
    types = [to.convert_type(type) for type in op.result_types]
    to.receive(op.results, to.recreate(op, operands, types, regions).results)


@bufferize_op.register
def _call(op: func.Call, to: Bufferizer) -> None:
    """A function never writes to a tensor argument, and gives its results in new buffers."""
    operands = [to.dense(op, x).buffer if is_tensor(x) else to.new[x] for x in op.operands]
    types = [to.convert_type(type) for type in op.result_types]
    to.receive(op.results, to.recreate(op, operands, types).results)


@bufferize_op.register
def _for(op: scf.For, to: Bufferizer) -> None:
    """A tensor that each iteration only updates needs one buffer, which the loop need not carry."""
    first = len(op.operands) - len(op.inits)
    homes = {
        i: to.to_overwrite(op, first + i) for i in range(len(op.inits)) if _is_only_updated(op, i)
    }
    carried = [i for i in range(len(op.inits)) if i not in homes]
    inits = to.hand_over(op, [first + i for i in carried])
    end = op.body.terminator
    with to.b.region(types_of([op.counter, *inits])) as body:
        to.receive([op.counter, *(op.carried[i] for i in carried)], body.block.arguments)
        for i, home in homes.items():
            to.settle(op.carried[i], home)
        to.rebuild_ops(op.body.ops[:-1])
        yielded = to.hand_over(end, carried)
        for i, home in homes.items():
            if to.new[end.operands[i]] is not home.buffer:
                memref.Copy.make(to.new[end.operands[i]], home.buffer)
        to.recreate(end, yielded, [])
    loop = to.recreate(
        op, [*(to.new[x] for x in op.operands[:first]), *inits], types_of(inits), [body]
    )
    to.receive([op.results[i] for i in carried], loop.results)
    for i, home in homes.items():
        to.settle(op.results[i], home)


def _is_only_updated(loop: scf.For, position: int) -> bool:
    value: Value | None = loop.body.terminator.operands[position]
    while value is not None and value.op is not None:
        if isinstance(value.op, scf.For):
            value = (
                value.op.inits[value.position]
                if _is_only_updated(value.op, value.position)
                else None
            )
        else:
            value = value.op.tied_operand(value)
    return value is loop.carried[position] and is_tensor(value)
