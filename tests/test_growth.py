"""Below the limits, work grows linearly. `benchmarks/growth.py` has more kinds, at larger sizes."""

import sys

import numpy as np
import pytest

import workbench as wb
from tests.growing import PROGRAMS, STEPS
from tests.stages import ops


def steps_taken(work):
    """Calls of functions, which unlike seconds are the same in every run."""
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "step"),
    [
        *(("ops", step) for step in ("read", "interpret", "default")),
        *(("sizes", "emit"), ("functions", "emit"), ("branches", "emit"), ("versions", "emit")),
        *(("updates", "default"), ("functions", "default")),
    ],
)
def test_four_times_the_program_is_four_times_the_work(name, step):
    _, small, large = (steps_taken(STEPS[step](PROGRAMS[name](count))) for count in (2, 50, 200))
    assert large < 4.4 * small


def test_a_long_chain_is_fused_by_rows_in_several_loops():
    module = wb.parse(PROGRAMS["reductions"](30))
    x = start = np.eye(4, dtype=np.float32)
    fused = wb.lower(module, "hlo-to-linalg, fuse, tile-and-fuse{tile-bytes=32}").final
    assert 2 <= len(ops(fused, "scf.for")) <= 4
    for _ in range(30):
        x = x - x.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(wb.interpret(fused, start, 0, 0, 0), x, rtol=1e-4)
