"""`propagate-layouts`: move transposes and reshapes out from between the ops that compute.

`hlo-preprocess` puts transposes around each convolution, and reshapes around each dot. Moved down,
those after one op meet those before the next, and cancel.
"""

from collections.abc import Callable

import numpy as np

from workbench import build
from workbench.dialects.arith import Arithmetic
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.elementwise import HloElementwise
from workbench.dialects.stablehlo.reductions import ReduceWindow
from workbench.dialects.stablehlo.shapes import BroadcastInDim, Reshape, Transpose
from workbench.dialects.stablehlo.slicing import Pad, Slice
from workbench.interpreter import Interpreter
from workbench.ir import Operation, Value, constant_value, splat_element
from workbench.rewrite import Phase, Rewriter, borrowed, define_pass, pattern, repeatedly

_LONGEST_EPILOGUE = 24  # Ops.


@pattern(Transpose, Reshape, Slice)
def fold_view_of_weights(op: Operation, rewriter: Rewriter) -> None:
    """A transpose, reshape or slice of a constant is a constant. It shares the old one's memory."""
    weights = constant_value(op.operands[0])
    if weights is None or not op.type.is_static:
        return rewriter.skip("its operand is not a constant")
    is_reshape = isinstance(op, Reshape)
    view = weights.reshape(op.type.shape) if is_reshape else op.evaluate(Interpreter(), weights)
    if view.size and not np.may_share_memory(view, weights):
        return rewriter.decline("the elements would have to be copied")
    rewriter.replace(op, build.constant(view, op.type))


@pattern(HloElementwise, Arithmetic)
def sink_transpose(op: Operation, rewriter: Rewriter) -> None:
    """Compute first, and transpose afterwards.

        add (transpose %x), (broadcast %bias)
    becomes
        transpose (add %x, (broadcast %bias))
    """
    first = next((x.op for x in op.operands if isinstance(x.op, Transpose)), None)
    if first is None or not op.type.is_static or not _follows_product(first.operand):
        return rewriter.skip("no operand is the transposed result of a product, of known sizes")
    order = first.permutation

    def is_transposed(x: Value) -> bool:
        return isinstance(x.op, Transpose) and x.op.permutation == order

    if not all(is_transposed(x) or _spread_axes(x) is not None for x in op.operands):
        return rewriter.decline("another operand would have to be transposed")
    inner = _in_shape_of(first.operand, op, lambda axis: order[axis], is_transposed)
    rewriter.replace(op, build.transpose(inner, order))


@pattern(HloElementwise, Arithmetic)
def sink_reshape(op: Operation, rewriter: Rewriter) -> None:
    """Finish a product while it is a matrix. Its bias and activation can then be fused with it.

        add (reshape (dot %a, %b)), (broadcast %bias)
    becomes
        reshape (add (dot %a, %b), (broadcast %bias))
    """
    sources = (x.op.operand for x in op.operands if isinstance(x.op, Reshape))
    source = next(filter(_follows_product, sources), None)
    if source is None or not op.type.is_static or not op.type.rank:
        return rewriter.skip("no operand is the reshaped result of a product, of known sizes")
    last = op.type.rank - 1
    if source.type.shape[-1:] != op.type.shape[-1:] or source.type.rank >= op.type.rank:
        return rewriter.decline("the reshape does more than split the rows")
    if any(set(_spread_axes(x) or ()) - {last} for x in op.operands):
        return rewriter.decline("another operand is a broadcast that differs from row to row")
    inner = _in_shape_of(source, op, lambda axis: source.type.rank - 1, lambda x: False)
    rewriter.replace(op, build.reshape(inner, op.type.shape))


def _follows_product(x: Value) -> bool:
    """Whether the value comes from a product, by way of ops that leave the axes as they are."""
    pending = [x]
    for value in pending:
        if isinstance(value.op, Contraction):
            return True
        if isinstance(value.op, HloElementwise | Arithmetic | Pad | ReduceWindow | Reshape):
            pending += value.op.operands[: _LONGEST_EPILOGUE - len(pending)]
    return False


def _origin(x: Value) -> tuple[Value, dict[int, int]]:
    """What a chain of broadcasts starts from, and the axis of `x` for each of its longer axes."""
    axes = {axis: axis for axis, size in enumerate(x.type.shape) if size != 1}
    while isinstance(x.op, BroadcastInDim | Reshape) and x.op.operands[0].type.is_static:
        source = x.op.operands[0]
        longer = [axis for axis, size in enumerate(source.type.shape) if size != 1]
        if isinstance(x.op, BroadcastInDim):
            axes = {axis: axes[x.op.broadcast_dimensions[axis]] for axis in longer}
        elif [source.type.shape[a] for a in longer] == [x.type.shape[a] for a in axes]:
            axes = dict(zip(longer, axes.values(), strict=True))
        else:
            break
        x = source
    return x, axes


def _spread_axes(x: Value) -> list[int] | None:
    """The axes along which a broadcast varies. None if it is no broadcast."""
    if splat_element(x) is not None or not x.type.rank:
        return []
    origin, axes = _origin(x)
    return list(axes.values()) if origin.type.size < x.type.size else None


def _in_shape_of(
    like: Value, op: Operation, axis_for: Callable[[int], int], is_moved: Callable[[Value], bool]
) -> Value:
    """The elementwise op again, on operands that are laid out as `like` is."""

    def moved(x: Value) -> Value:
        type = like.type.with_element(x.type.element)
        if not x.type.rank:
            return x
        if x.op and is_moved(x):
            return x.op.operands[0]
        if (element := splat_element(x)) is not None:
            return build.constant(element, type)
        if _spread_axes(x) is None:
            return build.reshape(x, type.shape)
        origin, axes = _origin(x)
        squeezed = build.reshape(origin, [origin.type.shape[axis] for axis in axes])
        dimensions = list(map(axis_for, axes.values()))
        return BroadcastInDim.of(squeezed, broadcast_dimensions=dimensions, type=type)

    operands = list(map(moved, op.operands))
    return op.with_values(operands, [like.type.with_element(op.type.element)]).result


@pattern(Pad, ReduceWindow)
def sink_transpose_past_windows(op: Operation, rewriter: Rewriter) -> None:
    """Pad or pool first, along the axes as they were, and transpose afterwards."""
    first = op.operands[0].op
    if not isinstance(first, Transpose) or len(op.results) > 1 or not op.type.is_static:
        return rewriter.skip("it does not take one transposed tensor of known sizes")
    if not _follows_product(first.operand):
        return rewriter.skip("its operand is not the result of a product")
    back = np.argsort(first.permutation).tolist()
    by_axis = (key for key in op.attributes if key in op.attribute_fields)
    moved = {key: [op.attributes[key][axis] for axis in back] for key in by_axis}
    inner = rewriter.create(
        op.name,
        [first.operand, *op.operands[1:]],
        [op.type.with_shape(op.type.shape[axis] for axis in back)],
        op.attributes | moved,
        [region.clone() for region in op.regions],
    )
    rewriter.replace(op, build.transpose(inner.result, first.permutation))


@define_pass("propagate-layouts")
def propagate_layouts() -> list[Phase]:
    """Let the transposes and reshapes around products cancel, and fold those of constants."""
    merging = borrowed("canonicalize", "drop_idle_op", "merge_reshapes", "merge_transposes")
    sinking = sink_transpose, sink_reshape, sink_transpose_past_windows
    return [repeatedly(*merging, fold_view_of_weights, *sinking)]
