"""The ops. Each is one class, or one table row: its fields, text, verifier and NumPy meaning.

Importing this package registers them all. Modules named after a dialect define its ops; the others
hold what several dialects share. This package imports `ir` and `syntax`.
"""

from workbench.dialects import (
    affine,
    arith,
    bufferization,
    builtin,
    cf,
    check,
    chlo,
    chlo_broadcasts,
    complex,
    extras,
    flow,
    func,
    gpu,
    grad,
    linalg,
    linalg_ext,
    math,
    matmul,
    memref,
    scf,
    sdy,
    shape,
    stablehlo,
    tensor,
    transform,
    ub,
    vector,
)
