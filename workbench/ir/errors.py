"""Places in a program's text, and the errors that point at them."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field

_EXCERPT_WIDTH = 160


@dataclass(frozen=True)
class Location:
    """Where an op was written. An op made by a rewrite inherits the place of the op it replaces."""

    file: str = "<unknown>"
    line: int = 0
    column: int = 0
    source_line: str = field(default="", repr=False, compare=False)
    layer: str = field(default="", repr=False)  # In a model, the path of its module: `h.3.attn`.

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"{place} ({self.layer})" if self.layer else place

    def excerpt(self) -> str:
        """The source line with a caret under the column. A very long line is cut around it."""
        start = max(0, self.column - 1 - _EXCERPT_WIDTH * 3 // 4)
        text = self.source_line[start : start + _EXCERPT_WIDTH].replace("\t", " ").rstrip()
        return f"{text}\n{' ' * (self.column - 1 - start)}^"


UNKNOWN_LOCATION = Location()


class Error(Exception):
    """Something is wrong with a program, an input or an option."""

    def __init__(self, cause: str, location: Location = UNKNOWN_LOCATION) -> None:
        super().__init__(cause, location)
        self.cause = cause
        self.location = location
        self.frames = ""  # If a Python exception is behind it: the lines of code that led to that.

    def __str__(self) -> str:
        return f"{self._message()}\n{self.frames}" if self.frames else self._message()

    def _message(self) -> str:
        if self.location == UNKNOWN_LOCATION:
            return f"error: {self.cause}"
        message = f"{self.location}: error: {self.cause}"
        return f"{message}\n{self.location.excerpt()}" if self.location.source_line else message

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it without `__init__`, whose arguments differ from one subclass to the next."""
        return Exception.__new__, (type(self), *self.args), vars(self)

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback through our frames."""
        return str(self).splitlines()


class CheckFailed(Error):
    """A `check.*` op found a value other than the one it expects."""


def give_place(problem: Exception, location: Location) -> None:
    """A user's own op may raise a plain `wb.Error`. It then gets the place of that op."""
    if isinstance(problem, Error) and problem.location == UNKNOWN_LOCATION:
        problem.location = location


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message about a misspelt word: "; did you mean `add`?", or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.8)
    return f"; did you mean `{close[0]}`?" if close else ""


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 operand", "2 operands"."""
    return f"{count} {noun}" + ("" if count == 1 else "s")
