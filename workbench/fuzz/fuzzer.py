"""`wb.fuzz`: check a pattern, a pass or a pipeline on programs that are made up for it."""

import contextlib
import html
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from workbench.check.assumptions import Assume, assumption_of
from workbench.check.checker import Checker
from workbench.check.counterexample import Counterexample
from workbench.check.report import Culprit, Report
from workbench.fuzz.programs import RECIPES, generate, hints_for
from workbench.fuzz.shrinking import smaller_programs
from workbench.ir import REGISTRY, Error, Module, counted, suggestion
from workbench.rewrite import Lowering, Pattern, Pipeline, lower, pipeline

ATTEMPTS = 12  # For each program that is asked for, so many may be made that nothing fires on.
PATIENCE = 400  # So many in a row, and the pattern is taken never to fire.
# A pattern for a lower level gets a program that has been lowered so far by one of these.
_ROUTES = (
    "default",
    "default",
    "plain",
    "inline, hlo-to-linalg-ext, hlo-to-linalg, tile-to-tile-op{sizes=2,2}, tile-to-in-parallel",
    "inline, hlo-to-linalg-ext, hlo-to-linalg, tile{sizes=2,4}, tile-to-in-parallel, vectorize",
)


@dataclass(eq=False)
class FuzzReport:
    """Fuzzing stops at the first program that goes wrong."""

    programs: int = 0  # How many were checked: those on which something fired.
    attempts: int = 0
    fired: Counter[str] = field(default_factory=Counter)  # Rewrites, for each pattern under test.
    declined: Counter[tuple[str, str]] = field(default_factory=Counter)  # By pattern and reason.
    program: Module | None = None  # The one that went wrong, made small.
    report: Report | None = None  # What `wb.check` says of it, or else...
    error: Error | None = None  # ...what `wb.lower` raised.
    required: Sequence[str] = ()  # The patterns that must fire: a student's own.
    assumed: str = ""  # What the inputs were taken to be, as in "finite".
    undecided: int = 0  # How many programs had elements that were judged neither right nor wrong.

    @property
    def culprit(self) -> Culprit | None:
        return self.report.culprit if self.report else None

    @property
    def counterexample(self) -> Counterexample | None:
        return self.report.counterexample if self.report else None

    @property
    def ok(self) -> bool:
        """A pattern that never fires has not been tested, and so does not pass."""
        has_fired = self.programs > 0 and all(self.fired[name] for name in self.required)
        return self.program is None and has_fired

    def _summary(self) -> list[str]:
        if self.program is not None:
            return [f"✗ Wrong: {self.error.cause if self.error else self.culprit}", "The program:"]
        lines = []
        if self.ok:
            assumed = f", with inputs assumed {self.assumed}" * bool(self.assumed)
            lines.append(f"✓ No fault found in {counted(self.programs, 'program')}{assumed}.")
            if self.undecided:
                lines.append(f"  In {self.undecided} of them, some elements are undecided.")
        if used := [f"{name} fired {counted(n, 'time')}" for name, n in self.fired.items() if n]:
            lines += [f"  {line}" for line in used]
        idle = [name for name, count in self.fired.items() if not count]
        for name in (name for name in idle if name in self.required):
            lines.append(f"✗ {name} never fired on {self.attempts} programs, so it is untested.")
            reasons = Counter({why: n for (by, why), n in self.declined.items() if by == name})
            lines += [
                f"  It declined {counted(n, 'time')}: {why}" for why, n in reasons.most_common(3)
            ]
            lines += ["  Pass a program that it matches to wb.check instead."]
        if others := [name for name in idle if name not in self.required]:
            lines.append(f"{' ' if self.programs else '✗'} Never fired: {', '.join(others)}")
        return lines

    def __repr__(self) -> str:
        frames = getattr(self.error, "frames", "")
        parts = [*self._summary(), self.program, frames, self.counterexample]
        return "\n".join(str(part) for part in parts if part)

    def _repr_html_(self) -> str | None:
        if self.program is None or self.counterexample is None:
            return None
        said = html.escape(self._summary()[0])
        program = self.program._repr_mimebundle_()["text/html"]
        return f"<p>{said}</p>{program}{self.counterexample._repr_html_()}"


class Fuzzer:
    def __init__(
        self,
        subject: Pipeline,
        count: int,
        seed: int,
        compiled: bool,
        ops: Sequence[str] = (),
        assume: Assume = None,
    ) -> None:
        if type(count) is not int or count < 1:
            raise Error(f"the number of programs must be a positive integer, not {count!r}")
        ops = [ops] if isinstance(ops, str) else ops
        self.passes, self.count, self.compiled = pipeline(subject), count, compiled
        self.rng, self.assume = random.Random(seed), assume
        rules = [rule for each in self.passes for rule in each.patterns]
        own = [rule for rule in rules if not rule.is_built_in]
        self.targets = own or rules
        self.names = dict.fromkeys(rule.name for rule in self.targets)
        self.report = FuzzReport(
            fired=Counter(dict.fromkeys(self.names, 0)),
            required=[r.name for r in own],
            assumed=assumption_of(assume).text,
        )
        self.hints = hints_for(own)
        for name in (name for name in ops if name not in RECIPES):
            raise Error(f"cannot generate `{name}`{suggestion(name, RECIPES)}")
        matched = [name for name in RECIPES if any(_is_root(rule, name) for rule in self.targets)]
        self.ops = list(ops) or matched
        roots = (x if isinstance(x, str) else x.name for rule in self.targets for x in rule.roots)
        self._routes = ("gpu",) if any(name.startswith("gpu.") for name in roots) else _ROUTES
        self._explores = not ops and (not own or not matched)
        self._fruitful: dict[str, list[str]] = {}  # For each pattern, the recipes that led to it.

    def run(self, on_progress: Callable[[int], None]) -> FuzzReport:
        report, count, idle = self.report, self.count, 0
        while report.programs < count and report.program is None:
            if idle >= PATIENCE or report.attempts >= PATIENCE + ATTEMPTS * count:
                break
            report.attempts, idle = report.attempts + 1, idle + 1
            scale = min(1.0, max(2 * report.programs / count, idle / 100))
            if self._attempt(self._next_op(), scale):
                report.programs, idle = report.programs + 1, 0
                on_progress(report.programs)
        return report

    def _next_op(self) -> str:
        """Each pattern that has fired gets an equal share, however rare its op is."""
        if self._explores and self._fruitful and self.rng.random() < 0.5:
            return self.rng.choice(self.rng.choice(list(self._fruitful.values())))
        if self._explores and (not self.ops or self.rng.random() < 0.4):
            return self._by_family(list(RECIPES))
        return self._by_family(self.ops)

    def _by_family(self, ops: Sequence[str]) -> str:
        """Pick a recipe first, then an op, so that the elementwise ops don't crowd out the rest."""
        families = list(dict.fromkeys(RECIPES[op] for op in ops))
        sizes = Counter(RECIPES[op] for op in ops)
        (family,) = self.rng.choices(families, [math.sqrt(sizes[each]) for each in families])
        return self.rng.choice([op for op in ops if RECIPES[op] is family])

    def _attempt(self, op: str, scale: float) -> bool:
        for program in self._levels(generate(self.rng, op, self.hints, scale)):
            outcome = self._lower(program)
            if isinstance(outcome, Lowering):
                fired = self._count(outcome)
                if not fired:
                    continue
                for name in fired:
                    self._fruitful.setdefault(name, []).append(op)
            try:
                verdict = self._judge(outcome)
            except _NoValidInputs:
                return False
            self.report.fired.update(fired if isinstance(outcome, Lowering) else ())
            if verdict is not None:
                self._keep_smallest(program, verdict)
            return True
        return False

    def _levels(self, program: Module) -> Iterator[Module]:
        """The program, and then those of its lowerings that have an op to match."""

        def has_match(module: Module) -> bool:
            return any(rule.matches(op) for op in module.walk() for rule in self.targets)

        if has_match(program) or len(self.passes) > 1:
            yield program
        if self._explores or not has_match(program) or self.rng.random() < 0.1:
            route = pipeline(self.rng.choice(self._routes))
            for each in route:
                stage = lower(program, each).stages[-1]
                program = stage.module
                if stage.rewrites and has_match(program):
                    yield program

    def _lower(self, program: Module) -> Lowering | Error:
        try:
            return lower(program, self.passes)
        except Error as problem:
            return problem
        except Exception as problem:  # Only a built-in pattern's gets here without a name.
            return Error(f"a built-in pattern raised {problem!r}")

    def _count(self, lowering: Lowering) -> list[str]:
        for refusal in (r for stage in lowering.stages for r in stage.declined):
            self.report.declined[refusal.pattern, refusal.reason] += refusal.pattern in self.names
        return [r.pattern for s in lowering.stages for r in s.rewrites if r.pattern in self.names]

    def _judge(self, outcome: Lowering | Error) -> Report | Error | None:
        """What went wrong, if anything did."""
        if isinstance(outcome, Error):
            return outcome
        checker = Checker(
            outcome,
            (),
            compiled=self.compiled,
            seed=self.report.attempts,
            quick=True,
            assume=self.assume,
        )
        try:
            if checker.breaks_a_promise:
                raise _NoValidInputs
        except Error:
            raise _NoValidInputs from None
        report = checker.report(checker.stage_reports())
        self.report.undecided += report.ok and any(stage.undecided for stage in report.stages)
        return None if report.ok else report

    def _keep_smallest(self, program: Module, verdict: Report | Error) -> None:
        for _ in range(20):
            for smaller in smaller_programs(program):
                with contextlib.suppress(_NoValidInputs):
                    found = self._judge(self._lower(smaller))
                    if found is not None and _blamed(found) == _blamed(verdict):
                        program, verdict = smaller, found
                        break
            else:
                break
        self.report.program = program
        if isinstance(verdict, Report):
            self.report.report = verdict
        else:
            self.report.error = verdict


class _NoValidInputs(Exception):
    """The generated program is at fault: its sizes contradict each other, or it sorts a NaN."""


def _blamed(verdict: Report | Error) -> object:
    return type(verdict), getattr(
        verdict.culprit if isinstance(verdict, Report) else verdict, "pattern", None
    )


def _is_root(rule: Pattern, name: str) -> bool:
    return any(
        r == name if isinstance(r, str) else issubclass(REGISTRY[name], r) for r in rule.roots
    )
