"""Buffers that must not be written to: constants, and those that stand for tensors."""

from collections.abc import Iterator, Sequence

from workbench.ir import MemRefType, Operation, Value, module_of


def verify_never_written(buffer: Value, what: str) -> None:
    """Follow `buffer` through views, loops and calls, and refuse any op that writes to it."""
    pending, seen = [buffer], {buffer}
    while pending:
        alias = pending.pop()
        for user, position in alias.uses:
            if user.writes_to(alias):
                raise user.error(f"writes to {alias}, but that is {what}")
            for value in _receivers(user, position):
                if isinstance(value.type, MemRefType) and value not in seen:
                    seen.add(value)
                    pending.append(value)


def _receivers(op: Operation, position: int) -> Iterator[Value]:
    """The values that may be the same buffer as this operand of `op`, or a view of it."""
    owner = op.parent_op if op.is_terminator else op
    assert owner is not None
    groups: list[Sequence[Value]]
    if callee := op.called:
        groups = [block.arguments for block in callee.regions[0].blocks]
    elif owner.is_isolated:  # A function returns it.
        groups = [call.results for call in module_of(op).walk() if call.called is owner]
    elif owner.regions:
        blocks = (block for region in owner.regions for block in region.blocks)
        groups = [owner.results, *(block.arguments for block in blocks)]
    else:
        yield from op.results
        return
    # What is handed on comes last in each list, after any bounds, conditions and counters.
    from_the_end = len(op.operands) - position
    yield from (group[-from_the_end] for group in groups if from_the_end <= len(group))
