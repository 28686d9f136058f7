"""The files that commands read and write."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np

from workbench.dialects.func import Function
from workbench.ir import Array, Error, Location
from workbench.syntax.source import read_stream, read_text


def program_text(file: str) -> tuple[str, str]:
    """The text of a file, or of standard input for `-`, and the name that errors give it."""
    if file == "-":
        if sys.stdin is None:
            raise Error("standard input is closed")
        return read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>"
    return read_text(file), file


def load_inputs(paths: Sequence[Path], function: Function) -> list[Array]:
    """A `.npy` file has no name for bf16, and gives it back as raw bytes."""
    arrays = list(map(_load, paths))
    for position, (array, type) in enumerate(
        zip(arrays, function.function_type.inputs, strict=False)
    ):
        if array.dtype.kind == type.dtype.kind == "V" and array.itemsize == type.dtype.itemsize:
            arrays[position] = array.view(type.dtype)
    return arrays


def _load(path: Path) -> Array:
    try:
        array = np.load(path, allow_pickle=False)
    except OSError as problem:
        raise Error(f"cannot read this file: {problem.strerror}", Location(str(path))) from None
    except MemoryError:
        raise Error("there is not enough memory for this array", Location(str(path))) from None
    except (ValueError, EOFError, BadZipFile, TokenError):
        array = None
    if not isinstance(array, np.ndarray):
        raise Error("this is not one array of numbers, as np.save writes", Location(str(path)))
    return array


def refuse_to_overwrite(path: Path) -> None:
    """Earlier results may be replaced. No program or input is one, under any name or link."""
    if not (os.path.isfile(path) and os.path.getsize(path)):
        return
    with contextlib.suppress(BadZipFile, OSError), ZipFile(path) as archive:
        if all(name == f"arr_{n}.npy" for n, name in enumerate(archive.namelist())):
            return
    cause = "this file exists and does not hold earlier results, so it is left as it is"
    raise Error(cause, Location(str(path)))


def save_results(path: Path, arrays: Sequence[Array]) -> None:
    """As `np.savez` names them: arr_0, arr_1, ..."""
    try:
        with path.open("wb") as file:
            np.savez(file, *arrays)
    except OSError as problem:
        raise Error(f"cannot write this file: {problem.strerror}", Location(str(path))) from None
