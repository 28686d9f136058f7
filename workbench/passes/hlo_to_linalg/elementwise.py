"""Elementwise ops and constants."""

from __future__ import annotations

from workbench.dialects import indexing, linalg
from workbench.dialects.arith import Arithmetic, Cast, Comparison, Select
from workbench.dialects.builtin import signless
from workbench.dialects.constant import splat_element
from workbench.dialects.elementwise import Elementwise
from workbench.dialects.stablehlo.elementwise import Constant, HloElementwise
from workbench.ir import AffineMap, TensorType, Value
from workbench.passes.hlo_to_linalg.formulas import Scalars
from workbench.passes.hlo_to_linalg.operands import (
    element_of,
    filled,
    map_elements,
    replace_casting,
)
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


@pattern(Arithmetic, Cast, Comparison, Select)
def arith_on_tensors_to_generic(op: Elementwise, rewriter: Rewriter) -> None:
    """An `arith` or `math` op on tensors is a loop nest around the same op on scalars.

        math.exp %x : tensor<4x8xf32>
    becomes
        linalg.generic ins(%x) outs(%empty) { math.exp }
    """
    if not isinstance(op.type, TensorType):
        return
    tensors = [x for x in op.operands if isinstance(x.type, TensorType)]

    def on_scalars(*elements: Value) -> Value:
        scalars = dict(zip(tensors, elements, strict=True))
        operands = [scalars.get(x, x) for x in op.operands]  # A select's condition may be a scalar.
        return rewriter.create(op.name, operands, [op.type.element.signless], op.attributes).result

    replace_casting(rewriter, op, [map_elements(rewriter, tensors, op.type, on_scalars)])


@pattern(Constant)
def lower_constant(op: Constant, rewriter: Rewriter) -> None:
    """A constant that repeats one number becomes a fill; any other, an `arith.constant`."""
    if splat_element(op.result) is not None:
        value = filled(rewriter, element_of(rewriter, op.result), op.type.shape)
    else:
        value = rewriter.constant(op.value, op.type.with_element(op.type.element.signless))
    replace_casting(rewriter, op, [value])


PATTERNS = [elementwise_to_generic, arith_on_tensors_to_generic]
