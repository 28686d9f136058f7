"""Cutting one loop of an op: the tile that results, and how it cuts each operand."""

from collections.abc import Callable, Sequence

from workbench import build
from workbench.dialects.tiling import Box, Tileable
from workbench.ir import INDEX, Block, Builder, Index, Value


def tile_of(domain: Sequence[Index], loop: int, offset: Index, size: Index) -> Box:
    """Part of one loop, and the whole of the others."""
    offsets = [offset if each == loop else 0 for each in range(len(domain))]
    return offsets, [size if each == loop else n for each, n in enumerate(domain)]


def axes_cut_by(op: Tileable, loop: int) -> list[int | None]:
    """For each operand, the axis on which its tile is just where a tile of the loop is."""
    trial = Block([INDEX, INDEX])  # What the op builds in answer is thrown away.
    offset, size = trial.arguments
    with Builder(trial) as b:
        tile = tile_of(op.iteration_domain(b), loop, offset, size)
        boxes = [op.operand_tile(b, position, tile) for position in range(len(op.operands))]
    for built in trial.ops:
        built.destroy()
    spans = [list(zip(*box, strict=True)) if box else [] for box in boxes]
    return [
        each.index((offset, size)) if each.count((offset, size)) == 1 else None for each in spans
    ]


def tile_length(start: Index, size: Index, bound: Index) -> Index:
    """The last tile is shorter, unless the size divides the bound."""
    if size == 1 or (isinstance(bound, int) and isinstance(size, int) and bound % size == 0):
        return size
    if isinstance(bound, int) and isinstance(size, int) and bound < size:
        return bound  # There is only one tile.
    return build.minimum(size, bound - start)


def whole_tiles_then_rest(
    count: Index,
    size: int,
    carried: Sequence[Value],
    one_tile: Callable[[Index, int, Sequence[Value]], Sequence[Value]],
) -> Sequence[Value]:
    """Build `one_tile(offset, length, carried)` so that each length is known.

    The rest is one short tile; or if `count` is a `?`, a loop that takes one at a time.
    """
    rest = 0 if size == 1 else build.remainder(count, size)
    whole = count - rest
    with build.loop(0, whole, size, carrying=carried) as loop:
        loop.next(*one_tile(loop.counter, size, loop.carried))
    if isinstance(rest, int):
        return one_tile(whole, rest, loop.results) if rest else loop.results
    with build.loop(whole, count, carrying=loop.results) as others:
        others.next(*one_tile(others.counter, 1, others.carried))
    return others.results
