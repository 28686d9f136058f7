"""What the six LinalgExt ops share: their text, and how their loops run along their operands."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from workbench import build
from workbench.dialects.indexing import load, store  # noqa: F401
from workbench.dialects.shared.terminator import Terminator
from workbench.dialects.tiling import Box, Tileable
from workbench.ir import SEGMENTS, Builder, Constraints, FromTypes, Index, Value
from workbench.ir.types import MemRefType, TensorType, type_list
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

T = TypeVar("T")


class Yield(Terminator):
    """Ends the region of a LinalgExt op, and gives its value."""

    name = "iree_linalg_ext.yield"


class ExtOp(Tileable):
    """A subclass says which loop runs along each axis of each operand. Its tiles follow from it."""

    num_regions = 1
    terminators = ("iree_linalg_ext.yield",)
    clauses: ClassVar[tuple[str, ...]] = ()  # The attributes that are written as `key(value)`.

    def loops_along(self, position: int) -> Sequence[int | None]:
        """For each axis of an operand, its loop. None: every iteration may touch the whole axis."""
        return range(self.operands[position].type.rank)

    def axes_of_loop(self, loop: int) -> list[tuple[int, int]]:
        alongs = map(self.loops_along, range(len(self.operands)))
        return [(i, a) for i, loops in enumerate(alongs) for a, n in enumerate(loops) if n == loop]

    # Checks that the verifiers share.

    def verify_counts(self, inputs: Sequence[int], outputs: int) -> None:
        if len(self.inputs) not in inputs or len(self.outputs) != outputs:
            raise self.error(
                f"needs {' or '.join(map(str, inputs))} `ins` and {outputs} `outs`, but has "
                f"{len(self.inputs)} and {len(self.outputs)}"
            )

    def verify_loops(self, scalars: int = 0) -> None:
        """Each operand, after some scalars, must have its axes, in the sizes of their loops."""
        for position, operand in list(enumerate(self.operands))[scalars:]:
            rank = len(self.loops_along(position))
            if not isinstance(operand.type, TensorType | MemRefType) or operand.type.rank != rank:
                raise self.error(
                    f"needs {operand} to be a tensor or memref of rank {rank}, not {operand.type}"
                )
        self.constrain(FromTypes(self))

    def constrain(self, c: Constraints) -> None:
        for loop in range(len(self.loop_kinds())):
            bound, *others = (c.shape(self.operands[i])[a] for i, a in self.axes_of_loop(loop))
            for size in others:
                bound = c.same(
                    bound, size, f"runs loop {loop} along axes of different sizes: %d and %d"
                )

    # The tiling interface.

    def iteration_domain(self, b: Builder) -> list[Index]:
        """Each loop gets the largest of its sizes. If they differ, a bounds check will fail."""
        places = map(self.axes_of_loop, range(len(self.loop_kinds())))
        sizes = ([build.size_of(self.operands[i], axis) for i, axis in each] for each in places)
        return [functools.reduce(build.maximum, each) for each in sizes]

    def operand_tile(self, b: Builder, position: int, tile: Box) -> Box | None:
        operand, loops = self.operands[position], self.loops_along(position)
        if all(loop is None for loop in loops):
            return None
        offsets = [0 if loop is None else tile[0][loop] for loop in loops]
        sizes = [
            build.size_of(operand, axis) if loop is None else tile[1][loop]
            for axis, loop in enumerate(loops)
        ]
        return offsets, sizes

    def call_region(self, b: Builder, *arguments: Value) -> Value:
        """Copy the region to `b`, and give what it yields."""
        return build.inline(self.body, arguments)[0]

    # Text: `{attributes} key(value) ins(...) outs(...) {region} -> types`.

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = Parts(attributes=parser.dictionary())
        cls.parse_clauses(parser, parts)
        parts.attributes |= parser.dictionary()
        cls.parse_operands(parser, parts)
        parts.regions = [parser.region()] if cls.num_regions else []
        parts.result_types = []
        if parser.accept("->" if cls.num_regions else ":"):
            parts.result_types = parser.result_types() if parser.peek("(") else parser.types()
        return parts

    @classmethod
    def parse_clauses(cls, parser: Parser, parts: Parts) -> None:
        for key in cls.clauses:
            parser.expect(key, "(")
            parts.attributes[key] = parser.attribute()
            parser.expect(")")

    def print(self, printer: Printer) -> str:
        text = self.print_clauses(printer) + self.print_operands(printer)
        text += "".join(f" {printer.region(region)}" for region in self.regions)
        arrow = "->" if self.regions else ":"
        return f"{text} {arrow} {type_list(self.result_types)}" if self.results else text

    def print_clauses(self, printer: Printer) -> str:
        text = printer.attributes(self, [SEGMENTS, *self.clauses])
        return text + "".join(f" {key}({self.clause_value(key)})" for key in self.clauses)

    def clause_value(self, key: str) -> str:
        value = self.canonical_attribute(key)
        return str(value) if type(value) is int else attribute_text(value)


def kinds_around(rank: int, axis: int) -> list[str]:
    """The loop kinds of an op that works along one axis, on each row by itself."""
    return ["reduction" if loop == axis else "parallel" for loop in range(rank)]


def without(items: Sequence[T], axis: int) -> list[T]:
    return [*items[:axis], *items[axis + 1 :]]


@contextmanager
def each_row(sizes: Sequence[Index], axis: int) -> Iterator[Row]:
    """Loops over every axis but one."""
    with build.nest(without(sizes, axis)) as others:
        yield lambda index: [*others[:axis], index, *others[axis:]]


Row = Callable[[Index], list[Index]]
"""From an index along one row to the position of that element."""
