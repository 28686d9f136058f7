"""`triangular_solve`: substitution, one unknown at a time."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing, scf
from workbench.dialects.stablehlo.triangular_solve import TriangularSolve
from workbench.ir import F32, Index, Value
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import element_of, replace_casting
from workbench.passes.hlo_to_linalg.scalars import convert, formulas_for_solving
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern


@pattern(TriangularSolve)
def triangular_solve_to_loops(op: TriangularSolve, rewriter: Rewriter) -> None:
    """Each unknown needs the ones before it, so this is ordinary loops and no `linalg.generic`.

    For a lower triangle on the left:

        for each batch, column j and row i:
            x[i, j] = (b[i, j] - sum of a[i, k] * x[k, j] for k < i) / a[i, i]
    """
    b, s, own = rewriter, Scalars(rewriter), op.type.element
    element = F32 if own.bits < 32 else own  # A narrow result is rounded once, at the end.
    multiply, subtract, divide = formulas_for_solving(element)
    is_flipped = (op.transpose_a != "NO_TRANSPOSE") == op.left_side
    *batches, rows, columns = indexing.sizes_of(b, op.b)
    size, others = (rows, columns) if op.left_side else (columns, rows)

    def in_order(step: Index) -> Index:
        if op.lower != is_flipped:
            return step
        return indexing.subtract(b, indexing.subtract(b, size, 1), step)

    def solve_one(x: Value, counters: list[Index]) -> Value:
        *batch, j, step = counters
        i = in_order(step)

        def place(unknown: Index) -> list[Index]:
            return [*batch, unknown, j] if op.left_side else [*batch, j, unknown]

        def coefficient(k: Index) -> Value:
            entry = element_of(b, op.a, [*batch, k, i] if is_flipped else [*batch, i, k])
            entry = convert(s, entry, own, element)
            return s.conjugate(entry) if op.transpose_a == "ADJOINT" else entry

        def eliminate(earlier: Value, rest: Sequence[Value]) -> list[Value]:
            k = in_order(earlier)
            return [subtract(s, rest[0], multiply(s, coefficient(k), element_of(b, x, place(k))))]

        (rest,) = scf.loop(b, (0, step, 1), [element_of(b, x, place(i))], eliminate)
        solved = rest if op.unit_diagonal else divide(s, rest, coefficient(i))
        return b.value("tensor.insert", solved, x, place(i))

    t = Tensors(b)
    x = scf.updating_nest(b, [*batches, others, size], t.convert(op.b, element), solve_one)
    replace_casting(b, op, [t.convert(x, own)])


PATTERNS = [triangular_solve_to_loops]
