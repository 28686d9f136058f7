"""From `tile` to `in_parallel`, and from either to a sequential loop."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing, scf
from workbench.dialects.linalg_ext.parallel import InParallel, Insertion, Tile, in_parallel
from workbench.dialects.shaped import static_sizes
from workbench.ir import Builder, Index, Value
from workbench.rewrite import Rewriter, pattern


def _one_tile(
    b: Builder, op: Tile, outputs: Sequence[Value], offset: Index, length: Index
) -> list[Insertion]:
    """Cut out the slices at `offset`, and copy the op's region to work on them."""
    size = indexing.minimum(b, op.tile_size, indexing.subtract(b, length, offset))
    boxes, slices = [], []
    for output, argument in zip(outputs, op.body.arguments[2:], strict=True):
        sizes = indexing.sizes_of(b, output)
        offsets: list[Index] = [0] * len(sizes)
        offsets[op.tiled_dim], sizes[op.tiled_dim] = offset, size
        boxes.append((offsets, sizes))
        slices.append(
            indexing.cast(b, indexing.take_slice(b, output, offsets, sizes), argument.type)
        )
    parts = b.inline(op.body, [b.index(offset), b.index(size), *slices])
    return [
        (indexing.cast(b, part, part.type.with_shape(static_sizes(box[1]))), output, box)
        for part, output, box in zip(parts, outputs, boxes, strict=True)
    ]


def _length(b: Builder, op: Tile) -> Index:
    """`outs` that turn out to differ in length get the larger, so that a bounds check fails."""
    length: Index = indexing.size_of(b, op.outputs[0], op.tiled_dim)
    for output in op.outputs[1:]:
        length = indexing.maximum(b, length, indexing.size_of(b, output, op.tiled_dim))
    return length


@pattern(Tile)
def tile_op_to_in_parallel(op: Tile, rewriter: Rewriter) -> None:
    """Number the tiles, and let each iteration work out its own offset and size.

        tile %size outs(%y) { body }
    becomes
        in_parallel ceil(n / %size) { ^bb0(%i):
            body on %y[%i * %size, ...], and parallel_insert_slice back into %y }
    """
    size, length = indexing.known(op.tile_size), _length(rewriter, op)
    if not (isinstance(size, int) and size > 0):  # A loop refuses a step below 1, as `tile` does.
        scf.loop(rewriter, (0, 0, op.tile_size), [], lambda *_: None)

    def iteration(index: Value) -> list[Insertion]:
        offset = indexing.multiply(rewriter, index, op.tile_size)
        return _one_tile(rewriter, op, op.outputs, offset, length)

    count = indexing.ceil_divide(rewriter, length, indexing.maximum(rewriter, size, 1))
    rewriter.replace(op, in_parallel(rewriter, count, iteration))


@pattern(Tile)
def tile_op_to_for(op: Tile, rewriter: Rewriter) -> None:
    """Run the tiles one after another.

        tile %size outs(%y) { body }
    becomes
        scf.for %i = 0 to n step %size iter_args(%t = %y) {
            body on %t[%i, ...], and insert_slice back into %t }
    """
    length = _length(rewriter, op)

    def iteration(offset: Value, outputs: Sequence[Value]) -> list[Value]:
        insertions = _one_tile(rewriter, op, outputs, offset, length)
        return [indexing.put_slice(rewriter, part, whole, *box) for part, whole, box in insertions]

    rewriter.replace(op, scf.loop(rewriter, (0, length, op.tile_size), op.outputs, iteration))


@pattern(InParallel)
def in_parallel_to_for(op: InParallel, rewriter: Rewriter) -> None:
    """Run the iterations in order, and hand the results from each to the next.

    An iteration must not see what the earlier ones put in, so it goes on reading the old tensor.
    Only its own slice, which no other writes, can come from the new one; that saves a copy.

        in_parallel %n { ... parallel_insert_slice %part into %y }
    becomes
        scf.for %i = 0 to %n iter_args(%t = %y) { ... tensor.insert_slice %part into %t }
    """

    def iteration(index: Value, carried: Sequence[Value]) -> list[Value]:
        mapping = {op.counter: index}
        pairs = list(zip(op.inserts, carried, strict=True))
        own = {op.own_slice(insert): whole for insert, whole in pairs}
        for inner in op.body.ops[:-1]:
            copy = rewriter.clone(inner, mapping)
            if inner in own:
                copy.set_operand(0, own[inner])
        results = []
        for insert, whole in pairs:
            box = [
                [n if isinstance(n, int) else mapping.get(n, n) for n in ns] for ns in insert.box
            ]
            shape = static_sizes([insert.sizes[axis] for axis in insert.kept_axes])
            part = mapping.get(insert.source, insert.source)
            part = indexing.cast(rewriter, part, part.type.with_shape(shape))
            results.append(rewriter.value("tensor.insert_slice", part, whole, *box))
        return results

    inits = [insert.destination for insert in op.inserts]
    rewriter.replace(op, scf.loop(rewriter, (0, op.count, 1), inits, iteration))
