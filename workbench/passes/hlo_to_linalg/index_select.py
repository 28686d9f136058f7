"""`torch_index_select`."""

from __future__ import annotations

from workbench.dialects import indexing
from workbench.dialects.stablehlo.index_select import TorchIndexSelect
from workbench.ir import Value
from workbench.passes.hlo_to_linalg.operands import as_index, element_of, generate, replace_casting
from workbench.rewrite import Rewriter, pattern


@pattern(TorchIndexSelect)
def index_select_to_generic(op: TorchIndexSelect, rewriter: Rewriter) -> None:
    """For each element of the result: read its index, clamp that, and read the operand there."""
    axis, batch = op.axis, op.batch_rank
    source, picks = (indexing.sizes_of(rewriter, operand) for operand in op.operands)
    after = axis + len(picks) - batch
    last = indexing.subtract(rewriter, source[axis], 1)

    def element(position: list[Value]) -> Value:
        stored = element_of(rewriter, op.index, position[:batch] + position[axis:after])
        index = indexing.clamp(rewriter, as_index(rewriter, stored, op.index.type.element), 0, last)
        return element_of(rewriter, op.operand, [*position[:axis], index, *position[after:]])

    sizes = source[:axis] + picks[batch:] + source[axis + 1 :]
    replace_casting(rewriter, op, [generate(rewriter, sizes, op.type.element, element)])


PATTERNS = [index_select_to_generic]
