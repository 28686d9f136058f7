"""The answers to questions about a whole lowering: its stages, their history and their cost.

Moment n is the program after the first n rewrites, counted over all the stages.
"""

import bisect
import itertools
import re
from typing import Any

from workbench.backend import Kernel, compile
from workbench.backend.cpu.host import Site
from workbench.check import Checker, StageReport
from workbench.check.outcomes import executed
from workbench.check.report import about_device
from workbench.check.turns import ONE_AT_A_TIME
from workbench.dialects.func import entry_function
from workbench.ir import Array, Error, Module
from workbench.models.profiling import Call, profile
from workbench.rewrite import Pattern
from workbench.views import provenance, sources
from workbench.views.background import BackgroundCheck
from workbench.views.counterexample import counterexample_html
from workbench.views.viewer import Viewer
from workbench.views.watching import Patience

LANGUAGES = {
    "cpu": {"Python": "source", "LLVM IR": "llvm", "Assembly": "asm"},
    "gpu": {"WGSL": "source", "Python": "host_source"},
}
"""For each target: the attribute of a kernel that has its code in each language."""

# numba's own names for a kernel and its companions take several lines each.
_MANGLED = re.compile(r"_ZN(08NumbaEnv)?\w*calling6kernel\w+")


class Session(Viewer):
    questions = (*Viewer.questions, "history", "source", "profile", "code", "measure")

    def __init__(self, checker: Checker) -> None:
        self.lowering = checker.lowering
        self.ends = list(itertools.accumulate(len(s.rewrites) for s in self.lowering.stages))
        self.measuring = BackgroundCheck(checker)
        super().__init__(checker)

    def stage_at(self, moment: int) -> int:
        """The number of the stage whose pass led to this moment."""
        return bisect.bisect_left(self.ends, moment)

    def module_at(self, moment: int) -> Module:
        number = self.stage_at(moment)
        stage = self.lowering.stages[number]
        return stage.module_after(len(stage.rewrites) - (self.ends[number] - moment))

    def outline(self) -> dict[str, Any]:
        patterns: dict[Pattern, int] = {}
        stages = [
            {
                "name": stage.name,
                "spelling": stage.spelling,
                "doc": stage.doc,
                "start": end - len(stage.rewrites),
                "end": end,
                "rewrites": [
                    [patterns.setdefault(r.rule, len(patterns)), r.op_name, r.op_id]
                    for r in stage.rewrites
                ],
            }
            for stage, end in zip(self.lowering.stages, self.ends, strict=True)
        ]
        for earlier, stage in zip(stages[: self.checker.start], self.lowering.stages, strict=False):
            function = entry_function(stage.module, self.checker.function.sym_name)
            earlier["ownResults"] = list(map(str, function.function_type.results))
        rules = [{"name": rule.name, "doc": rule.doc} for rule in patterns]
        found = {
            "stages": stages,
            "patterns": rules,
            "languages": [*LANGUAGES[self.checker.target]],
        }
        device = self.checker.device
        return super().outline() | found | ({"device": about_device(device)} if device else {})

    def progress(self) -> dict[str, Any]:
        """What has been measured so far."""
        report = self.measuring.report
        stages = report.stages if report else list(self.measuring.done)
        previews = list(self.measuring.previews.items())
        found = {
            "stages": [self._measured(stage) for stage in stages],
            "previews": {
                n: self._measured(each) for n, each in previews if each and n >= len(stages)
            },
            "over": self.measuring.is_over,
            "held": self.measuring.is_held,
            "problem": self.measuring.problem,
            "numpy": None,
        }
        if report and report.numpy:
            found["numpy"] = report.numpy._asdict() | {"name": report.baseline}
        if report and (culprit := report.culprit):
            example = report.counterexample
            found["culprit"] = {
                "stage": self.lowering.stages.index(culprit.rewrite.stage)
                if culprit.rewrite
                else [stage.verdict for stage in stages].index("wrong"),
                "rewrite": culprit.rewrite and culprit.rewrite.index,
                "detail": culprit.detail,
                "counterexample": counterexample_html(example) if example else "",
            }
        return found

    def _measured(self, stage: StageReport) -> dict[str, Any]:
        found: dict[str, Any] = {"verdict": stage.verdict, "detail": stage.detail}
        found |= {"trials": stage.trials, "undecided": stage.undecided, "doubt": stage.doubt}
        found |= {"refusal": stage.refusal} if stage.refusal else {}
        if stage.seconds > 0:
            moved = sum(array.nbytes for array in (*self.checker.inputs, *stage.outputs))
            found |= {"median": stage.seconds, "spread": stage.spread, "bytes": moved}
        return found

    def _report_for(self, moment: int) -> StageReport | None:
        """That of the stage which this moment is part of, once it has been measured."""
        number, done = self.stage_at(moment), self.measuring.done
        return done[number] if number < len(done) else self.measuring.previews.get(number)

    def compiled_outputs(self, moment: int, patience: Patience) -> list[Array]:
        report = self._report_for(moment)
        if report and moment in self.ends:
            return report.outputs
        if not report or report.refusal or report.verdict == "wrong":  # Its kernel might never end.
            return []
        with ONE_AT_A_TIME:
            patience()
            return executed(self._kernel(moment), self.checker.reference).outputs or []

    def _kernel(self, moment: int) -> Kernel:
        checker = self.checker
        settings = checker.function.sym_name, checker.vscale, checker.threads, checker.target
        return compile(self.module_at(moment), *settings)

    # The questions.

    def measure(self, patience: Patience) -> None:
        self.measuring.release()

    def history(self, patience: Patience) -> dict[str, Any]:
        return provenance.history(self.lowering)

    def source(self, patience: Patience, stage: int, pattern: str | None) -> dict[str, Any]:
        """Of a stage's pass, or of one of its patterns."""
        step = self.lowering.passes[stage - 1]
        if pattern is None:
            return sources.of_pass(step)
        rules = [*(r.rule for r in self.lowering.stages[stage].rewrites), *step.patterns]
        return sources.of_function(next(r for r in rules if r.name == pattern).function)

    def profile(self, patience: Patience, moment: int) -> dict[str, Any]:
        report = self._report_for(moment)
        # A student's kernel that has not been tried may never end.
        if not (report.seconds > 0 if report else self._is_trusted(moment)):
            raise Error("this stage has not been timed")
        with ONE_AT_A_TIME:
            patience()
            found = profile(self._kernel(moment), self.checker.inputs)
        ops = [op for op in self.module_at(moment).walk() if not op.is_constant]
        ids, by_place = {op.id for op in ops}, {op.location: op.id for op in ops}

        def op_of(site: Site | Call) -> int | None:
            """Compiling has lowered an earlier stage further, but has kept its ops' places."""
            return site.op_id if site.op_id in ids else by_place.get(site.location)

        calls = [
            {
                "kernel": call.kernel,
                "layer": call.location.layer,
                "op": op_of(call),
                "times": call.times,
                "seconds": call.seconds,
            }
            for call in found.calls
        ]
        memory = {"buffers": len(found.buffers), "allocated": sum(found.buffers)}
        links = {band: op_of(site) for band, site in enumerate(found.memory.writers) if site}
        live = {"plot": found.memory.drawn(links)}
        return {"calls": calls, "host": found.host} | memory | live

    def _is_trusted(self, moment: int) -> bool:
        stages = self.lowering.stages[: self.stage_at(moment) + 1]
        return all(rewrite.rule.is_built_in for stage in stages for rewrite in stage.rewrites)

    def code(self, patience: Patience, moment: int, language: str) -> str:
        if language not in (languages := LANGUAGES[self.checker.target]):
            raise Error(f"the code comes as {', '.join(languages)}, but not as {language}")
        with ONE_AT_A_TIME:
            patience()
            text = getattr(self._kernel(moment), languages[language])
        return _MANGLED.sub(lambda name: "environment" if name[1] else "kernel", text)
