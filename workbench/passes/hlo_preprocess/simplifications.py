"""Leaving out operands that add nothing: empty pieces, and masks that were made into numbers."""

import numpy as np

from workbench import build
from workbench.dialects.stablehlo.elementwise import Convert
from workbench.dialects.stablehlo.shapes import BroadcastInDim, Concatenate
from workbench.ir import I1, Operation, Value, constant_value
from workbench.rewrite import Rewriter, pattern


@pattern(Concatenate)
def drop_empty_pieces(op: Concatenate, rewriter: Rewriter) -> None:
    """A piece of length 0 adds nothing to a concatenation.

        concatenate %a, %b, %c, dim = 1 : (tensor<2x3>, tensor<2x0>, tensor<2x3>)
    becomes
        concatenate %a, %c, dim = 1
    """
    pieces = [x for x in op.inputs if x.type.shape[op.dimension] != 0] or op.inputs[:1]
    if len(pieces) == len(op.inputs) > 1:
        return rewriter.skip("none of its pieces is known to be empty")
    rewriter.replace_casting(op, pieces[0] if len(pieces) == 1 else op.remake(inputs=pieces).result)


@pattern("stablehlo.multiply")
def select_instead_of_masking(op: Operation, rewriter: Rewriter) -> None:
    """Multiplying by a boolean chooses between the other factor and zero.

        multiply (convert %mask : i1), %x
    becomes
        select %mask, %x, 0

    For floats the zero is `%x * 0`, which is NaN if %x is NaN or infinite, and has the sign of %x.
    """
    factor, x = op.operands if _is_mask(op.operands[0]) else op.operands[::-1]
    if not _is_mask(factor):
        return rewriter.skip("neither factor is booleans that were converted")
    kind = op.type.element.kind
    if kind not in ("int", "uint", "float"):
        return rewriter.decline(f"it multiplies {op.type.element} elements, not real numbers")
    zero = x * 0 if kind == "float" else 0
    rewriter.replace_casting(op, build.select(_as_booleans(factor), x, zero))


def _is_mask(x: Value) -> bool:
    """Whether `x` is booleans that were converted, and perhaps broadcast."""
    if isinstance(x.op, BroadcastInDim):
        return _is_mask(x.op.operand)
    return isinstance(x.op, Convert) and x.op.operands[0].type.element == I1


def _as_booleans(mask: Value) -> Value:
    op = mask.op
    if isinstance(op, BroadcastInDim):
        return op.remake(
            operand=_as_booleans(op.operand), result_types=[op.type.with_element(I1)]
        ).result
    assert isinstance(op, Convert)
    return op.operands[0]


@pattern(Concatenate)
def join_index_parts(op: Concatenate, rewriter: Rewriter) -> None:
    """JAX writes a fixed place as one constant for each axis. Joined, it is seen to be fixed."""
    parts = list(map(constant_value, op.inputs))
    is_index = op.type.rank == 1 and op.type.element.is_integer and op.type.is_static
    if not is_index or any(part is None or part.size > 1 for part in parts):
        return rewriter.skip("its pieces are not single constant integers")
    rewriter.replace(op, build.constant(np.concatenate(parts), op.type))


PATTERNS = [drop_empty_pieces, join_index_parts, select_instead_of_masking]
