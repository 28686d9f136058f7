"""`identify-reduction-regions`: mark the reductions that will become kernels of their own."""

from workbench.dialects.flow import Executable, ReductionRegion, Return
from workbench.dialects.func import enclosing_function
from workbench.dialects.shared.reduction import Reduction, cumulative_axis
from workbench.dialects.shared.windows import PAD_WITH_INITIAL_VALUE, Window, window_attributes
from workbench.dialects.stablehlo.reductions import Reduce, ReduceWindow
from workbench.ir import types_of
from workbench.passes.shared.reductions import (
    inline_with_constants,
    result_sizes,
    uniform_operands,
    why_not_scalar,
    why_not_self_contained,
)
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern


@pattern(Reduce, ReduceWindow)
def wrap_in_region(op: Reduction, rewriter: Rewriter, *, windows: bool = True) -> None:
    """Turn a reduction into a region that has all that a kernel needs, and a workload.

        reduce(%x init: %zero) applies add across dimensions = [1] : tensor<4x8>
    becomes
        flow.reduction.region[%c4] ins(%x) init(%zero) dimensions = [1] { add }
    """
    axes = {axis: window for axis, window in sorted(op.axes.items()) if window != Window()}
    if reason := why_not_scalar(op) or why_not_self_contained(op) or _why_not_in_a_function(op):
        return rewriter.decline(reason)
    if not axes:
        return rewriter.decline("it reduces no axis")
    if cumulative := cumulative_axis(op):
        return rewriter.decline(
            f"it is a running total along axis {cumulative[0]}, which a scan does in linear time"
        )
    sliding = [window for window in axes.values() if window]
    if sliding and not windows:
        return rewriter.decline("it has windows, and the pass is told to leave those")

    attributes: dict[str, object] = {"dimensions": list(axes)}
    if sliding:
        attributes |= window_attributes(sliding) | {"padding_mode": PAD_WITH_INITIAL_VALUE}
    with rewriter.region(types_of(op.body.arguments)) as combiner:
        Return.make(inline_with_constants(op, combiner.block.arguments))
    inputs, inits = uniform_operands(op)
    operands = result_sizes(inputs[0], axes), inputs, inits
    region = ReductionRegion.make(*operands, attributes=attributes, regions=[combiner])
    rewriter.replace_casting(op, region.results)


def _why_not_in_a_function(op: Reduction) -> str | None:
    around = list(op.ancestors())[1:]
    if enclosing_function(op) is None or any(isinstance(o, Reduction | Executable) for o in around):
        return "it is not in an ordinary function, but part of another kernel"
    return None


@define_pass("identify-reduction-regions")
def identify_reduction_regions(*, windows: bool = True) -> list[Phase]:
    """Wrap each `reduce` and `reduce_window` in a `flow.reduction.region`, ready for outlining.

    With `windows=false`, only each `reduce`.
    """
    return [once(wrap_in_region.using(windows=windows))]
