"""Checks on several threads. An explorer measures in the background, and two spoil each other."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")

LONGEST_TURN = 5.0  # Seconds. After that, the program in hand may be one that never ends.


class Turns:
    """A lock, which a thread that has had it for long can lend to those that wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holders: list[tuple[int, float]] = []  # A thread and its start, for each `with`.
        self._waiting = 0

    def __enter__(self) -> None:
        me = threading.get_ident()
        with self._changed:
            self._waiting += 1
            try:
                while self._holders and self._holders[0][0] != me:
                    self._changed.wait(0.2)  # On Windows, Interrupt ends no wait without an end.
            finally:
                self._waiting -= 1
                self._changed.notify_all()
            self._holders.append((me, time.monotonic()))

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._holders.pop()
            self._changed.notify_all()

    def give_way(self) -> None:
        """If this thread's turn has been long, sleep while the others have theirs."""
        if not self._waiting:
            return
        with self._changed:
            thread, start = self._holders[0] if self._holders else (None, 0)
            if thread == threading.get_ident() and time.monotonic() - start > LONGEST_TURN:
                mine, self._holders = self._holders, []
                self._changed.notify_all()
                self._changed.wait_for(lambda: not (self._waiting or self._holders))
                self._holders = mine


ONE_AT_A_TIME = Turns()
"""Held while a stage is run and timed."""


class lazy(Generic[T]):
    """`functools.cached_property`, without the lock that all instances share in Python 3.11.

    With that lock, one program that never ends would stop every later check.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, owner: object, kind: type | None = None) -> T:
        return vars(owner).setdefault(self._make.__name__, self._make(owner))


class Remembered(Generic[T]):
    """A generator function whose items are made once, when some call first gets as far as them."""

    def __init__(self, make: Callable[[], Iterator[T]]) -> None:
        self._make = make
        self._items: list[T] = []
        self._source: Iterator[T] | None = None

    def __call__(self) -> Iterator[T]:
        for number in itertools.count():
            if number == len(self._items):
                # A view may abandon its work at any moment, which ends the generator for good.
                source = self._source or itertools.islice(self._make(), number, None)
                self._source = None
                self._items += itertools.islice(source, 1)
                self._source = source
            if number == len(self._items):
                return
            yield self._items[number]
