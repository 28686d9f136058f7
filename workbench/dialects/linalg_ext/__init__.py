"""`iree_linalg_ext`: the ops that a plain loop nest cannot express, and ops that hold tiles.

Sort, scan, scatter, FFT, reverse and top-k each have the tiling interface of `dialects/tiling.py`.
`parallel.py` has the ops whose iterations are independent, and so may run on threads.
"""

from workbench.dialects.linalg_ext.base import Yield
from workbench.dialects.linalg_ext.fft import Fft
from workbench.dialects.linalg_ext.parallel import (
    InParallel,
    ParallelInsertSlice,
    PerformConcurrently,
    Tile,
    TileYield,
)
from workbench.dialects.linalg_ext.reverse import Reverse
from workbench.dialects.linalg_ext.scan import Scan
from workbench.dialects.linalg_ext.scatter import Scatter
from workbench.dialects.linalg_ext.sort import Sort
from workbench.dialects.linalg_ext.topk import TopK
