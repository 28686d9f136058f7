"""`iree_linalg_ext`: the ops that a plain loop nest cannot express, and ops that hold tiles.

Sort, scan, scatter, FFT, reverse and top-k each have the tiling interface of `dialects/tiling.py`.
`parallel.py` has the ops whose iterations are independent, and so may run on threads.
"""

from workbench.dialects.linalg_ext import fft, parallel, reverse, scan, scatter, sort, topk
