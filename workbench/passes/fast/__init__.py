"""The passes that only the `fast` pipeline has."""

from workbench.passes.fast import (
    approximate_math,
    collapse_dims,
    propagate_layouts,
    specialize,
    tile_and_fuse,
    tile_products,
)
