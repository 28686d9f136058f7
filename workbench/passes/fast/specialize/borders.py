"""Windows over a padded tensor. Only the few windows at its border ever see the padding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from workbench import build
from workbench.analysis.cuts import axes_cut_by, tile_of
from workbench.analysis.products import product_loops
from workbench.dialects import tensor
from workbench.dialects.linalg import Fill, Generic
from workbench.dialects.shared.windows import Window
from workbench.ir import DYNAMIC, AffineMap, Value, affine, known_size
from workbench.passes.shared.padding import pad
from workbench.rewrite import Rewriter, pattern

MIN_ELEMENTS = 2**16  # A smaller copy stays in the cache, and costs less than the extra code.


class Padded(NamedTuple):
    source: Value
    filler: Value
    lows: Sequence[int]


@pattern(Generic)
def peel_padded_border(op: Generic, rewriter: Rewriter) -> None:
    """Let the inner windows read the tensor itself, and pad only thin strips for the others.

        y[0:56] = pool(pad(x[0:112]))
    becomes
        y[0:55] = pool(x[0:111])
        y[55:56] = pool(pad(x[110:112]))
    """
    padded = _as_padded(op.inputs[0]) if op.inputs and op.reduction_loops else None
    if padded is None or not all(x.type.is_static and x.type.size for x in op.operands):
        return rewriter.skip("it does not reduce windows of a padded tensor of known sizes")
    if not padded.source.type.is_static:
        return rewriter.skip("the tensor that is padded has sizes that are not known")
    if product_loops(op):
        return rewriter.decline("it does so much with each element that the copy hardly counts")
    if padded.source.type.size < MIN_ELEMENTS:
        return rewriter.decline(f"its input has only {padded.source.type.size:,} elements to copy")
    inside = _inner_iterations(op, padded)
    if inside is None:
        return rewriter.decline("it has no box of windows that all miss the padding")

    count = len(op.inputs)
    fills = [x.op if isinstance(x.op, Fill) else None for x in op.outputs]
    wholes = [fill.outputs[0] if fill else x for fill, x in zip(fills, op.outputs, strict=True)]
    for ranges in _pieces([range(n) for n in op.static_domain()], inside):
        tile = [r.start for r in ranges], [len(r) for r in ranges]
        inputs = [_part_of(padded, op.maps[0], ranges)]
        inputs += [op.operand_slice(rewriter, i, op.inputs[i], tile)[0] for i in range(1, count)]
        parts = [
            op.operand_slice(rewriter, count + i, whole, tile) for i, whole in enumerate(wholes)
        ]
        starts = [
            build.fill(fill.inputs[0], part) if fill else part
            for fill, (part, _) in zip(fills, parts, strict=True)
        ]
        results = op.with_operands(
            rewriter, inputs, starts, op.tile_regions(rewriter, tile)
        ).results
        wholes = [
            build.put_slice(result, whole, *box) if box else result
            for result, whole, (_, box) in zip(results, wholes, parts, strict=True)
        ]
    rewriter.replace(op, wholes)


@pattern(Generic)
def pool_one_at_a_time(op: Generic, rewriter: Rewriter) -> None:
    """Of an unknown number of images, pad and pool each in turn. Its sizes are then known.

        y = pool(pad(x)) : tensor<?x56x56x64>
    becomes
        for n in range(len(x)):  y[n] = pool(pad(x[n]))
    """
    padded = _as_padded(op.inputs[0]) if op.inputs and op.reduction_loops else None
    domain, start = op.static_domain(), op.outputs[0].op
    if padded is None or domain[0] != DYNAMIC or product_loops(op) or len(op.outputs) > 1:
        return rewriter.skip("it does not pool an unknown number of padded images")
    axes, shape = axes_cut_by(op, 0), padded.source.type.shape
    is_batch = axes[0] == axes[-1] == 0 and op.loop_kinds()[0] == "parallel"
    are_known = DYNAMIC not in (*domain[1:], *shape[1:], *op.inputs[0].type.shape[1:])
    is_whole = is_batch and known_size(padded.source, 0) is known_size(op.inputs[0], 0)
    if not (is_whole and are_known and padded.lows[0] == 0 and isinstance(start, Fill)):
        return rewriter.skip("its first loop does not just count images of a known size")

    outer = zip(padded.lows, shape, op.inputs[0].type.shape, strict=True)
    windows = [Window(low=low, high=total - size - low) for low, size, total in outer][1:]
    with build.loop(0, op.iteration_domain(rewriter)[0], carrying=start.outputs) as loop:
        tile, (whole,) = tile_of(domain, 0, loop.counter, 1), loop.carried
        image = build.take_slice(padded.source, *tile_of(shape, 0, loop.counter, 1))
        inputs = [pad(image, padded.filler, [Window(), *windows])]
        inputs += [op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs) if i]
        part, box = op.operand_slice(rewriter, len(inputs), whole, tile)
        assert box is not None
        sums = [build.fill(start.inputs[0], part)]
        pooled = op.with_operands(rewriter, inputs, sums, op.tile_regions(rewriter, tile))
        loop.next(build.put_slice(pooled.result, whole, *box))
    rewriter.replace(op, loop.results)


def _as_padded(value: Value) -> Padded | None:
    insert = value.op
    if not isinstance(insert, tensor.InsertSlice) or not isinstance(insert.destination.op, Fill):
        return None
    is_fixed = all(isinstance(n, int) for n in insert.offsets)
    if not is_fixed or set(insert.strides) != {1} or insert.source.type.rank != value.type.rank:
        return None
    return Padded(insert.source, insert.destination.op.inputs[0], cast(list[int], insert.offsets))


def _inner_iterations(op: Generic, padded: Padded) -> list[range] | None:
    """For each loop, the iterations whose windows lie inside the tensor."""
    domain = op.static_domain()
    inside = [range(n) for n in domain]
    for expr, low, size in zip(
        op.maps[0].results, padded.lows, padded.source.type.shape, strict=True
    ):
        terms, constant = affine.linear_terms(expr) or ({}, -1)
        outer = [loop for loop in terms if loop not in op.reduction_loops]
        if constant or len(outer) > 1 or min(terms.values(), default=1) < 1:
            return None
        reach = sum(step * (domain[loop] - 1) for loop, step in terms.items() if loop not in outer)
        for loop in outer:
            first, last = -(-low // terms[loop]), (low + size - 1 - reach) // terms[loop]
            inside[loop] = range(max(first, inside[loop].start), min(last + 1, inside[loop].stop))
        if not outer and (low or reach >= size):
            return None
    return inside if all(inside) and set(op.tileable_loops()) == set(range(len(domain))) else None


def _pieces(whole: list[range], inside: list[range]) -> Iterator[list[range]]:
    """The strips before and after the inner box on each loop in turn, and then that box."""
    for loop, middle in enumerate(inside):
        for strip in range(middle.start), range(middle.stop, whole[loop].stop):
            if strip:
                yield [*inside[:loop], strip, *whole[loop + 1 :]]
    yield inside


def _part_of(padded: Padded, map: AffineMap, loops: Sequence[range]) -> Value:
    """What these iterations read of the padded tensor, made from the source's part in that."""
    offsets, sizes, windows = [], [], []
    firsts, lasts = map([loop[0] for loop in loops]), map([loop[-1] for loop in loops])
    for axis, size in enumerate(padded.source.type.shape):
        start, end = firsts[axis] - padded.lows[axis], lasts[axis] + 1 - padded.lows[axis]
        before, count = max(0, min(end, 0) - start), max(0, min(end, size) - max(start, 0))
        offsets.append(min(max(0, start), size - count))
        sizes.append(count)
        windows.append(Window(low=before, high=end - start - before - count))
    return pad(build.take_slice(padded.source, offsets, sizes), padded.filler, windows)
