"""Elementwise ops and constants."""

from workbench import build
from workbench.dialects.arith import Arithmetic, Cast, Comparison, Select
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.stablehlo.elementwise import Constant, HloElementwise
from workbench.ir import TensorType, Value, splat_element
from workbench.passes.shared.scalars import formula_for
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
    full = [x for x in dict.fromkeys(op.operands) if x.type.rank == op.type.rank]
    shape = [max(sizes) for sizes in zip(op.type.shape, *(x.type.shape for x in full), strict=True)]
    # An operand that is one number all over is read once, in front of the loops.
    varying = [x for x in full if splat_element(x) is None or not x.type.is_static]
    fixed = {x: build.element_of(x) for x in op.operands if x not in varying}

    def on_scalars(*elements: Value) -> Value:
        scalars = fixed | dict(zip(varying, elements, strict=True))
        return formula(*(scalars[operand] for operand in op.operands))

    rewriter.replace_casting(op, build.map_elements(varying, op.type.with_shape(shape), on_scalars))


@pattern(Arithmetic, Cast, Comparison, Select)
def arith_on_tensors_to_generic(op: Elementwise, rewriter: Rewriter) -> None:
    """An `arith` or `math` op on tensors is a loop nest around the same op on scalars.

        math.exp %x : tensor<4x8xf32>
    becomes
        linalg.generic ins(%x) outs(%empty) { math.exp }
    """
    if not isinstance(op.type, TensorType):
        return rewriter.skip(f"it works on {op.type}, and not on tensors")
    tensors = [x for x in op.operands if isinstance(x.type, TensorType)]

    def on_scalars(*elements: Value) -> Value:
        scalars = dict(zip(tensors, elements, strict=True))
        operands = [scalars.get(x, x) for x in op.operands]  # A select's condition may be a scalar.
        return op.remake(inputs=operands, result_types=[op.type.element.signless]).result

    rewriter.replace_casting(op, build.map_elements(tensors, op.type, on_scalars))


@pattern(Constant)
def lower_constant(op: Constant, rewriter: Rewriter) -> None:
    """A constant that repeats one number becomes a fill; any other, an `arith.constant`."""
    if splat_element(op.result) is not None:
        value = build.filled(build.element_of(op.result), op.type.shape)
    else:
        value = rewriter.constant(op.value, op.type.with_element(op.type.element.signless))
    rewriter.replace_casting(op, value)


PATTERNS = [elementwise_to_generic, arith_on_tensors_to_generic]
