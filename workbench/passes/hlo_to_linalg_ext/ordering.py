"""Sort, top-k and reverse."""

from collections.abc import Callable, Sequence

from workbench import build
from workbench.dialects import linalg_ext
from workbench.dialects.linalg_ext.base import Yield
from workbench.dialects.shared.verifying import common_shape
from workbench.dialects.stablehlo.ordering import Reverse, Sort, TopK
from workbench.ir import I32, Index, Value
from workbench.passes.shared.scalars import inline_on_scalars, total_order_key
from workbench.rewrite import Rewriter, pattern

MAX_INSERTED = 256
"""`topk` may move k elements for each one that it reads. For a larger k, sorting is safer."""


@pattern(Sort)
def lower_sort(op: Sort, rewriter: Rewriter) -> None:
    """A sort works in place, so its inputs become `outs`. The comparator now takes scalars.

        stablehlo.sort(%x) { stablehlo.compare LT }
    becomes
        iree_linalg_ext.sort outs(%x) { arith.cmpi slt }
    """
    shape = common_shape(op, op.inputs)
    inputs = [build.cast(x, x.type.with_shape(shape)) for x in op.inputs]

    def compare(*elements: Value) -> Value:
        return inline_on_scalars(op.body, elements)[0]

    results = _sort([build.signless(x) for x in inputs], op.axis, compare)
    rewriter.replace_casting(op, results)


def _sort(tensors: Sequence[Value], axis: int, compare: Callable[..., Value]) -> Sequence[Value]:
    region = build.region_of([x.type.element for x in tensors for _ in range(2)], compare, Yield)
    return linalg_ext.Sort.make(outputs=tensors, dimension=axis, regions=[region]).results


@pattern(TopK)
def lower_top_k(op: TopK, rewriter: Rewriter) -> None:
    """The first k elements are the best so far, and the rest of the row challenges them.

    Starting from the lowest number would not do: the row may hold that very number.

        chlo.top_k(%x, k = 3)
    becomes
        iree_linalg_ext.topk ins(%x[3:], [3, 4, ...]) outs(%x[:3], [0, 1, 2]) { greater }
    """
    values, axis = build.signless(op.operand), op.operand.type.rank - 1
    *rows, length = build.sizes_of(values)
    element = op.operand.type.element

    def beats(x: Value, y: Value, *_: Value) -> Value:
        if element.kind == "float":
            return total_order_key(x) > total_order_key(y)
        return build.apply("GT", x, y, kind=element.kind)

    def part(tensor: Value, start: int, count: Index) -> Value:
        return build.take_slice(tensor, [*[0] * axis, start], [*rows, count])

    def entries(start: int, count: Index) -> list[Value]:
        return [
            part(values, start, count),
            build.generate([*rows, count], I32, lambda at: (at[-1] + start).to(I32)),
        ]

    if op.k > MAX_INSERTED:
        results = [part(x, 0, op.k) for x in _sort(entries(0, length), axis, beats)]
        return rewriter.replace_casting(op, results)
    rest, first = entries(op.k, length - op.k), entries(0, op.k)
    region = build.region_of([values.type.element] * 2, beats, Yield)
    top_k = linalg_ext.TopK.make(rest, first, dimension=axis, regions=[region])
    rewriter.replace_casting(op, top_k.results)


@pattern(Reverse)
def lower_reverse(op: Reverse, rewriter: Rewriter) -> None:
    """A reversal needs somewhere to put its result.

        stablehlo.reverse %x, dims = [1]
    becomes
        iree_linalg_ext.reverse dimensions([1]) ins(%x) outs(%empty)
    """
    result = reverse(build.signless(op.operand), op.dimensions)
    rewriter.replace(op, build.cast_like(result, op.result))


def reverse(tensor: Value, axes: Sequence[int]) -> Value:
    empty = build.empty_tensor(build.sizes_of(tensor), tensor.type.element)
    return linalg_ext.Reverse.of([tensor], [empty], dimensions=axes)
