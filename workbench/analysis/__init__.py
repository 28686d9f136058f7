"""Questions about IR that change nothing. This package imports `dialects` and what is below it."""

from workbench.analysis.functions import functions_of, types_in
from workbench.analysis.layout import memory_order, why_body_is_scalar
from workbench.analysis.liveness import last_uses
from workbench.analysis.ranges import range_of
from workbench.analysis.work import work_of
from workbench.dialects.shared.combining import combiner_kind
from workbench.dialects.shared.writes import may_be_written
from workbench.ir import constant_value, known, known_size, origin_of, splat_value
