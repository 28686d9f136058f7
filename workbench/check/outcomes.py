"""Running one module on one trial, by the interpreter or as a kernel, and judging what it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.backend import compile
from workbench.backend.compiled import Kernel
from workbench.check.promises import has_unique_indices
from workbench.check.running import (
    BoundedInterpreter,
    NeverEnds,
    TooSlow,
    run_for_outputs,
    with_written_inputs,
)
from workbench.check.verdicts import Judgement, Reference
from workbench.dialects.func import entry_function
from workbench.dialects.shaped import Allocation
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Array, Error, Module, Operation

MAX_STEPS = 40_000  # About a second. A stage of scalar loops on a large input would take minutes.
PATIENT_STEPS = 300_000


@dataclass(frozen=True, eq=False)
class Outcome:
    judgement: Judgement
    outputs: list[Array] | None = None  # None if the program stopped with an error.
    never_ends: bool = False
    steps: int = 0  # That the interpreter took.

    @property
    def is_wrong(self) -> bool:
        return self.judgement.verdict == "wrong"


def failure(problem: Exception) -> Outcome:
    """Code from a student's pattern or op can raise anything."""
    cause = problem.cause if isinstance(problem, Error) else f"it raised {problem!r}"
    return Outcome(Judgement("wrong", cause), None, isinstance(problem, NeverEnds))


class _Suspicious(BoundedInterpreter):
    """Shows up two faults that the ordinary interpreter forgives.

    There new buffers hold zeros, which hides a missing `fill`, and a false promise does no harm.
    """

    has_allocated = False
    may_promise = True  # If the input program calls no indices unique, a stage has to be sure.

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        results = super().execute(op, operands)
        is_claim = not self.may_promise and op.attributes.get("unique_indices")
        if is_claim and len(op.operands) == 3 and not has_unique_indices(op, operands):
            self.has_allocated = False  # That is not the cause.
            raise op.error("promises that its indices are unique, but they are not")
        if isinstance(op, Allocation):
            self.has_allocated = True
            results[0][...] = np.array(77).astype(results[0].dtype)
        return results


def interpreted(module: Module, trial: Reference, max_steps: int = MAX_STEPS) -> Outcome | None:
    """None if it would take too long."""
    limits = trial.vscale, max_steps + 10 * trial.steps, trial.max_trips

    def run(interpreter: BoundedInterpreter, program: Module = module) -> Outcome:
        try:
            function = entry_function(program, trial.function.sym_name)
            outputs = run_for_outputs(interpreter, function, trial.inputs)
        except TooSlow:
            raise
        except Exception as problem:
            return failure(problem)
        return Outcome(trial.judge(outputs), outputs, steps=interpreter.steps)

    try:
        interpreter = _Suspicious(*limits)
        interpreter.may_promise = trial.promises_unique_indices
        dirty = run(interpreter)
        if not (dirty.is_wrong and interpreter.has_allocated):
            return dirty
        clean, source = run(BoundedInterpreter(*limits)), trial.function.parent_op
        assert isinstance(source, Module)
        if clean.is_wrong or run(_Suspicious(*limits), source).is_wrong:
            return clean
    except TooSlow:
        return None
    detail = f"it reads memory that it never wrote, and {dirty.judgement.detail}"
    return replace(dirty, judgement=replace(dirty.judgement, detail=detail))


def executed(kernel: Kernel, trial: Reference) -> Outcome:
    function, arguments = trial.function, [np.array(x) for x in trial.inputs]
    try:
        results = kernel(*arguments)
    except Exception as problem:
        return failure(problem)
    outputs = with_written_inputs(function, unpack_results(results), arguments)
    return Outcome(trial.judge(outputs), outputs)


class Runner:
    """Runs one module on trial after trial. It compiles only if it is asked to, or has to."""

    def __init__(self, module: Module, threads: int | None = None) -> None:
        self.module, self._threads = module, threads
        self._kernel: Kernel | None = None
        self._too_large = np.inf  # The fewest elements on which the interpreter has given up.

    @property
    def has_kernel(self) -> bool:
        return self._kernel is not None

    def kernel(self, trial: Reference) -> Kernel:
        if self._kernel is None:
            self._kernel = compile(
                self.module, trial.function.sym_name, trial.vscale, self._threads
            )
        return self._kernel

    def interpreted(self, trial: Reference) -> Outcome | None:
        if trial.elements >= self._too_large:
            return None
        outcome = interpreted(self.module, trial)
        if outcome is None:
            self._too_large = trial.elements
        return outcome

    def compiled(self, trial: Reference) -> Outcome:
        try:
            kernel = self.kernel(trial)
        except Exception as problem:
            return failure(problem)
        return executed(kernel, trial)

    def quickest(self, trial: Reference) -> Outcome:
        return self.interpreted(trial) or self.compiled(trial)
