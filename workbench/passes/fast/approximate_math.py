"""`approximate-math`: `exp`, `sin` and their kin as plain arithmetic, which works on vectors.

The C library takes one number at a time. The formulas are in `shared/elementary.py`, and
`benchmarks/accuracy.py` holds each to 3 ULP of the exact value.
"""

from workbench import build
from workbench.analysis.target import has_fused_multiply_add
from workbench.analysis.work import times_run
from workbench.dialects.func import Function
from workbench.dialects.linalg import Generic
from workbench.dialects.stablehlo.control_flow import While
from workbench.ir import F32, F64, Operation, ScalarType, TensorType
from workbench.passes.shared.elementary import Formulas, FormulasWithRoom
from workbench.passes.shared.scalars import ACCURATE, in_f32
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern
from workbench.rewrite.patterns import Pattern

MIN_FUSED_PRODUCTS = 10_000  # Fewer take about a microsecond either way.
_AROUND_TENSORS = Function, While  # In a combiner, only StableHLO ops are lowered.


@pattern("math.exp", "math.expm1", "math.log", "math.log1p", "math.tanh", "math.erf", "math.erfc")
def expand_function(op: Operation, rewriter: Rewriter, *, fma: bool = True) -> None:
    """Take the exponent out of a number, and use a short polynomial on what is left.

        math.exp %x
    becomes
        n = round(x / ln 2),  r = x - n ln 2,  2ⁿ (1 + r + r²/2 + ... + r⁷/5040)
    """
    if not isinstance(op.type, ScalarType):
        return rewriter.decline(f"the formulas are for scalars, not for {op.type}")
    if ACCURATE in op.attributes:
        return rewriter.decline("the program asks for the highest accuracy")
    if op.type == F64 and op.name.startswith("math.erf"):
        return rewriter.decline("its polynomials have only the digits of an f32")
    formula = getattr(Formulas(fma, F64 if op.type == F64 else F32), op.name.partition(".")[2])
    rewriter.replace(op, in_f32(op.operands[0], formula))


@pattern("math.sin", "math.cos", "math.atan2", "math.powf")
def expand_function_in_f64(op: Operation, rewriter: Rewriter, *, fma: bool = True) -> None:
    """Work in f64, where there are bits to spare, and round once at the end.

        math.powf %x, %y : f32
    becomes
        exp(y log x), with both written out
    """
    if not isinstance(op.type, ScalarType) or op.type == F64:
        return rewriter.decline(f"the formulas are for scalars up to f32, not for {op.type}")
    formula = getattr(FormulasWithRoom(fma), op.name.partition(".")[2])
    rewriter.replace(op, formula(*(x.to(F64) for x in op.operands)).to(op.type))


@pattern(Generic)
def accumulate_by_fma(op: Generic, rewriter: Rewriter) -> None:
    """Add a product to a running total in one instruction, with one rounding.

        arith.addf %total, (arith.mulf %x, %y)
    becomes
        math.fma %x, %y, %total
    """
    accumulations, domain = op.accumulations() or (), op.static_domain()
    if not op.on_tensors or any(domain[loop] != 1 for loop in op.reduction_loops):
        return rewriter.skip("it is not one step of a sum, and `vectorize` must see the add")
    totals = op.body.arguments[len(op.inputs) :]
    for (kind, term), total in zip(accumulations, totals, strict=False):
        product, (addition,) = term.op, total.users
        is_product = product is not None and product.name == "arith.mulf" and len(term.uses) == 1
        if kind.name == "add" and product and is_product and term.type.element.bits >= 32:
            if 0 <= (count := op.type.size * times_run(op)) < MIN_FUSED_PRODUCTS:
                return rewriter.decline(f"{count:,} products are too few to round differently for")
            rewriter.move_before(addition)
            return rewriter.replace(addition, build.apply("fma", *product.operands, total))
    rewriter.skip("it adds no product of f32 or f64 to a total")


@define_pass("approximate-math")
def approximate_math(*, fma: bool = True) -> list[Phase]:
    """Write out `exp`, `sin` and their kin as arithmetic, and sums of products as `math.fma`.

    No `math.fma` is made with `fma=false`, or for a processor that lacks the instruction.
    """
    fma = fma and has_fused_multiply_add()
    functions = (rule.using(fma=fma) for rule in (expand_function, expand_function_in_f64))
    return [once(*functions, *([accumulate_by_fma] if fma else []))]


@pattern("chlo.erf", "chlo.erfc")
def erf_to_math(op: Operation, rewriter: Rewriter) -> None:
    """Use the op of `math`, for which `approximate-math` has a short formula in f32."""
    if op.type.element != F32 or not isinstance(op.parent_op, _AROUND_TENSORS):
        return rewriter.skip("it does not work on whole tensors of f32")
    rewriter.replace(op, rewriter.value(op.name.replace("chlo", "math"), *op.operands))


@define_pass("chlo-to-math")
def chlo_to_math() -> list[Pattern]:
    """Keep `erf` and `erfc` as single ops. `hlo-preprocess` would write them out in f64."""
    return [erf_to_math]


@pattern("arith.addf")
def fuse_multiply_add(op: Operation, rewriter: Rewriter) -> None:
    """Add a product in one instruction, with one rounding: `z + x * y` is `math.fma x, y, z`."""
    for term, other in op.operands[::-1], op.operands:
        if term.op and term.op.name == "arith.mulf" and len(term.uses) == 1:
            if isinstance(op.type, TensorType):
                return rewriter.decline("it works on tensors")
            return rewriter.replace(op, build.apply("fma", *term.op.operands, other))
    rewriter.skip("neither operand is a product that only this sum uses")


@define_pass("math-uplift-to-fma")
def math_uplift_to_fma() -> list[Pattern]:
    """Make each sum of a product a `math.fma`. Run it after vectorizing, which must see the add."""
    return [fuse_multiply_add]
