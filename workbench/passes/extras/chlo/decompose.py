"""The patterns. A formula goes into one `stablehlo.map`, and so becomes one loop nest."""

from collections.abc import Callable

from workbench import build
from workbench.build import from_parts, parts
from workbench.dialects import stablehlo
from workbench.dialects.chlo import ChloElementwise, Constant, ConstantLike
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.ir import F64, SCALARS, Operation, Value
from workbench.passes.extras.chlo.exact import EXACT
from workbench.passes.extras.chlo.special import SPECIAL
from workbench.passes.extras.chlo.trigonometry import COMPLEX, REAL
from workbench.rewrite import Rewriter, pattern


def _names(table: dict[str, Callable[..., Value]]) -> list[str]:
    return [f"chlo.{name}" for name in table]


def _short_name(op: Operation) -> str:
    return op.name.removeprefix("chlo.")


def _replace_by_map(op: Operation, rewriter: Rewriter, formula: Callable[..., Value]) -> None:
    def rounded(*scalars: Value) -> Value:
        return formula(*scalars).to(op.type.element)

    if op.type.rank == 0:
        return rewriter.replace(op, rounded(*op.operands))
    body = build.region_of((x.type.with_shape(()) for x in op.operands), rounded, stablehlo.Return)
    axes = range(op.type.rank)
    rewriter.replace(
        op, stablehlo.Map.of(op.operands, dimensions=axes, regions=[body], type=op.type)
    )


@pattern(CustomCall)
def library_call_to_chlo(op: CustomCall, rewriter: Rewriter) -> None:
    """JAX calls its own library for some functions that CHLO has an op for.

        stablehlo.custom_call @cpu_lgamma_ffi(%x)
    becomes
        chlo.lgamma %x
    """
    if op.top_k is not None:
        top = rewriter.create("chlo.top_k", op.inputs, op.result_types, {"k": op.top_k})
        return rewriter.replace(op, top.results)
    if not op.chlo_function:
        return rewriter.skip(f"it calls @{op.call_target_name}, which CHLO has no op for")
    rewriter.replace(op, rewriter.value(op.chlo_function, op.inputs[0]))


@pattern(*_names(SPECIAL))
def expand_special_function(op: ChloElementwise, rewriter: Rewriter) -> None:
    """A special function is a few polynomials, and selects that choose between them.

    It is computed in f64 and rounded once.

        chlo.erf %x
    becomes
        stablehlo.map(%x) { |x| < 1 ? x * p(x * x) : 1 - exp(-x * x) * q(3 / (x + 3)) / x }
    """
    formula, full = SPECIAL[_short_name(op)], op.type.element == F64
    _replace_by_map(op, rewriter, lambda *terms: formula(*(x.to(F64) for x in terms), full))


@pattern(*_names(REAL))
def expand_trigonometric_function(op: ChloElementwise, rewriter: Rewriter) -> None:
    """An inverse or hyperbolic function is a formula in `atan2`, `log` and `exp`.

    It is computed in f64 and rounded once.

        chlo.asin %x
    becomes
        stablehlo.map(%x) { atan2(x, sqrt((1 - x) * (1 + x))) }
    """

    def formula(x: Value) -> Value:
        if x.type.element.kind == "complex":
            return from_parts(*COMPLEX[_short_name(op)](*parts(x.to(SCALARS["complex<f64>"]))))
        return REAL[_short_name(op)](x.to(F64))

    _replace_by_map(op, rewriter, formula)


@pattern(*_names(EXACT))
def expand_exact_function(op: ChloElementwise, rewriter: Rewriter) -> None:
    """A function that does not round is a few comparisons and bit operations.

        chlo.is_inf %x
    becomes
        stablehlo.map(%x) { |x| == inf }
    """
    element = op.operands[0].type.element
    if op.name == "chlo.next_after" and element.bits < 8:
        return rewriter.decline(f"{element} is narrower than a byte, whose bits it would count")
    _replace_by_map(op, rewriter, EXACT[_short_name(op)])


@pattern("chlo.tan", "chlo.square", Constant)
def use_stablehlo_op(op: Operation, rewriter: Rewriter) -> None:
    """Use the StableHLO op that does the same: `tan`, `constant`, or `multiply` for a square."""
    name, operands = _short_name(op), op.operands
    if name == "square":
        name, operands = "multiply", operands * 2
    same = rewriter.create(f"stablehlo.{name}", operands, [op.type], op.attributes)
    rewriter.replace(op, same.results)


@pattern(ConstantLike)
def constant_like_to_broadcast(op: ConstantLike, rewriter: Rewriter) -> None:
    """Become a constant; or, with `?` sizes, a broadcast to the shape that the operand has."""
    if op.type.is_static:
        return rewriter.replace(op, build.constant(op.number, op.type))
    sizes = [stablehlo.GetDimensionSize.of(op.operand, dimension=a) for a in range(op.type.rank)]
    shape = stablehlo.Concatenate.of([build.reshape(size, [1]) for size in sizes], dimension=0)
    number = build.constant(op.number, op.type.with_shape(()))
    spread = stablehlo.DynamicBroadcastInDim.of(
        number, shape, broadcast_dimensions=(), type=op.type
    )
    rewriter.replace(op, spread)


PATTERNS = [
    library_call_to_chlo,
    expand_special_function,
    expand_trigonometric_function,
    expand_exact_function,
    use_stablehlo_op,
    constant_like_to_broadcast,
]
