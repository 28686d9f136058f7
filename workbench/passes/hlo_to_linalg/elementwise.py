"""Elementwise ops and constants."""

from __future__ import annotations

from workbench.dialects import indexing, linalg
from workbench.dialects.builtin import signless
from workbench.dialects.constant import splat_element
from workbench.dialects.stablehlo.elementwise import Constant, HloElementwise
from workbench.ir import AffineMap, Value
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import element_of, filled, replace_casting
from workbench.passes.hlo_to_linalg.scalars import formula_for
from workbench.rewrite import Rewriter, pattern


@pattern(HloElementwise)
def elementwise_to_generic(op: HloElementwise, rewriter: Rewriter) -> None:
    """An elementwise op is one parallel loop for each axis, around the op on scalars.

        stablehlo.add %x, %y : tensor<4x8xf32>
    becomes
        linalg.generic ins(%x, %y) outs(%empty) { arith.addf }
    """
    formula = formula_for(op)
    if formula is None:
        return rewriter.decline(f"there is no scalar form for {op.operands[-1].type.element}")
    rank = op.type.rank
    full = [operand for operand in op.operands if operand.type.rank == rank]
    shape = [max(sizes) for sizes in zip(op.type.shape, *(x.type.shape for x in full), strict=True)]
    varying = [x for x in dict.fromkeys(full) if splat_element(x) is None or not x.type.is_static]
    inputs = [
        signless(rewriter, indexing.cast(rewriter, x, x.type.with_shape(shape))) for x in varying
    ]
    fixed = {x: element_of(rewriter, x) for x in op.operands if x not in varying}
    sizes = indexing.sizes_of(rewriter, inputs[0]) if inputs else shape
    output = indexing.empty_tensor(rewriter, sizes, op.type.element.signless)

    def body(*elements: Value) -> list[Value]:
        scalars = fixed | dict(zip(varying, elements, strict=False))
        return [formula(Scalars(rewriter), *(scalars[operand] for operand in op.operands))]

    maps = [AffineMap.identity(rank)] * (len(inputs) + 1)
    replace_casting(rewriter, op, linalg.generic(rewriter, inputs, [output], maps, body))


@pattern(Constant)
def lower_constant(op: Constant, rewriter: Rewriter) -> None:
    """A constant that repeats one number becomes a fill; any other, an `arith.constant`."""
    if splat_element(op.result) is not None:
        value = filled(rewriter, element_of(rewriter, op.result), op.type.shape)
    else:
        value = rewriter.constant(op.value, op.type.with_element(op.type.element.signless))
    replace_casting(rewriter, op, [value])


PATTERNS = [elementwise_to_generic]
