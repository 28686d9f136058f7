"""A change in the private parts of numba costs the disk cache, and nothing else."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np, workbench as wb
from numba.core import compiler
if {broken!r}:
    delattr(compiler.CompileResult, {broken!r})
x = np.ones((2, 3), np.float32)
print(wb.compile(wb.trace(lambda x: (x + x).sum(), x))(x))
"""


@pytest.mark.slow
def test_kernels_still_run_after_one_warning(tmp_path):
    for broken in "_reduce", "", "_rebuild":  # The second run fills the cache for the third.
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM.format(broken=broken)],
            env=os.environ | {"WORKBENCH_CACHE": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.stdout == "12.0\n", done.stderr
        assert done.stderr.count("cannot be kept on disk") == bool(broken)
