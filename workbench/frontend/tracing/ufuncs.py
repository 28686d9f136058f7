"""NumPy's elementwise calls.

NumPy promotes and broadcasts silently, and StableHLO does neither. So each call becomes a `convert`
and a `broadcast_in_dim` where needed, and then one op, or a formula if the two differ in meaning.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.frontend.tracing.traced import (
    Traced,
    as_traced,
    common_dtype,
    emit,
    number_of,
    require_fit,
)
from workbench.frontend.tracing.translations import translates
from workbench.ir import Error

Formula = Callable[..., Any]
"""Takes traced arrays that already have one shape, and the types that NumPy would compute in."""


def _op(name: str, unchanged: str = "") -> Formula:
    """One op. On the kinds of dtype in `unchanged` it would do nothing."""
    return lambda *xs: xs[0] if xs[0].dtype.kind in unchanged else emit(name, *xs)


def is_narrow(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def _rounded_once(formula: Formula) -> Formula:
    """NumPy computes a 16-bit function in float32."""
    return lambda *xs: formula(*(x.astype(np.float32) if is_narrow(x.dtype) else x for x in xs))


@translates(np.where)
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None or y is None:
        raise Error("the size of np.where(condition) depends on the data; give it three arguments")
    condition, x, y = map(_operand, (condition, x, y))
    shape = np.broadcast_shapes(*(getattr(array, "shape", ()) for array in (condition, x, y)))
    choices = (as_traced(choice, common_dtype(x, y), shape) for choice in (x, y))
    return emit("select", as_traced(condition, bool, shape), *choices)


def _comparison(direction: str, ufunc: np.ufunc) -> Formula:
    def compare(x: Any, y: Any) -> Any:
        if x.dtype == y.dtype:
            return emit("compare", x, y, comparison_direction=direction)
        # No type holds both int64 and uint64. A negative number is the smaller, whatever its bits.
        negative, answer = (x < 0, ufunc(0, 1)) if x.dtype.kind == "i" else (y < 0, ufunc(1, 0))
        return where(negative, answer, compare(x.astype(np.uint64), y.astype(np.uint64)))

    return compare


def _truncated_remainder(x: Any, y: Any) -> Any:
    rest = emit("remainder", x, y)
    return where(y == 0, 0, rest) if x.dtype.kind in "iu" else rest


def _divmod(x: Any, y: Any) -> tuple[Any, Any]:
    """NumPy rounds the quotient down, where StableHLO rounds it towards zero."""
    rest = _truncated_remainder(x, y)
    if x.dtype.kind in "iu":
        quotient = where(y == 0, 0, emit("divide", x, y))
    else:
        quotient = where(y == 0, x / y, np.rint((x - rest) / y))
    if x.dtype.kind == "u":
        return quotient, rest
    too_high = (rest != 0) & ((rest < 0) != (y < 0))
    quotient, rest = where(too_high, quotient - 1, quotient), where(too_high, rest + y, rest)
    if x.dtype.kind == "i":
        return quotient, rest
    return np.copysign(quotient, x / y), np.copysign(rest, y)  # This gives each zero its sign.


def _sign(x: Any) -> Any:
    """The sign of -0.0 is 0.0 in NumPy, and -0.0 in StableHLO."""
    if x.dtype.kind == "u":
        return x != 0
    return emit("sign", x) if x.dtype.kind == "i" else where(x == 0, 0, emit("sign", x))


def _signbit(x: Any) -> Any:
    return emit("compare", x, as_traced(0, x.dtype, x.shape), **_BELOW_IN_TOTAL_ORDER)


_BELOW_IN_TOTAL_ORDER: dict[str, Any] = {"comparison_direction": "LT", "compare_type": "TOTALORDER"}


def _of_both_parts(test: Formula, join: np.ufunc, for_integers: bool) -> Formula:
    def formula(x: Any) -> Any:
        if x.dtype.kind in "biu":
            return as_traced(for_integers, bool, x.shape)
        return join(test(x.real), test(x.imag)) if x.dtype.kind == "c" else test(x)

    return formula


def _complex(real: Any, imaginary: Any) -> Any:
    return emit("complex", real, imaginary, dtype=np.result_type(real.dtype, np.complex64))


def _log_add_exp(x: Any, y: Any) -> Any:
    return where(x == y, x + math.log(2), np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))))


def _logarithm(base: int) -> Formula:
    """StableHLO has only the natural logarithm, and log(1000) / log(10) is 2.9999999999999996.

    So the nearest power of the base is divided out first. If x is such a power, that leaves log(1),
    which is exactly 0.
    """

    def formula(x: Any) -> Any:
        rough = np.log(x) / math.log(base)
        if x.dtype.kind == "c":
            return rough
        limit = int(-math.log(np.finfo(x.dtype).tiny, base))  # So that the power cannot overflow.
        whole = np.clip(np.rint(rough), -limit, limit)
        return whole + np.log(x / float(base) ** whole) / math.log(base)

    return _rounded_once(formula)


def _rint(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _complex(_rint(x.real), _rint(x.imag))
    return emit("round_nearest_even", x)


def _logical(name: str) -> Formula:
    return lambda *xs: emit(name, *(x.astype(bool) for x in xs))


_PLAIN = {
    **{name: name for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum")},
    **{name: name for name in ("power", "log", "sqrt", "cbrt", "tan", "tanh")},
    **{"negative": "negate", "float_power": "power", "arctan2": "atan2", "fabs": "abs"},
    **{"exp": "exponential", "expm1": "exponential_minus_one", "log1p": "log_plus_one"},
    **{"sin": "sine", "cos": "cosine", "left_shift": "shift_left"},
    **{"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "invert": "not"},
    **{f"arc{name}": f"chlo.a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"sinh": "chlo.sinh", "cosh": "chlo.cosh", "nextafter": "chlo.next_after"},
}
_DIRECTIONS = {
    **{"equal": "EQ", "not_equal": "NE", "less": "LT", "less_equal": "LE"},
    **{"greater": "GT", "greater_equal": "GE"},
}
_FORMULAS: dict[str, Formula] = {
    **{name: _op(op) for name, op in _PLAIN.items()},
    **{name: _comparison(word, getattr(np, name)) for name, word in _DIRECTIONS.items()},
    **{f"logical_{name}": _logical(name) for name in ("and", "or", "xor", "not")},
    "absolute": _op("abs", unchanged="bu"),
    "floor": _op("floor", unchanged="biu"),
    "ceil": _op("ceil", unchanged="biu"),
    "trunc": lambda x: x if x.dtype.kind in "biu" else where(x < 0, np.ceil(x), np.floor(x)),
    "rint": _rint,
    "sign": _sign,
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: emit("divide", as_traced(1, x.dtype, x.shape), x),
    "conjugate": lambda x: _complex(x.real, -x.imag) if x.dtype.kind == "c" else x,
    "right_shift": lambda x, y: emit(
        "shift_right_logical" if x.dtype.kind == "u" else "shift_right_arithmetic", x, y
    ),
    "fmod": _truncated_remainder,
    "divmod": _rounded_once(_divmod),
    "floor_divide": _rounded_once(lambda x, y: _divmod(x, y)[0]),
    "remainder": _rounded_once(lambda x, y: _divmod(x, y)[1]),
    "fmax": lambda x, y: where((x >= y) | (y != y), x, y),
    "fmin": lambda x, y: where((x <= y) | (y != y), x, y),
    "exp2": lambda x: 2.0**x,
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "logaddexp": _rounded_once(_log_add_exp),
    "hypot": _rounded_once(lambda x, y: abs(_complex(x, y))),
    **dict.fromkeys(("deg2rad", "radians"), _rounded_once(lambda x: x * (math.pi / 180))),
    **dict.fromkeys(("rad2deg", "degrees"), _rounded_once(lambda x: x * (180 / math.pi))),
    "heaviside": lambda x, y: where(x == 0, y, np.maximum(np.sign(x), 0)),
    "signbit": _signbit,
    "copysign": lambda x, y: where(_signbit(y), -abs(x), abs(x)),
    "isnan": lambda x: x != x,
    "isinf": _of_both_parts(lambda x: abs(x) == math.inf, np.logical_or, False),
    "isfinite": _of_both_parts(_op("is_finite"), np.logical_and, True),
}


def _operand(x: Any) -> Any:
    """A traced array or a Python number as it is, and anything else as a traced array."""
    return x if isinstance(x, Traced) or type(x) in (int, float, complex) else as_traced(x)


def _promotion_type(x: Any) -> Any:
    if not isinstance(x, Traced):
        return type(x)
    return type(x.stand_in) if x.weak else x.dtype


def apply_ufunc(ufunc: np.ufunc, *inputs: Any, dtype: Any = None, where: Any = True) -> Any:
    if where is not True:
        raise Error(f"`where=` leaves elements of np.{ufunc.__name__} unset; give it an `out` too")
    operands = list(map(_operand, inputs))
    if ufunc.__name__ in _DIRECTIONS:  # Comparing with any Python int works, even if it overflows.
        if all(number_of(x) is not None for x in operands):
            operands[0] = as_traced(operands[0])
        operands = [_comparable(x, common_dtype(*operands)) for x in operands]
    unknown = (None,) * ufunc.nout
    fixed: dict[str, Any] = {}
    if dtype is not None:
        fixed["signature"] = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    dtypes = ufunc.resolve_dtypes((*map(_promotion_type, operands), *unknown), **fixed)
    shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in operands))
    formula = _FORMULAS[ufunc.__name__]
    for x, working in zip(operands, dtypes, strict=False):
        require_fit(x, working)
    if ufunc is np.power:
        exponent = inputs[1].number if isinstance(inputs[1], Traced) else inputs[1]
        if dtypes[0].kind == "i" and exponent is not None and np.any(np.less(exponent, 0)):
            raise ValueError("an integer cannot be raised to a negative integer power")
        if type(inputs[1]) in (int, float):
            formula = _SMALL_POWERS.get(inputs[1], formula)
    result = formula(*(as_traced(x, t, shape) for x, t in zip(operands, dtypes, strict=False)))
    if ufunc.nout == 1:
        return as_traced(result, dtypes[-1])
    return tuple(map(as_traced, result, dtypes[ufunc.nin :]))


_SMALL_POWERS: dict[float, Formula] = {2: lambda x, _: x * x, 0.5: lambda x, _: np.sqrt(x)}


def _comparable(x: Any, dtype: np.dtype[Any]) -> Any:
    """A Python int keeps its 64 bits, unless it is known to fit in `dtype`."""
    if type(number_of(x)) is not int or dtype.kind not in "iu":
        return x
    fits = not isinstance(x, Traced) and np.iinfo(dtype).min <= x <= np.iinfo(dtype).max
    return x if fits else as_traced(x)


def _outer(ufunc: np.ufunc, x: Any, y: Any) -> Any:
    x, y = as_traced(x), as_traced(y)
    return ufunc(x.reshape(x.shape + (1,) * y.ndim), y)


for _ufunc in (getattr(np, name) for name in _FORMULAS):
    translates((_ufunc, "__call__"))(functools.partial(apply_ufunc, _ufunc))
    translates((_ufunc, "outer"))(functools.partial(_outer, _ufunc))


def _special(name: str, x: Traced) -> Any:
    fits_f32 = np.can_cast(x.dtype, np.float32) and x.dtype.kind == "f"
    return emit(name, x.astype(np.float32 if fits_f32 else np.result_type(x.dtype, np.float64)))


# The functions of `scipy.special` are ufuncs too. They go by name, so that SciPy is not imported.
_SPECIAL = {
    **{"erf": "chlo.erf", "erfc": "chlo.erfc", "erfinv": "chlo.erf_inv"},
    **{"expit": "logistic", "gammaln": "chlo.lgamma"},
}
for _name, _op_name in _SPECIAL.items():
    translates(_name)(functools.partial(_special, _op_name))
translates("ndtr")(lambda x: _special("chlo.erfc", x * -math.sqrt(0.5)) / 2)
translates("logit")(lambda x: np.log(x / (1 - x)))
translates("xlogy")(lambda x, y: where((x == 0) & (y == y), 0, x * np.log(y)))


@translates(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError("give the bounds as a_min and a_max, or as min and max, but not both")
    a = as_traced(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    bounds = {
        limit: _operand(x) for limit, x in ((np.maximum, low), (np.minimum, high)) if x is not None
    }
    result: Any = as_traced(a, common_dtype(a, *bounds.values()))
    for limit, bound in bounds.items():
        result = limit(result, _within(result.dtype, limit, bound))
    return result


def _within(dtype: np.dtype[Any], limit: np.ufunc, bound: Any) -> Any:
    """A Python int beyond the end of `dtype` clips nothing, so that end takes its place."""
    if type(number_of(bound)) is not int or dtype.kind not in "iu":
        return bound
    tighter, end = (max, np.iinfo(dtype).min) if limit is np.maximum else (min, np.iinfo(dtype).max)
    if not isinstance(bound, Traced):
        return tighter(bound, end)
    if not np.iinfo(bound.dtype).min < end < np.iinfo(bound.dtype).max:
        return bound
    return Traced(limit(bound, end).value, tighter(bound.number, end))


@translates(np.round, np.around)
def round_to(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind in "iu" and decimals >= 0:
        integers = np.zeros(1, int)  # An older NumPy gives the array itself, and not a copy.
        return a if integers.round() is integers and not a.is_scalar else as_traced(a)
    if a.dtype.kind == "c":
        return _complex(round_to(a.real, decimals), round_to(a.imag, decimals))
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return (np.rint(a / scale) * scale).astype(a.dtype)
    return np.rint(a * scale) / scale if decimals else np.rint(a)


@translates(np.real)
def real(val: Any) -> Any:
    if val.dtype.kind != "c":
        return val
    return val.viewed(_op("real"), lambda new: _complex(new, val.imag), np.real)


@translates(np.imag)
def imag(val: Any) -> Any:
    if val.dtype.kind != "c":
        zeros = as_traced(0, val.dtype, val.shape)
        return zeros if val.is_scalar else np.broadcast_to(zeros, val.shape)  # It is read-only.
    return val.viewed(_op("imag"), lambda new: _complex(val.real, new), np.imag)


@translates(np.nan_to_num)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind in "biu":
        return as_traced(x)
    if x.dtype.kind == "c":
        return _complex(
            *(nan_to_num(p, nan=nan, posinf=posinf, neginf=neginf) for p in (x.real, x.imag))
        )
    limits = np.finfo(x.dtype)
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    return where(x != x, nan, where(x == np.inf, high, where(x == -np.inf, low, x))).astype(x.dtype)


@translates(np.isclose)
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = _operand(a), _operand(b) * 1.0
    return (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)


translates(np.allclose)(lambda a, b, *args, **kwargs: isclose(a, b, *args, **kwargs).all())


@translates(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    total = np.zeros_like(x)
    for coefficient in p if isinstance(p, Traced) else np.asarray(p):
        total = total * x + coefficient
    return total
