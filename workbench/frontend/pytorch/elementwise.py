"""ATen's elementwise ops. Their operands are first converted to the type that they compute in."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from workbench import build
from workbench.frontend.pytorch.sizes import Unsupported, is_formula
from workbench.frontend.pytorch.table import converts, element_of
from workbench.frontend.pytorch.tensors import Spec, Tensor, apply, common_sizes, full, where, wrap
from workbench.ir import I1, ScalarType

Formula = Callable[..., Tensor]


def _promoted(operands: Any, element: ScalarType) -> list[Any]:
    """Numbers stay numbers, unless there is nothing else."""
    converted = [x.to(element) if isinstance(x, Tensor) else x for x in operands]
    has_tensor = any(isinstance(x, Tensor) for x in converted)
    return converted if has_tensor else [full((), converted[0], element), *converted[1:]]


def elementwise(*names: str) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        @converts(*names)
        def convert(out: Spec, *operands: Any, **options: Any) -> Tensor:
            return formula(*_promoted(operands, out.working), **options)

        return formula

    return register


_ONE_OP = {
    **{name: name for name in ("ceil", "floor", "log", "sqrt", "rsqrt", "tan", "tanh", "atan2")},
    **{name: f"chlo.{name}" for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh")},
    **{name: f"chlo.{name}" for name in ("cosh", "sinh", "erf", "erfc", "lgamma", "digamma")},
    **{"erfinv": "chlo.erf_inv", "nextafter": "chlo.next_after", "sigmoid": "logistic"},
    **{"exp": "exponential", "expm1": "exponential_minus_one", "log1p": "log_plus_one"},
    **{"sin": "sine", "cos": "cosine", "neg": "negate", "mul": "multiply", "fmod": "remainder"},
    **{"maximum": "maximum", "minimum": "minimum", "round.default": "round_nearest_even"},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor", "not")},
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), "shift_left"),
}
_EXACT_ON_INTEGERS = ("ceil", "floor", "round_nearest_even")


def _one_op(name: str, *operands: Any) -> Tensor:
    is_idle = name in _EXACT_ON_INTEGERS and operands[0].element.is_integer
    return operands[0] if is_idle else apply(name, *operands)


for _aten, _name in _ONE_OP.items():
    elementwise(_aten)(functools.partial(_one_op, _name))


def _scaled(y: Any, alpha: Any) -> Any:
    return y if alpha == 1 else y * alpha


def exp(x: Tensor) -> Tensor:
    return apply("exponential", x)


def _trunc(x: Tensor) -> Tensor:
    return x if x.element.is_integer else where(x < 0, apply("ceil", x), apply("floor", x))


def _bounded(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else apply("maximum", x, min)
    return x if max is None else apply("minimum", x, max)


def _shift_right(x: Any, y: Any) -> Tensor:
    is_unsigned = (x if isinstance(x, Tensor) else y).element.kind == "uint"
    return apply("shift_right_logical" if is_unsigned else "shift_right_arithmetic", x, y)


_FORMULAS: dict[str, Formula] = {
    "add": lambda x, y, alpha=1: x + _scaled(y, alpha),
    "sub": lambda x, y, alpha=1: x - _scaled(y, alpha),
    "reciprocal": lambda x: 1 / x,
    "relu": lambda x: apply("maximum", x, 0),
    "leaky_relu": lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope),
    "hardtanh": lambda x, min_val=-1, max_val=1: _bounded(x, min_val, max_val),
    "clamp": _bounded,
    "log2": lambda x: apply("log", x) / math.log(2),
    "log10": lambda x: apply("log", x) / math.log(10),
    "exp2": lambda x: apply("power", 2, x),
    "fmax": lambda x, y: where((x >= y) | y.differs(y), x, y),
    "fmin": lambda x, y: where((x <= y) | y.differs(y), x, y),
    "trunc": _trunc,
    "sign": lambda x: (x > 0) if x.element == I1 else (x > 0).to(x.element) - (x < 0),
    "hypot": lambda x, y: abs(complex_of(x, y)),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__"), _shift_right),
}
for _aten, _formula in _FORMULAS.items():
    elementwise(_aten)(_formula)


@elementwise("round.decimals")
def round_to(x: Tensor, decimals: int) -> Tensor:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return apply("round_nearest_even", x / scale) * scale
    return apply("round_nearest_even", x * scale) / scale


@elementwise("elu")
def elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return where(x > 0, x, apply("exponential_minus_one", x * input_scale) * alpha) * scale


@elementwise("gelu")
def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        step = apply("tanh", (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi))
    else:
        step = apply("chlo.erf", x * math.sqrt(0.5))
    return x * 0.5 * (step + 1)


@elementwise("pow")
def power(x: Any, y: Any) -> Tensor:
    """Like PyTorch, it multiplies for the small exponents that models use."""
    if isinstance(y, int | float) and y in (1, 2, 3):
        return functools.reduce(Tensor.__mul__, [x] * int(y))
    if isinstance(y, float) and y in (0.5, -0.5):
        return apply("sqrt" if y > 0 else "rsqrt", x)
    return apply("power", x, y)


def _remainders(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """That of C, and where Python's differs from it by y."""
    rest = apply("remainder", x, y)
    return rest, rest.differs(0) & ((rest < 0) ^ (full(rest.sizes, y, rest.element) < 0))


@elementwise("remainder")
def remainder(x: Any, y: Any) -> Tensor:
    rest, is_short = _remainders(x, y)
    return where(is_short, rest + y, rest)


@elementwise("div")
def divide(x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    quotient = apply("divide", x, y)
    if rounding_mode != "floor":
        return _trunc(quotient) if rounding_mode else quotient
    rest, is_short = _remainders(x, y)
    if not quotient.element.is_integer:
        exact = apply("round_nearest_even", (x - rest) / y)
        quotient = where(rest.differs(rest) & quotient.equals(quotient), quotient, exact)
    return where(is_short, quotient - 1, quotient)


def _compare(direction: str, out: Spec, x: Tensor, y: Any) -> Tensor:
    other = y.example if isinstance(y, Tensor) else 0 if is_formula(y) else y
    common = element_of(torch.result_type(x.example, other))
    return apply(direction, *_promoted([x, y], common))


def _logical(name: str, out: Spec, *operands: Tensor) -> Tensor:
    return apply(name, *(x.to(I1) for x in operands))


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    converts(_name)(functools.partial(_compare, _name.upper()))
for _name in ("and", "or", "xor", "not"):
    converts(f"logical_{_name}")(functools.partial(_logical, _name))

converts("abs")(lambda out, x: abs(x))
converts("isnan")(lambda out, x: x.differs(x))
converts("where.self", "prims.where")(
    lambda out, test, x, y: where(test, x.to(out.element), y.to(out.element))
)


@converts("isinf")
def is_infinite(out: Spec, x: Tensor) -> Tensor:
    return full(x.sizes, False, I1) if x.element.is_integer else abs(x).equals(math.inf)


@converts("signbit")
def sign_bit(out: Spec, x: Tensor) -> Tensor:
    return (x if x.element.is_integer else wrap(build.bits_of(x.value), x.sizes)) < 0


@converts("native_dropout")
def dropout(out: Spec, x: Tensor, p: float, train: bool | None) -> list[Tensor]:
    if train is not False and p:
        raise Unsupported("in training it draws random numbers; call `model.eval()` first")
    return [x, full(x.sizes, True, I1)]


@converts("complex")
def _complex(out: Spec, real: Tensor, imaginary: Tensor) -> Tensor:
    return complex_of(real, imaginary)


def complex_of(real: Tensor, imaginary: Tensor) -> Tensor:
    sizes = common_sizes([real, imaginary])
    return wrap(build.from_parts(real.expand(sizes).value, imaginary.expand(sizes).value), sizes)
