"""Where the time and the memory of one call go."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from workbench.backend import Kernel
from workbench.dialects.shared.console import Muted, printing_to
from workbench.ir import Array
from workbench.measure.timing import BUDGET_SECONDS, MAX_SAMPLES

Span = tuple[float, float]  # When a call began, and when it ended.


@printing_to(Muted())
def profile(kernel: Kernel, inputs: Sequence[Array]) -> dict[str, Any]:
    """Run the host's code with a stopwatch around each kernel, and a tally on `allocate`.

    A kernel that runs on several threads is called by each, and its time is the sum of theirs.
    """
    arguments = [array.copy() for array in inputs]
    kernel(*arguments)  # This chooses the code for these inputs, and warms the caches.
    program, scope = kernel.build.program, dict(kernel.build.scope)
    calls: dict[str, list[Span]] = {name: [] for name in program.kernels.values()}
    sizes: list[int] = []

    def allocate(size: int) -> Array:
        sizes.append(size)
        return kernel.build.scope["allocate"](size)

    scope |= {name: _timed(scope[name], spans) for name, spans in calls.items()}
    scope["allocate"] = allocate
    exec("\n".join(program.functions), scope)

    totals: dict[str, list[float]] = {name: [] for name in calls}
    host: list[float] = []
    give_up = time.perf_counter() + BUDGET_SECONDS
    for _ in range(MAX_SAMPLES):
        sizes.clear()
        for spans in calls.values():
            spans.clear()
        start = time.perf_counter()
        scope["run"](*arguments)
        elapsed = time.perf_counter() - start
        host.append(elapsed - time_covered(itertools.chain(*calls.values())))
        for name, spans in calls.items():
            totals[name].append(sum(ended - began for began, ended in spans))
        if time.perf_counter() > give_up:
            break
    kernels = [
        {"name": name, "calls": len(spans), "seconds": statistics.median(totals[name])}
        for name, spans in calls.items()
    ]
    return {
        "kernels": kernels,
        "host": statistics.median(host),
        "buffers": len(sizes),
        "allocated": sum(sizes),
    }


def time_covered(spans: Iterable[Span]) -> float:
    """How long at least one call was running. Those on different threads overlap."""
    covered, reached = 0.0, -math.inf
    for began, ended in sorted(spans):
        covered += max(0.0, ended - max(began, reached))
        reached = max(reached, ended)
    return covered


def _timed(function: Callable[..., int], spans: list[Span]) -> Callable[..., int]:
    def call(*arguments: Any) -> int:
        start = time.perf_counter()
        status = function(*arguments)
        spans.append((start, time.perf_counter()))
        return status

    return call
