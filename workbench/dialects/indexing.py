"""Building index arithmetic, sizes and slices.

An `Index` is a Python int or a Value. These functions compute at once what they can, so one
lowering serves both `4` and `?`, and static shapes leave no arithmetic behind in the IR.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Sequence

from workbench.dialects.memref import subview_type
from workbench.dialects.shaped import known_size, static_sizes
from workbench.ir import (
    AffineMap,
    Builder,
    Index,
    MemRefType,
    ScalarType,
    TensorType,
    Type,
    Value,
    affine,
    constant_value,
)
from workbench.ir import product as sizes_product


def known(index: Index) -> Index:
    """The number, if `index` is a constant."""
    constant = None if isinstance(index, int) else constant_value(index)
    return index if constant is None else int(constant)


def wrapped(number: int) -> int:
    """An index has 64 bits, and a Python int has any number."""
    return (number + 2**63) % 2**64 - 2**63


def _binary(b: Builder, name: str, now: Callable[[int, int], int], x: Index, y: Index) -> Index:
    x, y = known(x), known(y)
    if isinstance(x, int) and isinstance(y, int):
        with contextlib.suppress(ZeroDivisionError):  # The op has a value for that too.
            return wrapped(now(x, y))
    return b.value(f"arith.{name}", b.index(x), b.index(y))


def add(b: Builder, x: Index, y: Index) -> Index:
    return y if x == 0 else x if y == 0 else _binary(b, "addi", operator.add, x, y)


def subtract(b: Builder, x: Index, y: Index) -> Index:
    return x if y == 0 else _binary(b, "subi", operator.sub, x, y)


def multiply(b: Builder, x: Index, y: Index) -> Index:
    if 0 in (x, y):
        return 0
    return y if x == 1 else x if y == 1 else _binary(b, "muli", operator.mul, x, y)


def floor_divide(b: Builder, x: Index, y: Index) -> Index:
    return x if y == 1 else _binary(b, "floordivsi", operator.floordiv, x, y)


def ceil_divide(b: Builder, x: Index, y: Index) -> Index:
    return x if y == 1 else _binary(b, "ceildivsi", lambda n, d: -(-n // d), x, y)


def remainder(b: Builder, x: Index, y: Index) -> Index:
    """With the sign of x."""
    return (
        0
        if y == 1
        else _binary(b, "remsi", lambda n, d: abs(n) % abs(d) * (-1 if n < 0 else 1), x, y)
    )


def minimum(b: Builder, x: Index, y: Index) -> Index:
    return x if x == y else _binary(b, "minsi", min, x, y)


def maximum(b: Builder, x: Index, y: Index) -> Index:
    return x if x == y else _binary(b, "maxsi", max, x, y)


def clamp(b: Builder, x: Index, low: Index, high: Index) -> Index:
    return minimum(b, maximum(b, x, low), high)


def product(b: Builder, factors: Iterable[Index]) -> Index:
    start: Index = 1
    return functools.reduce(lambda x, y: multiply(b, x, y), factors, start)


def compare(b: Builder, predicate: str, x: Index, y: Index) -> Value:
    return b.value("arith.cmpi", b.index(x), b.index(y), predicate=predicate)


def apply_map(
    b: Builder, map: AffineMap, dims: Sequence[Index], symbols: Sequence[Index] = ()
) -> list[Index]:
    def apply(name: str, x: Index, y: Index) -> Index:
        if name == "mod":
            return subtract(b, x, multiply(b, floor_divide(b, x, y), y))
        return _AFFINE[name](b, x, y)

    return [affine.evaluate(expr, dims, symbols, apply) for expr in map.results]


_AFFINE = {"+": add, "-": subtract, "*": multiply, "floordiv": floor_divide, "ceildiv": ceil_divide}


def _dialect(value: Value) -> str:
    return "memref" if isinstance(value.type, MemRefType) else "tensor"


def size_of(b: Builder, value: Value, axis: int) -> Index:
    """The size of one axis of a tensor or memref."""
    size = known_size(value, axis)
    return b.value(f"{_dialect(value)}.dim", value, axis) if size is None else size


def sizes_of(b: Builder, value: Value) -> list[Index]:
    return [size_of(b, value, axis) for axis in range(value.type.rank)]


def _dynamic(sizes: Sequence[Index]) -> list[Value]:
    return [size for size in sizes if isinstance(size, Value)]


def empty_tensor(b: Builder, sizes: Sequence[Index], element: ScalarType) -> Value:
    return b.value("tensor.empty", _dynamic(sizes), type=TensorType(static_sizes(sizes), element))


def allocate(
    b: Builder, sizes: Sequence[Index], element: ScalarType, op: str = "memref.alloc"
) -> Value:
    return b.value(op, _dynamic(sizes), [], type=MemRefType(static_sizes(sizes), element))


def cast(b: Builder, value: Value, type: Type) -> Value:
    """`value` under a type that differs from its own in `?`s at most."""
    return value if value.type == type else b.value(f"{_dialect(value)}.cast", value, type=type)


def take_slice(
    b: Builder,
    whole: Value,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[Index] | None = None,
    kept_axes: Sequence[int] | None = None,
) -> Value:
    """A slice of a tensor, or a view of a memref. Axes that are not kept must have size 1."""
    box = [list(offsets), list(sizes), list(strides or [1] * len(sizes))]
    if kept_axes is None and _is_everything(whole, *box):
        return whole
    if isinstance(whole.type, MemRefType):
        view = subview_type(whole.type, box[0], box[1], box[2], kept_axes)
        return b.value("memref.subview", whole, *box, type=view)
    kept = sizes if kept_axes is None else [sizes[axis] for axis in kept_axes]
    return b.value(
        "tensor.extract_slice", whole, *box, type=whole.type.with_shape(static_sizes(kept))
    )


def put_slice(
    b: Builder,
    part: Value,
    whole: Value,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[Index] | None = None,
) -> Value:
    """The tensor `whole` with `part` put in."""
    box = [list(offsets), list(sizes), list(strides or [1] * len(sizes))]
    if part.type == whole.type and _is_everything(whole, *box):
        return part
    return b.value("tensor.insert_slice", part, whole, *box)


def _is_everything(whole: Value, *box: Sequence[Index]) -> bool:
    offsets, sizes, strides = box
    everything = [known_size(whole, axis) for axis in range(whole.type.rank)]
    return set(offsets) <= {0} and set(strides) <= {1} and sizes == everything


def collapse(b: Builder, tensor: Value, groups: Sequence[Sequence[int]]) -> Value:
    """`tensor` with one axis for each group of its axes."""
    shape = [sizes_product(tensor.type.shape[axis] for axis in group) for group in groups]
    type = tensor.type.with_shape(shape)
    return b.value("tensor.collapse_shape", tensor, type=type, reassociation=groups)


def reshape(b: Builder, tensor: Value, sizes: Sequence[Index]) -> Value:
    """Any reshape, as a collapse into one axis followed by an expansion."""
    element, shape = tensor.type.element, static_sizes(sizes)
    if tensor.type.is_static and tuple(shape) == tensor.type.shape:
        return tensor
    if tensor.type.rank == 0:
        tensor = b.value(
            "tensor.expand_shape", tensor, [1], type=TensorType([1], element), reassociation=[]
        )
    elif tensor.type.rank > 1:
        tensor = collapse(b, tensor, [range(tensor.type.rank)])
    result = TensorType(shape, element)
    tensor = cast(b, tensor, TensorType([result.size], element))
    if not shape:
        return collapse(b, tensor, [])
    if len(shape) == 1:
        return tensor
    return b.value(
        "tensor.expand_shape", tensor, sizes, type=result, reassociation=[range(len(shape))]
    )
