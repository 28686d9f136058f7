"""Keeping vectors in registers, instead of writing them and reading them back."""

from workbench import build
from workbench.dialects.scf import For
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.vector.memory import Transfer, TransferRead, TransferWrite
from workbench.rewrite import Rewriter, pattern


def _same_place(read: Transfer, write: Transfer) -> bool:
    """Whether a read gets the lanes that a write put, as far as they are inside the tensor."""
    return (
        (read.indices, read.axes, read.vector.type)
        == (write.indices, write.axes, write.vector.type)
        and read.active_lanes is None
        and write.active_lanes is None
    )


def _keeps_to_its_lanes(read: TransferRead, write: TransferWrite) -> bool:
    """Whether the vector goes only to `write`, lane by lane. Then its spare lanes never matter."""
    value = read.result
    while len(value.users) == 1 and isinstance(value.users[0], Elementwise):
        value = value.users[0].result
    return value.users == [write]


@pattern(For)
def keep_accumulator_in_registers(op: For, rewriter: Rewriter) -> None:
    """If each iteration reads a tensor and writes it back, carry the vector instead."""
    found = next(filter(None, (_round_trip(op, n) for n in range(len(op.inits)))), None)
    if found is None:
        return rewriter.skip("it carries no tensor that it only reads and writes in one place")
    position, read, write = found
    tensor, inits = op.carried[position], list(op.inits)
    inits[position] = build.clone(read, {tensor: op.inits[position]}).result
    with build.loop(op.lower, op.upper, op.step, carrying=inits) as loop:
        loop.counter.name = op.counter.name
        mapping = dict(zip(op.body.arguments, [loop.counter, *loop.carried], strict=True))
        mapping[read.result] = loop.carried[position]
        for inner in op.body.ops[:-1]:
            if inner is write:
                mapping[write.result] = mapping.get(write.value, write.value)
            elif inner is not read:
                build.clone(inner, mapping)
        loop.next(*(mapping.get(value, value) for value in op.body.terminator.operands))
    results = list(loop.results)
    final = {tensor: op.inits[position], write.value: results[position]}
    results[position] = build.clone(write, final).result
    rewriter.replace(op, results)


def _round_trip(loop: For, position: int) -> tuple[int, TransferRead, TransferWrite] | None:
    """The read and the write of a carried tensor, if each iteration does just that to it."""
    tensor = loop.carried[position]
    read = next((op for op in tensor.users if isinstance(op, TransferRead)), None)
    write = next((op for op in tensor.users if isinstance(op, TransferWrite)), None)
    if read is None or write is None or not _same_place(read, write):
        return None
    is_safe = all(write.stays_inside) or _keeps_to_its_lanes(read, write)
    is_handed_on = list(write.result.uses) == [(loop.body.terminator, position)]
    stays_put = read.parent is loop.body and all(
        x.block is not loop.body for x in read.operands[1:]
    )
    return (
        (position, read, write)
        if is_safe and is_handed_on and stays_put and len(tensor.uses) == 2
        else None
    )


@pattern(TransferRead)
def forward_written_vector(op: TransferRead, rewriter: Rewriter) -> None:
    """Reading back what was just written gives the vector that was written."""
    write = op.base.op
    if not (isinstance(write, TransferWrite) and _same_place(op, write)):
        return rewriter.skip("it does not read just what a transfer has written")
    if not all(write.stays_inside):
        return rewriter.skip("some of the lanes that were written may have fallen outside")
    rewriter.replace(op, write.value)
