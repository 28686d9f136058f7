"""The passes, one to a file or folder, and the pipelines that are made of them.

At the top is the route that the course teaches. `fast/` and `gpu/` have what only those pipelines
add, `extras/` what is there for coverage, and `shared/` what several passes use. None imports
another. Importing this package registers them all.
"""

from workbench.passes import (
    bufferize,
    canonicalize,
    canonicalize_reduction,
    differentiate,
    extras,
    fast,
    fuse,
    gpu,
    hlo_preprocess,
    hlo_to_linalg,
    hlo_to_linalg_ext,
    identify_reduction_regions,
    inline,
    lower_to_loops,
    lower_vector_multi_reduction,
    online_softmax,
    outline_reduction_regions,
    parallelize,
    plan_memory,
    recompute,
    set_vscale,
    tile,
    vectorize,
)
from workbench.rewrite import PIPELINES

# The route that the course teaches.
PIPELINES["default"] = (
    "inline",
    "canonicalize",
    "hlo-preprocess",
    "canonicalize-reduction",
    "identify-reduction-regions",
    "outline-reduction-regions",
    "hlo-to-linalg-ext",
    "hlo-to-linalg",
    "fuse",
    "tile{split-from=1000000}",
    "tile-to-in-parallel{min-work=1000000}",
    "vectorize",
    "lower-vector-multi-reduction{lowering-strategy=by-layout}",
    "bufferize",
    "lower-to-loops",
)

# Reductions stay among their neighbours, so that they can be fused with them.
PIPELINES["fast"] = (
    "inline",
    "canonicalize",
    "online-softmax{min-scores=250000 merge=false}",
    "chlo-to-math",
    "hlo-preprocess",
    "propagate-layouts",
    "hlo-to-linalg-ext",
    "hlo-to-linalg",
    "fuse",
    "specialize",
    "tile-and-fuse",
    "tile-products",
    "collapse-dims",
    "tile{split-from=250000 unknown-sizes=true}",
    "tile-to-in-parallel{min-work=250000 unknown-sizes=true}",
    "approximate-math",
    "vectorize",
    "lower-vector-multi-reduction{lowering-strategy=by-layout}",
    "bufferize{while-in-place=true}",
    "lower-to-loops",
)

# The same route as far as outlining. Each dispatch then becomes a launch. A window has enough
# results for a thread each, and so is not outlined.
PIPELINES["gpu"] = (
    "inline",
    "canonicalize",
    "chlo-to-math",
    "hlo-preprocess",
    "canonicalize-reduction",
    "identify-reduction-regions{windows=false}",
    "outline-reduction-regions",
    "dispatch-to-grid",
    "hlo-to-linalg-ext",
    "hlo-to-linalg",
    "fuse",
    "fuse-into-launches",
    "lower-vector-multi-reduction",
    "bufferize",
    "map-to-workgroups",
    "merge-launches",
    "map-to-threads",
    "lower-all-reduce",
    "lower-to-loops",
)

# Nothing clever: a loop nest for each op and a buffer for each value. `wb.compile` finishes every
# stage with this, so that a stage's time shows what the passes before it have bought. The one
# exception is that a running total is always a scan: as windows it would take quadratic time.
PIPELINES["plain"] = (
    "inline",
    "chlo-to-stablehlo",
    "hlo-to-linalg-ext",
    "hlo-to-linalg",
    "lower-vector-multi-reduction",
    "bufferize",
    "lower-to-loops",
)
