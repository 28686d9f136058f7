"""Row and column sums of 4096 x 4096 f32: our first and final stages, and NumPy, in one run.

The three are timed in turn, round after round, so that a busy moment hits them all alike.
"""

from __future__ import annotations

import re
import statistics
import time
from collections.abc import Callable

import numpy as np

import workbench as wb

SIZE = 4096
ROUNDS = 31


def program(axis: int) -> wb.Module:
    matrix, vector = f"tensor<{SIZE}x{SIZE}xf32>", f"tensor<{SIZE}xf32>"
    return wb.parse(f"""
    func.func @main(%x: {matrix}) -> {vector} {{
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [{axis}]
          : ({matrix}, tensor<f32>) -> {vector}
      return %sum : {vector}
    }}""")


def median_milliseconds(calls: list[Callable[[np.ndarray], object]], x: np.ndarray) -> list[float]:
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, times in zip(calls, samples, strict=True):
            start = time.perf_counter()
            call(x)
            times.append(1000 * (time.perf_counter() - start))
    return [statistics.median(times) for times in samples]


def main() -> None:
    x = np.random.default_rng(0).random((SIZE, SIZE), np.float32)
    print("| | first stage | final stage | NumPy | first / final | NumPy / final | packed adds |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, axis in ("row sum", 1), ("column sum", 0):
        lowering = wb.lower(program(axis))
        kernels = [wb.compile(lowering.stages[0].module), wb.compile(lowering.final)]
        for kernel in kernels:
            np.testing.assert_allclose(kernel(x), x.sum(axis, np.float64), rtol=1e-4)
        first, final, numpy = median_milliseconds([*kernels, lambda x, axis=axis: x.sum(axis)], x)
        adds = len(re.findall(r"addps|fadd.*4s", kernels[1].asm))
        times = " | ".join(f"{t:.1f} ms" for t in (first, final, numpy))
        print(f"| {name} | {times} | {first / final:.1f} | {numpy / final:.2f} | {adds} |")


if __name__ == "__main__":
    main()
