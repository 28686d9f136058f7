"""`stablehlo`: whole-tensor ops, as JAX exports them. Its specification decides what each means."""

from workbench.dialects.stablehlo import (
    batch_norm,
    control_flow,
    convolution,
    dots,
    elementwise,
    fft,
    gather,
    index_select,
    ordering,
    reductions,
    scatter,
    shapes,
    slicing,
)
