"""`lower-to-loops`: leave only what the backend emits: loops, memrefs, scalars and 1-D vectors."""

from typing import Literal

from workbench.passes.lower_to_loops import row_ops
from workbench.passes.lower_to_loops.loops import (
    affine_to_arith,
    copy_to_loops,
    erase_executables,
    inline_dispatch,
    op_to_loops,
    sort_by_bubbling,
)
from workbench.passes.lower_to_loops.rows import vectors_to_rows
from workbench.rewrite import Phase, define_pass, once, repeatedly


@define_pass("lower-to-loops")
def lower_to_loops(*, algorithm: Literal["merge", "bubble"] = "merge") -> list[Phase]:
    """Write out the remaining loop nests, and cut each vector into rows that fit registers.

    `algorithm` is how to sort: `merge` is stable and takes n log n steps, `bubble` takes n².
    """
    return [
        *([once(sort_by_bubbling)] if algorithm == "bubble" else []),
        repeatedly(inline_dispatch),
        once(erase_executables),
        repeatedly(op_to_loops, copy_to_loops, affine_to_arith),
        once(vectors_to_rows),
    ]
