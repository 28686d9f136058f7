"""Workbench: watch a tensor compiler work. `docs/api.md` describes the names here.

Importing this loads neither numba, matplotlib nor the widgets: each comes when it is first needed.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import workbench.fuzz as _fuzz  # Now, or importing it later would take the name of `wb.fuzz`.
import workbench.schedule as _schedule  # The same.
from workbench import analysis, build, moved
from workbench.backend import Kernel as _Kernel
from workbench.backend import compile
from workbench.check.checker import check
from workbench.check.equivalence import equivalent
from workbench.frontend import examples
from workbench.frontend.from_jax import from_jax
from workbench.frontend.from_torch import from_torch
from workbench.frontend.magic import load_ipython_extension, register_if_in_ipython
from workbench.frontend.tracing import trace
from workbench.interpreter import interpret
from workbench.ir import CheckFailed, Error, Module, splat_value
from workbench.measure.counting import gpu_counts
from workbench.models.cutting import cut
from workbench.passes.differentiate import differentiating, grad
from workbench.passes.differentiate.chain import gradient_rule
from workbench.rewrite import Lowering, lower, pattern, pipeline
from workbench.rewrite.passes import define_pass, function_pass, module_pass
from workbench.syntax import load, parse
from workbench.version import __version__
from workbench.views import show

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from workbench.check.assumptions import Assume
    from workbench.fuzz.fuzzer import FuzzReport
    from workbench.measure.tuning import TunedPipeline
    from workbench.models.jit import Jitted
    from workbench.models.profiling import Profile
    from workbench.rewrite import Pipeline
    from workbench.views.comparison import Comparison
    from workbench.views.explorer import Explorer

__all__ = [
    "CheckFailed",
    "Error",
    "Lowering",
    "Module",
    "analysis",
    "build",
    "check",
    "compare",
    "compile",
    "cut",
    "define_pass",
    "differentiating",
    "equivalent",
    "examples",
    "explore",
    "from_jax",
    "from_torch",
    "function_pass",
    "fuzz",
    "gpu_counts",
    "grad",
    "gradient_rule",
    "interpret",
    "jit",
    "load",
    "lower",
    "module_pass",
    "parse",
    "pattern",
    "pipeline",
    "profile",
    "schedule",
    "show",
    "splat_value",
    "torch_lowerings",
    "trace",
    "tune",
]

register_if_in_ipython()
del register_if_in_ipython


def explore(
    program: Lowering | Module,
    *inputs: Any,
    entry: str | None = None,
    vscale: int | None = None,
    threads: int | None = None,
    stage: int | str = 0,
    rewrite: int | None = None,
    tab: str = "ir",
    target: str = "cpu",
) -> Explorer:
    """A widget for stepping through the stages. It shows at once, and the times fill in.

    A module is lowered by the `default` pipeline first. With no inputs, seeded ones are made up.
    `stage`, `rewrite` and `tab` say where it opens. With the `target` "gpu", kernels run on that.
    """
    from workbench.views.explorer import Explorer

    return Explorer(program, inputs, entry, vscale, threads, stage, rewrite, tab, target)


def compare(
    program: Module,
    left: Pipeline,
    right: Pipeline,
    *inputs: Any,
    entry: str | None = None,
    vscale: int | None = None,
    threads: int | None = None,
) -> Comparison:
    """A widget with the stages of two pipelines side by side, and their times on one scale."""
    from workbench.views.comparison import Comparison

    return Comparison(program, [left, right], inputs, entry=entry, vscale=vscale, threads=threads)


def fuzz(
    subject: Pipeline,
    programs: int = 60,
    *,
    seed: int = 0,
    compiled: bool = False,
    ops: Sequence[str] = (),
    assume: Assume = None,
) -> FuzzReport:
    """Check a pattern, a pass or a pipeline on so many generated programs that it rewrites.

    It stops at the first fault, and makes that program small. `ops` names ops to build the programs
    around; by default they are those that the patterns match, or that are lowered to those.
    `assume` keeps their inputs "finite", or in a range such as (0, 1).
    """
    from workbench.fuzz.fuzzer import Fuzzer
    from workbench.views.progress import progress_bar

    fuzzer = Fuzzer(subject, programs, seed, compiled, ops, assume)
    with progress_bar("Fuzzing", programs) as on_progress:
        return fuzzer.run(on_progress)


def schedule(module: Module) -> _schedule.Schedule:
    """Tile, fuse and vectorize a program by hand, one call for each step.

    `s.module` is the program so far, and `s.script` the steps in MLIR's `transform` dialect.
    """
    return _schedule.Schedule(module)


def tune(module: Module, *inputs: Any, entry: str | None = None) -> TunedPipeline:
    """Try other settings of `fast` on one program, and give the quickest pipeline that is right.

    With no inputs, seeded ones are made up. In a notebook, the result shows each trial's time.
    """
    from workbench.measure.tuning import TRIALS, Tuner
    from workbench.views.progress import progress_bar

    tuner = Tuner(module, inputs, entry)
    with progress_bar("Tuning", TRIALS) as on_progress:
        return tuner.run(on_progress)


def jit(function: Callable[..., Any], pipeline: Pipeline = "fast") -> Jitted:
    """A NumPy, JAX or PyTorch function that runs as kernels: one for each set of shapes.

    It takes and gives the same nested dicts and tuples. `f.lowering` is that of its latest call.
    """
    from workbench.models.jit import Jitted

    return Jitted(function, pipeline)


def profile(program: Lowering | Module | _Kernel, *inputs: Any) -> Profile:
    """Where one call's time goes, by layer and by kernel. Of a lowering, it runs the last stage."""
    from workbench.models import profiling

    program = program.final if isinstance(program, Lowering) else program
    return profiling.profile(program if isinstance(program, _Kernel) else compile(program), inputs)


def torch_lowerings() -> list[Lowering]:
    """Those of the graphs that `torch.compile(..., backend="workbench")` holds, oldest first."""
    backend = sys.modules.get("workbench.models.torch_backend")
    return backend.lowerings() if backend else []
