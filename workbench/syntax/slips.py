"""Going back from where an error shows to where the slip is.

MLIR ignores line ends, so a parser notices a missing `>` only at the next op, which is correct.
People do not ignore them. These guesses move an error or add to it; none refuses a valid text.
"""

import re
from collections.abc import Iterator

from workbench.ir import Crash, Error
from workbench.ir.verifier import verify_tree
from workbench.syntax.origins import origin, with_origins
from workbench.syntax.parser import Disagreement, Parser
from workbench.syntax.scanner import character_name, code_only, end_before

# How a line starts if it does not go on with the op above it.
_NEW_STATEMENT = re.compile(
    r'%[\w$.:\-]++(?:, *%[\w$.:\-]++)*+ *=|[#!][\w$.\-]++ *=|[}^]|"\w+\.[\w.]+"\(|""'
    r"|(?:\w+\.[\w.]++|return|call|module)\b(?! *=)"
)
_FOUND = re.compile(r"expected (.*), but found `.*`")
_AT_LINE_ENDS = ("`(`", "`)`", "`]`", "`>`", "`,`")  # People seldom start a line with one.
_TOO_FEW_RESULTS = re.compile(r"results?, but \d+ named$")
_AFTER_A_DECLARATION = re.compile(r'func\.func|\w+\.(?:global|executable)|module|[}"#]|\Z')


def at_the_slip(error: Error, parser: Parser) -> Error:
    """An error of the parser's, at the place that most likely caused it."""
    if not error.location.line:
        return error
    if isinstance(error, Disagreement):
        cause = f"{error.cause} ({origin(error.value, parser)})"
        return _earlier_fault(error, parser) or Error(cause, error.location)
    return (
        _odd_character(error, parser)
        or _unmatched_brace(error, parser)
        or _unfinished_line(error, parser)
        or _stopped_early(error, parser)
        or _bad_attribute(error, parser)
        or error
    )


def _earlier_fault(error: Error, parser: Parser) -> Error | None:
    """A value may have an unexpected type because an op before it is not valid."""
    trusting = Parser(parser.text, parser.file, parser.first_line, checks_types=False)
    trusting.find_weights = parser.find_weights
    try:
        module = trusting.module()
    except (Error, RecursionError):
        return None
    here = error.location.line, error.location.column
    begun = [op for op in module.walk() if (op.location.line, op.location.column) <= here]
    unfinished = set(begun[-1].ancestors())
    finished = [op for op in begun if op not in unfinished]
    try:
        verify_tree(module, only=finished)
    except Error as fault:
        if not isinstance(fault, Crash) and any(op.location is fault.location for op in finished):
            return with_origins(fault, module, trusting)
    return None


def _odd_character(error: Error, parser: Parser) -> Error | None:
    """Such as a multiplication sign, which looks like the `x` that it stands in for."""
    start = _start_of(error, parser)
    end = start + len(error.location.source_line)
    odd = re.search(r"[^\0-\x7f]", code_only(parser.text[start : max(end, parser.position + 1)]))
    if odd is None or "U+" in error.cause:
        return None
    cause = f"this is {character_name(odd[0])}; MLIR is written in ASCII, so type this again"
    return parser.error(cause, start + odd.start())


def _unfinished_line(error: Error, parser: Parser) -> Error | None:
    """The parser was in the middle of an op, and tripped over the start of a line."""
    position = _start_of(error, parser) + error.location.column - 1
    is_first = not error.location.source_line[: error.location.column - 1].strip()
    if not is_first or position <= parser.statement:
        return None
    found, end = _FOUND.fullmatch(error.cause), end_before(position, parser.text)
    if _NEW_STATEMENT.match(parser.text, position) or (found and found[1] in _AT_LINE_ENDS):
        cause = f"expected {found[1]} at the end of this line" if found else "this line ends early"
        return parser.error(cause, end)
    if not error.cause.startswith("expected"):
        return None
    cause = f"{error.cause} (going on from line {parser.location(end).line})"
    return parser.error(cause, position)


def _stopped_early(error: Error, parser: Parser) -> Error | None:
    """An op's result types are optional, so a slip just before them leaves it too few results."""
    has_ended = parser.at_end or _NEW_STATEMENT.match(parser.text, parser.position)
    if has_ended or not _TOO_FEW_RESULTS.search(error.cause):
        return None
    return parser.error(f"{error.cause}; its text seems to break off here")


def _bad_attribute(error: Error, parser: Parser) -> Error | None:
    """An op reads its attributes when all its text has been read, and knows only its own place."""
    if not (key := re.search(r" needs `(\w+)` to be ", error.cause)):
        return None
    position = parser.text.rfind(f"{key[1]} =", parser.statement, parser.position)
    return parser.error(error.cause, position) if position >= 0 else None


def _unmatched_brace(error: Error, parser: Parser) -> Error | None:
    code = code_only(parser.text)
    surplus = code.count("{") - code.count("}")
    if surplus < 0:
        for op, position in parser.ends.items():
            has_no_body = op.is_isolated and op.regions and not op.regions[0].blocks
            if has_no_body and not _AFTER_A_DECLARATION.match(code, position):
                cause = "expected `{` at the end of this line"
                return parser.error(cause, end_before(position, parser.text))
        doubled = re.search(r"(?m)^[ \t]*+\}(\})[ \t]*$", code)
        if doubled and doubled.start() < parser.position:
            return parser.error("this `}` is one too many", doubled.start(1))
    if surplus > 0:
        for opening, position in _left_by_indentation(code):
            if position > parser.position:
                break
            cause = f"expected `}}` here, for the `{{` on line {parser.location(opening).line}"
            return parser.error(cause, code.index("\n", end_before(position, parser.text)) + 1)
    return None


def _left_by_indentation(code: str) -> Iterator[tuple[int, int]]:
    """Each `{` whose region the indentation leaves too early, and the start of that line."""
    openings: list[int] = []
    indents: dict[int, int] = {}  # By opening: that of the first op inside.
    for line in re.finditer(r"(?m)^([ \t]*+)(\S.*)", code):
        indent, closes = len(line[1]), line[2].startswith("}")
        # A `}` stands in line with the ops around its own region.
        around = openings[:-1] if closes else openings
        is_statement = not line[2].startswith("^") and _NEW_STATEMENT.match(line[2])
        if around and is_statement and indent < indents.setdefault(around[-1], indent):
            yield openings[-1], line.start()
        for brace in re.finditer("[{}]", line[2]):
            if brace[0] == "{":
                openings.append(line.start(2) + brace.start())
            elif openings:
                openings.pop()


def _start_of(error: Error, parser: Parser) -> int:
    """The position at which the error's line starts."""
    rest = parser.text.split("\n", error.location.line - parser.first_line)[-1]
    return len(parser.text) - len(rest)
