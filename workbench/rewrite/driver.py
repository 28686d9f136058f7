"""The greedy driver: apply patterns until none applies.

It keeps a worklist of ops, in the order of the text. After a rewrite it looks again only at the ops
that the rewrite touched, so the work grows with the number of rewrites, not with their product
with the size of the program. As in MLIR, it also folds ops and erases dead ones as it goes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench import limits
from workbench.ir import Error, Operation, Value
from workbench.ir.errors import give_place
from workbench.rewrite.mistakes import Mistake, Supervisor
from workbench.rewrite.patterns import Pattern, pattern
from workbench.rewrite.record import Refusal, Rewrite, Stage
from workbench.rewrite.rewriter import Rewriter

_BYTES_PER_OP = 1500  # In a stage, with its values and its share of the record.
_REWRITES_BETWEEN_LOOKS = 4096  # At how much memory is left.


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
    return bool(op.results) and not any(result.uses for result in op.results) and not op.has_effects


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


def _clean_ups(op: Operation) -> list[Pattern]:
    """Most ops are alive and have no fold. Starting a rewrite for each would be wasted time."""
    if is_dead(op):
        return [erase_dead_op]
    return [] if type(op).fold is Operation.fold else [fold]


class Driver:
    """Runs phases on the module of a stage, and fills in the stage's record."""

    def __init__(self, stage: Stage, recording: bool = True) -> None:
        self.stage = stage
        self.rewriter = Rewriter(stage.module, recording)
        self._supervisor: Supervisor | None = None
        self._refusals: dict[tuple[str, Operation], Refusal] = {}
        self._rewrites = 0

    def run(self, phase: Phase) -> None:
        rules = phase.swapped(phase.patterns)
        is_foreign = not all(rule.is_built_in for rule in (*rules, *phase.swapped([fold])))
        watches = is_foreign and self.rewriter.recording
        self._supervisor = Supervisor(self.stage, self.rewriter) if watches else None
        generation = dict.fromkeys(self.stage.module.walk(), 0)
        original, size = set(generation), len(generation)
        self._check_memory(size)
        stacked: Any = list if phase.bottom_up else reversed
        worklist = dict.fromkeys(stacked(generation))  # A stack that holds no op twice.
        patterns_for: dict[str, list[Pattern]] = {}
        while worklist:
            op, _ = worklist.popitem()
            if not self.rewriter.holds(op):
                continue
            if op.name not in patterns_for:
                patterns_for[op.name] = [rule for rule in rules if rule.matches(op)]
            own = patterns_for[op.name] if phase.revisits or op in original else []
            clean_ups = [rule for rule in phase.swapped(_clean_ups(op)) if rule.matches(op)]
            applied = next((r for r in (*clean_ups, *own) if self._apply(r, op)), None)
            if applied is None:
                continue
            if applied in own:
                original.discard(op)
            age = generation[op] = generation.get(op, 0) + 1
            if age > limits.MAX_GENERATIONS:
                raise self._never_settles(applied, op)
            for touched in stacked(self.rewriter.touched):
                if touched not in worklist:
                    # An old op that only got a new operand does not lengthen the chain.
                    generation.setdefault(touched, age)
                    worklist[touched] = None
            self._count_rewrite(op, size, len(generation) - size)
        if self._supervisor:
            self._supervisor.finish()
        self.stage.declined = self._lasting_refusals()

    def _count_rewrite(self, op: Operation, old_ops: int, new_ops: int) -> None:
        self._rewrites += 1
        if self._rewrites > limits.MAX_REWRITES:
            raise self._too_much(f"is past the limit of {limits.MAX_REWRITES:,} rewrites", op)
        if new_ops > limits.MAX_NEW_OPS:
            raise self._too_much(f"is past the limit of {limits.MAX_NEW_OPS:,} new ops", op)
        if self._rewrites % _REWRITES_BETWEEN_LOOKS == 0:
            self._check_memory(old_ops + new_ops)

    def _check_memory(self, ops: int) -> None:
        """There must be room for the next stage, which starts as a copy of this one."""
        size = ops * _BYTES_PER_OP
        if size >= limits.LARGE_BYTES and (shortage := limits.lack_of_memory(size)):
            raise self._too_much(shortage, self.stage.module)

    def _too_much(self, cause: str, op: Operation) -> Error:
        name = self.stage.name if self.rewriter.recording else "lowering"
        return limits.TooLarge(f"{name} {cause}; this program is too large", op.location)

    def _lasting_refusals(self) -> list[Refusal]:
        """Those about ops of this stage or of the one before, and not about ops in between."""
        start = self.stage.start
        earlier = {op.id: op for op in start.walk()} if start and self._refusals else {}
        return [
            refusal
            if self.rewriter.holds(refusal.op)
            else replace(refusal, op=earlier[refusal.op.id])
            for refusal in self._refusals.values()
            if self.rewriter.holds(refusal.op) or refusal.op.id in earlier
        ]

    def _apply(self, rule: Pattern, op: Operation) -> bool:
        rewriter = self.rewriter
        rewriter.begin(op)
        supervisor = self._supervisor
        if supervisor:
            supervisor.call(rule, op)
        else:
            try:
                rule(op, rewriter)
            except limits.BEYOND_THE_MACHINE as problem:
                raise limits.too_large(problem, op.name, op.location) from None
            except Error as problem:
                give_place(problem, op.location)
                raise
        if rewriter.reason is not None:
            if rewriter.changed:
                raise op.error(f"was declined by {rule.name} after that had changed the program")
            self._refusals[rule.name, op] = Refusal(rule.name, op, rewriter.reason)
        if not rewriter.changed:
            return False
        has_only_inserted = rewriter.has_only_inserted
        self._sweep()
        if supervisor:
            supervisor.catch_up()
            if has_only_inserted and not any(map(rewriter.holds, rewriter.touched)):
                reason = "it made new ops, but did not call rewriter.replace to put them to use"
                self._refusals[rule.name, op] = Refusal(rule.name, op, reason)
                return False
        self._refusals.pop((rule.name, op), None)
        if rewriter.recording:
            rewrites = self.stage.rewrites
            rewrites.append(
                Rewrite(
                    self.stage,
                    len(rewrites),
                    rule,
                    op.name,
                    op.id,
                    op.location,
                    rewriter.edits,
                    rewriter.origins,
                )
            )
        if supervisor:
            supervisor.verify()
        return True

    def _sweep(self) -> None:
        """What a rewrite left unused goes with it, so that one step shows one idea."""
        rewriter = self.rewriter
        rewriter.released += [op.results[0] for op in rewriter.touched if op.results]
        while rewriter.released:
            op = rewriter.released.pop().op
            if op is not None and is_dead(op) and rewriter.holds(op):
                rewriter.erase(op)

    def _never_settles(self, rule: Pattern, op: Operation) -> Mistake:
        others = sorted({r.pattern for r in self.stage.rewrites[-20:]} - {rule.name})
        cause = f"{rule.name} matches what it makes; it needs a guard that declines that"
        if others:
            cause = f"{' and '.join([rule.name, *others])} undo each other"
        what = f"never settles: after {limits.MAX_GENERATIONS} rewrites in a row, it seems that "
        index = max(0, len(self.stage.rewrites) - 1)
        return Mistake(self.stage.name, index, rule.name, what + cause, op.location)
