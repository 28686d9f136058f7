"""`outline-reduction-regions`: give each axis of each reduction an executable of its own.

A kernel that reduces one axis is simple, and a chain of them can reduce any number. Two things take
care. The axes go from last to first, so that removing one renumbers none of the rest and the
elements are combined in their own order. And the initial value must count once in all, not once in
each dispatch. After the pass of the same name in early IREE.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from workbench import build
from workbench.dialects import bufferization, func
from workbench.dialects.flow import Dispatch, Executable, ReductionEntry, ReductionRegion
from workbench.dialects.func import create_function, enclosing_function
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.reduction import Axes
from workbench.dialects.shared.windows import PAD_WITH_INITIAL_VALUE, window_attributes
from workbench.ir import FunctionType, Index, Symbol, Value, splat_element, types_of
from workbench.passes.shared.reductions import (
    inline_with_constants,
    result_sizes,
    uniform_operands,
    why_not_scalar,
    why_not_self_contained,
)
from workbench.passes.shared.workloads import assert_workload
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern


@dataclass(frozen=True)
class Step:
    """One dispatch of the chain."""

    axes: Axes
    inits: Sequence[Value]
    from_first: bool = False


@pattern(ReductionRegion)
def outline_each_axis(op: ReductionRegion, rewriter: Rewriter) -> None:
    """Move a reduction into one executable for each axis, and dispatch them one after another.

        flow.reduction.region ins(%x) init(%zero) dimensions = [0, 2] : tensor<2x3x4>
    becomes
        flow.dispatch @..._dim_0(%x, %zero, %partial)     axis 2, into memref<2x3>
        flow.dispatch @..._dim_1(%partial, %zero, %out)   axis 0, into memref<3>
    """
    if reason := _why_not_outline(op) or _why_not_split(op):
        return rewriter.decline(reason)
    inputs, inits = _checked_operands(op)
    steps = _steps(op, inits)
    count = _fewest_elements(steps, inputs[0])
    if isinstance(count, int):
        results = (
            dispatch_chain(op, rewriter, inputs, steps) if count else _untouched(op, inputs, inits)
        )
        return rewriter.replace_casting(op, results)
    with build.when(count.equals(0)) as branch:
        branch.gives(*_untouched(op, inputs, inits))
        branch.otherwise()
        branch.gives(*dispatch_chain(op, rewriter, inputs, steps))
    rewriter.replace_casting(op, branch.results)


def _steps(op: ReductionRegion, inits: Sequence[Value]) -> list[Step]:
    """One step for each axis, the last axis first. Only the last step counts the initial value."""
    *earlier, last = [{axis: op.axes[axis]} for axis in sorted(op.axes, reverse=True)]
    seeds = _harmless_seeds(op, inits)
    return [*(Step(axes, seeds or inits, not seeds) for axes in earlier), Step(last, inits)]


def _harmless_seeds(op: ReductionRegion, inits: Sequence[Value]) -> Sequence[Value] | None:
    """What a step may start from without changing the result. For an unknown combiner: nothing."""
    kind = combiner_kind(op.body)
    if kind is None:
        return None
    if kind.idempotent or _starts_from_neutral(op):
        return inits
    return [build.constant(kind.neutral(inits[0].type.element), inits[0].type)]


def _fewest_elements(steps: Sequence[Step], source: Value) -> Index:
    """A number that is 0 just if some step would start from a first element that is not there."""
    axes = (a for step in steps if step.from_first for a, window in step.axes.items() if not window)
    return math.prod(build.sizes_of(source, axes))


def _untouched(op: ReductionRegion, inputs: Sequence[Value], inits: Sequence[Value]) -> list[Value]:
    """The results if there is nothing to combine: the initial values."""
    sizes = result_sizes(inputs[0], op.axes)
    return [build.broadcast(init, sizes, []) for init in inits]


@pattern(ReductionRegion)
def outline_whole(op: ReductionRegion, rewriter: Rewriter) -> None:
    """Move a windowed reduction that cannot be split by axis into a single executable."""
    if reason := _why_not_outline(op):
        return rewriter.decline(reason)
    inputs, inits = _checked_operands(op)
    rewriter.replace_casting(op, dispatch_chain(op, rewriter, inputs, [Step(op.axes, inits)]))


def _checked_operands(op: ReductionRegion) -> tuple[list[Value], list[Value]]:
    """The operands, after a check of the region's workload, which no dispatch will repeat."""
    inputs, inits = uniform_operands(op)
    if op.workload:
        assert_workload(op, [result_sizes(inputs[0], op.axes)])
    return inputs, inits


def _why_not_outline(op: ReductionRegion) -> str | None:
    if not op.axes or enclosing_function(op) is None:
        return "it reduces no axis, or is not in a function"
    return why_not_self_contained(op) or why_not_scalar(op)


def _why_not_split(op: ReductionRegion) -> str | None:
    """The reason why one dispatch for each axis would give another result, or None.

    Once an axis is reduced, a whole row of padding is one element, and so counts only once.
    """
    kind = combiner_kind(op.body)
    if len(op.axes) == 1 or (kind and kind.idempotent) or _starts_from_neutral(op):
        return None
    for axis, window in op.axes.items():
        if window and (window.base_dilation > 1 or (window.adds_elements and not op.clamps)):
            return (
                f"axis {axis} has padding or holes, which hold an initial value that is not known "
                "to be neutral; one window for each axis would count it too few times"
            )
    return None


def _starts_from_neutral(op: ReductionRegion) -> bool:
    """Whether the initial value may count any number of times. In a sum, either zero may."""
    kind, start = combiner_kind(op.body), splat_element(op.inits[0])
    return bool(
        kind and start is not None and start == kind.neutral(op.accumulator_types[0].element)
    )


def dispatch_chain(
    op: ReductionRegion, rewriter: Rewriter, inputs: Sequence[Value], steps: Sequence[Step]
) -> list[Value]:
    def store(tensor: Value) -> Value:
        return bufferization.ToBuffer.of(tensor, read_only=True)

    function = enclosing_function(op)
    assert function is not None
    region_number = rewriter.unused_number(lambda n: f"{function.sym_name}_ex_reduce_{n}_dim_0")
    buffers = [store(x) for x in inputs]
    stored = {init: store(init) for init in dict.fromkeys(i for step in steps for i in step.inits)}
    for number, step in enumerate(steps):
        workload = result_sizes(buffers[0], step.axes)
        outputs = [build.allocate(workload, x.type.element) for x in inputs]
        arguments = [*buffers, *(stored[init] for init in step.inits), *outputs]
        suffix = f"reduce_{region_number}_dim_{number}"
        with rewriter.before_op(function):
            entry = _executable(op, rewriter, function.sym_name, suffix, step, arguments)
        Dispatch.make(workload, arguments, entry_point=entry)
        buffers = outputs
    return [bufferization.ToTensor.of(out, restrict=True, writable=True) for out in buffers]


def _executable(
    op: ReductionRegion,
    b: Rewriter,
    owner: str,
    suffix: str,
    step: Step,
    arguments: Sequence[Value],
) -> Symbol:
    """Create the executable for one step, and return the name of its entry."""
    name, elemental = f"{owner}_ex_{suffix}", f"{owner}_{suffix}"
    windowing: dict[str, object] = {}
    if windows := [window for window in step.axes.values() if window]:
        mode = PAD_WITH_INITIAL_VALUE if op.padding_mode is None else op.padding_mode
        windowing = window_attributes(windows) | {"padding_mode": mode}
    with b.region() as contents:
        entry = ReductionEntry.make(
            sym_name=f"{elemental}_entry",
            apply=elemental,
            dimensions=list(step.axes),
            function_type=FunctionType(types_of(arguments), []),
            from_first=step.from_first or None,
            attributes=windowing,
        )
        types = types_of(op.body.arguments)
        body = build.region_of(
            types, lambda *xs: inline_with_constants(op, xs), func.Return, isolated=True
        )
        create_function(b, elemental, body, sym_visibility="private")
    Executable.make(sym_name=name, regions=[contents])
    return Symbol((name, entry.sym_name))


@define_pass("outline-reduction-regions")
def outline_reduction_regions() -> list[Phase]:
    """Turn each reduction region into one executable, and one dispatch, for each reduced axis."""
    return [once(outline_each_axis, outline_whole)]
