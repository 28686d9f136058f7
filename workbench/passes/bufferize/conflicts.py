"""When may an op overwrite the buffer of one of its operands?

Only when nothing will read the old contents again: not through that operand, and not through any
other tensor that lives in the same memory.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from workbench.dialects.scf import If
from workbench.dialects.shared.shaped import DimOp, SliceOp
from workbench.ir import Block, Operation, Value

MAX_PATH = 32  # Slices of slices that are remembered. Forgetting one costs a copy at worst.


@dataclass(eq=False)
class Storage:
    """One piece of memory, and the tensors that live in it or in a part of it."""

    writable: bool
    owner: Block | None = None  # The block that may give it away: it made it on the heap.
    tenants: list[Value] = field(default_factory=list)


@dataclass(frozen=True)
class Home:
    """Where a tensor lives."""

    buffer: Value
    storage: Storage
    path: tuple[SliceOp, ...] = ()  # The slices that lead from the whole storage to this tensor.

    def is_slice_for(self, insert: Operation) -> bool:
        """Whether this lies inside the very box that `insert` is going to overwrite."""
        return (
            isinstance(insert, SliceOp)
            and not insert.takes_slice
            and any(taken.whole is insert.whole and taken.box == insert.box for taken in self.path)
        )


class Conflicts:
    def __init__(self, function: Operation) -> None:
        self._time = {op: time for time, op in enumerate(function.walk())}

    def claim(self, writer: Operation, position: int, homes: dict[Value, Home]) -> bool:
        """Whether `writer` may overwrite this operand. If so, the old tenants leave."""
        return self.claim_for(writer, homes[writer.operands[position]], [(writer, position)], homes)

    def claim_for(
        self,
        writer: Operation,
        target: Home,
        harmless: Collection[tuple[Operation, int]],
        homes: dict[Value, Home],
    ) -> bool:
        """`claim`, for any home. The `harmless` uses of its tenants are the update itself."""
        if not target.storage.writable:
            return False
        staying = []
        for tenant in target.storage.tenants:
            for reader, used_as in reversed(tenant.uses):  # The last is likeliest to conflict.
                if isinstance(reader, DimOp):
                    continue
                if self._repeats_without(writer, reader, tenant):
                    return False
                if (reader, used_as) in harmless:
                    continue
                if reader is writer:
                    if not (used_as == 0 and homes[tenant].is_slice_for(writer)):
                        return False
                elif self._time[reader] > self._time[writer]:
                    # extract_slice, update, insert_slice: the last does not read what was updated.
                    if not (used_as == 1 and target.is_slice_for(reader)):
                        return False
                    staying.append(tenant)
        target.storage.tenants = list(dict.fromkeys(staying))
        return True

    def _repeats_without(self, writer: Operation, reader: Operation, tenant: Value) -> bool:
        """Whether a loop runs both ops again, and the reader then expects the same old tenant."""
        block = writer.parent
        definer = tenant.block.parent_op if tenant.block else None
        around_definition = set(definer.ancestors()) if definer else set()
        while block is not None and (loop := block.parent_op) and loop not in around_definition:
            if not isinstance(loop, If) and reader is not loop and loop in reader.ancestors():
                return True
            block = loop.parent
        return False
