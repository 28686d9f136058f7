"""What a program prints, as further outputs: the text, and then the numbers of each type."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from workbench.dialects.extras.runner import printed_elements
from workbench.dialects.func import Function
from workbench.dialects.shared.console import Transcript
from workbench.ir import Array, ScalarType, Type, module_of

TEXT = "the printed text"

_PRINTED: WeakKeyDictionary[Function, list[ScalarType] | None] = WeakKeyDictionary()


class Outputs(list[Array]):
    """`titles` has a name for each output that was printed, by its number."""

    titles: Mapping[int, str] = {}


def _elements(function: Function) -> list[ScalarType] | None:
    if function not in _PRINTED:
        _PRINTED[function] = printed_elements(module_of(function))
    return _PRINTED[function]


def printed_titles(function: Function) -> list[str]:
    elements = _elements(function)
    return [] if elements is None else [TEXT, *(f"the printed {element}" for element in elements)]


def with_printed(
    function: Function,
    outputs: Sequence[Array],
    transcript: Transcript,
    dtype: Callable[[Type], np.dtype[Any]] = lambda type: type.dtype,
) -> Outputs:
    """`function` is the input program, so that every stage gives as many outputs."""
    result, elements = Outputs(outputs), _elements(function)
    if elements is not None or transcript.text:
        result.titles = dict(enumerate(printed_titles(function), len(outputs)))
        result.append(np.frombuffer("".join(transcript.text).encode(errors="replace"), np.uint8))
    for element in elements or ():
        numbers = transcript.numbers.get(element) or [np.empty(0)]
        result.append(np.concatenate(numbers).astype(dtype(element)))
    return result


def title_of(outputs: Sequence[Array], number: int) -> str | None:
    return outputs.titles.get(number) if isinstance(outputs, Outputs) else None


def arrays_among(outputs: Sequence[Array]) -> list[Array]:
    """Those that can be shown as a table: all but the text."""
    return [x for number, x in enumerate(outputs) if title_of(outputs, number) != TEXT]


def first_other_line(actual: Array, expected: Array) -> str:
    """In these texts, the name of a type stands for each number."""
    texts = (x.tobytes().decode(errors="replace").splitlines(True) for x in (actual, expected))
    for number, lines in enumerate(itertools.zip_longest(*texts), 1):
        if lines[0] != lines[1]:
            got, wanted = (f"`{line.rstrip()[:80]}`" if line else "nothing" for line in lines)
            return f"as line {number} it prints {got}, not {wanted}"
    return "it prints other text"
