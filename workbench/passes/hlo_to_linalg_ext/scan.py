"""Running totals, which JAX writes as windows as long as the axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from workbench.dialects import indexing, linalg
from workbench.dialects.builtin import signless
from workbench.dialects.combining import CombiningKind, combiner_kind
from workbench.dialects.constant import splat_element
from workbench.dialects.linalg_ext.base import scalar_region, without
from workbench.dialects.reduction import cumulative_axis
from workbench.dialects.stablehlo.reductions import ReduceWindow
from workbench.ir import AffineMap, Builder, Value
from workbench.passes.hlo_to_linalg.operands import (
    element_of,
    filled,
    inline_on_scalars,
    replace_casting,
)
from workbench.passes.hlo_to_linalg_ext.ordering import reverse
from workbench.passes.reductions import uniform_operands, why_not_scalar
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
        return inline_on_scalars(rewriter, op.body, [x, y])[0]

    (axis, backwards), ([source], [init]) = cumulative, uniform_operands(rewriter, op)
    source = signless(rewriter, source)
    if backwards:  # The elements arrive last first, but must be combined in their own order.
        totals = _scan(
            rewriter, reverse(rewriter, source, [axis]), axis, lambda x, y: combine(y, x)
        )
        totals = reverse(rewriter, totals, [axis])
    else:
        totals = _scan(rewriter, source, axis, combine)

    kind, constant = combiner_kind(op.body), splat_element(init)
    if kind is None or not (kind.idempotent or _repeats_harmlessly(kind, constant)):
        totals = _with_padding(rewriter, totals, element_of(rewriter, init), *cumulative, combine)
    elif constant is None or constant.tobytes() != kind.neutral(init.type.element).tobytes():
        start = element_of(rewriter, init)
        totals = _update_each(rewriter, totals, lambda total: combine(start, total))
    replace_casting(rewriter, op, [totals])


def _repeats_harmlessly(kind: CombiningKind, constant: Any) -> bool:
    """Whether combining this in many times is the same as doing it once."""
    return constant is not None and constant == (1 if kind.name == "mul" else 0)


def _scan(b: Builder, source: Value, axis: int, combine: Combine) -> Value:
    sizes, element = indexing.sizes_of(b, source), source.type.element
    outputs = [indexing.empty_tensor(b, each, element) for each in (sizes, without(sizes, axis))]
    region = scalar_region(b, [element, element], combine)
    attributes = {"dimension": axis, "inclusive": True}
    return b.create(
        "iree_linalg_ext.scan", [[source], outputs], None, attributes, [region]
    ).results[0]


def _update_each(b: Builder, tensor: Value, update: Callable[[Value], Value]) -> Value:
    maps = [AffineMap.identity(tensor.type.rank)]
    return linalg.generic(b, [], [tensor], maps, lambda element: [update(element)])[0]


def _with_padding(
    b: Builder, totals: Value, start: Value, axis: int, backwards: bool, combine: Combine
) -> Value:
    """Each element of a window's padding is the initial value again. A second scan counts those."""
    length = totals.type.shape[axis]
    repeated = _scan(b, filled(b, start, [length]), 0, combine)  # Element j has it j + 1 times.

    def complete(total: Value) -> Value:
        i = b.value("linalg.index", dim=axis)
        if not backwards:
            return combine(element_of(b, repeated, [indexing.subtract(b, length - 1, i)]), total)
        total = combine(start, total)
        padding = element_of(b, repeated, [indexing.maximum(b, indexing.subtract(b, i, 1), 0)])
        return b.value(
            "arith.select", indexing.compare(b, "eq", i, 0), total, combine(total, padding)
        )

    return _update_each(b, totals, complete)
