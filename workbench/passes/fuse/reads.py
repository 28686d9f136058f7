"""What a loop nest reads, and rewrites that bring a producer into plain view of its consumer."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from workbench import build
from workbench.dialects import tensor
from workbench.dialects.linalg import Generic
from workbench.dialects.loop_nests import LoopIndex, LoopNest
from workbench.ir import AffineMap, Value, affine, known
from workbench.rewrite import Rewriter, pattern


class Read(NamedTuple):
    """An input of a loop nest, and which of its elements each iteration gets."""

    source: Value
    map: AffineMap


Elements = Mapping[Read, Value]
"""Inside a body: the scalar that each read gives."""


def reads_of(op: LoopNest) -> list[Read]:
    return [Read(*pair) for pair in zip(op.inputs, op.maps, strict=False)]


def unbounded_loop(op: LoopNest, reads: Sequence[Read]) -> int | None:
    """A loop whose length no operand would give, if `op` had these inputs."""
    maps = [*(read.map for read in reads), *op.maps[len(op.inputs) :]]
    bounded = {loop for map in maps for loop in map.picked}
    return next((loop for loop in range(len(op.loop_kinds())) if loop not in bounded), None)


def with_reads(
    op: LoopNest, reads: Sequence[Read], substitutes: Callable[[Elements], Mapping[Value, Value]]
) -> Sequence[Value]:
    """Build `op` again on other inputs. `substitutes` gives new values for some of its body's."""
    reads = list(dict.fromkeys(reads))

    def body(*arguments: Value) -> list[Value]:
        elements = dict(zip(reads, arguments, strict=False))
        changed = substitutes(elements)
        inputs = [
            changed.get(argument) or elements[read]
            for argument, read in zip(op.body.arguments, reads_of(op), strict=False)
        ]
        return build.inline(op.body, [*inputs, *arguments[len(reads) :]], changed)

    maps = [*(read.map for read in reads), *op.maps[len(op.inputs) :]]
    return build.generic([read.source for read in reads], op.outputs, maps, body)


@pattern(Generic)
def extract_to_input(op: Generic, rewriter: Rewriter) -> None:
    """An element that the body fetches by its own loop indices can be an input, with a map.

        linalg.generic { tensor.extract %t[linalg.index 1, 0] }
    becomes
        linalg.generic ins(%t) with the map (d0, d1) -> (d1, 0)
    """
    extracts = (inner for inner in op.body.ops if isinstance(inner, tensor.Extract))
    found = {inner.result: read for inner in extracts if (read := _as_read(op, inner))}
    if not (found and op.on_tensors):
        return rewriter.skip("its body fetches no element of a tensor by plain loop indices")
    reads = [*reads_of(op), *found.values()]
    rewriter.replace(op, with_reads(op, reads, lambda xs: {x: xs[r] for x, r in found.items()}))


def _as_read(op: Generic, extract: tensor.Extract) -> Read | None:
    source, domain = extract.source, op.static_domain()
    if not source.type.is_static or not source.type.rank or source.block is op.body:
        return None
    exprs: list[affine.AffineExpr] = []
    for index, size in zip(map(known, extract.indices), source.type.shape, strict=True):
        if isinstance(index, int) and 0 <= index < size:
            exprs.append(index)
        elif isinstance(index, Value) and index.op in op.index_ops:
            assert isinstance(index.op, LoopIndex)
            if domain[index.op.dim] != size:
                return None
            exprs.append(affine.Dim(index.op.dim))
        else:
            return None
    return Read(source, AffineMap(len(domain), tuple(exprs)))


@pattern(Generic)
def read_through_reshape(op: Generic, rewriter: Rewriter) -> None:
    """A reshape that only adds or drops axes of size 1 can be left to the map.

        linalg.generic ins(reshape %m : 8 to 8x1) with the map (d0, d1) -> (d0, 0)
    becomes
        linalg.generic ins(%m) with the map (d0, d1) -> (d0)
    """
    old = reads_of(op)
    new = [_before_reshape(read) for read in old]
    if new == old:
        return rewriter.skip("no input is a reshape that only adds or drops axes of size 1")
    if (loop := unbounded_loop(op, new)) is not None:
        return rewriter.skip(f"without the reshape, nothing would give the length of d{loop}")
    pairs = list(zip(op.body.arguments, new, strict=False))
    rewriter.replace(op, with_reads(op, new, lambda xs: {x: xs[r] for x, r in pairs}))


def _before_reshape(read: Read) -> Read:
    source = read.source
    while isinstance(source.op, tensor.ExpandShape | tensor.CollapseShape):
        source = source.op.source
    before, after = ([n for n in x.type.shape if n != 1] for x in (source, read.source))
    if source is read.source or before != after or not source.type.is_static:
        return read
    kept = (e for e, n in zip(read.map.results, read.source.type.shape, strict=True) if n != 1)
    exprs = tuple(0 if n == 1 else next(kept) for n in source.type.shape)
    return Read(source, AffineMap(read.map.num_dims, exprs))
