"""Arithmetic. An operation has StableHLO's name, and the type of its operands picks the op.

`x + y` is `stablehlo.add` on tensors, `arith.addf` on floats and `arith.addi` on integers. A Python
number stands for a constant like the other operand.

Arithmetic on indices is done at once where it can be, and then gives a Python int. So one lowering
serves both `4` and `?`, and static shapes leave no arithmetic behind in the IR.
"""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from workbench.build.constants import constant, constant_like, index
from workbench.ir import AffineMap, Error, Value, affine, current_builder, hooks
from workbench.ir.known import Index, known, wrapped
from workbench.ir.types import I1, INDEX, TensorType

Form = str | Callable[..., Value]
"""What an operation is on scalars or vectors: the name of one op, or a function that builds it."""


def _comparisons(op: str, predicates: str) -> dict[str, Form]:
    def comparing(predicate: str) -> Form:
        return lambda x, y: current_builder().value(op, x, y, predicate=predicate)

    return dict(zip(DIRECTIONS, map(comparing, predicates.split()), strict=True))


DIRECTIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")

_FLOAT: dict[str, Form] = {
    "add": "arith.addf",
    "subtract": "arith.subf",
    "multiply": "arith.mulf",
    "divide": "arith.divf",
    "remainder": "arith.remf",
    "negate": "arith.negf",
    "maximum": "arith.maximumf",
    "minimum": "arith.minimumf",
    "abs": "math.absf",
    "power": "math.powf",
    "exponential": "math.exp",
    "exponential_minus_one": "math.expm1",
    "log_plus_one": "math.log1p",
    "sine": "math.sin",
    "cosine": "math.cos",
    "round_nearest_afz": "math.round",
    "round_nearest_even": "math.roundeven",
    **{name: f"math.{name}" for name in ("exp2", "log", "log2", "sqrt", "rsqrt", "cbrt", "fma")},
    **{
        name: f"math.{name}"
        for name in ("tan", "tanh", "erf", "atan2", "floor", "ceil", "copysign")
    },
    # A comparison with NaN is false, unless it asks whether the two differ.
    **_comparisons("arith.cmpf", "oeq une olt ole ogt oge"),
}
_ANY_INTEGER: dict[str, Form] = {
    "add": "arith.addi",
    "subtract": "arith.subi",
    "multiply": "arith.muli",
    "negate": lambda x: 0 - x,
    "and": "arith.andi",
    "or": "arith.ori",
    "xor": "arith.xori",
    "not": lambda x: x ^ -1,
    "shift_left": "arith.shli",
    "shift_right_logical": "arith.shrui",
    "shift_right_arithmetic": "arith.shrsi",
    "popcnt": "math.ctpop",
    "count_leading_zeros": "math.ctlz",
}
_SIGNED: dict[str, Form] = {
    **_ANY_INTEGER,
    "divide": "arith.divsi",
    "floor_divide": "arith.floordivsi",
    "ceil_divide": "arith.ceildivsi",
    "remainder": "arith.remsi",
    "maximum": "arith.maxsi",
    "minimum": "arith.minsi",
    "abs": "math.absi",
    **_comparisons("arith.cmpi", "eq ne slt sle sgt sge"),
}
_UNSIGNED: dict[str, Form] = {
    **_ANY_INTEGER,
    "divide": "arith.divui",
    "remainder": "arith.remui",
    "maximum": "arith.maxui",
    "minimum": "arith.minui",
    **_comparisons("arith.cmpi", "eq ne ult ule ugt uge"),
}
_BOOLEAN: dict[str, Form] = {
    **_UNSIGNED,
    **dict.fromkeys(("add", "maximum"), "arith.ori"),
    **dict.fromkeys(("multiply", "minimum"), "arith.andi"),
}

FORMS: dict[str, dict[str, Form]] = {
    "float": _FLOAT,
    "int": _SIGNED,
    "index": _SIGNED,
    "uint": _UNSIGNED,
    "bool": _BOOLEAN,
    "complex": {},
}
"""For each kind of element, the form of each operation. The passes add the longer formulas."""

_ON_INTS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "ceil_divide": lambda n, d: -(-n // d),
    "remainder": lambda n, d: abs(n) % abs(d) * (-1 if n < 0 else 1),
    "minimum": min,
    "maximum": max,
}


def apply(name: str, *operands: Any, kind: str | None = None) -> Any:
    """Build one operation. An `arith` value has no sign, so `kind` may say that it is a "uint"."""
    like = next((x for x in reversed(operands) if isinstance(x, Value)), None)
    is_index = like is None or like.type == INDEX
    may_be_known = is_index and kind is None and name in _ON_INTS
    if may_be_known and (answer := _at_once(name, *operands)) is not None:
        return answer
    values = [_as_value(x, like) for x in operands]
    type = values[-1].type
    if isinstance(type, TensorType):
        if name in DIRECTIONS:
            return current_builder().value("stablehlo.compare", *values, comparison_direction=name)
        return current_builder().value(f"stablehlo.{name}", *values)
    form = FORMS.get(kind or type.element.kind, {}).get(name)
    if form is None:
        raise Error(f"there is no op for `{name}` on {type}")
    return current_builder().value(form, *values) if isinstance(form, str) else form(*values)


hooks.apply = apply


def _as_value(x: Any, like: Value | None) -> Value:
    if isinstance(x, Value):
        return x
    if like is not None and like.type != INDEX:
        if isinstance(x, float) and like.type.element.is_integer and not x.is_integer():
            raise Error(f"{x} is no {like.type.element}; convert {like} first, with `.to`")
        return constant_like(like, x)
    return index(operator.index(x))


def _at_once(name: str, x: Index, y: Index) -> Index | None:
    """The result of an operation on two indices, if it needs no op."""
    match name, x, y:
        case ("add", 0, same) | ("add" | "subtract", same, 0):
            return same
        case ("multiply", 0, _) | ("multiply", _, 0) | ("remainder", _, 1):
            return 0
        case ("multiply", 1, same) | ("multiply" | "floor_divide" | "ceil_divide", same, 1):
            return same
        case ("minimum" | "maximum", _, _) if x is y:
            return x
    x, y = known(x), known(y)
    if isinstance(x, int) and isinstance(y, int):
        with contextlib.suppress(ZeroDivisionError):  # The op has a value for that too.
            return wrapped(_ON_INTS[name](x, y))
    return None


def _function(name: str) -> Callable[..., Value]:
    return functools.partial(apply, name)


exp, expm1 = _function("exponential"), _function("exponential_minus_one")
log, log1p, sqrt, cbrt = map(_function, ("log", "log_plus_one", "sqrt", "cbrt"))
sin, cos, tan, atan2 = map(_function, ("sine", "cosine", "tan", "atan2"))
floor, rint, copysign = map(_function, ("floor", "round_nearest_even", "copysign"))
minimum, maximum, ceil_divide = map(_function, ("minimum", "maximum", "ceil_divide"))
remainder = _function("remainder")  # It has the sign of x. Python's `%` has that of y.
shift_in_zeros = _function("shift_right_logical")  # `>>` copies the sign bit.


def clamp(x: Any, low: Any, high: Any) -> Value:
    return minimum(maximum(x, low), high)


def compare(direction: str, x: Any, y: Any) -> Value:
    """`x < y` is `compare("LT", x, y)`. Unlike the operator, this builds an op for two ints too."""
    return apply(direction, x, y)


def is_within(position: Index, size: Index) -> Value:
    """0 <= position < size, in one comparison: read as unsigned, a negative number is too large."""
    return apply("LT", position, size, kind="uint")


def all_of(tests: Iterable[Value]) -> Value:
    return functools.reduce(operator.and_, list(tests) or [constant(True, I1)])


def any_of(tests: Iterable[Value]) -> Value:
    return functools.reduce(operator.or_, list(tests) or [constant(False, I1)])


def select(condition: Value | bool, if_true: Any, if_false: Any) -> Value:
    """One of two values, both of which are computed. To compute just one, use `when`."""
    like = next((x for x in (if_false, if_true) if isinstance(x, Value)), None)
    choices = _as_value(if_true, like), _as_value(if_false, like)
    if not isinstance(condition, Value):
        return choices[not condition]
    dialect = "stablehlo" if isinstance(condition.type, TensorType) else "arith"
    return current_builder().value(f"{dialect}.select", condition, *choices)


def apply_map(map: AffineMap, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> list[Index]:
    """The results of an affine map."""

    def step(sign: str, x: Index, y: Index) -> Index:
        if sign == "mod":
            return step("-", x, step("*", step("floordiv", x, y), y))
        return apply(_AFFINE[sign], x, y)

    return [affine.evaluate(expr, dims, symbols, step) for expr in map.results]


_AFFINE = {"+": "add", "-": "subtract", "*": "multiply"}
_AFFINE |= {"floordiv": "floor_divide", "ceildiv": "ceil_divide"}
