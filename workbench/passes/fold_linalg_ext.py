"""The clean-ups of `iree_linalg_ext` ops, which `canonicalize` runs."""

from __future__ import annotations

from workbench.dialects import indexing
from workbench.dialects.linalg_ext.base import ExtOp
from workbench.dialects.linalg_ext.parallel import ParallelInsertSlice
from workbench.dialects.shaped import CastOp, static_sizes
from workbench.ir import DYNAMIC, Error, Index, MemRefType, Type, Value, compatible
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern


@pattern(ExtOp)
def fold_cast_operands(op: ExtOp, rewriter: Rewriter) -> None:
    """Look through casts that only forget sizes, so that the op knows them.

        reverse ins(tensor.cast %x : 3x5 to ?x?) outs(...)
    becomes
        tensor.cast (reverse ins(%x) outs(...)) : 3x5 to ?x?
    """
    operands = [_before_forgetting(operand) for operand in op.operands]
    if tuple(operands) == op.operands:
        return
    trial = op.clone(dict(zip(op.operands, operands, strict=True)))
    trial.set_result_types(trial.infer_types())
    try:
        trial.verify()
    except Error:
        return rewriter.decline("without the casts, the types of its operands would not agree")
    finally:
        trial.destroy()
    folded = op.with_operands(rewriter, operands[: len(op.inputs)], operands[len(op.inputs) :])
    Tensors(rewriter).replace(op, *folded.results)


def _before_forgetting(value: Value) -> Value:
    if not isinstance(value.op, CastOp):
        return value
    pairs = zip(_facts(value.op.source.type), _facts(value.type), strict=True)
    return value.op.source if all(after in (before, DYNAMIC) for before, after in pairs) else value


def _facts(type: Type) -> tuple[int, ...]:
    return (*type.shape, *type.strides, type.offset) if isinstance(type, MemRefType) else type.shape


@pattern(ParallelInsertSlice)
def fold_constant_box(op: ParallelInsertSlice, rewriter: Rewriter) -> None:
    """Write constant offsets, sizes and strides into the op itself.

        parallel_insert_slice %x into %y[%i, %c0] [%c1, 5] [%c1, %c1]
    becomes
        parallel_insert_slice %x into %y[%i, 0] [1, 5] [1, 1]
    """
    box = [[_literal(index) for index in indices] for indices in op.box]
    shape = op.source.type.shape
    if len(shape) != len(box[1]) or not compatible(static_sizes(box[1]), shape):
        box[1] = op.sizes  # The source's type would no longer match.
    if tuple(box) != op.box:
        rewriter.create(op.name, [op.source, op.destination, *box])
        rewriter.erase(op)


def _literal(index: Index) -> Index:
    """A negative number stays a value: in a type, -1 would read as `?`."""
    number = indexing.known(index)
    return number if isinstance(number, int) and number >= 0 else index
