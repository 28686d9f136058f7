"""The meaning of a sort whose order is given by a comparator region."""

from collections.abc import Callable, Sequence

import numpy as np

from workbench.ir import Array, Block, Run

Precedes = Callable[[Array, Array], Array]
"""For two arrays of positions in the flattened keys: where the first goes before the second."""


def compare(run: Run, comparator: Block, xs: Sequence[Array], ys: Sequence[Array]) -> Array:
    """A comparator takes its arguments in pairs: (x0, y0, x1, y1, ...)."""
    return run.each(comparator, [side for pair in zip(xs, ys, strict=True) for side in pair])[0]


def stable_order(run: Run, comparator: Block, keys: Sequence[Array]) -> Array:
    """The positions that sort the last axis. Equal elements keep their order.

    Two elements are equal if the comparator says the same both ways round, so `<` and `<=` agree.
    """
    shape, flat = keys[0].shape, [key.reshape(-1) for key in keys]
    if keys[0].size == 0:
        return np.zeros(shape, np.intp)

    def precedes(these: Array, those: Array) -> Array:
        xs, ys = ([key[positions] for key in flat] for positions in (these, those))
        return compare(run, comparator, xs, ys) & np.logical_not(compare(run, comparator, ys, xs))

    length, width = shape[-1], 1
    order = np.arange(keys[0].size).reshape(-1, length)
    while width < length:
        whole = length - length % (2 * width)
        if whole:
            pairs = order[:, :whole].reshape(-1, 2 * width)
            order[:, :whole] = _merged(pairs, width, precedes).reshape(-1, whole)
        if length - whole > width:
            order[:, whole:] = _merged(order[:, whole:], width, precedes)
        width *= 2
    return (order % length).reshape(shape)


def _merged(rows: Array, width: int, precedes: Precedes) -> Array:
    """Each row is two sorted runs. Every element of the second looks for its place at once."""
    left, right = rows[:, :width], rows[:, width:]
    ahead = np.zeros(right.shape, np.intp)  # How many of the left run stay in front of it.
    for step in [width >> shift for shift in range(1, width.bit_length())] + [1]:
        rival = np.take_along_axis(left, ahead + (step - 1), axis=1)
        ahead += step * ~precedes(right, rival)
    # Even if the comparator is no order at all, each element must get a place of its own.
    places = np.maximum.accumulate(ahead, axis=1) + np.arange(right.shape[1])
    from_right = np.zeros(rows.shape, bool)
    np.put_along_axis(from_right, places, True, axis=1)
    merged = np.empty(rows.shape, np.intp)
    merged[from_right], merged[~from_right] = right.reshape(-1), left.reshape(-1)
    return merged


def sorted_along(run: Run, comparator: Block, arrays: Sequence[Array], axis: int) -> list[Array]:
    order = stable_order(run, comparator, [np.moveaxis(array, axis, -1) for array in arrays])
    return [np.take_along_axis(array, np.moveaxis(order, -1, axis), axis) for array in arrays]
