"""The meaning of a scatter: updates that meet in one element are combined in their order."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench.ir import Array

Combine = Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]
"""From the old elements and the updates to the new elements, a whole batch at a time."""


def scattered(
    originals: Sequence[Array],
    position: Sequence[Array],
    updates: Sequence[Array],
    combine: Combine,
) -> list[Array]:
    """`originals` with update number n combined into the element at `position[axis][n]`.

    Round r takes the r-th update of every element, so no two updates of a round meet.
    """
    shape, count = originals[0].shape, len(updates[0])
    results = [original.flatten() for original in originals]
    if count:
        targets = np.ravel_multi_index(tuple(position), shape) if shape else np.zeros(count, int)
        by_target = np.argsort(targets, kind="stable")
        turns = np.arange(count) - np.searchsorted(targets[by_target], targets[by_target])
        by_turn = by_target[np.argsort(turns, kind="stable")]
        for chosen in np.split(by_turn, np.cumsum(np.bincount(turns))[:-1]):
            where = targets[chosen]
            combined = combine([r[where] for r in results], [u[chosen] for u in updates])
            for result, elements in zip(results, combined, strict=True):
                result[where] = elements
    return [result.reshape(shape) for result in results]
