"""Naming the other lines that have a part in an error.

When an op disagrees with a value or a function from elsewhere, the slip may be on either line.
"""

import re

from workbench.ir import Error, Module, Operation, Value
from workbench.syntax.parser import Parser
from workbench.syntax.printer import value_names
from workbench.syntax.scanner import end_before

_NAME = re.compile(r"[%@][\w$.#\-]*\w")
_TYPE = re.compile(r"(?:tensor|vector|memref)<[\w?\[\]<]*>+|\b(?:index|(?:u?i|b?f)\d+)\b")


def origin(value: Value, parser: Parser) -> str:
    """Such as "%x is from line 3"."""
    first = parser.line_of(value)
    last = _last_line(value.op, parser) if value.op else first
    return f"{parser.spellings[value]} is from line {first}" + f" to line {last}" * (last > first)


def with_origins(error: Error, module: Module, parser: Parser) -> Error:
    """An error of the verifier's, with the lines that its values, symbols and types are from."""
    op = next((op for op in module.walk() if op.location is error.location), None)
    if op is None:
        return error
    cause = _with_names_as_written(error.cause, op, parser)
    names, here = _NAME.findall(cause), error.location.line
    notes = [
        origin(value, parser)
        for value in op.operands
        if parser.spellings.get(value) in names and parser.line_of(value) < here
    ]
    for other in module.walk():
        if (name := f"@{other.attributes.get('sym_name')}") in names and other is not op:
            notes.append(f"{name} is on line {other.location.line}")
    if _TYPE.search(cause):
        later = [f"line {line}" for line in _lines_with_types(op, parser) if line > here]
        notes += [f"see also {' and '.join(later[-3:])}"] if later else []
    if notes:
        cause += f" ({'; '.join(dict.fromkeys(notes))})"
    return error if cause == error.cause else Error(cause, error.location)


def _with_names_as_written(cause: str, op: Operation, parser: Parser) -> str:
    """The verifier calls a value what the printer would, which numbers them afresh."""
    if "%" not in cause:
        return cause
    printed = value_names(op)
    written = {printed.get(x): parser.spellings.get(x) for x in (*op.operands, *op.results)}
    return _NAME.sub(lambda name: written.get(name[0]) or name[0], cause)


def _lines_with_types(op: Operation, parser: Parser) -> list[int]:
    """The lines of a long op on which its own types stand, or those that its regions give."""
    texts = [line.partition("//")[0] for line in parser.text.split("\n")]
    span = range(op.location.line, _last_line(op, parser) + 1)
    lines = {line for line in span if _TYPE.search(texts[line - parser.first_line])}
    for inner in (each for region in op.regions for each in region.ops if each in parser.ends):
        lines.difference_update(range(inner.location.line, _last_line(inner, parser) + 1))
        if inner.is_terminator:
            lines.add(inner.location.line)
    return sorted(lines)


def _last_line(op: Operation, parser: Parser) -> int:
    if op not in parser.ends or parser.location(parser.ends[op]).line == op.location.line:
        return op.location.line
    return parser.location(end_before(parser.ends[op], parser.text)).line
