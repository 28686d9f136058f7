"""What is known of a function's sizes, after reading its ops up to some place."""

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from workbench import build
from workbench.analysis.ranges import range_of
from workbench.dialects import scf
from workbench.dialects.builtin import SignCast
from workbench.dialects.shared.shaped import DimOp
from workbench.ir import INDEX, Operation, TensorType, Value
from workbench.ir.constraints import Relation, Size
from workbench.ir.known import Index, constant_value, known, known_size, origin_of
from workbench.passes.shared.constraints import formulas
from workbench.passes.shared.constraints.formulas import Formula, Unknown, is_natural, unknown

_LONGEST_FORMULA = 400  # In letters. Each of a chain of squarings would double it.
_LONGEST_LIST = 64  # A longer tensor holds data, and not sizes.
_ARITHMETIC: dict[str, Callable[[Size, Size], Size]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.floordivsi": formulas.quotient,
    "arith.maxsi": formulas.maximum,
}
# These give the elements of their operands, in order.
_LISTING = ("tensor.from_elements", "stablehlo.reshape", "stablehlo.concatenate")


class Knowledge:
    def __init__(self) -> None:
        self._shapes: dict[Value, Sequence[Size]] = {}
        self._numbers: dict[Value, Sequence[Size]] = {}
        self._equal: ChainMap[Unknown, Size] = ChainMap()
        self._natural: ChainMap[Size, None] = ChainMap()

    # Formulas for values.

    def shape(self, value: Value) -> list[Size]:
        def dim(axis: int) -> Formula:
            return unknown(f"{value.id:09}.{axis}", lambda: build.size_of(value, axis), True)

        noted, sizes = self._shapes.get(value), []
        for axis in range(value.type.rank):
            if (size := known_size(value, axis)) is not None:
                sizes.append(self.index(size))
            else:
                sizes.append(self._simplest(noted[axis] if noted else None, dim(axis)))
        return sizes

    def index(self, index: Index) -> Size:
        return index if isinstance(index, int) else self.numbers(index, [])[0]

    def numbers(self, value: Value, shape: Sequence[int]) -> list[Size]:
        """The elements of an integer tensor of this shape, or one index."""
        if (constant := constant_value(value)) is not None:
            return [min(int(number), 2**63 - 1) for number in constant.flat]

        def element(position: tuple[int, ...]) -> Formula:
            def make() -> Index:
                return value if value.type == INDEX else build.index_in(value, position)

            is_natural = value.type.element.kind == "uint" or range_of(value).low >= 0
            return unknown(f"{value.id:09}{list(position)}", make, is_natural)

        noted = self._numbers.get(value) or [None] * math.prod(shape)
        return list(map(self._simplest, noted, map(element, np.ndindex(*shape))))

    def _simplest(self, noted: Size | None, opaque: Formula) -> Size:
        is_useful = noted is not None and len(str(noted)) <= _LONGEST_FORMULA
        return formulas.substituted(noted if is_useful else opaque, self._equal)

    def note_shape(self, value: Value, sizes: Sequence[Size]) -> None:
        self._shapes[value] = sizes

    def read(self, op: Operation) -> None:
        """Learn what an op says about the sizes or the numbers of its results."""
        for result in op.results:
            if not result.type.is_static and (tied := op.tied_operand(result)):
                self.note_shape(result, self.shape(tied))
        if isinstance(op, SignCast):
            self.note_shape(op.result, self.shape(op.source))
        elif isinstance(op, scf.For):
            handed_on = zip(
                op.inits, op.carried, op.body.terminator.operands, op.results, strict=True
            )
            for init, carried, yielded, result in handed_on:
                if origin_of(yielded) is carried:  # It is only updated, so it keeps its shape.
                    self._shapes[carried] = self._shapes[result] = self.shape(init)
        elif len(op.results) == 1 and _may_hold_sizes(op.result) and (found := self._computed(op)):
            self._numbers[op.result] = found

    def _computed(self, op: Operation) -> Sequence[Size] | None:
        def listed(value: Value) -> list[Size]:
            return self.numbers(value, value.type.shape)

        source = op.operands[0] if op.operands else None
        if source is None:
            return None
        if op.name == "shape.shape_of":
            return self.shape(source)
        if op.name == "stablehlo.get_dimension_size":
            return [self.shape(source)[op.attributes["dimension"]]]
        if isinstance(op, DimOp) and isinstance((axis := known(op.axis)), int):
            return self.shape(source)[axis : axis + 1]
        is_widening = op.name == "stablehlo.convert" and op.type.element.name in ("i64", "index")
        if (op.name in _LISTING or is_widening) and op.type.rank <= 1:
            if all(map(_may_hold_sizes, op.operands)):
                return [number for operand in op.operands for number in listed(operand)]
        elif op.type == INDEX and op.name in _ARITHMETIC:
            return [_ARITHMETIC[op.name](*map(self.index, op.operands))]
        elif op.type == INDEX and op.name == "arith.select" and (test := source.op):
            if test.attributes.get("predicate") == "eq" and test.operands[0].type == INDEX:
                return [formulas.if_equal(*map(self.index, (*test.operands, *op.operands[1:])))]
        elif op.type == INDEX and (place := _place_of_index(op)):
            return listed(place[0])[place[1] : place[1] + 1]
        return None

    # What has been asserted.

    def proves(self, x: Size, relation: Relation, y: Size) -> bool:
        return all(is_natural(n) or n in self._natural for n in self._margins(x, relation, y))

    def refutes(self, x: Size, relation: Relation, y: Size) -> bool:
        return any(is_natural(-1 - margin) for margin in self._margins(x, relation, y))

    def assume(self, x: Size, relation: Relation, y: Size) -> None:
        self._natural.update(dict.fromkeys(self._margins(x, relation, y)))
        x, y = (formulas.substituted(size, self._equal) for size in (x, y))
        is_simple = all(isinstance(size, int) or size.only_unknown for size in (x, y))
        if relation == "==" and is_simple and x != y:
            # Keep a number in place of an unknown, and a size in place of what may be negative.
            kept, dropped = sorted(
                (x, y), key=lambda n: (isinstance(n, Formula), not is_natural(n), str(n))
            )
            if isinstance(dropped, Formula) and dropped.only_unknown:
                self._equal[dropped.only_unknown] = kept

    def _margins(self, x: Size, relation: Relation, y: Size) -> list[Size]:
        """The relation holds if none of these is negative."""
        excess = formulas.substituted(x - y, self._equal)
        return {">=": [excess], "<=": [0 - excess], "==": [excess, 0 - excess]}[relation]

    @contextmanager
    def inside_region(self) -> Iterator[None]:
        """What is asserted in a region does not hold after it, since the region may never run."""
        outside = self._equal, self._natural
        self._equal, self._natural = self._equal.new_child(), self._natural.new_child()
        yield
        self._equal, self._natural = outside


def _may_hold_sizes(value: Value) -> bool:
    type = value.type
    is_list = isinstance(type, TensorType) and 0 <= type.size <= _LONGEST_LIST
    return type == INDEX or (is_list and type.element.is_integer)


def _place_of_index(op: Operation) -> tuple[Value, int] | None:
    """If `op` reads an index out of a list, as `index_in` does: the list, and the place in it."""
    read = op.operands[0].op if op.name in ("arith.index_cast", "arith.index_castui") else op
    if read is None or read.name != "tensor.extract":
        return None
    source, *indices = read.operands
    source = source.op.source if isinstance(source.op, SignCast) else source
    position, shape = [known(index) for index in indices], source.type.shape
    is_inside = all(isinstance(i, int) and 0 <= i < n for i, n in zip(position, shape, strict=True))
    keeps_sign = (source.type.element.kind == "uint") == (op.name == "arith.index_castui")
    if not (is_inside and keeps_sign and _may_hold_sizes(source)):
        return None
    return source, list(np.ndindex(*shape)).index(tuple(position))
