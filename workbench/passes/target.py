"""What the passes need to know about the processor."""

from __future__ import annotations

import functools
import os

from workbench.ir import Error

_WIDTHS = ("128", "256", "512")


def register_bits() -> int:
    """The width of a SIMD register: WORKBENCH_VECTOR_BITS if that is set, else this processor's."""
    wanted = os.environ.get("WORKBENCH_VECTOR_BITS")
    if wanted and wanted not in _WIDTHS:
        raise Error(f"WORKBENCH_VECTOR_BITS must be one of {', '.join(_WIDTHS)}, not {wanted!r}")
    return int(wanted) if wanted else _host_register_bits()


@functools.cache
def _host_register_bits() -> int:
    import llvmlite.binding

    try:
        features = llvmlite.binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on every system. All of them have 128 bits.
        return 128
    return 512 if features.get("avx512f") else 256 if features.get("avx2") else 128
