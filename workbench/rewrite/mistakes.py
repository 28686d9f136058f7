"""Catching a pattern's mistakes at the rewrite that makes them, and putting them in plain words.

The supervisor keeps a second copy of the module, which it changes only by playing the record. Where
the two differ, something has gone behind the rewriter's back.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable

from workbench.ir import Crash, Error, Location, Module, Operation, Value, fingerprint
from workbench.ir.crashes import users_frames
from workbench.ir.errors import give_place
from workbench.limits import BEYOND_THE_MACHINE, OutOfMemory, too_large
from workbench.rewrite.edits import Replay
from workbench.rewrite.misuse import wrong_argument
from workbench.rewrite.patterns import Pattern
from workbench.rewrite.record import Stage, naming
from workbench.rewrite.rewriter import Rewriter

SMALL_MODULE = 80
"""Up to this size, every op is checked after each rewrite. Beyond it, that takes too long."""


class Mistake(Error):
    """A pattern broke a rule. `pattern` and `stage` are names; `index` counts the rewrites."""

    def __init__(self, stage: str, index: int, pattern: str, what: str, location: Location) -> None:
        super().__init__(f"{naming(stage, index, pattern)} {what}", location)
        self.stage, self.index, self.pattern = stage, index, pattern


def why_invalid(module: Module) -> str | None:
    try:
        module.verify()
    except Crash:  # The verifier is at fault, and not the rewrite.
        raise
    except Error as problem:
        return problem.cause
    except Exception as problem:  # A list where a region belongs, say.
        return f"an op is malformed ({problem})"
    return None


def verify_stage(stage: Stage) -> None:
    """If the stage is not valid, name the rewrite that made it so."""
    if stage.rewrites and why_invalid(stage.module):
        raise _first_invalid(stage, len(stage.rewrites))


def _first_invalid(stage: Stage, count: int) -> Mistake:
    index = bisect.bisect(
        stage.rewrites, False, hi=count - 1, key=lambda r: bool(why_invalid(r.after))
    )
    rewrite = stage.rewrites[index]
    what = f"left the program invalid: {why_invalid(rewrite.after)}"
    return Mistake(stage.name, index, rewrite.pattern, what, rewrite.location)


def watch_over(rules: Iterable[Pattern], stage: Stage, rewriter: Rewriter) -> Watch:
    is_trusted = not rewriter.recording or all(rule.is_built_in for rule in rules)
    return (Watch if is_trusted else Supervisor)(stage, rewriter)


class Watch:
    """Calls patterns for the driver. The built-in ones are trusted, so it adds next to nothing."""

    def __init__(self, stage: Stage, rewriter: Rewriter) -> None:
        self.stage, self.rewriter = stage, rewriter

    def call(self, rule: Pattern, op: Operation) -> None:
        try:
            rule(op, self.rewriter)
        except BEYOND_THE_MACHINE as problem:
            raise too_large(problem, op.name, op.location) from None
        except Error as problem:
            give_place(problem, op.location)
            raise
        if self.rewriter.reason is not None and self.rewriter.changed:
            raise op.error(f"was declined by {rule.name} after that had changed the program")

    def after_sweep(self) -> None:
        """The driver has erased what the rewrite left unused."""

    def verify(self) -> None:
        """The rewrite has been recorded."""

    def finish(self) -> None:
        """The phase has ended."""


class Supervisor(Watch):
    """Watches over a pass that has patterns of a student's."""

    def __init__(self, stage: Stage, rewriter: Rewriter) -> None:
        super().__init__(stage, rewriter)
        self._copy = Replay(stage.module)
        self._latest: tuple[Pattern, Location] | None = None
        self._played = 0  # How many edits of the current rewrite the copy has had.

    def call(self, rule: Pattern, op: Operation) -> None:
        """Offer `op` to the pattern."""
        rewriter = self.rewriter
        nearby = [
            op,
            *(x.op for x in op.operands if x.op),
            *(u for x in op.results for u in x.users),
        ]
        self._latest = rule, op.location
        try:
            returned = rule(op, rewriter)
        except OutOfMemory as problem:
            raise too_large(problem, op.name, op.location) from None
        except Crash:
            raise
        except Exception as problem:
            raise self._explain(problem, rule) from None
        try:
            for edit in rewriter.edits:
                edit.play(self._copy)
        except (KeyError, AttributeError):
            raise self._behind_the_back(
                "used an op or a value that the rewriter did not put into this program"
            ) from None
        is_small = len(self._copy.ops) <= SMALL_MODULE
        self._compare(self.stage.module.walk() if is_small else [*nearby, *rewriter.touched])
        if isinstance(returned, Value | Operation) and rewriter.has_only_inserted:
            raise self._mistake(
                f"returned its result, which changes nothing; call rewriter.replace(op, ...) to "
                f"put it in the place of the {op.name}"
            )
        if rewriter.reason is not None and rewriter.changed:
            raise self._mistake(
                f"declined the {op.name} after it had changed the program; put the guards first"
            )
        self._played, self._has_only_inserted = len(rewriter.edits), rewriter.has_only_inserted

    def after_sweep(self) -> None:
        rewriter = self.rewriter
        for edit in rewriter.edits[self._played :]:
            edit.play(self._copy)
        if self._has_only_inserted and not any(map(rewriter.holds, rewriter.touched)):
            rewriter.decline(
                "it made new ops, but did not call rewriter.replace to put them to use"
            )

    def verify(self) -> None:
        if len(self._copy.ops) <= SMALL_MODULE:
            verify_stage(self.stage)

    def finish(self) -> None:
        if self._latest:
            self._compare(self.stage.module.walk(), is_late=True)

    def _compare(self, ops: Iterable[Operation], is_late: bool = False) -> None:
        for op in ops:
            twin = self._copy.ops.get(op.id)
            if twin is None:
                change = f"put a {op.name} into the program" if self.rewriter.holds(op) else None
            else:
                change = _difference(op, twin)
            if change:
                raise self._behind_the_back(f"or one before it {change}" if is_late else change)

    def _behind_the_back(self, change: str) -> Mistake:
        return self._mistake(
            f"{change} behind the rewriter's back; only the rewriter's create, replace, erase, "
            "set_operand and set_attribute are recorded"
        )

    def _explain(self, problem: Exception, rule: Pattern) -> Mistake:
        count = len(self.stage.rewrites)
        if count and why_invalid(self._copy.module):  # It only stumbled over an earlier mistake.
            return _first_invalid(self.stage, count)
        if isinstance(problem, Error):
            mistake = self._mistake(f"cannot be made: {problem.cause}")
        elif cause := wrong_argument(problem):
            mistake = self._mistake(f"cannot be made: {cause}")
        else:
            mistake = self._mistake(f"raised {type(problem).__name__}: {problem}")
        mistake.frames = users_frames(problem, rule.function)
        return mistake

    def _mistake(self, what: str) -> Mistake:
        assert self._latest is not None
        rule, location = self._latest
        return Mistake(self.stage.name, len(self.stage.rewrites), rule.name, what, location)


def _difference(op: Operation, twin: Operation) -> str | None:
    def ids(things: Iterable[Value | Operation | None]) -> list[int | None]:
        return [getattr(thing, "id", None) for thing in things]

    if op.name != twin.name:
        return f"renamed a {twin.name}"
    if ids([op.previous, op.next, op.parent_op]) != ids([twin.previous, twin.next, twin.parent_op]):
        return f"added, moved or removed an op at the {op.name}"
    if ids(op.operands) != ids(twin.operands):
        return f"changed the operands of the {op.name}"
    if ids(op.results) != ids(twin.results) or op.result_types != twin.result_types:
        return f"changed the results of the {op.name}"
    for key in sorted(op.attributes.keys() | twin.attributes.keys()):
        mine, recorded = op.attributes.get(key), twin.attributes.get(key)
        if mine is not recorded and fingerprint(mine) != fingerprint(recorded):
            return f"changed `{key}` of the {op.name}"
    return None
