"""`cholesky`: the factor, one entry at a time."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects import indexing, scf
from workbench.dialects.stablehlo.cholesky import Cholesky
from workbench.ir import F32, Index, Value
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import element_of, filled, replace_casting
from workbench.passes.hlo_to_linalg.scalars import convert, formulas_for_solving
from workbench.passes.tensor_builder import Tensors
from workbench.rewrite import Rewriter, pattern


@pattern(Cholesky)
def cholesky_to_loops(op: Cholesky, rewriter: Rewriter) -> None:
    """Each column needs the ones before it, so this is ordinary loops and no `linalg.generic`.

    For a lower triangle, with rest(i, j) = a[i, j] - sum of l[i, k] * conj(l[j, k]) for k < j:

        for each batch, column j and row i >= j:
            l[i, j] = rest(i, j) / sqrt(rest(j, j))
    """
    b, s, own = rewriter, Scalars(rewriter), op.type.element
    element = F32 if own.bits < 32 else own  # A narrow result is rounded once, at the end.
    multiply, subtract, divide = formulas_for_solving(element)
    *batches, size, _ = sizes = indexing.sizes_of(b, op.a)

    def column(factor: Value, counters: list[Index]) -> Value:
        *batch, j = counters

        def place(row: Index, column: Index) -> list[Index]:
            return [*batch, row, column] if op.lower else [*batch, column, row]

        def rest(factor: Value, i: Index) -> Value:
            def step(k: Value, total: Sequence[Value]) -> list[Value]:
                x, y = (element_of(b, factor, place(row, k)) for row in (i, j))
                return [subtract(s, total[0], multiply(s, x, s.conjugate(y)))]

            entry = convert(s, element_of(b, op.a, place(i, j)), own, element)
            return scf.loop(b, (0, j, 1), [entry], step)[0]

        square = convert(s, rest(factor, j), element, element.real)
        pivot = convert(s, s.sqrt(square), element.real, element)

        def row(i: Value, carried: Sequence[Value]) -> list[Value]:
            entry = divide(s, rest(carried[0], i), pivot)
            return [b.value("tensor.insert", entry, carried[0], place(i, j))]

        return scf.loop(b, (j, size, 1), [factor], row)[0]

    zeros = filled(b, s.constant(0, element), sizes)
    factor = scf.updating_nest(b, [*batches, size], zeros, column)
    replace_casting(b, op, [Tensors(b).convert(factor, own)])


PATTERNS = [cholesky_to_loops]
