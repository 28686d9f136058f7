"""Making traced arrays where NumPy would make ordinary ones.

`np.zeros(n)` gets no traced argument, so NumPy does not hand the call to us, and `out[i] = x` then
fails. A function that fails so is traced a second time. While that runs, and only in the user's own
code, such names stand for the functions here, and outside arrays that it names are traced too.
"""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from workbench.frontend.tracing.places import is_library_file
from workbench.frontend.tracing.recording import RECORDING
from workbench.frontend.tracing.statistics import log_softmax, log_sum_exp, softmax
from workbench.frontend.tracing.traced import (
    Traced,
    are_known,
    as_traced,
    constant_array,
    on_numbers,
)

_MAKERS = (
    "linspace zeros ones empty zeros_like ones_like empty_like full_like eye identity tri arange"
)
_SCALARS = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 complex64"


def _maker(name: str) -> Callable[..., Any]:
    original = getattr(np, name)

    def make(*args: Any, **kwargs: Any) -> Any:
        is_handed_to_us = "like" in kwargs or name.endswith(("_like", "linspace"))
        if is_handed_to_us and any(isinstance(x, Traced) for x in (*args, *kwargs.values())):
            return original(*args, **kwargs)
        return on_numbers(original, args, kwargs)

    return make


def _as_array(original: Callable[..., Any], copies: bool) -> Callable[..., Any]:
    def convert(x: Any, dtype: Any = None, **options: Any) -> Any:
        if not isinstance(x, Traced) and are_known([x]):
            made = on_numbers(original, [x, dtype], options)
            return _read_only(made) if isinstance(x, np.ndarray) and not copies else made
        array: Any = x if isinstance(x, Traced) and not x.is_scalar else as_traced(x)
        array.is_scalar = False
        is_copy = options.pop("copy", copies)
        if original is np.ascontiguousarray:
            array = np.atleast_1d(array)
            array = array if array.memory.flags.c_contiguous else array.copy()
        for name in options:
            raise TypeError(f"wb.trace does not support `{name}=` in np.{original.__name__}")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(is_copy))

    return convert


def _full(shape: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Any:
    if are_known([fill_value]):
        return on_numbers(np.full, [shape, fill_value, dtype], options)
    options["like"] = as_traced(fill_value)
    return np.full(shape, fill_value, dtype, **options)


class _ScalarType(type):
    """`np.float32` as a function of traced values. It still serves as a dtype."""

    def __call__(cls, x: Any = 0) -> Any:
        real = cls.__bases__[0]
        return real(x) if are_known([x]) and not isinstance(x, Traced) else as_traced(x, real)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, cls.__bases__[0])

    def __eq__(cls, other: Any) -> bool:
        return other is cls or other == cls.__bases__[0]

    def __hash__(cls) -> int:
        return hash(cls.__bases__[0])


@functools.cache
def _stand_ins() -> dict[str, dict[str, Any]]:
    """By module and name."""
    in_numpy = {name: _maker(name) for name in _MAKERS.split()}
    in_numpy |= {name: _ScalarType(name, (getattr(np, name),), {}) for name in _SCALARS.split()}
    for name in ("array", "asarray", "asanyarray", "ascontiguousarray"):
        in_numpy[name] = _as_array(getattr(np, name), copies=name == "array")
    return {
        "numpy": in_numpy | {"full": _full},
        "scipy": {"special": _Proxy("scipy.special")},
        "scipy.special": {"softmax": softmax, "log_softmax": log_softmax, "logsumexp": log_sum_exp},
    }


class _Proxy(ModuleType):
    """A library, as the user's code sees it. NumPy is left alone: its own C code calls it."""

    def __getattr__(self, name: str) -> Any:
        real, recording = getattr(sys.modules[self.__name__], name), RECORDING.get(None)
        if recording is None or not recording.has_stand_ins:  # Another thread.
            return real
        return _stand_ins()[self.__name__].get(name, real)


_one_at_a_time = threading.RLock()


@contextlib.contextmanager
def standing_in(function: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """Gives the function to call in place of this one."""
    loaded = {name: sys.modules[name] for name in _stand_ins() if name in sys.modules}
    proxies = {id(module): _Proxy(name) for name, module in loaded.items()}
    functions = {
        id(getattr(module, name)): stand_in
        for library, module in loaded.items()
        for name, stand_in in _stand_ins()[library].items()
        if name in vars(module)
    }
    with _one_at_a_time, contextlib.ExitStack() as afterwards:
        for scope in _users_scopes():  # For the methods and other modules that the function calls.
            for name, x in list(scope.items()):
                if id(x) in proxies:
                    afterwards.callback(scope.__setitem__, name, x)
                    scope[name] = proxies[id(x)]
        yield _Rebinder(functions | proxies).swapped(function)


def _users_scopes() -> list[dict[str, Any]]:
    scopes = (vars(x) for x in list(sys.modules.values()) if type(x) is ModuleType)
    return [
        scope
        for scope in scopes
        if scope.get("__name__") == "__main__"
        or (str(scope.get("__file__")).endswith(".py") and not is_library_file(scope["__file__"]))
    ]


class _Rebinder:
    """Copies the user's functions, with stand-ins for what they name outside themselves."""

    def __init__(self, stand_ins: dict[int, Any]) -> None:
        self._swapped = dict(stand_ins)

    def swapped(self, x: Any) -> Any:
        if id(x) not in self._swapped:
            if type(x) is np.ndarray:
                self._swapped[id(x)] = _read_only(constant_array(x))
            elif inspect.isfunction(x) and not is_library_file(x.__code__.co_filename):
                self._copy(x)
        return self._swapped.get(id(x), x)

    def _copy(self, old: FunctionType) -> None:
        scope, cells = dict(old.__globals__), tuple(CellType() for _ in old.__closure__ or ())
        new = FunctionType(old.__code__, scope, old.__name__, old.__defaults__, cells)
        self._swapped[id(old)], new.__kwdefaults__ = new, old.__kwdefaults__
        scope |= {name: self.swapped(scope[name]) for name in _names(old.__code__) & set(scope)}
        for cell, original in zip(cells, old.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                cell.cell_contents = self.swapped(original.cell_contents)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(x) for x in code.co_consts if isinstance(x, CodeType)))


def _read_only(x: Any) -> Any:
    """A write could not reach the real array."""
    return np.broadcast_to(x, x.shape) if isinstance(x, Traced) else x
