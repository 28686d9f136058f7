"""The passes that only the `gpu` pipeline has, and the one that runs its launches on a CPU."""

from workbench.passes.gpu import (
    dispatch_to_grid,
    fuse_into_launches,
    launch_to_loops,
    lower_all_reduce,
    map_to_threads,
    map_to_workgroups,
    merge_launches,
)
