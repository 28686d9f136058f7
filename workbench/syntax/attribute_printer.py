"""Printing attributes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.ir import UNIT, AffineMap, Array, DenseArray, DialectAttribute, Error, Symbol, Typed
from workbench.ir.affine import IntegerSet
from workbench.ir.types import F64, I1, ScalarType, TensorType, Type, scalar_type_of
from workbench.syntax.literals import write_dense, write_number
from workbench.syntax.scanner import WORD
from workbench.syntax.weights import resource_name


def attribute_text(attribute: Any) -> str:
    match attribute:
        case bool():
            return write_number(attribute, I1)
        case int() | np.integer():
            return f"{attribute} : i64"
        case float():
            return attribute_text(Typed(np.array(attribute), F64))
        case str():
            return string_text(attribute)
        case tuple() | list():
            items = (str(item) if type(item) is int else attribute_text(item) for item in attribute)
            return f"[{', '.join(items)}]"
        case dict():
            return dictionary_text(attribute)
        case np.ndarray() if element := scalar_type_of(attribute.dtype):
            return attribute_text(Typed(attribute, TensorType(attribute.shape, element)))
        case Typed(value, ScalarType() as scalar):
            return write_number(value[()], scalar) + ("" if scalar == I1 else f" : {scalar}")
        case Typed(value, shaped):
            return f"{elements_text(value, shaped.element)} : {shaped}"
        case DenseArray(values, element):
            numbers = ", ".join(write_number(v, element) for v in np.array(values, element.dtype))
            return f"array<{element}: {numbers}>" if values else f"array<{element}>"
        case Symbol(path):
            return "::".join(map(symbol_text, path))
        case DialectAttribute(name, body):
            return f"#{name}" if body is None else f"#{name}<{body}>"
        case Type() | AffineMap() | IntegerSet():
            return str(attribute)
    if attribute == UNIT:
        return "unit"
    raise Error(f"{attribute!r} cannot be written as an MLIR attribute")


def elements_text(array: Array, element: ScalarType) -> str:
    name = resource_name(array)
    return f"dense_resource<{name}>" if name else f"dense<{write_dense(array, element)}>"


def dictionary_text(entries: Mapping[str, Any]) -> str:
    def entry(key: str) -> str:
        name = key if WORD.fullmatch(key) else string_text(key)
        return name if entries[key] is UNIT else f"{name} = {attribute_text(entries[key])}"

    return "{" + ", ".join(map(entry, sorted(entries))) + "}"


def string_text(string: str) -> str:
    """In quotes, with every byte that could end or break the string in hexadecimal."""
    data = string.encode(errors="surrogateescape")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%02X" % m[0][0], data).decode() + '"'


def symbol_text(name: str) -> str:
    return "@" + (name if WORD.fullmatch(name) else string_text(name))
