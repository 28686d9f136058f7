"""What the passes need to know about the processor."""

import functools
import os

from workbench.ir import Error

_WIDTHS = ("128", "256", "512")


def register_bits() -> int:
    """The width of a SIMD register: WORKBENCH_VECTOR_BITS if that is set, else this processor's."""
    wanted = os.environ.get("WORKBENCH_VECTOR_BITS")
    if wanted and wanted not in _WIDTHS:
        raise Error(f"WORKBENCH_VECTOR_BITS must be one of {', '.join(_WIDTHS)}, not {wanted!r}")
    if wanted:
        return int(wanted)
    return 512 if _features().get("avx512f") else 256 if _features().get("avx2") else 128


def has_fused_multiply_add() -> bool:
    """Only x86 has it as an option. Without it, `math.fma` is a slow call of the C library."""
    return _features().get("fma", True)


@functools.cache
def _features() -> dict[str, bool]:
    import llvmlite.binding

    try:
        return dict(llvmlite.binding.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot tell on every system. All of them have 128 bits.
        return {}
