"""Checking the arrays that a user passes against a function's signature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.func import Function
from workbench.ir import (
    Array,
    Error,
    Type,
    VectorType,
    compatible,
    counted,
    scalar_type_of,
    type_list,
)

Results = Any
"""One array; or a tuple, if the function has several results or none."""


class Arguments(NamedTuple):
    arrays: list[Array]
    vscale: int


def bind_arguments(
    function: Function, inputs: Sequence[Any], vscale: int | None = None
) -> Arguments:
    """The inputs as arrays of exactly the declared types, and the `vscale` that they imply."""
    types = function.function_type.inputs
    if len(inputs) != len(types):
        wanted = f"{counted(len(types), 'input')} ({type_list(types)})"
        raise Error(
            f"@{function.sym_name} takes {wanted}, but got {len(inputs)}", function.location
        )
    if vscale is not None and (not isinstance(vscale, int) or vscale < 1):
        raise Error(f"vscale must be a positive integer, not {vscale!r}")
    arrays = []
    for position, (given, type) in enumerate(zip(inputs, types, strict=True)):
        try:
            array = _as_array(given, type, function.may_write(position))
            vscale = _check_shape(array, type, vscale)
        except ValueError as problem:
            cause = f"input {position} of @{function.sym_name} must be {type}, but {problem}"
            raise Error(cause, function.location) from None
        arrays.append(array)
    return Arguments(arrays, vscale or 1)


def _as_array(given: Any, type: Type, is_written: bool) -> Array:
    """An array must have the right element type. Python numbers and lists are converted."""
    if type.element.kind == "none":
        raise ValueError("Workbench cannot pass values of that type")
    if is_written:
        if not (isinstance(given, np.ndarray) and given.flags.writeable):
            raise ValueError("it is not a NumPy array that can be written to")
    elif not hasattr(given, "dtype"):
        return _from_python(given, type)
    array = np.asarray(given)
    if scalar_type_of(array.dtype) != scalar_type_of(type.dtype):
        raise ValueError(f"it holds {array.dtype}; convert it with .astype('{type.dtype}')")
    if is_written and not array.dtype.isnative:
        raise ValueError("its bytes are not in this machine's order")
    return array.astype(type.dtype, copy=False)


def _from_python(given: Any, type: Type) -> Array:
    try:
        natural = np.array(given)
        with np.errstate(all="ignore"):
            array = np.array(given, type.dtype)
    except (ValueError, TypeError, OverflowError):
        natural = array = np.array(None)
    if natural.dtype.kind not in "biufc" or (type.element.is_integer and (array != natural).any()):
        raise ValueError(f"{given!r:.60} is not an array of {type.element}")
    return array


def _check_shape(array: Array, type: Type, vscale: int | None) -> int | None:
    shape = type.shape
    if isinstance(type, VectorType) and any(type.scalable) and array.ndim == type.rank:
        dim = type.scalable.index(True)
        vscale = vscale or max(1, array.shape[dim] // type.shape[dim])
        shape = type.shape_at(vscale)
    if not compatible(array.shape, shape):
        scaled = (
            f" (vscale is {vscale})" if isinstance(type, VectorType) and any(type.scalable) else ""
        )
        raise ValueError(f"its shape is {array.shape}{scaled}")
    return vscale


def pack_results(arrays: Sequence[Array]) -> Results:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)
