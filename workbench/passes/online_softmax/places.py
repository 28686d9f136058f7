"""Following one element back through the ops that only move it.

A *place* says which element of a tensor is meant: an affine expression for each axis. A transpose,
a broadcast or a reshape changes the place, and nothing else. So however a library has spelt a
softmax, the same question decides: is this the maximum of *the row that the element is in*?
"""

import math
from collections.abc import Sequence

from workbench.dialects import stablehlo
from workbench.ir import DYNAMIC, Value
from workbench.ir.affine import AffineExpr, Binary, Dim, dims_in

Place = tuple[AffineExpr, ...]

ROW, COLUMN = Dim(0), Dim(1)
"""Of the matrix of scores: which query, and which key. Any further dims count the batch."""


def place_in(value: Value, axes: Sequence[AffineExpr]) -> Place:
    """An axis of size 1 has only the position 0."""
    return tuple(0 if n == 1 else axis for n, axis in zip(value.type.shape, axes, strict=True))


def source_of(value: Value, place: Place) -> tuple[Value, Place]:
    """The value in which this element was computed, and its place there."""
    while True:
        op, earlier = value.op, None
        if isinstance(op, stablehlo.Transpose):
            earlier = [place[op.permutation.index(axis)] for axis in range(len(place))]
        elif isinstance(op, stablehlo.BroadcastInDim):
            earlier = [place[axis] for axis in op.broadcast_dimensions]
        elif isinstance(op, stablehlo.Reshape):
            earlier = _before_reshape(place, op.type.shape, op.operand.type.shape)
        if op is None or earlier is None:
            return value, place
        value = op.operands[0]
        place = place_in(value, earlier)


def _before_reshape(
    place: Place, after: Sequence[int], before: Sequence[int]
) -> list[AffineExpr] | None:
    """None if it merges or splits the rows or the columns. The batch it may regroup."""
    if 0 in after or max(after.count(DYNAMIC), before.count(DYNAMIC)) > 1:
        return None
    new = [(axis, n) for axis, n in zip(place, after, strict=True) if n != 1]
    old = [(axis, n) for axis, n in enumerate(before) if n != 1]
    if DYNAMIC in (*after, *before) and [n for _, n in new] != [n for _, n in old]:
        return None
    earlier: list[AffineExpr] = [0] * len(before)
    while new:
        merged, split = [new.pop(0)], [old.pop(0)]
        while (a := math.prod(n for _, n in merged)) != (b := math.prod(n for _, n in split)):
            merged.append(new.pop(0)) if a < b else split.append(old.pop(0))
        number = merged[0][0]
        for position, size in merged[1:]:
            number = Binary("+", Binary("*", number, size), position)
        if len(merged + split) > 2 and dims_in(number) & {ROW.position, COLUMN.position}:
            return None
        for axis, size in split[:0:-1]:
            earlier[axis], number = Binary("mod", number, size), Binary("floordiv", number, size)
        earlier[split[0][0]] = number
    return earlier
