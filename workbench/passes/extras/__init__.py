"""Coverage: patterns for the ops that programs bring, but that the course does not teach.

The passes take them from `EXTRAS`, and know none by name.
"""

from workbench.passes.extras import (
    arrays,
    bits,
    branches,
    chlo,
    complex_scalars,
    complex_tensors,
    fold_linalg_ext,
    loops,
    named_ops,
    random_bits,
    random_numbers,
    select_and_scatter,
    shorthands,
    solvers,
    tuples,
    vectors,
)
from workbench.rewrite import EXTRAS

EXTRAS["inline, first"] += [branches.branches_to_regions]
EXTRAS["inline"] += [*loops.AFFINE, *loops.SCF, *arrays.PATTERNS, *vectors.PATTERNS]
EXTRAS["inline"] += [named_ops.index_outputs_by_loops, shorthands.write_out_formula]
EXTRAS["canonicalize"] += [fold_linalg_ext.fold_cast_operands, fold_linalg_ext.fold_constant_box]
EXTRAS["hlo-preprocess, first"] += [*shorthands.PATTERNS, *chlo.PATTERNS]
EXTRAS["hlo-preprocess"] += [*complex_tensors.PATTERNS, *random_numbers.PATTERNS]
EXTRAS["hlo-to-linalg"] += [
    named_ops.generalize,
    named_ops.softmax_to_generics,
    *tuples.PATTERNS,
    *shorthands.PATTERNS,
    bits.bitcast_to_generic,
    select_and_scatter.select_and_scatter_to_loops,
    solvers.triangular_solve_to_loops,
    solvers.cholesky_to_loops,
    random_bits.random_bits_to_generic,
    random_numbers.expand_rng,
]
