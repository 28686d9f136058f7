"""`map-to-workgroups`: the ops whose threads gain from helping each other."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.dialects.gpu import SUBGROUP
from workbench.dialects.linalg_ext import Scan
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.shared.combining import combiner_kind
from workbench.ir import DYNAMIC, Index, Value
from workbench.passes.shared.launches import (
    WORKGROUP_SIZE,
    check_workgroup_size,
    take_fills,
    threads_for,
    why_not_for_a_launch,
)
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern

SMALLEST_PRODUCT = 8  # On each of its three sides.


@pattern(LoopNest)
def product_through_tiles(op: LoopNest, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """A workgroup makes a square of a matrix product, from squares copied to its own memory.

        for k0 = 0 to K step 16 {
          each thread copies one element of a[rows, k0:], and one of b[k0:, columns]
          barrier
          for k = 0 to 16 { total += a_tile[row, k] * b_tile[k, column] }
          barrier
        }

    Each element that comes from global memory is then used 16 times.
    """
    if (loops := _loops_of_product(op)) is None:
        return rewriter.skip("it is not a product of matrices")
    if reason := why_not_for_a_launch(op):
        return rewriter.decline(reason)
    if small := [n for loop in loops if 0 <= (n := op.static_domain()[loop]) < SMALLEST_PRODUCT]:
        return rewriter.decline(f"with a side of {small[0]}, most of a tile would be idle")
    (m, n, k), sizes = loops, op.iteration_domain(rewriter)
    side, (start,) = 1 << (size.bit_length() - 1) // 2, take_fills(op, rewriter)
    others = [loop for loop in range(len(sizes)) if loop not in loops]
    grid = [
        *(build.ceil_divide(sizes[x], side) for x in (n, m)),
        math.prod(sizes[x] for x in others),
    ]
    with build.launch(grid, [side, side]) as ((bx, by, bz), (tx, ty)):
        corner = dict(zip(others, build.unravel(bz, [sizes[x] for x in others]), strict=True))
        corner |= {m: by * side, n: bx * side, k: 0}
        # The extra column puts the elements of a column into different banks.
        tiles = [build.workgroup_buffer([side, side + 1], x.type.element) for x in op.inputs]

        def place(operand: int, steps: dict[int, Value]) -> tuple[list[Index], Value]:
            """An element's position, some steps from the corner; and whether there is one."""
            at = [corner[loop] + steps.get(loop, 0) for loop in range(len(sizes))]
            cut = (x for x in steps if not isinstance(size := sizes[x], int) or size % side)
            return build.apply_map(op.maps[operand], at), build.all_of(
                build.compare("LT", at[x], sizes[x]) for x in cut
            )

        own, is_inside = place(-1, {m: ty, n: tx})
        with build.loop(
            0, sizes[k], side, carrying=[start or _read(op, -1, own, is_inside)]
        ) as outer:
            corner[k] = outer.counter
            axes = [[x for x in map.picked if x in loops] for map in op.maps[:-1]]
            for i, (down, across) in enumerate(axes):
                build.store(_read(op, i, *place(i, {down: ty, across: tx})), tiles[i], [ty, tx])
            build.barrier()
            count = build.minimum(side, sizes[k] - outer.counter)
            with build.loop(0, count, carrying=outer.carried) as inner:
                steps = {m: ty, n: tx, k: inner.counter}
                factors = map(build.load, tiles, ([steps[x] for x in pair] for pair in axes))
                inner.next(*build.inline(op.body, [*factors, *inner.carried]))
            build.barrier()
            outer.next(*inner.results)
        with build.when(is_inside):
            build.store(outer.results[0], op.outputs[0], own)
    rewriter.erase(op)


def _loops_of_product(op: LoopNest) -> tuple[int, int, int] | None:
    """Its rows, its columns and its sum, if each input runs along the sum and one of the others."""
    is_plain = all(inner.is_elementwise for inner in op.body.ops[:-1]) and not op.index_ops
    if len(op.reduction_loops) != 1 or len(op.outputs) != 1 or len(op.inputs) < 2 or not is_plain:
        return None
    if any(None in map.picked or len(set(map.picked)) < len(map.picked) for map in op.maps):
        return None
    (k,), used = op.reduction_loops, [set(map.picked) for map in op.maps[:-1]]
    owners = {x: {i for i, loops in enumerate(used) if x in loops} for x in op.maps[-1].picked}
    moving = [x for x in op.maps[-1].picked if x is not None and x in op.moving_loops]
    everyone = set(range(len(used)))
    pairs = [(m, n) for n in moving[-1:] for m in moving if owners[m] == everyone - owners[n]]
    return (*pairs[-1], k) if pairs and all(k in loops for loops in used) else None


def _read(op: LoopNest, operand: int, position: Sequence[Index], is_inside: Value) -> Value:
    source = op.operands[operand]
    if is_inside.op and is_inside.op.is_constant:
        return build.load(source, position)
    with build.when(is_inside) as branch:
        branch.gives(build.load(source, position))
        branch.otherwise(build.constant(0, source.type.element))
    return branch.results[0]


@pattern(Scan)
def scan_by_doubling(op: Scan, rewriter: Rewriter, *, size: int = WORKGROUP_SIZE) -> None:
    """A workgroup scans a row, piece by piece. Each thread adds what lies 1, 2, 4, ... before it.

    That is n log n additions in place of n, but only log n steps.
    """
    shape, kind = op.inputs[0].type.shape, combiner_kind(op.body)
    if reason := why_not_for_a_launch(op):
        return rewriter.decline(reason)
    if op.dimension != len(shape) - 1:
        return rewriter.decline("it runs down columns, and those suit a thread each")
    if kind is None or not op.inclusive:
        return rewriter.decline("it is not an inclusive scan with a known combiner")
    if DYNAMIC != shape[-1] < SUBGROUP:
        return rewriter.decline(f"a row of {shape[-1]} would leave most lanes of a subgroup idle")
    (*rows, length), element = op.iteration_domain(rewriter), op.inputs[0].type.element
    size, neutral = threads_for(length, size), build.constant(kind.neutral(element), element)
    with build.launch([math.prod(rows)], [size]) as ((block,), (thread,)):
        row, shared = build.unravel(block, rows), build.workgroup_buffer([size], element)
        with build.loop(0, length, size, carrying=[neutral]) as piece:
            with build.when(is_inside := (k := piece.counter + thread) < length) as term:
                term.gives(build.load(op.inputs[0], [*row, k]))
                term.otherwise(neutral)
            with build.loop(0, size.bit_length() - 1, carrying=[1, *term.results]) as level:
                gap, total = level.carried
                build.store(total, shared, [thread])
                build.barrier()
                before = build.load(shared, [build.maximum(thread - gap, 0)])
                build.barrier()
                level.next(gap * 2, build.select(thread >= gap, kind(before, total), total))
            total = kind(piece.carried[0], level.results[1])
            with build.when(is_inside):
                build.store(total, op.outputs[0], [*row, k])
            with build.when(k.equals(length - 1)):
                build.store(total, op.outputs[1], row)
            build.store(total, shared, [thread])
            build.barrier()
            piece.next(build.load(shared, [size - 1]))
            build.barrier()
    rewriter.erase(op)


@define_pass("map-to-workgroups")
def map_to_workgroups(*, workgroup_size: int = WORKGROUP_SIZE) -> list[Phase]:
    """Turn matrix products and scans into launches that work through workgroup memory."""
    check_workgroup_size(workgroup_size)
    rules = product_through_tiles, scan_by_doubling
    return [once(*(rule.using(size=workgroup_size) for rule in rules))]
