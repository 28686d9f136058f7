"""Turning a kernel's source into machine code, once.

A kernel is known by a hash of its text. Neighbouring stages mostly have the same kernels, so they
share them in memory. `store` keeps them on disk.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import types
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, registry, serialize

from workbench.backend import store
from workbench.backend.cpu import simd
from workbench.backend.cpu.kernels import KernelSource
from workbench.ir import Error

_KEPT_IN_MEMORY = 4096

# The kernels never allocate, so they need none of numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_rewrites": True}  # These only shorten compiling.

# What a kernel's machine code depends on, besides its text.
_GENERATORS = ("backend/cpu/simd/*.py", "backend/cpu/cache.py", "syntax/literals.py")


@functools.lru_cache(_KEPT_IN_MEMORY)
def machine_code(source: KernelSource) -> Any:
    """The compiled kernel, as a numba dispatcher."""
    return _compile(source, _OnDisk(_key(source)))


@functools.lru_cache(64)
def inspectable(source: KernelSource) -> Any:
    """The kernel compiled afresh: numba cannot show the LLVM or assembly of one read from disk."""
    return _compile(source, caching.NullCache())


class _OnDisk(caching.NullCache):
    """In place of numba's own disk cache, which has no bound, and runs a damaged file as it is."""

    def __init__(self, key: str) -> None:
        self.key = key

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (data := store.read(self.key)) is None:
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(data))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            store.write(self.key, serialize.dumps(compiled._reduce()))


def _compile(source: KernelSource, cache: caching.NullCache) -> Any:
    module = types.ModuleType(f"workbench_kernel_{_key(source)}")
    vars(module)["simd"] = simd
    try:
        exec(compile(source.text, "<kernel>", "exec"), vars(module))
    except SyntaxError as problem:  # Python allows 20 nested loops.
        raise Error(f"this loop nest is too deep to compile ({problem.msg})") from None
    sys.modules[module.__name__] = module  # numba looks it up by name when it reads a kernel.
    buffer = numba.types.Array(numba.uint8, 1, "C", readonly=True)  # A writable one will do too.
    parameters = (buffer if is_buffer else numba.int64 for is_buffer in source.takes_buffer)
    if numba.config.DISABLE_JIT:
        raise Error("kernels cannot be compiled while NUMBA_DISABLE_JIT is set")
    kernel = numba.njit(**_OPTIONS)(module.kernel)
    kernel._cache = cache
    kernel.compile(numba.int64(*parameters))
    kernel.disable_compile()
    return kernel


def _key(source: KernelSource) -> str:
    return hashlib.sha256(_toolchain() + source.text.encode()).hexdigest()[:32]


@functools.cache
def _toolchain() -> bytes:
    """After an upgrade, or on another processor, every kernel has another key."""
    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    settings = numba.config.OPT, numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE
    versions = sys.version, numba.__version__, llvmlite.__version__
    root = Path(__file__).parents[2]
    files = sorted(file for pattern in _GENERATORS for file in root.glob(pattern))
    about = repr((processor, settings, versions)).encode()
    return hashlib.sha256(about + b"".join(file.read_bytes() for file in files)).digest()
