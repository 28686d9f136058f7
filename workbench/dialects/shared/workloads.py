"""The workload of a `flow` op: how many results are to be made, along each axis.

Whoever launches a kernel starts one piece of work for each point of the workload, and each piece
makes one element of the result. With too few, some elements would never be written. With too many,
some would be written out of bounds. So the workload must be exactly the shape of the result.
"""

from collections.abc import Sequence

import numpy as np

from workbench.dialects.arith import Arithmetic
from workbench.dialects.shared.shaped import DimOp
from workbench.ir import DYNAMIC, INDEX, Array, Error, Operands, Operation, compatible
from workbench.ir.known import Index, constant_value, known_size

WRONG_WORKLOAD = "has a workload that is not the shape of its result"
_MAX_DEPTH = 8  # Definitions to look through. What lies deeper is checked at run time.


class WithWorkload(Operation):
    """The verifier checks the sizes that are known already, and a run checks the rest.

    Both take a list of shapes, since a function may write buffers of several. One must match.
    """

    workload: Operands

    def verify_workload(self, shapes: Sequence[Sequence[int]]) -> None:
        numbers = [static_index(size) for size in self.workload]
        wanted = [DYNAMIC if number is None else number for number in numbers]
        is_negative = any(number is not None and number < 0 for number in numbers)
        if is_negative or not any(compatible(wanted, shape) for shape in shapes):
            raise self._wrong_workload(numbers, shapes)

    def check_workload(self, operands: Sequence[Array], shapes: Sequence[Sequence[int]]) -> None:
        numbers = [int(size) for size in operands[: len(self.workload)]]
        if numbers not in map(list, shapes):
            raise self._wrong_workload(numbers, shapes)

    def _wrong_workload(
        self, numbers: Sequence[int | None], shapes: Sequence[Sequence[int]]
    ) -> Error:
        known = ([None if size == DYNAMIC else size for size in shape] for shape in shapes)
        right = " or ".join(dict.fromkeys(map(_spelled, known)))
        return self.error(f"{WRONG_WORKLOAD}: it is {_spelled(numbers)}, and must be {right}")


def _spelled(sizes: Sequence[int | None]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in sizes)}]"


def static_index(index: Index | None, depth: int = _MAX_DEPTH) -> int | None:
    """The number that an index will be once it is folded, if that can be told.

    Looking through arithmetic lets the verifier refuse the rewrite that sets a wrong size, and
    not the fold that comes after it.
    """
    if index is None or isinstance(index, int):
        return index
    if index.type != INDEX or depth == 0:
        return None
    if (constant := constant_value(index)) is not None:
        return int(constant)
    op = index.op
    if isinstance(op, DimOp):
        axis = static_index(op.axis, depth - 1)
        if axis is not None and 0 <= axis < op.source.type.rank:
            return static_index(known_size(op.source, axis), depth - 1)
    if isinstance(op, Arithmetic):
        numbers = [static_index(operand, depth - 1) for operand in op.operands]
        if None not in numbers:
            with np.errstate(all="ignore"):
                return int(op.compute(*(np.array(n, np.int64) for n in numbers)).astype(np.int64))
    return None
