"""Parsing ops, regions and whole programs."""

import contextlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.ir import REGISTRY, Array, Block, Builder, Index, Module, Operation, Region, Value
from workbench.ir.branches import SUCCESSORS
from workbench.ir.crashes import NO_BUGS, crash
from workbench.ir.errors import Error, Location, counted, give_place, suggestion
from workbench.ir.notes import verify_written_notes
from workbench.ir.scope import why_out_of_scope
from workbench.ir.types import FunctionType, TensorType, Type, type_list
from workbench.ir.verifier import inferred_types
from workbench.limits import MAX_OPS
from workbench.syntax.attribute_parser import AttributeParser
from workbench.syntax.foreign import UNKNOWN_TYPE, is_foreign, read_foreign_op
from workbench.syntax.labels import LABEL, with_further_blocks
from workbench.syntax.scanner import WORD
from workbench.syntax.spellings import (
    OLDER_FORMS,
    RENAMED,
    index_vectors,
    known_kind,
    update_generic_form,
)
from workbench.syntax.template import template_of

_VALUE = re.compile(r"%([\w$.\-]+)(?:#([0-9]{1,9}))?", re.ASCII)
_RESULT = re.compile(r"%([\w$.\-]+)(?:\s*:\s*([0-9]{1,9}))?", re.ASCII)
_ALIAS = re.compile(r"([#!][\w$.\-]+)\s*=")
_ANOTHER_VALUE = re.compile(r",(?:\s++|//[^\n]*+)*+(?=%)")
_FLAG = re.compile(r"(fastmath|overflow)(?=\s*<)|(?:exact|nneg|to_nearest_even)\b")
_SCRIPT = "transform.with_named_sequence"
_OTHER_TEXTS = {
    r"HloModule\b": "this is XLA's HLO, not MLIR; in JAX, print `jax.jit(f).lower(x).as_text()`",
    r"\{ lambda\b": "this is a jaxpr, not MLIR; print `jax.jit(f).lower(x).as_text()`",
    r'\{\s*"cells"': "this is a notebook, not MLIR; open it in JupyterLab",
    r"%%mlir\b": "`%%mlir` belongs on the first line of a notebook's cell, and not in the text",
    r"#loc\d* = [^l\s]": "these locations cannot be read back; print the program again without "
    "--mlir-pretty-debuginfo",
}

Argument = tuple[str, Type]
"""The name and type of a block argument that is written outside its region."""


@dataclass
class Parts:
    """What an op's custom form has said so far."""

    operands: list[Value] = field(default_factory=list)
    result_types: list[Type] | None = None  # None: the op infers them.
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    kind: type[Operation] | None = None  # For an older spelling: the op that it is today.


class Disagreement(Error):
    """The text repeats the type of a value, and gives another."""

    def __init__(self, cause: str, location: Location, value: Value) -> None:
        super().__init__(cause, location)
        self.value = value


class Parser(AttributeParser):
    """An op's `parse(parser)` class method reads its custom form with these methods."""

    def __init__(
        self, text: str, file: str, first_line: int = 1, checks_types: bool = True
    ) -> None:
        super().__init__(text, file, first_line)
        self._checks_types = checks_types
        self._values: dict[str, Sequence[Value]] = {}
        self.op_location = Location(file)
        self._block = Block()  # The one being read.
        self.labels: dict[str, int] = {}  # Those of the region being read, numbered as they come.
        self.guessed: set[Value] = set()  # Values of unknown ops, whose types are a guess so far.
        self._ops_left = MAX_OPS
        # The rest is only for errors: each value's name in the text, and some positions.
        self.spellings: dict[Value, str] = {}
        self.statement = 0  # Of the op or alias that is being read.
        self.ends: dict[Operation, int] = {}  # Of what follows each op.
        self.named_at: dict[Value, int] = {}  # Of each block argument.
        self._latest_names: dict[str, int] = {}  # Of the latest block argument with each name.

    def module(self) -> Module:
        block = self._block
        while not self.at_end and not self.peek("{-#"):
            self.statement = self.position
            self._refuse_other_text()
            if alias := self.match(_ALIAS):
                self.define_alias(alias[1])
            else:
                block.insert(self.operation())
        module, others = block.first, block.ops[1:]
        if isinstance(module, Module) and all(_SCRIPT in op.attributes for op in others):
            for op in block.ops:
                block.remove(op)
            for script in others:  # A schedule that follows a module is meant for that.
                module.body.insert(script)
            return module
        return Module(regions=[Region(block)], location=self.location(0))

    def _refuse_other_text(self) -> None:
        for opening, cause in _OTHER_TEXTS.items():
            if re.compile(opening).match(self.text, self.position):
                raise self.error(cause)

    # Values.

    def operand(self) -> Value:
        start = self.position
        name, number = self.require(_VALUE, "a value, such as %x").groups()
        if name not in self._values:
            raise self.error(self._why_undefined(name), start)
        values = self._values[name]
        if int(number or 0) >= len(values):
            raise self.error(f"%{name} has only {counted(len(values), 'result')}", start)
        return values[int(number or 0)]

    def _why_undefined(self, name: str) -> str:
        definition = re.compile(rf"(%{re.escape(name)}(:\d+)?\s*=)|\bfunc\b(?!\.(call|return))")
        if (later := definition.search(self.text, self.position)) and later[1]:  # In this function.
            return (
                f"%{name} is used before its definition on line {self.location(later.start()).line}"
            )
        known = {f"%{n}": values[0] for n, values in self._values.items() if values}
        # The slip may be in either spelling. If it is in the definition, nothing else has that.
        unused = (each for each, value in known.items() if not value.uses)
        if hint := suggestion(f"%{name}", unused) or suggestion(f"%{name}", known):
            hint += f" (from line {self.line_of(known[hint.split('`')[1]])})"
        return f"%{name} is not defined here{hint}"

    def line_of(self, value: Value) -> int:
        """The line on which the text defines it."""
        return (value.op.location if value.op else self.location(self.named_at[value])).line

    def operands(self) -> list[Value]:
        """Any number of values. A comma that no value follows is left for the caller."""
        values = [self.operand()] if self.peek("%") else []
        while values and self.match(_ANOTHER_VALUE):
            values.append(self.operand())
        return values

    def indices(self, brackets: str = "[]") -> list[Index]:
        """`[%i, 0]`: values and integers, mixed."""
        return self.delimited(
            brackets, lambda: self.operand() if self.peek("%") else self.integer()
        )

    def skip_flags(self) -> None:
        """Flags that allow a compiler something, which we never make use of."""
        while flag := self.match(_FLAG):
            if flag[1]:
                self.bracketed_text()

    def check_types(self, values: Sequence[Value], types: Sequence[Type], start: int) -> None:
        """MLIR's text repeats the types of operands. They must be the true ones."""
        if len(values) != len(types):
            counts = f"{counted(len(values), 'operand')}, but {counted(len(types), 'type')}"
            raise self.error(f"there {'is' if len(values) == 1 else 'are'} {counts}", start)
        for value, type in zip(values, types, strict=True):
            if value in self.guessed:
                value.type = type
                self.guessed.remove(value)
            if value.type != type and self._checks_types:
                cause = f"{self.spellings[value]} is {value.type}, but is written here as {type}"
                raise Disagreement(cause, self.location(start), value)

    def types_of(self, values: Sequence[Value]) -> None:
        """Read one type for each value."""
        start = self.position
        types = []
        for position in range(len(values)):
            if position:
                self.expect(",")
            types.append(self.type())
        self.check_types(values, types, start)

    def signature(self, operands: Sequence[Value]) -> list[Type]:
        """Read `(operand types) -> result types`, and return the result types."""
        start = self.position
        type = self.type()
        if not isinstance(type, FunctionType):
            raise self.error(f"expected `(operand types) -> result types`, but found {type}", start)
        self.check_types(operands, type.inputs, start)
        return list(type.results)

    def new_name(self) -> str:
        name = self.require(_VALUE, "a name, such as %x")
        self._latest_names[name[1]] = name.start()
        return name[1]

    def argument(self) -> Argument:
        """`%x: f32`."""
        name = self.new_name()
        self.expect(":")
        type = self.type()
        self.skip_location()
        return name, type

    def assignments(self) -> tuple[list[Argument], list[Value]]:
        """`(%i = %start, %acc = %zero)`: block arguments, and the values that they start from."""

        def assignment() -> tuple[str, Value]:
            name = self.new_name()
            self.expect("=")
            return name, self.operand()

        pairs = self.delimited("()", assignment)
        return [(name, value.type) for name, value in pairs], [value for _, value in pairs]

    def implied_constant(self, value: Array, type: Type) -> Value:
        """A constant for an op whose text holds the literal itself, or takes it for granted."""
        name = "stablehlo.constant" if isinstance(type, TensorType) else "arith.constant"
        return self.builder().value(name, type=type, value=value)

    def builder(self) -> Builder:
        """For ops that the text takes for granted. They go in front of the one being read."""
        b = Builder(self._block)
        b.location = self.op_location
        return b

    def is_defined(self, name: str) -> bool:
        return name in self._values

    def _define(self, name: str, values: Sequence[Value], start: int) -> None:
        if name in self._values:
            raise self.error(f"%{name} is defined a second time; a value never changes", start)
        self._values[name] = values
        for number, value in enumerate(values):
            self.spellings[value] = f"%{name}#{number}" if len(values) > 1 else f"%{name}"
        if len(values) == 1 and not re.fullmatch(r"(arg)?\d+", name):
            values[0].name = name

    # Regions.

    def region(
        self, arguments: Sequence[Argument] = (), isolated: bool = False, implicit_end: str = ""
    ) -> Region:
        """`{ ^bb0(...): ops }`. `implicit_end` names a terminator that the text may leave out."""
        start = self.position
        outer = self._values, self._block, self.op_location, self.statement, self.labels
        self._values, self.labels = {} if isolated else self._values, {}
        known = len(self._values)
        self.expect("{")
        with self.nested():
            blocks = [self.block(start, arguments)]
            if self.peek("^") or self.labels:
                blocks = with_further_blocks(self, blocks[0], start)
        self.expect("}")
        if implicit_end and not (blocks[0].last and blocks[0].last.is_terminator):
            blocks[0].insert(REGISTRY[implicit_end](location=outer[2]))
        while len(self._values) > known:
            self._values.popitem()
        self._values, self._block, self.op_location, self.statement, self.labels = outer
        return Region(*blocks)

    def block(self, start: int, arguments: Sequence[Argument] = ()) -> Block:
        """A label, unless the op has given the arguments; and ops up to the next label or `}`."""
        if not arguments and self.match(LABEL):
            arguments = self.delimited("()", self.argument) if self.peek("(") else []
            self.expect(":")
        block = self._block = Block(type for _, type in arguments)
        for (name, type), value in zip(arguments, block.arguments, strict=True):
            self._define(name, [value], start)
            self.named_at[value] = self._latest_names.get(name, start)
            if type is UNKNOWN_TYPE:
                self.guessed.add(value)
        while not (self.peek("}") or self.peek("^")):
            self.statement = self.position
            if self.at_end:
                raise self.error("this `{` is never closed", start)
            block.insert(self.operation())
        return block

    def successor(self) -> int:
        """`^bb1`, as a number that stands for it until the whole region has been read."""
        return self.labels.setdefault(
            self.require(LABEL, "a block, such as ^bb1")[0], len(self.labels)
        )

    # Operations.

    def operation(self) -> Operation:
        start = self.position
        if not self._ops_left:
            raise self.error(f"this program has more than the limit of {MAX_OPS:,} ops")
        self._ops_left -= 1
        names = []
        if self.peek("%"):
            names = self.separated(lambda: self.require(_RESULT, "a name, such as %x").groups())
            self.expect("=")
        self.op_location = self.location()
        counts = [int(count or 1) for _, count in names]
        word = WORD.match(self.text, self.position)
        if word and not (word[0] in OLDER_FORMS or known_kind(word[0])) and is_foreign(word[0]):
            op = read_foreign_op(self, sum(counts))
        else:
            op = self._generic_form() if self.peek('"') else self._custom_form()
        self.skip_location()
        self.ends[op] = self.position
        if names and sum(counts) != len(op.results):
            raise op.error(f"has {counted(len(op.results), 'result')}, but {sum(counts)} named")
        first = 0
        for (name, _), count in zip(names, counts, strict=True):
            self._define(name, op.results[first : first + count], start)
            first += count
        return op

    def op_kind(self) -> type[Operation]:
        """Read the name of a known op."""
        start = self.position
        name = self.require(WORD, "an op")[0]
        kind = known_kind(name)
        if kind is None:
            if reason := why_out_of_scope(name):
                raise self.error(f"{reason}, such as {name}", start)
            raise self.error(f"there is no op `{name}`{suggestion(name, REGISTRY)}", start)
        return kind

    def _custom_form(self) -> Operation:
        """Today's form, or else an older one. If neither fits, the error is about today's."""
        word = WORD.match(self.text, self.position)
        if not (word and word[0] in OLDER_FORMS):
            return self._todays_form()
        if not known_kind(word[0]):
            return self._older_form(word)
        try:
            return self._todays_form()
        except Error:
            with contextlib.suppress(Error):
                return self._older_form(word)
            raise

    def _older_form(self, name: re.Match[str]) -> Operation:
        self.advance_to(name.end())
        location = self.op_location
        try:
            parts = OLDER_FORMS[name[0]](self)
            return self._build(parts.kind or REGISTRY[RENAMED.get(name[0], name[0])], parts)
        except NO_BUGS as problem:
            give_place(problem, location)
            raise

    def _todays_form(self) -> Operation:
        location, kind = self.op_location, self.op_kind()
        try:
            parts = self._custom_parts(kind)
            index_vectors(self, kind.name, parts)
            return self._build(parts.kind or kind, parts)
        except NO_BUGS as problem:
            give_place(problem, location)
            raise
        except Exception as problem:
            raise crash(problem, kind, "parse", location) from problem

    def _custom_parts(self, kind: type[Operation]) -> Parts:
        if hasattr(kind, "parse"):
            return kind.parse(self)
        if kind.syntax is None:
            message = f'{kind.name} has only the generic form: "{kind.name}"(...) : (...) -> ...'
            raise Error(message, self.op_location)
        return self.by_template(kind, kind.syntax)

    def by_template(self, kind: type[Operation], syntax: str) -> Parts:
        return template_of(kind, syntax).parse(self, Parts())

    def _generic_form(self) -> Operation:
        """`"name"(operands) <{properties}> ({regions}) {attributes} : signature`."""
        name = self.string()
        kind = known_kind(name) or Operation
        parts = Parts(self.delimited("()", self.operand))
        targets = self.delimited("[]", self.successor) if self.peek("[") else []
        if self.accept("<"):
            parts.attributes = self.dictionary()
            self.expect(">")
        properties = frozenset(parts.attributes)
        if self.peek("("):
            parts.regions = self.delimited("()", lambda: self._generic_region(kind))
        parts.attributes |= self.dictionary() | ({SUCCESSORS: tuple(targets)} if targets else {})
        self.expect(":")
        parts.result_types = self.signature(parts.operands)
        kind = update_generic_form(name, kind, parts)
        op = self._build(kind, parts, properties)
        if kind is Operation:
            op.name, op.property_keys = name, properties
        elif _leaves_out_result_types(kind):
            # Some verifiers trust the types, since the custom form cannot get them wrong.
            inferred = list(inferred_types(op))
            if inferred != op.result_types:
                raise op.error(
                    f"gives ({type_list(inferred)}), but is written with "
                    f"({type_list(op.result_types)})"
                )
        return op

    def _generic_region(self, kind: type[Operation]) -> Region:
        if not issubclass(kind, Module) and self.accept("{", "}"):
            return Region()
        return self.region(isolated=kind.is_isolated)

    def _build(
        self, kind: type[Operation], parts: Parts, properties: Collection[str] = ()
    ) -> Operation:
        types = parts.result_types
        op = kind(parts.operands, types or (), parts.attributes, parts.regions, self.op_location)
        if types is None:
            op.set_result_types(inferred_types(op))
        if kind is not Operation:
            verify_written_notes(op, properties)
        return op


def _leaves_out_result_types(kind: type[Operation]) -> bool:
    if kind.syntax is None or hasattr(kind, "parse") or not kind.num_results:
        return False
    return "$type(results)" not in kind.syntax and "signature" not in kind.syntax
