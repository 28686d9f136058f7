"""Wrong ways to outline a reduction, one axis to a dispatch."""

from dataclasses import replace

from workbench import build
from workbench.course.gallery.bugs import MINUS_INFINITY, exhibit, reduction, window
from workbench.dialects.flow import ReductionRegion
from workbench.dialects.shared.combining import combiner_kind
from workbench.ir import Value
from workbench.passes.outline_reduction_regions import Step, dispatch_chain
from workbench.rewrite import Rewriter, pattern

_PLACE, _SKIPS = "outline_each_axis", ("hlo-preprocess", "canonicalize-reduction")


def neutral_values(rewriter: Rewriter, op: ReductionRegion) -> list[Value]:
    """Initial values that change nothing. The combiner must be one of the usual ones."""
    kind, type = combiner_kind(op.body), op.inits[0].type
    assert kind is not None
    return [build.constant(kind.neutral(type.element), type)]


@pattern(ReductionRegion)
def outline_axes_in_turn(op: ReductionRegion, rewriter: Rewriter) -> None:
    """One dispatch for each axis. Only the last counts the initial value."""
    if any(op.axes.values()) or not combiner_kind(op.body):
        return rewriter.decline("it has windows, or an unusual combiner")
    *earlier, last = sorted(op.axes)
    steps = [Step({axis: None}, neutral_values(rewriter, op)) for axis in earlier]
    steps.append(Step({last: None}, op.inits))
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, steps))


exhibit(
    outline_axes_in_turn,
    _PLACE,
    reduction("2x2x2", "2", [0, 1], "add", "0.0"),
    "Once axis 0 is gone, what is the number of the axis that was 1?",
    "Removing an axis renumbers those after it. From last to first, none is renumbered.",
    ("sorted(op.axes)", "sorted(op.axes, reverse=True)"),
    upstream=True,
    skips=_SKIPS,
)


@pattern(ReductionRegion)
def outline_as_chain(op: ReductionRegion, rewriter: Rewriter) -> None:
    """One dispatch for each axis, from the last axis to the first."""
    if any(op.axes.values()) or not combiner_kind(op.body):
        return rewriter.decline("it has windows, or an unusual combiner")
    *earlier, last = sorted(op.axes, reverse=True)
    steps = [Step({axis: None}, op.inits) for axis in earlier]
    steps.append(Step({last: None}, op.inits))
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, steps))


exhibit(
    outline_as_chain,
    _PLACE,
    reduction("2x2", "", [0, 1], "add", "10.0"),
    "By how much is the sum too large? Where in the program is that number?",
    "Every dispatch adds the initial value, which must count once in all.",
    ("op.inits) for", "neutral_values(rewriter, op)) for"),
    upstream=True,
    skips=_SKIPS,
)


@pattern(ReductionRegion)
def outline_with_fresh_start(op: ReductionRegion, rewriter: Rewriter) -> None:
    """One dispatch for each axis. All but the last start afresh."""
    if any(op.axes.values()) or not combiner_kind(op.body):
        return rewriter.decline("it has windows, or an unusual combiner")
    *earlier, last = sorted(op.axes, reverse=True)
    fresh = [build.constant(0, op.inits[0].type)]
    steps = [*(Step({axis: None}, fresh) for axis in earlier), Step({last: None}, op.inits)]
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, steps))


exhibit(
    outline_with_fresh_start,
    _PLACE,
    reduction("3x4", "", [0, 1], "maximum", MINUS_INFINITY),
    "What do all the numbers of the counterexample have in common?",
    "Zero is neutral for a sum only. A maximum that starts from it is never negative.",
    (
        "[build.constant(0, op.inits[0].type)]",
        "neutral_values(rewriter, op)",
    ),
    skips=_SKIPS,
)


@pattern(ReductionRegion)
def outline_from_first_element(op: ReductionRegion, rewriter: Rewriter) -> None:
    """One dispatch for each axis. All but the last start from their first element."""
    if any(op.axes.values()) or not combiner_kind(op.body):
        return rewriter.decline("it has windows, or an unusual combiner")
    *earlier, last = sorted(op.axes, reverse=True)
    steps = [Step({axis: None}, op.inits, from_first=True) for axis in earlier]
    steps.append(Step({last: None}, op.inits))
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, steps))


exhibit(
    outline_from_first_element,
    _PLACE,
    reduction("?x?", "", [0, 1], "add", "7.0"),
    "Look at the shape of the input.",
    "An axis of size `?` may be empty, and then it has no first element.",
    ("op.inits, from_first=True", "neutral_values(rewriter, op)"),
    skips=_SKIPS,
)


@pattern(ReductionRegion)
def outline_renumbering(op: ReductionRegion, rewriter: Rewriter) -> None:
    """One dispatch for each axis of a reduction of static sizes, with any combiner."""
    if any(op.axes.values()) or min(op.input_shape) < 1:
        return rewriter.decline("it has windows, or an axis that may be empty")
    *earlier, last = [axis - gone for gone, axis in enumerate(sorted(op.axes))]
    steps = [Step({axis: None}, op.inits, from_first=True) for axis in earlier]
    steps.append(Step({last: None}, op.inits))
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, steps))


exhibit(
    outline_renumbering,
    _PLACE,
    reduction("2x2", "", [0, 1], "last_nonzero", "0.0"),
    "The axes are the right ones. In which order do the elements reach the combiner?",
    "Axis 0 first goes column by column. A combiner is associative, but need not commute.",
    (
        "[axis - gone for gone, axis in enumerate(sorted(op.axes))]",
        "sorted(op.axes, reverse=True)",
    ),
    skips=_SKIPS,
)


@pattern(ReductionRegion)
def outline_windows(op: ReductionRegion, rewriter: Rewriter) -> None:
    """A window over several axes is a 1-D window over each of them in turn."""
    if not all(op.axes.values()) or not combiner_kind(op.body):
        return rewriter.decline("it has no windows, or an unusual combiner")
    *earlier, last = [{axis: op.axes[axis]} for axis in sorted(op.axes, reverse=True)]
    steps = [*(Step(axes, neutral_values(rewriter, op)) for axes in earlier), Step(last, op.inits)]
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, steps))


exhibit(
    outline_windows,
    _PLACE,
    window("2x2", "2x2", "window_dimensions = [2, 2], padding = [[0, 1], [0, 1]]", "add", "10.0"),
    "Which results are wrong, and how many elements of padding do their windows hold?",
    "Padding holds the initial value, once for each element. Such a window cannot be split.",
    ("op.inputs, steps)", "op.inputs, [Step(op.axes, op.inits)])"),
    skips=_SKIPS,
)


@pattern(ReductionRegion)
def outline_plain_window(op: ReductionRegion, rewriter: Rewriter) -> None:
    """One dispatch, with the padding written as the entry wants it."""
    windows = {axis: each for axis, each in op.axes.items() if each}
    if not windows:
        return rewriter.decline("it has no windows")
    axes = {axis: replace(each, low=0, high=each.low + each.high) for axis, each in windows.items()}
    rewriter.replace(op, dispatch_chain(op, rewriter, op.inputs, [Step({**axes}, op.inits)]))


exhibit(
    outline_plain_window,
    _PLACE,
    window("4", "4", "window_dimensions = [3], padding = [[1, 1]]", "maximum", MINUS_INFINITY),
    "Lay the actual result beside the expected one, and slide it.",
    "The amount of padding decides the size of the result, but its side decides the values.",
    ("low=0, high=each.low + each.high", "low=each.low, high=each.high"),
    skips=_SKIPS,
)
