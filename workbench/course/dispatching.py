"""The bookkeeping of outlining, so that a student's pattern need only plan the dispatches."""

from workbench.dialects.flow import ReductionRegion
from workbench.ir import Error, Value
from workbench.passes.outline_reduction_regions import Step, dispatch_chain
from workbench.rewrite import Rewriter


def dispatch_one_axis(
    op: ReductionRegion, rewriter: Rewriter, tensor: Value, axis: int, start: Value
) -> Value:
    """Make an executable that reduces one axis with the combiner of `op`, and dispatch it."""
    if axis not in range(tensor.type.rank):
        raise Error(f"there is no axis {axis} in a {tensor.type}")
    if not isinstance(start, Value):
        raise Error(f"a dispatch starts from a value of the IR, not from {start!r}")
    return dispatch_chain(op, rewriter, [tensor], [Step({axis: None}, [start])])[0]
