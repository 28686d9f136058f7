"""Printing ops, regions and whole programs."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from workbench.ir import INDEX, FunctionType, Index, Module, Region, hooks
from workbench.ir.branches import SUCCESSORS
from workbench.ir.operation import Operation, Value, types_of
from workbench.syntax.attribute_printer import dictionary_text, string_text
from workbench.syntax.foreign import TEXT, print_foreign_op
from workbench.syntax.template import template_of

# While printing, each op's text is wrapped in these, so that `listing` can tell whose a line is.
_OPEN, _CLOSE = "\x01", "\x02"


class Printer:
    """An op's `print(printer)` method returns the text after its name, built with these methods."""

    def __init__(self, names: dict[Value, str], generic: bool = False) -> None:
        self.names = names
        self.generic = generic
        self.printed: list[Operation] = []
        self._indent = ""

    def value(self, value: Index) -> str:
        return str(value) if isinstance(value, int) else self.names.get(value, "%<undefined>")

    def values(self, values: Iterable[Index]) -> str:
        return ", ".join(map(self.value, values))

    def arguments(self, values: Iterable[Value]) -> str:
        return ", ".join(f"{self.value(value)}: {value.type}" for value in values)

    def assignments(self, arguments: Sequence[Value], values: Sequence[Value]) -> str:
        pairs = zip(arguments, values, strict=True)
        return "(" + ", ".join(f"{self.value(a)} = {self.value(v)}" for a, v in pairs) + ")"

    def signature(self, op: Operation) -> str:
        return str(FunctionType(types_of(op.operands), op.result_types))

    def attributes(self, op: Operation, shown: Collection[str] = (), keyword: bool = False) -> str:
        """The attributes other than those already `shown`, after a space; or nothing."""
        rest = {key: op.canonical_attribute(key) for key in op.attributes if key not in shown}
        return f"{' attributes' * keyword} {dictionary_text(rest)}" if rest else ""

    def newline(self) -> str:
        return "\n" + self._indent

    def region(self, region: Region, label: bool = True, implicit_end: bool = False) -> str:
        """Without a `label`, the op has shown the first block's arguments itself."""
        lines, outer = ["{"], self._indent
        self._indent += "  "
        for number, block in enumerate(region.blocks):
            if number or (label and block.arguments) or (self.generic and not block.first):
                arguments = f"({self.arguments(block.arguments)})" if block.arguments else ""
                lines.append(f"{outer}^bb{number}{arguments}:")
            ops = block.ops
            if implicit_end and ops and not ops[-1].operands:
                ops.pop()
            lines += [self._indent + self.op(op) for op in ops]
        self._indent = outer
        return "\n".join([*lines, outer + "}"])

    def by_template(self, op: Operation, syntax: str) -> str:
        return template_of(type(op), syntax).print(op, self)

    def op(self, op: Operation) -> str:
        self.printed.append(op)
        names = [self.value(result) for result in op.results]
        if names and names[0].endswith("#0"):
            names = [f"{names[0][:-2]}:{len(names)}"]
        results = f"{', '.join(names)} = " if names else ""
        return f"{_OPEN}{results}{self.op_without_results(op)}{_CLOSE}"

    def op_without_results(self, op: Operation) -> str:
        if not self.generic and hasattr(op, "print") and op.fits_custom_form:
            return _printed_name(op) + op.print(self)
        if TEXT in op.attributes:
            return print_foreign_op(op, self)
        if not self.generic and op.syntax is not None and op.fits_custom_form:
            return _printed_name(op) + self.by_template(op, op.syntax)
        text = f"{string_text(op.name)}({self.values(op.operands)})"
        if SUCCESSORS in op.attributes:
            text += f"[{', '.join(f'^bb{number}' for number in op.attributes[SUCCESSORS])}]"
        hidden = SUCCESSORS, *op.unwritten
        own = [k for k in op.attributes if k in op.attribute_fields or k in op.property_keys]
        written = {key: op.canonical_attribute(key) for key in own if key not in hidden}
        if properties := op.implied_attributes() | written:
            text += f" <{dictionary_text(properties)}>"
        if op.regions:
            text += f" ({', '.join(map(self.region, op.regions))})"
        return f"{text}{self.attributes(op, [*own, *hidden])} : {self.signature(op)}"


def _printed_name(op: Operation) -> str:
    """As in MLIR, `builtin.` is left out, and so is `func.` directly inside a function."""
    if op.parent_op is not None and op.parent_op.name == "func.func":
        return op.name.removeprefix("func.")
    return "module" if isinstance(op, Module) else op.name


class _Namer:
    """Names the values of one function: by their authors' names where they have them."""

    def __init__(self, names: dict[Value, str]) -> None:
        self.names = names
        self._taken: set[str] = set()
        self._suffixes: dict[str, int] = {}
        self._hidden: dict[Value, None] = {}

    def _numbered(self, stem: str) -> str:
        while True:
            self._suffixes[stem] = number = self._suffixes.get(stem, -1) + 1
            if f"{stem}{number}" not in self._taken:
                return self._claim(f"{stem}{number}")

    def _claim(self, name: str) -> str:
        if name in self._taken:
            return self._numbered(f"{name}_")
        self._taken.add(name)
        return f"%{name}"

    def name_all(self, root: Operation) -> None:
        """Hidden values go last, so that they take no name that a reader would then miss."""
        self._name_op(root)
        for value in self._hidden:
            self.names[value] = self._name(value)

    def _name(self, value: Value) -> str:
        wish = _wished_name(value)
        return self._claim(wish) if wish else self._numbered("" if value.op else "arg")

    def _name_op(self, op: Operation) -> None:
        if len(op.results) > 1 and not all(map(_wished_name, op.results)):
            stem = self._numbered("")
            self.names.update((result, f"{stem}#{result.position}") for result in op.results)
        else:
            self._name_shown(op.results)
        self._hidden.update(dict.fromkeys(op.hidden_values()))
        for block in (block for region in op.regions for block in region.blocks):
            self._name_shown(block.arguments)
            for nested in block.ops:
                if nested.is_isolated:
                    _Namer(self.names).name_all(nested)
                else:
                    self._name_op(nested)

    def _name_shown(self, values: Sequence[Value]) -> None:
        self.names.update((v, self._name(v)) for v in values if v not in self._hidden)


def _wished_name(value: Value) -> str:
    if value.name and re.fullmatch(r"[A-Za-z_$.\-][\w$.\-]*", value.name, re.ASCII):
        return value.name
    if value.op is not None and value.op.is_constant:
        is_index = value.type == INDEX and "value" in value.op.attributes
        return f"c{value.op.attributes['value']}" if is_index else "cst"
    return "shared" if value.op and getattr(value.type, "in_workgroup", False) else ""


def value_names(op: Operation) -> dict[Value, str]:
    """The printed name of every value in the function that `op` is part of."""
    around = list(op.ancestors())
    namer = _Namer({})
    namer.name_all(next((outer for outer in around if outer.is_isolated), around[-1]))
    return namer.names


def name_of(value: Value) -> str:
    owner = value.op or (value.block.parent_op if value.block else None)
    known = value_names(owner).get(value) if owner else None
    return known or f"%{value.name or '<unnamed>'}"


def print_op(op: Operation, generic: bool = False) -> str:
    """The text of an op, in its custom form or in the `generic` one that every op has."""
    return Printer(value_names(op), generic).op(op).replace(_OPEN, "").replace(_CLOSE, "")


@dataclass(frozen=True)
class Listing:
    """A program's lines, each with the op that it starts, continues or closes."""

    lines: list[str]
    ops: list[Operation]


def listing(op: Operation, names: dict[Value, str] | None = None) -> Listing:
    printer = Printer(names or value_names(op))
    text = printer.op(op)
    upcoming = iter(printer.printed)
    open_ops: list[Operation] = []
    lines, owners = [], []
    for line in text.split("\n"):
        open_ops += [next(upcoming) for _ in range(line.count(_OPEN))]
        owners.append(open_ops[-1])
        del open_ops[len(open_ops) - line.count(_CLOSE) :]
        lines.append(line.replace(_OPEN, "").replace(_CLOSE, ""))
    return Listing(lines, owners)


hooks.name_of, hooks.print_op = name_of, print_op
