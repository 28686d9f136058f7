"""Laying out the columns of a product in the order in which its sums read them."""

from typing import NamedTuple

from workbench import build
from workbench.analysis.products import ProductLoops, block_width, product_loops
from workbench.analysis.ranges import loop_counted_by
from workbench.dialects import tensor
from workbench.dialects.linalg import Generic
from workbench.ir import DYNAMIC, AffineMap, Array, Index, constant_value, known, splat_of
from workbench.rewrite import Rewriter, borrowed, pattern

NO_PRODUCT = "it is not a product in which several rows meet a known number of columns"


class Weights(NamedTuple):
    """A constant, of which a panel is a box."""

    array: Array
    offsets: list[list[Index]]  # For each axis: the terms that add up to where the box starts.


def weights_of(
    op: Generic, product: ProductLoops, position: int, vector_bits: int
) -> Weights | None:
    """The constant behind a panel, if the panel is known to start at a whole block of columns."""
    source, width = op.inputs[position], block_width(op, vector_bits)
    offsets: list[list[Index]] = [[] for _ in source.type.shape]
    while isinstance(taken := source.op, tensor.ExtractSlice):
        if set(taken.strides) != {1} or taken.source.type.rank != source.type.rank:
            return None
        for terms, offset in zip(offsets, taken.offsets, strict=True):
            terms.append(known(offset))
        source = taken.source
    array, axis = constant_value(source), op.maps[position].picked.index(product.columns)
    if array is None or splat_of(array) is not None:
        return None
    return Weights(array, offsets) if all(_divides(width, n) for n in offsets[axis]) else None


def _divides(width: int, index: Index) -> bool:
    if isinstance(index, int):
        return index % width == 0
    loop = loop_counted_by(index)
    return loop is not None and all(_divides(width, known(n)) for n in (loop.lower, loop.step))


def is_read_in_place(op: Generic, product: ProductLoops) -> bool:
    """A copy does not pay for columns that lie side by side, and are read just once."""
    return product.is_thin and all(op.maps[i].picked[-1] == product.columns for i in product.panels)


@pattern(Generic)
def pack_for_cache(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Copy a block of columns, as `pack_panel` does, unless it is of weights or is read once."""
    if not (product := product_loops(op)):
        return rewriter.skip(NO_PRODUCT)
    if all(weights_of(op, product, position, vector_bits) for position in product.panels):
        return rewriter.decline("its columns are constant, and need packing only once")
    if is_read_in_place(op, product):
        return rewriter.decline("it has so few rows that each column is read only once")
    (pack_panel,) = borrowed("tile", "pack_panel")
    pack_panel(op, rewriter)


@pattern(Generic)
def pack_weights(op: Generic, rewriter: Rewriter, *, vector_bits: int = 0) -> None:
    """Read a panel from a constant in which each panel is one run of memory.

        a @ w[:, j : j + 16]                  w : tensor<768x3072>
    becomes
        a @ packed[j / 16]                    packed : tensor<192x768x16>

    The new constant is a view of the old. Its elements move when the program is compiled.
    """
    if not (product := product_loops(op)):
        return rewriter.skip(NO_PRODUCT)
    domain, maps, width = op.static_domain(), list(op.maps), block_width(op, vector_bits)
    for position in product.panels:
        weights, loops = weights_of(op, product, position, vector_bits), maps[position].picked
        column, shape = loops.index(product.columns), op.inputs[position].type.shape
        if weights is None or shape[column] > width or DYNAMIC in shape:
            continue
        if shape[column] < width and not all(isinstance(n, int) for n in weights.offsets[column]):
            continue
        sums = [loops.index(loop) for loop in op.reduction_loops if loop in loops]
        others = [axis for axis in range(len(loops)) if axis not in (*sums, column)]
        offsets = [sum(terms) for terms in weights.offsets]
        packed, offsets[column] = _in_panels(weights.array, column, offsets[column], shape[column])
        order = [*others, column, *sums]
        packed = packed.transpose([*(axis + (axis > column) for axis in order), column + 1])
        whole = rewriter.constant(packed, op.inputs[position].type.with_shape(packed.shape))
        sizes = [1 if axis == column else shape[axis] for axis in order]
        kept = [n for n in range(packed.ndim) if n != len(others)]
        box = [*(offsets[axis] for axis in order), 0], [*sizes, shape[column]]
        rewriter.set_operand(op, position, build.take_slice(whole, *box, kept_axes=kept))
        exprs = tuple(maps[position].results[axis] for axis in (*others, *sums, column))
        maps[position] = AffineMap(len(domain), exprs)
        rewriter.set_attribute(op, "indexing_maps", maps)
    if not rewriter.changed:
        rewriter.skip("no panel of it is part of a constant")


@pattern(tensor.ExtractSlice)
def fold_slice_of_weights(op: tensor.ExtractSlice, rewriter: Rewriter) -> None:
    """A fixed slice of a constant is a constant, so that only this part must be laid out."""
    whole = constant_value(op.source)
    boxes = [box for box in zip(*op.box, strict=True) if all(isinstance(n, int) for n in box)]
    if whole is None or whole.flags.c_contiguous or len(boxes) < whole.ndim:
        return rewriter.skip("it is not a fixed slice of a constant that has yet to be laid out")
    if len(op.source.users) > 1:
        return rewriter.decline("other ops need the constant too")
    part = whole[tuple(slice(first, None, step) for first, _, step in boxes)]
    part = part[tuple(slice(size) for _, size, _ in boxes)]
    if part.size != op.type.size or min(min(box) for box in boxes) < 0:
        return rewriter.decline("it does not go forwards through the inside of the constant")
    rewriter.replace(op, rewriter.constant(part.reshape(op.type.shape), op.type))


def _in_panels(array: Array, axis: int, offset: Index, width: int) -> tuple[Array, Index]:
    """A view with `axis` split into panels and their columns, and the panel at `offset`."""
    first, count = (offset, 1) if isinstance(offset, int) else (0, array.shape[axis] // width)
    columns = array[(*[slice(None)] * axis, slice(first, first + count * width))]
    split = columns.reshape(*array.shape[:axis], count, width, *array.shape[axis + 1 :])
    return split, 0 if isinstance(offset, int) else offset // width
