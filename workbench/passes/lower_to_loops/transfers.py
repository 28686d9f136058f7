"""Transfers of n-D vectors, as loads and stores of one row at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.dialects import indexing, scf
from workbench.ir import I1, Builder, Index, MemRefType, Value, VectorType
from workbench.passes.lower_to_loops.lanes import Rows


@dataclass(frozen=True)
class Footprint:
    """What a transfer touches: a box in a buffer, with its dimensions in memory order."""

    buffer: Value
    start: Sequence[Index]
    axes: Sequence[int]  # The buffer's axis for each dimension of the box.
    shape: Sequence[int]
    inside: Sequence[bool]  # Whether that dimension is sure to stay in bounds.
    mask: Rows | None = None

    @staticmethod
    def of_whole(buffer: Value) -> Footprint:
        rank = buffer.type.rank
        return Footprint(buffer, [0] * rank, range(rank), buffer.type.shape, [True] * rank)

    @property
    def row_type(self) -> VectorType:
        return VectorType(self.shape[-1:] or [1], self.buffer.type.element)


def read_rows(b: Builder, box: Footprint, padding: Value | None = None) -> Rows:
    type = box.row_type
    filler = (
        b.constant(0, type) if padding is None else b.value("vector.broadcast", padding, type=type)
    )
    contiguous = _contiguous_view(b, box)
    rows: Rows = []
    for start, mask in _rows(b, box):
        if contiguous is None:

            def insert(lane: Index, place: Sequence[Index], row: Sequence[Value]) -> list[Value]:
                return [
                    b.value(
                        "vector.insert", b.value("memref.load", box.buffer, place), row[0], [lane]
                    )
                ]

            rows += _lane_by_lane(b, box, start, mask, [filler], insert)
        elif mask is None:
            rows.append(
                b.value("vector.load", contiguous, start[: contiguous.type.rank], type=type)
            )
        else:
            rows.append(
                b.value(
                    "vector.maskedload", contiguous, start[: contiguous.type.rank], mask, filler
                )
            )
    return rows


def write_rows(b: Builder, box: Footprint, rows: Rows) -> None:
    contiguous = _contiguous_view(b, box)
    for row, (start, mask) in zip(rows, _rows(b, box), strict=True):
        if contiguous is None:

            def store(
                lane: Index, place: Sequence[Index], _: Sequence[Value], row: Value = row
            ) -> list[Value]:
                b.create(
                    "memref.store", [b.value("vector.extract", row, [lane]), box.buffer, place]
                )
                return []

            _lane_by_lane(b, box, start, mask, [], store)
        elif mask is None:
            b.create("vector.store", [row, contiguous, start[: contiguous.type.rank]])
        else:
            b.create("vector.maskedstore", [contiguous, start[: contiguous.type.rank], mask, row])


def leading_lanes(
    b: Builder, position: Sequence[int], counts: Sequence[Index], lanes: int
) -> Value:
    """One row of a mask that is true in the first `counts` of each dimension."""
    count = counts[-1]
    for index, limit in zip(position, counts, strict=False):
        if isinstance(limit := indexing.known(limit), int):
            count = count if index < limit else 0
        else:
            is_inside = indexing.compare(b, "slt", index, limit)
            count = b.value("arith.select", is_inside, b.index(count), b.index(0))
    return b.value("vector.create_mask", [count], type=VectorType([lanes], I1))


def _rows(b: Builder, box: Footprint) -> Iterator[tuple[list[Index], Value | None]]:
    """Where each row starts, and its mask if it needs one."""
    room = [
        size
        if inside
        else indexing.subtract(b, indexing.size_of(b, box.buffer, axis), box.start[axis])
        for axis, size, inside in zip(box.axes, box.shape, box.inside, strict=True)
    ]
    fits = all(isinstance(n, int) and n >= size for n, size in zip(room, box.shape, strict=True))
    for number, position in enumerate(np.ndindex(*box.shape[:-1])):
        start = list(box.start)
        for axis, step in zip(box.axes, position, strict=False):
            start[axis] = indexing.add(b, start[axis], step)
        mask = None if fits else leading_lanes(b, position, room, box.row_type.size)
        if box.mask is not None:
            mask = b.value("arith.andi", mask, box.mask[number]) if mask else box.mask[number]
        yield start, mask


def _contiguous_view(b: Builder, box: Footprint) -> Value | None:
    """A buffer whose last axis is that of the rows, if their elements are neighbours."""
    type = box.buffer.type
    assert isinstance(type, MemRefType)
    if not box.axes or type.strides[box.axes[-1]] != 1:
        return None
    kept = box.axes[-1] + 1
    if kept == type.rank:
        return box.buffer
    if any(
        n != 1 or indexing.known(i) != 0
        for n, i in zip(type.shape[kept:], box.start[kept:], strict=True)
    ):
        return None
    return indexing.take_slice(
        b, box.buffer, [0] * type.rank, indexing.sizes_of(b, box.buffer), None, range(kept)
    )


def _lane_by_lane(
    b: Builder,
    box: Footprint,
    start: Sequence[Index],
    mask: Value | None,
    state: Sequence[Value],
    move: Callable[[Index, Sequence[Index], Sequence[Value]], Sequence[Value]],
) -> Sequence[Value]:
    """For elements that are not neighbours: a loop that moves the active lanes one at a time."""

    def step(lane: Value, carried: Sequence[Value]) -> Sequence[Value]:
        place = list(start)
        for axis in box.axes[-1:]:
            place[axis] = indexing.add(b, place[axis], lane)
        if mask is None:
            return move(lane, place, carried)
        is_active = b.value("vector.extract", mask, [lane])
        return scf.branch(
            b, is_active, lambda: move(lane, place, carried), (lambda: carried) if carried else None
        )

    return scf.loop(b, (0, box.row_type.size, 1), state, step)
