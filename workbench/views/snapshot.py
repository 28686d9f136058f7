"""A program as plain data: its lines, its ops and its values. The text and the graph share it."""

import functools
import hashlib
import inspect
import re
from typing import Any

from workbench.ir import INDEX, Module, Operation, Value
from workbench.syntax import listing
from workbench.syntax.printer import value_names
from workbench.views.graph import details, written_buffers

_STRING_OR_NAME = re.compile(r'("(?:[^"\\]|\\.)*")|(%)[\w$.#-]+')
_LONG_CONSTANT = re.compile(r"(?<=dense<)[^<>]{80,}(?=>)")


class Snapshot:
    """A long constant is kept apart: its line has `\\x03key,length\\x04` in its place."""

    def __init__(self, module: Module) -> None:
        names = value_names(module)
        printed = listing(module, names)
        self.constants: dict[str, str] = {}
        self.lines = [
            _LONG_CONSTANT.sub(self._set_aside, line) if "dense<" in line else line
            for line in printed.lines
        ]
        self.owners = [op.id for op in printed.ops]
        ops = list(module.walk())
        self.ops = {op.id: _describe(op) for op in ops}
        self.values = {value.id: [name, str(value.type)] for value, name in names.items()}
        kinds = {op.name: type(op) for op in ops}
        self.meanings = {name: _meaning(kind) for name, kind in kinds.items()}

    def _set_aside(self, constant: re.Match[str]) -> str:
        key = hashlib.sha256(constant[0].encode()).hexdigest()[:16]
        self.constants[key] = constant[0]
        return f"\x03{key},{len(constant[0])}\x04"

    @functools.cached_property
    def nameless_lines(self) -> list[str]:
        """Without their indentation, and with a bare % for each value."""
        return [_STRING_OR_NAME.sub(r"\1\2", line).strip() for line in self.lines]

    def data(self) -> dict[str, Any]:
        return {
            "lines": self.lines,
            "owners": self.owners,
            "ops": list(self.ops.values()),
            "values": self.values,
            "meanings": self.meanings,
        }


def _describe(op: Operation) -> dict[str, Any]:
    """Whatever is empty is left out, since a large program has thousands of these."""
    arguments = [x for region in op.regions for block in region.blocks for x in block.arguments]
    optional = {
        "operands": [value.id for value in op.operands],
        "results": [value.id for value in op.results],
        "arguments": [value.id for value in arguments],
        "writes": [_whole_buffer(value).id for value in written_buffers(op)],
        "symbol": op.attributes.get("sym_name"),
        "layer": not op.is_constant and op.location.layer,
        "details": details(op),
        "constant": op.is_constant and ("index" if op.type == INDEX else "data"),
    }
    parent = op.parent_op.id if op.parent_op else None
    return {"id": op.id, "name": op.name, "parent": parent} | {
        key: value for key, value in optional.items() if value
    }


def _whole_buffer(view: Value) -> Value:
    while view.op and view.op.operands and view.op.operands[0].type.rank:
        view = view.op.operands[0]
    return view


def _meaning(kind: type[Operation]) -> str:
    if kind is Operation:
        return "An op that Workbench does not know."
    return " ".join((inspect.getdoc(kind) or "").partition("\n\n")[0].split())
