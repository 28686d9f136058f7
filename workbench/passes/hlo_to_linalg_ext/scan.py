"""Running totals, which JAX writes as windows as long as the axis."""

from collections.abc import Callable
from typing import Any

from workbench import build
from workbench.dialects import linalg_ext
from workbench.dialects.linalg_ext.base import Yield, without
from workbench.dialects.shared.combining import CombiningKind, combiner_kind
from workbench.dialects.shared.reduction import cumulative_axis
from workbench.dialects.stablehlo.reductions import ReduceWindow
from workbench.ir import AffineMap, Value, splat_element
from workbench.passes.hlo_to_linalg_ext.ordering import reverse
from workbench.passes.shared.reductions import uniform_operands, why_not_scalar
from workbench.passes.shared.scalars import inline_on_scalars
from workbench.rewrite import Rewriter, pattern

Combine = Callable[[Value, Value], Value]


@pattern(ReduceWindow)
def cumulative_window_to_scan(op: ReduceWindow, rewriter: Rewriter) -> None:
    """Each window is the one before it and one more element, so n steps do the work of n².

        reduce_window(%x, %init) window = [n], padding = [[n - 1, 0]] { add }
    becomes
        iree_linalg_ext.scan inclusive(true) ins(%x) { add }

    A total from the far end is a scan between two reversals. Unless the initial value is exactly
    neutral, it is combined in afterwards: 0.0 is not, since 0.0 + -0.0 is 0.0.
    """
    if reason := why_not_scalar(op):
        return rewriter.decline(reason)
    cumulative = cumulative_axis(op)
    if cumulative is None:
        return rewriter.decline("its windows are not the prefixes or suffixes of one axis")
    if len(op.inputs) > 1:
        return rewriter.decline(f"it has {len(op.inputs)} inputs, and a scan has one")

    def combine(x: Value, y: Value) -> Value:
        return inline_on_scalars(op.body, [x, y])[0]

    (axis, backwards), ([source], [init]) = cumulative, uniform_operands(op)
    source = build.signless(source)
    if backwards:  # The elements arrive last first, but must be combined in their own order.
        totals = _scan(reverse(source, [axis]), axis, lambda x, y: combine(y, x))
        totals = reverse(totals, [axis])
    else:
        totals = _scan(source, axis, combine)

    kind, constant = combiner_kind(op.body), splat_element(init)
    if kind is None or not (kind.idempotent or _repeats_harmlessly(kind, constant)):
        totals = _with_padding(totals, build.element_of(init), *cumulative, combine)
    elif constant is None or constant.tobytes() != kind.neutral(init.type.element).tobytes():
        start = build.element_of(init)
        totals = _update_each(totals, lambda total: combine(start, total))
    rewriter.replace_casting(op, totals)


def _repeats_harmlessly(kind: CombiningKind, constant: Any) -> bool:
    """Whether combining this in many times is the same as doing it once."""
    return constant is not None and constant == (1 if kind.name == "mul" else 0)


def _scan(source: Value, axis: int, combine: Combine) -> Value:
    sizes, element = build.sizes_of(source), source.type.element
    outputs = [build.empty_tensor(each, element) for each in (sizes, without(sizes, axis))]
    region = build.region_of([element, element], combine, Yield)
    return linalg_ext.Scan.make(
        [source], outputs, dimension=axis, inclusive=True, regions=[region]
    ).results[0]


def _update_each(tensor: Value, update: Callable[[Value], Value]) -> Value:
    maps = [AffineMap.identity(tensor.type.rank)]
    return build.generic([], [tensor], maps, lambda element: [update(element)])[0]


def _with_padding(
    totals: Value, start: Value, axis: int, backwards: bool, combine: Combine
) -> Value:
    """Each element of a window's padding is the initial value again. A second scan counts those."""
    length = totals.type.shape[axis]
    repeated = _scan(build.filled(start, [length]), 0, combine)  # Element j has it j + 1 times.

    def complete(total: Value) -> Value:
        i = build.loop_index(axis)
        if not backwards:
            return combine(build.element_of(repeated, [length - 1 - i]), total)
        total = combine(start, total)
        padding = build.element_of(repeated, [build.maximum(i - 1, 0)])
        return build.select(build.compare("EQ", i, 0), total, combine(total, padding))

    return _update_each(totals, complete)
