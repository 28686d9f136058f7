"""Cutting n-D vectors into rows: `vector<4x8xf32>` becomes four values of `vector<8xf32>`."""

from workbench.analysis.functions import functions_of, types_in, uses_vscale
from workbench.dialects import vector
from workbench.dialects.func import Function
from workbench.dialects.vector import memory
from workbench.ir import Module, Operation, TensorType, Type, VectorType, product, types_of
from workbench.limits import MAX_UNROLLED_ROWS, MAX_VECTOR_LANES
from workbench.passes.lower_to_loops.cutter import Cutter, cut_op, needs_cutting
from workbench.rewrite import Rewriter, pattern

_ROW_OPS = (
    memory.RowAccess,
    vector.CreateMask,
    vector.FromElements,
    vector.Reduction,
    vector.Shuffle,
)


def _rows_of(type: Type) -> int:
    return product(type.shape[:-1]) if isinstance(type, VectorType) else 1


def _is_on_rows(op: Operation) -> bool:
    """Whether the op is as this pattern would leave it."""
    types = types_of((*op.operands, *op.results))
    if isinstance(op, Function):
        types = [*op.function_type.inputs, *op.function_type.results]
    if any(map(needs_cutting, types)):
        return False
    if isinstance(op, vector.Broadcast | vector.Insert | vector.Extract):
        return not all(isinstance(type, VectorType) for type in (types[0], op.type))
    return isinstance(op, _ROW_OPS) or not op.name.startswith("vector.")


@pattern(Module)
def vectors_to_rows(op: Module, rewriter: Rewriter) -> None:
    """Replace each n-D vector by its rows, and each transfer by one load or store for each row.

        %v = transfer_read %m[%i, %j] : vector<2x8>
        %w = arith.addf %v, %v
    becomes
        %v0 = vector.load %m[%i, %j]          %w0 = arith.addf %v0, %v0
        %v1 = vector.load %m[%i + 1, %j]      %w1 = arith.addf %v1, %v1
    """
    functions = [f for f in functions_of(op) if any(isinstance(t, VectorType) for t in types_in(f))]
    if not functions:
        return rewriter.decline("there are no vectors")
    if uses_vscale(op):
        return rewriter.decline(
            "the sizes of scalable vectors are not known; set-vscale gives them"
        )
    for inner in (inner for function in functions for inner in function.walk()):
        types = types_of((*inner.operands, *inner.results))
        if any(isinstance(type, VectorType) and type.size > MAX_VECTOR_LANES for type in types):
            return rewriter.decline(
                f"{inner.name} has a vector of more than {MAX_VECTOR_LANES} lanes"
            )
        if any(_rows_of(type) > MAX_UNROLLED_ROWS for type in types):
            return rewriter.decline(f"{inner.name} would unroll to over {MAX_UNROLLED_ROWS} rows")
        if isinstance(inner, memory.Transfer) and isinstance(inner.base.type, TensorType):
            return rewriter.decline(f"{inner.name} works on a tensor; bufferize it first")
        has_no_rule = cut_op.dispatch(type(inner)) is cut_op.dispatch(Operation)
        if has_no_rule and not inner.is_terminator and any(map(needs_cutting, types)):
            return rewriter.decline(f"{inner.name} has no form on rows; lower it first")
    if all(_is_on_rows(inner) for function in functions for inner in function.walk()):
        return rewriter.decline("every vector is a row already")
    for function in functions:
        Cutter(rewriter).rebuild_function(function)
