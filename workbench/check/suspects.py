"""Finding the rewrites that changed a value, in one sweep over a stage's record.

Bisection assumes that what is wrong stays wrong, but a second wrong rewrite can undo the first.
Running the whole program after each rewrite would take quadratic time. So this keeps the value of
every op, and after a rewrite evaluates only the ops that it made or changed. That names suspects;
only a run of the whole program convicts one.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.check.distances import same_bits
from workbench.check.outcomes import MAX_STEPS
from workbench.check.rounding import float_limits, is_fractional
from workbench.check.running import BoundedInterpreter, TooSlow
from workbench.check.verdicts import Reference
from workbench.dialects.func import entry_function
from workbench.ir import Array, MemRefType, Operation, Value
from workbench.rewrite import Rewrite, Stage
from workbench.rewrite.edits import Erase, Insert, Replay

_ROUNDINGS = 16  # A change of fewer roundings than this, at the size of the value, is not suspect.


def suspects(stage: Stage, trial: Reference, count: int) -> Iterator[Rewrite]:
    """Of the first `count` rewrites, in order. What cannot be followed here is suspect."""
    assert stage.start is not None
    replay = Replay(stage.start)
    values: _Values | None = _Values(replay, trial)
    for rewrite in stage.rewrites[:count]:
        try:
            is_suspect = values is None or values.is_changed_by(rewrite)
        except Exception:  # The run of the whole program will say what it was.
            values, is_suspect = None, True
        if is_suspect:
            yield rewrite


class _Values(BoundedInterpreter):
    """The values of the ops that are directly in the entry function."""

    keeps_values = True

    def __init__(self, replay: Replay, trial: Reference) -> None:
        super().__init__(trial.vscale, MAX_STEPS + 20 * trial.steps, trial.max_trips)
        self.replay, self.trial = replay, trial
        self.body = entry_function(replay.module, trial.function.sym_name).body
        self.results: list[Array] | None = None

    def writable(self, op: Operation, value: Value) -> Array:
        return np.array(self._values[value])  # Every value may be needed again.

    def is_changed_by(self, rewrite: Rewrite) -> bool:
        with np.errstate(all="ignore"):
            if self.results is None:
                self.results = self.block(self.body, self.trial.inputs)
            changed: list[Operation | None] = []
            for edit in rewrite.edits:
                if isinstance(edit, Erase):
                    erased = self.replay.ops[edit.op]
                    if erased.parent is not self.body or erased.has_effects:
                        changed.append(erased.parent_op)
                edit.play(self.replay)
                if not isinstance(edit, Erase):
                    changed.append(
                        self.replay.ops[edit.op.id if isinstance(edit, Insert) else edit.op]
                    )
            outermost = dict.fromkeys(
                self._outermost(op) for op in changed if op and self._is_alive(op)
            )
            differences = [op is None or self._update(op) for op in outermost]  # Update them all.
            return any(differences)

    def _is_alive(self, op: Operation) -> bool:
        *_, root = op.ancestors()
        return root is self.replay.module

    def _outermost(self, op: Operation) -> Operation | None:
        return next((outer for outer in op.ancestors() if outer.parent is self.body), None)

    def _update(self, op: Operation) -> bool:
        """Evaluate `op` again, and say whether it gives something else than before."""
        for value in (*op.operands, *(v for region in op.regions for v in region.captures())):
            if isinstance(value.type, MemRefType):
                raise TooSlow  # What a buffer holds depends on all that has run.
            if value not in self._values and value.op is not None:
                self._update(value.op)
        operands = [self._values[value] for value in op.operands]
        if op.is_terminator:
            old, self.results = self.results or [], operands
            return not _are_close(op.operands, old, operands)
        before = [self._values.get(result) for result in op.results]
        new = self.execute(op, operands)
        self._values.update(zip(op.results, new, strict=True))
        return all(x is not None for x in before) and not _are_close(op.results, before, new)


def _are_close(values: Sequence[Value], olds: Sequence[Any], news: Sequence[Any]) -> bool:
    for value, old, new in zip(values, olds, news, strict=True):
        if old.shape != new.shape:
            return False
        if old.tobytes() == new.tobytes():
            continue
        is_close = same_bits(old, new)
        if is_fractional(value.type):
            is_close |= np.abs(old - new) < np.abs(old) * (
                _ROUNDINGS * float_limits(value.type).eps
            )
        if not is_close.all():
            return False
    return True
