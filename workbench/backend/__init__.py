"""Compiling any stage into numba kernels.

`compile` finishes the stage with the `plain` pipeline, and one emitter turns the loops that remain
into Python: `kernels` writes a numba function for each loop nest, and `host` the plain Python that
allocates buffers and calls them. `simd` is what the kernels call. This package imports `passes`
and what is below that; only `cache` and `simd` import numba.
"""

from workbench.backend.compiled import Kernel, compile
