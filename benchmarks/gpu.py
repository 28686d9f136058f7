"""Each reduction's share of the device's copy bandwidth.

    python -m benchmarks.gpu [WORKGROUP SIZE]

A time is that of the kernels alone, from handing them to the device until it is done. The copy is
a kernel of ours too, and counts each byte twice. A reduction counts each input and result once.
"""

import sys

import jax
import numpy as np

import workbench as wb
from benchmarks.workloads import SUITE, N, in_both
from workbench.measure.timing import duration, measure
from workbench.rewrite import PASSES, PIPELINES


def on_device(workload, size):
    """The seconds of one call, and the bytes in and out."""
    inputs = workload.inputs()
    steps = [
        f"{x}{{workgroup-size={size}}}"
        if x in PASSES and "workgroup-size" in PASSES[x].options
        else x
        for x in PIPELINES["gpu"]
    ]
    kernel = wb.compile(wb.lower(wb.from_jax(workload.jax, *inputs), steps).final, target="gpu")
    results = jax.tree.leaves(kernel(*inputs))
    for ours, theirs in zip(results, jax.tree.leaves(workload.numpy(*inputs)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * np.abs(theirs).max())
    seconds = measure(lambda: kernel(*inputs), 1, kernel.clock).median
    return kernel.device, seconds, sum(x.nbytes for x in (*inputs, *results))


def main(size="256"):
    device, seconds, moved = on_device(in_both("copy", lambda xp, x: -x, (N, N)), size)
    peak = moved / seconds
    print(f"{device}; it copies at {peak / 1e9:.1f} GB/s")
    print("\n| | Time | Of bandwidth |\n| --- | ---: | ---: |")
    for workload in SUITE:
        try:
            _, seconds, moved = on_device(workload, size)
            print(
                f"| {workload.name} | {duration(seconds)} | {moved / seconds / peak:.0%} |",
                flush=True,
            )
        except wb.Error as error:
            print(f"| {workload.name} | refused: {error.cause} | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
