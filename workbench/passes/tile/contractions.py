"""Tiles for matrix products and convolutions.

These do many operations for each element that they read, so the limit is not memory but how often
registers must be loaded. A block of 6 x 16 results stays in 12 registers for a whole sum. Each step
then loads 2 vectors and 6 scalars, and does 12 multiply-adds with them.
"""

from workbench import build
from workbench.analysis.products import ROWS_IN_A_BLOCK, block_width, product_loops
from workbench.dialects.linalg import Generic
from workbench.ir import AffineMap, affine
from workbench.passes.tile.loops import build_loops, cuts_needed
from workbench.rewrite import Rewriter, pattern

_NO_PRODUCT = "it is not a product in which several rows meet a known number of columns"


@pattern(Generic)
def cut_into_panels(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Work through a product a few columns at a time, so that those columns stay in the cache.

        c[:, :] += a[:, :] @ b[:, :]
    becomes
        for j in range(0, 512, 16):  c[:, j : j + 16] += a[:, :] @ b[:, j : j + 16]
    """
    if not (product := product_loops(op)):
        return rewriter.skip(_NO_PRODUCT)
    batch = [n for n in op.partitionable_loops() if n not in (*product.rows, product.columns)]
    _cut(rewriter, op, dict.fromkeys(batch, 1) | {product.columns: block_width(op, vector_bits)})


@pattern(Generic)
def pack_panel(op: Generic, rewriter: Rewriter) -> None:
    """Copy a panel so that its elements lie in the order in which the sums read them.

    Rows of the original are far apart, often by a power of two, and would evict each other.
    """
    if not (product := product_loops(op)):
        return rewriter.skip(_NO_PRODUCT)
    domain, maps = op.static_domain(), list(op.maps)
    for position in product.panels:
        source, map = op.inputs[position], maps[position]
        order = sorted({n for n in map.picked if n is not None} - {product.columns})
        order.append(product.columns)
        is_slice = source.op is not None and source.op.name == "tensor.extract_slice"
        if (map.picked == order and not is_slice) or not source.type.is_static:
            continue
        exprs = tuple(0 if n is None else affine.Dim(order.index(n)) for n in map.picked)
        room = build.empty_tensor([domain[n] for n in order], source.type.element)
        packed = build.copy_into(source, AffineMap(len(order), exprs), room)
        maps[position] = AffineMap.picking(len(domain), order)
        rewriter.set_operand(op, position, packed)
        rewriter.set_attribute(op, "indexing_maps", maps)
    if not rewriter.changed:
        rewriter.skip("its panels already lie in the order in which they are read")


@pattern(Generic)
def cut_into_register_blocks(op: Generic, rewriter: Rewriter) -> None:
    """Take six rows of a panel at a time, since their results fit in registers.

        c[:, :16] += a[:, :] @ panel
    becomes
        for i in range(0, 510, 6):  c[i : i + 6, :16] += a[i : i + 6, :] @ panel
    """
    if not (product := product_loops(op)):
        return rewriter.skip(_NO_PRODUCT)
    _cut(rewriter, op, dict.fromkeys(product.rows, 1) | {product.rows[-1]: ROWS_IN_A_BLOCK})


@pattern(Generic)
def step_through_sums(op: Generic, rewriter: Rewriter) -> None:
    """Add one term at a time to a whole block of results. Each sum keeps its order.

        c[:6, :16] += a[:6, :] @ panel
    becomes
        for k in range(512):  c[:6, :16] += a[:6, k] * panel[k, :16]
    """
    if not product_loops(op):
        return rewriter.skip(_NO_PRODUCT)
    _cut(rewriter, op, dict.fromkeys(op.reduction_loops, 1))


def _cut(rewriter: Rewriter, op: Generic, sizes: dict[int, int]) -> None:
    if not (cut := cuts_needed(op, sizes)):
        return rewriter.skip("it is no larger than such a tile")
    rewriter.replace(op, build_loops(rewriter, op, cut, peel=True, peel_unknown=True))
