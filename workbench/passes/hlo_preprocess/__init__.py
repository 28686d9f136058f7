"""`hlo-preprocess`: from the many ways to write a computation in StableHLO to a few.

Each later pass then has fewer cases to handle. After IREE's HLO-to-HLO preprocessing.
"""

from workbench.passes.hlo_preprocess import convolutions, dots, scatters, simplifications, top_k
from workbench.passes.hlo_preprocess.broadcasts import compute_before_broadcast
from workbench.passes.hlo_preprocess.decompositions import decompose_expm1, decompose_log1p
from workbench.passes.hlo_preprocess.gathers import gather_to_index_select
from workbench.passes.hlo_preprocess.windows import extract_window_padding
from workbench.rewrite import EXTRAS, Phase, borrowed, define_pass, repeatedly


@define_pass("hlo-preprocess")
def hlo_preprocess(
    *,
    extract_pad_from_conv: bool = True,
    order_conv_features: bool = True,
    _1x1_conv_to_dot: bool = True,
    decompose_log1p_expm1: bool = False,
) -> list[Phase]:
    """Rewrite StableHLO into fewer and more regular ops.

    Convolutions get one layout and no padding, dots become matrix products, scatters get one table
    of indices, elementwise work moves in front of broadcasts, and CHLO, batch norms and complex
    arithmetic are written out.
    """
    patterns = [
        dots.absorb_widening,
        compute_before_broadcast,
        decompose_log1p.using(enabled=decompose_log1p_expm1),
        decompose_expm1.using(enabled=decompose_log1p_expm1),
        extract_window_padding,
        gather_to_index_select,
        *EXTRAS["hlo-preprocess"],
        *dots.PATTERNS,
        *scatters.PATTERNS,
        *top_k.PATTERNS,
        *simplifications.PATTERNS,
    ]
    if extract_pad_from_conv:
        patterns.append(convolutions.extract_convolution_padding)
    if order_conv_features:
        patterns += [
            convolutions.reorder_convolution_input,
            convolutions.reorder_convolution_kernel,
            convolutions.reorder_convolution_output,
        ]
    if _1x1_conv_to_dot:
        patterns.append(convolutions.pointwise_convolution_to_dot)
    patterns.append(convolutions.reshape_depthwise_filter)
    # One op's last transpose often undoes the next op's first.
    patterns += borrowed("canonicalize", "drop_idle_op", "merge_reshapes", "merge_transposes")
    return [repeatedly(*EXTRAS["hlo-preprocess, first"]), repeatedly(*patterns)]
