"""The other ops of `tensor` and `memref`, as loop nests, slices and plain accesses."""

import itertools
import math
from collections.abc import Sequence

from workbench import build
from workbench.dialects import memref
from workbench.dialects.extras import memref as more_memref
from workbench.dialects.extras.tensor import Concat, Generate, Pad, Reshape, Splat
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.shared.shaped import CastOp, DimOp, is_ranked
from workbench.ir import DYNAMIC, INDEX, AffineMap, Index, Operation, Value, static_sizes
from workbench.ir.known import known
from workbench.rewrite import Rewriter, pattern


def _generated(op: Generate | Pad, sizes: Sequence[Index]) -> Value:
    """What the op's body gives at each position."""
    (element,) = op.body.terminator.operands
    if element.block is not op.body:
        return build.filled(element, sizes)
    return build.generate(sizes, op.type.element, lambda at: build.inline(op.body, at)[0])


@pattern(Generate)
def generate_to_generic(op: Generate, rewriter: Rewriter) -> None:
    """The body becomes that of a loop nest, with `linalg.index` for its arguments."""
    rewriter.replace_casting(op, _generated(op, op.sizes))


@pattern(Splat)
def splat_to_fill(op: Splat, rewriter: Rewriter) -> None:
    """Fill an empty tensor."""
    rewriter.replace(op, build.filled(op.scalar, op.sizes))


@pattern(Pad)
def pad_to_insert(op: Pad, rewriter: Rewriter) -> None:
    """Make a tensor that is all padding, and put the source into it. `nofold` asks for a copy."""
    sizes = build.sizes_of(op.source)
    if op.nofold and all(known(amount) == 0 for amount in (*op.low, *op.high)):
        room = build.empty_tensor(sizes, op.type.element)
        copy = build.copy_into(op.source, AffineMap.identity(len(sizes)), room)
        return rewriter.replace_casting(op, copy)
    rows = zip(op.type.shape, op.low, sizes, op.high, strict=True)
    padded = _generated(op, [a + n + b if size == DYNAMIC else size for size, a, n, b in rows])
    rewriter.replace_casting(op, _put(op.source, padded, op.low))


def _put(part: Value, whole: Value, offsets: Sequence[Index]) -> Value:
    sizes = build.sizes_of(part)
    part = build.cast(part, part.type.with_shape(static_sizes(sizes)))
    return build.put_slice(part, whole, offsets, sizes)


@pattern(Concat)
def concat_to_inserts(op: Concat, rewriter: Rewriter) -> None:
    """Put each operand into an empty tensor, where the one before it has ended."""
    sizes = build.sizes_of(op.inputs[0])
    starts = list(itertools.accumulate((build.size_of(x, op.dim) for x in op.inputs), initial=0))
    sizes[op.dim] = starts[-1]
    result = build.empty_tensor(sizes, op.type.element)
    for part, start in zip(op.inputs, starts, strict=False):
        result = _put(part, result, [start if axis == op.dim else 0 for axis in range(len(sizes))])
    rewriter.replace_casting(op, result)


def _sizes_held(op: Reshape | more_memref.Reshape) -> list[Index]:
    return [
        build.load(op.shape, [axis]).to(INDEX) if size == DYNAMIC else size
        for axis, size in enumerate(op.type.shape)
    ]


@pattern(Reshape)
def reshape_to_regrouping(op: Reshape, rewriter: Rewriter) -> None:
    """Collapse into one axis, and expand to the sizes that the second operand holds."""
    rewriter.replace_casting(op, build.regroup(op.source, _sizes_held(op)))


@pattern(more_memref.Reshape)
def reshape_to_reinterpret(op: more_memref.Reshape, rewriter: Rewriter) -> None:
    """Load the sizes, and lay a view with row-major strides over the buffer."""
    sizes = _sizes_held(op)
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    rewriter.replace(
        op, more_memref.ReinterpretCast.of(op.source, [0], sizes, strides, type=op.type)
    )


@pattern(more_memref.Realloc)
def realloc_to_copy(op: more_memref.Realloc, rewriter: Rewriter) -> None:
    """Allocate anew, and copy the elements that fit."""
    size = op.size or op.type.size
    buffer, kept = build.allocate([size], op.type.element), build.size_of(op.source, 0)
    kept = build.minimum(kept, size)
    memref.Copy.make(*(build.take_slice(x, [0], [kept]) for x in (op.source, buffer)))
    rewriter.replace(op, buffer)


@pattern(more_memref.Clone)
def clone_to_copy(op: more_memref.Clone, rewriter: Rewriter) -> None:
    """Allocate anew, and copy."""
    buffer = build.allocate(build.sizes_of(op.source), op.type.element)
    memref.Copy.make(op.source, buffer)
    rewriter.replace(op, build.cast(buffer, op.type))


@pattern(more_memref.AtomicUpdate)
def atomic_to_plain(op: more_memref.AtomicUpdate, rewriter: Rewriter) -> None:
    """On one thread, nothing can come between a load and a store."""
    if any(isinstance(outer, InParallel) for outer in op.ancestors()):
        return rewriter.decline("it is in an in_parallel, and kernels have no atomic instructions")
    before = build.load(op.buffer, op.indices)
    build.store(op.combining(before, op.value) if op.combining else op.value, op.buffer, op.indices)
    rewriter.replace(op, before)


@pattern(CastOp, DimOp, memref.Dealloc, more_memref.Rank, more_memref.ReinterpretCast)
def see_through_unranked(op: Operation, rewriter: Rewriter) -> None:
    """An operand of unknown rank that was cast from one of known rank can be that one."""
    cast = op.operands[0].op
    if is_ranked(op.operands[0]) or not isinstance(cast, CastOp):
        return rewriter.skip("its operand is not a cast to an unknown rank")
    if isinstance(op, CastOp) and op.type.rank != cast.source.type.rank and is_ranked(op.result):
        return rewriter.decline(f"a {cast.source.type} cannot be a {op.type}")
    rewriter.set_operand(op, 0, cast.source)


PATTERNS = [generate_to_generic, splat_to_fill, pad_to_insert, concat_to_inserts]
PATTERNS += [reshape_to_regrouping, reshape_to_reinterpret, realloc_to_copy, clone_to_copy]
PATTERNS += [atomic_to_plain, see_through_unranked]
