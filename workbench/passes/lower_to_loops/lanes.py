"""Rearranging the lanes of a vector that has been cut into rows.

Every lane gets a number. A transpose, a cast or a broadcast is then just NumPy's operation on those
numbers, and what comes out says which lanes each new row must pick.
"""

from collections.abc import Sequence

import numpy as np

from workbench.dialects import vector
from workbench.ir import Array, Value

Rows = list[Value]
"""An n-D vector as 1-D vectors, in row-major order."""


def lane_numbers(shape: Sequence[int], first: int = 0) -> Array:
    return first + np.arange(int(np.prod(shape))).reshape(shape)


def pick_lanes(rows: Rows, numbers: Array) -> Rows:
    """The rows of the vector that has the lanes with these numbers."""
    starts = np.cumsum([0, *(row.type.size for row in rows)])
    joined: dict[tuple[int, ...], Value] = {}

    def join(sources: tuple[int, ...]) -> Value:
        if len(sources) == 1:
            return rows[sources[0]]
        if sources not in joined:
            left, right = halves(sources)
            joined[sources] = vector.Shuffle.of(
                left, right, mask=range(left.type.size + right.type.size)
            )
        return joined[sources]

    def halves(sources: tuple[int, ...]) -> tuple[Value, Value]:
        middle = (len(sources) + 1) // 2
        return join(sources[:middle]), join(sources[middle:] or sources)

    def make(wanted: tuple[int, ...]) -> Value:
        sources = tuple(np.unique(np.searchsorted(starts, wanted, side="right") - 1).tolist())
        available = [lane for row in sources for lane in range(starts[row], starts[row + 1])]
        if list(wanted) == available:
            return join(sources)
        return vector.Shuffle.of(*halves(sources), mask=np.searchsorted(available, wanted))

    wanted_rows = [tuple(row) for row in numbers.reshape(-1, (numbers.shape or (1,))[-1]).tolist()]
    made = {wanted: make(wanted) for wanted in dict.fromkeys(wanted_rows)}
    return [made[wanted] for wanted in wanted_rows]
