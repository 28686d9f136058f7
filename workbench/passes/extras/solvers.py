"""`cholesky`: the factor, one entry at a time."""

from workbench import build
from workbench.dialects.stablehlo.cholesky import Cholesky
from workbench.dialects.stablehlo.triangular_solve import TriangularSolve
from workbench.ir import F32, Index, Operation, ScalarType, Value
from workbench.rewrite import Rewriter, pattern


@pattern(Cholesky)
def cholesky_to_loops(op: Cholesky, rewriter: Rewriter) -> None:
    """Each column needs the ones before it, so this is ordinary loops and no `linalg.generic`.

    For a lower triangle, with rest(i, j) = a[i, j] - sum of l[i, k] * conj(l[j, k]) for k < j:

        for each batch, column j and row i >= j:
            l[i, j] = rest(i, j) / sqrt(rest(j, j))
    """
    element = _working_type(op)
    *batches, size, _ = sizes = build.sizes_of(op.a)
    zeros = build.filled(build.constant(0, element), sizes)
    with build.loops([*batches, size], carrying=[zeros]) as columns:
        *batch, j = columns.position

        def place(row: Index, column: Index) -> list[Index]:
            return [*batch, row, column] if op.lower else [*batch, column, row]

        def rest(factor: Value, i: Index) -> Value:
            entry = build.element_of(op.a, place(i, j)).to(element)
            with build.loop(0, j, carrying=[entry]) as terms:
                x, y = (build.load(factor, place(row, terms.counter)) for row in (i, j))
                terms.next(terms.carried[0] - x * _conjugate(y))
            return terms.results[0]

        pivot = build.sqrt(rest(columns.carried[0], j).to(element.real)).to(element)
        with build.loop(j, size, carrying=columns.carried) as rows:
            (factor,), i = rows.carried, rows.counter
            rows.next(build.store(rest(factor, i) / pivot, factor, place(i, j)))
        columns.next(*rows.results)
    rewriter.replace_casting(op, columns.results[0].to(op.type.element))


@pattern(TriangularSolve)
def triangular_solve_to_loops(op: TriangularSolve, rewriter: Rewriter) -> None:
    """Each unknown needs the ones before it, so this is ordinary loops and no `linalg.generic`.

    For a lower triangle on the left:

        for each batch, column j and row i:
            x[i, j] = (b[i, j] - sum of a[i, k] * x[k, j] for k < i) / a[i, i]
    """
    element, is_flipped = _working_type(op), (op.transpose_a != "NO_TRANSPOSE") == op.left_side
    *batches, rows, columns = build.sizes_of(op.b)
    size, others = (rows, columns) if op.left_side else (columns, rows)

    def in_order(step: Index) -> Index:
        return step if op.lower != is_flipped else size - 1 - step

    with build.loops([*batches, others, size], carrying=[op.b.to(element)]) as unknowns:
        (x,), (*batch, j, step) = unknowns.carried, unknowns.position
        i = in_order(step)

        def place(unknown: Index) -> list[Index]:
            return [*batch, unknown, j] if op.left_side else [*batch, j, unknown]

        def coefficient(k: Index) -> Value:
            entry = build.element_of(op.a, [*batch, k, i] if is_flipped else [*batch, i, k]).to(
                element
            )
            return _conjugate(entry) if op.transpose_a == "ADJOINT" else entry

        with build.loop(0, step, carrying=[build.element_of(x, place(i))]) as earlier:
            k = in_order(earlier.counter)
            earlier.next(earlier.carried[0] - coefficient(k) * build.element_of(x, place(k)))
        (rest,) = earlier.results
        unknowns.next(build.store(rest if op.unit_diagonal else rest / coefficient(i), x, place(i)))
    rewriter.replace_casting(op, unknowns.results[0].to(op.type.element))


def _working_type(op: Operation) -> ScalarType:
    """A narrow result is computed in f32, and rounded once at the end."""
    return F32 if op.type.element.bits < 32 else op.type.element


def _conjugate(z: Value) -> Value:
    if z.type.element.kind != "complex":
        return z
    real, imaginary = build.parts(z)
    return build.from_parts(real, -imaginary)
