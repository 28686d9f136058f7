"""`tile-products`: matrix products and convolutions as they occur in models.

`tile` knows registers. This pass also knows the caches, the ops around a product, and weights.
"""

from workbench.passes.fast.tile_products.cuts import (
    cut_for_caches,
    cut_for_registers,
    cut_long_sums,
)
from workbench.passes.fast.tile_products.packing import (
    fold_slice_of_weights,
    pack_for_cache,
    pack_weights,
)
from workbench.rewrite import Phase, borrowed, define_pass, once


@define_pass("tile-products")
def tile_products(*, vector_bits: int = 0) -> list[Phase]:
    """Cut products into blocks for the caches and for registers, with their bias and activation.

    Constant weights are packed once, when the program is compiled. `vector-bits` is as in `tile`.
    """
    return [
        once(cut_for_caches.using(vector_bits=vector_bits)),
        once(cut_long_sums.using(vector_bits=vector_bits)),
        once(pack_for_cache.using(vector_bits=vector_bits)),
        once(cut_for_registers.using(vector_bits=vector_bits)),
        once(pack_weights.using(vector_bits=vector_bits)),
        once(fold_slice_of_weights),
        once(*borrowed("tile", "step_through_sums")),
    ]
