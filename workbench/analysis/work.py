"""Whether threads pay. Waking one takes as long as many thousands of scalar operations."""

import math

from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.scf import For
from workbench.dialects.tiling import Tileable
from workbench.ir import DYNAMIC, Operation, known


def work_of(op: Operation) -> int:
    """About how many scalar operations the op takes, if every unknown size is 1."""
    if isinstance(op, Tileable):
        sizes = (1 if size == DYNAMIC else size for size in op.static_domain())
        return math.prod(sizes) * op.iteration_cost()
    inside = sum(work_of(inner) for region in op.regions for inner in region.ops)
    return inside * _trips(op) if isinstance(op, For) else inside


def work_per_unknown(op: Operation) -> float:
    """`work_of`, for each unit of an unknown size. A loop over it takes several at a step."""
    if not isinstance(op, For):
        return work_of(op)
    inside = sum(map(work_per_unknown, op.body.ops))
    lower, upper, step = map(known, op.operands[:3])
    if isinstance(upper, int) or not isinstance(step, int):
        return inside * _trips(op)
    takes_only_the_rest = not isinstance(lower, int)
    return 0 if takes_only_the_rest else inside / max(1, step)


def times_run(op: Operation) -> int:
    """How often the loops around an op run it, if every unknown count is 1."""
    return math.prod(_trips(loop) for loop in op.ancestors() if isinstance(loop, For | InParallel))


def _trips(loop: For | InParallel) -> int:
    if isinstance(loop, InParallel):
        return count if isinstance(count := known(loop.count), int) else 1
    bounds = [bound for bound in map(known, loop.operands[:3]) if isinstance(bound, int)]
    return len(range(*bounds)) if len(bounds) == 3 and bounds[2] > 0 else 1


def is_spread_already(op: Operation) -> bool:
    """Whether it is part of one iteration of something else: a thread's, or a scalar body's."""
    return any(isinstance(outer, InParallel | Tileable) for outer in list(op.ancestors())[1:])


def why_too_small(op: Operation, min_work: int) -> str | None:
    work = work_of(op)
    if work >= min_work:
        return None
    return f"it is known to take only about {work:,} operations, and threads pay from {min_work:,}"
