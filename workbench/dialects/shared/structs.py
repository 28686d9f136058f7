"""Attributes made of named entries: `#stablehlo.scatter<update_window_dims = [1], ...>`."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from workbench.ir import DialectAttribute, Error
from workbench.ir.fields import INT, INTS, Kind
from workbench.syntax.attribute_parser import AttributeParser
from workbench.syntax.attribute_printer import attribute_text

T = TypeVar("T")


def struct(record: Callable[..., T], name: str) -> Kind[T]:
    """The Kind that reads `#name<key = value, ...>` into `record`, a NamedTuple.

    A field's default says what it holds: `()` a list of integers, an int an integer. Any other
    field is kept as the parser read it. An entry that equals its default is left out of the text.
    Older programs spell the same thing as a dictionary, which is read too.
    """
    keys: tuple[str, ...] = record._fields  # type: ignore[attr-defined]
    defaults: dict[str, Any] = record._field_defaults  # type: ignore[attr-defined]
    readers: dict[type, Callable[[Any], Any]] = {tuple: INTS.read, int: INT.read}

    def read(raw: Any) -> T:
        if type(raw) is record:
            return raw
        entries = dict(_entries(raw.body or "") if isinstance(raw, DialectAttribute) else raw)
        for key, value in entries.items():
            if reader := readers.get(type(defaults.get(key))):
                entries[key] = reader(value)
        return record(**entries)

    def write(value: Any) -> DialectAttribute:
        entries = (
            f"{key} = {item if type(item) is int else attribute_text(item).removesuffix(' : f64')}"
            for key, item in zip(keys, value, strict=True)
            if key not in defaults or item != defaults[key]
        )
        return DialectAttribute(name, ", ".join(entries))

    return Kind(f"#{name}<...>, with entries out of {', '.join(keys)}", read, write)


def _entries(body: str) -> Iterator[tuple[str, Any]]:
    parser = AttributeParser(body, "<attribute>")
    seen = set()
    try:
        while not parser.at_end:
            key = parser.word()
            if key in seen:
                raise ValueError(key)
            seen.add(key)
            parser.expect("=")
            yield key, parser.attribute()
            if not parser.at_end:
                parser.expect(",")
    except Error as problem:
        raise ValueError(problem.cause) from None
