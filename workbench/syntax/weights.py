"""Weights are not text. A program names them, as `dense_resource<name>`, and they stay arrays.

A frontend says which arrays are weights. Any view of one, as passes make them, is then one too.
"""

import contextlib
import functools
import re
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import numpy as np

from workbench.ir import LARGE_CONSTANT, Array, owner_of, splat_of
from workbench.limits import MAX_TEXT_BYTES

CHECKSUM = re.compile(r"\.([0-9a-f]{8})$")
"""A name ends with one, so that two models' weights are never mistaken for each other."""

_STORABLE = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)")  # In a safetensors file.

View = tuple[int, tuple[int, ...], tuple[int, ...], np.dtype]
"""Its offset in bytes, its shape, its strides and its elements."""


def checksum(array: Array) -> str:
    return f"{zlib.crc32(array.ravel().view(np.uint8).data):08x}"


class _Weights:
    """One array, and the views of it that have been printed."""

    def __init__(self, owner: Array, stem: str) -> None:
        self.owner, self.stem = weakref.ref(owner), stem
        self.views: dict[str, View] = {}

    @functools.cached_property
    def _checksum(self) -> str:
        return checksum(np.asarray(self.owner()))

    def name_of(self, array: Array, owner: Array) -> str:
        view = array.ctypes.data - owner.ctypes.data, array.shape, array.strides, array.dtype
        is_whole = array.flags.c_contiguous and owner.flags.c_contiguous
        layout = "" if is_whole and array.nbytes == owner.nbytes else repr(view)
        name = f"{self.stem}.{zlib.crc32(layout.encode(), int(self._checksum, 16)):08x}"
        self.views[name] = view
        return name


_known: dict[int, _Weights] = {}  # By the id of the array that owns the memory.
_naming: ContextVar[Callable[[Array], str | None] | None] = ContextVar("naming", default=None)


def as_weights(array: Array, name: str) -> Array:
    """A read-only view of the array, which constants share, and which is printed by this name."""
    owner = owner_of(array)
    if id(owner) not in _known:
        _known[id(owner)] = _Weights(owner, re.sub(r"[^\w.]|^(?=\d)", "_", name, flags=re.ASCII))
        weakref.finalize(owner, _known.pop, id(owner), None)
    return np.broadcast_to(array, array.shape)


def is_large(array: Array) -> bool:
    is_storable = _STORABLE.fullmatch(array.dtype.name)
    return array.size > LARGE_CONSTANT and bool(is_storable) and splat_of(array) is None


def stem_of(array: Array) -> str | None:
    """The name that weights were given. An array too long for any text is weights anyway."""
    if not is_large(array):
        return None
    if 2 * array.nbytes > MAX_TEXT_BYTES:
        as_weights(array, "constant")
    weights = _known.get(id(owner_of(array)))
    return weights.stem if weights else None


def resource_name(array: Array) -> str | None:
    """The name to print for an array; or None, to print its elements."""
    if naming := _naming.get():
        return naming(array)
    return _known[id(owner := owner_of(array))].name_of(array, owner) if stem_of(array) else None


@contextlib.contextmanager
def setting_aside(is_wanted: Callable[[Array], object]) -> Iterator[dict[str, Array]]:
    """What is printed in this block leaves some arrays out. Gives those, by name."""
    arrays: dict[str, Array] = {}

    def name_for(array: Array) -> str | None:
        if not is_wanted(array):
            return None
        stem, dense = stem_of(array) or "constant", np.ascontiguousarray(array)
        name = f"{stem}.{checksum(dense)}"
        while not _same(arrays.setdefault(name, dense), dense):
            name = f"_{name}"
        return name

    token = _naming.set(name_for)
    try:
        yield arrays
    finally:
        _naming.reset(token)


def _same(a: Array, b: Array) -> bool:
    return a is b or (a.shape, a.dtype, a.tobytes()) == (b.shape, b.dtype, b.tobytes())


def in_this_process(name: str, shape: tuple[int, ...]) -> Array | None:
    """Weights that were printed by this name, while some module still holds them."""
    for weights in list(_known.values()):
        if name in weights.views and (owner := weights.owner()) is not None:
            offset, sizes, strides, dtype = weights.views[name]
            memory = np.ndarray(sizes, dtype, owner.ravel("K").view(np.uint8), offset, strides)
            fits = memory.size == np.prod(shape)  # A reshape keeps the name.
            return as_weights(memory.reshape(shape) if fits else memory, weights.stem)
    return None
