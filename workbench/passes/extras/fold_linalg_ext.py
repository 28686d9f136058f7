"""The clean-ups of `iree_linalg_ext` ops, which `canonicalize` runs."""

from workbench.dialects.linalg_ext.base import ExtOp
from workbench.dialects.linalg_ext.parallel import ParallelInsertSlice
from workbench.dialects.shared.shaped import CastOp
from workbench.ir import Error, Index, Value, known, static_sizes
from workbench.ir.types import DYNAMIC, MemRefType, Type, compatible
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
        return rewriter.skip("no operand is a cast that only forgets sizes")
    trial = op.clone(dict(zip(op.operands, operands, strict=True)))
    trial.set_result_types(trial.infer_types())
    try:
        trial.verify()
    except Error:
        return rewriter.decline("without the casts, the types of its operands would not agree")
    finally:
        trial.destroy()
    folded = op.with_operands(rewriter, operands[: len(op.inputs)], operands[len(op.inputs) :])
    rewriter.replace_casting(op, folded.results)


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
    offsets, sizes, strides = ([_literal(index) for index in indices] for indices in op.box)
    shape = op.source.type.shape
    if len(shape) != len(sizes) or not compatible(static_sizes(sizes), shape):
        sizes = op.sizes  # The source's type would no longer match.
    if (offsets, sizes, strides) == op.box:
        return rewriter.skip("none of its offsets, sizes and strides can become a number")
    op.remake(offsets=offsets, sizes=sizes, strides=strides)
    rewriter.erase(op)


def _literal(index: Index) -> Index:
    """A negative number stays a value: in a type, -1 would read as `?`."""
    number = known(index)
    return number if isinstance(number, int) and number >= 0 else index
