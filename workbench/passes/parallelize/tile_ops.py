"""From `tile` to `in_parallel`, and from either to a sequential loop."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import tensor
from workbench.dialects.linalg_ext.parallel import (
    InParallel,
    Insertion,
    ParallelInsertSlice,
    Tile,
    in_parallel,
)
from workbench.ir import Index, Value, known, static_sizes
from workbench.rewrite import Rewriter, pattern


def _one_tile(op: Tile, outputs: Sequence[Value], offset: Index, length: Index) -> list[Insertion]:
    """Cut out the slices at `offset`, and copy the op's region to work on them."""
    size = build.minimum(op.tile_size, length - offset)
    boxes, slices = [], []
    for output, argument in zip(outputs, op.body.arguments[2:], strict=True):
        sizes = build.sizes_of(output)
        offsets: list[Index] = [0] * len(sizes)
        offsets[op.tiled_dim], sizes[op.tiled_dim] = offset, size
        boxes.append((offsets, sizes))
        slices.append(build.cast(build.take_slice(output, offsets, sizes), argument.type))
    parts = build.inline(op.body, [build.index(offset), build.index(size), *slices])
    return [
        (build.cast(part, part.type.with_shape(static_sizes(box[1]))), output, box)
        for part, output, box in zip(parts, outputs, boxes, strict=True)
    ]


def _length(op: Tile) -> Index:
    """The length of the longest of `outs`. If they differ, a bounds check will then fail."""
    length: Index = build.size_of(op.outputs[0], op.tiled_dim)
    for output in op.outputs[1:]:
        length = build.maximum(length, build.size_of(output, op.tiled_dim))
    return length


@pattern(Tile)
def tile_op_to_in_parallel(op: Tile, rewriter: Rewriter) -> None:
    """Number the tiles, and let each iteration work out its own offset and size.

        tile %size outs(%y) { body }
    becomes
        in_parallel ceil(n / %size) { ^bb0(%i):
            body on %y[%i * %size, ...], and parallel_insert_slice back into %y }
    """
    size, length = known(op.tile_size), _length(op)
    if not (isinstance(size, int) and size > 0):  # A loop refuses a step below 1, as `tile` does.
        with build.each(0, 0, op.tile_size):
            pass

    def iteration(index: Value) -> list[Insertion]:
        offset = index * op.tile_size
        return _one_tile(op, op.outputs, offset, length)

    count = build.ceil_divide(length, build.maximum(size, 1))
    rewriter.replace(op, in_parallel(count, iteration))


@pattern(Tile)
def tile_op_to_for(op: Tile, rewriter: Rewriter) -> None:
    """Run the tiles one after another.

        tile %size outs(%y) { body }
    becomes
        scf.for %i = 0 to n step %size iter_args(%t = %y) {
            body on %t[%i, ...], and insert_slice back into %t }
    """
    length = _length(op)
    with build.loop(0, length, op.tile_size, carrying=op.outputs) as loop:
        insertions = _one_tile(op, loop.carried, loop.counter, length)
        loop.next(*(build.put_slice(part, whole, *box) for part, whole, box in insertions))
    rewriter.replace(op, loop.results)


@pattern(InParallel)
def in_parallel_to_for(op: InParallel, rewriter: Rewriter) -> None:
    """Run the iterations in order, and hand the results from each to the next.

    An iteration must not see what the earlier ones put in, so it goes on reading the old tensor.
    Only its own slice, which no other writes, can come from the new one; that saves a copy.

        in_parallel %n { ... parallel_insert_slice %part into %y }
    becomes
        scf.for %i = 0 to %n iter_args(%t = %y) { ... tensor.insert_slice %part into %t }
    """
    with build.loop(0, op.count, carrying=[insert.destination for insert in op.inserts]) as loop:
        mapping, pairs = (
            {op.counter: loop.counter},
            list(zip(op.inserts, loop.carried, strict=True)),
        )
        own = {op.own_slice(insert): whole for insert, whole in pairs}
        for inner in op.body.ops[:-1]:
            copy = build.clone(inner, mapping)
            if inner in own:
                copy.set_operand(0, own[inner])
        loop.next(*(_insert_in_turn(insert, whole, mapping) for insert, whole in pairs))
    rewriter.replace(op, loop.results)


def _insert_in_turn(
    insert: ParallelInsertSlice, whole: Value, mapping: dict[Value, Value]
) -> Value:
    box = [[n if isinstance(n, int) else mapping.get(n, n) for n in ns] for ns in insert.box]
    shape = static_sizes([insert.sizes[axis] for axis in insert.kept_axes])
    part = mapping.get(insert.source, insert.source)
    return tensor.InsertSlice.of(build.cast(part, part.type.with_shape(shape)), whole, *box)
