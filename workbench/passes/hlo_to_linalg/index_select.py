"""`torch_index_select`."""

from workbench import build
from workbench.dialects.stablehlo.index_select import TorchIndexSelect
from workbench.ir import Value
from workbench.rewrite import Rewriter, pattern


@pattern(TorchIndexSelect)
def index_select_to_generic(op: TorchIndexSelect, rewriter: Rewriter) -> None:
    """For each element of the result: read its index, clamp that, and read the operand there."""
    axis, batch = op.axis, op.batch_rank
    source, picks = (build.sizes_of(operand) for operand in op.operands)
    after = axis + len(picks) - batch
    last = source[axis] - 1

    def element(position: list[Value]) -> Value:
        stored = build.element_of(op.index, position[:batch] + position[axis:after])
        index = build.clamp(build.as_index(stored, op.index.type.element), 0, last)
        return build.element_of(op.operand, [*position[:axis], index, *position[after:]])

    sizes = source[:axis] + picks[batch:] + source[axis + 1 :]
    rewriter.replace_casting(op, build.generate(sizes, op.type.element, element))


PATTERNS = [index_select_to_generic]
