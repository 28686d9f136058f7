"""`wb.from_torch`: from a PyTorch model to StableHLO.

`torch.export` records the model as a graph of core ATen ops (`capture.py`). `graphs.py` goes
through that graph, and looks each op up in a table of small conversions (`table.py`). Most other
modules each add one family to the table, written with the `Tensor` of `tensors.py`.

Importing this package imports PyTorch, so nothing does that until a model is at hand.
"""

from workbench.frontend.pytorch import (
    elementwise,
    indexing,
    layers,
    products,
    reductions,
    shapes,
    windows,
)
