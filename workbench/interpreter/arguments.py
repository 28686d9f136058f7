"""Checking the arrays that a user passes against a function's signature."""

import contextlib
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.func import Function
from workbench.ir import Array, Error, cast, counted
from workbench.ir.types import Type, VectorType, compatible, scalar_type_of, type_list
from workbench.limits import LARGE_BYTES, lack_of_memory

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
        cause = f"@{function.sym_name} takes {wanted}, but got {len(inputs)}"
        if any("jax.const" in extras for extras in function.arg_attrs or ()):
            cause += "; those marked jax.const are constants, which wb.from_jax keeps in the text"
        raise Error(cause, function.location)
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
    if is_written and not (isinstance(given, np.ndarray) and given.flags.writeable):
        raise ValueError("it is not a NumPy array that can be written to")
    if isinstance(given, np.ndarray) and np.any(getattr(given, "mask", False)):
        raise ValueError("it has masked elements; give them a value with .filled(0)")
    array = _read(given, type)
    if not hasattr(given, "dtype"):
        return _from_python(given, array, type)
    if scalar_type_of(array.dtype) != scalar_type_of(type.dtype):
        raise ValueError(f"it holds {array.dtype}; convert it with .astype('{type.dtype}')")
    if is_written and not array.dtype.isnative:
        raise ValueError("its bytes are not in this machine's order")
    is_copied = not (array.flags.c_contiguous and array.dtype.isnative)
    if is_copied and array.nbytes >= LARGE_BYTES and (shortage := lack_of_memory(array.nbytes)):
        raise ValueError(f"a copy of it in row-major order {shortage}")
    return array.astype(type.dtype, copy=False)


def _read(given: Any, type: Type) -> Array:
    if isinstance(given, range) and given[LARGE_BYTES:]:
        raise ValueError("it is a very long range; make an array of it with np.arange")
    try:
        return np.asarray(given)
    except Exception as problem:  # Another library's array may raise anything.
        if isinstance(given, list | tuple) and "inhomogeneous" in str(problem):
            raise ValueError("its rows differ in length") from None
        cause = str(problem).partition("\n")[0]
        raise ValueError(f"NumPy cannot read this {given.__class__.__name__}: {cause}") from None


def _from_python(given: Any, natural: Array, type: Type) -> Array:
    """Floats are rounded to the type. Nothing else about a number may get lost."""
    found = scalar_type_of(natural.dtype)
    if found and (found.kind != "complex" or type.element.kind == "complex"):
        with contextlib.suppress(ValueError, TypeError, OverflowError), np.errstate(all="ignore"):
            if not type.element.is_integer:
                return cast(natural, type.dtype, copy=True)
            if ((array := np.array(given, type.dtype)) == natural).all():
                return array
    raise ValueError(f"{reprlib.repr(given)} is not an array of {type.element}")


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


def unpack_results(results: Results) -> list[Array]:
    return [np.asarray(x) for x in (results if isinstance(results, tuple) else [results])]
