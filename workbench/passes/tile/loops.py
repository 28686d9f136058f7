"""Building the loops over tiles. This knows no op by name: it asks the op's tiling interface."""

from collections.abc import Callable, Sequence

from workbench import build
from workbench.analysis.cuts import tile_length, whole_tiles_then_rest
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.tiling import Box, Tileable
from workbench.ir import Builder, Index, Value
from workbench.passes.tile.sizes import Plan, plan_for_simd
from workbench.rewrite import Rewriter, pattern


@pattern(Tileable)
def tile_op(
    op: Tileable, rewriter: Rewriter, *, sizes: Sequence[int] = (), vector_bits: int = 0
) -> None:
    """Replace an op by loops that run the same op on one slice at a time.

        linalg.generic ins(%x) outs(%y) : tensor<100>
    becomes
        scf.for %i = 0 to 96 step 32
            linalg.generic ins(%x[%i : %i + 32]) outs(%y[%i : %i + 32])
        linalg.generic ins(%x[96:100]) outs(%y[96:100])

    With `sizes`, or where a size is `?`, the loop takes the short tile too: `min(32, n - %i)`.
    """
    if sizes:
        plan: Plan | str = _plan_from(op, sizes)
    elif isinstance(op, LoopNest):
        plan = plan_for_simd(op, vector_bits)
    else:
        plan = "no `sizes` were given, and its tiles would not become vectors"
    if isinstance(plan, str):
        return rewriter.decline(plan)
    cut = cuts_needed(op, {loop: plan.sizes[loop] for loop in plan.order})
    if not cut or 0 in op.static_domain():
        return rewriter.decline("none of the loops that may be cut is longer than its tile")
    rewriter.replace(op, build_loops(rewriter, op, cut, plan.peel))


def cuts_needed(op: Tileable, sizes: dict[int, int]) -> dict[int, int]:
    """Of the tile size for each loop, those that are not 0 and may be less than the loop."""
    domain = op.static_domain()
    return {loop: size for loop, size in sizes.items() if size and not 0 <= domain[loop] <= size}


def _plan_from(op: Tileable, wanted: Sequence[int]) -> Plan:
    """The wanted sizes, less those that would change the result."""
    kinds, domain, allowed = op.loop_kinds(), op.static_domain(), op.tileable_loops()
    sizes = [wanted[i] if i < len(wanted) and i in allowed else 0 for i in range(len(kinds))]
    sizes = [size and size + -size % op.loop_step(loop) for loop, size in enumerate(sizes)]
    reduced = [loop for loop, kind in enumerate(kinds) if kind == "reduction"]
    for position, loop in enumerate(reduced):
        # Unless the reduction loops around it go one step at a time, tiles would reorder elements.
        if any(1 not in (sizes[outer], domain[outer]) for outer in reduced[:position]):
            sizes[loop] = 0
    return Plan(sizes, list(range(len(kinds))))


def build_loops(
    b: Builder, op: Tileable, sizes: dict[int, int], peel: bool, peel_unknown: bool = False
) -> Sequence[Value]:
    """Loops around the op on one tile. `sizes` has a size for each loop to cut, outermost first."""

    def one_tile(outputs: Sequence[Value], tile: Box) -> Sequence[Value]:
        return op.tiled_implementation(b, outputs or op.outputs, tile)

    carried = op.outputs if op.on_tensors else []
    return loops_over_tiles(op.iteration_domain(b), sizes, peel, carried, one_tile, peel_unknown)


def loops_over_tiles(
    domain: Sequence[Index],
    sizes: dict[int, int],
    peel: bool,
    carried: Sequence[Value],
    one_tile: Callable[[Sequence[Value], Box], Sequence[Value]],
    peel_unknown: bool = False,
) -> Sequence[Value]:
    offsets: list[Index] = [0] * len(domain)
    lengths = list(domain)

    def nest(cuts: list[int], outputs: Sequence[Value]) -> Sequence[Value]:
        if not cuts:
            return one_tile(outputs, (offsets, lengths))
        cut, *inner = cuts
        size, bound = sizes[cut], domain[cut]

        def inside(offset: Index, length: Index, outputs: Sequence[Value]) -> Sequence[Value]:
            offsets[cut], lengths[cut] = offset, length
            return nest(inner, outputs)

        if peel if isinstance(bound, int) else peel_unknown:
            return whole_tiles_then_rest(bound, size, outputs, inside)
        with build.loop(0, bound, size, carrying=outputs) as loop:
            loop.next(*inside(loop.counter, tile_length(loop.counter, size, bound), loop.carried))
        return loop.results

    return nest(list(sizes), carried)
