"""What each op on n-D vectors becomes on rows."""

import itertools
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects import arith, func, scf, vector
from workbench.dialects.builtin import SignCast
from workbench.dialects.check import Expect
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.vector import masks, memory, reductions, shapes
from workbench.ir import Index, Operation, Region, Type, Value, VectorType
from workbench.passes.lower_to_loops.cutter import Cutter, cut_op, needs_cutting, row_types
from workbench.passes.lower_to_loops.lanes import lane_numbers, pick_lanes
from workbench.passes.lower_to_loops.transfers import (
    Footprint,
    leading_lanes,
    read_rows,
    write_rows,
)


@cut_op.register(func.Call)
@cut_op.register(func.Return)
@cut_op.register(Expect)
def _boundary(op: Operation, to: Cutter) -> None:
    operands = [to.to_boundary(operand) for operand in op.operands]
    to.enter_function(
        op.results,
        to.recreate(op, operands, [to.boundary_type(t) for t in op.result_types]).results,
    )


@cut_op.register(scf.For)
@cut_op.register(scf.If)
@cut_op.register(scf.While)
@cut_op.register(scf.Yield)
@cut_op.register(scf.Condition)
def _control_flow(op: Operation, to: Cutter) -> None:
    def flat_types(values: Sequence[Value]) -> list[Type]:
        return [type for value in values for type in row_types(value.type)]

    regions = [Region() for _ in op.regions]
    for position, region in enumerate(op.regions):
        for block in region.blocks:
            with to.b.region(flat_types(block.arguments)) as regions[position]:
                to.define_all(block.arguments, regions[position].block.arguments)
                to.rebuild_ops(block.ops)
    operands = [row for operand in op.operands for row in to.rows(operand)]
    to.define_all(op.results, to.recreate(op, operands, flat_types(op.results), regions).results)


@cut_op.register
def _constant(op: arith.Constant, to: Cutter) -> None:
    types = row_types(op.type)
    rows = op.value.reshape(len(types), *types[0].shape)
    to.define(op.result, [to.b.constant(row, type) for row, type in zip(rows, types, strict=True)])


@cut_op.register(Elementwise)
@cut_op.register(SignCast)
def _elementwise(op: Operation, to: Cutter) -> None:
    if not needs_cutting(op.type):
        return to.copy(op)
    types = row_types(op.type)
    columns = [to.rows(x) * (1 if needs_cutting(x.type) else len(types)) for x in op.operands]
    rows = zip(*columns, strict=True)
    to.define(op.result, [op.with_values(row, types[:1]).result for row in rows])


# Masks and reductions.


@cut_op.register(masks.CreateMask)
@cut_op.register(masks.ConstantMask)
def _leading_lanes(op: masks.CreateMask | masks.ConstantMask, to: Cutter) -> None:
    counts = to.indices(op.counts if isinstance(op, masks.CreateMask) else op.mask_dim_sizes)
    *leading, lanes = op.type.shape or [1]
    to.define(
        op.result, [leading_lanes(position, counts, lanes) for position in np.ndindex(*leading)]
    )


@cut_op.register
def _mask(op: masks.Mask, to: Cutter) -> None:
    inner = op.body.ops[0]
    cut_op(inner, to)
    to.define_all(op.results, [row for result in inner.results for row in to.rows(result)])


@cut_op.register
def _reduction(op: reductions.Reduction, to: Cutter) -> None:
    """A lane that is switched off gets the value that changes nothing."""
    (lanes,) = to.rows(op.source)
    if op.active_lanes is not None:
        neutral = to.b.constant(op.combining.neutral(op.type.element), lanes.type)
        lanes = build.select(to.rows(op.active_lanes)[0], lanes, neutral)
    to.bind(
        op.results,
        to.recreate(op, [lanes, *(to.new[acc] for acc in op.operands[1:])], [op.type]).results,
    )


# Transfers.


def _footprint(op: memory.Transfer, to: Cutter) -> Footprint:
    dims, mask = op.mask_dims, op.active_lanes
    axes = sorted(axis for axis in op.axes if axis is not None)
    shape, inside = [op.vector.type.shape[d] for d in dims], [op.stays_inside[d] for d in dims]
    return Footprint(
        to.new[op.base],
        to.indices(op.indices),
        axes,
        shape,
        inside,
        to.rows(mask) if mask else None,
    )


@cut_op.register
def _transfer_read(op: memory.TransferRead, to: Cutter) -> None:
    box = _footprint(op, to)
    if op.axes and op.axes[-1] is None and all(box.inside) and box.mask is None:
        return to.define(op.result, _repeated_scalars(op, to))
    rows = read_rows(box, to.new[op.padding])
    repeated = tuple(dim for dim, axis in enumerate(op.axes) if axis is None)
    numbers = np.expand_dims(lane_numbers(box.shape).transpose(np.argsort(op.mask_dims)), repeated)
    to.define(op.result, pick_lanes(rows, np.broadcast_to(numbers, op.type.shape)))


def _repeated_scalars(op: memory.TransferRead, to: Cutter) -> list[Value]:
    """Where all the lanes of a row get the same element: one load and one broadcast."""
    rows: dict[tuple[int, ...], Value] = {}
    places = [
        tuple(0 if axis is None else i for i, axis in zip(position, op.axes, strict=False))
        for position in np.ndindex(*op.type.shape[:-1])
    ]
    for place in dict.fromkeys(places):
        indices = to.indices(op.indices)
        for step, axis in zip(place, op.axes, strict=False):
            if axis is not None:
                indices[axis] = indices[axis] + step
        scalar = build.load(to.new[op.base], indices)
        rows[place] = vector.Broadcast.of(scalar, type=row_types(op.type)[0])
    return [rows[place] for place in places]


@cut_op.register
def _transfer_write(op: memory.TransferWrite, to: Cutter) -> None:
    numbers = lane_numbers(op.value.type.shape).transpose(op.mask_dims)
    write_rows(_footprint(op, to), pick_lanes(to.rows(op.value), numbers))


# Ops that move lanes.


@cut_op.register
def _transpose(op: shapes.Transpose, to: Cutter) -> None:
    to.rearrange(op, [op.source], lane_numbers(op.source.type.shape).transpose(op.permutation))


@cut_op.register
def _shape_cast(op: shapes.ShapeCast, to: Cutter) -> None:
    to.rearrange(op, [op.source], lane_numbers(op.type.shape))


@cut_op.register
def _broadcast(op: shapes.Broadcast, to: Cutter) -> None:
    if isinstance(op.source.type, VectorType):
        return to.rearrange(
            op, [op.source], np.broadcast_to(lane_numbers(op.source.type.shape), op.type.shape)
        )
    types = row_types(op.type)
    to.define(op.result, [op.of(to.new[op.source], type=types[0])] * len(types))


@cut_op.register
def _shuffle(op: shapes.Shuffle, to: Cutter) -> None:
    both = [
        lane_numbers(op.first.type.shape),
        lane_numbers(op.second.type.shape, op.first.type.size),
    ]
    to.rearrange(op, op.operands, np.concatenate(both)[list(op.mask)])


@cut_op.register
def _extract_box(op: shapes.ExtractStridedSlice, to: Cutter) -> None:
    to.rearrange(op, [op.source], lane_numbers(op.source.type.shape)[op.box])


@cut_op.register
def _insert_box(op: shapes.InsertStridedSlice, to: Cutter) -> None:
    numbers = lane_numbers(op.type.shape, op.part.type.size)
    numbers[op.box] = lane_numbers(op.part.type.shape)
    to.rearrange(op, op.operands, numbers)


@cut_op.register
def _from_elements(op: shapes.FromElements, to: Cutter) -> None:
    elements = (to.new[element] for element in op.elements)
    rows = [op.of(list(itertools.islice(elements, t.size)), type=t) for t in row_types(op.type)]
    to.define(op.result, rows)


@cut_op.register
def _step(op: shapes.Step, to: Cutter) -> None:
    to.define(op.result, [to.b.constant(np.arange(op.type.size), op.type)])


def _candidates(whole: Type, position: Sequence[Index]) -> list[tuple[Value | bool, list[int]]]:
    """The rows that a position may pick, each group with the condition under which it does."""
    numbers = lane_numbers(whole.shape[:-1])
    leading = list(zip(position, numbers.shape, strict=False))
    candidates: list[tuple[Value | bool, list[int]]] = []
    for choice in itertools.product(*([i] if isinstance(i, int) else range(n) for i, n in leading)):
        tests = [
            i.equals(n) for i, n in zip(position, choice, strict=False) if isinstance(i, Value)
        ]
        candidates.append(
            (build.all_of(tests) if tests else True, numbers[choice].reshape(-1).tolist())
        )
    return candidates


def _position(op: shapes.Extract | shapes.Insert, to: Cutter) -> list[Index]:
    return [index if isinstance(index, int) else to.new[index] for index in op.position]


@cut_op.register
def _extract(op: shapes.Extract, to: Cutter) -> None:
    position, source = _position(op, to), to.rows(op.source)
    (_, first), *others = _candidates(op.source.type, position)
    rows = [source[number] for number in first]
    for condition, numbers in others:
        rows = [
            build.select(condition, source[n], row) for n, row in zip(numbers, rows, strict=True)
        ]
    if not isinstance(op.type, VectorType):
        rows = [shapes.Extract.of(rows[0], position[-1:] or [0])]
    to.define(op.result, rows)


@cut_op.register
def _insert(op: shapes.Insert, to: Cutter) -> None:
    position, rows = _position(op, to), list(to.rows(op.destination))
    for condition, numbers in _candidates(op.type, position):
        for number, part in zip(numbers, to.rows(op.part), strict=True):
            if not isinstance(op.part.type, VectorType):
                part = shapes.Insert.of(part, rows[number], position[-1:] or [0])
            rows[number] = build.select(condition, part, rows[number])
    to.define(op.result, rows)
