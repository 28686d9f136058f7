"""More of `vector`: products, scans, other views of the lanes, and accesses lane by lane."""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from workbench.dialects.memref import is_contiguous
from workbench.dialects.shared import numerics
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.dialects.shared.fused import fused_multiply_add
from workbench.dialects.shared.shaped import checked_position, current
from workbench.dialects.shared.verifying import (
    verify_axes,
    verify_can_hold,
    verify_indices,
    verify_integer_indices,
    verify_results,
    verify_same_element,
)
from workbench.dialects.vector.masks import vector_type
from workbench.dialects.vector.reductions import KIND
from workbench.ir import Array, Operation, Run, TensorType, Type, Value, VectorType, types_of
from workbench.ir.fields import (
    BOOL,
    INT,
    MAP,
    Attr,
    Operand,
    Operands,
    OptionalOperand,
    enum,
    list_of,
)
from workbench.ir.types import I1, INDEX, SCALARS, MemRefType, ScalarType, row_major_strides
from workbench.limits import MAX_VECTOR_LANES
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import dictionary_text

_ITERATOR = enum(["parallel", "reduction"], "vector.iterator_type<{}>")


class Combining(Operation):
    """An op that combines numbers in one of the 13 ways."""

    kind = Attr(KIND, "add")

    @property
    def combining(self) -> CombiningKind:
        return KINDS[self.kind]

    def verify(self) -> None:
        element = self.type.element
        if element.kind == "uint" or self.combining.op_name(element) is None:
            raise self.error(f"cannot combine elements of {element} by <{self.kind}>")

    def combine(self, x: Array, y: Array) -> Array:
        return self.combining.compute(x, y, self.type.element)

    def multiply(self, run: Run, x: Array, y: Array) -> Array:
        x, y = np.broadcast_arrays(*(each.astype(run.dtype(self.type)) for each in (x, y)))
        return KINDS["mul"].compute(x, y, self.type.element)


class Contract(Combining):
    """A matrix product or its kin, on vectors. As in `linalg.generic`, maps say which."""

    name = "vector.contract"
    lhs = Operand(VectorType)
    rhs = Operand(VectorType)
    acc = Operand(ScalarType, VectorType)
    indexing_maps = Attr(list_of(MAP))
    iterator_types = Attr(list_of(_ITERATOR))
    hints = ("fastmath",)

    @property
    def loops(self) -> list[list[int]]:
        """For each operand, the loop that runs along each of its dimensions."""
        return [[n for n in map.picked if n is not None] for map in self.indexing_maps]

    @property
    def reduction_loops(self) -> list[int]:
        return [loop for loop, kind in enumerate(self.iterator_types) if kind == "reduction"]

    def sizes(self, shapes: Iterable[Sequence[int]]) -> dict[int, int]:
        """The length of each loop, from the shapes of the operands."""
        found: dict[int, int] = {}
        for loops, shape in zip(self.loops, shapes, strict=True):
            for loop, size in zip(loops, shape, strict=True):
                if found.setdefault(loop, size) != size:
                    raise self.error(f"runs loop d{loop} along {found[loop]} and {size} lanes")
        return found

    def verify(self) -> None:
        super().verify()
        everything, ranks = (
            set(range(len(self.iterator_types))),
            [x.type.rank for x in self.operands],
        )
        if (
            [len(map.results) for map in self.indexing_maps] != ranks
            or [len(set(loops)) for loops in self.loops] != ranks
            or {*self.loops[0], *self.loops[1]} != everything
            or set(self.loops[2]) != everything - set(self.reduction_loops)
        ):
            raise self.error("needs a map for each operand, which picks a loop for each dimension")
        self.sizes(x.type.shape for x in self.operands)
        for factor in self.operands[:2]:
            verify_can_hold(self, self.type, factor)
        if self.type != self.acc.type:
            raise self.error(f"gives {self.type}, but {self.acc} is {self.acc.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        order, total = [*self.reduction_loops, *self.loops[2]], operands[2]

        def spread(x: Array, loops: list[int]) -> Array:
            x = x.transpose(np.argsort([order.index(loop) for loop in loops]))
            return np.expand_dims(x, [a for a, loop in enumerate(order) if loop not in loops])

        products = self.multiply(run, *map(spread, operands[:2], self.loops))
        for step in products.reshape(-1, *total.shape):
            total = self.combine(total, step)
        return total

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        trait = parser.attribute()
        if not isinstance(trait, dict):
            raise parser.expected("{indexing_maps = [...], iterator_types = [...]} before this")
        syntax = " $lhs, $rhs, $acc$attrs : $type(lhs), $type(rhs) into $type(results)"
        parts = parser.by_template(cls, syntax)
        parts.attributes |= trait
        return parts

    def print(self, printer: Printer) -> str:
        trait = {key: self.canonical_attribute(key) for key in self.attributes}
        text = dictionary_text(trait | {"iterator_types": self.iterator_types})
        types = f"{self.lhs.type}, {self.rhs.type} into {self.type}"
        return f" {text} {printer.values(self.operands)} : {types}"


class OuterProduct(Combining):
    """Each lane of one vector times each of another, or times a scalar; and an accumulator."""

    name = "vector.outerproduct"
    syntax = " $lhs, $rhs(?, $acc?)$attrs : $type(lhs), $type(rhs)"
    lhs = Operand(VectorType)
    rhs = Operand(ScalarType, VectorType)
    acc = OptionalOperand(VectorType)

    @property
    def is_fused(self) -> bool:
        """Whether the product and the sum round as one."""
        return self.acc is not None and self.kind == "add" and self.type.element.kind == "float"

    def infer_types(self) -> Sequence[Type]:
        lhs, rhs = vector_type(self.lhs), self.rhs.type
        scalable = *lhs.scalable, *getattr(rhs, "scalable", ())
        return [VectorType([*lhs.shape, *rhs.shape], lhs.element, scalable)]

    def verify(self) -> None:
        super().verify()
        verify_same_element(self, *self.operands)
        if self.lhs.type.rank != 1 or self.rhs.type.rank > 1:
            raise self.error("multiplies a 1-D vector by another, or by a scalar")
        if self.acc and self.acc.type != self.type:
            raise self.error(f"gives {self.type}, but {self.acc} is {self.acc.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        x, y, *acc = operands
        x = x.reshape(-1, *[1] * y.ndim)
        if self.is_fused:
            return fused_multiply_add(*map(numerics.widened, (x, y, *acc)))
        return self.combine(self.multiply(run, x, y), *acc) if acc else self.multiply(run, x, y)


class Scan(Combining):
    """Running totals along one dimension, and the last of them. An inclusive scan has no start."""

    name = "vector.scan"
    source = Operand(VectorType)
    start = Operand(VectorType)
    reduction_dim = Attr(INT)
    inclusive = Attr(BOOL)
    num_results = 2

    def infer_types(self) -> Sequence[Type]:
        return types_of(self.operands)

    def verify(self) -> None:
        super().verify()
        verify_axes(self, [self.reduction_dim], self.source, "runs along")
        others = [dim for dim in range(self.source.type.rank) if dim != self.reduction_dim]
        wanted = vector_type(self.source).with_dims(others)
        if self.start.type != wanted or self.result_types != self.infer_types():
            raise self.error(f"needs to start from a {wanted}, and gives its operands' types")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        rows = list(np.moveaxis(operands[0], self.reduction_dim, 0))
        terms = rows if self.inclusive else [operands[1], *rows[:-1]]
        totals = list(itertools.accumulate(map(np.asarray, terms), self.combine))
        return [np.stack(totals, self.reduction_dim), totals[-1]]

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        kind = "".join(parser.delimited("<>", parser.word))
        parts = parser.by_template(cls, ", $source, $start$attrs : $type(operands)")
        parts.attributes["kind"] = kind
        return parts

    def print(self, printer: Printer) -> str:
        return printer.by_template(self, " <$kind>, $source, $start$attrs : $type(operands)")


class BitCast(Operation):
    """The same bits, cut into lanes of another width. A lane's lowest bits come first."""

    name = "vector.bitcast"
    syntax = " $source$attrs : $type(source) to $type(results)"
    source = Operand(VectorType)

    def verify(self) -> None:
        types = vector_type(self.source), vector_type(self.result)
        if len({(t.rank, t.shape[:-1], t.scalable, t.size * t.element.bits) for t in types}) > 1:
            raise self.error("cannot cut the bits of {} into {}".format(*types))
        for element in (type.element for type in types):
            if element.kind == "index" or f"i{element.bits}" not in SCALARS:
                raise self.error(f"cannot tell which bits an element of {element} has")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        old, new = self.source.type.element, self.type.element
        data = np.ascontiguousarray(operands[0], old.dtype).reshape(-1, 1).view(np.uint8)
        bits = np.unpackbits(data, 1, old.bits, bitorder="little").reshape(-1, new.bits)
        return np.packbits(bits, 1, bitorder="little").view(new.dtype).reshape(run.shape(self.type))


def _with_lanes(type: VectorType, count: Callable[[int], int]) -> VectorType:
    shape = [*type.shape[:-1], count((type.shape or [1])[-1])]
    return VectorType(shape, type.element, type.scalable or [False])


class Interleave(Operation):
    """A lane of the first vector, one of the second, the next of the first, and so on."""

    name = "vector.interleave"
    syntax = " $lhs, $rhs$attrs : $type(lhs) -> $type(results)"
    lhs = Operand(VectorType)
    rhs = Operand(VectorType)

    def verify(self) -> None:
        wanted = _with_lanes(vector_type(self.lhs), lambda lanes: 2 * lanes)
        if self.lhs.type != self.rhs.type or self.type != wanted:
            raise self.error(f"needs two operands of {self.lhs.type}, and gives {wanted}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return np.stack(operands, -1).reshape(run.shape(self.type))


class Deinterleave(Operation):
    """The even lanes, and the odd ones."""

    name = "vector.deinterleave"
    source = Operand(VectorType)
    num_results = 2

    def verify(self) -> None:
        whole = _with_lanes(vector_type(self.results[0]), lambda lanes: 2 * lanes)
        if self.source.type != whole or len(set(self.result_types)) > 1:
            raise self.error(f"cannot cut {self.source.type} into two of {self.type}")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return [operands[0][..., first::2] for first in (0, 1)]

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = parser.by_template(cls, " $source$attrs : $type(source) -> $type(results)")
        parts.result_types = (parts.result_types or []) * 2
        return parts

    def print(self, printer: Printer) -> str:
        return f"{printer.by_template(self, ' $source$attrs : $type(source)')} -> {self.type}"


class ToElements(Operation):
    """Each lane as a scalar, in row-major order."""

    name = "vector.to_elements"
    syntax = " $source$attrs : $type(source)"
    source = Operand(VectorType)
    num_results = None

    def infer_types(self) -> Sequence[Type]:
        if any(vector_type(self.source).scalable) or self.source.type.size > MAX_VECTOR_LANES:
            raise self.error(f"cannot give a result for each lane of {self.source.type}")
        return [self.source.type.element] * self.source.type.size

    def verify(self) -> None:
        verify_results(self)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return list(operands[0].flat)


class LaneAccess(Operation):
    """Each active lane has an element of its own, at some distance from `indices`.

    A distance is counted along the last axis, and on through the rows of a contiguous array.
    Without `distances`, the active lanes have neighbouring elements.
    """

    base: Operand
    indices: Operands
    mask: Operand
    lanes: Operand  # What is stored, or what a lane that is switched off gets.
    hints = ("alignment",)

    @property
    def distances(self) -> Value | None:
        return getattr(self, "offsets", None)

    @property
    def runs_on(self) -> bool:
        return isinstance(self.base.type, TensorType) or is_contiguous(self.base.type)

    def writes_to(self, buffer: Value) -> bool:
        return not self.results

    def verify(self) -> None:
        verify_indices(self, self.base, self.indices)
        verify_same_element(self, self.base, self.lanes, *self.results)
        for value in filter(None, (self.mask, self.distances, *self.results)):
            if value.type.with_element(I1) != self.lanes.type.with_element(I1):
                raise self.error(f"needs the lanes of {self.lanes.type}, unlike {value.type}")
        if self.distances:
            verify_integer_indices(self, self.distances)
        if self.mask.type.element != I1 or not self.indices:
            raise self.error("needs a mask of booleans, and an array of rank 1 or more")

    def evaluate(self, run: Run, *operands: Array) -> Any:
        base, mask, lanes = map(run.value, (self.base, self.mask, self.lanes))
        start = current(run, self.indices)
        steps = run.value(self.distances)[mask] if self.distances else np.arange(mask.sum())
        if self.runs_on:
            first = sum(map(operator.mul, start, row_major_strides(base.shape)))
            (flat,) = checked_position(self, base.reshape(-1), [first + steps.astype(np.int64)])
            position = np.unravel_index(flat, base.shape) if flat.size else (flat,) * base.ndim
        else:
            position = np.broadcast_arrays(*start[:-1], start[-1] + steps.astype(np.int64))
            position = checked_position(self, base, position)
        if self.results:
            lanes = lanes.copy()
            lanes[mask] = base[position]
            return lanes
        base[position] = lanes[mask]
        return run.note_write(self, base, position)


class Gather(LaneAccess):
    """Loads each active lane from a place of its own."""

    name = "vector.gather"
    syntax = (
        " $base[$indices] [$offsets], $mask, $lanes$attrs"
        " : $type(base), $type(offsets), $type(mask), $type(lanes) into $type(results)"
    )
    base = Operand(TensorType, MemRefType)
    indices = Operands(INDEX)
    offsets = Operand(VectorType)
    mask = Operand(VectorType)
    lanes = Operand(VectorType)


class Scatter(LaneAccess):
    """Stores each active lane to a place of its own. Of two with one place, the later wins."""

    name = "vector.scatter"
    syntax = Gather.syntax.partition(" into")[0]
    base = Operand(MemRefType)
    indices = Operands(INDEX)
    offsets = Operand(VectorType)
    mask = Operand(VectorType)
    lanes = Operand(VectorType)
    num_results = 0


class ExpandLoad(LaneAccess):
    """Loads neighbouring elements into the active lanes."""

    name = "vector.expandload"
    syntax = (
        " $base[$indices], $mask, $lanes$attrs"
        " : $type(base), $type(mask), $type(lanes) into $type(results)"
    )
    base = Operand(MemRefType)
    indices = Operands(INDEX)
    mask = Operand(VectorType)
    lanes = Operand(VectorType)


class CompressStore(ExpandLoad):
    """Stores the active lanes side by side."""

    name = "vector.compressstore"
    syntax = ExpandLoad.syntax.partition(" into")[0]
    num_results = 0
