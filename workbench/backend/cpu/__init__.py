"""From loops to numba. One emitter turns them into Python.

`kernels` writes a numba function for each loop nest, and `host` the plain Python that allocates
buffers and calls them. `simd` is what the kernels call. Only `cache` and `simd` import numba.
"""
