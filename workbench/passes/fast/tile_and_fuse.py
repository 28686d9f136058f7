"""`tile-and-fuse`: take a few rows through a whole chain of ops, while they are in the cache.

`fuse` cannot merge a reduction with the op that uses it, since the reduction must finish first. But
it need only finish *for that row*.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from workbench import build
from workbench.analysis.cuts import axes_cut_by, tile_of, whole_tiles_then_rest
from workbench.analysis.products import product_loops
from workbench.dialects import scf, tensor
from workbench.dialects.linalg import Fill
from workbench.dialects.linalg_ext.scatter import Scatter
from workbench.dialects.memref import MAX_STACK_BYTES
from workbench.dialects.tiling import Tileable
from workbench.ir import DYNAMIC, Builder, Index, Value
from workbench.rewrite import Phase, Rewriter, define_pass, pattern, repeatedly

TEMPORARIES_IN_A_TILE = 4  # Together, they may take so many times `tile-bytes`.
MAX_ROWS_OF_UNKNOWN = 32  # In a tile, if their number is `?`. Those left over go one by one.
MAX_MEMBERS = 32  # More would make a kernel that takes long to compile, and gain little.


class Rows(NamedTuple):
    """The loop of an op that goes from row to row, and the operands that it goes through."""

    loop: int
    cut: list[bool]


Group = dict[Tileable, Rows]
"""Ops that go through the same rows. Each comes after all that use it, so the first is the root."""


@pattern(Tileable)
def fuse_by_rows(op: Tileable, rewriter: Rewriter, *, tile_bytes: int = MAX_STACK_BYTES) -> None:
    """Put an op, and the ops that work only for it, into one loop over rows.

        %m = max of each row of %x : tensor<4096x4096>
        %y = %x - %m
    becomes
        scf.for %i = 0 to 4096 step 4
            %m = max of each row of %x[%i : %i + 4]
            %y[%i : %i + 4] = %x[%i : %i + 4] - %m
    """
    if not op.on_tensors or not any(isinstance(x.op, Tileable) for x in op.operands):
        return rewriter.skip("no operand is a tensor from an op that can be tiled")
    if max(map(_bytes, op.operands)) <= tile_bytes and isinstance(op.parent_op, scf.For):
        return rewriter.skip("it is a tile already")
    rows = _rows_of(op, is_root=True)
    if rows is None:
        return rewriter.decline("none of its loops takes whole rows of its operands one by one")
    group = _grow({op: rows})
    largest = max(_bytes(x) for member in group for x in _cut_operands(member, group[member]))
    if all(isinstance(m, Fill) and _bytes(m.result) <= tile_bytes for m in list(group)[1:]):
        return rewriter.decline("no op that is worth fusing works for it alone, on the same rows")
    if largest <= tile_bytes:
        return rewriter.decline(f"its tensors have at most {largest:,} bytes, and stay in cache")

    count = _guessed(op.static_domain()[rows.loop])
    temporaries = sum(_bytes(x) for m in list(group)[1:] for x in m.outputs if x.op not in group)
    most = max(1, count * tile_bytes // max(largest, temporaries // TEMPORARIES_IN_A_TILE))
    size = next((n for n in range(most, most // 4, -1) if count % n == 0), most)
    if op.static_domain()[rows.loop] == DYNAMIC:
        size = min(size, MAX_ROWS_OF_UNKNOWN)
    rewriter.replace(
        op, _build_loop(rewriter, group, op.iteration_domain(rewriter)[rows.loop], size)
    )


def _bytes(value: Value) -> int:
    return math.prod(map(_guessed, value.type.shape)) * value.type.dtype.itemsize


def _guessed(size: int) -> int:
    """A `?` is taken to be large."""
    return 2**20 if size == DYNAMIC else size


def _cut_operands(op: Tileable, rows: Rows) -> list[Value]:
    return [x for x, is_cut in zip(op.operands, rows.cut, strict=True) if is_cut]


def _rows_of(op: Tileable, is_root: bool = False) -> Rows | None:
    """The loop that cuts operands only on their outermost axis, so that tiles are contiguous."""
    if op.has_effects or any(0 in x.type.shape for x in op.operands):
        return None
    outermost = [next((a for a, n in enumerate(x.type.shape) if n != 1), -1) for x in op.operands]
    in_turn = is_root and isinstance(op, Scatter)  # Threads could not share its updates anyway.
    for loop in op.tileable_loops() if in_turn else op.partitionable_loops():
        if op.static_domain()[loop] == 1 or op.loop_step(loop) > 1:
            continue
        axes = axes_cut_by(op, loop)
        cut = [axis is not None for axis in axes]
        if any(axis not in (None, first) for axis, first in zip(axes, outermost, strict=True)):
            continue
        shapes = zip((x.type.shape for x in op.operands), axes, strict=True)
        if any(n == DYNAMIC and a != axis for shape, axis in shapes for a, n in enumerate(shape)):
            continue  # A tile's size must be known.
        # A product copies one operand into panels, and would do so again for each tile.
        product = product_loops(op)
        packs_again = product and not all(cut[position] for position in product.panels)
        if not packs_again and (any(cut) if in_turn else all(cut[len(op.inputs) :])):
            return Rows(loop, cut)
    return None


def _grow(group: Group) -> Group:
    """Add each producer whose results are used only by members, and only row by row."""
    (root,) = group
    waiting = [x.op for x in root.operands]
    while waiting and len(group) < MAX_MEMBERS:
        op = waiting.pop()
        if not isinstance(op, Tileable) or op in group or op.parent is not root.parent:
            continue
        uses = [use for result in op.results for use in result.uses]
        by_rows = (isinstance(u, Tileable) and u in group and group[u].cut[i] for u, i in uses)
        if all(by_rows) and (rows := _rows_of(op)):
            group[op] = rows
            waiting += [x.op for x in op.operands]
    return group


def _build_loop(b: Builder, group: Group, count: Index, size: int) -> Sequence[Value]:
    root = next(iter(group))
    destinations = [_destination(group, root, i) for i in range(len(root.outputs))]

    def one_tile(offset: Index, length: int, wholes: Sequence[Value]) -> list[Value]:
        carried = dict(zip(destinations, wholes, strict=True))
        tiles: dict[Value, Value] = {}
        for op, rows in reversed(group.items()):
            tile, operands = tile_of(op.static_domain(), rows.loop, offset, length), []
            for position, x in enumerate(op.operands):
                whole = carried.get((op, position))
                if x in tiles:
                    operands.append(tiles[x])
                elif whole is None and isinstance(x.op, tensor.Empty) and rows.cut[position]:
                    # This is the gain: a temporary needs room for one tile only.
                    _, sizes = op.operand_tile(b, position, tile) or ((), ())
                    operands.append(build.empty_tensor(sizes, x.type.element))
                else:
                    operands.append(op.operand_slice(b, position, whole or x, tile)[0])
            inputs, outputs = operands[: len(op.inputs)], operands[len(op.inputs) :]
            small = op.with_operands(b, inputs, outputs, op.tile_regions(b, tile))
            tiles.update(zip(op.results, small.results, strict=True))
        boxes = [root.operand_tile(b, len(root.inputs) + i, tile) for i in range(len(wholes))]
        return [
            build.put_slice(tiles[result], whole, *box) if box else tiles[result]
            for result, whole, box in zip(root.results, wholes, boxes, strict=True)
        ]

    starts = [op.operands[position] for op, position in destinations]
    return whole_tiles_then_rest(count, size, starts, one_tile)


def _destination(group: Group, op: Tileable, number: int) -> tuple[Tileable, int]:
    """The operand, from outside the group, that members update until it is this result."""
    output = op.outputs[number]
    if isinstance(output.op, Tileable) and output.op in group:
        return _destination(group, output.op, output.position)
    return op, len(op.inputs) + number


@define_pass("tile-and-fuse")
def tile_and_fuse(*, tile_bytes: int = MAX_STACK_BYTES) -> list[Phase]:
    """Run chains of ops that work row by row, such as a softmax, in one loop over a few rows.

    A tile has as many rows as fit in `tile-bytes`, and at least one.
    """
    return [repeatedly(fuse_by_rows.using(tile_bytes=tile_bytes), bottom_up=True)]
