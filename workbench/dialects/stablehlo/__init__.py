"""`stablehlo`: whole-tensor ops, as JAX exports them. Its specification decides what each means."""

from workbench.dialects.stablehlo import (
    control_flow,
    elementwise,
    fft,
    gather,
    ordering,
    reductions,
    scatter,
    shapes,
    slicing,
)
