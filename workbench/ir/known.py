"""What is known of a value before the program runs: its number, or its sizes."""

from collections.abc import Sequence
from typing import Any

from workbench.ir.attributes import splat_of
from workbench.ir.errors import Error
from workbench.ir.operation import Value
from workbench.ir.types import DYNAMIC

Index = int | Value
"""A size or position: a number if it is known now, else the value that will hold it."""

_MAX_CHAIN = 16  # Ops to look back through. Going all the way for each would take quadratic time.
_SPREADING_OPS = ("stablehlo.broadcast_in_dim", "stablehlo.reshape", "vector.broadcast")


def constant_value(value: Value) -> Any:
    """The array that a constant holds, or None if `value` is not a constant."""
    return value.op.attributes["value"] if value.op and value.op.is_constant else None


def splat_element(value: Value) -> Any:
    """The NumPy scalar that fills `value`, if it is a constant or a broadcast of one; else None."""
    while value.op is not None and value.op.name in _SPREADING_OPS:
        value = value.op.operands[0]
    array = constant_value(value)
    return None if array is None else splat_of(array)


def splat_value(value: Value) -> Any:
    """The Python number that fills `value`, a constant or a broadcast of one. Else None."""
    if not isinstance(value, Value):
        raise Error(f"splat_value needs a value, such as `op.operands[1]`, not {value!r}")
    element = splat_element(value)
    return None if element is None else element.item()


def known(index: Index) -> Index:
    """The number, if `index` is a constant."""
    constant = constant_value(index) if isinstance(index, Value) else index
    return index if constant is None else int(constant)


def wrapped(number: int) -> int:
    """The number as an index holds it. An index has 64 bits, and a Python int has any number."""
    return (number + 2**63) % 2**64 - 2**63


def static_sizes(sizes: Sequence[Index]) -> list[int]:
    """Sizes as a type has them: DYNAMIC in place of each value."""
    return [size if isinstance(size, int) else DYNAMIC for size in sizes]


def known_size(value: Value, axis: int) -> Index | None:
    """The size of an axis, if its type or the op that made the value says what it is."""
    for _ in range(_MAX_CHAIN):
        if value.type.shape[axis] != DYNAMIC:
            return value.type.shape[axis]
        if value.op is None:
            break
        if (sizes := value.op.stated_sizes) is not None:
            return sizes[axis]
        if (earlier := value.op.operand_of_same_shape(value)) is None:
            break
        value = earlier
    return None


def origin_of(tensor: Value) -> Value:
    """The tensor of which this one is an updated version, some updates back."""
    for _ in range(_MAX_CHAIN):
        if not (tensor.op and (earlier := tensor.op.tied_operand(tensor))):
            break
        tensor = earlier
    return tensor
