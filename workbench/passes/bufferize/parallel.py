"""`in_parallel` on buffers: each iteration writes straight into its own view of the result."""

from workbench.dialects import memref
from workbench.dialects.linalg_ext.parallel import InParallel, ParallelInsertSlice
from workbench.dialects.shared.shaped import SliceOp
from workbench.ir import INDEX, Value
from workbench.passes.bufferize.bufferizer import Bufferizer, bufferize_op, is_blank
from workbench.passes.bufferize.conflicts import Home, Storage
from workbench.passes.bufferize.ops import view_of


@bufferize_op.register
def _in_parallel(op: InParallel, to: Bufferizer) -> None:
    homes = {insert: _home_of_result(to, op, insert) for insert in op.inserts}
    owners = {op.own_slice(insert): insert for insert in op.inserts}
    views: dict[ParallelInsertSlice, Home] = {}
    with to.b.region([INDEX]) as body:
        to.enter_block(op.body, body.block)
        for inner in op.body.ops[:-1]:
            if isinstance(inner, SliceOp) and (insert := owners.get(inner)):
                # No other iteration has a claim on this memory.
                views[insert] = Home(view_of(to, inner, homes[insert]), Storage(writable=True))
                to.settle(inner.result, views[insert])
            else:
                to.rebuild_ops([inner])

        copies = []
        for insert, home in homes.items():
            part = to.homes[insert.source]
            if insert in views and _without_casts(part.buffer) is views[insert].buffer:
                continue
            if any(part.storage is view.storage for view in views.values()):
                part = to.duplicate(insert, part.buffer)  # The copies below may overwrite it.
            copies.append([part.buffer, view_of(to, insert, home)])
        for operands in copies:
            memref.Copy.make(*operands)
        with to.b.region() as nothing:
            pass
        to.recreate(op.body.terminator, [], [], [nothing])
    to.recreate(op, [to.new[op.count]], [], [body])
    for result, home in zip(op.results, homes.values(), strict=True):
        to.settle(result, home)


def _home_of_result(to: Bufferizer, op: InParallel, insert: ParallelInsertSlice) -> Home:
    """Reuse the destination's buffer if iterations read only their own slices. Else copy it."""
    whole, own = insert.destination, op.own_slice(insert)
    harmless = [(insert, 1), *([(own, 0)] if own else [])]
    if to.conflicts.claim_for(op, to.homes[whole], harmless, to.homes):
        return to.homes[whole]
    return to.duplicate(op, to.new[whole], contents=not is_blank(whole))


def _without_casts(buffer: Value) -> Value:
    while isinstance(buffer.op, memref.Cast):
        buffer = buffer.op.source
    return buffer
