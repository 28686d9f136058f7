"""The table that says how each NumPy call is translated."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from workbench.ir import Error

Translation = TypeVar("Translation", bound=Callable[..., Any])

TRANSLATIONS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each NumPy function, for each (ufunc, method), and for `x[...]`."""


def translates(*originals: Any) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(originals, translation))
        return translation

    return register


def translate(key: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if key not in TRANSLATIONS:
        raise Error(f"wb.trace does not support {name}")
    try:
        inspect.signature(TRANSLATIONS[key]).bind(*args, **kwargs)
    except TypeError as problem:
        raise Error(f"wb.trace does not support {name} with these arguments: {problem}") from None
    try:
        return TRANSLATIONS[key](*args, **kwargs)
    except (ValueError, TypeError, IndexError, OverflowError) as problem:
        raise Error(f"{name}: {problem}") from problem
