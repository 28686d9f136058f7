"""Keeping the check of a workload, when the op that has the workload is lowered."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import cf
from workbench.dialects.arith import Arithmetic
from workbench.dialects.shared.shaped import DimOp
from workbench.dialects.shared.workloads import WRONG_WORKLOAD, WithWorkload, static_index
from workbench.ir import Index

_MAX_DEPTH = 10  # The size of a windowed result takes up to eight steps to compute.


def assert_workload(op: WithWorkload, shapes: Sequence[Sequence[Index]]) -> None:
    """Stop the program unless the workload is one of these shapes.

    A workload that the passes made is computed just as the shape is, and so needs no check.
    Shapes of another rank are left out: the verifier has already compared the lengths.
    """
    matches = []
    for shape in (shape for shape in shapes if len(shape) == len(op.workload)):
        doubtful = [
            pair for pair in zip(op.workload, shape, strict=True) if not is_same_index(*pair)
        ]
        if not doubtful:
            return
        matches.append(build.all_of(given.equals(size) for given, size in doubtful))
    if matches:
        cf.Assert.make(build.any_of(matches), msg=f"{op.name} {WRONG_WORKLOAD}")


def is_same_index(x: Index, y: Index, depth: int = _MAX_DEPTH) -> bool:
    """Whether two indices are the same number, or are computed alike from the same values."""
    if x is y or ((number := static_index(x)) is not None and number == static_index(y)):
        return True
    if isinstance(x, int) or isinstance(y, int) or depth == 0:
        return False
    if not (isinstance(x.op, Arithmetic | DimOp) and y.op and x.op.name == y.op.name):
        return False
    pairs = zip(x.op.operands, y.op.operands, strict=True)
    return all(is_same_index(*pair, depth - 1) for pair in pairs)
