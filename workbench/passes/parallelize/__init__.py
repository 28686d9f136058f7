"""The route through the ops that hold tiles: to `tile`, to `in_parallel`, and back to `scf.for`."""

from workbench.passes.parallelize.from_loops import loop_to_in_parallel, share_loop_if_large
from workbench.passes.parallelize.from_ops import op_to_in_parallel, op_to_tile_op
from workbench.passes.parallelize.tile_ops import (
    in_parallel_to_for,
    tile_op_to_for,
    tile_op_to_in_parallel,
)
from workbench.rewrite import Phase, define_pass, once, repeatedly


@define_pass("tile-to-tile-op")
def tile_to_tile_op(*, sizes: tuple[int, ...] = ()) -> list[Phase]:
    """Cut one parallel loop of each op into the tiles of an `iree_linalg_ext.tile`.

    `sizes` has a tile size for each loop. The first that is not 0 is used.
    """
    return [once(op_to_tile_op.using(sizes=sizes))]


@define_pass("tile-to-in-parallel")
def tile_to_in_parallel(*, min_work: int = 0, unknown_sizes: bool = False) -> list[Phase]:
    """Spread independent tiles over threads, as `iree_linalg_ext.in_parallel`.

    It takes `tile` ops and the loops that the pass `tile` made, and cuts up ops that have no tiles
    yet. A loop or op of fewer than `min-work` scalar operations stays on one thread. Only parallel
    loops are cut, so no number of threads changes a result. With `unknown-sizes`, a loop whose work
    depends on a `?` finds out when it runs.
    """
    for_loops = [loop_to_in_parallel, *[share_loop_if_large] * unknown_sizes]
    return [
        repeatedly(tile_op_to_in_parallel),
        once(*(rule.using(min_work=min_work) for rule in for_loops)),
        once(op_to_in_parallel.using(min_work=min_work)),
    ]


@define_pass("tile-to-sequential-for")
def tile_to_sequential_for() -> list[Phase]:
    """Turn each `iree_linalg_ext.tile` into an `scf.for` over its tiles."""
    return [repeatedly(tile_op_to_for)]


@define_pass("in-parallel-to-sequential-for")
def in_parallel_to_sequential_for() -> list[Phase]:
    """Turn each `iree_linalg_ext.in_parallel` into an `scf.for`, which runs on one thread."""
    return [repeatedly(in_parallel_to_for)]
