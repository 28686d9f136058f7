"""Rules for the ops that move elements to computed places. Gather and scatter undo each other."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.windows import Window
from workbench.dialects.stablehlo.gather import GatherDimensions
from workbench.dialects.stablehlo.ordering import TopK
from workbench.dialects.stablehlo.scatter import ScatterDimensions
from workbench.ir import I32, I64, Region, Value
from workbench.passes.differentiate.chain import (
    Given,
    gradient_rule,
    require_known_sizes,
    zeros_like,
)
from workbench.passes.shared.whole_tensors import combiner, pad_for, scalar


@gradient_rule(stablehlo.Gather)
def gather_gradient(op: stablehlo.Gather, g: Value) -> Given:
    """The gradient of a gather is a scatter that adds: an element may be taken several times.

    A gather clamps an index that a scatter would drop, so the indices are clamped first.
    """
    require_known_sizes(op)
    dims, indices = op.dimension_numbers, _wide(op.start_indices)
    lasts = [op.operand.type.shape[a] - op.slice_sizes[a] for a in dims.start_index_map]
    inside = build.clamp(indices, 0, _for_each_part(indices, lasts, dims.index_vector_dim))
    return _scatter_add(zeros_like(op.operand), inside, g, ScatterDimensions(*dims)), None


@gradient_rule(stablehlo.Scatter)
def scatter_gradient(op: stablehlo.Scatter, *gradients: Value) -> Given:
    """Each update gathers the gradient of the place where it landed, if it has counted there."""
    require_known_sizes(op)
    (x, *others), update, g = op.inputs, op.updates[0], gradients[0]
    kind = _kind_of(op) if not others and x.type == op.type else None

    def scattered(start: Value, updates: Value, region: Region | None = None) -> Value:
        regions = [region or combiner("add", start.type.element)]
        return op.remake(inputs=[start], updates=[updates], regions=regions).result

    match kind:
        case "add":
            return g, None, _gathered(op, g)
        case "subtract":
            return g, None, -_gathered(op, g)
        case "replace":  # Of several updates to one place, the last one counts.
            in_turn = [update.type.shape[axis] for axis in op.turn_order]
            numbers = build.reshape(build.iota([update.type.size], 0, I32), in_turn) + 1
            numbers = build.transpose(numbers, np.argsort(op.turn_order).tolist())
            nobody = build.constant(0, x.type.with_element(I32))
            last = scattered(nobody, numbers, combiner("maximum", I32))
            counts = build.compare("EQ", _gathered(op, last), numbers)
            return build.select(last > 0, 0, g), None, build.select(counts, _gathered(op, g), 0)
        case "maximumf" | "minimumf":  # All that tie share the gradient.
            stays = build.compare("EQ", x, op.result).to(g.type.element)
            wins = build.compare("EQ", update, _gathered(op, op.result)).to(g.type.element)
            share = g / scattered(stays, wins)
            return share * stays, None, _gathered(op, share) * wins
        case "mul" if op.unique_indices:
            return scattered(g, update, op.regions[0].clone()), None, _gathered(op, g * x)
    raise op.error(
        "can be differentiated only if it has one input, and replaces, adds, subtracts, takes "
        "the maximum or the minimum, or multiplies at unique indices"
    )


@gradient_rule(stablehlo.Sort)
def sort_gradient(op: stablehlo.Sort, *gradients: Value) -> Given:
    """Sort the positions along with the elements. Sorting by those then undoes the sort."""
    require_known_sizes(op)

    def sort(inputs: list[Value], is_before: Callable[..., Value]) -> Sequence[Value]:
        pairs = [x.type.with_shape(()) for x in inputs for _ in range(2)]
        region = build.region_of(pairs, is_before, stablehlo.Return)
        return op.remake(inputs=inputs, regions=[region], is_stable=True).results

    positions = build.iota(op.inputs[0].type.shape, op.axis, I32)
    came_from = sort([*op.inputs, positions], lambda *xs: build.inline(op.body, xs[:-2])[0])[-1]
    return [sort([came_from, g], lambda i, j, *_: i < j)[1] for g in gradients]


@gradient_rule(TopK)
def top_k_gradient(op: TopK, g: Value, _: Value) -> Given:
    """Each gradient goes to the position of its element."""
    require_known_sizes(op)
    *batch, last = range(g.type.rank)
    dims = ScatterDimensions((), (last,), tuple(batch), tuple(batch), (last,), last + 1)
    return _scatter_add(zeros_like(op.operand), op.results[1], g, dims)


def _kind_of(op: stablehlo.Scatter) -> str | None:
    (new,), (_, update) = op.body.terminator.operands, op.body.arguments
    if new is update:
        return "replace"
    if new.op and new.op.name == "stablehlo.subtract" and new.op.operands == op.body.arguments:
        return "subtract"
    return kind.name if (kind := combiner_kind(op.body)) else None


def _scatter_add(x: Value, indices: Value, updates: Value, dims: ScatterDimensions) -> Value:
    adder = combiner("add", x.type.element)
    return stablehlo.Scatter.of([x], indices, [updates], dims=dims, regions=[adder])


def _gathered(op: stablehlo.Scatter, x: Value) -> Value:
    """For each update, the element of `x` where it lands; or zero if that is outside.

    A margin of zeros, as wide as a window, turns the gather's clamping into just that.
    """
    dims, shape, indices = op.dims, op.updates[0].type.shape, _wide(op.indices)
    spans = op.window_axes
    sizes = [shape[spans[axis]] if axis in spans else 1 for axis in range(x.type.rank)]
    indexed = dims.scatter_dims_to_operand_dims
    margins = [size * (axis in indexed) for axis, size in enumerate(sizes)]
    padded = pad_for([Window(low=n, high=n) for n in margins], x, scalar(0, x.type.element))
    moved = indices + _for_each_part(indices, [margins[a] for a in indexed], dims.index_vector_dim)
    numbers = GatherDimensions(*dims)
    return stablehlo.Gather.of(padded, moved, dimension_numbers=numbers, slice_sizes=sizes)


def _wide(indices: Value) -> Value:
    """In a signed type that has room for any size."""
    element = indices.type.element
    return indices.to(I32 if element.bits < 32 or element == I32 else I64)


def _for_each_part(indices: Value, numbers: list[int], vector_axis: int) -> Value:
    """A tensor like `indices`, with one of `numbers` for each part of an index."""
    if len(set(numbers)) <= 1:
        return build.constant_like(indices, sum(numbers[:1]))
    parts = build.constant(numbers, indices.type.with_shape([len(numbers)]))
    return build.broadcast(parts, indices.type.shape, [vector_axis])
