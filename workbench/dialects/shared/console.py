"""Where a program's printing goes: to the cell, nowhere, or into a transcript for the checker."""

import itertools
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from workbench.ir import F64, INDEX, Array, ScalarType

HOLE = "%s"
"""Where a number goes in the frame that `show` is given."""


class Console:
    """Prints as `mlir-runner` does."""

    def write(self, text: str) -> None:
        sys.stdout.write(text)

    def show(self, frame: str, numbers: Array, element: ScalarType) -> None:
        """Write `frame`, with a number in each of its holes."""
        self.write(frame % tuple(_spelled(number, element) for number in numbers.flat))

    def clock(self) -> float:
        return time.time()


def _spelled(number: Any, element: ScalarType) -> str:
    if element.kind == "complex":
        return f"({_spelled(number.real, F64)},{_spelled(number.imag, F64)})"
    if element.is_integer:
        return str(int(number) % 2**64 if element == INDEX else int(number))
    is_negative_nan = math.isnan(number) and math.copysign(1, number) < 0
    return "-nan" if is_negative_nan else f"{float(number):g}"


class Muted(Console):
    """For runs that are timed."""

    def write(self, text: str) -> None:
        pass

    def show(self, frame: str, numbers: Array, element: ScalarType) -> None:
        pass


class Transcript(Console):
    """Keeps the numbers apart from the text around them, since they may differ by rounding."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.numbers: dict[ScalarType, list[Array]] = {}
        self._ticks = itertools.count()

    def write(self, text: str) -> None:
        self.text.append(text)

    def show(self, frame: str, numbers: Array, element: ScalarType) -> None:
        self.write(frame.replace(HOLE, str(element)))
        self.numbers.setdefault(element, []).append(numbers.flatten())

    def clock(self) -> float:
        """It ticks once at each look, so that a printed time is the same at every stage."""
        return next(self._ticks)


CONSOLE: ContextVar[Console] = ContextVar("console", default=Console())  # noqa: B039
"""The one that `wb.interpret` and kernels print to."""


@contextmanager
def printing_to(console: Console) -> Iterator[None]:
    token = CONSOLE.set(console)
    try:
        yield
    finally:
        CONSOLE.reset(token)
