"""How far the results of some bent runs of a program lie from those of a straight one."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from workbench.check.distances import LEAST, distance, in_f64
from workbench.check.precision import SPOILT_RUNS, Marks, SpoilingInterpreter
from workbench.check.running import BoundedInterpreter, Call, TooSlow, run_for_outputs
from workbench.ir import Array, Error
from workbench.limits import TooLarge

JUDGING = "telling rounding from a fault"
MARGIN = 1.5  # Two honest results may lie on opposite sides of the exact one.
_FEW_RUNS, _FAR_OFF = 4, 1000  # So few runs may all have been lucky, but not by so much.


def outputs_of(run: BoundedInterpreter, call: Call) -> list[Array] | None:
    """None if the run fails, as a bent one may: an index leaves its range, or a loop never ends."""
    try:
        return run_for_outputs(run, call.function, call.inputs, call.signature)
    except TooLarge as problem:  # To go on without the run would change the verdict.
        cause = f"{JUDGING} takes runs in wider precision, where {problem.cause}"
        raise TooLarge(f"{cause}; check smaller inputs", problem.location) from None
    except (Error, TooSlow):
        return None


class Scatter:
    """Each run is made only when some question cannot be answered without it.

    `if_failed` is how far a run is taken to have strayed if it gives no result. With `is_smooth`,
    the caller knows that each run strays about as far as any other.
    """

    def __init__(
        self,
        call: Call,
        centre: Sequence[Array],
        runs: Iterable[BoundedInterpreter],
        if_failed: float = 0,
        is_smooth: bool = False,
    ) -> None:
        self.spreads = [np.zeros(x.shape) for x in centre]  # For each result, the largest distance.
        self._call, self._centre, self._runs = call, centre, iter(runs)
        self._if_failed, self._is_smooth, self._count = if_failed, is_smooth, 0

    def covers(self, number: int, gaps: Array, asked: Array) -> Array:
        """Those of the `asked` elements of a result that some run moves about as far as `gaps`."""
        spread = self.spreads[number]
        while (left := asked & ~(gaps <= MARGIN * spread)).any():
            if self._is_hopeless(number, gaps, left) or not self._run_once():
                break
        return np.asarray(asked & ~left)

    def _is_hopeless(self, number: int, gaps: Array, asked: Array) -> bool:
        """In f64 itself, the errors of a few runs may all have been lost in the last digit."""
        if not self._is_smooth or self._count < _FEW_RUNS:
            return False
        last_digit = np.spacing(np.abs(in_f64(self._centre[number])))
        return bool((gaps > _FAR_OFF * np.fmax(self.spreads[number], last_digit))[asked].all())

    def reaches(self, number: int, asked: Array) -> Array:
        """Those of the `asked` elements of a result that some run changes at all."""
        return self.covers(number, np.full(asked.shape, LEAST), asked)

    def _run_once(self) -> bool:
        if (run := next(self._runs, None)) is None:
            return False
        outputs = outputs_of(run, self._call)
        for number, (spread, centre) in enumerate(zip(self.spreads, self._centre, strict=True)):
            fits = outputs is not None and outputs[number].shape == centre.shape
            gaps = distance(outputs[number], centre) if outputs and fits else self._if_failed
            np.maximum(spread, gaps, out=spread)
        self._count += 1
        return True


def reach_of(marks: Marks, call: Call, outputs: Sequence[Array]) -> Scatter:
    """Its `reaches` says which of the `outputs` depend on a marked element."""
    runs = seeded(lambda seed: SpoilingInterpreter(call.limits, seed, marks), SPOILT_RUNS)
    return Scatter(call, outputs, () if marks == {} else runs, if_failed=np.inf)


def seeded(make: Callable[[int], BoundedInterpreter], count: int) -> Iterator[BoundedInterpreter]:
    return map(make, range(count))
