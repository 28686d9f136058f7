"""`outline-reduction-regions`: give each axis of each reduction an executable of its own.

A kernel that reduces one axis is simple, and a chain of them can reduce any number. Two things take
care. The axes go from last to first, so that removing one renumbers none of the rest and the
elements are combined in their own order. And the initial value must count once in all, not once in
each dispatch. After the pass of the same name in early IREE.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.dialects import indexing, scf
from workbench.dialects.combining import combiner_kind
from workbench.dialects.constant import splat_element
from workbench.dialects.flow import ReductionRegion
from workbench.dialects.func import create_function, enclosing_function
from workbench.dialects.reduction import Axes
from workbench.dialects.windows import PAD_WITH_INITIAL_VALUE, window_attributes
from workbench.ir import (
    FunctionType,
    Symbol,
    Value,
    types_of,
)
from workbench.passes.reductions import (
    inline_with_constants,
    result_sizes,
    uniform_operands,
    why_not_scalar,
    why_not_self_contained,
)
from workbench.passes.tensor_builder import Tensors
from workbench.passes.workloads import assert_workload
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
    inputs, inits = _checked_operands(op, rewriter)
    *earlier, last = [{axis: op.axes[axis]} for axis in sorted(op.axes, reverse=True)]

    # Only the last dispatch may count the initial value. What do the others start from?
    kind, seeds = combiner_kind(op.body), inits
    from_first = kind is None
    if kind and not kind.idempotent and not _starts_from_neutral(op):
        neutral = kind.neutral(inits[0].type.element)
        seeds = [rewriter.constant(neutral, inits[0].type, "stablehlo.constant")]
    steps = [*(Step(axes, seeds, from_first) for axes in earlier), Step(last, inits)]

    reduced_early = [axis for axes in earlier for axis, window in axes.items() if window is None]
    count = indexing.product(
        rewriter, (indexing.size_of(rewriter, inputs[0], a) for a in reduced_early)
    )

    def initial_values() -> list[Value]:
        sizes = result_sizes(rewriter, inputs[0], op.axes)
        return [Tensors(rewriter).broadcast(init, sizes, []) for init in inits]

    def dispatches() -> list[Value]:
        return dispatch_chain(op, rewriter, inputs, steps)

    results: Sequence[Value]
    if from_first and isinstance(count, Value):  # There may turn out to be no first element.
        is_empty = indexing.compare(rewriter, "eq", count, 0)
        results = scf.branch(rewriter, is_empty, initial_values, dispatches)
    else:
        results = initial_values() if from_first and count == 0 else dispatches()
    Tensors(rewriter).replace(op, *results)


@pattern(ReductionRegion)
def outline_whole(op: ReductionRegion, rewriter: Rewriter) -> None:
    """Move a windowed reduction that cannot be split by axis into a single executable."""
    if reason := _why_not_outline(op):
        return rewriter.decline(reason)
    inputs, inits = _checked_operands(op, rewriter)
    Tensors(rewriter).replace(op, *dispatch_chain(op, rewriter, inputs, [Step(op.axes, inits)]))


def _checked_operands(op: ReductionRegion, rewriter: Rewriter) -> tuple[list[Value], list[Value]]:
    """Each dispatch gets a workload of its own, so the region's has to be checked here."""
    inputs, inits = uniform_operands(rewriter, op)
    if op.workload:
        assert_workload(rewriter, op, [result_sizes(rewriter, inputs[0], op.axes)])
    return inputs, inits


def _why_not_outline(op: ReductionRegion) -> str | None:
    if not op.axes or enclosing_function(op) is None:
        return "it reduces no axis, or is not in a function"
    return why_not_self_contained(op) or why_not_scalar(op)


def _why_not_split(op: ReductionRegion) -> str | None:
    """Split by axis, a whole row of padding would count as one element and not as many."""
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
        return rewriter.value("bufferization.to_buffer", tensor, read_only=True)

    function = enclosing_function(op)
    assert function is not None
    region_number = rewriter.unused_number(lambda n: f"{function.sym_name}_ex_reduce_{n}_dim_0")
    buffers = [store(x) for x in inputs]
    stored = {init: store(init) for init in dict.fromkeys(i for step in steps for i in step.inits)}
    for number, step in enumerate(steps):
        workload = result_sizes(rewriter, buffers[0], step.axes)
        outputs = [indexing.allocate(rewriter, workload, x.type.element) for x in inputs]
        arguments = [*buffers, *(stored[init] for init in step.inits), *outputs]
        suffix = f"reduce_{region_number}_dim_{number}"
        with rewriter.before_op(function):
            entry = _executable(op, rewriter, function.sym_name, suffix, step, arguments)
        rewriter.create("flow.dispatch", [workload, arguments], [], {"entry_point": entry})
        buffers = outputs
    return [
        rewriter.value("bufferization.to_tensor", out, restrict=True, writable=True)
        for out in buffers
    ]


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
    entry = {
        "sym_name": f"{elemental}_entry",
        "apply": elemental,
        "dimensions": list(step.axes),
        "function_type": FunctionType(types_of(arguments), []),
    }
    if windows := [window for window in step.axes.values() if window]:
        mode = PAD_WITH_INITIAL_VALUE if op.padding_mode is None else op.padding_mode
        entry |= window_attributes(windows) | {"padding_mode": mode}
    if step.from_first:
        entry["from_first"] = True
    with b.region() as contents:
        b.create("flow.reduction.entry", [], [], entry)
        with b.region(types_of(op.body.arguments), isolated=True) as body:
            b.create("func.return", inline_with_constants(b, op, body.block.arguments))
        create_function(b, elemental, body, sym_visibility="private")
    b.create("flow.executable", [], [], {"sym_name": name}, [contents])
    return Symbol((name, f"{elemental}_entry"))


@define_pass("outline-reduction-regions")
def outline_reduction_regions() -> list[Phase]:
    """Turn each reduction region into one executable, and one dispatch, for each reduced axis."""
    return [once(outline_each_axis, outline_whole)]
