"""How time and memory grow with the size of a program, for programs that grow in different ways.

    python -m benchmarks.growth [--units 100] [--factor 8] [--steps read,default] [NAME ...]

Each program is made at two sizes. A figure is the processor time for each unit at the larger size,
over that at the smaller, so 1.0 is linear. The exit status is 1 if one is above 2.
"""

import argparse
import gc
import sys
import time

import psutil

from tests.growing import PROGRAMS, STEPS

WORST = 2.0
TOO_SHORT = 0.05  # Seconds. The ratio of shorter times is noise.


def measure(step, text):
    """Seconds, and the bytes that the outcome holds."""
    work = STEPS[step](text)
    gc.collect()
    before, start = psutil.Process().memory_info().rss, time.process_time()
    outcome = work()  # noqa: F841
    return time.process_time() - start, psutil.Process().memory_info().rss - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"out of {', '.join(PROGRAMS)}")
    parser.add_argument("--units", type=int, default=100)
    parser.add_argument("--factor", type=int, default=8)
    parser.add_argument("--steps", default=",".join(STEPS))
    arguments = parser.parse_args()
    units, factor, is_linear = arguments.units, arguments.factor, True
    for name in arguments.names or PROGRAMS:
        texts, cells = [PROGRAMS[name](count) for count in (2, units, factor * units)], []
        for step in arguments.steps.split(","):
            _, (small, _), (large, held) = (measure(step, text) for text in texts)
            ratio = large / max(small, 1e-6) / factor
            is_linear &= ratio <= WORST or large < TOO_SHORT
            cells.append(f"{step} {ratio:3.1f} ({large:.1f} s, {max(held, 0) >> 20} MiB)")
        print(f"{name:12}{'  '.join(cells)}", flush=True)
    sys.exit(not is_linear)


if __name__ == "__main__":
    main()
