"""Timing a call, and running IR with as little care as NumPy takes."""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.console import Muted, printing_to
from workbench.dialects.stablehlo.reductions import Reduce
from workbench.interpreter import Interpreter
from workbench.ir import Operation

BUDGET_SECONDS = 0.08
PATIENCE_SECONDS = 2.0  # A very slow call gets fewer than MIN_SAMPLES.
MIN_SAMPLES, MAX_SAMPLES = 3, 51
_LONGEST_WAIT = 15.0  # Seconds, for other threads to fall quiet.
_SHORTEST_SAMPLE = 2e-4  # Seconds. Quicker calls are timed in batches.

_UFUNCS: dict[str, np.ufunc] = {
    "stablehlo.add": np.add,
    "stablehlo.multiply": np.multiply,
    "stablehlo.maximum": np.maximum,
    "stablehlo.minimum": np.minimum,
    "stablehlo.and": np.bitwise_and,
    "stablehlo.or": np.bitwise_or,
    "stablehlo.xor": np.bitwise_xor,
}


class Timing(NamedTuple):
    median: float  # Seconds for one call.
    spread: float  # The width of the middle half of the samples, in seconds.


@printing_to(Muted())
def measure(
    call: Callable[[], object],
    budget: float = BUDGET_SECONDS,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing:
    """Time a call that has been made before, so that nothing is left to compile or page in."""
    batch, spent, give_up = 1, 0.0, time.perf_counter() + _LONGEST_WAIT
    samples: list[float] = []
    while len(samples) < MAX_SAMPLES:
        if samples and spent > (budget if len(samples) >= MIN_SAMPLES else PATIENCE_SECONDS):
            break
        while _another_thread_is_busy() and time.perf_counter() < give_up:
            time.sleep(0.1)
        start, first = time.perf_counter(), clock()
        for _ in range(batch):
            call()
        counted, elapsed = clock() - first, time.perf_counter() - start
        spent += elapsed
        if elapsed < _SHORTEST_SAMPLE and not samples:
            batch *= 4
        else:
            samples.append(counted / batch)
    low, median, high = np.percentile(samples, [25, 50, 75])
    return Timing(float(median), float(high - low))


def _another_thread_is_busy() -> bool:
    """A kernel lets go of Python's lock, and would wait milliseconds to get it back."""
    if threading.active_count() == 1:
        return False
    start = time.perf_counter()
    time.sleep(1e-4)
    return time.perf_counter() - start > 0.8 * sys.getswitchinterval()


class PlainNumPy(Interpreter):
    """Runs a program as one would write it in NumPy: `x.sum(axis)`, and `np.maximum(x, y)`.

    The real interpreter takes pains over order and signed zeros, so its time is unfair to NumPy.
    """

    def execute(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        if any(type.dtype.kind not in "biufc" for type in op.result_types):
            return super().execute(op, operands)  # NumPy itself has no such type.
        if op.name in _UFUNCS:
            return [np.asarray(_UFUNCS[op.name](*operands))]
        if isinstance(op, Reduce) and combiner_kind(op.body) and op.body.ops[0].name in _UFUNCS:
            combine, (x, init) = _UFUNCS[op.body.ops[0].name], operands
            return [np.asarray(combine.reduce(x, op.dimensions, op.type.dtype, initial=init[()]))]
        return super().execute(op, operands)


def duration(seconds: float) -> str:
    """Three digits and a unit: "1.25 ms"."""
    unit, size = next(
        (u for u in (("s", 1), ("ms", 1e-3)) if seconds >= u[1] * 0.9995), ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"
