"""For what may run in parallel."""

from typing import Any

import numpy as np

from workbench.course.checking import Case, Dice, Wrong, exercise
from workbench.course.choices import any_seed
from workbench.course.judging import call, computes, gives, ops


@exercise(
    (0,),
    draw=lambda dice: (any_seed(dice),),
    draws=5,
    hints=[
        "Write down where pairs 0, 1 and 2 should start in the result.",
        "The slices are 2 long, so the starts of two iterations must be at least 2 apart.",
    ],
    moral="tile-to-in-parallel looks for just that before it gives a loop to threads.",
)
def reverse_pairs(answer: Any, first: int) -> None:
    x = np.arange(first, first + 6, dtype=np.int32)
    program = computes(answer, [x], x[[4, 5, 2, 3, 0, 1]], "the three pairs in reverse order")
    if not ops(program, "iree_linalg_ext.in_parallel"):
        raise Wrong("The values are right, but the in_parallel is gone.")


def _accesses(dice: Dice) -> Case:
    """Iterations that keep out of each other's way, and then perhaps one access that does not."""
    clash = dice.pick(None, "read", "write", None)
    count = dice.between(2 if clash else 1, 5)
    # Each iteration has two elements of its own. Anyone may read the last two.
    elements = dice.shuffled(range(2 * count + 2))
    reads: list[list[int]] = []
    writes: list[list[int]] = []
    for i in range(count):
        own = elements[2 * i : 2 * i + 2]
        reads.append([dice.pick(*own, *elements[-2:]) for _ in range(dice.between(0, 3))])
        writes.append([dice.pick(*own) for _ in range(dice.between(0, 2))])
    if clash:
        owner, intruder, *_ = dice.shuffled(range(count))
        for accesses in writes[owner], (reads if clash == "read" else writes)[intruder]:
            accesses.insert(dice.between(0, len(accesses)), elements[2 * owner])
    return reads, writes, clash is not None


@exercise(
    ([[], []], [[0], [0]], True),
    ([[0], [1]], [[0], [1]], False),
    ([[5], [5]], [[0], [1]], False),
    ([[1], [2]], [[0], [1]], True),
    ([[], [0]], [[0], [1]], True),
    ([[], [], []], [[0, 0], [1], [2]], False),
    ([[], [], []], [[0], [1], [0]], True),
    draw=_accesses,
    draws=300,
    hints=[
        "Look at every pair of different iterations, and not only at neighbours.",
        "Two reads of one element are harmless. Every other way of sharing it is a race.",
    ],
    moral="Those are Bernstein's conditions. A compiler must prove them without running the loop.",
)
def has_race(answer: Any, reads: list[list[int]], writes: list[list[int]], truth: bool) -> None:
    said, text = call(answer, reads, writes)
    if bool(said) != truth:
        raise Wrong(f"{text} gives {said!r}, but should give {truth}.")


def _bins_with_their_counts(dice: Dice) -> Case:
    size, threads, share = dice.between(1, 5), dice.between(1, 4), dice.between(1, 5)
    bins, counts = [], []
    for _ in range(threads):
        cuts = [0, *sorted(dice.several(size - 1, 0, share)), share]
        counts.append(np.diff(cuts).tolist())
        bins += dice.shuffled(np.arange(size).repeat(counts[-1]).tolist())
    return bins, size, threads, counts


@exercise(
    ([2, 0, 3, 2], 4, 2, [[1, 0, 1, 0], [0, 0, 1, 1]]),
    ([1, 1, 1, 0], 2, 2, [[0, 2], [1, 1]]),
    ([0, 1, 2, 2, 2, 0], 3, 3, [[1, 1, 0], [0, 0, 2], [1, 0, 1]]),
    draw=_bins_with_their_counts,
    draws=100,
    hints=[
        "np.split(bins, threads) gives each thread its share. Thread t writes only to row t.",
        "counts[t, share] += 1 counts a repeated bin once. A loop, or np.add.at, counts each.",
    ],
    moral="Summing over axis 0 finishes the job. This is called privatization.",
)
def private_histograms(
    answer: Any, bins: list[int], size: int, threads: int, counts: list[list[int]]
) -> None:
    gives(answer, [np.array(bins), size, threads], counts)
