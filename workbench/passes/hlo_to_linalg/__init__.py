"""`hlo-to-linalg`: from ops on whole tensors to loop nests with scalar bodies.

`arith` has no unsigned types, so an unsigned tensor is cast to a signless one on its way into a
loop nest, and back on its way out. Between two nests, the casts fold away.
"""

from workbench.passes.hlo_to_linalg import (
    contractions,
    control_flow,
    dynamic_slicing,
    elementwise,
    gather,
    index_select,
    reductions,
    shapes,
    slicing,
    structure,
)
from workbench.passes.shared.constraints import assert_constraints
from workbench.rewrite import EXTRAS, Phase, define_pass, once, repeatedly


@define_pass("hlo-to-linalg")
def hlo_to_linalg() -> list[Phase]:
    """Turn StableHLO ops, and the entries of executables, into `linalg` loop nests on tensors."""
    modules = [reductions, elementwise, shapes, slicing, dynamic_slicing, gather, index_select]
    modules += [contractions, control_flow, structure]
    patterns = [*EXTRAS["hlo-to-linalg"], *(rule for each in modules for rule in each.PATTERNS)]
    # Constants go last: until then, a pattern can still see that an operand is one number.
    return [
        once(assert_constraints.using(marks_broadcasts=True)),
        repeatedly(*patterns),
        repeatedly(elementwise.lower_constant),
    ]
