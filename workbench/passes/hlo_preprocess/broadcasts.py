"""Doing elementwise work before a broadcast, while there is less of it."""

from workbench import build
from workbench.dialects.stablehlo.elementwise import HloElementwise
from workbench.dialects.stablehlo.shapes import BroadcastInDim
from workbench.ir import Value, splat_element
from workbench.rewrite import Rewriter, pattern


@pattern(HloElementwise)
def compute_before_broadcast(op: HloElementwise, rewriter: Rewriter) -> None:
    """If every operand is broadcast in the same way, compute first and broadcast the answer.

        add (broadcast %x), (broadcast %y) : tensor<4x3>, from tensor<3>
    becomes
        broadcast (add %x, %y : tensor<3>) : tensor<4x3>

    A constant that repeats one number counts as broadcast in any way at all.
    """
    broadcasts = {x: x.op for x in op.operands if isinstance(x.op, BroadcastInDim)}
    if not broadcasts:
        return rewriter.skip("no operand is a broadcast")
    first = next(iter(broadcasts.values()))
    small, dims = first.operand.type, first.broadcast_dimensions
    for position, operand in enumerate(op.operands):
        other = broadcasts.get(operand)
        if other is None:
            if splat_element(operand) is None:
                return rewriter.decline(f"operand {position} is not a broadcast")
        elif not (other.operand.type.is_static and other.type.is_static and op.type.is_static):
            return rewriter.skip(
                f"operand {position} is broadcast from {other.operand.type} to {other.type}, "
                "and whether a `?` stretches is known only at run time"
            )
        elif other.type.shape != op.type.shape:
            return rewriter.decline(f"operand {position} is a scalar that serves every element")
        elif (other.operand.type.shape, other.broadcast_dimensions) != (small.shape, dims):
            return rewriter.decline(
                f"one operand is {small} put on axes {list(dims)}, and another is "
                f"{other.operand.type} put on axes {list(other.broadcast_dimensions)}"
            )

    def before(x: Value) -> Value:
        if x in broadcasts:
            return broadcasts[x].operand
        type = x.type.with_shape(small.shape)
        return build.constant(splat_element(x), type)

    operands, type = list(map(before, op.operands)), op.type.with_shape(small.shape)
    result = op.remake(inputs=operands, result_types=[type]).result
    rewriter.replace(op, BroadcastInDim.of(result, type=op.type, broadcast_dimensions=dims))
