"""Taking off what editors, terminals and web pages add to a program. Lines keep their numbers."""

import re

from workbench.ir import Error, Location

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")
_ODD_BLANK = re.compile(r'"(?:[^"\\\n]+|\\.)*+"?|([^\S\t\n ])|([\u200b-\u200f\u2060\ufeff])')
_FENCE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[ \t]*+(\w*).*", re.MULTILINE)
_PROGRAM = re.compile(r'^[ \t]*+(?:func\.func (?:\w+ )?@|module [@{]|"builtin\.)', re.MULTILINE)
_OLD_BANNER = re.compile(r"^(?=\*\*\* IR Dump )", re.MULTILINE)
CHUNK_MARK = re.compile(
    r"^[ \t]*+// (?:-----[ \t]*$|(?:-----//|\*\*\*) (?P<banner>IR Dump ).*)", re.MULTILINE
)
# A log of both streams has the tool's result right after its last dump, with no line between.
_END_BEFORE_RESULT = re.compile(
    r'^(?:\}.*|#-\})\n(?=(?:(?:[#!].*=.*)?\n)*+(?:module\b|"builtin\.module"))', re.MULTILINE
)


def plain(text: str) -> str:
    """The text with plain newlines and blanks. What stands in a string is left as it is."""
    text = _COLOUR_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii():
        text = _ODD_BLANK.sub(lambda odd: " " if odd[1] else "" if odd[2] else odd[0], text)
    return _OLD_BANNER.sub("// ", text) if "*** IR Dump " in text else text


def unfenced(text: str, file: str, first_line: int = 1) -> str:
    """Of Markdown, only the code block with the program. Any other text is left as it is."""
    if "```" not in text and "~~~" not in text:
        return text
    # Prose and code take turns, and between each two is the word on the fence.
    pieces = _FENCE.split(text)
    parts, languages = pieces[::2], ["", *pieces[1::2]]
    blocks = [n for n in range(1, len(parts), 2) if parts[n].strip()]
    marked = [n for n in blocks if languages[n].lower() == "mlir"]
    programs = [n for n, part in enumerate(parts) if n in marked or _PROGRAM.search(part)]
    chosen = programs or blocks or [0]
    lines = [sum(part.count("\n") for part in parts[:n]) for n in chosen[:2]]
    if len(chosen) > 1:
        raise Error(
            f"this Markdown holds {len(chosen)} programs, the first from line "
            f"{first_line + lines[0]} and the next from here; keep one of them",
            Location(file, first_line + lines[1], 1),
        )
    return "\n" * lines[0] + parts[chosen[0]]


def split_chunks(text: str) -> list[tuple[str, int]]:
    """The parts between `// -----` lines or `IR Dump` banners, with their first lines' numbers."""
    text, chunks, start, line, is_dump = plain(text), [], 0, 1, False
    for mark in [*CHUNK_MARK.finditer(text), None]:
        chunk = text[start : mark.start() if mark else None]
        if is_dump and (end := _END_BEFORE_RESULT.search(chunk)):
            chunks.append((chunk[: end.end()], line))
            chunk, line = chunk[end.end() :], line + chunk.count("\n", 0, end.end())
        is_dump = bool(mark and mark["banner"])
        if chunk.strip() or not is_dump:
            chunks.append((chunk, line))
        start, line = mark.end() if mark else 0, line + chunk.count("\n")
    return chunks
