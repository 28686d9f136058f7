"""Cutting an op into independent tiles. This knows no op by name: it asks the tiling interface."""

from collections.abc import Sequence

from workbench import build
from workbench.analysis.cuts import axes_cut_by, tile_length, tile_of
from workbench.analysis.work import is_spread_already, why_too_small
from workbench.dialects.linalg_ext.parallel import Insertion, Tile, TileYield, in_parallel
from workbench.dialects.tiling import Tileable
from workbench.ir import DYNAMIC, INDEX, Type, Value
from workbench.rewrite import Rewriter, pattern

MAX_TILES = 64  # Enough to keep the threads of a large machine evenly busy.
MIN_RUN = 2048  # Elements. A thread that gets shorter runs of memory defeats the prefetcher.


@pattern(Tileable)
def op_to_in_parallel(op: Tileable, rewriter: Rewriter, *, min_work: int = 0) -> None:
    """Cut one parallel loop into tiles, and give each tile to a thread.

        iree_linalg_ext.sort dimension(1) outs(%x) : tensor<128x1000>
    becomes
        in_parallel 64 { ^bb0(%i): sort dimension(1) outs(%x[2 * %i : 2 * %i + 2, :]) }
    """
    if is_spread_already(op):
        return rewriter.skip("it is part of one iteration of another op")
    if reason := why_too_small(op, min_work):
        return rewriter.decline(reason)
    counts = {loop: _tile_count(op, loop) for loop in op.partitionable_loops()}
    # Few tiles would share out unevenly, so the first loop that gives plenty is the best.
    loop = max(counts, key=lambda loop: min(counts[loop], MAX_TILES // 4), default=None)
    if loop is None or counts[loop] < 2:
        kinds = ", ".join(op.loop_kinds()) or "none"
        return rewriter.decline(
            f"none of its loops ({kinds}) gives tiles with results of their own"
        )

    domain, step = op.iteration_domain(rewriter), op.loop_step(loop)
    size = build.ceil_divide(domain[loop], counts[loop] * step) * step
    size = build.maximum(size, step)

    def iteration(index: Value) -> list[Insertion]:
        offset = index * size
        tile = tile_of(domain, loop, offset, tile_length(offset, size, domain[loop]))
        return [
            (part, whole, box)
            for part, whole, box in op.tile_parts(rewriter, op.outputs, tile)
            if box
        ]

    rewriter.replace(op, in_parallel(build.ceil_divide(domain[loop], size), iteration))


def _tile_count(op: Tileable, loop: int) -> int:
    """How many tiles to cut the loop into. Tiles of one size keep their shapes static."""
    axes, length = axes_cut_by(op, loop), op.static_domain()[loop]
    if op.on_tensors and None in axes[len(op.inputs) :]:
        return 1  # Each tile would give a whole tensor, and those cannot be put together.
    if length == DYNAMIC:
        return MAX_TILES
    most = min(MAX_TILES, length // op.loop_step(loop))
    largest = max(range(len(axes)), key=lambda position: op.operands[position].type.size)
    if axes[largest] == op.operands[largest].type.rank - 1:
        most = min(most, max(2, length // MIN_RUN))
    return next((n for n in range(most, most // 2, -1) if length % n == 0), most)


@pattern(Tileable)
def op_to_tile_op(op: Tileable, rewriter: Rewriter, *, sizes: Sequence[int] = ()) -> None:
    """Wrap an op in `iree_linalg_ext.tile`, which hands it one slice of each output at a time.

        linalg.generic ins(%x) outs(%y)
    becomes
        tile 10 outs(%y) { ^bb0(%offset, %size, %slice):
            linalg.generic ins(%x[%offset : %offset + %size]) outs(%slice) }
    """
    loop = next((loop for loop, size in enumerate(sizes) if size), None)
    if loop is None:
        return rewriter.decline("no `sizes` were given")
    if not op.on_tensors:
        return rewriter.decline("it works on memrefs, and `tile` on tensors")
    if loop not in op.partitionable_loops():
        return rewriter.decline(f"it has no loop d{loop} whose tiles are independent")
    axis, *others = axes_cut_by(op, loop)[len(op.inputs) :]
    if axis is None or set(others) - {axis}:
        return rewriter.decline(f"loop d{loop} does not cut all of its outputs along one axis")

    def slice_type(whole: Type) -> Type:
        return whole.with_shape(DYNAMIC if a == axis else n for a, n in enumerate(whole.shape))

    domain = op.iteration_domain(rewriter)
    with rewriter.region([INDEX, INDEX, *map(slice_type, op.result_types)]) as region:
        offset, size, *slices = region.block.arguments
        offset.name, size.name = "offset", "size"
        tile = tile_of(domain, loop, offset, size)
        inputs = [op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs)]
        TileYield.make(
            op.with_operands(rewriter, inputs, slices, op.tile_regions(rewriter, tile)).results
        )
    tile_size = sizes[loop] + -sizes[loop] % op.loop_step(loop)
    tiled = Tile.make(tile_size, op.outputs, tiled_dim=axis, regions=[region])
    rewriter.replace(op, tiled.results)
