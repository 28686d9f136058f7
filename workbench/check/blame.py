"""Finding the rewrite after which a program first gives wrong values."""

from __future__ import annotations

import bisect

from workbench.check.report import Counterexample, Culprit, StageReport
from workbench.check.verdicts import Judgement, Reference, run_for_outputs
from workbench.dialects.func import entry_function
from workbench.interpreter import Interpreter, pack_results
from workbench.ir import Array, Error, Module
from workbench.rewrite import Stage


def blame(
    stage: Stage, report: StageReport, reference: Reference
) -> tuple[Culprit, Counterexample]:
    """`stage` is the first whose kernel is wrong. The interpreter says whether its IR is, too."""

    def run(module: Module) -> tuple[Judgement, list[Array] | None]:
        try:
            module.verify()
            function = entry_function(module, reference.function.sym_name)
            outputs = run_for_outputs(Interpreter(reference.vscale), function, reference.inputs)
        except Error as problem:
            return Judgement("wrong", problem.cause), None
        return reference.judge(outputs), outputs

    culprit, outputs = Culprit(stage.name, None, report.detail), report.outputs or None
    if stage.rewrites and run(stage.module)[0].verdict == "wrong":
        first = bisect.bisect(
            stage.rewrites, False, key=lambda r: run(r.after)[0].verdict == "wrong"
        )
        judgement, after = run(stage.rewrites[first].after)
        culprit, outputs = Culprit(stage.name, stage.rewrites[first], judgement.detail), after
    actual = None if outputs is None else pack_results(outputs)
    return culprit, Counterexample(
        tuple(reference.inputs), pack_results(reference.expected), actual
    )
