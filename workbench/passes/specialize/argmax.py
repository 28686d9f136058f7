"""Argmax across lanes.

Its combiner is not commutative: of two NaNs it keeps whichever comes first. So each lane goes
through its own elements in order, and the lanes then meet through `max` and `min`, which are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from workbench.dialects import indexing, linalg
from workbench.dialects.combining import KINDS, CombiningKind
from workbench.dialects.linalg import Generic
from workbench.ir import DYNAMIC, I1, AffineMap, Block, Builder, Index, Type, Value, affine
from workbench.passes.cuts import tile_of
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.layout import memory_order
from workbench.passes.specialize.choices import Choice, choice_in, winning_kind
from workbench.passes.vectorize.tiles import why_body_is_scalar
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
        return
    domain, (loop,) = op.static_domain(), op.reduction_loops
    moving = op.moving_loops
    if not moving or memory_order(op, moving)[-1] != loop or loop not in op.tileable_loops():
        return rewriter.decline("its lanes can hold different results as it is")
    if DYNAMIC in domain or not 0 < domain[loop] < 2 ** (choice.next_at.type.element.bits - 1):
        return rewriter.decline("its length is not known, is 0, or does not fit its index type")
    if choice.best.type.element.kind == "float" and op.results[0].uses:
        return rewriter.decline("its value is used too, and `max` does not tell which zero won")

    argmax, (chunks, rest) = Argmax(rewriter, op, choice, kind), divmod(domain[loop], LANES)
    if chunks < MIN_CHUNKS:
        maps = op.maps[: len(op.inputs) + 1]
        return rewriter.replace(op, argmax.by_two_reductions(op.inputs, maps, argmax.entry))
    results = argmax.in_lanes(chunks)
    if rest:
        tail = tile_of(domain, loop, chunks * LANES, rest)
        results = op.tiled_implementation(rewriter, results, tail)
    rewriter.replace(op, results)


class Argmax:
    """Builds the loop nests that stand for one argmax, or argmin: `kind` says which."""

    def __init__(self, b: Builder, op: Generic, choice: Choice, kind: CombiningKind) -> None:
        self.b, self.s, self.op, self.choice, self.kind = b, Scalars(b), op, choice, kind
        self.is_float = choice.best.type.element.kind == "float"

    def entry(self, elements: Sequence[Value], place: Index | None = None) -> list[Value]:
        """The value and the place that the original body offers."""
        op, choice = self.op, self.choice
        mapping = dict(zip(op.body.arguments[: len(op.inputs)], elements, strict=False))
        if place is not None:
            counters = (index for index in op.index_ops if index.dim in op.reduction_loops)
            mapping |= {counter.result: self.b.index(place) for counter in counters}
        return [_copy(self.b, op.body, value, mapping) for value in (choice.next, choice.next_at)]

    def in_lanes(self, chunks: int) -> Sequence[Value]:
        """The old reduction loop counts chunks, and a new last loop counts lanes."""
        b, s, op, (loop,) = self.b, self.s, self.op, self.op.reduction_loops
        lane, place_type = len(op.loop_kinds()), self.choice.best_at.type
        dims = [affine.linear({n: LANES, lane: 1} if n == loop else {n: 1}) for n in range(lane)]

        def keep_first_best(*xs: Value) -> list[Value]:
            chunk, within = (b.value("linalg.index", dim=n) for n in (loop, lane))
            x, _ = self.entry(xs, indexing.add(b, indexing.multiply(b, chunk, LANES), within))
            order = "gt" if self.kind.name.startswith("max") else "lt"
            wins = s.compare(f"{'u' if self.is_float else 's'}{order}", x, xs[-2])
            wins = s.andi(wins, s.compare("ord", xs[-2], xs[-2])) if self.is_float else wins
            number = s.index_cast(chunk, type=place_type)
            return [s.select(wins, x, xs[-2]), s.select(wins, number, xs[-1])]

        def lanes_entry(xs: Sequence[Value]) -> list[Value]:
            within = s.index_cast(b.value("linalg.index", dim=op.type.rank), type=place_type)
            return [xs[0], s.addi(s.muli(xs[1], LANES), within)]

        shape, rank = [*op.type.shape, LANES], op.type.rank + 1
        starts = [self._filled(shape, self.choice.best.type, self.kind)]
        starts.append(self._filled(shape, place_type, KINDS["add"]))
        maps = [
            AffineMap(lane + 1, tuple(affine.compose(expr, dims) for expr in map.results))
            for map in op.maps[: len(op.inputs)]
        ]
        maps.append(AffineMap.picking(lane + 1, [loop]))
        maps += [AffineMap(lane + 1, (*op.maps[-1].results, affine.Dim(lane)))] * 2
        inputs = [*op.inputs, indexing.empty_tensor(b, [chunks], I1)]  # It gives the loop's length.
        lanes = linalg.generic(b, inputs, starts, maps, keep_first_best)
        maps = [*[AffineMap.identity(rank)] * 2, AffineMap.picking(rank, range(rank - 1))]
        return self.by_two_reductions(lanes, maps, lanes_entry)

    def by_two_reductions(
        self, inputs: Sequence[Value], maps: Sequence[AffineMap], entry: Entry
    ) -> Sequence[Value]:
        b, s, op, choice, first = self.b, self.s, self.op, self.choice, KINDS["minsi"]

        def keep_best(*xs: Value) -> list[Value]:
            return [self.kind.build(b, xs[-1], entry(xs)[0])]

        def keep_first_place(*xs: Value) -> list[Value]:
            x, at = entry(xs)
            wins = s.compare("oeq" if self.is_float else "eq", x, xs[-2])
            wins = s.ori(wins, s.compare("uno", x, x)) if self.is_float else wins
            return [first.build(b, xs[-1], s.select(wins, at, first.neutral(at.type.element)))]

        def against_initial_entry(best: Value, at: Value, *initial: Value) -> list[Value]:
            mapping = dict(zip(choice, [*initial, best, at], strict=True))
            return [_copy(b, op.body, value, mapping) for value in op.body.terminator.operands]

        start = self._filled(op.type.shape, choice.best.type, self.kind)
        (best,) = linalg.generic(b, inputs, [start], maps, keep_best)
        start = self._filled(op.type.shape, choice.best_at.type, first)
        (at,) = linalg.generic(b, [*inputs, best], [start], [*maps, maps[-1]], keep_first_place)
        same = [AffineMap.identity(op.type.rank)] * 4
        return linalg.generic(b, [best, at], op.outputs, same, against_initial_entry)

    def _filled(self, shape: Sequence[int], type: Type, kind: CombiningKind) -> Value:
        return linalg.fill_neutral(self.b, kind, indexing.empty_tensor(self.b, shape, type.element))


def _copy(b: Builder, body: Block, value: Value, mapping: dict[Value, Value]) -> Value:
    """Copy just those ops of the body that the value depends on."""
    if value not in mapping and value.op and value.block is body:
        for operand in value.op.operands:
            _copy(b, body, operand, mapping)
        b.clone(value.op, mapping)
    return mapping.get(value, value)
