"""`cf`: branches between blocks. A block's arguments take the place of LLVM's phi nodes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.ir import SEGMENTS, Block, Operation, Run, Typed, Value, counted, types_of
from workbench.ir.branches import SUCCESSORS, successors
from workbench.ir.fields import INTS, SEGMENT_SIZES, Attr, Operand, Operands
from workbench.ir.types import I1, ScalarType, VectorType, type_list
from workbench.syntax import Parser, Parts, Printer


class Branch(Operation):
    """Ends a block, and goes on along one of its `edges`."""

    places = Attr(INTS, key=SUCCESSORS)
    num_results = 0
    is_terminator = True

    @property
    def passed(self) -> Sequence[Sequence[Value]]:
        """For each edge, the arguments of its target."""
        raise NotImplementedError

    def choice(self, run: Run) -> int:
        """The number of the edge to take."""
        raise NotImplementedError

    @property
    def edges(self) -> list[tuple[Block, Sequence[Value]]]:
        assert self.parent is not None
        return list(zip(successors(self.parent), self.passed, strict=True))

    def verify(self) -> None:
        if len(self.places) != len(self.passed):
            raise self.error(f"needs {counted(len(self.passed), 'block')} to go to")
        for target, values in self.edges:
            given, wanted = (type_list(types_of(each)) for each in (values, target.arguments))
            if given != wanted:
                raise self.error(f"passes ({given}) to a block that takes ({wanted})")

    @classmethod
    def with_edges(cls, parser: Parser, tested: list[Value], edges: Sequence[Edge]) -> Parts:
        operands = [*tested, *(value for _, values in edges for value in values)]
        return Parts(
            operands, [], {SUCCESSORS: [place for place, _ in edges]} | parser.dictionary()
        )

    def edge_texts(self, printer: Printer) -> list[str]:
        return [
            f"^bb{place}" + f"({printer.values(xs)} : {type_list(types_of(xs))})" * bool(xs)
            for place, xs in zip(self.places, self.passed, strict=False)
        ]


Edge = tuple[int, list[Value]]


def _edge(parser: Parser) -> Edge:
    """`^bb1(%x : f32)`."""
    place, values = parser.successor(), []
    if parser.accept("("):
        if values := parser.operands():
            parser.expect(":")
            parser.types_of(values)
        parser.expect(")")
    return place, values


class Jump(Branch):
    """Goes to another block."""

    name = "cf.br"
    arguments = Operands()

    @property
    def passed(self) -> Sequence[Sequence[Value]]:
        return [self.arguments]

    def choice(self, run: Run) -> int:
        return 0

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return cls.with_edges(parser, [], [_edge(parser)])

    def print(self, printer: Printer) -> str:
        return f" {', '.join(self.edge_texts(printer))}{printer.attributes(self, [SUCCESSORS])}"


class ConditionalBranch(Branch):
    """Goes to the first block if the condition holds, and else to the second."""

    name = "cf.cond_br"
    condition = Operand(I1)
    if_true = Operands()
    if_false = Operands()
    hints = ("branch_weights",)
    has_segments = True

    @property
    def passed(self) -> Sequence[Sequence[Value]]:
        return [self.if_true, self.if_false]

    def choice(self, run: Run) -> int:
        return 0 if run.value(self.condition) else 1

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        condition = parser.operand()
        if parser.accept("weights"):
            parser.bracketed_text()
        parser.expect(",")
        edges = parser.separated(lambda: _edge(parser))
        parts = cls.with_edges(parser, [condition], edges)
        parts.attributes[SEGMENTS] = [1, *(len(values) for _, values in edges)]
        return parts

    def print(self, printer: Printer) -> str:
        text = ", ".join([printer.value(self.condition), *self.edge_texts(printer)])
        return f" {text}{printer.attributes(self, [SUCCESSORS, SEGMENTS])}"


class Switch(Branch):
    """Goes to the block of the case that equals its flag, or else to the default one."""

    name = "cf.switch"
    flag = Operand(ScalarType)
    by_default = Operands()
    by_case = Operands()
    cases = Attr(INTS, (), key="case_values")
    case_sizes = Attr(SEGMENT_SIZES, key="case_operand_segments")
    has_segments = True

    @property
    def passed(self) -> Sequence[Sequence[Value]]:
        rest = iter(self.by_case)
        return [self.by_default, *(list(itertools.islice(rest, n)) for n in self.case_sizes)]

    def verify(self) -> None:
        if self.flag.type.element.kind != "int" or len(self.cases) != len(self.case_sizes):
            raise self.error("needs an integer to switch on, and a block for each case")
        super().verify()

    def choice(self, run: Run) -> int:
        flag, modulus = int(run.value(self.flag)), 2**self.flag.type.element.bits
        return next((n for n, case in enumerate(self.cases, 1) if (case - flag) % modulus == 0), 0)

    def canonical_attribute(self, key: str) -> Any:
        if key != "case_values":
            return super().canonical_attribute(key)
        type = VectorType([len(self.cases)], self.flag.type.element)
        return Typed(np.array(self.cases).astype(type.dtype), type)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        flag, cases = parser.operand(), []
        parser.expect(":")
        parser.types_of([flag])
        parser.expect(",", "[", "default", ":")
        edges = [_edge(parser)]
        while parser.accept(","):
            cases.append(parser.integer())
            parser.expect(":")
            edges.append(_edge(parser))
        parser.expect("]")
        parts, (first, *others) = cls.with_edges(parser, [flag], edges), [len(x) for _, x in edges]
        parts.attributes |= {SEGMENTS: [1, first, sum(others)], "case_operand_segments": others}
        parts.attributes |= {"case_values": cases} if cases else {}
        return parts

    def print(self, printer: Printer) -> str:
        pairs = zip(["default", *self.cases], self.edge_texts(printer), strict=False)
        table = ", ".join(f"{case}: {edge}" for case, edge in pairs)
        others = printer.attributes(self, self.attribute_fields)
        return f" {printer.value(self.flag)} : {self.flag.type}, [{table}]{others}"
