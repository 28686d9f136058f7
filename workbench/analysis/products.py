"""Recognising a matrix product or a convolution by its maps."""

from typing import NamedTuple

from workbench.analysis.layout import why_body_is_scalar
from workbench.dialects.linalg import Generic
from workbench.ir import DYNAMIC, AffineMap, Operation, affine

MIN_COLUMNS = 4  # With fewer, lanes do better along the sum.


class ProductLoops(NamedTuple):
    rows: list[int]  # The parallel loops that no panel moves with. They all reuse it.
    columns: int  # The loop along the result's last axis.
    panels: list[int]  # The positions of the inputs that move with `columns`.


def product_loops(op: Operation) -> ProductLoops | None:
    """The loops of a nest in which each of several rows meets each of several columns."""
    if not isinstance(op, Generic) or not op.on_tensors or len(op.outputs) > 1:
        return None
    domain = op.static_domain()
    results = [loop for loop in op.maps[-1].picked if loop is not None and domain[loop] != 1]
    sums = [loop for loop in op.reduction_loops if domain[loop] > 1]
    if 0 in domain or len(results) < 2 or not sums:
        return None
    if any(domain[loop] == DYNAMIC for loop in op.reduction_loops):  # A panel needs its length.
        return None
    if domain[results[-1]] < MIN_COLUMNS:
        return None
    loops = [map.loops for map in op.maps[:-1]]
    panels = [position for position, used in enumerate(loops) if results[-1] in used]
    rows = [loop for loop in results if not any(loop in loops[position] for position in panels)]
    is_plain = all(_picks_each_loop_once(op.maps[position]) for position in panels)
    if not (panels and rows and is_plain) or len(op.tileable_loops()) < len(domain):
        return None
    return None if why_body_is_scalar(op) else ProductLoops(rows, results[-1], panels)


def _picks_each_loop_once(map: AffineMap) -> bool:
    loops = [expr for expr in map.results if expr != 0]
    return len(set(loops)) == len(loops) and all(isinstance(e, affine.Dim) for e in loops)
