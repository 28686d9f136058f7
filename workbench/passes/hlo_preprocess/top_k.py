"""Finding the k largest elements without sorting all of them."""

import operator
from collections.abc import Sequence

from workbench import build
from workbench.dialects import stablehlo
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.dialects.stablehlo.dynamic_slicing import RealDynamicSlice
from workbench.dialects.stablehlo.elementwise import Compare
from workbench.dialects.stablehlo.ordering import Sort, TopK
from workbench.dialects.stablehlo.shapes import counted_axis
from workbench.dialects.stablehlo.slicing import Slice
from workbench.dialects.stablehlo.top_k_call import TopKCall
from workbench.ir import DYNAMIC, I1, I32, Operation, TensorType, Value, splat_value, types_of
from workbench.rewrite import Rewriter, pattern

_FALLBACK = "for_special_floats"
"""Marks the sort that stays beside a `top_k`, so that it is not rewritten again."""


@pattern(CustomCall)
def top_k_call_to_sort(op: CustomCall, rewriter: Rewriter) -> None:
    """XLA's `TopK` and `ApproxTopK` are the first k elements of a sort.

        custom_call @TopK(%x) {called_computations = [@greater]}
    becomes
        %values, %positions = sort(%x, iota) { the body of @greater }
        slice %values [0:k], slice %positions [0:k]
    """
    call = TopKCall.of(op)
    if call is None:
        return rewriter.skip(f"it calls @{op.call_target_name}, which is no top-k")
    keys, body = call.columns[0], call.comparator.body
    assert keys is not None
    columns = [
        column or build.iota(keys.type.shape, call.axis, type.element)
        for column, type in zip(call.columns, call.types, strict=True)
    ]
    order = build.region_of(
        types_of(body.arguments), lambda *xs: build.inline(body, xs), stablehlo.Return
    )
    sort = Sort.make(columns, dimension=call.axis, is_stable=True, regions=[order])
    results = [build.slice_axis(x, call.axis, 0, call.k) for x in sort.results]
    rewriter.replace(op, stablehlo.Tuple.of(results) if len(op.results) < len(results) else results)


@pattern(Sort)
def sort_to_top_k(op: Sort, rewriter: Rewriter) -> None:
    """If only the first k of a sort and their positions are used, the rest need not be in order.

        %values, %positions = sort(%x, iota) { compare GT }
        slice %values [0:8], slice %positions [0:8]
    becomes
        chlo.top_k(%x, k = 8)

    The smallest are the largest of `-x`. `top_k` ranks NaN, and puts 0.0 above -0.0, which a plain
    comparison does not. For such a comparator, a `stablehlo.if` still sorts if it finds either.
    """
    slices = [user for result in op.results for user in result.users]
    if _FALLBACK in op.attributes or not any(
        isinstance(user, Slice | RealDynamicSlice) for user in slices
    ):
        return rewriter.skip("no slice of it is taken, or it is the sort that stays beside a top_k")
    keys, axis = op.inputs[0], op.axis
    test, element = op.body.terminator.operands[0].op, keys.type.element
    if len(op.inputs) != 2 or op.inputs[1].type.element != I32:
        return rewriter.decline("it does not sort one tensor along with its i32 positions")
    if counted_axis(op.inputs[1]) != axis:
        return rewriter.decline(f"its second input does not count along axis {axis}")
    if axis != keys.type.rank - 1:
        return rewriter.decline(f"it sorts axis {axis}, and top_k works on the last")
    if keys.type.shape[axis] == DYNAMIC:
        return rewriter.decline(f"the rows of {keys.type} have a length that is not known")
    if element.kind == "complex" or (element.kind == "float" and element.bits < 16):
        return rewriter.decline(f"top_k does not order {element} as a comparison does")
    if not (
        isinstance(test, Compare)
        and test.comparison_direction in ("GT", "LT")
        and test.operands == op.body.arguments[:2]
    ):
        return rewriter.decline("its comparator is not one `>` or `<` of the keys")
    lengths = {_leading_length(user, keys.type.shape) for user in slices}
    if len(lengths) > 1 or (k := lengths.pop()) is None:
        return rewriter.decline(f"not every use takes the same first elements of axis {axis}")

    smallest = test.comparison_direction == "LT"
    if element.kind == "float" and not test.by_total_order:
        if not keys.type.is_static:
            return rewriter.decline(f"the sizes of {keys.type} are known only at run time")
        results = _top_k_unless_special(op, k, smallest)
    else:
        results = _top_k(keys, k, smallest)
    for user in slices:
        best = results[user.operands[0].position]
        if isinstance(user, Slice):
            rewriter.replace_casting(user, best)
        else:  # It may still leave out some rows.
            rewriter.set_operand(user, 0, best)


def _leading_length(op: Operation, shape: Sequence[int]) -> int | None:
    """k, if `op` is the slice `[..., :k]`."""
    if isinstance(op, RealDynamicSlice):
        starts_at_0 = (splat_value(op.operands[1]), splat_value(op.operands[3])) == (0, 1)
        return op.type.shape[-1] if starts_at_0 and 0 <= op.type.shape[-1] <= shape[-1] else None
    if not isinstance(op, Slice):
        return None
    k = op.type.shape[-1]
    return k if op.ranges == [*map(range, shape[:-1]), range(k)] else None


def _top_k(x: Value, k: int, smallest: bool) -> Sequence[Value]:
    if not smallest:
        return TopK.make(x, k=k).results
    # Negating the lowest integer overflows. Flipping every bit reverses the order just as well.
    mirror = operator.neg if x.type.element.kind == "float" else operator.invert
    values, positions = _top_k(mirror(x), k, smallest=False)
    return [mirror(values), positions]


def _top_k_unless_special(op: Sort, k: int, smallest: bool) -> Sequence[Value]:
    x, flag = op.inputs[0], TensorType((), I1)
    minus_zero = build.constant_like(x, -0.0)
    is_minus_zero = Compare.of(
        [x, minus_zero], comparison_direction="EQ", compare_type="TOTALORDER"
    )
    is_plain = ~(x.differs(x) | is_minus_zero)
    both, true = (
        build.region_of([flag, flag], operator.and_, stablehlo.Return),
        build.constant(True, flag),
    )
    all_plain = stablehlo.Reduce.of(
        [is_plain], [true], dimensions=range(x.type.rank), regions=[both]
    )

    def by_sorting() -> list[Value]:
        sort = op.remake(attributes=op.attributes | {_FALLBACK: True})
        return [build.slice_axis(y, op.axis, 0, k) for y in sort.results]

    fast = build.region_of([], lambda: _top_k(x, k, smallest), stablehlo.Return)
    slow = build.region_of([], by_sorting, stablehlo.Return)
    types = types_of(fast.block.terminator.operands)
    return stablehlo.If.make(all_plain, result_types=types, regions=[fast, slow]).results


PATTERNS = [top_k_call_to_sort, sort_to_top_k]
