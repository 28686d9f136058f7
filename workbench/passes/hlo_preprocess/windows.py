"""Padding that is part of a sliding window."""

from workbench.dialects.shared.reduction import cumulative_axis
from workbench.dialects.stablehlo.reductions import ReduceWindow
from workbench.passes.shared.reductions import why_not_scalar
from workbench.passes.shared.whole_tensors import pad_for
from workbench.rewrite import Rewriter, pattern


@pattern(ReduceWindow)
def extract_window_padding(op: ReduceWindow, rewriter: Rewriter) -> None:
    """Pad the input with the initial value first, so that no window hangs over an edge.

        reduce_window(%x, %init) {padding = [[1, 1]]}
    becomes
        %padded = pad %x, %init, low = [1], high = [1]
        reduce_window(%padded, %init)

    Padding comes after dilating the input, so the `pad` takes over the dilation too.
    """
    if not any(window.low or window.high for window in op.windows):
        return rewriter.decline("it has no padding")
    if cumulative := cumulative_axis(op):
        return rewriter.decline(
            f"its padding marks it as a running total along axis {cumulative[0]}, "
            "which a scan computes in one sweep"
        )
    if reason := why_not_scalar(op):
        return rewriter.decline(reason)
    pairs = list(zip(op.inputs, op.inits, strict=True))
    for x, init in pairs:
        if x.type.element != init.type.element:
            return rewriter.decline(f"its initial value is a {init.type}, and cannot pad {x.type}")
    inputs = [pad_for(op.windows, x, init) for x, init in pairs]
    inside = op.remake(
        inputs=inputs, padding=None, base_dilations=None, result_types=op.result_types
    )
    rewriter.replace(op, inside.results)
