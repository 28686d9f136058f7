"""Finding the loops over tiles whose iterations are independent.

An iteration is independent if all that it touches of what the loop updates lies in one slab: the
elements from the counter to the next counter, along one axis.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench import build
from workbench.analysis.cuts import tile_of
from workbench.analysis.ranges import range_of
from workbench.analysis.work import is_spread_already, why_too_small, work_of, work_per_unknown
from workbench.dialects import memref
from workbench.dialects.func import Function
from workbench.dialects.linalg_ext.parallel import Insertion, in_parallel
from workbench.dialects.scf import For
from workbench.dialects.shared.shaped import SliceOp
from workbench.dialects.tiling import DestinationOp
from workbench.ir import DYNAMIC, Block, Index, MemRefType, Operation, TensorType, Value, known
from workbench.passes.parallelize.from_ops import MAX_TILES
from workbench.rewrite import Rewriter, pattern


class Slab(NamedTuple):
    axis: int
    size: Index
    slices: list[SliceOp]  # The ops that touch it.


@pattern(For)
def loop_to_in_parallel(op: For, rewriter: Rewriter, *, min_work: int = 0) -> None:
    """If each iteration updates only a slab of its own, they need not wait for each other.

        scf.for %i = 0 to 4096 step 4 iter_args(%t = %y) { update %t[%i : %i + 4] }
    becomes
        in_parallel 1024 { ^bb0(%n): update %y[4 * %n : 4 * %n + 4], and parallel_insert_slice }
    """
    step = known(op.step)
    if is_spread_already(op) or not work_of(op):
        return rewriter.skip("it holds no op on tiles, or is part of one iteration of another op")
    if reason := why_too_small(op, min_work):
        return rewriter.decline(reason)
    if isinstance(slabs := _slabs_of(op), str):
        return rewriter.decline(slabs)

    count = build.ceil_divide(op.upper - known(op.lower), step)

    def iteration(index: Value) -> list[Insertion]:
        start = index * step + known(op.lower)
        return _Narrowing(op, slabs, build.index(start)).iteration()

    rewriter.replace(op, in_parallel(count, iteration))


@pattern(For)
def share_loop_if_large(op: For, rewriter: Rewriter, *, min_work: int = 0) -> None:
    """Where a `?` decides whether threads pay, ask when the program runs. One run needs no thread.

        scf.for %i = 0 to %n
    becomes
        %run = if %n is large then %n / 64 else %n
        in_parallel %n / %run { scf.for %i over one run }
    """
    unknown = [x for x in (*op.inits, *op.regions[0].captures()) if not x.type.is_static]
    if not (unknown and isinstance(op.parent_op, Function) and (work := work_per_unknown(op))):
        return rewriter.skip("it is not an outermost loop over tiles whose work depends on a `?`")
    if isinstance(slabs := _slabs_of(op), str):
        return rewriter.decline(slabs)

    widest = max(unknown, key=lambda x: x.type.shape.count(DYNAMIC))
    units = math.prod(size for size in build.sizes_of(widest) if isinstance(size, Value))
    lower, upper, step = map(known, op.operands[:3])
    trips = build.maximum(build.ceil_divide(upper - lower, step), 0)
    is_large = units >= math.ceil(min_work / work)
    run = build.maximum(build.select(is_large, build.ceil_divide(trips, MAX_TILES), trips), 1)

    def iteration(index: Value) -> list[Insertion]:
        span = run * step
        start = build.maximum(index * span + lower, lower)  # It tells the range analysis a bound.
        return _Narrowing(op, slabs, build.index(start)).several(span)

    rewriter.replace(op, in_parallel(build.ceil_divide(trips, run), iteration))


def _slabs_of(op: For) -> list[Slab] | str:
    """One for each tensor that the loop updates; or the reason why iterations depend on others."""
    step, slabs = known(op.step), []
    if not isinstance(step, int) or step < 1:
        return "its step is not a positive constant"
    if reason := _why_memory_is_shared(op, step):
        return reason
    for position, tensor in enumerate(op.carried):
        if (slab := _slab(op, step, _slices_of(op, position))) is None:
            return f"its iterations do not each keep to their own part of {tensor}"
        slabs.append(slab)
    return slabs


def _slices_of(loop: For, position: int) -> list[SliceOp] | None:
    """The slices through which a loop reads and updates a tensor, if it uses it in no other way."""
    value, found = loop.carried[position], list[SliceOp]()
    while isinstance(value.type, TensorType):
        reads = [op for op in value.users if isinstance(op, SliceOp) and op.takes_slice]
        others = [use for use in value.uses if use.op not in reads]
        if len(others) != 1:
            return None
        found += reads
        user, operand = others[0]
        if user is loop.body.terminator and operand == position:
            return found
        if user.name == "tensor.insert_slice" and operand == 1 and isinstance(user, SliceOp):
            value, updates = user.result, [user]
        elif isinstance(user, For) and (inner := _slices_of(user, operand - 3)):
            value, updates = user.results[operand - 3], inner
        else:
            return None
        found += updates
    return None


def _slab(loop: For, step: int, slices: list[SliceOp] | None) -> Slab | None:
    if not slices or loop.counter not in slices[0].offsets:
        return None
    axis = slices[0].offsets.index(loop.counter)
    size = slices[0].sizes[axis]
    same = all(
        [indices[axis] for indices in op.box] == [loop.counter, size, 1]
        and op.part.type.rank == op.whole.type.rank
        for op in slices
    )
    is_at_hand = isinstance(size, int) or size.block is loop.body
    return Slab(axis, size, slices) if same and is_at_hand and range_of(size).high <= step else None


def _why_memory_is_shared(loop: For, step: int) -> str | None:
    """A memref may be written only through views that keep to the iteration's slab."""
    inside = {op for op in loop.walk() if op is not loop}
    captured = [x for x in loop.regions[0].captures() if isinstance(x.type, MemRefType)]
    for op in _effects_in(loop.body):
        if not isinstance(op, DestinationOp):
            return f"{op.name} has effects that must stay in order"
        for buffer in (x for effect, x in op.memory_effects() if effect == "write"):
            while isinstance(buffer.op, memref.Subview) and buffer.op in inside:
                buffer = buffer.op.source
            users = [u for u in buffer.users if u in inside and not isinstance(u, memref.Dim)]
            views = [user for user in users if isinstance(user, SliceOp)]
            is_alone = [_origin(x) for x in captured].count(_origin(buffer)) == 1
            if not (
                buffer in captured and is_alone and views == users and _slab(loop, step, views)
            ):
                return f"its iterations do not each keep to their own part of {buffer}"
    return None


def _effects_in(block: Block) -> Iterator[Operation]:
    for op in block.ops[:-1]:
        if isinstance(op, For):
            yield from _effects_in(op.body)
        elif op.has_effects:
            yield op


def _origin(buffer: Value) -> Value | Operation:
    """The buffer of which this is a view."""
    while buffer.op and buffer.op.operands and isinstance(buffer.op.operands[0].type, MemRefType):
        buffer = buffer.op.operands[0]
    return buffer.op.target if isinstance(buffer.op, memref.GetGlobal) else buffer


class _Narrowing:
    """Copies the body of a loop, so that it works on slabs in place of the whole tensors."""

    def __init__(self, loop: For, slabs: Sequence[Slab], start: Value) -> None:
        self.loop, self.slabs, self.start = loop, slabs, start
        self.mapping = {loop.counter: start}
        self.shift: Index = 0  # Of an iteration's slices, along the slab's axis.
        self.axes = {op: slab.axis for slab in slabs for op in slab.slices}

    def new(self, index: Index) -> Index:
        return index if isinstance(index, int) else self.mapping.get(index, index)

    def iteration(self) -> list[Insertion]:
        boxes = []
        for slab, whole, carried in zip(
            self.slabs, self.loop.inits, self.loop.carried, strict=True
        ):
            self._copy_early(slab.size)
            boxes.append(tile_of(build.sizes_of(whole), slab.axis, self.start, self.new(slab.size)))
            self.mapping[carried] = build.take_slice(whole, *boxes[-1])
        return list(zip(self._copy(self.loop.body), self.loop.inits, boxes, strict=True))

    def several(self, span: Index) -> list[Insertion]:
        """The iterations whose counters are less than `span` past the start."""
        loop, boxes = self.loop, []
        for slab, whole in zip(self.slabs, loop.inits, strict=True):
            sizes = build.sizes_of(whole)
            length = build.minimum(span, sizes[slab.axis] - self.start)
            boxes.append(tile_of(sizes, slab.axis, self.start, length))
        pieces = [build.take_slice(x, *box) for x, box in zip(loop.inits, boxes, strict=True)]
        end = build.minimum(self.start + span, loop.upper)
        with build.loop(self.start, end, loop.step, carrying=pieces) as new:
            self.mapping.update(zip(loop.body.arguments, [new.counter, *new.carried], strict=True))
            self.shift = new.counter - self.start
            new.next(*self._copy(loop.body))
        return list(zip(new.results, loop.inits, boxes, strict=True))

    def _copy_early(self, index: Index) -> None:
        """Copy the ops that compute `index` ahead of their turn, since cutting a slab needs it."""
        is_missing = isinstance(index, Value) and index not in self.mapping
        if isinstance(index, Value) and is_missing and index.op and index.block is self.loop.body:
            for operand in index.op.operands:
                self._copy_early(operand)
            build.clone(index.op, self.mapping)

    def _copy(self, block: Block) -> list[Value]:
        mapping = self.mapping
        for op in block.ops[:-1]:
            if isinstance(op, SliceOp) and op in self.axes:
                mapping[op.result] = self._copy_slice(op)
            elif isinstance(op, For):
                self._copy_loop(op)
            elif not (op.results and op.results[0] in mapping):
                build.clone(op, mapping)
        return [mapping.get(value, value) for value in block.terminator.operands]

    def _copy_slice(self, op: SliceOp) -> Value:
        """Along the slab's axis, every slice now counts from the start of the slab."""
        offsets, sizes, strides = ([self.new(n) for n in indices] for indices in op.box)
        offsets[self.axes[op]], slab = self.shift, self.mapping[op.whole]
        if op.takes_slice:
            return build.take_slice(slab, offsets, sizes, strides)
        part = self.mapping.get(op.part, op.part)
        return build.put_slice(part, slab, offsets, sizes, strides)

    def _copy_loop(self, old: For) -> None:
        lower, upper, step, *inits = (self.mapping.get(x, x) for x in old.operands)
        with build.loop(lower, upper, step, carrying=inits) as new:
            self.mapping.update(zip(old.body.arguments, [new.counter, *new.carried], strict=True))
            new.next(*self._copy(old.body))
        self.mapping.update(zip(old.results, new.results, strict=True))
