"""Reading program files, however they were saved."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path

from workbench.ir import Error, Location, Module
from workbench.syntax.parser import BYTECODE_MARK, IS_BYTECODE, parse

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")


def decode(data: bytes, file: str) -> str:
    """Text with plain newlines, from UTF-8 or (as PowerShell's `>` writes it) UTF-16."""
    if data.startswith(BYTECODE_MARK):
        raise Error(IS_BYTECODE, Location(file))
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        column = problem.start - data.rfind(b"\n", 0, problem.start)
        raise Error(
            "this is not UTF-8 text; save it as UTF-8", Location(file, line, column)
        ) from None
    text = _COLOUR_CODE.sub("", text)  # Output that was saved from a terminal has these.
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        return decode(Path(path).read_bytes(), str(path))
    except OSError as problem:
        raise Error(f"cannot read this file: {problem.strerror}", Location(str(path))) from None


def load(path: str | os.PathLike[str]) -> Module:
    """Read a `.mlir` file and verify it."""
    return parse(read_text(path), str(path))
