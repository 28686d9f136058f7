"""Turning a kernel's source into machine code, once.

A kernel is known by a hash of its text. Neighbouring stages mostly have the same kernels, so they
share them in memory. numba keeps machine code on disk too, if the source is in a real file.
"""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

import numba
import platformdirs

from workbench.backend import simd
from workbench.backend.kernels import KernelSource
from workbench.ir import Error

HEADER = "from workbench.backend import simd\n"
_KEPT_IN_MEMORY = 4096

# The kernels never allocate, so they need none of numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_rewrites": True}  # These only shorten compiling.


def cache_directory() -> Path:
    return (
        Path(os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("workbench"))
        / "kernels"
    )


@functools.lru_cache(_KEPT_IN_MEMORY)
def machine_code(source: KernelSource) -> Any:
    """The compiled kernel, as a numba dispatcher."""
    try:
        return _compile(source, _source_file(source))
    except Error:
        raise
    except Exception:  # The disk is full or read-only, or what it holds is damaged.
        return inspectable(source)


@functools.lru_cache(64)
def inspectable(source: KernelSource) -> Any:
    """The kernel compiled afresh: numba cannot show the LLVM or assembly of one read from disk."""
    return _compile(source, None)


def _compile(source: KernelSource, file: Path | None) -> Any:
    module = types.ModuleType(f"workbench_kernel_{_digest(source)}")
    try:
        code = compile(f"{HEADER}\n\n{source.text}", str(file or "<kernel>"), "exec")
    except SyntaxError as problem:  # Python allows 20 nested loops.
        raise Error(f"this loop nest is too deep to compile ({problem.msg})") from None
    exec(code, module.__dict__)
    sys.modules[module.__name__] = module  # numba looks it up by name when it reads its cache.
    buffer = numba.types.Array(
        numba.uint8, 1, "C", readonly=True
    )  # This accepts writable ones too.
    signature = numba.int64(
        *(buffer if is_buffer else numba.int64 for is_buffer in source.takes_buffer)
    )
    return numba.njit(signature, cache=file is not None, **_OPTIONS)(module.kernel)


def _source_file(source: KernelSource) -> Path:
    """Write the source, unless it is there. Renaming is atomic, so no process sees half a file."""
    directory, text = cache_directory(), f"{HEADER}\n\n{source.text}"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = directory / f"k{_digest(source)}.py"
    if not file.exists():
        with tempfile.NamedTemporaryFile("w", dir=directory, suffix=".tmp", delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, file)
    return file


def _digest(source: KernelSource) -> str:
    return hashlib.sha256(_simd_version() + source.text.encode()).hexdigest()[:32]


@functools.cache
def _simd_version() -> bytes:
    """Machine code also depends on `simd`. numba sees to its own version and to the processor."""
    files = sorted(Path(simd.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
