"""Reductions, in a function or in an executable."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import bufferization, func
from workbench.dialects.flow import ReductionEntry, ReductionRegion, in_thirds
from workbench.dialects.func import create_function
from workbench.dialects.shared.reduction import Axes, Reduction
from workbench.dialects.shared.windows import Window
from workbench.ir import I1, AffineMap, Block, Index, Value, affine
from workbench.passes.shared.padding import pad, pad_with_edge
from workbench.passes.shared.reductions import result_sizes, uniform_operands, why_not_scalar
from workbench.passes.shared.running_totals import widen_running_total
from workbench.passes.shared.scalars import inline_on_scalars
from workbench.passes.shared.workloads import assert_workload
from workbench.rewrite import Rewriter, pattern


@pattern(Reduction)
def reduction_to_generic(op: Reduction, rewriter: Rewriter) -> None:
    """Fill the result with the initial value, and then fold every element into it.

        reduce(%x init: %c) applies add across dimensions = [0] : tensor<4x8>
    becomes
        %start = linalg.fill %c : tensor<8>
        linalg.generic {["parallel", "reduction"]} ins(%x) outs(%start) { arith.addf }
    """
    if reason := why_not_scalar(op):
        return rewriter.decline(reason)
    inputs, inits = uniform_operands(op)
    sizes = result_sizes(inputs[0], op.axes)
    if isinstance(op, ReductionRegion):
        assert_workload(op, [sizes])
    outputs = [build.empty_tensor(sizes, x.type.element.signless) for x in inputs]
    rewriter.replace_casting(op, _reduce(op.body, inputs, inits, outputs, op.axes, op.clamps))


@pattern(ReductionEntry)
def entry_to_function(op: ReductionEntry, rewriter: Rewriter) -> None:
    """Write out the loop nest that an entry describes, with its elemental function as the body."""
    elemental = op.elemental
    with rewriter.region(op.function_type.inputs, isolated=True) as body:
        *read, buffers = in_thirds(body.block.arguments)
        inputs, inits = (
            [bufferization.ToTensor.of(x, restrict=True) for x in group] for group in read
        )
        outputs = [bufferization.ToTensor.of(x, restrict=True, writable=True) for x in buffers]
        outputs = [build.signless(output) for output in outputs]
        results = _reduce(elemental.body, inputs, inits, outputs, op.axes, op.clamps, op.from_first)
        for result, buffer in zip(results, buffers, strict=True):
            operands = [build.sign_cast(result, buffer.type.element), buffer]
            bufferization.Materialize.make(*operands, writable=True)
        func.Return.make()
    rewriter.erase(op)
    create_function(rewriter, op.sym_name, body)
    siblings = elemental.parent.ops if elemental.parent else []
    if elemental.sym_visibility == "private" and len(siblings) == 2:  # Nothing else can use it.
        rewriter.erase(elemental)


def _reduce(
    combiner: Block,
    inputs: Sequence[Value],
    inits: Sequence[Value],
    outputs: Sequence[Value],
    axes: Axes,
    clamps: bool,
    from_first: bool = False,
) -> Sequence[Value]:
    """The loops that a result element has come first, and the reduction loops are innermost."""
    if 0 in outputs[0].type.shape:
        return outputs
    scalars = [build.element_of(init) for init in inits]
    windows = [axes.get(axis) or Window() for axis in range(inputs[0].type.rank)]
    extend = pad_with_edge if clamps and any(w.adds_elements for w in windows) else pad
    inputs = [extend(build.signless(x), s, windows) for x, s in zip(inputs, scalars, strict=True)]
    folded = [axis for axis in sorted(axes) if axes[axis] is None or windows[axis].size > 1]

    if from_first:
        starts = [_first_elements(x, axes, out) for x, out in zip(inputs, outputs, strict=True)]
        if not folded or (axes[folded[0]] is None and inputs[0].type.shape[folded[0]] == 1):
            return starts
        inputs = [_without_first(x, folded[0], windows[folded[0]]) for x in inputs]
    else:
        starts = [build.fill(scalar, out) for scalar, out in zip(scalars, outputs, strict=True)]

    kept, loops = outputs[0].type.rank, outputs[0].type.rank + len(folded)
    maps, extra = [_input_map(axes, windows, folded, kept)] * len(inputs), []
    if any(axes[axis] for axis in folded):
        # No operand has the size of the window, so add one that is never read.
        extra = [build.empty_tensor([windows[axis].size - from_first for axis in folded], I1)]
        maps.append(AffineMap.picking(loops, range(kept, loops)))
    maps += [AffineMap.picking(loops, range(kept))] * len(outputs)

    def body(*elements: Value) -> list[Value]:
        running, incoming = elements[-len(outputs) :], elements[: len(inputs)]
        return inline_on_scalars(combiner, [*running, *incoming])

    return build.generic([*inputs, *extra], starts, maps, body)


def _input_map(
    axes: Axes, windows: Sequence[Window], folded: Sequence[int], kept: int
) -> AffineMap:
    """On an axis with a window, the index is `position * stride + step * dilation`."""
    terms: list[dict[int, int]] = [{} for _ in windows]
    for loop, axis in enumerate(_kept_axes(axes, len(windows))):
        terms[axis][loop] = windows[axis].stride
    for loop, axis in enumerate(folded, start=kept):
        terms[axis][loop] = windows[axis].dilation
    return AffineMap(kept + len(folded), tuple(map(affine.linear, terms)))


def _kept_axes(axes: Axes, rank: int) -> list[int]:
    return [axis for axis in range(rank) if axes.get(axis, Window()) is not None]


def _first_elements(source: Value, axes: Axes, output: Value) -> Value:
    """`output` with the first of the elements that go into each of its results."""
    rank, kept = source.type.rank, _kept_axes(axes, source.type.rank)
    sizes = dict(zip(kept, build.sizes_of(output), strict=True))
    strides = [(axes.get(axis) or Window()).stride for axis in range(rank)]
    firsts = build.take_slice(
        source, [0] * rank, [sizes.get(a, 1) for a in range(rank)], strides, kept
    )
    return build.copy_into(firsts, AffineMap.identity(len(kept)), output)


def _without_first(source: Value, axis: int, window: Window) -> Value:
    """`source` from the second element that is folded in."""
    sizes = build.sizes_of(source)
    offsets: list[Index] = [0] * len(sizes)
    offsets[axis] = build.minimum(window.dilation, sizes[axis])
    sizes[axis] = sizes[axis] - offsets[axis]
    return build.take_slice(source, offsets, sizes)


PATTERNS = [widen_running_total, reduction_to_generic, entry_to_function]
