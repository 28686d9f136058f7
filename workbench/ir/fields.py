"""How an op declares its operands and attributes.

    class Transpose(Operation):
        operand = Operand(TensorType)
        permutation = Attr(INTS)

Each field is a descriptor, so `op.operand` is a Value and `op.permutation` a tuple of ints.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from workbench.ir.affine import AffineMap
from workbench.ir.attributes import UNIT, Array, DenseArray, DialectAttribute, Symbol, Typed
from workbench.ir.types import I32, I64, INDEX, FunctionType, TensorType, Type, scalar_type_of

if TYPE_CHECKING:
    from workbench.ir.operation import Operation, Value

T = TypeVar("T")

_LONGEST_LIST = 2**16  # A few letters of `dense<0>` can stand for a list of any length.


class OperandField:
    """One named operand, or one named run of operands."""

    name: str
    position: int
    variadic = False

    def __init__(self, *accepts: type[Type] | Type) -> None:
        self.accepts = accepts

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def allows(self, type: Type) -> bool:
        return not self.accepts or any(
            type == wanted if isinstance(wanted, Type) else isinstance(type, wanted)
            for wanted in self.accepts
        )


class Operand(OperandField):
    def __get__(self, op: Operation, owner: type) -> Value:
        if op._variadic_fields:
            return op.operand_groups[self.position][0]
        return op.operands[self.position]


class Operands(OperandField):
    variadic = True

    def __get__(self, op: Operation, owner: type) -> tuple[Value, ...]:
        return op.operand_groups[self.position]


class OptionalOperand(OperandField):
    variadic = True

    def __get__(self, op: Operation, owner: type) -> Value | None:
        return next(iter(op.operand_groups[self.position]), None)


class IndexList(OperandField):
    """Indices of which some are literals and some are operands: `[%i, 0]`.

    The attribute `key` has the literals, and FROM_OPERAND in the other places.
    """

    variadic = True
    FROM_OPERAND = -(2**63)

    def __init__(self, key: str) -> None:
        super().__init__(INDEX)
        self.key = key

    def __get__(self, op: Operation, owner: type) -> list[int | Value]:
        operands = iter(op.operand_groups[self.position])
        return self.fill(op, operands)

    def fill(self, op: Operation, operands: Iterator[Any]) -> list[Any]:
        return [next(operands) if n == self.FROM_OPERAND else n for n in op.attributes[self.key]]

    def split(self, items: Sequence[Any]) -> tuple[list[int], list[Value]]:
        """The attribute and the operands that stand for `items`."""
        literals = [n if isinstance(n, int) else self.FROM_OPERAND for n in items]
        return literals, [n for n in items if not isinstance(n, int)]


@dataclass(frozen=True)
class Kind(Generic[T]):
    """What an attribute holds.

    `read` takes any of its spellings, old or new, to the one Python value that passes work with,
    and raises ValueError or TypeError on anything else. `write` gives today's spelling back.
    `short` names the abbreviation that custom forms use (see `syntax/template.py`).
    """

    description: str
    read: Callable[[Any], T]
    write: Callable[[T], Any] = lambda value: value
    short: str = "attribute"


REQUIRED: Any = object()


class Attr(Generic[T]):
    """A declared attribute. `key` is its name in the text, where that differs from the field's."""

    def __init__(self, kind: Kind[T], default: T | None = REQUIRED, key: str = "") -> None:
        self.kind = kind
        self.default: Any = default
        self.name = self.key = key

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.key = name, self.key or name

    def __get__(self, op: Operation, owner: type) -> T:
        return op.attributes.get(self.key, self.default)


def _plain(raw: Any) -> Any:
    """Strip the type from a literal."""
    match raw:
        case Typed(value):
            return value
        case DenseArray(values):
            return values
    return raw


def _items(raw: Any) -> Iterable[Any]:
    values = _plain(raw)
    if not isinstance(values, np.ndarray):
        return values
    if max(values.size, *values.shape, 0) > _LONGEST_LIST:
        raise ValueError
    return np.atleast_1d(values)


def instance_of(wanted: type[T]) -> Callable[[Any], T]:
    def read(raw: Any) -> T:
        if not isinstance(raw, wanted):
            raise TypeError
        return raw

    return read


def _int(raw: Any) -> int:
    return operator.index(_plain(raw))


def _ints(raw: Any) -> tuple[int, ...]:
    return tuple(map(_int, _items(raw)))


def _pairs(raw: Any) -> tuple[tuple[int, int], ...]:
    return tuple((low, high) for low, high in map(_ints, _items(raw)))


def _write_pairs(pairs: tuple[tuple[int, int], ...]) -> Typed:
    return Typed(np.array(pairs, np.int64).reshape(-1, 2), TensorType((len(pairs), 2), I64))


def _elements(raw: Any) -> Array:
    array = np.asarray(_plain(raw))
    if scalar_type_of(array.dtype) is None:
        raise TypeError
    return array


def _flag(raw: Any) -> bool:
    """A flag is on by being there, so `flag = false` would say the opposite of what it does."""
    if not _plain(raw):
        raise ValueError
    return True


def _symbol(raw: Any) -> Symbol:
    return Symbol((raw,)) if isinstance(raw, str) else instance_of(Symbol)(raw)


INT = Kind("an integer", _int, short="int")
INTS = Kind("a list of integers", _ints, DenseArray, short="ints")
SEGMENT_SIZES = Kind("a list of integers", _ints, lambda sizes: DenseArray(sizes, I32))
INT_LIST = Kind("a list of integers", _ints, short="ints")
PAIRS = Kind("a list of [low, high] pairs", _pairs, _write_pairs, short="pairs")
BOOL = Kind("true or false", instance_of(bool))
BOOLS = Kind("a list of true or false", lambda raw: tuple(map(bool, _ints_or_bools(raw))))
FLAG = Kind("a unit attribute, or left out", _flag, lambda value: UNIT, short="flag")
FLOAT = Kind("a number", lambda raw: float(_plain(raw)))
STRING = Kind("a string", instance_of(str))
NAME = Kind("a string", instance_of(str), short="name")
SYMBOL = Kind("a symbol, such as @f", _symbol)
TYPE = Kind("a type", instance_of(Type))
SIGNATURE = Kind("a function type", instance_of(FunctionType))
MAP = Kind("an affine map", instance_of(AffineMap))
ELEMENTS: Kind[Array] = Kind("a literal", _elements)
ANY: Kind[Any] = Kind("an attribute", lambda raw: raw)


def _ints_or_bools(raw: Any) -> tuple[int, ...]:
    return _ints([int(v) if isinstance(v, bool | np.bool_) else v for v in _items(raw)])


def refused(reason: str, unless: Callable[[Any], bool] = lambda raw: False) -> Kind[Any]:
    """For an attribute that upstream has and we cannot obey, `unless` it asks for what we do."""

    def read(raw: Any) -> Any:
        if not unless(raw):
            raise ValueError
        return raw

    return Kind(f"left out: {reason}", read)


def list_of(kind: Kind[T]) -> Kind[tuple[T, ...]]:
    return Kind(
        f"a list, each item {kind.description}",
        lambda raw: tuple(map(kind.read, raw)),
        lambda values: tuple(map(kind.write, values)),
    )


def enum(
    cases: Iterable[str], spelling: str = "", renamed: dict[str, str] | None = None
) -> Kind[str]:
    """One word out of `cases`.

    `spelling` is its generic form, such as "vector.kind<{}>"; with none it is its position.
    `renamed` maps older words to today's.
    """
    words = list(cases)

    def read(raw: Any) -> str:
        if isinstance(raw, DialectAttribute):
            raw = re.findall(r"\w+", raw.body or "")[-1]
        numbered = dict(enumerate(words))
        word = (renamed or {}).get(raw, raw) if isinstance(raw, str) else numbered.get(_int(raw))
        if word is None or word not in words:
            raise ValueError
        return word

    def write(word: str) -> Any:
        if not spelling:
            return words.index(word)
        name, _, body = spelling.format(word).partition("<")
        return DialectAttribute(name, body[:-1])

    return Kind(f"one of {', '.join(words)}", read, write, short="word")
