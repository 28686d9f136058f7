"""From which op of a block to which one each tensor or buffer is needed."""

from typing import NamedTuple

from workbench.ir import Block, MemRefType, TensorType, Value
from workbench.ir.types import UnrankedType


class Lifetime(NamedTuple):
    """Both ends count the ops of the block, and both are included."""

    first: int
    last: int

    def overlaps(self, other: "Lifetime") -> bool:
        return self.first <= other.last and other.first <= self.last


def lifetimes(block: Block) -> dict[Value, Lifetime]:
    """Of what the block's ops make. A use in a loop counts as one by the loop.

    A buffer lives as long as any view of it. Whatever op takes a buffer and gives one is taken to
    give a view, which is safe.
    """
    found: dict[Value, Lifetime] = {}
    seen_through: dict[Value, set[Value]] = {}
    for position, op in enumerate(block.ops):
        used = {x for inner in op.walk() for x in inner.operands if x in found}
        used = used.union(*(seen_through.get(x, ()) for x in used))
        for x in used:
            found[x] = Lifetime(found[x].first, position)
        for result in op.results:
            if isinstance(result.type, TensorType) or _is_buffer(result):
                found[result] = Lifetime(position, position)
            if _is_buffer(result):
                seen_through[result] = set(filter(_is_buffer, used))
    return found


def size_in_bytes(value: Value) -> int:
    """0 if it has a `?`."""
    return max(0, value.type.size) * value.type.dtype.itemsize


def _is_buffer(value: Value) -> bool:
    return isinstance(value.type, MemRefType | UnrankedType)
