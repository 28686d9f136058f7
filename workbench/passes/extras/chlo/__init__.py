"""`chlo-to-stablehlo`: CHLO's functions, spelled out in StableHLO ops."""

from workbench.passes.extras.chlo.decompose import PATTERNS
from workbench.rewrite import Phase, define_pass, repeatedly


@define_pass("chlo-to-stablehlo")
def chlo_to_stablehlo() -> list[Phase]:
    """Replace each CHLO function, such as `erf`, by a formula made of StableHLO ops."""
    return [repeatedly(*PATTERNS)]
