"""Recognising a matrix product or a convolution by its maps."""

from typing import NamedTuple

from workbench.analysis.layout import lanes_in, why_body_is_scalar
from workbench.analysis.target import register_bits
from workbench.dialects.linalg import Generic
from workbench.dialects.loop_nests import LoopNest
from workbench.ir import DYNAMIC, AffineMap, Operation, affine, product

ROWS_IN_A_BLOCK = 6  # Of results that stay in registers.
MIN_COLUMNS = 4  # With fewer, lanes do better along the sum.


class ProductLoops(NamedTuple):
    rows: list[int]  # The parallel loops that no panel moves with. They all reuse it.
    columns: int  # The loop along the result's last axis.
    panels: list[int]  # The positions of the inputs that move with `columns`.
    is_thin: bool  # Whether one block holds all rows, so that each panel is read just once.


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
    is_thin = 0 < product(domain[loop] for loop in rows) <= ROWS_IN_A_BLOCK
    return None if why_body_is_scalar(op) else ProductLoops(rows, results[-1], panels, is_thin)


def _picks_each_loop_once(map: AffineMap) -> bool:
    loops = [expr for expr in map.results if expr != 0]
    return len(set(loops)) == len(loops) and all(isinstance(e, affine.Dim) for e in loops)


def block_width(op: LoopNest, vector_bits: int) -> int:
    """The columns in a block of sums. With 512 bits there are 32 registers, and otherwise 16."""
    return lanes_in(op, 4 if (vector_bits or register_bits()) == 512 else 2, vector_bits)


def epilogue_of(op: Generic) -> Generic | None:
    """The elementwise nest that alone uses a product, each element once: a bias, an activation."""
    users = op.result.users
    user = users[0] if len(users) == 1 else None
    if not isinstance(user, Generic) or user.parent is not op.parent:
        return None
    maps = {user.maps[position] for _, position in op.result.uses}
    if user.reduction_loops or len(user.results) != 1 or len(maps) > 1 or user.has_effects:
        return None
    (map,) = maps
    is_plain = _picks_each_loop_once(map) and set(user.moving_loops) <= set(map.picked)
    is_tileable = len(user.tileable_loops()) == len(user.loop_kinds())
    return user if is_plain and is_tileable and op.result not in user.outputs else None
