"""Where the elements of a value live, in the whole array that it was cut from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from workbench.dialects import bufferization, scf
from workbench.dialects.extras.scf import Forall
from workbench.dialects.func import Function
from workbench.dialects.linalg_ext.parallel import Tile
from workbench.dialects.shared import shaped
from workbench.dialects.vector import shapes
from workbench.ir import Array, Run, Value, VectorType
from workbench.views.arrays import sheet_shape

MAX_BOXES = 128

RESHAPES = (shaped.CastOp, shaped.RegroupOp, bufferization.ToBuffer, bufferization.ToTensor)
LANE_MOVES = (shapes.Transpose, shapes.ShapeCast, shapes.Extract, shapes.ExtractStridedSlice)


@dataclass(frozen=True)
class Place:
    whole: Value
    shape: tuple[int, ...]  # That of `whole`.
    addresses: Array  # For each element of the value, its row-major position in `whole`.
    tile: Array | None = None  # The addresses of the first slice that was cut on the way here.

    def at(self, addresses: Array) -> Place:
        return replace(self, addresses=np.asarray(addresses))

    def cut(self, addresses: Array) -> Place:
        return replace(self.at(addresses), tile=addresses if self.tile is None else self.tile)

    def boxes(self, addresses: Array) -> list[int]:
        """Rectangles of the sheet that cover `addresses`: row, column, height, width, row, ..."""
        _, width = sheet_shape(self.shape)
        flat = np.ravel(addresses)
        if not flat.size:
            return []
        flat = flat if (flat[1:] > flat[:-1]).all() else np.unique(flat)
        (top, left), (bottom, right) = (divmod(int(flat[end]), width) for end in (0, -1))
        columns = flat % width
        is_within = left == columns.min() and right == columns.max()
        if is_within and flat.size == (bottom - top + 1) * (right - left + 1):  # As most are.
            return [top, left, bottom - top + 1, right - left + 1]
        starts = np.flatnonzero((np.diff(flat, prepend=-2) != 1) | (columns == 0))
        lengths = np.diff(starts, append=flat.size)
        boxes: list[list[int]] = []
        for first, length in zip(flat[starts].tolist(), lengths.tolist(), strict=True):
            row, column = divmod(first, width)
            last = boxes[-1] if boxes else [0, -1, 0, 0]
            if (last[0] + last[2], last[1], last[3]) == (row, column, length):
                last[2] += 1
            elif len(boxes) == MAX_BOXES:  # Too scattered to draw: one box around the rest.
                rest = flat[flat >= first]
                left, right = int((rest % width).min()), int((rest % width).max())
                boxes.append([row, left, int(rest[-1]) // width - row + 1, right - left + 1])
                break
            else:
                boxes.append([row, column, 1, length])
        return [n for box in boxes for n in box]


class Places:
    """Follows a value back through slices, updates and loops, with the indices of a live run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._slices: dict[Value, tuple[Array, Place]] = {}
        self._wholes: dict[tuple[Value, tuple[int, ...]], Place] = {}

    def of(self, value: Value) -> Place | None:
        """None for a scalar or a vector that was computed: it lives in registers."""
        op = value.op
        while op and (earlier := op.tied_operand(value)):
            value, op = earlier, earlier.op
        owner = None if op or not value.block else value.block.parent_op
        if isinstance(op, LANE_MOVES):
            source = self.of(op.operands[0])
            indices = map(self._run.value, op.operands[1:])
            return source and source.at(op.evaluate(self._run, source.addresses, *indices))
        if not value.type.rank or (
            isinstance(value.type, VectorType) and not isinstance(owner, Function)
        ):
            return None
        if isinstance(op, scf.For):
            return self.of(op.inits[value.position])
        if isinstance(owner, scf.For):
            return self.of(owner.inits[value.position - 1])
        if isinstance(owner, Forall):
            return self.of(owner.outputs[owner.shared.index(value)])
        if isinstance(owner, Tile) and (source := self.of(owner.outputs[value.position - 2])):
            offset, size = (int(self._run.value(x)) for x in owner.body.arguments[:2])
            return source.cut(source.addresses.take(range(offset, offset + size), owner.tiled_dim))
        if isinstance(op, shaped.SliceOp) and (source := self.of(op.whole)):
            contents, place = self._slices.get(value, (None, source))
            if contents is not self._run.value(value):  # It has been cut again since.
                place = source.cut(op.view(self._run, source.addresses))
                self._slices[value] = self._run.value(value), place
            return place
        shape = np.shape(self._run.value(value))
        if isinstance(op, RESHAPES) and (source := self.of(op.operands[0])):
            return source.at(source.addresses.reshape(shape))
        if (value, shape) not in self._wholes:
            addresses = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
            self._wholes[value, shape] = Place(value, shape, addresses)
        return self._wholes[value, shape]
