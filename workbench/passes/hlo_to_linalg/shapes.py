"""Ops that give elements a new shape. Most are a copy whose two maps differ."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import tensor
from workbench.dialects.shape import ShapeOf
from workbench.dialects.stablehlo.shapes import (
    BroadcastInDim,
    Concatenate,
    GetDimensionSize,
    HasOutputShape,
    Iota,
    Reshape,
    Transpose,
)
from workbench.ir import DYNAMIC, INDEX, AffineMap, Index, Value, affine, splat_element
from workbench.rewrite import Rewriter, pattern


def copy_through(source: Value, map: AffineMap, sizes: Sequence[Index]) -> Value:
    """`copy_into` a new tensor of `sizes`."""
    source = build.signless(source)
    return build.copy_into(source, map, build.empty_tensor(sizes, source.type.element))


def _output_sizes(op: HasOutputShape) -> list[Index]:
    """Those in the result's type, and for each `?` what the op's last operand says."""
    shape = enumerate(op.type.shape)
    return [build.index_in(op.operands[-1], [axis]) if n == DYNAMIC else n for axis, n in shape]


@pattern(Transpose)
def transpose_to_generic(op: Transpose, rewriter: Rewriter) -> None:
    """A transpose is a copy that reads with its indices in another order."""
    rank = op.type.rank
    sizes = [build.size_of(op.operand, axis) for axis in op.permutation]
    map = AffineMap.picking(rank, [op.permutation.index(axis) for axis in range(rank)])
    rewriter.replace_casting(op, copy_through(op.operand, map, sizes))


@pattern(BroadcastInDim)
def broadcast_to_generic(op: BroadcastInDim, rewriter: Rewriter) -> None:
    """A broadcast is a copy that ignores some of its indices when it reads."""
    sizes, source = _output_sizes(op), op.operand
    axes = list(zip(op.broadcast_dimensions, source.type.shape, strict=True))
    fixed = op.attributes.get("known_nonexpanding_dimensions", ())
    if source.type.rank == 0 or splat_element(source) is not None:
        result = build.filled(build.element_of(source), sizes)
    elif all(size != DYNAMIC or axis in fixed for axis, size in enumerate(source.type.shape)):
        exprs = tuple(0 if size == 1 else affine.Dim(loop) for loop, size in axes)
        result = copy_through(source, AffineMap(len(sizes), exprs), sizes)
    else:  # Whether a `?` stretches is known only at run time: its index moves by 0 or by 1.
        lengths = [build.index(size) for size in build.sizes_of(source)]
        moves = [n.differs(1).to(INDEX) for n in lengths]

        def element(position: list[Value]) -> Value:
            place = [position[loop] * move for (loop, _), move in zip(axes, moves, strict=True)]
            return build.element_of(source, place)

        result = build.generate(sizes, op.type.element, element)
    rewriter.replace_casting(op, result)


@pattern(Reshape)
def reshape_to_regrouping(op: Reshape, rewriter: Rewriter) -> None:
    """A reshape needs no loop: it collapses all the axes into one, and expands that again."""
    result = build.regroup(build.signless(op.operand), _output_sizes(op))
    rewriter.replace_casting(op, result)


@pattern(Iota)
def iota_to_generic(op: Iota, rewriter: Rewriter) -> None:
    """An iota is a loop nest that stores one of its own indices."""

    def element(position: list[Value]) -> Value:
        return build.convert(position[op.iota_dimension], op.type.element, INDEX)

    rewriter.replace_casting(op, build.generate(_output_sizes(op), op.type.element, element))


@pattern(Concatenate)
def concatenate_to_slices(op: Concatenate, rewriter: Rewriter) -> None:
    """Put each input into its own slice of an empty tensor."""
    axis, inputs = op.dimension, [build.signless(x) for x in op.inputs]
    boxes = [build.sizes_of(x) for x in inputs]
    starts: list[Index] = [0]
    for box in boxes:
        starts.append(starts[-1] + box[axis])
    sizes = [starts[-1] if a == axis else size for a, size in enumerate(boxes[0])]
    result = build.empty_tensor(sizes, inputs[0].type.element)
    for x, box, start in zip(inputs, boxes, starts, strict=False):
        if 0 not in box:
            offsets = [start if a == axis else 0 for a in range(len(box))]
            result = build.put_slice(x, result, offsets, box)
    rewriter.replace_casting(op, result)


@pattern(GetDimensionSize)
def dimension_size_to_dim(op: GetDimensionSize, rewriter: Rewriter) -> None:
    """Ask `tensor.dim`, and wrap the answer in a tensor."""
    size = build.index(build.size_of(op.operand, op.dimension))
    scalar = build.convert(size, op.type.element, INDEX)
    rewriter.replace(op, tensor.FromElements.of([scalar], type=op.type))


@pattern(ShapeOf)
def shape_to_dims(op: ShapeOf, rewriter: Rewriter) -> None:
    """Ask `tensor.dim` for each size, and put the answers in a tensor."""
    rewriter.replace_casting(op, build.index_tensor(build.sizes_of(op.operand)))


PATTERNS = [
    transpose_to_generic,
    broadcast_to_generic,
    reshape_to_regrouping,
    iota_to_generic,
    concatenate_to_slices,
    dimension_size_to_dim,
    shape_to_dims,
]
