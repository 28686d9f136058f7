"""`wb.trace`: from a function written with NumPy calls to StableHLO.

The function is called once, on `Traced` arrays. They have a shape and a dtype but no numbers. NumPy
hands each call on one to us (`__array_ufunc__`, `__array_function__`), and we write down an op.
`traced.py` has that mechanism, and `layout.py` says which arrays share memory. `translations.py`
holds the table of calls, and most other modules each add one family of them to it.
"""

from workbench.frontend.tracing import (
    algebra,
    operators,
    products,
    reductions,
    shapes,
    statistics,
    subscripts,
    ufuncs,
)
from workbench.frontend.tracing.recorder import trace
