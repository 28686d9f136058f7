"""What a `?` costs: each workload through `fast`, with its leading size known and then unknown.

    python -m benchmarks.unknown_sizes [REGEX]

Both kernels are checked against NumPy in f64, and take turns in one process.
"""

import re
import statistics
import sys

import jax
import jax.export
import numpy as np

import workbench as wb
from benchmarks.workloads import HEAVY, SUITE
from workbench.measure.timing import duration, measure

ROUNDS = 5


def exported(function, inputs, is_unknown):
    """The first input has the `?`, and so has each that is batched along with it."""
    (n,), first = jax.export.symbolic_shape("n"), inputs[0]

    def spec(x):
        is_batched = x is first or (x.shape == first.shape and x.ndim != 2)
        return jax.ShapeDtypeStruct(
            (n, *x.shape[1:]) if is_unknown and is_batched else x.shape, x.dtype
        )

    return wb.parse(jax.export.export(jax.jit(function))(*map(spec, inputs)).mlir_module())


def race(workload):
    inputs = workload.inputs()
    wide = [x.astype(np.result_type(x, float)) if x.dtype.kind in "fc" else x for x in inputs]
    modules = (exported(workload.jax, inputs, is_unknown) for is_unknown in (False, True))
    kernels = [wb.compile(wb.lower(module, "fast").final) for module in modules]
    expected = jax.tree.leaves(workload.numpy(*wide))
    for kernel in kernels:
        for ours, exact in zip(jax.tree.leaves(kernel(*inputs)), expected, strict=True):
            np.testing.assert_allclose(ours, exact, atol=1e-3 * np.abs(exact).max())
    times = [[measure(lambda k=k: k(*inputs)).median for k in kernels] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def main(wanted=""):
    print("| | Known | `?` | Ratio |\n| --- | ---: | ---: | ---: |")
    for workload in (*SUITE, *HEAVY):
        if re.search(wanted, workload.name):
            known, unknown = race(workload)
            cells = workload.name, duration(known), duration(unknown), f"{unknown / known:.2f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
