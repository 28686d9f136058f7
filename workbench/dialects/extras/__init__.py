"""Coverage: the ops that tutorials and `mlir-opt` write, but that no pass of the course makes.

Nearly all are rewritten at once, by a pattern in `passes/extras`. Each module is named after the
dialect that it adds to. `runner` has the functions of `mlir-runner`, and `older` older spellings.
"""

from workbench.dialects.extras import (
    affine,
    cf,
    contractions,
    linalg,
    math,
    memref,
    older,
    runner,
    scf,
    tensor,
    vector,
)
