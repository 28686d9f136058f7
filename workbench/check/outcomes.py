"""Running one module on one trial, by the interpreter or as a kernel, and judging what it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.backend import compile
from workbench.backend.compiled import Kernel
from workbench.backend.gpu.elements import Unsupported
from workbench.check.distances import all_same_bits, same_bits
from workbench.check.printing import with_printed
from workbench.check.promises import broken_promise_of_indices
from workbench.check.rounding import is_left_to_a_library
from workbench.check.running import (
    BoundedInterpreter,
    Call,
    NeverEnds,
    TooSlow,
    run_for_outputs,
    with_written_inputs,
)
from workbench.check.scatter import outputs_of, reach_of
from workbench.check.subnormals import excused_by_flushing
from workbench.check.verdicts import Judgement, Reference, mismatch, wrong_result
from workbench.dialects.func import entry_function
from workbench.dialects.shared.console import Transcript, printing_to
from workbench.dialects.shared.shaped import Allocation
from workbench.dialects.stablehlo.ordering import Sort
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Array, Error, Module, Operation, Value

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
    """Takes the liberties that the IR leaves, which the ordinary interpreter never does.

    There a new buffer holds zeros, which hides a missing `fill`. Every sort is stable, and a false
    promise does no harm.
    """

    def __init__(self, trial: Reference, call: Call) -> None:
        super().__init__(*call.limits)
        self._trial = trial
        self.liberty = ""  # The one that it has taken, as a stage's fault.

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if isinstance(op, Sort) and not op.is_stable:
            self.liberty = "it counts on the order of ties in a sort that is not stable"
            operands = [np.flip(x, op.axis) for x in operands]
        results = super().execute(op, operands)
        if (promise := broken_promise_of_indices(op, operands)) and self._trial.keeps_promises:
            self.liberty = ""  # That is not the cause.
            raise op.error(f"promises that {promise}, but they are not")
        if isinstance(op, Allocation):
            self.liberty = self.liberty or "it reads memory that it never wrote"
            results[0][...] = np.array(self._rubbish(op)).astype(results[0].dtype)
        return results

    def _rubbish(self, op: Operation) -> float:
        """A number vanishes in a product with zero, and either boolean may be right by luck.

        So about half of the kinds of input get something else.
        """
        other = {"bool": 0, "float": np.nan, "complex": np.nan}.get(op.type.element.kind, -77)
        return other if len(self._trial.kind) % 2 else 77


def call_of(module: Module, trial: Reference, max_steps: int = MAX_STEPS) -> Call:
    function = entry_function(module, trial.function.sym_name)
    return trial.call_of(function, max_steps + 10 * trial.steps)


def interpreted(module: Module, trial: Reference, max_steps: int = MAX_STEPS) -> Outcome | None:
    """The first question: is the IR right? None if it would take too long to tell."""
    try:
        call = call_of(module, trial, max_steps)
    except Error as problem:
        return failure(problem)

    def run(interpreter: BoundedInterpreter) -> Outcome:
        try:
            outputs = run_for_outputs(interpreter, call.function, call.inputs, call.signature)
        except TooSlow:
            raise
        except Exception as problem:
            return failure(problem)
        return Outcome(trial.judge(outputs, call), outputs, steps=interpreter.steps)

    try:
        suspicious = _Suspicious(trial, call)
        dirty = run(suspicious)
        # What a liberty spoils may overflow, and so pass for a result that is merely in doubt.
        if not (suspicious.liberty and (dirty.is_wrong or dirty.judgement.is_drowned)):
            return dirty
        clean = run(BoundedInterpreter(*call.limits))
    except TooSlow:
        return None
    if clean.is_wrong or not dirty.is_wrong:
        return clean
    if not (dirty := _beyond_the_input_program(trial, dirty, clean)).is_wrong:
        return clean
    detail = f"{suspicious.liberty}, and {dirty.judgement.detail}"
    return replace(dirty, judgement=replace(dirty.judgement, detail=detail))


def _beyond_the_input_program(trial: Reference, dirty: Outcome, clean: Outcome) -> Outcome:
    """Where the input program leaves an element to chance, a stage may do so too."""
    call = trial.call_of(trial.function)
    own = outputs_of(_Suspicious(trial, call), call)
    if own is None or mismatch(own, trial.expected):
        return clean
    if dirty.outputs is None or clean.outputs is None or mismatch(dirty.outputs, own):
        return dirty
    rows = zip(own, trial.expected, dirty.outputs, clean.outputs, strict=True)
    outputs = [np.where(same_bits(x, expected), *choices) for x, expected, *choices in rows]
    return replace(dirty, judgement=trial.judge(outputs), outputs=outputs)


def executed(kernel: Kernel, trial: Reference, stage: Outcome | None = None) -> Outcome:
    """If it gives the bits of its `stage`, which has been judged, it shares that judgement."""
    function, arguments = trial.function, [np.array(x) for x in trial.inputs]
    try:
        with printing_to(transcript := Transcript()):
            results = kernel(*arguments)
    except Unsupported:
        raise
    except Exception as problem:
        return failure(problem)
    outputs = with_written_inputs(function, unpack_results(results), arguments)
    outputs = with_printed(function, outputs, transcript)
    if stage and stage.outputs is not None and all_same_bits(outputs, stage.outputs):
        return stage
    return Outcome(trial.judge(outputs), outputs)


def held_to_its_stage(kernel: Outcome, stage: Outcome, call: Call) -> Outcome:
    """The second question: is the kernel true to its IR, which is right?

    It must give the same bits as the interpreter, except where a library's routine has a say. There
    it is enough to be as near to the input program as rounding explains.
    """
    if kernel is stage or kernel.is_wrong or kernel.outputs is None or stage.outputs is None:
        return kernel
    masks = [~same_bits(*pair) for pair in zip(kernel.outputs, stage.outputs, strict=True)]
    libraries = reach_of(_up_to_a_library, call, stage.outputs)
    for number, differs in enumerate(masks):
        masks[number] = differs & ~libraries.reaches(number, differs)
        if masks[number].any():
            note = ", which its IR gives"
            judgement = wrong_result(kernel.outputs, stage.outputs, masks[: number + 1], note)
            return replace(kernel, judgement=judgement)
    return kernel


def _up_to_a_library(op: Operation, value: Value, array: Array) -> Array | None:
    if is_left_to_a_library(op):
        return np.array(True)
    return np.isnan(array) if op.is_elementwise else None  # The sign of a NaN is the processor's.


class Runner:
    """Runs one module on trial after trial. It compiles only if it is asked to, or has to."""

    def __init__(self, module: Module, owner: Runners) -> None:
        self.module, self._owner = module, owner
        self._kernel: Kernel | None = None
        self.target = owner.target
        self.refusal: Unsupported | None = None  # Why the GPU has given way to the CPU.
        self._too_large = np.inf  # The fewest elements on which the interpreter has given up.

    @property
    def has_kernel(self) -> bool:
        return self._kernel is not None

    def kernel(self, trial: Reference) -> Kernel:
        if self._kernel is None:
            self._owner.have_compiled = True
            entry, threads = trial.function.sym_name, self._owner.threads
            self._kernel = compile(self.module, entry, trial.vscale, threads, self.target)
        return self._kernel

    def interpreted(self, trial: Reference, max_steps: int = MAX_STEPS) -> Outcome | None:
        if trial.elements >= self._too_large:
            return None
        outcome = interpreted(self.module, trial, max_steps)
        if outcome is None:
            self._too_large = trial.elements
        return outcome

    def compiled(self, trial: Reference, stage: Outcome | None = None) -> Outcome:
        """The kernel against the input program, for when the IR cannot be asked."""
        try:
            outcome = self._executed(trial, stage)
        except Unsupported as problem:
            self.give_way(problem)
            outcome = self._executed(trial, stage)
        if self.target == "gpu" and outcome.is_wrong and outcome.outputs:
            excuse = excused_by_flushing(trial, call_of(self.module, trial), outcome.outputs)
            return replace(outcome, judgement=excuse or outcome.judgement)
        return outcome

    def _executed(self, trial: Reference, stage: Outcome | None) -> Outcome:
        try:
            kernel = self.kernel(trial)
        except Unsupported:
            raise
        except Exception as problem:
            return failure(problem)
        return executed(kernel, trial, stage)

    def give_way(self, refusal: Unsupported) -> None:
        """A stage that the device refuses can still be judged. The report says how."""
        self.refusal, self.target, self._kernel = refusal, "cpu", None

    def quickest(self, trial: Reference) -> Outcome:
        return self.interpreted(trial) or self.compiled(trial)

    def both(self, trial: Reference, max_steps: int = MAX_STEPS) -> Outcome:
        """The IR, and then its kernel. Only the interpreter can tell that a loop never ends."""
        stage = self.interpreted(trial, max_steps)
        if stage is None or stage.is_wrong:
            return stage or self.compiled(trial)
        call = call_of(self.module, trial, max_steps)
        with np.errstate(all="ignore"):
            outcome = self.compiled(trial, stage)
            if self.target == "cpu":  # A GPU may fuse a product into a sum, and divides loosely.
                outcome = held_to_its_stage(outcome, stage, call)
        return replace(outcome, steps=stage.steps)


class Runners:
    """Makes the runners of one check, and hears whether any of them compiles."""

    def __init__(self, threads: int | None, target: str = "cpu") -> None:
        self.threads, self.target, self.have_compiled = threads, target, False

    def __call__(self, module: Module) -> Runner:
        return Runner(module, self)
