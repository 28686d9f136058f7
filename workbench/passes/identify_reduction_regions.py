"""`identify-reduction-regions`: mark the reductions that will become kernels of their own."""

from __future__ import annotations

from workbench.dialects import indexing
from workbench.dialects.flow import Executable
from workbench.dialects.func import enclosing_function
from workbench.dialects.reduction import Reduction
from workbench.dialects.stablehlo.reductions import Reduce, ReduceWindow
from workbench.dialects.windows import PAD_WITH_INITIAL_VALUE, Window, window_attributes
from workbench.ir import constant_value, types_of
from workbench.passes.reductions import (
    cumulative_axis,
    result_sizes,
    uniform_operands,
    why_not_scalar,
)
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern


@pattern(Reduce, ReduceWindow)
def wrap_in_region(op: Reduction, rewriter: Rewriter) -> None:
    """Turn a reduction into a region that has all that a kernel needs, and a workload.

        reduce(%x init: %zero) applies add across dimensions = [1] : tensor<4x8>
    becomes
        flow.reduction.region[%c4] ins(%x) init(%zero) dimensions = [1] { add }
    """
    axes = {axis: window for axis, window in sorted(op.axes.items()) if window != Window()}
    if reason := why_not_scalar(op) or _why_not_self_contained(op):
        return rewriter.decline(reason)
    if not axes:
        return rewriter.decline("it reduces no axis")
    if cumulative := cumulative_axis(op):
        return rewriter.decline(
            f"it is a running total along axis {cumulative[0]}, which a scan does in linear time"
        )

    attributes: dict[str, object] = {"dimensions": list(axes)}
    if windows := [window for window in axes.values() if window]:
        attributes |= window_attributes(windows) | {"padding_mode": PAD_WITH_INITIAL_VALUE}
    with rewriter.region(types_of(op.body.arguments)) as combiner:
        constants = {c: rewriter.clone(c.op).result for c in op.regions[0].captures() if c.op}
        rewriter.create(
            "flow.return", rewriter.inline(op.body, combiner.block.arguments, constants)
        )
    inputs, inits = uniform_operands(rewriter, op)
    operands = (result_sizes(rewriter, inputs[0], axes), inputs, inits)
    region = rewriter.create("flow.reduction.region", operands, None, attributes, [combiner])
    pairs = zip(region.results, op.result_types, strict=True)
    rewriter.replace(op, [indexing.cast(rewriter, result, type) for result, type in pairs])


def _why_not_self_contained(op: Reduction) -> str | None:
    for value in op.regions[0].captures():
        if constant_value(value) is None:
            return f"its combiner uses {value} from outside, which an executable could not see"
    around = list(op.ancestors())[1:]
    if enclosing_function(op) is None or any(isinstance(o, Reduction | Executable) for o in around):
        return "it is not in an ordinary function, but part of another kernel"
    return None


@define_pass("identify-reduction-regions")
def identify_reduction_regions() -> list[Phase]:
    """Wrap each `reduce` and `reduce_window` in a `flow.reduction.region`, ready for outlining."""
    return [once(wrap_in_region)]
