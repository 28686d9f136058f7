"""Answers about an op that are worked out once, and kept until the op changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from workbench.ir.operation import Operation

T = TypeVar("T")


class until_changed(Generic[T]):
    """A property that follows from an op's own operands and attributes, and from nothing else."""

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out, self.__doc__ = work_out, work_out.__doc__

    def __get__(self, op: Operation, owner: type | None = None) -> T:
        name, fact = self._work_out.__name__, self._work_out(op)
        setattr(op, name, fact)  # From now on, Python finds that first.
        op.known_facts += (name,)
        return fact


def forget_facts(op: Operation) -> None:
    for name in set(op.known_facts):
        delattr(op, name)
    op.known_facts = ()
