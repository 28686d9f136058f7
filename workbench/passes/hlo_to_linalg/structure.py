"""`map`, `bitcast_convert`, barriers and assertions."""

from workbench import build
from workbench.dialects.check import ExpectEqual
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.dialects.stablehlo.structure import Map, OptimizationBarrier
from workbench.passes.shared.scalars import inline_on_scalars
from workbench.rewrite import Rewriter, pattern


@pattern(Map)
def map_to_generic(op: Map, rewriter: Rewriter) -> None:
    """A map is one parallel loop for each axis, around its region."""
    result = build.map_elements(op.inputs, op.type, lambda *xs: inline_on_scalars(op.body, xs)[0])
    rewriter.replace_casting(op, result)


@pattern(OptimizationBarrier)
def drop_barrier(op: OptimizationBarrier, rewriter: Rewriter) -> None:
    """A barrier holds back the patterns on StableHLO, and those have had their turn."""
    rewriter.replace(op, op.operands)


@pattern(CustomCall)
def assertion_to_check(op: CustomCall, rewriter: Rewriter) -> None:
    """JAX's `shape_assertion` is a check that its condition is true."""
    if op.allowance is not None:
        return rewriter.skip("it is a test's own comparison, which the backend runs as it is")
    if not op.is_assertion:
        return rewriter.decline(
            f"it calls @{op.call_target_name}, which is not part of the program"
        )
    ExpectEqual.make([op.inputs[0], rewriter.constant(True, op.inputs[0].type)])
    rewriter.erase(op)


PATTERNS = [map_to_generic, drop_barrier, assertion_to_check]
