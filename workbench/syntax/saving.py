"""A module on disk: its text in one file, and its large constants in a safetensors file beside."""

import os
from collections.abc import Mapping
from pathlib import Path

from workbench.ir import Array, Error, Location, Module, hooks
from workbench.syntax.weights import CHECKSUM, as_weights, checksum, is_large, setting_aside

_OURS = {"written_by": "workbench"}


def weights_file(program: str | os.PathLike[str]) -> Path:
    return Path(program).expanduser().with_suffix(".safetensors")


def save(module: Module, path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or Path(path).suffix != ".mlir":
        raise Error(f"a module is saved in a file whose name ends with .mlir, not in {path!r}")
    file = Path(path).expanduser()
    with setting_aside(is_large) as arrays:
        text = f"{module}\n"
    write_weights(arrays, file)
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as problem:
        raise Error(f"cannot write this file: {problem.strerror}", Location(str(file))) from None
    return file


hooks.save = save


def write_weights(arrays: Mapping[str, Array], program: Path) -> None:
    """A checkpoint often has the very name that these would get, and is left alone."""
    if not arrays:
        return
    import safetensors.numpy

    file = weights_file(program)
    try:
        if file.exists() and not _is_ours(file):
            raise Error(
                "the weights would replace this file, which Workbench did not write; move it, or "
                "choose another name",
                Location(str(file)),
            )
        safetensors.numpy.save_file(dict(arrays), file, _OURS)
    except (OSError, safetensors.SafetensorError) as problem:
        raise Error(f"cannot write this file: {problem}", Location(str(file))) from None


def _is_ours(file: Path) -> bool:
    import safetensors

    try:
        with safetensors.safe_open(file, "numpy") as opened:
            return opened.metadata() == _OURS
    except safetensors.SafetensorError:
        return False


def read_weights(program: str | os.PathLike[str], name: str) -> Array:
    """One array from the file beside a program. A ValueError says why there is none."""
    import safetensors

    file = weights_file(program)
    if not file.is_file():
        raise ValueError(f"{file} is missing; `m.save` writes it, and it must stay beside the text")
    try:
        with safetensors.safe_open(file, "numpy") as opened:
            if name not in opened.keys():  # noqa: SIM118 (It is no dict.)
                raise ValueError(f"{file} lacks them, so it belongs to another program")
            array = opened.get_tensor(name)
    except (OSError, TypeError, AttributeError, safetensors.SafetensorError) as problem:
        raise ValueError(f"{file} cannot be read as a safetensors file ({problem})") from None
    if (stated := CHECKSUM.search(name)) and stated[1] != checksum(array):
        raise ValueError(f"their numbers in {file} are not those that were saved")
    return as_weights(array, CHECKSUM.sub("", name))
