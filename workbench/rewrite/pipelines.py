"""Pipelines: reading them from text, and running them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.ir import Error, Module, counted, suggestion
from workbench.ir.progress import progress_on
from workbench.ir.verifier import verify_changes
from workbench.limits import collector_paused
from workbench.rewrite.driver import Driver
from workbench.rewrite.mistakes import verify_stage
from workbench.rewrite.passes import PASSES, PIPELINES, Pass, repeatedly
from workbench.rewrite.patterns import Pattern
from workbench.rewrite.record import Stage

Step = str | Pass | Pattern
Pipeline = Step | Sequence["Pipeline"]
"""The name of a pipeline, passes with commas between, or a list of those and of patterns."""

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
    stages = [Stage("input", module.clone(keep_ids=True), doc="The program as it was given.")]
    draft = None
    with progress_on(module, "Lowering", len(passes)) as show:
        for each in passes:
            draft = draft or stages[-1].module.clone(keep_ids=True)
            stages.append(_run_pass(each, stages[-1].module, draft))
            draft = None if stages[-1].module is draft else draft  # An untouched copy serves again.
            show(len(stages) - 1)
    return Lowering(stages, passes)


def _run_pass(each: Pass, start: Module, draft: Module) -> Stage:
    stage = Stage(each.name, draft, str(each), each.doc, start)
    driver = Driver(stage)
    for phase in each.phases:
        driver.run(phase)
    if not (stage.rewrites or driver.changed):
        stage.module = start
    stage.declined = driver.refusals()
    verify_stage(stage, filter(driver.rewriter.holds, driver.changed))
    return stage


@collector_paused()
def run_unrecorded(module: Module, pipeline: Pipeline) -> Stage:
    """Run a pipeline on a valid module, for its outcome: one stage, with no record of rewrites."""
    stage = Stage("unrecorded", module.clone())
    driver = Driver(stage, recording=False)
    for each in passes_of(pipeline):
        for phase in each.phases:
            driver.run(phase)
        # A pass that rebuilds a function replaces its ops, and so would lose their refusals.
        replaced = [refusal for refusal in stage.declined if not driver.rewriter.holds(refusal.op)]
        stage.declined = driver.refusals() + replaced
    verify_changes(stage.module, filter(driver.rewriter.holds, driver.changed))
    return stage
