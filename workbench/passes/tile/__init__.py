"""`tile`: cut each loop nest into tiles that are small enough to be vectors."""

from workbench.passes.tile.lanes import split_reduction_into_lanes
from workbench.passes.tile.loops import tile_op
from workbench.rewrite import Phase, define_pass, once


@define_pass("tile")
def tile(*, sizes: tuple[int, ...] = (), vector_bits: int = 0) -> list[Phase]:
    """Cut loop nests into tiles: loops over slices, around the same op on one slice.

    `sizes` has a tile size for each loop, and 0 leaves a loop whole. Without it, the tiles are
    chosen to fill SIMD registers of `vector-bits`, which is by default this processor's width.
    """
    cut = once(tile_op.using(sizes=sizes, vector_bits=vector_bits))
    return (
        [cut] if sizes else [cut, once(split_reduction_into_lanes.using(vector_bits=vector_bits))]
    )
