"""`hlo-to-linalg-ext`: the StableHLO ops that no single `linalg.generic` can express."""

from workbench.passes.hlo_to_linalg_ext.fft import fft_to_stages
from workbench.passes.hlo_to_linalg_ext.ordering import lower_reverse, lower_sort, lower_top_k
from workbench.passes.hlo_to_linalg_ext.scan import cumulative_window_to_scan
from workbench.passes.hlo_to_linalg_ext.scatter import lower_scatter
from workbench.passes.shared.constraints import assert_constraints
from workbench.passes.shared.running_totals import widen_running_total
from workbench.rewrite import Phase, borrowed, define_pass, once, repeatedly


@define_pass("hlo-to-linalg-ext")
def hlo_to_linalg_ext() -> list[Phase]:
    """Turn sorts, running totals, scatters, FFTs, reversals and top-k into `iree_linalg_ext`."""
    return [
        once(assert_constraints),
        repeatedly(
            *borrowed("hlo-preprocess", "top_k_call_to_sort", "put_scatter_windows_last"),
            lower_sort,
            lower_top_k,
            lower_reverse,
            lower_scatter,
            fft_to_stages,
            widen_running_total,
            cumulative_window_to_scan,
        ),
    ]
