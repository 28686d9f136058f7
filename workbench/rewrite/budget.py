"""Stopping a pass that never settles, or that makes more than the machine can hold."""

from collections.abc import Collection, Iterable

from workbench import limits
from workbench.ir import Error, Operation
from workbench.rewrite.mistakes import Mistake
from workbench.rewrite.patterns import Pattern
from workbench.rewrite.record import Stage

_BYTES_PER_OP = 1500  # In a stage, with its values and its share of the record.
_REWRITES_BETWEEN_LOOKS = 4096  # At how much memory is left.


class Budget:
    """An op's *generation* is the length of the chain of rewrites that has led to it."""

    def __init__(self, stage: Stage, name: str) -> None:
        self._stage, self._name = stage, name
        self._rewrites = 0

    def begin_phase(self, ops: Collection[Operation]) -> None:
        self._generation = dict.fromkeys(ops, 0)
        self._old_ops = len(ops)
        self._check_memory()

    def spend(self, rule: Pattern, op: Operation, touched: Iterable[Operation]) -> None:
        """Count one rewrite of `op`."""
        age = self._generation[op] = self._generation.get(op, 0) + 1
        if age > limits.MAX_GENERATIONS:
            raise self._never_settles(rule, op)
        for each in touched:  # An old op that only got a new operand does not lengthen the chain.
            self._generation.setdefault(each, age)
        self._rewrites += 1
        if self._rewrites > limits.MAX_REWRITES:
            raise self._too_much(f"is past the limit of {limits.MAX_REWRITES:,} rewrites", op)
        if len(self._generation) - self._old_ops > limits.MAX_NEW_OPS:
            raise self._too_much(f"is past the limit of {limits.MAX_NEW_OPS:,} new ops", op)
        if self._rewrites % _REWRITES_BETWEEN_LOOKS == 0:
            self._check_memory()

    def _check_memory(self) -> None:
        """Stop unless there is room for the next stage, which starts as a copy of this one."""
        size = len(self._generation) * _BYTES_PER_OP
        if size >= limits.LARGE_BYTES and (shortage := limits.lack_of_memory(size)):
            raise self._too_much(shortage, self._stage.module)

    def _too_much(self, cause: str, op: Operation) -> Error:
        return limits.TooLarge(f"{self._name} {cause}; this program is too large", op.location)

    def _never_settles(self, rule: Pattern, op: Operation) -> Mistake:
        others = sorted({r.pattern for r in self._stage.rewrites[-20:]} - {rule.name})
        cause = f"{rule.name} matches what it makes; it needs a guard that declines that"
        if others:
            cause = f"{' and '.join([rule.name, *others])} undo each other"
        what = f"never settles: after {limits.MAX_GENERATIONS} rewrites in a row, it seems that "
        index = max(0, len(self._stage.rewrites) - 1)
        return Mistake(self._stage.name, index, rule.name, what + cause, op.location)
