"""`wb.check`: run, compare and time every stage, and find out who broke the first wrong one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.backend.threads import check_threads
from workbench.check.blame import Finding, blame, blame_rewrite, hidden_fault
from workbench.check.inputs import KINDS
from workbench.check.outcomes import Runner
from workbench.check.report import Report, StageReport
from workbench.check.timing import PlainNumPy, Timing, measure
from workbench.check.trials import FIRST_ROUND_BUDGET, Trials
from workbench.check.turns import ONE_AT_A_TIME, lazy
from workbench.check.verdicts import Reference
from workbench.dialects.func import entry_function
from workbench.interpreter import bind_arguments
from workbench.ir import Array, Module
from workbench.rewrite import Lowering, Stage, lower

# How many steps the interpreter spends on the trials of one stage, which is plenty for all of them
# until the stage is one of scalar loops. The later trials, which repeat the kinds, count tenfold.
BUDGET, FOREIGN_BUDGET = 6_000, 100_000
MAX_WRONG_OPS = 300  # The time of a larger stage that is wrong is not worth waiting for.


def check(
    program: Lowering | Module,
    *inputs: Any,
    entry: str | None = None,
    vscale: int | None = None,
    threads: int | None = None,
    compiled: bool = True,
) -> Report:
    """Run every stage as a kernel, judge its result against the input program's, and time it.

    A module is lowered by the `default` pipeline first. With no inputs, seeded ones are made up:
    random numbers, and edges such as NaN, ties and empty axes. `compiled=False` only interprets,
    which is much quicker for a small program, and gives no times.
    """
    checker = Checker(program, inputs, entry, vscale, threads, compiled)
    return checker.report(checker.stage_reports())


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
    ) -> None:
        """`quick` is for one program of many: no times, and each kind of input only once."""
        check_threads(threads)
        self.threads = threads
        self.lowering = program if isinstance(program, Lowering) else lower(program)
        self.function = entry_function(self.lowering.stages[0].module, entry)
        self.compiled, self.timed = compiled, compiled and not quick
        self._quick = quick
        fixing = [each for each in self.lowering.passes if each.name == "set-vscale"]
        if fixing and vscale is None and not inputs:  # From there on, no other value fits.
            vscale = fixing[0].settings.get("vscale", 1)
        self._made_up = None if inputs else Trials(self.function, vscale, self.timed, seed)
        if self._made_up:
            self.vscale = self._made_up.vscale
        else:
            arrays, self.vscale = bind_arguments(self.function, inputs, vscale)
            self._given = [np.array(x, order="C") for x in arrays]  # The user's stay untouched.
        self._failing: Reference | None = None  # The trial on which a stage first went wrong.
        self._hidden: Finding | None = None
        self._never_ends = False

    @lazy
    def reference(self) -> Reference:
        """The input program on the inputs that are timed and shown."""
        if self._made_up:
            return self._made_up.first
        return Reference(self.function, self._given, self.vscale)

    @property
    def inputs(self) -> Sequence[Array]:
        return self._made_up.first.inputs if self._made_up else self._given

    @property
    def breaks_a_promise(self) -> bool:
        """Whether no input was found on which the result of the input program is defined."""
        _ = self.reference
        return self._made_up is not None and not self._made_up.keeps_promises

    @lazy
    def trials(self) -> list[Reference]:
        """On a large program, only a student's patterns are worth the wait for every edge."""
        thorough = any(map(_is_foreign, self.lowering.stages))
        return [
            self.reference,
            *(self._made_up.others(thorough, self._quick) if self._made_up else ()),
        ]

    @lazy
    def numpy_time(self) -> Timing:
        arguments = self._fresh_inputs()
        with ONE_AT_A_TIME, np.errstate(all="ignore"):
            return measure(lambda: PlainNumPy(self.vscale).call(self.function, arguments))

    def stage_reports(self) -> list[StageReport]:
        done: list[StageReport] = []
        for _ in self.lowering.stages:
            done.append(self.next_report(done))
        return done

    def next_report(self, done: Sequence[StageReport]) -> StageReport:
        """A pass that changed nothing leaves the same program, which is not measured again."""
        stage = self.lowering.stages[len(done)]
        if done and not stage.rewrites:
            return replace(done[-1], name=stage.name, compile_seconds=0)
        if not done and not self.compiled:
            return StageReport(stage.name, "identical", outputs=self.reference.expected)
        return self._check(stage)

    def report(self, stages: list[StageReport]) -> Report:
        report = Report(stages, self.numpy_time if self.timed else None, trials=len(self.trials))
        count = next((n for n, stage in enumerate(stages, 1) if stage.verdict == "wrong"), 0)
        if self._hidden:
            report.culprit, report.counterexample = blame_rewrite(self._hidden, self.trials)
        elif count:
            found = blame(self.lowering.stages[:count], self._likeliest_first(), self.threads)
            report.culprit, report.counterexample = found
        return report

    def _fresh_inputs(self) -> list[Array]:
        return [array.copy() for array in self.inputs]

    def _likeliest_first(self) -> list[Reference]:
        return sorted(self.trials, key=lambda trial: trial is not self._failing)

    def _check(self, stage: Stage) -> StageReport:
        with ONE_AT_A_TIME:
            runner = Runner(stage.module, self.threads)
            if stage.start is None:  # What stops the input program is an error, and not a verdict.
                runner.kernel(self.reference)(*self._fresh_inputs())
            report = self._judge(stage, runner)
            if self.timed and not self._never_ends:
                self._time(runner, report)
            return report

    def _judge(self, stage: Stage, runner: Runner) -> StageReport:
        """The verdict is the worst of any trial."""
        # A student's loop may never end, and only the interpreter can tell, so it goes first.
        is_foreign = _is_foreign(stage)
        budget = FOREIGN_BUDGET if is_foreign else BUDGET // (4 if self._quick else 1)
        if self.compiled and not (is_foreign or self._failing):
            budget = 0
        report = StageReport(stage.name, "identical")
        spent = 0
        for number, trial in enumerate(self._likeliest_first()):
            # On a large program, the later trials are only for a student's stage.
            is_spare, spent = spent > FIRST_ROUND_BUDGET and number > 1, spent + trial.cost
            if (is_spare and not is_foreign) or (budget <= 0 and not self.compiled):
                break
            outcome = runner.interpreted(trial) if budget > 0 else None
            budget -= outcome.steps * (1 if number < 2 * len(KINDS) else 10) if outcome else 0
            if outcome is None or (self.compiled and not outcome.is_wrong and not is_spare):
                outcome = runner.compiled(trial)
            if trial is self.reference:
                is_same = outcome.judgement.verdict == "identical"  # Then one copy serves all.
                report.outputs = trial.expected if is_same else outcome.outputs or []
            judgement = outcome.judgement
            if outcome.is_wrong:
                self._failing, self._never_ends = self._failing or trial, outcome.never_ends
                on = f"on {trial.kind}, " if trial is not self.reference else ""
                if not on and self.breaks_a_promise:
                    on = "on inputs that break a promise of the input program's, as all did, "
                return replace(
                    report, verdict="wrong", detail=on + judgement.detail, ulps=judgement.ulps
                )
            if judgement.verdict == "rounding" and report.verdict == "identical":
                report = replace(
                    report, verdict="rounding", detail=judgement.detail, ulps=judgement.ulps
                )
        self._never_ends = False
        if is_foreign and self._failing is None:
            self._hidden = hidden_fault(stage, self.trials, len(stage.rewrites))
            if self._hidden:
                self._failing, number = self._hidden.trial, self._hidden.rewrite.index
                detail = f"rewrite {number} is wrong, although a later one hides that here"
                return replace(report, verdict="wrong", detail=detail)
        return report

    def _time(self, runner: Runner, report: StageReport) -> None:
        if report.verdict == "wrong":  # It may not even compile.
            if not runner.has_kernel and sum(1 for _ in runner.module.walk()) > MAX_WRONG_OPS:
                return
            report.outputs = runner.compiled(self.reference).outputs or []
            if not report.outputs:
                return
        kernel, arguments = runner.kernel(self.reference), self._fresh_inputs()
        report.seconds, report.spread = measure(lambda: kernel(*arguments))
        report.compile_seconds, report.source = kernel.compile_seconds, kernel.source


def _is_foreign(stage: Stage) -> bool:
    return any(not rewrite.rule.is_built_in for rewrite in stage.rewrites)
