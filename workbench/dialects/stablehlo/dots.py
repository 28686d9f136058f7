"""Dot products: of vectors, of matrices, and of any axes of any two tensors."""

import math
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.shared.structs import struct
from workbench.dialects.shared.verifying import verify_axes
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.ir import Array, Attr, DialectAttribute, Run
from workbench.ir.constraints import Constraints, FromArrays, Size
from workbench.ir.fields import ANY, refused
from workbench.syntax import Parser, Parts, Printer

_SHORT_SUM = 32


class DotDimensions(NamedTuple):
    """Axes come in pairs: the nth of `lhs` goes with the nth of `rhs`."""

    lhs_batching_dimensions: tuple[int, ...] = ()
    rhs_batching_dimensions: tuple[int, ...] = ()
    lhs_contracting_dimensions: tuple[int, ...] = ()
    rhs_contracting_dimensions: tuple[int, ...] = ()


class Side(NamedTuple):
    """The axes of one operand, by the part that they play."""

    batch: tuple[int, ...]
    free: tuple[int, ...]
    contracting: tuple[int, ...]


class AnyDot(Contraction):
    """The result has the batch axes, then the free axes of `lhs`, then those of `rhs`."""

    @property
    def dimensions(self) -> DotDimensions:
        raise NotImplementedError

    @property
    def sides(self) -> list[Side]:
        def side(rank: int, batch: tuple[int, ...], contracting: tuple[int, ...]) -> Side:
            free = tuple(axis for axis in range(rank) if axis not in batch + contracting)
            return Side(batch, free, contracting)

        return [side(x.type.rank, *self.dimensions[i::2]) for i, x in enumerate(self.operands)]

    def sizes(self, c: Constraints) -> list[Size]:
        (left, right), lhs, rhs = self.sides, c.shape(self.lhs), c.shape(self.rhs)
        pairs = zip(left.batch + left.contracting, right.batch + right.contracting, strict=True)
        paired = [
            c.same(
                lhs[a], rhs[b], f"pairs axis {a} on the left, of size %d, with axis {b}, of size %d"
            )
            for a, b in pairs
        ]
        return [
            *paired[: len(left.batch)],
            *(lhs[a] for a in left.free),
            *(rhs[b] for b in right.free),
        ]

    def verify(self) -> None:
        self.verify_precision()
        left, right = self.sides
        for what, mine, yours in zip(Side._fields, left, right, strict=True):
            if what != "free" and len(mine) != len(yours):
                raise self.error(f"cannot pair the {what} axes {list(mine)} with {list(yours)}")
        for operand, side in ((self.lhs, left), (self.rhs, right)):
            verify_axes(self, side.batch + side.contracting, operand, "pairs")
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        def matrices(x: Array, *groups: tuple[int, ...]) -> Array:
            sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
            return x.transpose(sum(groups, ())).reshape(sizes)

        (lhs, rhs), (left, right) = self.factors(run, operands), self.sides
        shape = self.sizes(FromArrays(self, operands))
        rhs = matrices(rhs, right.batch, right.contracting, right.free)
        return _matrix_products(matrices(lhs, *left), rhs).reshape(shape)

    def print_tail(self, printer: Printer, middle: str = "") -> str:
        precision = f", precision = [{', '.join(self.precision_config)}]"
        others = printer.attributes(self, self.attribute_fields)
        return (
            f"{precision * bool(self.precision_config)}{middle}{others} : {printer.signature(self)}"
        )

    @classmethod
    def parse_tail(cls, parser: Parser, parts: Parts) -> Parts:
        if parser.accept(",", "precision", "="):
            parts.attributes["precision_config"] = parser.delimited("[]", parser.word)
        if cls is DotGeneral and parser.accept(",", "algorithm", "="):
            if not parser.peek("<"):
                raise parser.expected("`<`")
            body = " ".join(parser.bracketed_text().split())
            parts.attributes["algorithm"] = DialectAttribute("stablehlo.dot_algorithm", body)
        parts.attributes |= parser.dictionary()
        parser.expect(":")
        parts.result_types = parser.signature(parts.operands)
        return parts


def _matrix_products(lhs: Array, rhs: Array) -> Array:
    """`lhs @ rhs`. Any order of summing is right, but BLAS's differs from one CPU to the next.

    So a short sum is formed term by term, which gives the same bits everywhere.
    """
    shape = *lhs.shape[:2], rhs.shape[2]
    total = np.zeros(shape, lhs.dtype)
    if lhs.shape[2] > _SHORT_SUM:
        return total + lhs @ rhs
    for k in range(lhs.shape[2]):
        x, y = lhs[:, :, k, None], rhs[:, None, k, :]
        if total.dtype.kind == "c":  # NumPy's complex product also fuses on some CPUs.
            total.real += x.real * y.real - x.imag * y.imag
            total.imag += x.real * y.imag + x.imag * y.real
        else:
            total += x * y
    return total


class Dot(AnyDot):
    """NumPy's `dot`, of vectors and matrices."""

    name = "stablehlo.dot"

    @property
    def dimensions(self) -> DotDimensions:
        return DotDimensions((), (), (self.lhs.type.rank - 1,), (0,))

    def verify(self) -> None:
        for operand in self.operands:
            if operand.type.rank not in (1, 2):
                raise self.error(f"takes vectors and matrices, but {operand} is {operand.type}")
        super().verify()

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        return cls.parse_tail(parser, Parts(parser.operands()))

    def print(self, printer: Printer) -> str:
        return f" {printer.values(self.operands)}{self.print_tail(printer)}"


class DotGeneral(AnyDot):
    """Multiplies, and sums over pairs of contracting axes, once for each element of the batch."""

    name = "stablehlo.dot_general"
    dot_dimension_numbers = Attr(struct(DotDimensions, "stablehlo.dot"))
    algorithm = Attr(ANY, None)  # Like the precision, it permits shortcuts that we do not take.
    block_scaling_config = Attr(refused("Workbench has no scaled blocks"), None)
    sparsity_config = Attr(refused("Workbench has no sparse operands"), None)

    @property
    def dimensions(self) -> DotDimensions:
        return self.dot_dimension_numbers

    def verify(self) -> None:
        super().verify()
        if self.algorithm is not None and not isinstance(self.algorithm, DialectAttribute):
            raise self.error("needs `algorithm` to be #stablehlo.dot_algorithm<...>")

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def paired_axes() -> list[tuple[int, ...]]:
            left = parser.delimited("[]", parser.integer)
            parser.expect("x")
            return [tuple(left), tuple(parser.delimited("[]", parser.integer))]

        operands = parser.operands()
        batch = paired_axes() if parser.accept(",", "batching_dims", "=") else [(), ()]
        parser.expect(",", "contracting_dims", "=")
        attributes = {"dot_dimension_numbers": DotDimensions(*batch, *paired_axes())}
        return cls.parse_tail(parser, Parts(operands, attributes=attributes))

    def print(self, printer: Printer) -> str:
        lists = [list(axes) for axes in self.dimensions]
        batch = f", batching_dims = {lists[0]} x {lists[1]}" if lists[0] or lists[1] else ""
        algorithm = f", algorithm = <{self.algorithm.body}>" if self.algorithm else ""
        return (
            f" {printer.values(self.operands)}{batch}, contracting_dims = {lists[2]} x {lists[3]}"
            f"{self.print_tail(printer, algorithm)}"
        )
