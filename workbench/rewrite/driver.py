"""The greedy driver: apply patterns until none applies.

It keeps a worklist of ops, in the order of the text. After a rewrite it looks again only at the ops
that the rewrite touched, so the work grows with the number of rewrites, not with their product
with the size of the program. As in MLIR, it also folds ops and erases dead ones as it goes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir import Operation, Value
from workbench.ir.operation import new_id
from workbench.rewrite.budget import Budget
from workbench.rewrite.mistakes import Watch, watch_over
from workbench.rewrite.patterns import Pattern, pattern
from workbench.rewrite.record import Refusal, Stage
from workbench.rewrite.rewriter import Rewriter


@dataclass(frozen=True)
class Phase:
    patterns: Sequence[Pattern]
    revisits: bool = True  # Whether the patterns also get the ops that they made themselves.
    bottom_up: bool = False  # Whether ops are offered last first, so users before what they use.
    swaps: Sequence[tuple[str, Pattern | None]] = ()  # A pattern's name, and its stand-in.

    def swapped(self, rules: Sequence[Pattern]) -> list[Pattern]:
        for name, new in self.swaps:
            kept = (rule for rule in rules if new or rule.name != name)
            rules = [new.in_place_of(r) if new and r.name == name else r for r in kept]
        return list(rules)


def is_dead(op: Operation) -> bool:
    for result in op.results:
        if result.uses:
            return False
    return bool(op.results) and not op.has_effects


@pattern(Operation)
def erase_dead_op(op: Operation, rewriter: Rewriter) -> None:
    """Erase an op whose results nothing uses."""
    if is_dead(op):
        rewriter.erase(op)


@pattern(Operation)
def fold(op: Operation, rewriter: Rewriter) -> None:
    """Replace an op by something simpler that has the same value, such as a cast by its source."""
    simpler = op.fold(rewriter)
    if isinstance(simpler, np.ndarray):
        simpler = rewriter.constant(simpler, op.type)
    if isinstance(simpler, Value):
        rewriter.replace(op, simpler)


def _clean_ups(op: Operation, phase: Phase) -> list[Pattern]:
    """The driver's own patterns for this op. Most ops get none, which saves starting a rewrite."""
    rules = [erase_dead_op] if is_dead(op) else [] if type(op).fold is Operation.fold else [fold]
    return [rule for rule in phase.swapped(rules) if rule.matches(op)] if phase.swaps else rules


class Driver:
    """Runs phases on the module of a stage, and fills in the stage's record."""

    def __init__(
        self, stage: Stage, recording: bool = True, clean: set[Operation] | None = None
    ) -> None:
        """`clean` has the ops that are known to be neither dead nor foldable. It is kept true."""
        self.stage = stage
        self._clean = set() if clean is None else clean
        self.rewriter = Rewriter(stage.module, recording)
        self._budget = Budget(stage, stage.name if recording else "lowering")
        self.changed: dict[Operation, None] = {}  # The ops that are new, or have been edited.
        self._settled: list[Operation] = []  # All the ops, if the last phase found nothing to do.
        self._refusals: dict[tuple[str, Operation], tuple[str, bool]] = {}
        self._first_new_id = new_id()

    def run(self, phase: Phase) -> None:
        rewriter, rules = self.rewriter, phase.swapped(phase.patterns)
        ops = self._settled or list(self.stage.module.walk())
        one_of_each = {op.name: op for op in ops}.values()
        patterns_for = {op.name: [r for r in rules if r.matches(op)] for op in one_of_each}
        if self._settled and not phase.swaps and not any(patterns_for.values()):
            return  # No pattern names an op that is here, and there is nothing left to clean up.
        self._settled = [] if phase.swaps else ops
        self._clean.intersection_update([] if phase.swaps else ops)
        watch = watch_over([*rules, *phase.swapped([fold])], self.stage, rewriter)
        self._budget.begin_phase(ops)
        stacked: Any = list if phase.bottom_up else reversed
        worklist = dict.fromkeys(stacked(ops))  # A stack that holds no op twice.
        untouched = set(ops)
        with rewriter:
            while worklist:
                op, _ = worklist.popitem()
                if op.name not in patterns_for:
                    patterns_for[op.name] = [rule for rule in rules if rule.matches(op)]
                own = patterns_for[op.name] if phase.revisits or op in untouched else []
                clean_ups = [] if op in self._clean else _clean_ups(op, phase)
                if not (phase.swaps or op.regions):  # What is nested may change unnoticed.
                    self._clean.add(op)
                if not (own or clean_ups) or not rewriter.holds(op):
                    continue  # Nothing to try, or an earlier rewrite has erased the op.
                applied = next((r for r in (*clean_ups, *own) if self._apply(r, op, watch)), None)
                if applied is not None:
                    if applied in own:
                        untouched.discard(op)
                    worklist.update(dict.fromkeys(stacked(rewriter.touched)))
                    self._budget.spend(applied, op, rewriter.touched)
        watch.finish()

    def _apply(self, rule: Pattern, op: Operation, watch: Watch) -> bool:
        """Offer `op` to one pattern, and write down the outcome. Return whether it rewrote."""
        rewriter = self.rewriter
        rewriter.begin(op)
        watch.call(rule, op)
        if rewriter.changed:
            self._sweep()
            watch.after_sweep()
            self._settled = []
            self.changed.update(dict.fromkeys(rewriter.touched))
            users = (use.op for each in rewriter.touched for x in each.results for use in x.uses)
            self._clean.difference_update([op], rewriter.touched, users)
        if rewriter.reason is not None:
            self._refusals[rule.name, op] = rewriter.reason, rewriter.has_skipped
        if rewriter.reason is not None or not rewriter.changed:
            return False
        self._refusals.pop((rule.name, op), None)
        if rewriter.recording:
            self.stage.record(rule, op, rewriter.edits, rewriter.origins)
        watch.verify()
        return True

    def refusals(self) -> list[Refusal]:
        """The refusals about ops that a reader can see: those of this stage or the one before."""
        lasting = []
        for (name, op), said in self._refusals.items():
            earlier = self.stage.previous if op.id < self._first_new_id else None
            if shown_in := self.stage if self.rewriter.holds(op) else earlier:
                lasting.append(Refusal(name, shown_in, op.name, op.id, op.location, *said))
        return sorted(lasting, key=lambda refusal: refusal.is_skip)

    def _sweep(self) -> None:
        """Erase what a rewrite left unused, as part of it, so that one step shows one idea."""
        rewriter = self.rewriter
        rewriter.released += [op.results[0] for op in rewriter.touched if op.results]
        while rewriter.released:
            op = rewriter.released.pop().op
            if op is not None and is_dead(op) and rewriter.holds(op):
                rewriter.erase(op)
