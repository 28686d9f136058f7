"""Argmax across lanes.

Its combiner is not commutative: of two NaNs it keeps whichever comes first. So each lane goes
through its own elements in order, and the lanes then meet through `max` and `min`, which are.
"""

from collections.abc import Callable, Sequence

from workbench import build
from workbench.analysis.cuts import tile_of
from workbench.analysis.layout import memory_order, why_body_is_scalar
from workbench.dialects.arith import CompareFloats
from workbench.dialects.linalg import Generic
from workbench.dialects.shared.combining import KINDS, CombiningKind
from workbench.ir import I1, AffineMap, Block, Index, Type, Value, affine
from workbench.passes.fast.specialize.choices import Choice, choice_in, winning_kind
from workbench.rewrite import Rewriter, pattern

LANES = 32
MIN_CHUNKS = 8  # A shorter row goes straight to the two reductions.

Entry = Callable[[Sequence[Value]], Sequence[Value]]
"""From the elements of some inputs to a value and its place."""


@pattern(Generic)
def argmax_across_lanes(op: Generic, rewriter: Rewriter) -> None:
    """Let each of 32 lanes find its own winner. Then take the largest, and its first place.

        (best, at) = (x[j], j) if x[j] > best else (best, at)
    becomes
        (bests, ats) = the same, for lane l on x[l], x[l + 32], ...
        best = max(bests)
        at = min(ats[l] if bests[l] == best or bests[l] is NaN)
    """
    choice = choice_in(op)
    kind = winning_kind(op, choice) if choice else None
    if choice is None or kind is None or why_body_is_scalar(op):
        return rewriter.skip("it is not an argmax or an argmin whose body can use vectors")
    domain, (loop,) = op.static_domain(), op.reduction_loops
    moving = op.moving_loops
    if not moving or memory_order(op, moving)[-1] != loop or loop not in op.tileable_loops():
        return rewriter.decline("its lanes can hold different results as it is")
    if not 0 < domain[loop] < 2 ** (choice.next_at.type.element.bits - 1):
        return rewriter.decline("its length is not known, is 0, or does not fit its index type")
    if choice.best.type.element.kind == "float" and op.results[0].uses:
        return rewriter.decline("its value is used too, and `max` does not tell which zero won")

    argmax, (chunks, rest) = Argmax(op, choice, kind), divmod(domain[loop], LANES)
    if chunks < MIN_CHUNKS:
        maps = op.maps[: len(op.inputs) + 1]
        return rewriter.replace(op, argmax.by_two_reductions(op.inputs, maps, argmax.entry))
    results = argmax.in_lanes(chunks)
    if rest:
        tail = tile_of(op.iteration_domain(rewriter), loop, chunks * LANES, rest)
        results = op.tiled_implementation(rewriter, results, tail)
    rewriter.replace(op, results)


class Argmax:
    """Builds the loop nests that stand for one argmax, or argmin: `kind` says which."""

    def __init__(self, op: Generic, choice: Choice, kind: CombiningKind) -> None:
        self.op, self.choice, self.kind = op, choice, kind
        self.sizes = build.sizes_of(op.outputs[0])
        self.is_float = choice.best.type.element.kind == "float"

    def entry(self, elements: Sequence[Value], place: Index | None = None) -> list[Value]:
        """The value and the place that the original body offers."""
        op, choice = self.op, self.choice
        mapping = dict(zip(op.body.arguments[: len(op.inputs)], elements, strict=False))
        if place is not None:
            counters = (index for index in op.index_ops if index.dim in op.reduction_loops)
            mapping |= {counter.result: build.index(place) for counter in counters}
        return [_copy(op.body, value, mapping) for value in (choice.next, choice.next_at)]

    def in_lanes(self, chunks: int) -> Sequence[Value]:
        """The old reduction loop counts chunks, and a new last loop counts lanes."""
        op, (loop,) = self.op, self.op.reduction_loops
        lane, place_type = len(op.loop_kinds()), self.choice.best_at.type
        dims = [affine.linear({n: LANES, lane: 1} if n == loop else {n: 1}) for n in range(lane)]

        def keep_first_best(*xs: Value) -> list[Value]:
            chunk, within = (build.loop_index(n) for n in (loop, lane))
            x, _ = self.entry(xs, chunk * LANES + within)
            order, best = "gt" if self.kind.name.startswith("max") else "lt", xs[-2]
            if self.is_float:  # A NaN wins, unless an earlier one has.
                wins = CompareFloats.of([x, best], predicate=f"u{order}")
                wins &= CompareFloats.of([best, best], predicate="ord")
            else:
                wins = build.compare(order.upper(), x, best)
            number = chunk.to(place_type.element)
            return [build.select(wins, x, xs[-2]), build.select(wins, number, xs[-1])]

        def lanes_entry(xs: Sequence[Value]) -> list[Value]:
            within = build.loop_index(op.type.rank).to(place_type.element)
            return [xs[0], xs[1] * LANES + within]

        shape, rank = [*self.sizes, LANES], op.type.rank + 1
        starts = [self._filled(shape, self.choice.best.type, self.kind)]
        starts.append(self._filled(shape, place_type, KINDS["add"]))
        maps = [
            AffineMap(lane + 1, tuple(affine.compose(expr, dims) for expr in map.results))
            for map in op.maps[: len(op.inputs)]
        ]
        maps.append(AffineMap.picking(lane + 1, [loop]))
        maps += [AffineMap(lane + 1, (*op.maps[-1].results, affine.Dim(lane)))] * 2
        inputs = [*op.inputs, build.empty_tensor([chunks], I1)]  # It gives the loop's length.
        lanes = build.generic(inputs, starts, maps, keep_first_best)
        maps = [*[AffineMap.identity(rank)] * 2, AffineMap.picking(rank, range(rank - 1))]
        return self.by_two_reductions(lanes, maps, lanes_entry)

    def by_two_reductions(
        self, inputs: Sequence[Value], maps: Sequence[AffineMap], entry: Entry
    ) -> Sequence[Value]:
        op, choice, first = self.op, self.choice, KINDS["minsi"]

        def keep_best(*xs: Value) -> list[Value]:
            return [self.kind(xs[-1], entry(xs)[0])]

        def keep_first_place(*xs: Value) -> list[Value]:
            x, at = entry(xs)
            wins = x.equals(xs[-2])
            wins = wins | CompareFloats.of([x, x], predicate="uno") if self.is_float else wins
            return [first(xs[-1], build.select(wins, at, first.neutral(at.type.element)))]

        def against_initial_entry(best: Value, at: Value, *initial: Value) -> list[Value]:
            mapping = dict(zip(choice, [*initial, best, at], strict=True))
            return [_copy(op.body, value, mapping) for value in op.body.terminator.operands]

        start = self._filled(self.sizes, choice.best.type, self.kind)
        (best,) = build.generic(inputs, [start], maps, keep_best)
        start = self._filled(self.sizes, choice.best_at.type, first)
        (at,) = build.generic([*inputs, best], [start], [*maps, maps[-1]], keep_first_place)
        same = [AffineMap.identity(op.type.rank)] * 4
        return build.generic([best, at], op.outputs, same, against_initial_entry)

    def _filled(self, shape: Sequence[Index], type: Type, kind: CombiningKind) -> Value:
        return kind.fill_neutral(build.empty_tensor(shape, type.element))


def _copy(body: Block, value: Value, mapping: dict[Value, Value]) -> Value:
    """Copy just those ops of the body that the value depends on."""
    if value not in mapping and value.op and value.block is body:
        for operand in value.op.operands:
            _copy(body, operand, mapping)
        build.clone(value.op, mapping)
    return mapping.get(value, value)
