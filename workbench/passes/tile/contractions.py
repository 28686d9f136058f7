"""Tiles for matrix products and convolutions.

These do many operations for each element that they read, so the limit is not memory but how often
registers must be loaded. A block of 6 x 16 results stays in 12 registers for a whole sum. Each step
then loads 2 vectors and 6 scalars, and does 12 multiply-adds with them.
"""

from __future__ import annotations

from typing import NamedTuple

from workbench.dialects import indexing
from workbench.dialects.linalg import Generic
from workbench.ir import AffineMap, Operation, affine
from workbench.passes.hlo_to_linalg.shapes import copy_into
from workbench.passes.tile.loops import build_loops, cuts_needed
from workbench.passes.tile.sizes import ROWS_IN_A_BLOCK, block_width
from workbench.passes.vectorize.tiles import why_body_is_scalar
from workbench.rewrite import Rewriter, pattern

MIN_COLUMNS = 4  # With fewer, lanes do better along the sum.


class ProductLoops(NamedTuple):
    rows: list[int]  # The parallel loops that no panel moves with. They all reuse it.
    columns: int  # The loop along the result's last axis.
    panels: list[int]  # The positions of the inputs that move with `columns`.


def product_loops(op: Operation) -> ProductLoops | None:
    """The loops of a nest in which each of several rows meets each of several columns."""
    if not isinstance(op, Generic) or not op.on_tensors or len(op.outputs) > 1:
        return None
    domain = op.static_domain()
    results = [loop for loop in op.maps[-1].picked if loop is not None and domain[loop] > 1]
    sums = [loop for loop in op.reduction_loops if domain[loop] > 1]
    if min(domain, default=0) < 1 or len(results) < 2 or not sums:
        return None
    if domain[results[-1]] < MIN_COLUMNS:
        return None
    loops = [map.loops for map in op.maps[:-1]]
    panels = [position for position, used in enumerate(loops) if results[-1] in used]
    rows = [loop for loop in results if not any(loop in loops[position] for position in panels)]
    is_plain = all(_picks_each_loop_once(op.maps[position]) for position in panels)
    if not (panels and rows and is_plain) or len(op.tileable_loops()) < len(domain):
        return None
    return None if why_body_is_scalar(op) else ProductLoops(rows, results[-1], panels)


def _picks_each_loop_once(map: AffineMap) -> bool:
    loops = [expr for expr in map.results if expr != 0]
    return len(set(loops)) == len(loops) and all(isinstance(e, affine.Dim) for e in loops)


@pattern(Generic)
def cut_into_panels(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Work through a product a few columns at a time, so that those columns stay in the cache.

        c[:, :] += a[:, :] @ b[:, :]
    becomes
        for j in range(0, 512, 16):  c[:, j : j + 16] += a[:, :] @ b[:, j : j + 16]
    """
    if product := product_loops(op):
        batch = [n for n in op.partitionable_loops() if n not in (*product.rows, product.columns)]
        _cut(
            rewriter, op, dict.fromkeys(batch, 1) | {product.columns: block_width(op, vector_bits)}
        )


@pattern(Generic)
def pack_panel(op: Generic, rewriter: Rewriter) -> None:
    """Copy a panel so that its elements lie in the order in which the sums read them.

    Rows of the original are far apart, often by a power of two, and would evict each other.
    """
    if not (product := product_loops(op)):
        return
    domain, maps = op.static_domain(), list(op.maps)
    for position in product.panels:
        source, map = op.inputs[position], maps[position]
        order = sorted({n for n in map.picked if n is not None} - {product.columns})
        order.append(product.columns)
        is_slice = source.op is not None and source.op.name == "tensor.extract_slice"
        if map.picked == order and not is_slice:
            continue
        exprs = tuple(0 if n is None else affine.Dim(order.index(n)) for n in map.picked)
        room = indexing.empty_tensor(rewriter, [domain[n] for n in order], source.type.element)
        packed = copy_into(rewriter, source, AffineMap(len(order), exprs), room)
        maps[position] = AffineMap.picking(len(domain), order)
        rewriter.set_operand(op, position, packed)
        rewriter.set_attribute(op, "indexing_maps", maps)


@pattern(Generic)
def cut_into_register_blocks(op: Generic, rewriter: Rewriter) -> None:
    """Take six rows of a panel at a time, since their results fit in registers.

        c[:, :16] += a[:, :] @ panel
    becomes
        for i in range(0, 510, 6):  c[i : i + 6, :16] += a[i : i + 6, :] @ panel
    """
    if product := product_loops(op):
        sizes = dict.fromkeys(product.rows, 1) | {product.rows[-1]: ROWS_IN_A_BLOCK}
        _cut(rewriter, op, sizes)


@pattern(Generic)
def step_through_sums(op: Generic, rewriter: Rewriter) -> None:
    """Add one term at a time to a whole block of results. Each sum keeps its order.

        c[:6, :16] += a[:6, :] @ panel
    becomes
        for k in range(512):  c[:6, :16] += a[:6, k] * panel[k, :16]
    """
    if product_loops(op):
        _cut(rewriter, op, dict.fromkeys(op.reduction_loops, 1))


def _cut(rewriter: Rewriter, op: Generic, sizes: dict[int, int]) -> None:
    if cut := cuts_needed(op, sizes):
        rewriter.replace(op, build_loops(rewriter, op, cut, peel=True))
