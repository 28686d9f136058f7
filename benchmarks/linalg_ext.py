"""How the LinalgExt ops grow with their input, and what a second thread buys.

    python benchmarks/linalg_ext.py
    python benchmarks/linalg_ext.py --size 1000 --repeats 1     # only to see that it runs

Each program comes from JAX, goes through the `default` pipeline, and is checked against XLA before
it is timed. Every figure is a ratio of two medians, whose runs take turns in one process. The exit
status is 1 if a ratio misses its goal.
"""

from __future__ import annotations

import argparse
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import workbench as wb

GROWTH = 10
SLACK = 2  # The larger input falls out of a cache. Quadratic growth would be ten times too much.
SPEED_UP_GOAL = 1.6
ROWS = 64

Run = Callable[[], object]
rng = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def scatter_inputs(n: int) -> list[np.ndarray]:
    return [floats(n // 10), rng.integers(n // 10, size=n, dtype=np.int32), floats(n)]


CASES: dict[str, tuple[Callable[..., Any], Callable[[int], list[np.ndarray]], str]] = {
    "sort": (jnp.sort, lambda n: [floats(n)], "n log n"),
    "fft": (jnp.fft.fft, lambda n: [floats(n) + 1j * floats(n)], "n log n"),
    "cumsum": (jnp.cumsum, lambda n: [floats(n)], "n"),
    "cummax, reversed": (lambda x: jax.lax.cummax(x, reverse=True), lambda n: [floats(n)], "n"),
    "scatter-add": (lambda x, i, u: x.at[i].add(u), scatter_inputs, "n"),
    "flip": (jnp.flip, lambda n: [floats(n)], "n"),
    "top_k, k = 8": (lambda x: jax.lax.top_k(x, 8), lambda n: [floats(n)], "n"),
}


def prepared(function: Callable[..., Any], inputs: Sequence[np.ndarray]) -> Callable[[int], Run]:
    """Compile and check `function`. The result gives a run of it on some number of threads."""
    kernel = wb.compile(wb.lower(wb.from_jax(function, *inputs)).final)
    results = (jax.tree.leaves(f(*inputs)) for f in (kernel, jax.jit(function)))
    for ours, xla in zip(*results, strict=True):
        np.testing.assert_allclose(ours, xla, rtol=0, atol=1e-3 * np.abs(xla).max())

    def on(threads: int) -> Run:
        def run() -> object:
            os.environ["WORKBENCH_THREADS"] = str(threads)
            return kernel(*inputs)

        return run

    return on


def median_seconds(runs: Sequence[Run], repeats: int) -> list[float]:
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(repeats):
        for run, own in zip(runs, times, strict=True):
            run()  # The other run has pushed this one's data out of the caches.
            start = time.perf_counter()
            run()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", type=int, default=100_000, help="n, the smaller input's length")
    parser.add_argument("--repeats", type=int, default=11)
    options = parser.parse_args()
    if options.size < 10 or options.repeats < 1:
        parser.error("--size must be at least 10, and --repeats at least 1")
    n, met = options.size, []

    print(f"| One thread | Grows as | n = {n:,} | n = {GROWTH * n:,} | Ratio | At most |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for name, (function, inputs_of, law) in CASES.items():
        runs = [prepared(function, inputs_of(size))(1) for size in (n, GROWTH * n)]
        small, large = median_seconds(runs, options.repeats)
        limit = SLACK * GROWTH * (math.log(GROWTH * n, n) if law == "n log n" else 1)
        met.append(large / small <= limit)
        times = f"{small * 1e3:.2f} ms | {large * 1e3:.2f} ms"
        print(f"| {name} | {law} | {times} | {large / small:.1f} | {limit:.0f} |", flush=True)

    sort_rows = prepared(jnp.sort, [floats(ROWS, max(2, GROWTH * n // ROWS))])
    one, two = median_seconds([sort_rows(1), sort_rows(2)], options.repeats)
    met.append(one / two >= SPEED_UP_GOAL)
    print(
        f"\nSorting {ROWS} rows takes {one * 1e3:.1f} ms on one thread and {two * 1e3:.1f} ms on "
        f"two: {one / two:.2f} times as fast (the goal is {SPEED_UP_GOAL})."
    )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
