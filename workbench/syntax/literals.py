"""Numbers and `dense<...>` literals, read into NumPy arrays and written back without loss."""

import math
import re
from typing import Any

import numpy as np

from workbench.ir import Array, ScalarType, Type, cast, counted, splat_of
from workbench.limits import LARGE_BYTES, lack_of_memory

NUMBER = re.compile(r"[-+]?(?:0x[0-9a-fA-F]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)|true|false")
_PIECE = re.compile(rf"//[^\n]*|({NUMBER.pattern}|\S)")
_BYTES_PER_NUMBER = 150  # While it is being read, as Python objects.
_HEX_ABOVE = 100  # Elements. MLIR, too, writes longer constants as one hexadecimal string.


class Misprint(ValueError):
    """A fault at one place in the body of a literal, which may be many lines long."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause)
        self.offset = offset


def read_numbers(words: list[str], element: ScalarType) -> Array:
    """Turn words into an array. Raises ValueError, with the cause, for one that does not fit."""
    if element.is_integer:
        values = [_integer(word, element) for word in words]
        return np.array(values, np.uint64).astype(element.dtype)
    if any(word in ("true", "false") for word in words):
        raise ValueError(f"true and false are not values of {element}")
    with np.errstate(over="ignore"):
        array = cast(np.array([0.0 if "x" in w else float(w) for w in words]), element.dtype)
    bits = array.view(f"u{array.itemsize}")
    for position, word in enumerate(words):
        if "x" in word:  # A hexadecimal float is the bits themselves: 0xFF800000 is -inf in f32.
            if not 0 <= int(word, 16) < 2**element.bits:
                raise ValueError(f"{word[:40]} is not the {element.bits} bits of an {element}")
            bits[position] = int(word, 16)
    return array


def _integer(word: str, element: ScalarType) -> int:
    try:
        value = (
            {"true": 1, "false": 0}[word]
            if word[0] in "tf"
            else int(word, 16 if "x" in word else 10)
        )
    except ValueError:
        raise ValueError(f"{word[:40]} is not an integer, as {element} needs") from None
    lowest = 0 if element.kind == "uint" else -(2 ** (element.bits - 1))
    if not lowest <= value < 2**element.bits:
        raise ValueError(f"{word[:40]} does not fit in {element}")
    return value % 2**element.bits


def read_dense(body: str, type: Type) -> Array:
    """The array that `dense<body> : type` stands for. A splat takes the memory of one element."""
    body = body.strip()
    if not type.is_static:
        raise ValueError(f"a constant needs every size to be known, but its type is {type}")
    if body.startswith('"0x'):
        return read_bytes(bytes.fromhex(body[3:-1]), type)
    if not body:
        if type.size:
            raise ValueError(
                f"this literal is empty, but {type} has {counted(type.size, 'element')}"
            )
        return np.zeros(type.shape, type.dtype)
    needed = body.count(",") * _BYTES_PER_NUMBER
    if needed >= LARGE_BYTES and (shortage := lack_of_memory(needed)):
        raise ValueError(f"reading this literal {shortage}; pass it as an input instead")
    shape, words = _flatten(body, type.element)
    array = read_numbers(words, type.element.real)
    array = array.view(type.dtype)  # Complex numbers came as pairs.
    if not shape:
        return np.broadcast_to(array.reshape(()), type.shape)
    if shape != type.shape and not (math.prod(shape) == type.size == 0):
        raise ValueError(f"this literal has shape {list(shape)}, but its type is {type}")
    return array.reshape(type.shape)


def read_bytes(data: bytes, type: Type) -> Array:
    """Little-endian raw data: every element, or one to repeat."""
    if type.element.kind == "bool" and len(data) != type.size:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        if data in (b"\x00", b"\xff"):
            data = bits[:1].tobytes()
        elif len(data) == -(-type.size // 8):
            data = bits[: type.size].tobytes()
    if len(data) not in (type.dtype.itemsize, type.size * type.dtype.itemsize):
        raise ValueError(f"{counted(len(data), 'byte')} of data do not fill a {type}")
    array = (
        np.frombuffer(data, np.uint8) != 0
        if type.element.kind == "bool"
        else np.frombuffer(data, type.dtype)
    )
    return np.broadcast_to(
        array.reshape(()) if array.size == 1 else array.reshape(type.shape), type.shape
    )


def _flatten(body: str, element: ScalarType) -> tuple[tuple[int, ...], list[str]]:
    """Check the nesting of a literal, and return its shape and its numbers in order."""
    words: list[str] = []
    remaining = [piece for piece in reversed(_PIECE.findall(body)) if piece]

    def take(wanted: str) -> None:
        if not remaining or remaining.pop() != wanted:
            raise ValueError(f"expected `{wanted}` in this literal of {element}")

    def number() -> None:
        word = remaining.pop() if remaining else "nothing"
        if not NUMBER.fullmatch(word):
            raise ValueError(f"expected a number in this literal, but found `{word}`")
        words.append(word)

    def item(depth: int) -> tuple[int, ...]:
        if remaining[-1:] == ["["] and depth < 64:
            take("[")
            shapes = [] if remaining[-1:] == ["]"] else [item(depth + 1)]
            while remaining[-1:] == [","]:
                take(",")
                shapes.append(item(depth + 1))
            take("]")
            if len(set(shapes)) > 1:
                raise ValueError("the rows of this literal differ in length")
            return (len(shapes), *(shapes[0] if shapes else ()))
        if element.kind == "complex":
            for opening in "(,":
                take(opening)
                number()
            take(")")
        else:
            number()
        return ()

    try:
        shape = item(0)
        if remaining:
            raise ValueError(f"unexpected `{remaining.pop()}` in this literal")
    except ValueError as problem:
        starts = [0, *(piece.start() for piece in _PIECE.finditer(body) if piece[1])]
        raise Misprint(str(problem), starts[-len(remaining) - 1]) from None
    return shape, words


def write_number(number: Any, element: ScalarType) -> str:
    if element.kind == "bool":
        return "true" if number else "false"
    if element.is_integer:
        return str(int(number))
    if element.kind == "complex":
        return (
            f"({write_number(number.real, element.real)},{write_number(number.imag, element.real)})"
        )
    if not math.isfinite(number):
        return "0x" + number.tobytes()[::-1].hex().upper()
    spellings = (f"{float(number):.{digits}e}" for digits in range(6, 17))
    with np.errstate(over="ignore"):
        return next(text for text in spellings if element.dtype.type(float(text)) == number)


def write_dense(array: Array, element: ScalarType) -> str:
    """What stands between the brackets of `dense<...>`."""

    def rows(part: Any) -> str:
        return f"[{', '.join(map(rows, part))}]" if part.ndim else write_number(part, element)

    if array.size == 0:
        return ""
    if (splat := splat_of(array)) is not None:
        return write_number(splat, element)
    if array.size > _HEX_ABOVE and element.kind != "bool":
        return f'"0x{array.tobytes().hex().upper()}"'
    return rows(array)
