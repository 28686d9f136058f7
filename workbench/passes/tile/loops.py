"""Building the loops over tiles. This knows no op by name: it asks the op's tiling interface."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing, scf
from workbench.dialects.linalg import LoopNest
from workbench.dialects.tiling import Tileable
from workbench.ir import Builder, Index, Value
from workbench.passes.tile.sizes import Plan, plan_for_simd
from workbench.rewrite import Rewriter, pattern


@pattern(Tileable)
def tile_op(op: Tileable, rewriter: Rewriter, *, sizes: Sequence[int] = (), vector_bits: int = 0) -> None:
    """Replace an op by loops that run the same op on one slice at a time.

        linalg.generic ins(%x) outs(%y) : tensor<100>
    becomes
        scf.for %i = 0 to 100 step 32
            %n = min(32, 100 - %i)
            linalg.generic ins(%x[%i : %i + %n]) outs(%y[%i : %i + %n])
    """
    if sizes:
        plan: Plan | str = _plan_from(op, sizes)
    elif isinstance(op, LoopNest):
        plan = plan_for_simd(op, vector_bits)
    else:
        plan = "no `sizes` were given, and its tiles would not become vectors"
    if isinstance(plan, str):
        return rewriter.decline(plan)
    domain = op.static_domain()
    cut = [loop for loop in plan.order if plan.sizes[loop] and not 0 <= domain[loop] <= plan.sizes[loop]]
    if not cut or 0 in domain:
        return rewriter.decline("none of the loops that may be cut is longer than its tile")
    rewriter.replace(op, _build_loops(rewriter, op, {loop: plan.sizes[loop] for loop in cut}))


def _plan_from(op: Tileable, wanted: Sequence[int]) -> Plan:
    """The wanted sizes, less those that would change the result."""
    kinds, domain, allowed = op.loop_kinds(), op.static_domain(), op.tileable_loops()
    sizes = [wanted[i] if i < len(wanted) and i in allowed else 0 for i in range(len(kinds))]
    reduced = [loop for loop, kind in enumerate(kinds) if kind == "reduction"]
    for position, loop in enumerate(reduced):
        # Unless the reduction loops around it go one step at a time, tiles would reorder elements.
        if any(1 not in (sizes[outer], domain[outer]) for outer in reduced[:position]):
            sizes[loop] = 0
    return Plan(sizes, list(range(len(kinds))))


def tile_length(b: Builder, start: Index, size: int, bound: Index) -> Index:
    """The last tile is shorter, unless the size divides the bound."""
    if size == 1 or (isinstance(bound, int) and bound % size == 0):
        return size
    return indexing.minimum(b, size, indexing.subtract(b, bound, start))


def _build_loops(b: Builder, op: Tileable, sizes: dict[int, int]) -> Sequence[Value]:
    domain = op.iteration_domain(b)
    offsets: list[Index] = [0] * len(domain)
    lengths = list(domain)

    def nest(loops: list[int], outputs: Sequence[Value]) -> Sequence[Value]:
        if not loops:
            return op.tiled_implementation(b, outputs or op.outputs, (offsets, lengths))
        loop = loops[0]

        def body(start: Value, carried: Sequence[Value]) -> Sequence[Value]:
            offsets[loop], lengths[loop] = start, tile_length(b, start, sizes[loop], domain[loop])
            return nest(loops[1:], carried)

        return scf.loop(b, (0, domain[loop], sizes[loop]), outputs, body)

    return nest(list(sizes), op.outputs if op.on_tensors else [])
