"""Pipelines: reading them from text, and running them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.ir import Error, Module, Operation, counted, suggestion
from workbench.ir.progress import progress_on
from workbench.ir.verifier import verify_changes
from workbench.limits import TooLarge, collector_paused
from workbench.rewrite.driver import Driver
from workbench.rewrite.mistakes import verify_stage, why_invalid
from workbench.rewrite.passes import PASSES, PIPELINES, Pass, repeatedly
from workbench.rewrite.patterns import Pattern
from workbench.rewrite.record import Refusal, Stage

Step = str | Pass | Pattern
Pipeline = Step | Sequence["Pipeline"]
"""The name of a pipeline, passes with commas between, or a list of those and of patterns."""

_INPUT = "The program as it was given."
_STEP = re.compile(r"\s*(?:--)?([\w-]+)\s*(?:\{([^{}]*)\})?\s*(?:,|$)")
_ANCHOR = re.compile(r"(?:builtin\.module|func\.func)\(|\)")  # As `mlir-opt` nests pipelines.


@dataclass(eq=False)
class Lowering:
    """A program at every stage of a pipeline. `stages[0]` is the input."""

    stages: list[Stage]
    passes: list[Pass]

    @property
    def final(self) -> Module:
        return self.stages[-1].module

    def stage(self, name: str) -> Stage:
        """The first stage with this name."""
        names = [stage.name for stage in self.stages]
        if name not in names:
            hint = suggestion(name, names) or f"; there are {', '.join(names)}"
            raise Error(f"there is no stage `{name}`{hint}")
        return self.stages[names.index(name)]

    def __repr__(self) -> str:
        width = max(len(stage.name) for stage in self.stages)
        counts = ["", *(counted(len(stage.rewrites), "rewrite") for stage in self.stages[1:])]
        rows = (f"{i:2}  {stage.name:{width}}  {counts[i]}" for i, stage in enumerate(self.stages))
        return "\n".join(row.rstrip() for row in rows)


def passes_of(pipeline: Pipeline) -> list[Pass]:
    if isinstance(pipeline, Pass):
        return [pipeline]
    if isinstance(pipeline, Pattern):
        return [Pass(pipeline.name, lambda: [repeatedly(pipeline)], pipeline.doc)]
    if isinstance(pipeline, str):
        return _read_pipeline(_ANCHOR.sub("", pipeline).strip())
    if isinstance(pipeline, list | tuple):
        return [each for step in pipeline for each in passes_of(step)]
    hint = '; put @wb.pattern("the.op") above the function' if callable(pipeline) else ""
    raise Error(f"a pipeline holds pass names and patterns, not {pipeline!r}{hint}")


def _read_pipeline(text: str) -> list[Pass]:
    passes, position = [], 0
    while position < len(text):
        step = _STEP.match(text, position)
        if not step:
            raise Error(
                f"expected `name` or `name{{key=value}}` in the pipeline, at `{text[position:]}`"
            )
        name, options, position = step[1], step[2], step.end()
        if name in PIPELINES and options is None:
            passes += passes_of(PIPELINES[name])
        elif name in PASSES:
            passes.append(PASSES[name].with_options(options or ""))
        elif name in PIPELINES:
            raise Error(f"`{name}` is a pipeline, and only a pass takes options")
        else:
            hint = suggestion(name, [*PASSES, *PIPELINES]) or "; see `workbench opt --list-passes`"
            raise Error(f"there is no pass or pipeline `{name}`{hint}")
    return passes


@collector_paused()
def lower(module: Module, pipeline: Pipeline = "default") -> Lowering:
    """Run a pipeline, and keep every stage and every rewrite. `module` is left as it was."""
    if not isinstance(module, Module):
        raise Error(f"expected a module, such as wb.parse gives, but got {type(module).__name__}")
    passes = passes_of(pipeline)
    module.verify()
    draft = _Draft(module)
    with progress_on(module, "Lowering", len(passes)) as show:
        for done, each in enumerate(passes, 1):
            draft.run(each)
            show(done)
    return Lowering(draft.finish(), passes)


class _Draft:
    """The one copy of the program that the passes change, each in its turn.

    A student's pass is verified when it ends. A row of built-in passes is verified once, after the
    last of them, and stage by stage only if something has gone wrong.
    """

    def __init__(self, module: Module) -> None:
        self.stages = [Stage("input", module.clone(keep_ids=True), doc=_INPUT)]
        self.module = module.clone(keep_ids=True)
        self._clean: set[Operation] = set()
        self._unverified: list[Stage] = []

    def run(self, each: Pass) -> None:
        is_built_in = all(rule.is_built_in for rule in each.patterns)
        if not is_built_in:
            self.verify()
        stage = Stage(each.name, self.module, str(each), each.doc, self.stages[-1])
        driver = Driver(stage, clean=self._clean)
        try:
            for phase in each.phases:
                driver.run(phase)
        except TooLarge:
            raise
        except Exception:
            self._find_invalid_stage()
            raise
        stage.declined = driver.refusals()
        self.stages.append(stage)
        if not is_built_in:
            verify_stage(stage)
            self.module = self.module.clone(keep_ids=True)  # The student may still hold its ops.
        elif stage.rewrites:
            self._unverified.append(stage)
        if is_built_in or not stage.rewrites:
            stage.kept = None

    def verify(self) -> None:
        if self._unverified and why_invalid(self.module):
            self._find_invalid_stage()
        self._unverified = []

    def _find_invalid_stage(self) -> None:
        for stage in self._unverified:
            verify_stage(stage)

    def finish(self) -> list[Stage]:
        self.verify()
        last_to_change = next((s for s in reversed(self.stages) if s.rewrites), self.stages[0])
        last_to_change.kept = last_to_change.kept or self.module
        return self.stages


@collector_paused()
def run_unrecorded(module: Module, pipeline: Pipeline) -> Stage:
    """Run a pipeline on a valid module, for its outcome: one stage, with no record of rewrites."""
    stage = Stage("unrecorded", module.clone(keep_ids=True))
    driver = Driver(stage, recording=False)
    # They are gathered after each pass, since one that rebuilds a function replaces all its ops.
    refusals: dict[tuple[str, int], Refusal] = {}
    for each in passes_of(pipeline):
        for phase in each.phases:
            driver.run(phase)
        refusals |= {(refusal.pattern, refusal.op_id): refusal for refusal in driver.refusals()}
    stage.declined = list(reversed(refusals.values()))
    if driver.changed:
        verify_changes(stage.module, filter(driver.rewriter.holds, driver.changed))
    return stage
