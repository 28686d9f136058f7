"""`wb.tune`: find the quickest settings of `fast` for one program, by trying them."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.backend import compile
from workbench.check.checker import Checker
from workbench.check.outcomes import executed
from workbench.check.turns import ONE_AT_A_TIME
from workbench.ir import Error, Module
from workbench.measure.timing import duration, measure
from workbench.rewrite import Pass, Passes, lower, pipeline, run_unrecorded

GAIN = 0.95  # A setting must take less than this share of the best time. Less may be noise.


class Knob(NamedTuple):
    """A pass, and the options to try on it. None leaves the pass out."""

    pass_name: str
    settings: Sequence[str | None]


KNOBS = [
    Knob("tile-to-in-parallel", [None, "min-work=20000"]),
    Knob("tile-and-fuse", [None, "tile-bytes=4096", "tile-bytes=16384", "tile-bytes=262144"]),
    Knob("tile", [f"vector-bits={bits}" for bits in (128, 256, 512)]),
    Knob("tile", ["split-from=0", "split-from=20000"]),
    Knob("specialize", [None]),
    Knob(
        "lower-vector-multi-reduction",
        ["lowering-strategy=inner-parallel", "lowering-strategy=inner-reduction"],
    ),
]
TRIALS = 1 + sum(len(knob.settings) for knob in KNOBS)


@dataclass(frozen=True)
class Trial:
    change: str  # From the best pipeline until then.
    seconds: float  # Infinite if it was refused.
    kept: bool
    refusal: str = ""


class TunedPipeline(Passes):
    """A pipeline like any other, which also knows what was tried on the way to it."""

    trials: list[Trial]

    @property
    def seconds(self) -> float:
        return [trial.seconds for trial in self.trials if trial.kept][-1]

    @property
    def summary(self) -> str:
        start, *changes = (trial for trial in self.trials if trial.kept)
        if not changes:
            return f"Nothing that was tried beats `fast`, at {duration(start.seconds)}."
        how = ", ".join(trial.change for trial in changes)
        return f"{duration(self.seconds)}, against {duration(start.seconds)} for `fast`: {how}."

    def _repr_html_(self) -> str:
        """A bar for each trial."""
        longest = max(trial.seconds for trial in self.trials if not trial.refusal)
        rows = "\n".join(_row(trial, longest) for trial in self.trials)
        note = "Each time is the median of several calls, without compiling."
        return f"<p>{html.escape(self.summary)} {note}</p>\n<table>{rows}</table>"


def _row(trial: Trial, longest: float) -> str:
    colour = "var(--jp-brand-color1, #1976d2)" if trial.kept else "var(--jp-layout-color4, #999)"
    size = f"width:{16 * trial.seconds / longest:.1f}em;height:.8em"
    bar = f'<span style="display:inline-block;{size};background:{colour}"></span>'
    outcome = html.escape(trial.refusal) or f"{bar} {duration(trial.seconds)}"
    cells = html.escape(trial.change), outcome, "kept" * trial.kept
    return "<tr>" + "".join(f'<td style="text-align:left">{cell}</td>' for cell in cells) + "</tr>"


class Tuner:
    """Turns one knob at a time, and keeps each setting that helps."""

    def __init__(self, module: Module, inputs: Sequence[Any], entry: str | None) -> None:
        self.module, self.checker = module, Checker(lower(module, []), inputs, entry)
        self._seen: set[str] = set()

    def run(self, on_progress: Callable[[int], None]) -> TunedPipeline:
        best = pipeline("fast")
        fastest = self._seconds(best) or math.inf
        trials, done = [Trial("fast", fastest, kept=True)], 1
        for knob in KNOBS:
            start = best
            for setting in knob.settings:
                on_progress(done)
                done += 1
                passes, change = _turned(start, knob.pass_name, setting)
                try:
                    seconds = self._seconds(passes)
                except Error as problem:
                    trials.append(Trial(change, math.inf, False, problem.cause))
                    continue
                if seconds is not None:
                    trials.append(Trial(change, seconds, kept=seconds < GAIN * fastest))
                    best, fastest = (passes, seconds) if trials[-1].kept else (best, fastest)
        tuned = TunedPipeline(best)
        tuned.trials = trials
        return tuned

    def _seconds(self, passes: Sequence[Pass]) -> float | None:
        """The time of a right result. None if these passes give a program that was tried before."""
        final, checker = run_unrecorded(self.module, passes).module, self.checker
        if (text := str(final)) in self._seen:
            return None
        self._seen.add(text)
        with ONE_AT_A_TIME:
            kernel = compile(final, checker.function.sym_name, checker.vscale)
            judgement = executed(kernel, checker.reference).judgement
            if judgement.verdict == "wrong":
                raise Error(f"the result is wrong: {judgement.detail}")
            arguments = [x.copy() for x in checker.inputs]
            return measure(lambda: kernel(*arguments)).median


def _turned(passes: Passes, name: str, setting: str | None) -> tuple[Passes, str]:
    if setting is None:
        return passes.without(name), f"without {name}"
    option = setting.partition("=")[0]
    changed = (each.with_options(setting) if option in each.options else each for each in passes)
    return Passes(changed), f"{name}{{{setting}}}"
