"""Coverage: patterns for the ops that programs bring, but that the course does not teach.

The passes take them from `EXTRAS`, and know none by name.
"""

from workbench.passes.extras import (
    bits,
    chlo,
    complex_scalars,
    complex_tensors,
    fold_linalg_ext,
    random_bits,
    random_numbers,
    select_and_scatter,
    shorthands,
    solvers,
    tuples,
)
from workbench.rewrite import EXTRAS

EXTRAS["canonicalize"] += [fold_linalg_ext.fold_cast_operands, fold_linalg_ext.fold_constant_box]
EXTRAS["hlo-preprocess, first"] += [*shorthands.PATTERNS, *chlo.PATTERNS]
EXTRAS["hlo-preprocess"] += [*complex_tensors.PATTERNS, *random_numbers.PATTERNS]
EXTRAS["hlo-to-linalg"] += [
    *tuples.PATTERNS,
    *shorthands.PATTERNS,
    bits.bitcast_to_generic,
    select_and_scatter.select_and_scatter_to_loops,
    solvers.triangular_solve_to_loops,
    solvers.cholesky_to_loops,
    random_bits.random_bits_to_generic,
    random_numbers.expand_rng,
]
