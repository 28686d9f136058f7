"""An array as a page of a table and as a heat map, alone or against another.

Both show it as a sheet: the last axis runs across, and all the others run down.
"""

import base64
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.check.distances import in_f64, same_bits
from workbench.ir import Array, Error, scalar_type_of
from workbench.limits import require_memory, within_limits

TABLE_ROWS, TABLE_CHARACTERS = 12, 76
HEAT_SIZE = 96, 192
LEVELS = 250  # A heat map's cell is a level from 0 to this, or NOT_FINITE.
NOT_FINITE = 255

_NONZERO_NUMERAL = re.compile(r"(?:^|(?<![eE])[-+(])([0._]*[1-9][\d._]*(?:[eE][-+]?[\d_]+)?)")


def sheet_shape(shape: Sequence[int]) -> tuple[int, int]:
    return math.prod(shape[:-1]), shape[-1] if shape else 1


def as_sheet(array: Array) -> Array:
    return array.reshape(sheet_shape(array.shape))


def type_text(array: Array) -> str:
    element = scalar_type_of(array.dtype) or array.dtype
    return "×".join(map(str, [*array.shape, element]))


def brief_rows(array: Array) -> list[list[str]]:
    """The sheet, with each number short enough for a small cell."""
    element = scalar_type_of(array.dtype)
    is_exact = element is not None and element.kind not in ("float", "complex")
    rows = as_sheet(array if is_exact else in_f64(array)).tolist()
    return [[format(x, "d" if is_exact else _float_format(x)) for x in row] for row in rows]


def _float_format(number: complex) -> str:
    return ".0f" if 1e3 <= abs(number) < 1e7 else ".3g"


def page(
    array: Array, other: Array | None, corner: Sequence[int] | None, across: int | None = None
) -> dict[str, Any]:
    """The table starts at `corner`; by default at the first element, or the largest difference.

    It is `across` columns wide; by default, as many as fit.
    """
    if other is not None and other.shape != array.shape:
        raise Error(f"a {type_text(array)} cannot be compared with a {type_text(other)}")
    with within_limits("showing this array"):
        require_memory(array.shape, 24)
    sheet, shown = as_sheet(array), as_sheet(heat(array, other))
    answer: dict[str, Any] = {"type": type_text(array), "shape": array.shape, "sheet": sheet.shape}
    if not array.size:
        return answer
    differs = np.zeros(sheet.shape, bool) if other is None else ~_same(sheet, as_sheet(other))
    if corner is None:
        worst = np.unravel_index(np.argmax(np.where(differs, _size(shown), -1)), sheet.shape)
        corner = [0, 0] if array.size <= TABLE_ROWS else [int(i) - 2 for i in worst]
    top, left = (max(0, min(i, n - 1)) for i, n in zip(corner, sheet.shape, strict=True))
    sample = sheet[top : top + TABLE_ROWS, left : left + TABLE_CHARACTERS]
    longest = max(len(str(x)) for x in sample.flat) + 2 * (other is not None)
    across = across or max(2, TABLE_CHARACTERS // (max(longest, 3) + 2))
    size = (TABLE_ROWS, across) if len(sheet) > 1 else (1, TABLE_ROWS * across)
    window = np.s_[top : top + size[0], left : left + size[1]]
    answer |= {"corner": [top, left], "page_size": size, "across": across}
    answer |= {"cells": [list(map(str, row)) for row in sheet[window]]}
    if other is not None:
        pairs = zip(as_sheet(other)[window], differs[window], strict=True)
        answer["differing"] = int(differs.sum())
        answer["others"] = [
            [str(x) if is_other else None for x, is_other in zip(*pair, strict=True)]
            for pair in pairs
        ]
    return answer | _heat_map(shown)


def heat(array: Array, other: Array | None = None) -> Array:
    """The real numbers that a heat map shows: the values, or how far they are from `other`."""
    with np.errstate(all="ignore"):
        wide = in_f64(array)
        if other is not None:
            wide = np.where(_same(array, other), 0, wide - in_f64(other))
        return np.asarray(np.abs(wide) if wide.dtype.kind == "c" else wide)


def _same(x: Array, y: Array) -> Array:
    return same_bits(x, y) if x.dtype == y.dtype else same_bits(in_f64(x), in_f64(y))


def _size(numbers: Array) -> Array:
    return np.where(np.isfinite(numbers), np.abs(numbers), np.inf)


def _heat_map(numbers: Array) -> dict[str, Any]:
    finite = numbers[np.isfinite(numbers)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    pooled, block = _pooled(numbers)
    with np.errstate(all="ignore"):  # Zero is always the middle level.
        levels = np.round((pooled / (max(-low, high) or 1) + 1) * LEVELS / 2)
    cells = np.where(np.isfinite(pooled), levels, NOT_FINITE).astype(np.uint8)
    return {
        "low": low,
        "high": high,
        "not_finite": numbers.size - finite.size,
        "block": block,
        "heat": base64.b64encode(cells.tobytes()).decode(),
    }


def _pooled(numbers: Array) -> tuple[Array, list[int]]:
    """Each block of a large sheet gives its most extreme element, so that none goes unseen."""
    block = [-(-n // most) for n, most in zip(numbers.shape, HEAT_SIZE, strict=True)]
    padded = np.pad(numbers, [(0, -n % b) for n, b in zip(numbers.shape, block, strict=True)])
    rows, columns = (n // b for n, b in zip(padded.shape, block, strict=True))
    split = padded.reshape(rows, block[0], columns, block[1])
    blocks = split.swapaxes(1, 2).reshape(rows, columns, -1)
    return np.take_along_axis(blocks, _size(blocks).argmax(2)[..., None], 2)[..., 0], block


def with_element(array: Array, row: int, column: int, text: str) -> Array:
    """A copy with one element of its sheet read from `text`."""
    edited = array.copy()
    element, text = scalar_type_of(array.dtype), text.strip()
    assert element is not None
    try:
        if element.kind == "bool":
            number: Any = {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        else:
            number = {"float": float, "complex": complex}.get(element.kind, int)(text)
        with np.errstate(all="ignore"):
            as_sheet(edited)[row, column] = number
    except (ValueError, KeyError, OverflowError):
        raise Error(f"`{text:.40}` is not a value of {element}") from None
    stored = as_sheet(edited)[row, column]
    if int(stored) != number if element.is_integer else not _is_rounding(text, number, stored):
        raise Error(f"`{text:.40}` does not fit in {element}, where it would be {stored}")
    return edited


def _is_rounding(text: str, number: complex, stored: Any) -> bool:
    """Whether what was typed has at most been rounded: not to 0, to infinity or to a limit."""
    if any(float(numeral) in (0, math.inf) for numeral in _NONZERO_NUMERAL.findall(text)):
        return False  # It is beyond even Python's floats.
    wide = complex(in_f64(np.asarray(stored)))
    parts = [wide.real, wide.imag], [number.real, number.imag]
    return bool(np.allclose(*parts, rtol=0.5, atol=0, equal_nan=True))
