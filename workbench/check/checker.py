"""`wb.check`: run, compare and time every stage, and find out who broke the first wrong one."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.backend.compiled import check_target
from workbench.backend.gpu.elements import Unsupported
from workbench.backend.threads import sheltered
from workbench.check.assumptions import Assume, assumption_of
from workbench.check.baseline import Baseline, time_baseline
from workbench.check.blame import Finding, blame, blame_rewrite, hidden_fault
from workbench.check.gradients import WrongGradient, is_gradient, judge_gradient
from workbench.check.inputs import KINDS
from workbench.check.outcomes import MAX_STEPS, Outcome, Runner, Runners
from workbench.check.report import Report, StageReport
from workbench.check.trials import FIRST_ROUND_BUDGET, Trials
from workbench.check.turns import ONE_AT_A_TIME, Remembered, lazy
from workbench.check.undecided import Undecided
from workbench.check.verdicts import Reference
from workbench.dialects.func import entry_function
from workbench.dialects.shared.console import Muted, printing_to
from workbench.interpreter import bind_arguments
from workbench.ir import Array, Error, Module
from workbench.ir.progress import progress_on
from workbench.measure.timing import measure
from workbench.rewrite import Lowering, Stage, lower

# How many steps the interpreter spends on the trials of one stage, which is plenty for all of them
# until the stage is one of scalar loops. The later trials, which repeat the kinds, count fivefold.
BUDGET, FOREIGN_BUDGET = 6_000, 100_000
KERNEL_BUDGET = 1_500  # The same, where a built-in stage has a kernel to run on the other trials.
MAX_WRONG_OPS = 300  # The time of a larger stage that is wrong is not worth waiting for.


def check(
    program: Lowering | Module,
    *inputs: Any,
    entry: str | None = None,
    vscale: int | None = None,
    threads: int | None = None,
    compiled: bool = True,
    assume: Assume = None,
    target: str = "cpu",
) -> Report:
    """Run every stage as a kernel, judge its result against the input program's, and time it.

    A module is lowered by the `default` pipeline first. With no inputs, seeded ones are made up:
    random numbers, and edges such as NaN, ties and empty axes. `compiled=False` only interprets,
    which is much quicker for a small program, and gives no times. `assume` keeps the inputs
    "finite", or in a range such as (0, 1). With the `target` "gpu", the kernels run on that.
    """
    checker = Checker(
        program, inputs, entry, vscale, threads, compiled, assume=assume, target=target
    )
    stages = checker.lowering.stages
    with progress_on(stages[0].module, "Checking", len(stages) + 1) as show:
        return checker.report(checker.stage_reports(show))


def _device_name() -> str:
    from workbench.backend.gpu.device import default_device

    return sheltered(default_device).name


class Checker:
    """`check` in steps, so that a view can show each stage as it is done."""

    def __init__(
        self,
        program: Lowering | Module,
        inputs: Sequence[Any],
        entry: str | None = None,
        vscale: int | None = None,
        threads: int | None = None,
        compiled: bool = True,
        seed: int = 0,
        quick: bool = False,
        assume: Assume = None,
        target: str = "cpu",
    ) -> None:
        """`quick` is for one program of many: no times, and each kind of input only once."""
        check_target(target, threads)
        if target == "gpu" and not compiled:
            raise Error('with compiled=False nothing runs on a device; leave target="gpu" out')
        self.threads, self.target = threads, target
        self.device = _device_name() if target == "gpu" else ""
        usual = "gpu" if target == "gpu" else "default"
        self.lowering = program if isinstance(program, Lowering) else lower(program, usual)
        # `differentiate` makes another function, which is what the later stages must compute.
        stages, passes = self.lowering.stages, self.lowering.passes
        self.start = max((n for n, s in enumerate(stages) if is_gradient(s)), default=0)
        self._forward: Checker | None = None
        self._wrong_gradient: WrongGradient | None = None
        if self.start:
            before = Lowering(stages[: self.start], passes[: self.start - 1])
            self._forward = Checker(
                before, inputs, entry, vscale, threads, compiled, seed, quick, assume, target
            )
        self.function = entry_function(stages[self.start].module, entry)
        self.compiled, self.timed = compiled, compiled and not quick
        self._quick, self._runners = quick, Runners(threads, target)
        self._assumption = assumption_of(assume)
        fixing = [each for each in self.lowering.passes if each.name == "set-vscale"]
        if fixing and vscale is None and not inputs:  # From there on, no other value fits.
            vscale = fixing[0].settings.get("vscale", 1)
        # What one pass loses stays lost, so of the built-in stages it is enough to search the last.
        changed = [s for s in stages[self.start :] if s.rewrites or self._is_foreign(s)]
        searched = [s.module for s in changed if self._is_foreign(s) or s is changed[-1]]
        self._made_up = None
        if not inputs:
            self._made_up = Trials(
                self.function, vscale, self.timed, seed, self._assumption, searched
            )
        if self._made_up:
            self.vscale = self._made_up.vscale
        else:
            arrays, self.vscale = bind_arguments(self.function, inputs, vscale)
            self._given = [np.array(x, order="C") for x in arrays]  # The user's stay untouched.
            self._assumption.require(self.function, self._given)
        self._failing: Reference | None = None  # The trial on which a stage first went wrong.
        self._each_trial = Remembered(self._new_trials)  # Most faults show on one of the first.
        self._is_quick_to_interpret = True
        self._hidden: Finding | None = None
        self._never_ends = False
        self.twin: Checker | None = None  # One of the same program and inputs, to share a baseline.

    @lazy
    def reference(self) -> Reference:
        """The input program on the inputs that are timed and shown."""
        if self._made_up:
            return self._made_up.first
        return Reference(self.function, self._given, self.vscale, assumption=self._assumption)

    @property
    def inputs(self) -> Sequence[Array]:
        return self._made_up.first.inputs if self._made_up else self._given

    @property
    def breaks_a_promise(self) -> bool:
        """Whether no input was found on which the result of the input program is defined."""
        return self._made_up is not None and not self.reference.keeps_promises

    @property
    def trials(self) -> list[Reference]:
        return list(self._each_trial())

    def _new_trials(self) -> Iterator[Reference]:
        """On a large program, only a student's patterns are worth the wait for every edge."""
        yield self.reference
        if self._made_up:
            thorough = any(map(self._is_foreign, self.lowering.stages))
            yield from self._made_up.others(thorough, self._quick)

    @lazy
    def baseline(self) -> Baseline:
        if self.twin and self.twin.vscale == self.vscale:
            return self.twin.baseline
        return time_baseline(self.reference)

    def stage_reports(self, show: Callable[[int], None] = lambda done: None) -> list[StageReport]:
        done: list[StageReport] = []
        for _ in self.lowering.stages:
            done.append(self.next_report(done))
            show(len(done))
        return done

    def next_report(self, done: Sequence[StageReport]) -> StageReport:
        """A pass that changed nothing leaves the same program, which is not measured again."""
        stage = self.lowering.stages[len(done)]
        if self._forward and len(done) <= self.start:
            if len(done) < self.start:
                return self._forward.next_report(done)
            return self._check_gradient(stage, self._forward)
        if stage.previous is not None and not stage.rewrites:
            return replace(done[-1], name=stage.name, compile_seconds=0)
        if not done and not self.compiled:
            return StageReport(stage.name, "identical", outputs=self.reference.expected)
        return self._check(stage)

    def preview(self, number: int) -> StageReport | None:
        """A stage's report ahead of its turn, if no earlier stage is likely to bear on it."""
        stages = self.lowering.stages[: number + 1]
        if self._failing is not None or any(map(self._is_foreign, stages)):
            return None
        if self._forward and number <= self.start:
            return None
        ahead = copy.copy(self)  # What it learns must not reach the stages before.
        ahead._is_quick_to_interpret = False
        report = ahead._check(stages[-1])
        return None if report.verdict == "wrong" else report

    def report(self, stages: list[StageReport]) -> Report:
        report = Report(stages, None, device=self.device)
        if self.timed:
            with ONE_AT_A_TIME:
                report.baseline, report.numpy = self.baseline
        for stage in stages:  # An input program that is only interpreted was run on every trial.
            stage.trials = stage.trials or max(1, *(other.trials for other in stages))
        report.assumed = self._assumption.text
        count = next((n for n, stage in enumerate(stages, 1) if stage.verdict == "wrong"), 0)
        if self._forward and 0 < count <= self.start:
            earlier = self._forward.report(stages[: self.start])
            report.culprit, report.counterexample = earlier.culprit, earlier.counterexample
        elif self._wrong_gradient:
            report.culprit, report.counterexample = self._wrong_gradient
        elif self._hidden:
            report.culprit, report.counterexample = blame_rewrite(
                self._hidden, self._each_trial, self._runners
            )
        elif count:
            suspects = self.lowering.stages[self.start : count]
            found = blame(suspects, self._likeliest_first, self._runners)
            report.culprit, report.counterexample = found
        report.had_to_compile = self._runners.have_compiled and not self.compiled
        return report

    def _fresh_inputs(self) -> list[Array]:
        return [array.copy() for array in self.inputs]

    def _likeliest_first(self) -> Iterator[Reference]:
        if first := self._failing:
            yield first
        yield from (trial for trial in self._each_trial() if trial is not first)

    def _check_gradient(self, stage: Stage, forward: "Checker") -> StageReport:
        """Its kernel must compute what its IR does, and its IR must agree with differences."""
        report = self._check(stage)
        with ONE_AT_A_TIME:
            step = self.lowering.passes[self.start - 1]
            found = judge_gradient(stage, step, forward.function, forward.inputs)
        if isinstance(found, WrongGradient):
            self._wrong_gradient = found
            return replace(report, verdict="wrong", detail=found.culprit.detail)
        if report.verdict == "wrong":
            return report
        report = replace(report, verdict="rounding", detail="it agrees with differences", ulps=0)
        doubt = "differences say nothing here, since the function is not smooth and finite"
        return replace(report, undecided=found, doubt=doubt) if found else report

    def _check(self, stage: Stage) -> StageReport:
        with ONE_AT_A_TIME:
            runner = self._runners(stage.module)
            if stage is self.lowering.stages[self.start]:  # What stops it is an error.
                try:
                    with printing_to(Muted()):
                        runner.kernel(self.reference)(*self._fresh_inputs())
                except Unsupported as refusal:
                    runner.give_way(refusal)
            report = self._judge(stage, runner)
            if runner.refusal and stage.module is self.lowering.final:
                raise runner.refusal
            if runner.refusal:
                report.refusal = runner.refusal.cause
            elif self.timed and not self._never_ends:
                self._time(runner, report)
            return report

    def _judge(self, stage: Stage, runner: Runner) -> StageReport:
        """The verdict is the worst of any trial."""
        report, doubts = StageReport(stage.name, "identical"), Undecided()
        self._never_ends = False
        for trial, outcome in self._outcomes(stage, runner):
            judgement = outcome.judgement
            report.trials += 1
            if trial is self.reference:
                is_same = judgement.verdict == "identical"  # Then one copy serves all.
                report.outputs = trial.expected if is_same else outcome.outputs or []
            if outcome.is_wrong:
                self._failing, self._never_ends = self._failing or trial, outcome.never_ends
                detail = self._naming(trial) + judgement.detail
                return replace(report, verdict="wrong", detail=detail, ulps=judgement.ulps)
            doubts.add(trial, judgement)
            if judgement.verdict == "rounding" and report.verdict == "identical":
                report.verdict, report.detail = "rounding", judgement.detail
                report.ulps = judgement.ulps
        report.undecided, report.doubt = doubts.count, doubts.reason
        if self._is_foreign(stage) and stage.rewrites and self._failing is None:
            self._hidden = hidden_fault(stage, self._each_trial, len(stage.rewrites))
            if self._hidden:
                self._failing, number = self._hidden.trial, self._hidden.rewrite.index
                detail = f"rewrite {number} is wrong, although a later one hides that here"
                return replace(report, verdict="wrong", detail=detail, undecided=0, doubt="")
        return report

    def _outcomes(self, stage: Stage, runner: Runner) -> Iterator[tuple[Reference, Outcome]]:
        """The stage on as many trials as its budget allows: interpreted, compiled, or both."""
        is_foreign = self._is_foreign(stage)
        # A student's loop may never end, and only the interpreter can tell.
        is_wary = is_foreign or self._failing is not None or not self.compiled
        if is_wary:
            budget = FOREIGN_BUDGET if is_foreign else BUDGET // (4 if self._quick else 1)
        else:
            budget = KERNEL_BUDGET * self._is_quick_to_interpret
        spent = 0
        for number, trial in enumerate(self._likeliest_first()):
            # On a large program, the later trials are only for a student's stage.
            is_spare = spent > FIRST_ROUND_BUDGET and number > 1 and not trial.is_witness
            spent += trial.cost
            if (is_spare and not is_foreign) or (budget <= 0 and not self.compiled):
                return
            if budget <= (0 if is_wary else trial.cost):
                outcome = runner.compiled(trial)
            elif is_spare or not self.compiled:
                outcome = runner.quickest(trial)
            else:
                outcome = runner.both(trial, MAX_STEPS if is_wary else budget)
                self._is_quick_to_interpret &= outcome.steps > 0  # Later stages are no quicker.
            budget -= outcome.steps * (1 if number < 3 * len(KINDS) else 5)
            budget -= 0 if is_wary else trial.cost
            yield trial, outcome

    def _naming(self, trial: Reference) -> str:
        if trial is not self.reference:
            return f"on {trial.kind}, "
        if self.breaks_a_promise:
            return "on inputs that break a promise of the input program's, as all did, "
        return ""

    def _is_foreign(self, stage: Stage) -> bool:
        """Whether anything but Workbench's own patterns has made it."""
        if stage.previous is None:
            return stage is not self.lowering.stages[0]
        has_own_patterns = any(not rewrite.rule.is_built_in for rewrite in stage.rewrites)
        return has_own_patterns and not is_gradient(stage)  # Rules are judged on their own.

    def _time(self, runner: Runner, report: StageReport) -> None:
        if report.verdict == "wrong":  # It may not even compile.
            if not runner.has_kernel and sum(1 for _ in runner.module.walk()) > MAX_WRONG_OPS:
                return
            report.outputs = runner.compiled(self.reference).outputs or []
            if not report.outputs:
                return
        kernel, arguments = runner.kernel(self.reference), self._fresh_inputs()
        report.seconds, report.spread = measure(lambda: kernel(*arguments), clock=kernel.clock)
        report.compile_seconds, report.source = kernel.compile_seconds, kernel.source
