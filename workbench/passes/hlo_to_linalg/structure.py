"""`map`, `bitcast_convert`, barriers and assertions."""

from __future__ import annotations

from workbench.dialects import indexing
from workbench.dialects.stablehlo.bits import BitcastConvert
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.dialects.stablehlo.structure import Map, OptimizationBarrier
from workbench.ir import Value
from workbench.passes.hlo_to_linalg import bit_scalars
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import (
    element_of,
    generate,
    inline_on_scalars,
    map_elements,
    replace_casting,
)
from workbench.rewrite import Rewriter, pattern


@pattern(Map)
def map_to_generic(op: Map, rewriter: Rewriter) -> None:
    """A map is one parallel loop for each axis, around its region."""
    result = map_elements(
        rewriter, op.inputs, op.type, lambda *xs: inline_on_scalars(rewriter, op.body, xs)[0]
    )
    replace_casting(rewriter, op, [result])


@pattern(BitcastConvert)
def bitcast_to_generic(op: BitcastConvert, rewriter: Rewriter) -> None:
    """Between types of one width it is `arith.bitcast`; otherwise shifts cut or join the bits."""
    b, s = rewriter, Scalars(rewriter)
    source, target = op.operand.type.element, op.type.element
    if 6 in (source.bits, target.bits):
        return b.decline(f"there is no integer of 6 bits to take {source} to {target} through")
    sizes = indexing.sizes_of(b, op.operand)

    def cut(position: list[Value]) -> Value:
        wide = element_of(b, op.operand, position[:-1])
        return bit_scalars.piece_of(s, wide, position[-1], target)

    def join(position: list[Value]) -> Value:
        numbers = range(target.bits // source.bits)
        pieces = [element_of(b, op.operand, [*position, k]) for k in numbers]
        return bit_scalars.from_pieces(s, pieces, target)

    if source.bits > target.bits:
        result = generate(b, [*sizes, source.bits // target.bits], target, cut)
    elif source.bits < target.bits:
        result = generate(b, sizes[:-1], target, join)
    else:
        result = map_elements(
            b, op.operands, op.type, lambda x: bit_scalars.same_bits(s, x, target)
        )
    replace_casting(b, op, [result])


@pattern(OptimizationBarrier)
def drop_barrier(op: OptimizationBarrier, rewriter: Rewriter) -> None:
    """A barrier holds back the patterns on StableHLO, and those have had their turn."""
    rewriter.replace(op, op.operands)


@pattern(CustomCall)
def assertion_to_check(op: CustomCall, rewriter: Rewriter) -> None:
    """JAX's `shape_assertion` is a check that its condition is true."""
    if op.is_assertion:
        true = rewriter.constant(True, op.inputs[0].type)
        rewriter.create("check.expect_eq", [op.inputs[0], true])
        rewriter.erase(op)
    elif op.allowance is None:
        rewriter.decline(f"it calls @{op.call_target_name}, which is not part of the program")


PATTERNS = [map_to_generic, bitcast_to_generic, drop_barrier, assertion_to_check]
