"""Counting the elements of a stage's results that no input could settle."""

import numpy as np

from workbench.check.verdicts import Judgement, Reference
from workbench.ir import Array

Place = tuple[int, tuple[int, ...]]  # The number of a result, and its shape on some trial.


class Undecided:
    """An element that jumps on one input stays in doubt, whatever it does on the others.

    One that is only drowned in rounding, or in an overflow, is settled by any input on which it
    can be seen.
    """

    def __init__(self) -> None:
        self._tipped: dict[Place, Array] = {}
        self._drowned: dict[Place, Array] = {}
        self._tipped_on = ""

    def add(self, trial: Reference, judgement: Judgement) -> None:
        for number, expected in enumerate(trial.expected):
            place, nowhere = (number, expected.shape), np.zeros((), bool)
            tipped, drowned = judgement.doubts.get(number, (nowhere, nowhere))
            if tipped.any() and not any(map(np.any, self._tipped.values())):
                self._tipped_on = f"on {trial.kind}, " * bool(trial.kind)
            self._tipped[place] = self._tipped.get(place, nowhere) | tipped
            self._drowned[place] = self._drowned.get(place, drowned) & drowned

    @property
    def count(self) -> int:
        """With `?` sizes, it is the count at those sizes where it is highest."""
        counts: dict[int, int] = {}
        for place, tipped in self._tipped.items():
            here = int(np.count_nonzero(tipped | self._drowned[place]))
            counts[place[0]] = max(here, counts.get(place[0], 0))
        return sum(counts.values())

    @property
    def reason(self) -> str:
        if any(map(np.any, self._tipped.values())):
            return f"{self._tipped_on}the result jumps, as it may if rounding tips a threshold"
        return "rounding or an overflow could explain nearly any value there" * bool(self.count)
