"""The frame of a script, and the ops that find payload and hand it around."""

from collections.abc import Sequence
from typing import Any, ClassVar

from workbench.dialects.func import Function
from workbench.dialects.shared.terminator import Terminator, verify_block
from workbench.ir import Operation, Type, lookup, types_of
from workbench.ir.fields import (
    ANY,
    BOOL,
    FLAG,
    INT,
    NAME,
    SIGNATURE,
    STRING,
    SYMBOL,
    TYPE,
    Attr,
    Kind,
    Operand,
    Operands,
    enum,
    instance_of,
    list_of,
)
from workbench.ir.types import FunctionType, OpaqueType
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

ANY_OP = OpaqueType("!transform.any_op")
MAIN = "__transform_main"
HAS_SCRIPT = "transform.with_named_sequence"

DICTIONARY: Kind[dict[str, Any]] = Kind("a dictionary", instance_of(dict))
_FAILURES = enum(
    ["", "propagate"]
)  # Upstream can also `suppress` them. Here a refusal always shows.


class Step(Operation):
    """An op of a script. One that `consumes` its first handle replaces the ops of that."""

    target = Operand(OpaqueType)
    has_effects = True
    consumes: ClassVar[bool] = False

    def infer_types(self) -> Sequence[Type]:
        return [ANY_OP] * (self.num_results or 0)


class Yield(Terminator):
    """Ends a sequence."""

    name = "transform.yield"


class NamedSequence(Operation):
    """Steps under a name. The one named `@__transform_main` is run, on the whole module."""

    name = "transform.named_sequence"
    sym_name = Attr(NAME)
    function_type = Attr(SIGNATURE)
    sym_visibility = Attr(STRING, "public")
    arg_attrs = Attr(list_of(ANY), None)
    res_attrs = Attr(list_of(ANY), None)
    num_results = 0
    num_regions = 1
    is_isolated = True
    terminators = (Yield.name,)
    has_body = Function.has_body
    print = Function.print

    def verify(self) -> None:
        verify_block(self, self.body, self.function_type.inputs, self.function_type.results)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = Function.parse(parser)
        for block in parts.regions[0].blocks:
            if not (block.last and block.last.is_terminator):
                block.insert(Yield(location=parser.op_location))
        return parts


class WithSteps(Step):
    num_regions = 1
    terminators = (Yield.name,)

    @classmethod
    def with_body(cls, parser: Parser, syntax: str) -> Parts:
        parts = parser.by_template(cls, syntax)
        parts.regions = [parser.region(implicit_end=Yield.name)]
        return parts


class TopSequence(WithSteps):
    """Steps that are run on the whole module. It is the older form of `@__transform_main`."""

    name = "transform.sequence"
    unused = Operands()
    failures = Attr(_FAILURES, key="failure_propagation_mode")
    num_results = 0

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return cls.with_body(parser, " failures($failure_propagation_mode)")

    def print(self, printer: Printer) -> str:
        return f" failures({self.failures}) {printer.region(self.regions[0])}"


class Foreach(WithSteps):
    """Runs its steps once for each op of a handle."""

    name = "transform.foreach"
    num_results = 0

    def verify(self) -> None:
        verify_block(self, self.body, [self.target.type], [])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return cls.with_body(parser, " $target : $type(target)")

    def print(self, printer: Printer) -> str:
        return printer.by_template(self, " $target : $type(target) $body")


class Include(Step):
    """Runs the steps of another sequence."""

    name = "transform.include"
    syntax = " $target failures($failure_propagation_mode) ($handles)$attrs : $signature"
    handles = Operands(OpaqueType)
    callee = Attr(SYMBOL, key="target")
    failures = Attr(_FAILURES, key="failure_propagation_mode")
    num_results = None

    @property
    def sequence(self) -> NamedSequence:
        found = lookup(self, self.callee)
        if not isinstance(found, NamedSequence):
            raise self.error(f"needs {attribute_text(self.callee)} to be a named sequence")
        return found

    def verify(self) -> None:
        if FunctionType(types_of(self.operands), self.result_types) != self.sequence.function_type:
            raise self.error(f"needs the type of its sequence, {self.sequence.function_type}")


class Match(Step):
    """The ops in a payload op that have one of some names, an interface, or some attributes."""

    name = "transform.structured.match"
    ops = Attr(list_of(STRING), None)
    interface = Attr(enum(["LinalgOp", "TilingInterface", "LoopLikeInterface"]), None)
    wanted = Attr(DICTIONARY, None, key="op_attrs")
    result_type = Attr(TYPE, None, key="filter_result_type")

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        found: dict[str, Any] = {}
        while word := next(filter(parser.accept, ("ops", "interface", "attributes")), None):
            if word == "attributes":
                found["op_attrs"] = parser.dictionary()
            else:
                (found[word],) = parser.delimited(
                    "{}", parser.attribute if word == "ops" else parser.word
                ) or [None]
        if parser.accept("filter_result_type", "="):
            found["filter_result_type"] = parser.type()
        parts = parser.by_template(cls, " in $target$attrs : $signature")
        parts.attributes |= found
        return parts

    def print(self, printer: Printer) -> str:
        text = "" if self.ops is None else f" ops{{{attribute_text(self.ops)}}}"
        text += f" interface{{{self.interface}}}" if self.interface else ""
        text += f" attributes {attribute_text(self.wanted)}" if self.wanted else ""
        text += f" filter_result_type = {self.result_type}" if self.result_type else ""
        others = printer.attributes(self, self.attribute_fields)
        return f"{text} in {printer.value(self.target)}{others} : {printer.signature(self)}"


class Cast(Step):
    """The same ops, under a type that may say which kind they are."""

    name = "transform.cast"
    syntax = " $target$attrs : $type(target) to $type(results)"


class GetParent(Step):
    """For each op, the nearest one around it that fits."""

    name = "transform.get_parent_op"
    syntax = " $target$attrs : $signature"
    op_name = Attr(STRING, None)
    isolated = Attr(FLAG, False, key="isolated_from_above")
    nth_parent = Attr(INT, 1)
    deduplicate = Attr(FLAG, False)


class GetProducer(Step):
    """For each op, the one that makes one of its operands."""

    name = "transform.get_producer_of_operand"
    syntax = " $target[$operand_number]$attrs : $signature"
    operand_number = Attr(INT)


class SplitHandle(Step):
    """A handle for each op of a handle."""

    name = "transform.split_handle"
    syntax = " $target$attrs : $signature"
    may_be_empty = Attr(BOOL, True, key="pass_through_empty_handle")
    needs_all = Attr(BOOL, True, key="fail_on_payload_too_small")
    overflow_result = Attr(INT, None)
    num_results = None


class MergeHandles(Step):
    """One handle for the ops of several."""

    name = "transform.merge_handles"
    syntax = "(? $deduplicate?) $handles$attrs : $type(results)"
    handles = Operands(OpaqueType)
    deduplicate = Attr(FLAG, False)
