"""softmax(scores) @ values, a tile of the scores at a time: FlashAttention."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from workbench import build
from workbench.analysis.cuts import whole_tiles_then_rest
from workbench.dialects.stablehlo.dots import AnyDot
from workbench.ir import Index, Operation, TensorType, Value
from workbench.ir.affine import AffineExpr, Dim, Sym
from workbench.passes.online_softmax.matching import (
    Exponentials,
    NoMatch,
    OfRow,
    exponentials,
    of_row,
)
from workbench.passes.online_softmax.places import COLUMN, ROW, Place, place_in, source_of
from workbench.passes.online_softmax.tiles import Term, Tile, factors, products_in, whole_axis
from workbench.passes.shared.whole_tensors import dot, reduce_over, sum_over
from workbench.rewrite import Rewriter, pattern

ROWS, COLUMNS = 128, 128  # Of a tile. In f32 it fits the stack, so the loops are one kernel.


@dataclass
class Attention:
    last: Operation  # The product, or the division after it.
    place: Place  # In its result.
    weights: Exponentials
    divisor: OfRow
    values: Term

    @property
    def keys(self) -> int:
        return self.values[0].type.shape[self.values[1].index(COLUMN)]

    def size_along(self, axis: AffineExpr) -> int:
        return self.last.type.shape[self.place.index(axis)]


@pattern(AnyDot)
def tile_attention(
    op: AnyDot, rewriter: Rewriter, *, rows: int = ROWS, columns: int = COLUMNS, min_scores: int = 0
) -> None:
    """Keep a running maximum, sum and result for some queries, while tiles of keys go past.

        softmax(q @ k.T) @ v
    becomes
        for some rows of q:
            for some rows of k and v:
                x = q @ k.T;  rescale the sum and the result, if the maximum has grown
                p = exp(x - maximum);  sum += p;  result += p @ v
            result / sum
    """
    try:
        found = _attention(op)
    except NoMatch as problem:
        return rewriter.skip(str(problem))
    queries, products = found.size_along(ROW), products_in(*found.weights.scores)
    if not products:
        return rewriter.decline("its scores are not a product, so they exist in any case")
    if other := next(filter(None, (_other_user(x, found.last) for x in products)), None):
        return rewriter.decline(f"a {other.name} needs the whole scores, or weights, as well")
    if queries * found.keys < min_scores:
        return rewriter.decline(f"its {queries} x {found.keys} scores are too few for tiles to pay")

    rewriter.move_before(found.last)
    batch = [axis for axis in found.place if isinstance(axis, Dim) and axis != ROW]
    result = build.empty_tensor(found.last.type.shape, found.last.type.element)
    with build.loops([found.size_along(axis) for axis in batch], carrying=[result]) as each:

        def some_queries(first: Index, count: int, whole: Sequence[Value]) -> list[Value]:
            tile = Tile([first, 0, *each.position], count, 1)
            part = _attend(found, tile, min(columns, found.keys))
            order = [ROW, *(axis for axis in found.place if isinstance(axis, Sym))]
            part = build.transpose(part, [order.index(a) for a in found.place if a in order])
            return [build.put_slice(part, whole[0], *tile.box(result, found.place))]

        each.next(*whole_tiles_then_rest(queries, min(rows, queries), each.carried, some_queries))
    rewriter.replace(found.last, each.results)


def _attend(found: Attention, queries: Tile, columns: int) -> Value:
    """The result for one tile of queries."""
    (first, _, *batch), rows = queries.corner, queries.shape[0]
    features = [axis for axis in found.place if isinstance(axis, Sym)]
    shape, element = [rows, *map(found.size_along, features)], found.last.type.element

    def by_row(x: Value, like: Value) -> Value:
        return build.broadcast(x, like.type.shape, [0])

    def some_keys(start: Index, count: int, running: Sequence[Value]) -> list[Value]:
        (old, total, result), tile = running, Tile([first, start, *batch], rows, count)
        x = tile.of(*found.weights.scores)
        maximum = build.maximum(old, reduce_over(x, [1], "maximum", -math.inf))
        shift = build.select(maximum > -math.inf, maximum, 0)  # Else -inf - -inf would be NaN.
        p, scale = build.exp(x - by_row(shift, x)), build.exp(old - shift)
        more = dot(p, tile.cut(*found.values, [COLUMN, *features]), ([1], [0]))
        return [maximum, total * scale + sum_over(p, [1]), result * by_row(scale, result) + more]

    starts = (-math.inf, [rows]), (0, [rows]), (0, shape)
    running = [build.constant(number, TensorType(sizes, element)) for number, sizes in starts]
    maximum, total, result = whole_tiles_then_rest(found.keys, columns, running, some_keys)
    correction = found.weights.correction(maximum)
    return result * by_row(correction / found.divisor.given(total * correction), result)


def _attention(op: AnyDot) -> Attention:
    """The weights may be either operand, and be divided by their sum before or after."""
    if len(op.sides[0].contracting) != 1 or op.lhs.type.element != op.type.element:
        raise NoMatch("it is not a product over one axis, in one type")
    try:
        return _with_weights_at(op, 0)
    except NoMatch as first:
        try:
            return _with_weights_at(op, 1)
        except NoMatch:
            raise first from None


def _with_weights_at(op: AnyDot, side: int) -> Attention:
    place = _result_place(op, side)
    terms = [
        (x, tuple(COLUMN if axis == whole_axis(0) else axis for axis in at))
        for x, at in factors(op, place)
    ]
    weights, at = source_of(terms[side][0], place_in(*terms[side]))
    last, *others = op.result.users or [op]
    if weights.op and weights.op.name == "stablehlo.divide":
        last, (weights, total), divisor_at = op, weights.op.operands, at
    elif last.name == "stablehlo.divide" and last.operands[0] is op.result and not others:
        total, divisor_at = last.operands[1], place_in(op.result, place)
    else:
        raise NoMatch("neither operand is divided by a sum, and nor is its result")
    found, divisor = exponentials(weights, at), of_row(total, divisor_at, "add")
    if divisor.reduced != source_of(weights, at):
        raise NoMatch(f"{total} is not the sum of the same elements of {weights}")
    if not all(x.type.is_static and x.type.size for x in (*op.operands, found.scores[0])):
        raise NoMatch("its sizes must be known, and not be zero")
    return Attention(last, place, found, divisor, terms[1 - side])


def _result_place(op: AnyDot, side: int) -> Place:
    """The longest free axis of the weights has the queries. Those of the values have features."""
    left, shape = op.sides[0], op.type.shape
    batch, split = len(left.batch), len(left.batch) + len(left.free)
    free = range(batch, split), range(split, len(shape))
    row = max(free[side], key=shape.__getitem__, default=None)
    if row is None or shape[row] == 1:
        raise NoMatch("it has only one query, and so only one row of scores")
    dims = map(Dim, itertools.count(2))
    return tuple(
        ROW
        if n == row
        else whole_axis(n + 1)
        if n in free[1 - side]
        else next(dims)
        if size > 1
        else 0
        for n, size in enumerate(shape)
    )


def _other_user(product: Operation, last: Operation) -> Operation | None:
    """An op that would keep the product alive, once `last` is gone. It is the nearest such."""
    dying, pending = {last}, [x.op for x in last.operands]
    while pending:
        op = pending.pop()
        if op and op not in dying and all(u in dying for x in op.results for u in x.users):
            dying.add(op)
            pending += [x.op for x in op.operands]
    if product in dying:
        return None
    op = product
    while (user := next((u for x in op.results for u in x.users if u not in dying), None)) and (
        user.results and user.type.size == product.type.size
    ):
        op = user
    return user or op
