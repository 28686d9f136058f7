"""How well the exercises' checks detect a wrong answer.

    python -m benchmarks.mutated_answers [EXERCISE ...] [--slice N] [--seeds N]

Each model answer is mutated in every way that `mutated_answers_edits` knows, and each mutant gets
the visible check. A mutant that passes must be listed, with the reason why it is right, in
`mutated_answers_survivors`, and must pass the draws of more seeds. Otherwise the exit status is 1.

Each mutant runs in a forked process, since it may hang or use up the memory. Times are of the
processor.
"""

from __future__ import annotations

import argparse
import functools
import multiprocessing
import os
import random
import resource
import signal
import sys
import time
import warnings
from collections import Counter
from multiprocessing.connection import Connection

from benchmarks.mutated_answers_edits import Mutant, mutants
from benchmarks.mutated_answers_survivors import SURVIVORS
from teaching.answers import TASKS, feedback_on

MAX_BYTES = 3 * 2**30
REFUSED, BROKEN, HANGS, CRASHES = "refused", "its cell raises", "never ends", "kills the process"
PASSES, LOSES_MARKS = "passes", "passes, but fails with another seed"


def outcome(name: str, mutant: Mutant, seeds: int, patience: float) -> str:
    """`patience` is the seconds that one check may take."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_try, args=(name, mutant.source, seeds, patience, theirs))
    process.start()
    process.join()
    if ours.poll():
        return str(ours.recv())
    return HANGS if process.exitcode == -signal.SIGPROF else CRASHES


def _try(name: str, source: str, seeds: int, patience: float, pipe: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    warnings.simplefilter("ignore")
    for seed in range(1 + seeds):
        signal.setitimer(signal.ITIMER_PROF, patience)  # When it runs out, the process is ended.
        try:
            if not feedback_on(name, source, seed):
                return pipe.send(LOSES_MARKS if seed else REFUSED)
        except Exception:  # The check itself raises nothing, so the answer's own cell did.
            return pipe.send(BROKEN)
    pipe.send(PASSES)


def faults_of(name: str, outcomes: dict[str, str], labels: set[str]) -> list[str]:
    """Where the outcomes, by label, and the table of survivors disagree."""
    listed = {label for group in SURVIVORS.get(name, {}).values() for label in group}
    faults = [f"listed, but there is no such mutant: {label}" for label in sorted(listed - labels)]
    for label, result in outcomes.items():
        if label in listed and result != PASSES:
            faults.append(f"listed as right, but {result}: {label}")
        elif label not in listed and result in (PASSES, LOSES_MARKS):
            faults.append(f"{result}, and is not listed: {label}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="EXERCISE", help="by default, all")
    parser.add_argument("--slice", type=int, help="only so many mutants of each, chosen by a seed")
    parser.add_argument("--seeds", type=int, default=10, help="more seeds for a survivor (10)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in TASKS]:
        parser.error(f"there is no exercise {unknown[0]}")
    os.environ["WORKBENCH_THREADS"] = "1"  # A forked process would lack its parent's threads.

    total, kinds, seconds, faults = Counter[str](), Counter[str](), {}, 0
    for name in arguments.names or TASKS:
        start = time.process_time()
        every = mutants(TASKS[name].solution, functools.partial(feedback_on, name))
        seconds[name] = time.process_time() - start
        chance = random.Random(name).random
        chosen = sorted(every, key=lambda _: chance())[: arguments.slice]
        patience = 3 + 10 * seconds[name]
        outcomes = {
            each.label: outcome(name, each, arguments.seeds, patience)
            for each in every
            if each in chosen
        }
        counts = Counter(outcomes.values())
        total += counts
        kinds.update(each.kind for each in chosen)
        print(f"{name:26}{len(chosen):4} mutants: {_listed(counts)}", flush=True)
        for fault in faults_of(name, outcomes, {each.label for each in every}):
            print(f"    {fault}", flush=True)
            faults += 1

    slowest = max(seconds, key=seconds.__getitem__)
    print(f"\n{total.total()} mutants: {_listed(total)}\nBy kind: {_listed(kinds)}")
    print(f"The slowest check of a model answer is {slowest}, at {seconds[slowest]:.1f} s.")
    sys.exit(f"{faults} do not agree with the table of survivors." if faults else 0)


def _listed(counts: Counter[str]) -> str:
    return "; ".join(f"{what} {count}" for what, count in counts.most_common())


if __name__ == "__main__":
    main()
