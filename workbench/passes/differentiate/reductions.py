"""Rules for reductions, windows and running totals."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.reduction import Reduction, cumulative_axis
from workbench.dialects.shared.windows import Window, window_attributes
from workbench.ir import I1, Value, splat_element
from workbench.passes.differentiate.chain import (
    Given,
    by_formula,
    gradient_rule,
    require_known_sizes,
)
from workbench.passes.shared.reductions import uniform_operands
from workbench.passes.shared.whole_tensors import (
    combiner,
    on_whole_tensors,
    pad_for,
    scalar,
    sum_over,
)

Tensors = Sequence[Value]


@gradient_rule(stablehlo.Reduce)
def reduce_gradient(op: stablehlo.Reduce, *gradients: Value) -> Given:
    """The gradient of a sum is a broadcast. That of a maximum is shared by all that equal it.

    Any other reduction is written out as a tree of elementwise ops, and that is differentiated.
    """
    x, g, kind = op.inputs[0], gradients[0], _plain_kind(op)
    kept = [axis for axis in range(x.type.rank) if axis not in op.dimensions]

    def spread(reduced: Value) -> Value:
        return build.broadcast(reduced, build.sizes_of(x), kept)

    if kind == "add":
        return spread(g), None
    if kind in ("maximumf", "minimumf"):
        wins = build.compare("EQ", x, spread(op.result)).to(g.type.element)
        return spread(g / sum_over(wins, op.dimensions)) * wins, None
    require_known_sizes(op)
    return by_formula(op, lambda: _as_tree(op, kept), gradients)


@gradient_rule(stablehlo.ReduceWindow)
def window_gradient(op: stablehlo.ReduceWindow, *gradients: Value) -> Given:
    """An element of a sliding sum gets the sum over the windows that it is in.

    So a running total gets one that runs the other way. A sliding maximum sends each gradient to
    the first element that won. Any other window is written out, and that is differentiated.
    """
    require_known_sizes(op)
    x, g, kind = op.inputs[0], gradients[0], _plain_kind(op)
    zero, adder = scalar(0, g.type.element), combiner("add", g.type.element)
    if kind == "add":
        back = window_attributes(list(map(backwards, op.windows, x.type.shape)))
        return stablehlo.ReduceWindow.of([g], [zero], regions=[adder], attributes=back), None
    if (running := cumulative_axis(op)) and _may_pad_with_start(op):
        return by_formula(op, lambda: _as_scan(op, *running), gradients)
    is_dilated = any((w.base_dilation, w.dilation) != (1, 1) for w in op.windows)
    if kind in ("maximumf", "minimumf") and not is_dilated:
        keeps = combiner("GE" if kind == "maximumf" else "LE", g.type.element)
        windows = {k: v for k, v in window_attributes(op.windows).items() if "dilations" not in k}
        sent = stablehlo.SelectAndScatter.of(x, g, zero, regions=[keeps, adder], attributes=windows)
        return sent, None
    return by_formula(op, lambda: _as_shifts(op), gradients)


@gradient_rule(stablehlo.SelectAndScatter)
def select_and_scatter_gradient(op: stablehlo.SelectAndScatter, g: Value) -> Given:
    """Each window gets the gradient of the place that it selected."""
    require_known_sizes(op)
    if (kind := combiner_kind(op.scatter)) is None or kind.name != "add":
        raise op.error("can be differentiated only if its scatter region adds")
    zero, is_real = scalar(0, g.type.element), build.constant(True, g.type.with_element(I1))
    padded = [(op.operand, zero), (g, zero), (is_real, scalar(False, I1))]

    def choose(kept: Tensors, new: Tensors) -> list[Value]:
        (stays,) = on_whole_tensors(op.select, [kept[0], new[0]])
        stays = ~new[2] | (kept[2] & stays)
        return [build.select(stays, *pair) for pair in zip(kept, new, strict=True)]

    first, *others = _shifted(padded, op.windows)
    chosen = functools.reduce(choose, others, first)
    return None, chosen[1], sum_over(g, range(g.type.rank))


def backwards(window: Window, size: int) -> Window:
    """The window that finds, for each of `size` inputs, the results that it has gone into."""
    spread_results = (window.positions(size) - 1) * window.stride + 1
    spread_inputs = (size - 1) * window.base_dilation + 1
    low, high = window.span - 1 - window.low, spread_inputs - spread_results + window.low
    return Window(window.size, window.base_dilation, window.stride, window.dilation, low, high)


def _plain_kind(op: Reduction) -> str | None:
    """The name of the combiner, if it is one op, of the input's type, from its neutral value."""
    kind, start, element = combiner_kind(op.body), splat_element(op.inits[0]), op.type.element
    is_plain = kind and start is not None and op.inputs[0].type.element == element
    return kind.name if kind and is_plain and start == kind.neutral(element) else None


def _may_pad_with_start(op: Reduction) -> bool:
    """Whether the initial value counts only once, however much padding a window has."""
    start = splat_element(op.inits[0]) if len(op.inits) == 1 else None
    is_infinite = start is not None and np.isinf(start)  # As in JAX's `cumlogsumexp`.
    return bool(_plain_kind(op) or is_infinite)


def _combined(op: Reduction, left: Tensors, right: Tensors) -> list[Value]:
    return on_whole_tensors(op.body, [*left, *right])


def _with_inits(op: Reduction, inits: Tensors, totals: Tensors) -> Tensors:
    """Combine the initial values in, unless they are known to change nothing."""
    if _plain_kind(op):
        return totals
    return _combined(op, [build.broadcast(x, totals[0].type.shape, []) for x in inits], totals)


def _every(xs: Tensors, axis: int, start: int, stop: int, step: int = 1) -> list[Value]:
    """`x[start:stop:step]` on one axis, of each."""
    starts, limits, strides = [0] * xs[0].type.rank, list(xs[0].type.shape), [1] * xs[0].type.rank
    starts[axis], limits[axis], strides[axis] = min(start, stop), stop, step
    box = {"start_indices": starts, "limit_indices": limits, "strides": strides}
    return [stablehlo.Slice.of(x, attributes=box) for x in xs]


def _joined(left: Tensors, right: Tensors, axis: int) -> list[Value]:
    pairs = zip(left, right, strict=True)
    return [stablehlo.Concatenate.of(list(pair), dimension=axis) for pair in pairs]


def _as_tree(op: stablehlo.Reduce, kept: Sequence[int]) -> Tensors:
    """Combine neighbours, until one is left."""
    (inputs, inits), shape = uniform_operands(op), op.results[0].type.shape
    count = math.prod(op.input_shape[axis] for axis in op.dimensions)
    if not count:
        return [build.broadcast(x, shape, []) for x in inits]
    order = [*sorted(op.dimensions), *kept]
    level = [build.reshape(build.transpose(x, order), [count, *shape]) for x in inputs]
    while (count := level[0].type.shape[0]) > 1:
        pairs = _combined(op, _every(level, 0, 0, count - 1, 2), _every(level, 0, 1, count, 2))
        level = _joined(pairs, _every(level, 0, count - 1, count), 0) if count % 2 else pairs
    return _with_inits(op, inits, [build.reshape(x, shape) for x in level])


def _as_scan(op: stablehlo.ReduceWindow, axis: int, is_reversed: bool) -> Tensors:
    """Scan the sums of pairs. That gives each second total, and the others are one step on."""

    def scanned(xs: Tensors) -> Tensors:
        if (n := xs[0].type.shape[axis]) < 2:
            return xs
        odd = scanned(_combined(op, _every(xs, axis, 0, n - 1, 2), _every(xs, axis, 1, n, 2)))
        even = _combined(op, _every(odd, axis, 0, (n - 1) // 2), _every(xs, axis, 2, n, 2))
        even = _joined(_every(xs, axis, 0, 1), even, axis)
        return [_interleaved(*pair, axis) for pair in zip(even, odd, strict=True)]

    def turned(xs: Tensors) -> Tensors:
        return [stablehlo.Reverse.of(x, dimensions=[axis]) for x in xs] if is_reversed else xs

    inputs, inits = uniform_operands(op)
    return _with_inits(op, inits, turned(scanned(turned(inputs))))


def _interleaved(even: Value, odd: Value, axis: int) -> Value:
    length = even.type.shape[axis] + odd.type.shape[axis]

    def spread(x: Value, low: int) -> Value:
        high = length - low - (2 * x.type.shape[axis] - 1)
        windows = [Window()] * x.type.rank
        windows[axis] = Window(base_dilation=2, low=low, high=high)
        return pad_for(windows, x, scalar(0, x.type.element))

    return build.apply("add", spread(even, 0), spread(odd, 1))


def _shifted(filled: Sequence[tuple[Value, Value]], windows: Sequence[Window]) -> list[Tensors]:
    """For each place in the window, what lies there at all of its positions, in each tensor."""
    counts = [w.positions(n) for w, n in zip(windows, filled[0][0].type.shape, strict=True)]
    padded, shifts = [pad_for(windows, x, filler) for x, filler in filled], list[Tensors]()
    for place in np.ndindex(*(w.size for w in windows)):
        starts = [k * w.dilation for k, w in zip(place, windows, strict=True)]
        ends = [s + (n - 1) * w.stride + 1 for s, n, w in zip(starts, counts, windows, strict=True)]
        box = {"start_indices": starts, "limit_indices": ends}
        box["strides"] = [w.stride for w in windows]
        shifts.append([stablehlo.Slice.of(x, attributes=box) for x in padded])
    return shifts


def _as_shifts(op: stablehlo.ReduceWindow) -> Tensors:
    inputs, inits = uniform_operands(op)
    first, *others = _shifted(list(zip(inputs, inits, strict=True)), op.windows)
    combine = functools.partial(_combined, op)
    return functools.reduce(combine, others, _with_inits(op, inits, first))
