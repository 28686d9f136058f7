"""Reductions down a few columns. One row would fill only a part of a vector."""

import math

from workbench import build
from workbench.analysis.layout import why_body_is_scalar
from workbench.dialects.linalg import Generic
from workbench.ir import AffineMap
from workbench.rewrite import Rewriter, pattern

WIDEST = 24  # Columns. More fill several registers as they are.
LANES = 32
FEWEST_ROWS = 4096


@pattern(Generic)
def fold_rows_side_by_side(op: Generic, rewriter: Rewriter) -> None:
    """Take several rows for one long row, and combine its parts at the end.

        out[j] += x[i, j] : tensor<32000x3>
    becomes
        wide[k] += (reshape %x)[i, k] : tensor<1000x96>
        out[j] += (reshape %wide)[i, j] : tensor<32x3>
    """
    accumulations, shape = op.accumulations(), op.inputs[0].type.shape if op.inputs else ()
    if not op.on_tensors or len(shape) != 2 or len(op.loop_kinds()) != 2 or len(op.outputs) > 1:
        return rewriter.skip("it does not reduce a matrix to one vector")
    (rows, columns), (down, across) = shape, op.maps[0].picked
    is_plain = set(op.maps[:-1]) == {op.maps[0]} and op.maps[-1].picked == [across]
    if not is_plain or op.reduction_loops != [down] or op.index_ops or why_body_is_scalar(op):
        return rewriter.skip("it does not just go down the columns of its inputs")
    if not accumulations or not 1 < columns <= WIDEST or rows < FEWEST_ROWS:
        return rewriter.skip(f"it does not fold {FEWEST_ROWS} short rows by a known combiner")
    count = math.gcd(rows, LANES // math.gcd(LANES, columns))
    if count == 1:
        return rewriter.decline(f"its {rows} rows cannot be taken in pairs")

    ((kind, _),) = accumulations
    inputs = [build.regroup(x, [rows // count, count * columns]) for x in op.inputs]
    start = kind.fill_neutral(build.empty_tensor([count * columns], op.type.element))
    wide = op.remake(inputs=inputs, outputs=[start]).result
    maps = [AffineMap.identity(2), AffineMap.picking(2, [1])]
    partials = build.regroup(wide, [count, columns])
    results = build.generic([partials], op.outputs, maps, lambda x, total: [kind(total, x)])
    rewriter.replace(op, results)
