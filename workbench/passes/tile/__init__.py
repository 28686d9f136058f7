"""`tile`: cut each loop nest into tiles that are small enough to be vectors."""

from workbench.passes.tile import contractions
from workbench.passes.tile.lanes import split_reduction_into_lanes
from workbench.passes.tile.loops import tile_op
from workbench.passes.tile.parts import split_reduction_into_parts
from workbench.rewrite import Phase, define_pass, once


@define_pass("tile")
def tile(
    *,
    sizes: tuple[int, ...] = (),
    vector_bits: int = 0,
    split_from: int = 0,
    unknown_sizes: bool = False,
) -> list[Phase]:
    """Cut loop nests into tiles: loops over slices, around the same op on one slice.

    `sizes` has a tile size for each loop, and 0 leaves a loop whole. Without it, the tiles are
    chosen to fill SIMD registers of `vector-bits`, which is by default this processor's width.
    A reduction of `split-from` iterations or more is split into parts for threads; 0 means never.
    With `unknown-sizes`, so is one whose length is `?`.
    """
    if sizes:
        return [once(tile_op.using(sizes=sizes))]
    split = split_reduction_into_parts.using(min_work=split_from, unknown_sizes=unknown_sizes)
    return [
        *([once(split)] if split_from else []),
        once(contractions.cut_into_panels.using(vector_bits=vector_bits)),
        once(contractions.pack_panel),
        once(contractions.cut_into_register_blocks),
        once(contractions.step_through_sums),
        once(tile_op.using(vector_bits=vector_bits)),
        once(split_reduction_into_lanes.using(vector_bits=vector_bits)),
    ]
