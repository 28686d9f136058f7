"""`wb.compile`, and the object that it gives."""

from __future__ import annotations

import functools
import gc
import importlib
import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import workbench.passes  # noqa: F401
from workbench.analysis.functions import uses_vscale
from workbench.backend.cpu import runtime
from workbench.backend.cpu.host import HostEmitter, Program, can_emit, emit_program
from workbench.backend.cpu.kernels import KernelSource
from workbench.backend.threads import check_threads, in_parallel, sheltered
from workbench.dialects.func import Function, entry_function
from workbench.dialects.gpu import Launch
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.interpreter import Results, bind_arguments, pack_results
from workbench.ir import Array, Error, Module, Operation
from workbench.ir.progress import progress_on
from workbench.ir.scope import other_unknown_ops, why_out_of_scope
from workbench.limits import collector_paused, too_large, within_limits
from workbench.rewrite import Stage, run_unrecorded

TARGETS = ("cpu", "gpu")

_LOOKS = operator.attrgetter("__class__", "dtype", "shape")
_LARGE_AS_LOOPS = 3000  # Ops.


@collector_paused()
def compile(
    module: Module,
    entry: str | None = None,
    vscale: int | None = None,
    threads: int | None = None,
    target: str = "cpu",
) -> Kernel:
    """Compile a function of the module, at whatever stage it is, into kernels.

    Those of the `target` "cpu" are numba's, and those of "gpu" are WGSL. `vscale` sizes scalable
    vectors, if no input does. `threads` share each `in_parallel` of a CPU.
    """
    check_target(target, threads)
    if target == "gpu":
        kind = importlib.import_module("workbench.backend.gpu.compiled").GpuKernel
        return kind(module, entry, vscale, threads)
    return Kernel(module, entry, vscale, threads)


def check_target(target: str, threads: int | None) -> None:
    check_threads(threads)
    if target not in TARGETS:
        raise Error(f'the target is "cpu" or "gpu", not {target!r}')
    if target == "gpu" and threads is not None:
        raise Error("`threads` are a CPU's; on a GPU, each launch says how many it has")


@dataclass(frozen=True)
class Build:
    """The code for one value of `vscale`."""

    program: Program
    run: Callable[..., list[Array]]
    scope: dict[str, Any]  # What the names in the host's code mean.


class Kernel:
    """A compiled function. Call it as you would call `wb.interpret`, without the module."""

    host = HostEmitter

    def __init__(
        self, module: Module, entry: str | None, vscale: int | None, threads: int | None
    ) -> None:
        name = entry_function(module, entry).sym_name
        module.verify()
        self._module = _with_one_public_function(module, name)
        self._function = entry_function(self._module, name)
        self._vscale, self._threads = vscale, threads
        self._is_scalable = uses_vscale(self._module)
        self._written = [
            i for i in range(len(self._function.body.arguments)) if self._function.may_write(i)
        ]
        self._builds: dict[int, Build] = {}
        self._accepted: tuple[list[Any], Build] | None = None
        self.compile_seconds = 0.0
        # Only for showing. A call never reads it, since another thread's call may change it.
        self._latest = self._build_for(vscale or 1)

    def __call__(self, *inputs: Any) -> Results:
        # Arrays just like the last call's need no second look, and a tiny kernel would feel one.
        accepted = self._accepted
        try:
            is_known = accepted and list(map(_LOOKS, inputs)) == accepted[0]
        except AttributeError:  # A list or a Python number.
            is_known = False
        if accepted and is_known:
            return pack_results(self._run(accepted[1], inputs))
        arrays, vscale = bind_arguments(self._function, inputs, self._vscale)
        self._latest = build = self._build_for(vscale)
        # Kernels need row-major memory. If that takes a copy, what they write is copied back.
        copies = {i: arrays[i].copy() for i in self._written if not arrays[i].flags.c_contiguous}
        results = self._run(build, [copies.get(i, array) for i, array in enumerate(arrays)])
        for i, copy in copies.items():
            arrays[i][...] = copy
        if not self._written and not self._is_scalable:
            self._accepted = [(np.ndarray, x.dtype, x.shape) for x in arrays], build
        return pack_results(results)

    def arrays_for(self, inputs: Sequence[Any]) -> list[Array]:
        return bind_arguments(self._function, inputs, self._vscale).arrays

    def _run(self, build: Build, arrays: Sequence[Array]) -> list[Array]:
        try:
            return build.run(*arrays)
        except RecursionError:
            raise Error("calls are nested too deeply", self._function.location) from None
        except (MemoryError, OverflowError) as problem:
            function = self._function
            raise too_large(problem, f"@{function.sym_name}", function.location) from None

    @property
    def build(self) -> Build:
        """The code that the latest call ran. The explorer times its kernels one by one."""
        return self._latest

    @property
    def device(self) -> str:
        return "the CPU"

    def clock(self) -> float:
        """What a call is timed by."""
        return time.perf_counter()

    @property
    def host_source(self) -> str:
        """The Python that allocates the buffers and calls the kernels."""
        return "\n\n".join(self._latest.program.functions)

    @property
    def source(self) -> str:
        """The generated Python: the numba kernels, and then the host's code that calls them."""
        program = self._latest.program
        kernels = [
            f"@numba.njit\n{k.text.replace('kernel', name, 1)}"
            for k, name in program.kernels.items()
        ]
        return "\n\n".join([*kernels, self.host_source])

    @property
    def llvm(self) -> str:
        """The optimized LLVM IR of the kernels."""
        return self._inspect("inspect_llvm", ";")

    @property
    def asm(self) -> str:
        """The assembly of the kernels."""
        return self._inspect("inspect_asm", "#")

    def _inspect(self, method: str, comment: str) -> str:
        return "\n".join(
            f"{comment} {name}\n{text}"
            for source, name in self._latest.program.kernels.items()
            for text in getattr(_compiled(source, afresh=True), method)().values()
        )

    def _build_for(self, vscale: int) -> Build:
        vscale = vscale if self._is_scalable else 1
        if vscale not in self._builds:
            self._start()
            start = time.perf_counter()
            with within_limits(f"@{self._function.sym_name}", self._function.location):
                self._builds[vscale] = self._new_build(vscale)
            self.compile_seconds += time.perf_counter() - start
        return self._builds[vscale]

    def _start(self) -> None:
        _cache()  # Importing numba is not compiling.

    def _finishing(self) -> list[str]:
        has_launch = any(isinstance(op, Launch) for op in self._module.walk())
        return ["plain", *["launch-to-loops"] * has_launch]

    def _scope_for(self, program: Program) -> dict[str, Any]:
        scope: dict[str, Any] = {
            "in_parallel": functools.partial(in_parallel, threads=self._threads)
        }
        if program.shares_kernels:
            scope["kernel_in_parallel"] = functools.partial(_crew(), self._threads)
        return scope

    def _compiled(self, source: Any, program: Program) -> Any:
        return _compiled(source)

    def _new_build(self, vscale: int) -> Build:
        pipeline = [f"set-vscale{{vscale={vscale}}}"] * self._is_scalable + self._finishing()
        lowered = run_unrecorded(self._module, pipeline)
        _refuse_what_is_left(lowered, on_gpu=self.host is not HostEmitter)
        program = emit_program(entry_function(lowered.module, self._function.sym_name), self.host)
        scope: dict[str, Any] = {name: getattr(runtime, name) for name in runtime.__all__}
        scope |= self._scope_for(program) | {"data": program.data}
        with progress_on(
            lowered.module, "Compiling", len(program.kernels), _LARGE_AS_LOOPS
        ) as show:
            for done, (source, name) in enumerate(program.kernels.items(), 1):
                scope[name] = self._compiled(source, program)
                gc.collect(0)  # numba leaves about a megabyte of garbage for each kernel.
                show(done)
        try:
            exec("\n".join(program.functions), scope)
        except SyntaxError as problem:
            raise Error(f"this function is nested too deeply to compile ({problem.msg})") from None
        return Build(program, scope["run"], scope)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the program. Reading it compiles again, or finds the kernel cache."""
        return type(self), (self._module, self._function.sym_name, self._vscale, self._threads)

    def __repr__(self) -> str:
        return f"<compiled @{self._function.sym_name}: {self._function.function_type}>"


@functools.cache
def _cache() -> Any:
    """Import numba where Interrupt cannot reach, since a half-done import stays broken."""
    return sheltered(lambda: importlib.import_module("workbench.backend.cpu.cache"))


@functools.cache
def _crew() -> Callable[..., int]:
    crew = sheltered(lambda: importlib.import_module("workbench.backend.cpu.crew"))
    sheltered(crew.prepare)
    return crew.kernel_in_parallel


def _compiled(source: KernelSource, afresh: bool = False) -> Any:
    return sheltered(lambda: (_cache().inspectable if afresh else _cache().machine_code)(source))


def _with_one_public_function(module: Module, name: str) -> Module:
    """A copy in which `inline` will drop whatever the entry does not need."""
    copy = module.clone(keep_ids=True)
    for op in copy.body.ops:
        if isinstance(op, Function):
            op.attributes["sym_visibility"] = "public" if op.sym_name == name else "private"
    return copy


def _refuse_what_is_left(lowered: Stage, on_gpu: bool) -> None:
    """Raise an error at an op that did not get down to loops. There is no fallback."""
    functions = [op for op in lowered.module.body.ops if isinstance(op, Function)]
    left = [op for f in functions for op in f.walk() if op is not f and not can_emit(op, on_gpu)]
    # Conversions and vectors that wait for another op are not the cause.
    left.sort(
        key=lambda op: op.name.startswith(("bufferization.", "vector.", "arith.", "func.", "scf."))
    )
    left.sort(key=lambda op: type(op) is not Operation)
    for op in left[:1]:
        raise op.error(f"cannot be compiled: {_why(op, lowered)}{other_unknown_ops(op)}")


def _why(op: Operation, lowered: Stage) -> str:
    if isinstance(op, CustomCall):
        return f"it calls @{op.call_target_name}, which is not part of the program"
    refusals = [r for r in lowered.declined if not r.is_skip]
    reasons = [r.reason for r in refusals if (r.location, r.op_name) == (op.location, op.name)]
    if op.name.startswith(("vector.", "arith.")):
        reasons += [r.reason for r in lowered.declined if r.pattern == "vectors_to_rows"]
    return reasons[0] if reasons else why_out_of_scope(op.name) or "no pass lowers it to loops"
