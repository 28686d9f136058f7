"""The patterns. A formula goes into one `stablehlo.map`, and so becomes one loop nest."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from workbench.dialects.chlo import ChloElementwise, Constant, ConstantLike
from workbench.dialects.stablehlo.control_flow import CustomCall
from workbench.ir import F64, I32, SCALARS, Operation, TensorType, Value
from workbench.passes.chlo.exact import EXACT
from workbench.passes.chlo.special import SPECIAL
from workbench.passes.chlo.terms import Term, from_parts
from workbench.passes.chlo.trigonometry import COMPLEX, REAL
from workbench.rewrite import Rewriter, pattern


def _names(table: dict[str, Callable[..., Term]]) -> list[str]:
    return [f"chlo.{name}" for name in table]


def _short_name(op: Operation) -> str:
    return op.name.removeprefix("chlo.")


def _replace_by_map(op: Operation, rewriter: Rewriter, formula: Callable[..., Term]) -> None:
    def apply(scalars: Sequence[Value]) -> Value:
        return formula(*(Term(rewriter, x) for x in scalars)).to(op.type.element).value

    if op.type.rank == 0:
        return rewriter.replace(op, apply(op.operands))
    with rewriter.region(x.type.with_shape(()) for x in op.operands) as body:
        rewriter.create("stablehlo.return", [apply(body.block.arguments)])
    attributes = {"dimensions": range(op.type.rank)}
    mapped = rewriter.create("stablehlo.map", op.operands, [op.type], attributes, [body])
    rewriter.replace(op, mapped.results)


@pattern(CustomCall)
def library_call_to_chlo(op: CustomCall, rewriter: Rewriter) -> None:
    """JAX calls its own library for some functions that CHLO has an op for.

        stablehlo.custom_call @cpu_lgamma_ffi(%x)
    becomes
        chlo.lgamma %x
    """
    if op.chlo_function:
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

    def formula(x: Term) -> Term:
        if x.element.kind == "complex":
            return from_parts(*COMPLEX[_short_name(op)](*x.to(SCALARS["complex<f64>"]).parts))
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
    b, rank = rewriter, op.type.rank
    if op.type.is_static:
        return b.replace(op, b.constant(op.number, op.type, "stablehlo.constant"))
    sizes = [b.value("stablehlo.get_dimension_size", op.operand, dimension=a) for a in range(rank)]
    pieces = [b.value("stablehlo.reshape", size, type=TensorType([1], I32)) for size in sizes]
    operands = [
        b.constant(op.number, op.type.with_shape(()), "stablehlo.constant"),
        b.value("stablehlo.concatenate", pieces, dimension=0),
    ]
    name = "stablehlo.dynamic_broadcast_in_dim"
    b.replace(op, b.value(name, *operands, type=op.type, broadcast_dimensions=()))


PATTERNS = [
    library_call_to_chlo,
    expand_special_function,
    expand_trigonometric_function,
    expand_exact_function,
    use_stablehlo_op,
    constant_like_to_broadcast,
]
