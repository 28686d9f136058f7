"""When the interpreter is done with an array, so that it may drop it or overwrite it."""

from workbench.dialects.scf import For
from workbench.ir import INDEX, Block, Operation, Value

_UPDATES = ("tensor.insert_slice", "tensor.insert", "vector.transfer_write", "scf.for")
_COPYING_READS = ("tensor.extract_slice", "tensor.extract", "tensor.dim", "vector.transfer_read")


def last_uses(block: Block) -> dict[Operation, list[Value]]:
    """For an op of the block, the results of the block's ops that nothing needs after it.

    Indices are left out: they take no room, and an assertion that fails shows them.
    """
    last: dict[Value, Operation] = {}
    if block.parent and len(block.parent.blocks) > 1:  # Another block may need any of them.
        return {}
    for op in block.ops:
        used = (operand for inner in op.walk() for operand in inner.operands)
        last.update((value, op) for value in used if value in last)
        last.update((result, op) for result in op.results if result.type != INDEX)
    dying: dict[Operation, list[Value]] = {}
    for value, op in last.items():
        dying.setdefault(op, []).append(value)
    return dying


def is_last_use_of_private_array(op: Operation, value: Value) -> bool:
    """Whether `value` was made by an update, and all its other uses copied from it before `op`."""
    block = value.block
    is_private = (
        value.op.name in _UPDATES if value.op else block and isinstance(block.parent_op, For)
    )
    if not is_private or block is None or op.parent is not block or op.operands.count(value) > 1:
        return False
    others, earlier = set(value.users) - {op}, op.previous
    if any(user.name not in _COPYING_READS for user in others):
        return False
    while others and earlier is not None and earlier is not value.op:
        others.discard(earlier)
        earlier = earlier.previous
    return not others
