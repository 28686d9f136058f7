"""Compiling any stage into kernels.

`compile` finishes the stage with the `plain` pipeline, and hands the loops that remain to `cpu/`;
or likewise to `gpu/`. Beside them are what any target needs: buffers, threads, and the cache on
disk. This package imports `passes` and what is below that.
"""

from workbench.backend.compiled import Kernel, compile
