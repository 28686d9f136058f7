"""Top-k with vectors. In a long row, hardly any element is good enough to get in."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects.linalg import Generic
from workbench.dialects.linalg_ext.sort import precedes
from workbench.dialects.linalg_ext.topk import TopK
from workbench.dialects.tiling import Box
from workbench.ir import DYNAMIC, I32, INDEX, AffineMap, Index, Value
from workbench.rewrite import Rewriter, pattern

CHUNK = 32
MIN_CHUNKS_FOR_EACH_WINNER = 2  # With fewer, most chunks hold a candidate.


@pattern(TopK)
def skip_hopeless_elements(op: TopK, rewriter: Rewriter) -> None:
    """Ask of 32 elements at once whether any is as good as the worst winner so far.

        topk ins(%row) outs(%best)
    becomes
        for each chunk of the row:
            if any(chunk >= best[-1]):  topk ins(chunk) outs(%best)
    """
    *rows, length = op.static_domain()
    if not op.on_tensors or op.dimension != len(rows):
        return rewriter.decline("it does not rank the last axis of a tensor")
    if any(0 in x.type.shape or x.type.shape[-1] == DYNAMIC for x in op.operands):
        return rewriter.decline("some of its sizes are 0, or its rows have no known length")
    k = op.type.shape[-1]
    if length < CHUNK * MIN_CHUNKS_FOR_EACH_WINNER * k:
        return rewriter.decline(f"{k} of {length} elements win, so few chunks could be skipped")

    with build.loops(op.iteration_domain(rewriter)[:-1], carrying=op.outputs) as each_row:
        row, wholes = each_row.position, each_row.carried
        box = _part_of_row(row, 0, k)
        best = [build.take_slice(whole, *box) for whole in wholes]
        head = CHUNK + length % CHUNK  # This also puts the winners in order, the worst last.
        started = _offer(op, _part_of_row(row, 0, head), best)
        with build.loop(head, length, CHUNK, carrying=started) as chunks:
            chunk = _part_of_row(row, chunks.counter, CHUNK)
            # A loop of one iteration or none: unlike a branch, it updates its tensors in place.
            count = _has_candidate(op, chunk, chunks.carried[0]).to(INDEX)
            with build.loop(0, count, carrying=chunks.carried) as maybe:
                maybe.next(*_offer(op, chunk, maybe.carried))
            chunks.next(*maybe.results)
        each_row.next(
            *(build.put_slice(*pair, *box) for pair in zip(chunks.results, wholes, strict=True))
        )
    rewriter.replace(op, each_row.results)


def _part_of_row(row: Sequence[Value], start: Index, size: int) -> Box:
    return [*row, start], [*[1] * len(row), size]


def _offer(op: TopK, chunk: Box, best: Sequence[Value]) -> Sequence[Value]:
    inputs = [build.take_slice(op.inputs[0], *chunk), _indices(op, chunk)]
    return op.remake(inputs=inputs, outputs=best).results


def _has_candidate(op: TopK, chunk: Box, best: Value) -> Value:
    """1 if some element of the chunk is as good as the worst of `best`, and else 0."""
    worst = build.load(best, [size - 1 for size in best.type.shape])
    elements = build.take_slice(op.inputs[0], *chunk, kept_axes=[op.dimension])

    def test(x: Value, found: Value) -> list[Value]:
        return [found | (precedes(op.body, [worst], [x]).to(I32) ^ 1)]

    none, maps = build.filled(build.constant(0, I32), []), [AffineMap.identity(1), AffineMap(1, ())]
    return build.load(build.generic([elements], [none], maps, test)[0], [])


def _indices(op: TopK, box: Box) -> Value:
    """The indices of a chunk. If they only count, they are computed for this chunk alone."""
    offsets, sizes = box
    maps = [AffineMap.identity(len(sizes))]
    given = op.inputs[1] if op.inputs[1:] else None
    maker = given.op if given else None
    is_counter = (
        isinstance(maker, Generic) and list(maker.maps) == maps and not maker.reads_output(0)
    )
    if given and not is_counter:
        return build.take_slice(given, *box)

    def place(loop: int) -> Index:
        return build.loop_index(loop) + offsets[loop]

    def index(unused: Value) -> list[Value]:
        if isinstance(maker, Generic):
            return maker.inline_body([unused], place)
        return [build.convert(place(op.dimension), I32)]

    return build.generic([], [build.empty_tensor(sizes, I32)], maps, index)[0]
