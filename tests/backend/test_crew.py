"""One kernel's iterations, shared between threads in native code."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb

ROUTE = "hlo-to-linalg, tile, tile-to-in-parallel, vectorize"
TWO_CHECKS = """
func.func @main(%x: memref<8xindex>, %small: memref<4xf32>) {
  %c8 = arith.constant 8 : index
  iree_linalg_ext.in_parallel %c8 -> () {
  ^bb0(%i: index):
    %at = memref.load %x[%i] : memref<8xindex>
    %first = memref.load %small[%at] : memref<4xf32>
    %ok = arith.cmpf oeq, %first, %first : f32
    cf.assert %ok, "it is NaN"
    iree_linalg_ext.perform_concurrently {}
  }
  return
}"""


@pytest.mark.parametrize("threads", [2, 3, 7, 64])
def test_every_share_runs_once_however_many_threads_call_and_help(threads):
    x = np.arange(37 * 700, dtype=np.int32).reshape(37, 700)
    kernel = wb.compile(wb.lower(wb.trace(lambda x: x.sum(1), x), ROUTE).final, threads=threads)
    assert "kernel_in_parallel" in kernel.source

    def calls(shift):
        return all((kernel(x + shift + n) == (x + shift + n).sum(1)).all() for n in range(150))

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(calls, (0, 1000, 2000)))


def test_a_failure_on_any_thread_is_reported_and_the_next_call_works():
    kernel, small = wb.compile(wb.parse(TWO_CHECKS), threads=4), np.float32([0, np.nan, 0, 0])
    assert "kernel_in_parallel" in kernel.source
    for place in [*range(8)] * 20:
        for index, cause in (1, "it is NaN"), (9, "out of bounds"):
            with pytest.raises(wb.Error, match=cause):
                kernel(np.eye(8, dtype=np.int64)[place] * index, small)
        assert kernel(np.zeros(8, np.int64), small) == ()
