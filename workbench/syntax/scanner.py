"""Reading text piece by piece.

There is no separate token stream: in MLIR `4x8xf32` is three things in a type and nonsense
elsewhere, so the parser says what it expects and the scanner looks for that.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from workbench.ir import Error, Location
from workbench.limits import MAX_NESTING

T = TypeVar("T")

WORD = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_WORD_GOES_ON = re.compile(r"[\w$.]")
_BLANK = re.compile(r"(?:\s+|//[^\n]*)*+")
_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,64}|[0-9]{1,64})(?![0-9])")
_STRING = re.compile(r'"((?:[^"\\\n]+|\\.)*+)"')
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_BRACKET = re.compile(r'"(?:[^"\\\n]+|\\.)*+"?|->|[<>()\[\]{}]')
_NEXT_PIECE = re.compile(r"[%@#!^]?[\w$.]{1,40}|.")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]+|\\.)*+"?|//.*')
_PARTNERS = dict(zip("<([{", ">)]}", strict=True))


def character_name(letter: str) -> str:
    return f"U+{ord(letter):04X} ({unicodedata.name(letter, 'a control character').lower()})"


def code_only(text: str) -> str:
    """Without comments, and without what stands in strings. Every place stays where it is."""

    def blank(found: re.Match[str]) -> str:
        return '"' * len(found[0]) if found[0][0] == '"' else " " * len(found[0])

    return _STRING_OR_COMMENT.sub(blank, text)


def end_before(position: int, text: str) -> int:
    """Where the last piece of code before this position ends."""
    while position > 0:
        start = text.rfind("\n", 0, position) + 1
        if code := code_only(text[start:position]).rstrip():
            return start + len(code)
        position = start - 1
    return 0


class Scanner:
    """A position in the text. It always rests on something, never on a blank or a comment."""

    def __init__(self, text: str, file: str, first_line: int = 1) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        # The line that was last asked about. The next one is seldom far from it.
        self._line_number, self._line_start, self._line = first_line, 0, text.partition("\n")[0]
        self._depth = self.deepest = 0
        self.advance_to(0)

    def advance_to(self, position: int) -> None:
        blank = _BLANK.match(self.text, position)
        assert blank is not None
        self.position = blank.end()

    @property
    def at_end(self) -> bool:
        return self.position == len(self.text)

    def location(self, position: int | None = None) -> Location:
        position = self.position if position is None else position
        if position == len(self.text):
            position = len(self.text.rstrip())
        start = self._line_start
        if not start <= position <= start + len(self._line):
            self._line_number += self.text.count("\n", start, position)
            self._line_number -= self.text.count("\n", position, start)
            start = self._line_start = self.text.rfind("\n", 0, position) + 1
            end = self.text.find("\n", start)
            self._line = self.text[start : end if end >= 0 else None]
        return Location(self.file, self._line_number, position - start + 1, self._line)

    def error(self, cause: str, position: int | None = None) -> Error:
        return Error(cause, self.location(position))

    def expected(self, what: str) -> Error:
        found = _NEXT_PIECE.match(self.text, self.position)
        if not found:
            return self.error(f"expected {what}, but the text ends")
        letter = found[0][0]
        if letter.isascii() and letter.isprintable():
            return self.error(f"expected {what}, but found `{found[0]}`")
        return self.error(
            f"expected {what}, but found {character_name(letter)}; MLIR is written in ASCII, "
            "so type this again"
        )

    def peek(self, literal: str) -> bool:
        if not self.text.startswith(literal, self.position):
            return False
        end = self.position + len(literal)  # `to` must not match the start of `total`.
        return not (literal[-1].isalnum() and _WORD_GOES_ON.match(self.text, end))

    def accept(self, *literals: str) -> bool:
        """Move past the literals if they all come next, in this order."""
        start = self.position
        for literal in literals:
            if not self.peek(literal):
                self.position = start
                return False
            self.advance_to(self.position + len(literal))
        return True

    def expect(self, *literals: str) -> None:
        for literal in literals:
            if not self.accept(literal):
                raise self.expected(f"`{literal}`")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.position)
        if found:
            self.advance_to(found.end())
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        found = self.match(pattern)
        if not found:
            raise self.expected(what)
        return found

    def word(self) -> str:
        return self.require(WORD, "a name")[0]

    def integer(self) -> int:
        start = self.position
        text = self.require(_INTEGER, "an integer")[0]
        value = int(text, 16 if "x" in text else 10)
        if not -(2**63) <= value < 2**63:
            raise self.error(f"{text} does not fit in 64 bits", start)
        return value

    def string(self) -> str:
        def unescape(match: re.Match[bytes]) -> bytes:
            if len(match[1]) == 2:
                return bytes.fromhex(match[1].decode())
            return {b"n": b"\n", b"t": b"\t"}.get(match[1], match[1])

        quoted = self.require(_STRING, "a string in double quotes")[1]
        return _ESCAPE.sub(unescape, quoted.encode(errors="replace")).decode(
            errors="surrogateescape"
        )

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more items with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def delimited(self, brackets: str, item: Callable[[], T]) -> list[T]:
        """Any number of items inside `brackets`, such as "()"."""
        self.expect(brackets[0])
        with self.nested():
            items = [] if self.peek(brackets[1]) else self.separated(item)
        self.expect(brackets[1])
        return items

    def bracketed_text(self) -> str:
        """The raw text between the bracket that comes next and its partner."""
        start, openings = self.position, []
        for piece in _BRACKET.finditer(self.text, start):
            if piece[0] in _PARTNERS:
                openings.append(piece.start())
            elif piece[0] in _PARTNERS.values():
                if piece[0] != _PARTNERS[self.text[openings[-1]]]:
                    break
                openings.pop()
            if not openings:
                self.advance_to(piece.end())
                return self.text[start + 1 : piece.start()]
        raise self.error(f"this `{self.text[openings[-1]]}` is never closed", openings[-1])

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.go_down(1)
        self._depth += 1
        yield
        self._depth -= 1

    def go_down(self, levels: int) -> None:
        """Note that something here reaches so many levels deeper."""
        if self._depth + levels > MAX_NESTING:
            raise self.error(f"this is nested more than {MAX_NESTING} deep")
        self.deepest = max(self.deepest, self._depth + levels)
