"""Transfers of n-D vectors, as loads and stores of one row at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workbench import build
from workbench.dialects import vector
from workbench.ir import I1, Index, MemRefType, Value, VectorType, known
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


def read_rows(box: Footprint, padding: Value | None = None) -> Rows:
    type = box.row_type
    filler = build.constant(0, type) if padding is None else vector.Broadcast.of(padding, type=type)
    contiguous = _contiguous_view(box)

    def insert(lane: Value, place: Sequence[Index], row: Value) -> list[Value]:
        return [vector.Insert.of(build.load(box.buffer, place), row, [lane])]

    def read(start: list[Index], mask: Value | None) -> Value:
        if contiguous is None:
            return _lane_by_lane(box, start, mask, [filler], insert)[0]
        if mask is None:
            return vector.Load.of(contiguous, start[: contiguous.type.rank], type=type)
        return vector.MaskedLoad.of(contiguous, start[: contiguous.type.rank], mask, filler)

    return [read(start, mask) for start, mask in _rows(box)]


def write_rows(box: Footprint, rows: Rows) -> None:
    contiguous = _contiguous_view(box)

    def store(row: Value, lane: Value, place: Sequence[Index]) -> list[Value]:
        build.store(vector.Extract.of(row, [lane]), box.buffer, place)
        return []

    for row, (start, mask) in zip(rows, _rows(box), strict=True):
        if contiguous is None:
            _lane_by_lane(box, start, mask, [], functools.partial(store, row))
        elif mask is None:
            vector.Store.make(row, contiguous, start[: contiguous.type.rank])
        else:
            vector.MaskedStore.make(contiguous, start[: contiguous.type.rank], mask, row)


def leading_lanes(position: Sequence[int], counts: Sequence[Index], lanes: int) -> Value:
    """One row of a mask that is true in the first `counts` of each dimension."""
    count = counts[-1]
    for index, limit in zip(position, counts, strict=False):
        if isinstance((limit := known(limit)), int):
            count = count if index < limit else 0
        else:
            is_inside = build.compare("LT", index, limit)
            count = build.select(is_inside, build.index(count), build.index(0))
    return vector.CreateMask.of([count], type=VectorType([lanes], I1))


def _rows(box: Footprint) -> Iterator[tuple[list[Index], Value | None]]:
    """Where each row starts, and its mask if it needs one."""
    room = [
        size if inside else build.size_of(box.buffer, axis) - box.start[axis]
        for axis, size, inside in zip(box.axes, box.shape, box.inside, strict=True)
    ]
    fits = all(isinstance(n, int) and n >= size for n, size in zip(room, box.shape, strict=True))
    for number, position in enumerate(np.ndindex(*box.shape[:-1])):
        start = list(box.start)
        for axis, step in zip(box.axes, position, strict=False):
            start[axis] = start[axis] + step
        mask = None if fits else leading_lanes(position, room, box.row_type.size)
        if box.mask is not None:
            mask = mask & box.mask[number] if mask else box.mask[number]
        yield start, mask


def _contiguous_view(box: Footprint) -> Value | None:
    """A buffer whose last axis is that of the rows, if their elements are neighbours."""
    type = box.buffer.type
    assert isinstance(type, MemRefType)
    if not box.axes or type.strides[box.axes[-1]] != 1:
        return None
    kept = box.axes[-1] + 1
    if kept == type.rank:
        return box.buffer
    if any(
        (n != 1 or known(i) != 0 for n, i in zip(type.shape[kept:], box.start[kept:], strict=True))
    ):
        return None
    return build.take_slice(
        box.buffer, [0] * type.rank, build.sizes_of(box.buffer), None, range(kept)
    )


def _lane_by_lane(
    box: Footprint,
    start: Sequence[Index],
    mask: Value | None,
    state: Sequence[Value],
    move: Callable[..., Sequence[Value]],
) -> Sequence[Value]:
    """For elements that are not neighbours: a loop that moves the active lanes one at a time."""
    with build.loop(0, box.row_type.size, carrying=state) as loop:
        lane, place = loop.counter, list(start)
        for axis in box.axes[-1:]:
            place[axis] += lane
        if mask is None:
            loop.next(*move(lane, place, *loop.carried))
        else:
            with build.when(vector.Extract.of(mask, [lane])) as is_active:
                is_active.gives(*move(lane, place, *loop.carried))
                if state:
                    is_active.otherwise(*loop.carried)
            loop.next(*is_active.results)
    return loop.results
