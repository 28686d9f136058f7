"""`specialize`: better ways to compute a few things that are slow as they are written."""

from workbench.passes.fast.specialize.argmax import argmax_across_lanes
from workbench.passes.fast.specialize.borders import peel_padded_border, pool_one_at_a_time
from workbench.passes.fast.specialize.copies import insert_by_loop_nest
from workbench.passes.fast.specialize.narrow import fold_rows_side_by_side
from workbench.passes.fast.specialize.sort_keys import precompute_sort_keys
from workbench.passes.fast.specialize.top_k import skip_hopeless_elements
from workbench.rewrite import Phase, define_pass, once


@define_pass("specialize")
def specialize() -> list[Phase]:
    """Rewrite argmax, top-k, sorts, poolings and copies so that vectors can do most of the work."""
    forms = argmax_across_lanes, skip_hopeless_elements, precompute_sort_keys
    return [
        once(pool_one_at_a_time),
        once(*forms, fold_rows_side_by_side, peel_padded_border),
        once(insert_by_loop_nest),
    ]
