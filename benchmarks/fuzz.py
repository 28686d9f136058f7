"""Fuzz every built-in pass and pipeline, and check the examples. It prints whatever is found.

    python benchmarks/fuzz.py [--programs 40] [--pipeline-programs 250] [--compiled 10] [NAME ...]

Programs are interpreted at every stage. For each pipeline, `--compiled` more are compiled too.
"""

import argparse
import sys
import time

import workbench as wb
from workbench.rewrite import PASSES, PIPELINES

BATCH = 50  # Fuzzing stops at a fault, so a long run goes in parts.
# What the programs are built around, for a pass that would hardly ever fire by chance.
# These need a loss, a softmax, or launches with neighbours. Their own tests make those.
NEED_MORE = "differentiate", "online-softmax", "fuse-into-launches", "merge-launches"
RARE_OPS = {"set-vscale": ["vector.multi_reduction"], "specialize": ["stablehlo.sort"]}


def variants(name: str) -> list[str]:
    """A pass with its defaults, and with each other choice of each option that has choices."""
    if "tile-bytes" in PASSES[name].options:  # Generated programs fit in a tile of the usual size.
        return [f"{name}{{tile-bytes={size}}}" for size in (8, 64)]
    options = PASSES[name].options.values()
    others = [(o, c) for o in options for c in o.choices if c != o.write(o.default)]
    sized = [f"{name}{{sizes=2,3}}"] * ("sizes" in PASSES[name].options)
    if name == "tile-to-tile-op":  # Without sizes, it has nothing to do.
        return sized
    # These two are documented to change results: one loses digits, and the other is not stable.
    lossy = ("decompose-log1p-expm1", "algorithm")
    return [name, *sized, *(f"{name}{{{o.name}={c}}}" for o, c in others if o.name not in lossy)]


def fuzz(subject: str, programs: int, seed: int, compiled: bool = False) -> bool:
    start, ops = time.process_time(), RARE_OPS.get(subject, [])
    report = wb.fuzz(subject, programs, seed=seed, compiled=compiled, ops=ops)
    fired = sum(count > 0 for count in report.fired.values())
    print(
        f"{subject + ', compiled' * compiled:66} {report.programs:4} programs "
        f"{report.fired.total():6} rewrites {fired:3} of {len(report.fired):3} patterns "
        f"{time.process_time() - start:5.0f} s  {'ok' if report.ok else 'FAILED'}",
        flush=True,
    )
    if not report.ok:
        print(report, flush=True)
    return report.ok


def check_example(name: str, pipeline: str) -> bool:
    report = wb.check(wb.lower(wb.examples.load(name), pipeline))
    outcome = "ok" if report.ok else repr(report.culprit)
    print(f"example {name}, {pipeline}: {report.trials} sets of inputs, {outcome}", flush=True)
    return report.ok


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="passes, pipelines or `examples`; by default all")
    parser.add_argument("--programs", type=int, default=40)
    parser.add_argument("--pipeline-programs", type=int, default=250)
    parser.add_argument("--compiled", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    outcomes = []
    passes = [name for name in PASSES if name not in NEED_MORE]
    for name in arguments.names or [*passes, *PIPELINES, "examples"]:
        if name == "examples":
            pipelines = [each for each in PIPELINES if each != "plain"]
            outcomes += [check_example(e, p) for e in wb.examples.names() for p in pipelines]
        elif name in PIPELINES:
            total = arguments.pipeline_programs
            for done in range(0, total, BATCH):
                outcomes.append(fuzz(name, min(BATCH, total - done), arguments.seed + done))
            if arguments.compiled:
                outcomes.append(fuzz(name, arguments.compiled, arguments.seed + 1, compiled=True))
        else:
            outcomes += [fuzz(each, arguments.programs, arguments.seed) for each in variants(name)]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
