"""A StableHLO value that knows its sizes, and broadcasts as PyTorch does."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects import stablehlo
from workbench.frontend.pytorch.sizes import Size, index_of, is_formula, static
from workbench.ir import (
    F32,
    I64,
    Region,
    ScalarType,
    TensorType,
    Value,
    current_builder,
    limits_of,
    scalar_type_of,
)


@dataclass(frozen=True)
class Spec:
    """What PyTorch says that an op gives."""

    sizes: tuple[Size, ...]
    element: ScalarType

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def type(self) -> TensorType:
        return TensorType(list(map(static, self.sizes)), self.element)

    @property
    def working(self) -> ScalarType:
        """PyTorch computes narrow floats in f32, and rounds each op's result once."""
        return F32 if self.element.is_narrow_float else self.element

    def axis(self, dim: int) -> int:
        return dim % max(1, self.rank)

    def axes(self, dims: int | Iterable[int] | None) -> list[int]:
        """No axes at all stand for every axis."""
        given = [dims] if isinstance(dims, int) else list(dims or range(self.rank))
        return sorted(self.axis(dim) for dim in given if self.rank)

    def with_size(self, axis: int, size: Size) -> list[Size]:
        return [*self.sizes[:axis], size, *self.sizes[axis + 1 :]]


def _binary(name: str) -> tuple[Callable[[Any, Any], Tensor], Callable[[Any, Any], Tensor]]:
    return lambda x, y: apply(name, x, y), lambda x, y: apply(name, y, x)


@dataclass(frozen=True, eq=False)
class Tensor(Spec):
    value: Value
    example: Any = None  # PyTorch's stand-in, which has strides.

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")
    __and__, __or__, __xor__ = (_binary(name)[0] for name in ("and", "or", "xor"))
    __lt__, __le__, __gt__, __ge__ = (_binary(name)[0] for name in ("LT", "LE", "GT", "GE"))
    equals, differs = _binary("EQ")[0], _binary("NE")[0]

    def __neg__(self) -> Tensor:
        return apply("negate", self)

    def __invert__(self) -> Tensor:
        return apply("not", self)

    def __abs__(self) -> Tensor:
        return self if self.element.kind in ("uint", "bool") else apply("abs", self)

    def to(self, element: ScalarType) -> Tensor:
        if element.kind == "bool" and self.element.kind == "complex":
            return self.differs(0)
        return wrap(self.value.to(element), self.sizes)

    def reshape(self, sizes: Iterable[Size]) -> Tensor:
        if (sizes := tuple(sizes)) == self.sizes:
            return self
        return wrap(build.reshape(self.value, list(map(index_of, sizes))), sizes)

    def permute(self, order: Sequence[int]) -> Tensor:
        return wrap(build.transpose(self.value, order), [self.sizes[axis] for axis in order])

    def move_last(self, axis: int) -> Tensor:
        return self.permute([*(other for other in range(self.rank) if other != axis), axis])

    def expand(self, sizes: Iterable[Size], axes: Iterable[int] | None = None) -> Tensor:
        """Repeated to fill `sizes`. Its own axes become these; by default, the last."""
        sizes = tuple(sizes)
        axes = list(range(len(sizes) - self.rank, len(sizes)) if axes is None else axes)
        if sizes == self.sizes and axes == sorted(axes):
            return self
        type = Spec(sizes, self.element).type
        if type.is_static and self.type.is_static:
            return wrap(build.broadcast(self.value, sizes, axes), sizes)
        spread = stablehlo.DynamicBroadcastInDim.of(
            self.value,
            index_tensor(sizes),
            broadcast_dimensions=axes,
            known_nonexpanding_dimensions=[a for a, n in enumerate(self.sizes) if is_formula(n)],
            type=type,
        )
        return wrap(spread, sizes)

    def slice(self, axis: int, start: Size, count: Size, step: int = 1) -> Tensor:
        sizes = self.with_size(axis, count)
        if (start, count) == (0, self.sizes[axis]):
            return self
        if count == 0:
            return full(sizes, 0, self.element)
        limits = self.with_size(axis, start + (count - 1) * step + 1)
        starts, steps = [0] * self.rank, [1] * self.rank
        starts[axis], steps[axis] = start, step
        if any(map(is_formula, (start, *limits, *self.sizes))):
            box, type = map(index_tensor, (starts, limits, steps)), Spec(tuple(sizes), self.element)
            return wrap(stablehlo.RealDynamicSlice.of(self.value, *box, type=type.type), sizes)
        first, end = (list(map(int, numbers)) for numbers in (starts, limits))
        part = stablehlo.Slice.of(self.value, start_indices=first, limit_indices=end, strides=steps)
        return wrap(part, sizes)

    def pad(self, amounts: Sequence[tuple[Size, Size, int]], filler: Any) -> Tensor:
        """For each axis: how much goes before, after, and between its elements."""
        triples = zip(self.sizes, amounts, strict=True)
        sizes = [n + low + high + (n - 1) * gap * (n != 0) for n, (low, high, gap) in triples]
        number = full((), filler, self.element).value
        type, lists = Spec(tuple(sizes), self.element).type, list(zip(*amounts, strict=True))
        if any(is_formula(n) for each in lists for n in each):
            padded = stablehlo.DynamicPad.of(
                self.value, number, *map(index_tensor, lists), type=type
            )
            return wrap(padded, sizes)
        keys = "edge_padding_low", "edge_padding_high", "interior_padding"
        attributes = {key: list(map(int, each)) for key, each in zip(keys, lists, strict=True)}
        return wrap(stablehlo.Pad.of(self.value, number, attributes=attributes, type=type), sizes)

    def reduce(self, name: str, axes: Sequence[int]) -> Tensor:
        """By "add", "multiply", "maximum" or "minimum". Each reduced axis is kept, with size 1."""
        if not axes:
            return self
        start = full((), neutral(name, self.element), self.element).value
        region = combiner([self.element] * 2, functools.partial(apply, name))
        result = stablehlo.Reduce.of([self.value], [start], dimensions=axes, regions=[region])
        return keeping(result, self, axes)

    def mean(self, axes: Sequence[int]) -> Tensor:
        return self.reduce("add", axes) / math.prod(self.sizes[axis] for axis in axes)


def wrap(value: Value, sizes: Iterable[Size]) -> Tensor:
    known = (size if is_formula(size) else int(size) for size in sizes)
    return Tensor(tuple(known), value.type.element, value)


def keeping(reduced: Value, source: Tensor, axes: Sequence[int]) -> Tensor:
    others = [size for axis, size in enumerate(source.sizes) if axis not in axes]
    return wrap(reduced, others).reshape(1 if a in axes else n for a, n in enumerate(source.sizes))


def index_tensor(sizes: Iterable[Size]) -> Value:
    return build.index_tensor(list(map(index_of, sizes)))


def neutral(name: str, element: ScalarType) -> Any:
    if name in ("add", "multiply"):
        return int(name == "multiply")
    if element.kind == "float":
        return -math.inf if name == "maximum" else math.inf
    if element.kind == "bool":
        return name == "minimum"
    return limits_of(element.dtype).min if name == "maximum" else limits_of(element.dtype).max


def combiner(elements: Sequence[ScalarType], body: Callable[..., Any]) -> Region:
    """A region that takes single elements, and gives a tensor or a list of them."""

    def on_values(*values: Value) -> list[Value]:
        given = body(*(wrap(value, ()) for value in values))
        return [x.value for x in ([given] if isinstance(given, Tensor) else given)]

    types = [TensorType((), element) for element in elements]
    return build.region_of(types, on_values, stablehlo.Return, isolated=True)


def constant(array: Any, element: ScalarType | None = None) -> Tensor:
    array = np.asarray(array)
    element = element or scalar_type_of(array.dtype)
    assert element is not None
    return wrap(build.constant(array, TensorType(array.shape, element)), array.shape)


def full(sizes: Iterable[Size], number: Any, element: ScalarType) -> Tensor:
    """The number may be a size, or a tensor."""
    spec = Spec(tuple(sizes), element)
    if is_formula(number):
        whole = build.convert(index_of(number), I64)
        one = current_builder().value("tensor.from_elements", [whole], type=TensorType((), I64))
        number = wrap(one, ())
    if isinstance(number, Tensor):
        return number.to(element).expand(spec.sizes)
    number = number if isinstance(number, int | float | complex | np.generic) else int(number)
    if spec.type.is_static:
        with np.errstate(all="ignore"):
            return wrap(build.constant(number, spec.type), spec.sizes)
    return full((), number, element).expand(spec.sizes)


def iota(sizes: Iterable[Size], axis: int) -> Tensor:
    spec = Spec(tuple(sizes), I64)
    if spec.type.is_static:
        return wrap(build.iota(spec.type.shape, axis, I64), spec.sizes)
    shape = index_tensor(spec.sizes)
    return wrap(stablehlo.DynamicIota.of(shape, iota_dimension=axis, type=spec.type), spec.sizes)


def common_sizes(operands: Iterable[Any]) -> tuple[Size, ...]:
    shapes = [x.sizes for x in operands if isinstance(x, Tensor)]
    rank = max(map(len, shapes), default=0)
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)


def apply(name: str, *operands: Any) -> Tensor:
    """An elementwise op, by its name in `build.apply`, or by a full name such as "chlo.erf"."""
    sizes, element = common_sizes(operands), _first_tensor(operands).element
    values = [full(sizes, x, element).value for x in operands]
    result = current_builder().value(name, *values) if "." in name else build.apply(name, *values)
    return wrap(result, sizes)


def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    sizes, element = common_sizes([condition, x, y]), _first_tensor([x, y]).element
    choices = (full(sizes, choice, element).value for choice in (x, y))
    return wrap(build.select(condition.expand(sizes).value, *choices), sizes)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    sizes = parts[0].with_size(axis, sum(part.sizes[axis] for part in parts))
    type = Spec(tuple(sizes), parts[0].element).type
    joined = stablehlo.Concatenate.of([part.value for part in parts], dimension=axis, type=type)
    return wrap(joined, sizes)


def _first_tensor(operands: Iterable[Any]) -> Tensor:
    return next(x for x in operands if isinstance(x, Tensor))
