"""The ops of `arith` and `math` as WGSL expressions.

Where WGSL's own operator gives another value than the IR's op, or may do so on some device, the
expression calls a function of `library.wgsl`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.backend.gpu.elements import LARGEST_INDEX, wgsl_type
from workbench.dialects.shared.numerics import as_signed
from workbench.ir import I1, I32, INDEX, ScalarType

_INFIX = {"addi": "+", "subi": "-", "muli": "*", "andi": "&", "ori": "|", "xori": "^"}
_INFIX |= {"addf": "+", "subf": "-", "mulf": "*", "divf": "/"}
_BUILT_IN = {"minsi": "min", "maxsi": "max", "absi": "abs", "sqrt": "sqrt", "fma": "fma"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CANNOT_OVERFLOW = ("andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui", "shrsi", "remsi")
_READ_AS_UNSIGNED = ("divui", "remui", "shrui", "ctpop", "ctlz")
_SUFFIXES = {"i32": "i", "i64": "li", "f32": "f", "f64": "lf"}


def literal(number: Any, element: ScalarType) -> str:
    """A compiler may simplify `x * 0` or `x + 0`, and refuses an infinity. So those are hidden."""
    type = wgsl_type(element)
    if type == "bool":
        return str(bool(number)).lower()
    if element.is_integer:
        number = int(as_signed(np.asarray(number, element.dtype)))
        number = max(-LARGEST_INDEX, min(number, LARGEST_INDEX)) if element == INDEX else number
        suffix = _SUFFIXES[type] * (element != INDEX)
        return (
            f"({number + 1}{suffix} - 1)"
            if number == -(2 ** (int(type[1:]) - 1))
            else f"{number}{suffix}"
        )
    x = np.asarray(number).astype(f"f{int(type[1:]) // 8}")[()]
    if np.finfo(x).smallest_normal <= abs(x) < np.inf:
        return f"{x!s}{_SUFFIXES[type]}"
    return f"from_bits_{type}(0x{int(x.view(f'u{x.itemsize}')):x}{'l' * (type == 'f64')}u)"


def fitted(text: str, element: ScalarType) -> str:
    """A result in 32 bits, wrapped or rounded to a smaller type."""
    if element.bits >= 32:
        return text
    if element == I1:
        return f"(({text}) & 1) != 0"
    return f"wrap({text}, {element.bits}u)" if element.is_integer else f"to_{element}({text})"


def signed(x: str, element: ScalarType) -> str:
    return f"(-i32({x}))" if element == I1 else x


def unsigned(x: str, element: ScalarType) -> str:
    type = wgsl_type(element).replace("bool", "i32").replace("i", "u")
    bits = f"{type}({x})" if element == I1 else f"bitcast<{type}>({_typed(x, element)})"
    return f"({bits} & {2**element.bits - 1}u)" if 1 < element.bits < 32 else bits


def _typed(x: str, element: ScalarType) -> str:
    return f"i32({x})" if element == INDEX and not x.isidentifier() else x


def arithmetic(name: str, operands: Sequence[str], element: ScalarType) -> str:
    """For an op whose operands and result are all of one type."""
    if element == I1 and name in ("andi", "ori", "xori"):
        return f" {'!=' if name == 'xori' else _INFIX[name]} ".join(operands)
    type = wgsl_type(I32 if element == I1 else element)
    xs = [signed(x, element) for x in operands]
    if name in _READ_AS_UNSIGNED:
        xs = [f"{type}({unsigned(x, element)})" for x in operands]
    if name in _INFIX:
        text = f" {_INFIX[name]} ".join(xs)
    elif name in _BUILT_IN:
        text = f"{_BUILT_IN[name]}({', '.join(xs)})"
    elif name == "negf":
        text = f"-({xs[0]})"
    else:
        text = f"{name}_{type}({', '.join(xs)})"
    if name == "ctlz" and element.bits < 32:
        text = f"{text} - {32 - element.bits}"
    return text if name in _CANNOT_OVERFLOW and element != I1 else fitted(text, element)


def comparison(predicate: str, x: str, y: str, element: ScalarType) -> str:
    if element.is_integer:
        read = unsigned if predicate[0] == "u" else signed
        return f"{read(x, element)} {_RELATIONS[predicate[-2:]]} {read(y, element)}"
    if predicate in ("true", "false"):
        return predicate
    either_nan = f"either_nan_{wgsl_type(element)}({x}, {y})"
    if predicate[1:] not in _RELATIONS:
        return "!" * (predicate == "ord") + either_nan
    test = f"({x} {_RELATIONS[predicate[1:]]} {y})"
    return f"{test} & !{either_nan}" if predicate[0] == "o" else f"{test} | {either_nan}"


def conversion(name: str, x: str, source: ScalarType, target: ScalarType) -> str:
    old, new = wgsl_type(source), wgsl_type(I32 if target == I1 else target)
    if name == "bitcast":
        if source.bits >= 32 or source == target:
            return f"bitcast<{new}>({x})"
        bits = x if source.is_integer else f"bits_of_{source}({x})"
        return bits if target.is_integer else f"{target}_of_bits({bits})"
    if name in ("fptosi", "fptoui"):
        width = 8 if target == I1 else target.bits
        return fitted(f"{name}_{old}_{new}({x}, {width}u)", target)
    name = name.removesuffix("ui") if source == INDEX else name
    x = (unsigned if "ui" in name else signed)(_typed(x, source), source)
    if target == INDEX and (source.bits == 64 or ("ui" in name and source.bits == 32)):
        # It is cut off, and not wrapped, so that an index which is out of range stays so.
        lowest = "" if "ui" in name else f"-{LARGEST_INDEX}, "
        return f"i32({'clamp' if lowest else 'min'}({x}, {lowest}{LARGEST_INDEX}))"
    x = f"u64({x})" if "ui" in name and new == "i64" else x  # wgpu would copy the top bit.
    return fitted(x if old == new and "ui" not in name else f"{new}({x})", target)
