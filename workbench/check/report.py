"""What `wb.check` finds."""

import html
from dataclasses import dataclass, field

from workbench.check.counterexample import Counterexample
from workbench.check.verdicts import Verdict
from workbench.ir import Array, counted
from workbench.measure.timing import Timing, duration
from workbench.rewrite import Rewrite
from workbench.rewrite.record import naming
from workbench.version import __version__

MARKS = {"identical": "=", "rounding": "≈", "wrong": "✗"}


def about_device(name: str) -> str:
    caveat = ", whose speed says nothing of a GPU's" * name.endswith("a software device")
    return f"Times are of the kernels alone, without transfers, on {name}{caveat}."


def _time_cells(seconds: float, spread: float) -> list[str]:
    return [duration(seconds), f"± {duration(spread / 2)}"]


@dataclass(eq=False)
class StageReport:
    """One stage, run on every trial. A stage that could not be run is wrong, and has no times."""

    name: str
    verdict: Verdict
    detail: str = ""
    seconds: float = float("nan")  # The median time of one call.
    spread: float = float("nan")  # The width of the middle half of the samples.
    compile_seconds: float = 0.0  # Finishing the lowering, and numba. Cached kernels take less.
    outputs: list[Array] = field(default_factory=list)
    source: str = ""  # The generated Python.
    ulps: int = 0  # The largest error, on the trial that `detail` speaks of.
    undecided: int = 0  # How many elements could be judged neither right nor wrong.
    doubt: str = ""  # Why not.
    trials: int = 0  # On how many sets of inputs it was run. A wrong stage stops at its fault.
    refusal: str = ""  # Why the GPU could not run it. It was then judged on the CPU, and not timed.

    @property
    def cells(self) -> list[str]:
        times = _time_cells(self.seconds, self.spread) if self.seconds > 0 else ["", ""]
        compiling = duration(self.compile_seconds) if self.compile_seconds else ""
        error = f", {counted(self.ulps, 'ULP')}" if self.ulps and self.verdict == "rounding" else ""
        verdict = f"{MARKS[self.verdict]} {self.verdict}{error}{self.caveat}"
        return [self.name, verdict, *times, compiling]

    @property
    def caveat(self) -> str:
        return f", {self.undecided:,} undecided" if self.undecided else ""

    def __repr__(self) -> str:
        return f"<stage {self.name}: {self.verdict}{self.caveat}>"


@dataclass(eq=False)
class Culprit:
    """Where the values first went wrong. With no `rewrite`, the stage as a whole is at fault."""

    stage: str
    rewrite: Rewrite | None
    detail: str
    in_kernel: bool = False  # Whether the stage's IR is right, and only its kernel is wrong.

    @property
    def pattern(self) -> str | None:
        return self.rewrite.pattern if self.rewrite else None

    def __repr__(self) -> str:
        if self.in_kernel:
            return f"the IR of {self.stage} is right, but not its compiled kernel: {self.detail}"
        if self.rewrite is None:
            return f"{self.stage} is another function: {self.detail}"
        where = naming(self.stage, self.rewrite.index, self.rewrite.pattern)
        line = f" on line {self.rewrite.location.line}" if self.rewrite.location.line else ""
        return f"{where} broke the {self.rewrite.op_name}{line}: {self.detail}"


@dataclass(eq=False)
class Report:
    stages: list[StageReport]
    numpy: Timing | None  # The time of the baseline. None if nothing was timed.
    culprit: Culprit | None = None
    counterexample: Counterexample | None = None
    assumed: str = ""  # What the inputs were taken to be, as in "finite".
    had_to_compile: bool = False  # Whether it was asked only to interpret, and could not.
    baseline: str = ""  # What was timed for `numpy`, as in "NumPy" or "the IR op by op".
    device: str = ""  # The GPU that the kernels ran on, if they did.

    @property
    def ok(self) -> bool:
        return all(stage.verdict != "wrong" for stage in self.stages)

    @property
    def trials(self) -> int:
        """How many sets of inputs were run. Each stage has its own count."""
        return max(stage.trials for stage in self.stages)

    def notes(self) -> list[str]:
        """What the verdicts rest on, and what they leave open."""
        counts = [
            stage.trials for stage in self.stages[1:] or self.stages if stage.verdict != "wrong"
        ]
        notes = []
        if counts:
            fewest = f"{min(counts)} to " * (min(counts) < max(counts))
            sets = f"{fewest}{counted(max(counts), 'set')} of inputs"
            assumed = f", assumed {self.assumed}" * bool(self.assumed)
            varies = "; fewer for a stage that is built in, or slow" * bool(fewest)
            notes.append(f"Tried on {sets}{assumed}{varies}.")
        notes = [" ".join([*notes, f"(Workbench {__version__})"])]
        if doubtful := next((stage for stage in self.stages if stage.undecided), None):
            elements = counted(doubtful.undecided, "element")
            notes.append(f"Undecided, for {elements} of {doubtful.name}: {doubtful.doubt}.")
        if self.device:
            notes.append(about_device(self.device))
        if refused := [stage for stage in self.stages if stage.refusal]:
            names = ", ".join(stage.name for stage in refused)
            notes.append(
                f"Judged on the CPU, and not timed: {names}. On the GPU, {refused[0].refusal}."
            )
        if self.had_to_compile:
            notes.append(
                "Kernels were compiled all the same, where interpreting would take too long."
            )
        return notes

    def table(self) -> list[list[str]]:
        """The heading, a row for each stage, and a row for the baseline."""
        if self.numpy is None:
            return [["stage", "verdict"], *(stage.cells[:2] for stage in self.stages)]
        heading = ["stage", "verdict", "median time", "spread", "compiling"]
        baseline = [self.baseline, "", *_time_cells(*self.numpy), ""]
        return [heading, *(stage.cells for stage in self.stages), baseline]

    def __repr__(self) -> str:
        """No times, so that it is the same in every run."""
        width = max(len(stage.name) for stage in self.stages)
        rows = [f"{stage.name:{width}}  {stage.verdict}{stage.caveat}" for stage in self.stages]
        rows += self.notes()
        return "\n".join(rows + [repr(x) for x in (self.culprit, self.counterexample) if x])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            sides = ["left", "left", "right", "right", "right"]
            pairs = zip(sides, map(html.escape, cells), strict=False)
            tagged = "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs)
            return f"<tr>{tagged}</tr>"

        heading, *rows = self.table()
        body = "\n".join(row(cells, "td") for cells in rows)
        notes = [*self.notes(), *[repr(self.culprit)] * bool(self.culprit)]
        blame = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        blame += self.counterexample._repr_html_() if self.counterexample else ""
        return f"<table><thead>{row(heading, 'th')}</thead><tbody>\n{body}</tbody></table>{blame}"
