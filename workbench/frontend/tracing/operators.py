"""Python's operators on traced values.

With an array on either side, an operator is a NumPy ufunc. Between two Python numbers it follows
Python's rules, and those differ: `2 ** -1` is 0.5, `True + True` is 2, and an int never overflows.
"""

import operator
from typing import Any

import numpy as np

from workbench.frontend.tracing.traced import PYTHON_NUMBERS, Traced, as_traced, number_of
from workbench.ir import Error

_LOW_BITS_SUFFICE = ("add", "sub", "mul", "neg", "invert", "and", "or", "xor", "lshift")
"""The low 64 bits of these results depend only on the low 64 bits of the operands."""

_MOST_BITS = 4096
"""The longest int that is worked out on the example arguments, so that a trace cannot hang."""


def _on_examples(word: str, numbers: list[Any]) -> Any:
    """What Python gives for the example arguments, or None if it divides by zero or overflows."""
    if all(isinstance(number, int) for number in numbers):
        first, last = numbers[0], numbers[-1]
        bits = {"pow": (first.bit_length() - 1) * last, "lshift": last}.get(word, 0)
        if last > 0 and bits > _MOST_BITS:
            raise Error("this Python int is too large for 64 bits; make the argument a float")
    try:
        return (divmod if word == "divmod" else getattr(operator, f"__{word}__"))(*numbers)
    except ArithmeticError:
        return None


def _between_numbers(word: str, ufunc: np.ufunc, operands: list[Any]) -> Any:
    numbers = list(map(number_of, operands))
    answer = _on_examples(word, numbers)
    if type(answer) is not bool:  # In arithmetic, a bool is an int.
        operands = [_as_python(int, x) if type(number_of(x)) is bool else x for x in operands]
    if word == "pow" and answer is not None:  # Its type depends on the signs of its operands.
        operands[0] = _as_python(type(answer), operands[0])
    if type(answer) is int:
        by_power_of_two = word == "mod" and numbers[1] > 0 and numbers[1].bit_count() == 1
        if word in _LOW_BITS_SUFFICE or by_power_of_two:
            operands = [Traced(x.value) if isinstance(x, Traced) else x for x in operands]
    result = ufunc(*operands)
    if isinstance(result, tuple):
        return tuple(map(_standing_for, result, answer or (None, None)))
    return _standing_for(result, answer)


def _standing_for(x: Traced, number: Any) -> Traced:
    return Traced(x.value, number=x.stand_in.item() if number is None else number)


def _as_python(kind: type, x: Any) -> Any:
    """`kind(x)`, where `kind` is int, float or complex."""
    if not isinstance(x, Traced):
        return kind(x)
    return x if type(x.number) is kind else _standing_for(as_traced(x, kind), kind(x.number))


def _round(x: Any, digits: int | None = None) -> Traced:
    if not x.is_scalar or x.dtype.kind == "c":
        raise Error("Python's round needs one real number; use np.round")
    if x.number is None:
        if digits is None:
            raise Error(
                "round(s) makes a Python int, and a traced value has no number yet; use np.round(s)"
            )
        return np.round(x, digits)
    if type(x.number) is not float:
        return _standing_for(np.round(_as_python(int, x), digits or 0), round(x.number, digits))
    if digits is not None:
        raise Error("wb.trace cannot round a Python float in decimal, as round does; use np.round")
    return _standing_for(np.round(x).astype(np.int64), round(x.number))


def _define_operator(word: str, ufunc: np.ufunc, has_variants: bool) -> None:
    def apply(*operands: Any) -> Any:
        if all(type(number_of(x)) in PYTHON_NUMBERS for x in operands):
            return _between_numbers(word, ufunc, list(operands))
        if (
            word == "pow"
            and type(operands[1]) is int
            and operands[1] == 2
            and not operands[0].is_scalar
        ):
            return np.square(operands[0])  # NumPy's shortcut. On bools, it gives another type.
        return ufunc(*operands)

    def in_place(x: Traced, y: Any) -> Any:
        return apply(x, y) if x.is_scalar else ufunc(x, y, out=x)  # A scalar never changes.

    setattr(Traced, f"__{word}__", apply)
    if has_variants:
        setattr(Traced, f"__r{word}__", lambda x, y: apply(y, x))
        setattr(Traced, f"__i{word}__", in_place)


_ARITHMETIC: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "matmul": np.matmul, "pow": np.power},
    **{"truediv": np.divide, "floordiv": np.floor_divide, "mod": np.remainder, "divmod": np.divmod},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"lshift": np.left_shift, "rshift": np.right_shift},
}
_OTHERS: dict[str, np.ufunc] = {
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
    **{"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert},
}
for _word, _ufunc in (_ARITHMETIC | _OTHERS).items():
    _define_operator(_word, _ufunc, has_variants=_word in _ARITHMETIC)
Traced.__round__ = _round  # type: ignore[attr-defined]
