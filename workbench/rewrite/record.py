"""What a pass did: its rewrites, its refusals, and the module that it left.

A stage keeps one module. The module before or after a single rewrite is made when it is asked for,
by playing the recorded edits on a copy of the stage before.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NoReturn

from workbench.ir import Error, Location, Module, Operation, counted
from workbench.rewrite.edits import Edit, Erase, Insert, Replay
from workbench.rewrite.patterns import Pattern


def naming(stage: str, index: int, pattern: str) -> str:
    """The subject of a sentence about one rewrite. A lone pattern is a stage of the same name."""
    return f"rewrite {index}{f' of {stage}' * (stage != pattern)}, by {pattern},"


@dataclass(eq=False)
class Stage:
    """The program after one pass. It is never changed once the pass has ended."""

    name: str
    module: Module
    spelling: str = ""  # The pass with its options, as a pipeline names it.
    doc: str = ""
    start: Module | None = None  # What the pass was given.
    rewrites: list[Rewrite] = field(default_factory=list)
    declined: list[Refusal] = field(default_factory=list)

    def record(
        self, rule: Pattern, op: Operation, edits: list[Edit], origins: dict[int, int]
    ) -> None:
        index = len(self.rewrites)
        self.rewrites.append(
            Rewrite(self, index, rule, op.name, op.id, op.location, edits, origins)
        )

    def module_after(self, count: int) -> Module:
        """The program after the first `count` rewrites."""
        if self.start is None or count == len(self.rewrites):
            return self.module
        if count == 0:
            return self.start
        replay = Replay(self.start)
        for rewrite in self.rewrites[:count]:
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


@dataclass(eq=False)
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


@dataclass(eq=False)
class Refusal:
    """One pattern left one op alone, and said why. If another then took it, `op` is as it was."""

    pattern: str
    op: Operation
    reason: str
    is_skip: bool = False  # The op was not even a near miss.

    def __repr__(self) -> str:
        return f"<{self.pattern} declined {self.op.name}: {self.reason}>"
