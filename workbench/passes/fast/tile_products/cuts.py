"""Choosing the blocks of a product, and cutting it together with the ops before and after it."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.analysis.cuts import whole_tiles_then_rest
from workbench.analysis.products import (
    ROWS_IN_A_BLOCK,
    ProductLoops,
    block_width,
    epilogue_of,
    product_loops,
)
from workbench.dialects.linalg import Fill, Generic
from workbench.dialects.memref import MAX_STACK_BYTES
from workbench.dialects.tiling import Box
from workbench.ir import DYNAMIC, Index, Value
from workbench.passes.fast.tile_products.packing import NO_PRODUCT, is_read_in_place, weights_of
from workbench.rewrite import Rewriter, pattern

WEIGHTS_IN_CACHE = 2**18  # Bytes: half of a small L2 cache.
MOST_PANELS_PACKED = 4  # Side by side. Copying them then reads runs of several cache lines.
MOST_PANELS_STREAMED = 32
TERMS_STREAMED = 16  # Rows of a matrix that the prefetcher can follow at once.
FEWEST_TERMS = 64  # In a block of a long sum. Its results go to memory and back.


@pattern(Generic)
def cut_for_caches(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Take as many columns at a time as stay in the cache, while all the rows go past them.

        c = relu(a @ b + bias)
    becomes
        for j in blocks of 64:  c[:, j] = relu(a @ b[:, j] + bias[j])
    """
    if not (product := product_loops(op)):
        return rewriter.skip(NO_PRODUCT)
    width = _panels_at_once(op, product, vector_bits)
    batch = [n for n in op.partitionable_loops() if n not in (*product.rows, product.columns)]
    sizes = dict.fromkeys(batch, 1) | {product.columns: width}
    # An epilogue must wait for the whole of each sum.
    _cut(rewriter, op, sizes, with_epilogue=not _terms_at_once(op, product, width, vector_bits))


@pattern(Generic)
def cut_long_sums(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Add a block of terms at a time, so that its part of the columns stays in the cache.

        c[:, :64] += a[:, :] @ b[:, :64]
    becomes
        for k in range(0, 1024, 256):  c[:, :64] += a[:, k : k + 256] @ b[k : k + 256, :64]
    """
    if not (product := product_loops(op)):
        return rewriter.skip(NO_PRODUCT)
    terms = _terms_at_once(op, product, op.static_domain()[product.columns], vector_bits)
    if not terms:
        return rewriter.skip("its columns fit the cache, or its sums have no fitting length")
    _cut(rewriter, op, {_first_sum(op): terms}, with_epilogue=False)


@pattern(Generic)
def cut_for_registers(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Start, sum and finish a block of 6 x 16 results before the next is begun.

        c = relu(a @ b + bias)
    becomes
        for i, j in blocks:  c[i, j] = relu(a[i, :] @ b[:, j] + bias[j])
    """
    if not (product := product_loops(op)):
        return rewriter.skip(NO_PRODUCT)
    count, rows = op.static_domain()[product.rows[-1]], ROWS_IN_A_BLOCK
    if count != DYNAMIC:  # Seven rows are better as 4 and 3 than as 6 and 1.
        rows = math.ceil(count / math.ceil(count / rows))
    sizes = dict.fromkeys(product.rows, 1) | {product.rows[-1]: rows}
    _cut(rewriter, op, sizes | {product.columns: block_width(op, vector_bits)}, with_epilogue=True)


def _panel_bytes(op: Generic, product: ProductLoops, columns: int) -> int:
    terms = math.prod(op.static_domain()[loop] for loop in op.reduction_loops)
    return terms * columns * max(op.inputs[i].type.dtype.itemsize for i in product.panels)


def _are_weights(op: Generic, product: ProductLoops, vector_bits: int) -> bool:
    return all(weights_of(op, product, position, vector_bits) for position in product.panels)


def _first_sum(op: Generic) -> int:
    """Only this loop can be cut without reordering the terms."""
    return next(loop for loop in op.reduction_loops if loop in op.moving_loops)


def _panels_at_once(op: Generic, product: ProductLoops, vector_bits: int) -> int:
    """In columns. Blocks of one size keep the code short, and an even number suits threads."""
    width, columns = block_width(op, vector_bits), op.static_domain()[product.columns]
    panels, size = columns // width, _panel_bytes(op, product, width)
    if _are_weights(op, product, vector_bits):
        most = 1 if product.is_thin else WEIGHTS_IN_CACHE // size
    else:
        most = MOST_PANELS_STREAMED if is_read_in_place(op, product) else MOST_PANELS_PACKED
    has_many_rows = not 0 <= op.static_domain()[product.rows[0]] < 8 * ROWS_IN_A_BLOCK
    for count in (n for n in range(min(most, panels), 1, -1) if panels % n == 0):
        blocks = panels // count
        is_whole = blocks == 1 and has_many_rows
        chosen = columns if is_whole else count * width
        fits = _fits(op, product, chosen, vector_bits)
        if (is_whole or blocks % 2 == 0 or blocks > 8) and (
            fits or (blocks > 1 and _terms_at_once(op, product, chosen, vector_bits))
        ):
            return chosen
    return width


def _fits(op: Generic, product: ProductLoops, columns: int, vector_bits: int) -> bool:
    is_small = _panel_bytes(op, product, columns) <= MAX_STACK_BYTES
    return is_small or _are_weights(op, product, vector_bits)


def _terms_at_once(op: Generic, product: ProductLoops, columns: int, vector_bits: int) -> int:
    """The size for the first loop of the sum; or 0 to leave it whole."""
    length = op.static_domain()[_first_sum(op)]
    if _are_weights(op, product, vector_bits):
        return 0
    if is_read_in_place(op, product):
        is_wide = columns > block_width(op, vector_bits) and length >= FEWEST_TERMS
        return TERMS_STREAMED if is_wide else 0
    most = length * MAX_STACK_BYTES // _panel_bytes(op, product, columns)
    others = math.prod(op.static_domain()[loop] for loop in op.reduction_loops) // length
    fitting = (n for n in range(most, 0, -1) if length % n == 0 and n * others >= FEWEST_TERMS)
    return next(fitting, 0) if most < length else 0


def _cut(rewriter: Rewriter, op: Generic, sizes: dict[int, int], with_epilogue: bool) -> None:
    """Loops over tiles of the product. Each also clears its results, and may finish them."""
    domain = op.static_domain()
    cuts = [(loop, size) for loop, size in sizes.items() if not 0 <= domain[loop] <= size]
    if not cuts:
        return rewriter.skip("it is no larger than such a block")
    start = op.outputs[0].op
    is_cleared = isinstance(start, Fill) and not set(sizes) & set(op.reduction_loops)
    epilogue = epilogue_of(op) if with_epilogue and is_cleared else None
    last = epilogue or op
    rewriter.move_before(last)
    lengths = op.iteration_domain(rewriter)

    def one_tile(tile: Box, whole: Value) -> Value:
        inputs = [op.operand_slice(rewriter, i, x, tile)[0] for i, x in enumerate(op.inputs)]
        box = op.operand_tile(rewriter, len(inputs), tile)
        assert box is not None
        sums = build.empty_tensor(box[1], op.type.element) if epilogue else None
        sums = sums or build.take_slice(whole, *box)
        if is_cleared and start:
            sums = build.fill(start.operands[0], sums)
        sums = op.with_operands(rewriter, inputs, [sums], op.tile_regions(rewriter, tile)).result
        if epilogue:
            return _finished(rewriter, epilogue, op.result, sums, box, whole)
        return build.put_slice(sums, whole, *box)

    def nest(cuts: Sequence[tuple[int, int]], tile: Box, whole: Value) -> Value:
        if not cuts:
            return one_tile(tile, whole)
        (loop, size), *inner = cuts

        def inside(offset: Index, length: Index, carried: Sequence[Value]) -> list[Value]:
            offsets, sizes = map(list, tile)
            offsets[loop], sizes[loop] = offset, length
            return [nest(inner, (offsets, sizes), carried[0])]

        return whole_tiles_then_rest(lengths[loop], size, [whole], inside)[0]

    first = start if is_cleared and start and not epilogue else last
    rewriter.replace(last, nest(cuts, ([0] * len(domain), lengths), first.operands[-1]))


def _finished(
    rewriter: Rewriter, epilogue: Generic, product: Value, sums: Value, box: Box, whole: Value
) -> Value:
    """`whole`, updated by the epilogue of `sums`, which are this box of the product."""
    loops = epilogue.maps[epilogue.inputs.index(product)].picked
    count = len(epilogue.loop_kinds())
    offsets, sizes = (dict(zip(loops, indices, strict=True)) for indices in box)
    tile = [offsets.get(n, 0) for n in range(count)], [sizes.get(n, 1) for n in range(count)]
    inputs = [
        sums if x is product else epilogue.operand_slice(rewriter, position, x, tile)[0]
        for position, x in enumerate(epilogue.inputs)
    ]
    part, place = epilogue.operand_slice(rewriter, len(inputs), whole, tile)
    regions = epilogue.tile_regions(rewriter, tile)
    done = epilogue.with_operands(rewriter, inputs, [part], regions).result
    return build.put_slice(done, whole, *place) if place else done
