"""Running the threads of a launch side by side, as a GPU does.

Each value is an array, with a row for each workgroup and a column for each thread. A branch or a
loop switches some threads off, and the others go on in step. That is one of the orders in which
the threads may run. `hazards.py` makes sure that every other order would give the same.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.dialects import cf, gpu, memref, scf, tensor
from workbench.dialects.builtin import SignCast
from workbench.dialects.shared.views import layout_of, owner_of
from workbench.interpreter.gpu.hazards import Hazards
from workbench.interpreter.gpu.memory import Access, Batch, Memory, View
from workbench.ir import Array, Block, Index, MemRefType, Operation, ScalarType, Value
from workbench.ir.types import row_major_strides
from workbench.limits import require_memory

if TYPE_CHECKING:
    from workbench.interpreter.interpreter import Interpreter

_AT_ONCE = 2**16  # Threads.


def run_launch(run: Interpreter, launch: gpu.Launch, sizes: Sequence[int]) -> None:
    count, views = math.prod(sizes[:3]), _outside_views(run, launch)
    watchers = [*run.gpu_watchers, Hazards({x: view.memory for x, view in views.items()})]
    for watcher in watchers:
        watcher.start(launch, sizes[:3])
    rows = -(-count // max(1, -(-count * launch.threads // _AT_ONCE)))
    for first in range(0, count, max(1, rows)):
        groups, threads = np.arange(first, first + rows)[:, None], np.arange(launch.threads)[None]
        ids = [*_ids(groups, sizes[:3]), *_ids(threads, sizes[3:]), *map(np.array, sizes)]
        batch = Batch(launch, groups, np.zeros_like(groups))
        active = np.broadcast_to(groups < count, (rows, launch.threads))
        Threads(run, batch, dict(views), watchers).block(launch.body, ids, active)


def _ids(numbers: Array, sizes: Sequence[int]) -> list[Array]:
    return [numbers % sizes[0], numbers // sizes[0] % sizes[1], numbers // sizes[0] // sizes[1]]


def _outside_views(run: Interpreter, launch: gpu.Launch) -> dict[Value, View]:
    """Two memrefs that look into one buffer get one `Memory`."""
    memories: dict[int, Memory] = {}
    views = {}
    for value in (x for x in launch.regions[0].captures() if isinstance(x.type, MemRefType)):
        owner = owner_of(array := run.value(value))
        shape = array.shape if array.size == owner.size else owner.shape
        whole = Memory(value, owner.ravel("K").view(array.dtype), shape, "global")
        offset, strides = layout_of(array)
        views[value] = View(memories.setdefault(id(owner), whole), offset, array.shape, strides)
    return views


class Threads:
    def __init__(
        self, run: Interpreter, batch: Batch, views: dict[Value, View], watchers: Sequence[Any]
    ) -> None:
        self.run, self.batch, self.views, self.watchers = run, batch, views, watchers

    def value(self, value: Index) -> Any:
        return value if isinstance(value, int) else self.run.value(value)

    def block(self, block: Block, arguments: Sequence[Array], active: Array) -> list[Array]:
        self.run.define(block.arguments, arguments)
        for op in block.ops[:-1]:
            for watcher in self.watchers:
                watcher.step(self.batch, op, active)
            if op.regions and not all(isinstance(type, ScalarType) for type in op.result_types):
                raise op.error("can give only scalars inside a gpu.launch")
            if (results := _execute(op, self, active)) is not None:
                self.run.define(op.results, results)
        return [self.value(x) for x in block.terminator.operands]

    def require(self, op: Operation, holds: Any, active: Array, cause: str, *numbers: Any) -> None:
        """Raise an error that names the first thread for which it does not hold."""
        if not np.all(holds) and (failing := active & ~np.asarray(holds)).any():
            row, thread = np.argwhere(failing)[0]
            shown = (np.broadcast_to(x, active.shape)[row, thread] for x in numbers)
            who = f"thread {thread} of workgroup {self.batch.groups[row, 0]}"
            raise op.error(f"{cause.format(*shown)}, in {who}")

    def gather(self, op: Operation, active: Array) -> Array:
        """For an op that needs whole workgroups. Gives which of them have come to it."""
        arrived = active.any(axis=1, keepdims=True)
        if (missing := arrived & ~active).any():
            row, thread = np.argwhere(missing)[0]
            raise op.error(
                f"is reached by thread {active[row].argmax()} of workgroup "
                f"{self.batch.groups[row, 0]}, but not by thread {thread}; all must come to it"
            )
        return np.asarray(arrived)

    def access(self, op: Any, view: View, active: Array, writes: bool = False) -> Access:
        addresses = view.offset
        for axis, (x, size) in enumerate(zip(map(self.value, op.indices), view.sizes, strict=True)):
            cause = f"is out of bounds: index {{}} on axis {axis} of size {{}}"
            self.require(op, (x >= 0) & (x < size), active, cause, x, size)
            addresses = addresses + x * view.strides[axis]
        addresses = np.broadcast_to(addresses, active.shape)[active]
        rows, threads = np.nonzero(active)
        access = Access(op, view.memory, writes, rows, threads, addresses)
        for watcher in self.watchers:
            watcher.access(self.batch, access)
        return access


@functools.singledispatch
def _execute(op: Operation, threads: Threads, active: Array) -> Sequence[Array] | None:
    """Gives the op's results, unless it has none or gives a view."""
    if isinstance(op, SignCast | memref.Cast) and op.source in threads.views:
        threads.views[op.result] = threads.views[op.source]
        return None
    is_scalar = all(isinstance(type, ScalarType) for type in op.result_types)
    if not (is_scalar and (op.is_elementwise or op.is_constant or isinstance(op, tensor.Dim))):
        raise op.error("cannot run inside a gpu.launch, where each thread works on scalars")
    return threads.run.execute(op, [threads.value(x) for x in op.operands])


# Control flow.


def _merged(taken: Array, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return list(new) if taken.all() else [np.where(taken, *x) for x in zip(new, old, strict=True)]


@_execute.register
def _if(op: scf.If, threads: Threads, active: Array) -> Sequence[Array]:
    condition, results = threads.value(op.condition), None
    for region, taken in zip(op.regions, (active & condition, active & ~condition), strict=True):
        if region.blocks and taken.any():
            given = threads.block(region.block, [], taken)
            results = given if results is None else _merged(taken, given, results)
    return results or []


@_execute.register
def _for(op: scf.For, threads: Threads, active: Array) -> Sequence[Array]:
    counter, upper, step, *state = map(threads.value, op.operands)
    threads.require(op, step > 0, active, "needs a positive step, not {}", step)
    while (active := active & (counter < upper)).any():
        state = _merged(active, threads.block(op.body, [counter, *state], active), state)
        counter = np.asarray(counter + step)
        threads.run.note_trip(op)
    return state


@_execute.register
def _while(op: scf.While, threads: Threads, active: Array) -> Sequence[Array]:
    state, results = list(map(threads.value, op.operands)), None
    for trips in itertools.count(1):
        go_on, *passed = threads.block(op.body, state, active)
        results = passed if results is None else _merged(active, passed, results)
        if not (active := active & go_on).any():
            break
        state = threads.block(op.regions[1].block, passed, active)
        threads.run.note_trip(op, trips)
    threads.run.note_trip(op, 0)
    return results or []


@_execute.register
def _assert(op: cf.Assert, threads: Threads, active: Array) -> None:
    if (active & ~threads.value(op.condition)).any():
        raise op.failure


# Memory.


@_execute.register
def _allocate(op: memref.Alloc, threads: Threads, active: Array) -> None:
    """A loop gets the same workgroup memory on each trip, as it does on a device."""
    is_shared = isinstance(op.type, MemRefType) and op.type.in_workgroup
    if is_shared and op.result in threads.views:
        return
    sizes = list(map(threads.value, op.sizes))
    shape = [max(0, int(np.broadcast_to(size, active.shape)[active].max())) for size in sizes]
    owners = np.arange(len(active) if is_shared else active.size).reshape(len(active), -1)
    require_memory([owners.size, *shape], 8)
    elements = np.zeros(owners.size * math.prod(shape), threads.run.dtype(op.type))
    memory = Memory(op.result, elements, shape, "workgroup" if is_shared else "private")
    threads.views[op.result] = View(memory, owners * memory.size, sizes, row_major_strides(shape))


@_execute.register
def _deallocate(op: memref.Dealloc, threads: Threads, active: Array) -> None:
    pass


@_execute.register
def _subview(op: memref.Subview, threads: Threads, active: Array) -> None:
    whole = threads.views[op.source]
    starts, sizes, steps = ([threads.value(n) for n in each] for each in op.box)
    offset = whole.offset
    for axis, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
        ends = start, start + (size - 1) * step
        fits = (size == 0) | ((np.minimum(*ends) >= 0) & (np.maximum(*ends) < whole.sizes[axis]))
        threads.require(op, fits & (size >= 0), active, f"is out of bounds on axis {axis}")
        offset = offset + start * whole.strides[axis]
    strides = [steps[axis] * whole.strides[axis] for axis in op.kept_axes]
    threads.views[op.result] = View(whole.memory, offset, [sizes[a] for a in op.kept_axes], strides)


@_execute.register
def _dim(op: memref.Dim, threads: Threads, active: Array) -> Sequence[Array]:
    return [np.asarray(np.choose(threads.value(op.axis), threads.views[op.source].sizes))]


def _spread(numbers: Array, active: Array) -> Array:
    """A thread that is switched off gets a 1, with which no arithmetic can go wrong."""
    spread = np.ones(active.shape, numbers.dtype)
    spread[active] = numbers
    return spread


@_execute.register
def _load(op: memref.Load | tensor.Extract, threads: Threads, active: Array) -> Sequence[Array]:
    access = threads.access(op, threads.views[op.source], active)
    numbers = access.memory.elements[access.addresses].view(threads.run.dtype(op.type))
    return [_spread(numbers, active)]


@_execute.register
def _extract(op: tensor.Extract, threads: Threads, active: Array) -> Sequence[Array]:
    if op.source not in threads.views:
        array = threads.value(op.source)
        memory = Memory(op.source, array.ravel(), array.shape, "global")
        threads.views[op.source] = View(memory, 0, array.shape, row_major_strides(array.shape))
    return _load(op, threads, active)


@_execute.register
def _store(op: memref.Store, threads: Threads, active: Array) -> None:
    access = threads.access(op, threads.views[op.buffer], active, writes=True)
    numbers = np.broadcast_to(threads.value(op.value), active.shape)[active]
    access.memory.elements.view(numbers.dtype)[access.addresses] = numbers


# What the threads do together.


@_execute.register
def _query(op: gpu.Query, threads: Threads, active: Array) -> Sequence[Array]:
    return [threads.value(op.argument)]


@_execute.register
def _barrier(op: gpu.Barrier, threads: Threads, active: Array) -> None:
    threads.batch.epochs[threads.gather(op, active)] += 1


@_execute.register
def _shuffle(op: gpu.Shuffle, threads: Threads, active: Array) -> Sequence[Array]:
    threads.gather(op, active)
    x, offset, width = (np.broadcast_to(threads.value(v), active.shape) for v in op.operands)
    own = np.arange(active.shape[1])
    lane = op.source_lane(own % gpu.SUBGROUP, offset)
    source = own - own % gpu.SUBGROUP + lane
    is_valid = (lane >= 0) & (lane < np.minimum(width, gpu.SUBGROUP)) & (source < len(own))
    return [np.take_along_axis(x, np.where(is_valid, source, own), axis=1), is_valid]


@_execute.register
def _all_reduce(op: gpu.AllReduce, threads: Threads, active: Array) -> Sequence[Array]:
    threads.gather(op, active)
    threads.run.define([op.value], [x := np.broadcast_to(threads.value(op.value), active.shape)])
    return threads.run.execute(op, [x])
