"""What a pass did: its rewrites, its refusals, and the module that it left.

Most modules are made only when they are asked for, by playing the recorded edits on a copy of an
earlier one. A stage then keeps its module; that of a single rewrite is made anew each time.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

from workbench.ir import Error, Location, Module, Operation, counted
from workbench.limits import collector_paused
from workbench.rewrite.edits import Edit, Erase, Insert, Replay
from workbench.rewrite.patterns import Pattern


def naming(stage: str, index: int, pattern: str) -> str:
    """The subject of a sentence about one rewrite. A lone pattern is a stage of the same name."""
    return f"rewrite {index}{f' of {stage}' * (stage != pattern)}, by {pattern},"


@dataclass(eq=False)
class Stage:
    """The program after one pass. It is never changed once the pass has ended."""

    name: str
    kept: Module | None  # None until `module` is asked for.
    spelling: str = ""  # The pass with its options, as a pipeline names it.
    doc: str = ""
    previous: Stage | None = None
    rewrites: list[Rewrite] = field(default_factory=list)
    declined: list[Refusal] = field(default_factory=list)

    @property
    def module(self) -> Module:
        """A pass that changed nothing shares that of the stage before."""
        if self.kept is None:
            assert self.previous is not None
            made = self._replayed(len(self.rewrites)) if self.rewrites else self.previous.module
            self.kept = self.kept or made  # Another thread may have been quicker.
        return self.kept

    @property
    def start(self) -> Module | None:
        """What the pass was given."""
        return self.previous.module if self.previous else None

    @cached_property
    def ops(self) -> dict[int, Operation]:
        return {op.id: op for op in self.module.walk()}

    def record(
        self, rule: Pattern, op: Operation, edits: list[Edit], origins: dict[int, int]
    ) -> None:
        index = len(self.rewrites)
        self.rewrites.append(
            Rewrite(self, index, rule, op.name, op.id, op.location, edits, origins)
        )

    def module_after(self, count: int) -> Module:
        """The program after the first `count` rewrites."""
        if self.previous is None or count == len(self.rewrites):
            return self.module
        return self._replayed(count) if count else self.previous.module

    @collector_paused()
    def _replayed(self, count: int) -> Module:
        rewrites, earlier = self.rewrites[:count], self.previous
        while earlier and earlier.kept is None:
            rewrites, earlier = earlier.rewrites + rewrites, earlier.previous
        assert earlier is not None, "the input is always kept"
        replay = Replay(earlier.module)
        for rewrite in rewrites:
            for edit in rewrite.edits:
                edit.play(replay)
        return replay.module

    def __deepcopy__(self, memo: object = None) -> Stage:
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> NoReturn:
        raise Error(
            "a lowering and its stages cannot be pickled, since their record holds patterns; "
            "pickle a module, such as `lowering.final`"
        )

    def __repr__(self) -> str:
        return f"<stage {self.name}: {counted(len(self.rewrites), 'rewrite')}>"


@dataclass(eq=False, slots=True)
class Rewrite:
    """One pattern, applied once."""

    stage: Stage
    index: int  # Its place among the stage's rewrites.
    rule: Pattern
    op_name: str  # These three are of the op that the pattern matched.
    op_id: int
    location: Location
    edits: list[Edit]
    origins: dict[int, int]  # By id: the op that each new op was made from.

    @property
    def pattern(self) -> str:
        return self.rule.name

    @property
    def before(self) -> Module:
        return self.stage.module_after(self.index)

    @property
    def after(self) -> Module:
        return self.stage.module_after(self.index + 1)

    def _inserted_and_erased(self) -> tuple[set[int], set[int]]:
        inserted = {op.id for e in self.edits if isinstance(e, Insert) for op in e.op.walk()}
        return inserted, {id for e in self.edits if isinstance(e, Erase) for id in e.nested}

    @property
    def added(self) -> set[int]:
        """The ids of the ops that are in `after` but not in `before`."""
        inserted, erased = self._inserted_and_erased()
        return inserted - erased

    @property
    def removed(self) -> set[int]:
        """The ids of the ops that are in `before` but not in `after`."""
        inserted, erased = self._inserted_and_erased()
        return erased - inserted

    def __repr__(self) -> str:
        return f"<rewrite {self.index}: {self.pattern} on {self.op_name}>"


@dataclass(eq=False, slots=True)
class Refusal:
    """One pattern left one op alone, and said why. If another then took it, `op` is as it was."""

    pattern: str
    stage: Stage  # The one that shows the op: that of the pattern, or the one before.
    op_name: str
    op_id: int
    location: Location
    reason: str
    is_skip: bool = False  # The op was not even a near miss.

    @property
    def op(self) -> Operation:
        return self.stage.ops[self.op_id]

    def __repr__(self) -> str:
        return f"<{self.pattern} declined {self.op_name}: {self.reason}>"
