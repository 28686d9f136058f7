"""The operations that generated kernels call, each of which becomes a few LLVM instructions.

numba's own arithmetic follows NumPy: it widens small integers and has no vectors. So a kernel uses
plain Python for its loops and index arithmetic, and does everything else through this module:

    v = simd.load(x, i, "f32x16")
    acc = simd.addf(acc, v)

The names are those of the `arith`, `math` and `vector` ops. Each works on scalars and on vectors.
"""

from workbench.backend.cpu.simd import arithmetic, lanes, memory, polling, sharing
