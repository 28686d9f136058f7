"""The other ops of `vector`, as the few that the course teaches."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from workbench import build
from workbench.analysis.functions import is_scalable
from workbench.dialects import memref, vector
from workbench.dialects.extras import vector as more
from workbench.dialects.extras.runner import Print
from workbench.dialects.shared.combining import KINDS
from workbench.dialects.vector.memory import RowAccess
from workbench.ir import INDEX, SCALARS, Index, Operation, Type, Value, VectorType, types_of
from workbench.ir.types import MemRefType
from workbench.limits import MAX_VECTOR_LANES
from workbench.rewrite import Rewriter, pattern
from workbench.rewrite.patterns import Pattern


def unrolling(*roots: type[Operation]) -> Callable[[Callable[..., None]], Pattern]:
    """`pattern`, for a function that goes through the rows or the lanes of its op's vectors."""

    def decorate(function: Callable[..., None]) -> Pattern:
        @functools.wraps(function)
        def rewrite(op: Operation, rewriter: Rewriter) -> None:
            for type in types_of((*op.operands, *op.results)):
                if is_scalable(type):
                    return rewriter.decline(f"the size of {type} is not known until vscale is")
                if isinstance(type, VectorType) and type.size > MAX_VECTOR_LANES:
                    return rewriter.decline(f"{type} has more than {MAX_VECTOR_LANES} lanes")
            function(op, rewriter)

        return pattern(*roots)(rewrite)

    return decorate


def _shaped(lanes: Value, shape: Sequence[int]) -> Value:
    type = lanes.type.with_shape(shape)
    return lanes if type == lanes.type else vector.ShapeCast.of(lanes, type=type)


def _flat(lanes: Value) -> Value:
    return _shaped(lanes, [lanes.type.size])


def _arranged(lanes: Value, loops: Sequence[int], wanted: Sequence[int]) -> Value:
    """A vector whose dimensions are `loops`, with those in the order of `wanted`."""
    order = [loops.index(loop) for loop in wanted if loop in loops]
    return lanes if order == sorted(order) else vector.Transpose.of(lanes, permutation=order)


def _stretched(x: Value, loops: Sequence[int], wanted: Sequence[int], type: Type) -> Value:
    """A scalar or a vector over some of the `wanted` loops, repeated along the others."""
    if loops:
        x = _shaped(
            x, [n if loop in loops else 1 for loop, n in zip(wanted, type.shape, strict=True)]
        )
    return x if x.type == type else vector.Broadcast.of(x, type=type)


@unrolling(more.Contract)
def contract_to_products(op: more.Contract, rewriter: Rewriter) -> None:
    """For each step of the sum, multiply a slice of one factor by a slice of the other.

        vector.contract %a : 4x2, %b : 2x8, %c : 4x8
    becomes
        %c + a[:, 0] * b[0, :] + a[:, 1] * b[1, :]
    """
    summed, kept, total = op.reduction_loops, op.loops[2], op.acc
    sizes = op.sizes(x.type.shape for x in op.operands)
    factors = [
        (_arranged(x.to(op.type.element), loops, [*summed, *kept]), loops)
        for x, loops in zip(op.operands[:2], op.loops, strict=False)
    ]
    for step in np.ndindex(*(sizes[loop] for loop in summed)):
        slices = []
        for x, loops in factors:
            at = [n for loop, n in zip(summed, step, strict=True) if loop in loops]
            part = vector.Extract.of(x, at) if at or not x.type.rank else x
            slices.append(_stretched(part, [n for n in kept if n in loops], kept, op.type))
        total = op.combining(total, KINDS["mul"](*slices))
    rewriter.replace(op, total)


@unrolling(more.OuterProduct)
def outer_product_to_broadcasts(op: more.OuterProduct, rewriter: Rewriter) -> None:
    """Repeat one factor along the rows and the other down the columns, and multiply."""
    loops = range(op.type.rank)
    x, y = _stretched(op.lhs, [0], loops, op.type), vector.Broadcast.of(op.rhs, type=op.type)
    if op.is_fused:
        return rewriter.replace(op, build.apply("fma", x, y, op.acc))
    product = KINDS["mul"](x, y)
    rewriter.replace(op, op.combining(product, op.acc) if op.acc else product)


@unrolling(more.Scan)
def scan_to_rows(op: more.Scan, rewriter: Rewriter) -> None:
    """Bring the dimension to the front, and combine each row with the total so far."""
    dims = range(op.type.rank)
    order = [op.reduction_dim, *(dim for dim in dims if dim != op.reduction_dim)]
    result = source = _arranged(op.source, dims, order)
    rows = [vector.Extract.of(source, [n]) for n in range(source.type.shape[0])]
    start = op.start if op.start.type.rank else vector.Extract.of(op.start, [])
    totals = itertools.accumulate(rows if op.inclusive else [start, *rows[:-1]], op.combining)
    for number, total in enumerate(totals):
        result = vector.Insert.of(total, result, [number])
    last = vector.Broadcast.of(total, type=op.start.type)
    rewriter.replace(op, [_arranged(result, order, dims), last])


def _every(lanes: Value, first: int, step: int) -> Value:
    return vector.Shuffle.of(lanes, lanes, mask=range(first, lanes.type.size, step))


@unrolling(more.BitCast)
def bitcast_to_shifts(op: more.BitCast, rewriter: Rewriter) -> None:
    """A wide lane is several narrow ones, each shifted to its place."""
    old, new = op.source.type.element.bits, op.type.element.bits
    bits, integer = build.bits_of(_flat(op.source)), SCALARS[f"i{new}"]
    if new > old:
        count, unsigned = new // old, SCALARS.get(f"ui{old}")
        parts = (build.convert(_every(bits, n, count), integer, unsigned) for n in range(count))
        bits = functools.reduce(operator.or_, (part << n * old for n, part in enumerate(parts)))
    elif new < old:
        numbers = np.arange(op.type.size)
        bits = vector.Shuffle.of(bits, bits, mask=numbers // (old // new))
        bits = bits >> build.constant(numbers * new % old, bits.type)
        bits = (bits & 1 if new == 1 else bits).to(integer)
    rewriter.replace(op, _shaped(build.bitcast(bits, op.type.element), op.type.shape))


@unrolling(more.Interleave, more.Deinterleave)
def interleave_to_shuffle(op: Operation, rewriter: Rewriter) -> None:
    """Say for each lane where it comes from."""
    if isinstance(op, more.Deinterleave):
        results = [_every(_flat(op.source), first, 2) for first in (0, 1)]
    else:
        mask = np.arange(op.type.size).reshape(2, -1).T.reshape(-1)
        results = [vector.Shuffle.of(*map(_flat, op.operands), mask=mask)]
    rewriter.replace(op, [_shaped(result, op.type.shape) for result in results])


@unrolling(more.ToElements)
def elements_to_extracts(op: more.ToElements, rewriter: Rewriter) -> None:
    """Extract each lane."""
    positions = np.ndindex(*op.source.type.shape)
    rewriter.replace(op, [vector.Extract.of(op.source, list(at)) for at in positions])


@unrolling(more.LaneAccess)
def access_lane_by_lane(op: more.LaneAccess, rewriter: Rewriter) -> None:
    """A loop over the lanes, which loads or stores one element for each that is active."""
    base, start = op.base, list[Index](op.indices)
    if op.runs_on and base.type.rank > 1:
        sizes = build.sizes_of(base)
        first = sum(index * math.prod(sizes[axis + 1 :]) for axis, index in enumerate(start))
        base, start = _in_one_row(base), [first]
    mask, lanes, distances = (x and _flat(x) for x in (op.mask, op.lanes, op.distances))
    assert mask and lanes
    with build.loop(0, mask.type.size, carrying=[lanes, 0]) as loop:
        (lanes, taken), lane = loop.carried, [loop.counter]
        with build.when(vector.Extract.of(mask, lane)) as is_active:
            distance = vector.Extract.of(distances, lane).to(INDEX) if distances else taken
            position, updated = [*start[:-1], start[-1] + distance], lanes
            if op.results:
                updated = vector.Insert.of(build.load(base, position), lanes, lane)
            else:
                build.store(vector.Extract.of(lanes, lane), base, position)
            is_active.gives(updated, taken + 1)
            is_active.otherwise(lanes, taken)
        loop.next(*is_active.results)
    rewriter.replace(op, [_shaped(loop.results[0], type.shape) for type in op.result_types])


def _in_one_row(base: Value) -> Value:
    type, groups = base.type, [range(base.type.rank)]
    if not isinstance(type, MemRefType):
        return build.collapse(base, groups)
    row = MemRefType([type.size], type.element, [1] if type.has_layout else None, type.offset)
    return memref.CollapseShape.of(base, type=row, reassociation=groups)


@pattern(RowAccess)
def access_to_transfer(op: RowAccess, rewriter: Rewriter) -> None:
    """A load or store of a vector that is not one row is a transfer that stays in bounds."""
    type, mask = op.vector.type, op.active_lanes
    if type.rank == 1:
        return rewriter.skip("its vector is one row")
    inside = [True] * type.rank
    if not op.results:
        vector.TransferWrite.make(op.vector, op.base, op.indices, mask, in_bounds=inside)
        return rewriter.erase(op)
    zero = build.constant(0, type.element)
    lanes = vector.TransferRead.of(op.base, op.indices, zero, mask, in_bounds=inside, type=type)
    rewriter.replace(op, build.select(mask, lanes, op.operands[-1]) if mask else lanes)


@unrolling(Print)
def print_row_by_row(op: Print, rewriter: Rewriter) -> None:
    """Print each row of an n-D vector, with the brackets and commas between them."""
    source = op.source
    if not (source and isinstance(source.type, VectorType) and source.type.rank != 1):
        return rewriter.skip("it prints no more than one row")
    if not source.type.rank:
        return rewriter.set_operand(op, 0, _flat(source))
    Print.make(punctuation="open")
    for row in range(count := source.type.shape[0]):
        Print.make(
            vector.Extract.of(source, [row]), punctuation="comma" if row + 1 < count else "close"
        )
    if op.punctuation != "no_punctuation":
        Print.make(punctuation=op.punctuation)
    rewriter.erase(op)


PATTERNS = [contract_to_products, outer_product_to_broadcasts, scan_to_rows, bitcast_to_shifts]
PATTERNS += [interleave_to_shuffle, elements_to_extracts, access_lane_by_lane, access_to_transfer]
PATTERNS += [print_row_by_row]
