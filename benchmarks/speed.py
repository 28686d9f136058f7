"""Workbench, NumPy, XLA and IREE on the same programs, in one process and on the same cores.

    python benchmarks/speed.py [REGEX]      # only the workloads with such a name

Every answer is checked before it is timed. `docs/performance.md` describes the method. The exit
status is 1 if a target is missed.
"""

from __future__ import annotations

import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from iree import compiler, runtime
from workloads import AWKWARD, HEAVY, SUITE, iree_binary

import workbench as wb
from workbench.backend.buffers import release_spare_memory
from workbench.backend.threads import thread_count
from workbench.measure.timing import duration

PEERS = ("NumPy", "XLA", "IREE")
ROUNDS, SECONDS_IN_A_TURN = 7, 0.04
REST = 0.03  # Seconds. The threads of XLA, IREE and BLAS spin for a while after their work.
PLAIN = re.compile(r"(row|column|full) sum|sum of|row max")
# For the heavy workloads: the peer, and the most that we may take of its time.
LIMITS = {"row sort": ("XLA", 0.5), "row FFT": ("NumPy", 1.5)}


def ours(pipeline):
    def prepare(workload, text, inputs):
        kernel = wb.compile(wb.lower(wb.parse(text), pipeline).final)
        release_spare_memory()  # It may hold the right answer, from the other pipeline.
        return lambda: kernel(*inputs)

    return prepare


def in_numpy(workload, text, inputs):
    return lambda: workload.numpy(*inputs)


def in_xla(workload, text, inputs):
    compiled, arguments = jax.jit(workload.jax), jax.device_put(inputs)
    return lambda: jax.block_until_ready(compiled(*arguments))


def in_iree(workload, text, inputs):
    binary = iree_binary(text)
    context = runtime.SystemContext(config=runtime.Config("local-task"))
    module = runtime.VmModule.copy_buffer(context.instance, binary)
    context.add_vm_module(module)
    main = context.modules[module.name]["main"]
    arguments = [runtime.asdevicearray(context.config.device, x) for x in inputs]
    return lambda: main(*arguments)


CONTENDERS = {
    "fast": ours("fast"),
    "default": ours("default"),
    "NumPy": in_numpy,
    "XLA": in_xla,
    "IREE": in_iree,
}


def arrays_in(results):
    return [np.asarray(x) for x in (results if isinstance(results, tuple | list) else [results])]


def is_right(results, exact):
    """Integers must be equal. Floats may be off by 0.02% of the largest."""
    return all(
        got.shape == want.shape and np.abs(got - want).max() <= 2e-4 * np.abs(want).max() * inexact
        for got, want in zip(arrays_in(results), exact, strict=True)
        for inexact in [want.dtype.kind in "fc"]
    )


def medians(calls):
    """The contenders take turns, so that a busy moment hits them all alike."""
    samples = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            time.sleep(REST)
            call()
            end = time.perf_counter() + SECONDS_IN_A_TURN
            while (start := time.perf_counter()) < end:
                call()
                samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def race(workload):
    """Each contender's seconds, what kept any from running, and the bytes read and written."""
    inputs = workload.inputs()
    wide = [x.astype(np.result_type(x, float)) if x.dtype.kind in "fc" else x for x in inputs]
    exact, text = arrays_in(workload.numpy(*wide)), jax.jit(workload.jax).lower(*inputs).as_text()
    calls, excuses = {}, {}
    for name, prepare in CONTENDERS.items():
        try:
            call = prepare(workload, text, inputs)
            right = is_right(call(), exact)
        except (compiler.CompilerToolError, RuntimeError, ValueError):
            if name not in PEERS:
                raise
            excuses[name] = "fails"
            continue
        assert right or name in PEERS, f"`{name}` is wrong on {workload.name}"
        if right:
            calls[name] = call
        else:
            excuses[name] = "wrong"
    moved = sum(x.nbytes for x in (*inputs, *arrays_in(calls["fast"]())))
    return medians(calls), excuses, moved


def bandwidth():
    """Bytes a second: the better of reading and of copying 256 MiB, by NumPy on every core."""
    count = thread_count()
    source, target = (np.array_split(np.ones(2**26, np.int32), count) for _ in range(2))
    with ThreadPoolExecutor(count) as pool:
        seconds = medians(
            {
                "read": lambda: list(pool.map(np.bitwise_or.reduce, source)),
                "copy": lambda: list(pool.map(np.copyto, target, source)),
            }
        )
    return max(2**28 / seconds["read"], 2**29 / seconds["copy"])


def table(workloads, pattern, peak):
    """Print a row for each workload, and give their times by name."""
    print(f"\n| | {' | '.join(CONTENDERS)} | Best peer / fast | Of bandwidth |")
    print("| --- |" + " ---: |" * (len(CONTENDERS) + 2))
    found = {}
    for workload in (w for w in workloads if re.search(pattern, w.name)):
        seconds, excuses, moved = race(workload)
        found[workload.name] = seconds
        cells = [excuses.get(name) or duration(seconds[name]) for name in CONTENDERS]
        share = moved / seconds["fast"] / peak
        print(
            f"| {workload.name} | {' | '.join(cells)} | {lead(seconds):.2f} | {share:.0%} |",
            flush=True,
        )
    return found


def lead(seconds):
    return min(seconds[peer] for peer in PEERS if peer in seconds) / seconds["fast"]


def main(pattern=""):
    peak = bandwidth()
    print(f"{thread_count()} threads; memory bandwidth {peak / 1e9:.1f} GB/s")
    suite, heavy, awkward = (table(group, pattern, peak) for group in (SUITE, HEAVY, AWKWARD))
    targets = []  # What is measured, its figure, and the most that it may be.
    if suite:
        leads = [lead(seconds) for seconds in suite.values()]
        mean = statistics.geometric_mean(leads)
        print(f"\nThe suite is {mean:.2f} times as fast as its best peers, in geometric mean.")
        targets += [("suite: fast / best peer, geometric mean", 1 / mean, 1 / 2)]
        targets += [("suite: fast / best peer, worst", 1 / min(leads), 1 / 0.95)]
    if odd := [1 / lead(seconds) for name, seconds in awkward.items() if "1003" in name]:
        targets += [("1000 × 1003: fast / best peer, worst", max(odd), 1 / 0.95)]
    if small := [1 / lead(seconds) for name, seconds in awkward.items() if "30 × 100" in name]:
        targets += [
            ("30 × 100: fast / best peer, geometric mean", statistics.geometric_mean(small), 1)
        ]
    if plain := [s["default"] / s["fast"] for name, s in suite.items() if PLAIN.match(name)]:
        targets += [("sums and max: default / fast, worst", max(plain), 1.5)]
    for name, seconds in heavy.items():
        peer, most = LIMITS.get(name, ("XLA", 1.5))
        targets += [(f"{name}: fast / {peer}", seconds["fast"] / seconds[peer], most)]
    print("\n| Target | Measured | At most | |\n| --- | ---: | ---: | --- |")
    for name, figure, most in targets:
        print(f"| {name} | {figure:.2f} | {most:.2f} | {'met' if figure <= most else 'missed'} |")
    return all(figure <= most for _, figure, most in targets)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
