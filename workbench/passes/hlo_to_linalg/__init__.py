"""`hlo-to-linalg`: from ops on whole tensors to loop nests with scalar bodies.

`arith` has no unsigned types, so an unsigned tensor is cast to a signless one on its way into a
loop nest, and back on its way out. Between two nests, the casts fold away.
"""

from workbench.passes import unfuse
from workbench.passes.hlo_to_linalg import (
    cholesky,
    contractions,
    control_flow,
    dynamic_slicing,
    elementwise,
    gather,
    index_select,
    random,
    reductions,
    select_and_scatter,
    shapes,
    slicing,
    structure,
    triangular_solve,
    tuples,
)
from workbench.passes.hlo_to_linalg.constraints import assert_constraints
from workbench.rewrite import Phase, define_pass, once, repeatedly


@define_pass("hlo-to-linalg")
def hlo_to_linalg() -> list[Phase]:
    """Turn StableHLO ops, and the entries of executables, into `linalg` loop nests on tensors."""
    modules = (
        tuples,
        reductions,
        elementwise,
        shapes,
        slicing,
        dynamic_slicing,
        gather,
        select_and_scatter,
        triangular_solve,
        cholesky,
        random,
        structure,
        control_flow,
        contractions,
        index_select,
        unfuse,
    )
    patterns = [pattern for module in modules for pattern in module.PATTERNS]
    # Constants go last: until then, a pattern can still see that an operand is one number.
    return [once(assert_constraints), repeatedly(*patterns), repeatedly(elementwise.lower_constant)]
