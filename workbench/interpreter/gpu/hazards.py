"""Noticing a data race, or a read of workgroup memory that nothing has written.

Two threads race if they touch one element, at least one writes it, and no barrier stands between.
Only the threads of one workgroup can have a barrier between them. So each element keeps *stamps* of
earlier accesses: the thread, the op, and the *epoch*, which is the number of barriers before it.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from workbench.dialects.gpu import Launch
from workbench.dialects.shared.writes import buffers_used_in
from workbench.interpreter.gpu.memory import Access, Batch, Memory, Watcher
from workbench.ir import Array, Operation, Value
from workbench.limits import require_memory

NOBODY = -1
_OP_BITS, _THREAD_BITS = 12, 29  # A stamp is one number: the epoch, then the thread, then the op.
_THREADS = (2**_THREAD_BITS - 1) << _OP_BITS

# An element may have any number of readers, but if one of them races with a later write, then so
# does one of these four: the highest and the lowest thread, of all time and of the latest epoch.
# Each is kept as a maximum, over its stamps with some bits flipped and some left out.
_READERS = [(flip, mask) for mask in (_THREADS | 2**_OP_BITS - 1, -1) for flip in (0, _THREADS)]


class Hazards(Watcher):
    def __init__(self, memories: Mapping[Value, Memory]) -> None:
        self._memories = memories
        self._writers: dict[Memory, Array] = {}
        self._readers: dict[Memory, Array] = {}
        self._ops: dict[Operation, int] = {}

    def start(self, launch: Launch, grid: Sequence[int]) -> None:
        written = (x for x, writes in buffers_used_in(launch).items() if writes)
        self._written = {self._memories[x] for x in written}

    def access(self, batch: Batch, access: Access) -> None:
        memory, at = access.memory, access.addresses
        if memory.space != "workgroup" and memory not in self._written:
            return
        threads = batch.groups[access.rows, 0] * batch.launch.threads + access.threads
        op = self._ops.setdefault(access.op, len(self._ops)) % 2**_OP_BITS
        stamps = (batch.epochs[access.rows, 0] << _THREAD_BITS | threads) << _OP_BITS | op
        writers = self._table(self._writers, memory, 1)[0]
        self._compare(batch, access, stamps, writers[at], "writes")
        if access.writes:
            for (flip, mask), row in zip(_READERS, self._readers.get(memory, ()), strict=False):
                self._compare(batch, access, stamps, row[at] ^ flip, "reads", mask == -1)
            writers[at] = stamps
            self._compare(batch, access, stamps, writers[at], "writes")  # In this very op.
            return
        if memory.space == "workgroup" and (unwritten := writers[at] == NOBODY).any():
            n = unwritten.argmax()
            raise access.op.error(
                f"reads workgroup memory that nothing has written yet: {_who(batch, stamps[n])} "
                f"reads {memory.name_of(at[n])}, in `{_text(access.op)}`"
            )
        for (flip, mask), row in zip(_READERS, self._table(self._readers, memory, 4), strict=True):
            np.maximum.at(row, at, (stamps ^ flip) & mask)

    @staticmethod
    def _table(tables: dict[Memory, Array], memory: Memory, rows: int) -> Array:
        if memory not in tables:
            for old in [m for m in tables if m.value is memory.value]:  # That of an earlier batch.
                del tables[old]
            require_memory([rows, memory.elements.size], 8)
            tables[memory] = np.full((rows, memory.elements.size), NOBODY)
        return tables[memory]

    def _compare(
        self, batch: Batch, access: Access, now: Array, then: Array, verb: str, dated: bool = True
    ) -> None:
        """Raise if some access `now` races with the one `then`. Only a `dated` one has an epoch."""
        if (then < 0).all():
            return
        ours, theirs = _thread(now), _thread(then)
        is_apart = ours // batch.launch.threads != theirs // batch.launch.threads
        same_epoch = (now ^ then) >> _THREAD_BITS + _OP_BITS == 0
        races = (then >= 0) & (ours != theirs) & (is_apart | (same_epoch & dated))
        if races.any():
            n = races.argmax()
            other = list(self._ops)[then[n] % 2**_OP_BITS]
            why = "Nothing can order two workgroups" if is_apart[n] else "No barrier stands between"
            raise access.op.error(
                f"has a race on {access.memory.name_of(access.addresses[n])}: "
                f"{_who(batch, then[n])} {verb} it in `{_text(other)}`, and {_who(batch, now[n])} "
                f"{'writes' if access.writes else 'reads'} it in `{_text(access.op)}`. {why}"
            )


def _thread(stamps: Array) -> Array:
    return (stamps & _THREADS) >> _OP_BITS


def _who(batch: Batch, stamp: Array) -> str:
    group, thread = divmod(int(_thread(stamp)), batch.launch.threads)
    return f"thread {thread} of workgroup {group}"


def _text(op: Operation) -> str:
    return str(op).partition(" : ")[0].strip()
