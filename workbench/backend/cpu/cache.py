"""Turning a kernel's source into machine code, once.

A kernel is known by a hash of its text. Neighbouring stages mostly have the same kernels, so they
share them in memory. `store` keeps them on disk.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, registry, serialize

from workbench.backend import store
from workbench.backend.cpu.kernels import KernelSource
from workbench.backend.cpu.simd import calling
from workbench.ir import Error

_KEPT_IN_MEMORY = 4096

# The kernels never allocate, so they need none of numba's reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_rewrites": True}  # These only shorten compiling.

# What a kernel's machine code depends on, besides its text.
_GENERATORS = ("backend/cpu/simd/*.py", "backend/cpu/cache.py", "syntax/literals.py")


class MachineCode:
    """A compiled kernel, as a function of arrays and integers."""

    def __init__(self, source: KernelSource) -> None:
        (compiled,) = _kernel(source, _OnDisk(_key(source.text))).overloads.values()
        self.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        self.launch, self.kinds = _launch(), bytes(source.takes_buffer)

    def __call__(self, *arguments: Any) -> int:
        return self.launch(self.address, (self.kinds, arguments))


machine_code = functools.lru_cache(_KEPT_IN_MEMORY)(MachineCode)


@functools.lru_cache(64)
def inspectable(source: KernelSource) -> Any:
    """The kernel compiled afresh: numba cannot show the LLVM or assembly of one read from disk."""
    return _kernel(source, caching.NullCache())


class _OnDisk(caching.NullCache):
    """In place of numba's own disk cache, which has no bound, and runs a damaged file as it is."""

    def __init__(self, key: str) -> None:
        self.key = key

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (data := store.read(self.key)) is None:
            return None
        with _private_to_numba():
            context.refresh()
            return compiler.CompileResult._rebuild(context, *pickle.loads(data))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with _private_to_numba(), contextlib.suppress(OSError):
            store.write(self.key, serialize.dumps(compiled._reduce()))


@contextlib.contextmanager
def _private_to_numba() -> Iterator[None]:
    """The disk cache uses parts of numba that may change. If they have, it is done without."""
    try:
        yield
    except (AttributeError, ImportError, TypeError):
        _warn_once()


@functools.cache
def _warn_once() -> None:
    cause = f"kernels cannot be kept on disk with numba {numba.__version__}"
    warnings.warn(f"{cause}, so each new process compiles them again", stacklevel=1)


def _kernel(source: KernelSource, cache: caching.NullCache) -> Any:
    type = calling.Arguments(f"workbench_{_key(source.text)}", source.text, source.takes_buffer)
    try:
        return _compile(calling.kernel, [type], cache, no_cpython_wrapper=True)
    except SyntaxError as problem:  # Python allows 100 levels of indentation.
        raise Error(f"this loop nest is too deep to compile ({problem.msg})") from None


@functools.cache
def _launch() -> Callable[..., int]:
    parameters = [numba.int64, calling.ANY_ARGUMENTS]
    (compiled,) = _compile(calling.launch, parameters, caching.NullCache()).overloads.values()
    return compiled.entry_point


def _compile(function: Any, parameters: list[Any], cache: caching.NullCache, **more: bool) -> Any:
    if numba.config.DISABLE_JIT:
        raise Error("kernels cannot be compiled while NUMBA_DISABLE_JIT is set")
    dispatcher = numba.njit(**_OPTIONS, **more)(function)
    dispatcher._cache = cache
    dispatcher.compile(numba.int64(*parameters))
    return dispatcher


def _key(text: str) -> str:
    return hashlib.sha256(_toolchain() + text.encode()).hexdigest()[:32]


@functools.cache
def _toolchain() -> bytes:
    """After an upgrade, or on another processor, every kernel has another key."""
    processor: object = uuid.uuid4()  # If it cannot be named, no other process finds our kernels.
    with _private_to_numba():
        processor = registry.cpu_target.target_context.codegen().magic_tuple()
    settings = numba.config.OPT, numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE
    versions = sys.version, numba.__version__, llvmlite.__version__
    root = Path(__file__).parents[2]
    files = sorted(file for pattern in _GENERATORS for file in root.glob(pattern))
    about = repr((processor, settings, versions)).encode()
    return hashlib.sha256(about + b"".join(file.read_bytes() for file in files)).digest()
