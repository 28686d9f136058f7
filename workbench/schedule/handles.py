"""What each handle of a running script stands for, and the frame of every step's pattern."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from workbench.dialects.transform.scripts import MAIN, NamedSequence, Step, TopSequence
from workbench.ir import Error, Operation, Value, counted
from workbench.rewrite import Rewriter, pattern
from workbench.rewrite.patterns import Pattern

Ops = Sequence[Operation]


class Handles:
    """A step that replaces ops *consumes* their handle. Any handle into those ops is then stale."""

    def __init__(self) -> None:
        self.ops: dict[int, Ops] = {}  # By the id of the handle.
        self.done: set[Operation] = set()
        self.disjoint: set[int] = set()  # The ids of the loops whose tiles cover each output once.
        self._stale: dict[int, str] = {}

    def __getitem__(self, handle: Value) -> Ops:
        if handle.id in self._stale:
            raise Error(f"{handle} is stale: {self._stale[handle.id]}")
        return self.ops[handle.id]

    def one(self, handle: Value) -> Operation:
        if len(ops := self[handle]) != 1:
            raise Error(f"{handle} must stand for one op, but stands for {len(ops)}")
        return ops[0]

    def bind(self, handle: Value, ops: Ops) -> None:
        named = re.fullmatch(r'!transform\.op<"(.*)">', str(handle.type))
        for op in (op for op in ops if named and op.name != named[1]):
            raise Error(f"{handle} is a {handle.type}, but would stand for a {op.name}")
        self.ops[handle.id] = ops

    def follow(self, successor: Callable[[Operation], Operation]) -> None:
        """Let each handle stand for what has taken the place of its ops."""
        self.ops = {handle: list(map(successor, ops)) for handle, ops in self.ops.items()}

    def invalidate(self, is_lost: Callable[[Operation], bool], reason: str) -> None:
        for handle in [handle for handle, ops in self.ops.items() if any(map(is_lost, ops))]:
            self._stale[handle] = reason
            del self.ops[handle]


def is_main(op: Operation | None) -> bool:
    return isinstance(op, TopSequence) or (isinstance(op, NamedSequence) and op.sym_name == MAIN)


def is_script(op: Operation) -> bool:
    return any(outer.name.startswith("transform.") for outer in op.ancestors())


def step(*kinds: type[Step]) -> Callable[[Callable[..., Sequence[Ops]]], Pattern]:
    """Make a pattern of `function(step, rewriter, handles)`, which gives the ops of each result."""

    def decorate(function: Callable[..., Sequence[Ops]]) -> Pattern:
        @functools.wraps(function)
        def run(op: Step, rewriter: Rewriter, *, handles: Handles) -> None:
            if op in handles.done or not is_main(op.parent_op):
                return rewriter.skip("it has been run, or is not a step of the main sequence")
            handles.done.add(op)
            name = f"{op.name} on line {op.location.line}"
            handles.invalidate(
                lambda x: not rewriter.holds(x), "its op was left unused, and erased"
            )
            try:
                consumed = set(handles[op.target]) if op.consumes else set()
                inside = {inner for each in consumed for inner in each.walk()}
                results = function(op, rewriter, handles)
                handles.invalidate(inside.__contains__, f"{name} has consumed its op")
                handles.invalidate(lambda x: not rewriter.holds(x), f"{name} has replaced its op")
                for handle, ops in zip(op.results, results, strict=False):
                    handles.bind(handle, ops)
            except Error as problem:
                raise op.error(f"is refused: {problem.cause}") from None
            if not rewriter.changed:
                rewriter.skip("it leaves the payload as it is")

        return pattern(*kinds)(run)

    return decorate


def each_op(
    kind: type[Step], accepts: type[Operation], what: str
) -> Callable[[Callable[..., Sequence[Ops]]], Pattern]:
    """`step`, for `function(step, op, rewriter, handles)`, which replaces one op of the handle."""

    def decorate(function: Callable[..., Sequence[Ops]]) -> Pattern:
        @functools.wraps(function)
        def run(op: Step, rewriter: Rewriter, handles: Handles) -> list[Ops]:
            found: list[list[Operation]] = [[] for _ in op.results]
            for target in handles[op.target]:
                if not isinstance(target, accepts):
                    raise Error(f"it needs {what}, but {op.target} stands for a {target.name}")
                if not rewriter.holds(target):
                    raise Error(f"{op.target} stands for an op twice, or for one inside another")
                work_at(target, rewriter)
                results = function(op, target, rewriter, handles)
                if len(results) != len(found):
                    raise Error(f"it gives {counted(len(results), 'handle')}, not {len(found)}")
                for ops, more in zip(found, results, strict=True):
                    ops += more
            return list(found)

        return step(kind)(run)

    return decorate


def work_at(op: Operation, rewriter: Rewriter) -> None:
    """New ops go in front of this one of the payload, and count as made from it."""
    rewriter.move_before(op)
    rewriter.location, rewriter.origin = op.location, op.id


@contextmanager
def collecting(rewriter: Rewriter) -> Iterator[list[Operation]]:
    """Afterwards, the list has the ops that were put into the program, in the order of the text."""
    start, made = len(rewriter.touched), list[Operation]()
    yield made
    made += rewriter.touched[start:]
