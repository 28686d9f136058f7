"""The passes that only the `fast` pipeline has."""

from workbench.passes.fast import approximate_math, collapse_dims, specialize, tile_and_fuse
