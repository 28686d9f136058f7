"""The meaning of a reduction: combine the elements one at a time, from left to right."""

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.shared.combining import combiner_kind
from workbench.ir import Array, Block, Run

_LONG = 4096  # Steps. Beyond this, a Python loop over the elements is too slow.
_SHORT = 64  # For a known combiner the quick ways give the same bits, so they start sooner.


def steps_first(array: Array, axes: Sequence[int]) -> Array:
    """`array` with the reduced `axes` merged into one leading axis, in row-major order."""
    moved = np.moveaxis(array, sorted(axes), range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


def accumulate(
    run: Run, combiner: Block, start: Sequence[Array] | None, steps: Sequence[Array]
) -> list[Array]:
    """Fold along the leading axis of `steps`, for all other positions at once.

    The combiner takes the running values and then the next elements. It is associative.
    With no `start`, the first elements are the start.
    """
    if start is None:
        start, steps = [array[0, ...] for array in steps], [array[1:] for array in steps]
    count, shape = len(steps[0]), steps[0].shape[1:]
    state = [np.broadcast_to(array, shape) for array in start]
    kind = combiner_kind(combiner) if count > _SHORT else None
    if kind or count > _LONG:
        if kind and kind.name in ("add", "mul"):  # Here the order shows in the rounding.
            return [
                _running_total(np.add if kind.name == "add" else np.multiply, state[0], steps[0])
            ]
        # Fold runs of neighbours side by side. That regroups the elements but keeps their order.
        length = math.isqrt(count)
        whole = count - count % length
        runs = [
            array[:whole].reshape(whole // length, length, *shape).swapaxes(0, 1) for array in steps
        ]
        folded = accumulate(run, combiner, None, runs)
        steps = [np.concatenate([f, array[whole:]]) for f, array in zip(folded, steps, strict=True)]
    for step in range(len(steps[0])):
        state = run.each(combiner, [*state, *(array[step, ...] for array in steps)])
    return state


def _running_total(combine: np.ufunc, total: Array, steps: Array) -> Array:
    """Combine strictly from left to right. `ufunc.accumulate` does; `ufunc.reduce` does not."""
    for first in range(0, len(steps), _LONG):
        chunk = np.concatenate([total[None], steps[first : first + _LONG]])
        total = combine.accumulate(chunk, dtype=chunk.dtype)[-1, ...]
    return total


def running_totals(run: Run, combiner: Block, steps: Array) -> Array:
    """What `accumulate` gives for each prefix of `steps`, starting from the first element."""
    kind = combiner_kind(combiner)
    if kind and kind.name in ("add", "mul") and steps.dtype != np.bool_:
        combine = np.add if kind.name == "add" else np.multiply
        return combine.accumulate(steps, dtype=steps.dtype)
    totals = np.array(steps)
    if len(totals) <= _LONG:
        for i in range(1, len(totals)):
            totals[i] = run.each(combiner, [totals[i - 1, ...], totals[i, ...]])[0]
        return totals
    # Each round doubles how far back a total reaches. That regroups but keeps the order.
    for reach in (2**round for round in range((len(totals) - 1).bit_length())):
        totals[reach:] = run.each(combiner, [totals[:-reach], totals[reach:]])[0]
    return totals
