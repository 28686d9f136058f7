"""The types of values. Two types are equal when they print the same."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

DYNAMIC = -1
"""A size, stride or offset that is known only at run time. It prints as `?`."""

WORKGROUP = "#gpu.address_space<workgroup>"

ScalarKind = Literal["bool", "int", "uint", "index", "float", "complex", "none"]


def _extent(size: int) -> str:
    return "?" if size == DYNAMIC else str(size)


class Type:
    """Every type has a shape and an element, so that a scalar can stand where a vector can."""

    shape: tuple[int, ...] = ()
    element: ScalarType

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return DYNAMIC not in self.shape

    @property
    def size(self) -> int:
        """The number of elements, or DYNAMIC."""
        return product(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.numpy_type

    def with_element(self, element: ScalarType) -> Type:
        raise TypeError(f"{self} has no elements")

    def with_shape(self, shape: Iterable[int]) -> Type:
        raise TypeError(f"{self} has no shape")


class ScalarType(Type):
    """One number. As in StableHLO, `i32` is signed and `ui32` is unsigned."""

    def __init__(self, name: str, kind: ScalarKind, bits: int, numpy_name: str) -> None:
        super().__init__(name)
        self.name = name
        self.kind = kind
        self.bits = bits
        self.numpy_name = numpy_name
        self.element = self

    @functools.cached_property
    def numpy_type(self) -> np.dtype[Any]:
        library = np if hasattr(np, self.numpy_name) else _ml_dtypes()
        return np.dtype(getattr(library, self.numpy_name))

    def with_element(self, element: ScalarType) -> ScalarType:
        return element

    @property
    def is_integer(self) -> bool:
        return self.kind in ("bool", "int", "uint", "index")

    @property
    def is_narrow_float(self) -> bool:
        return self.kind == "float" and self.bits < 32

    @property
    def signless(self) -> ScalarType:
        """The type that `arith` computes on: there the op, not the type, knows about signs."""
        return SCALARS[f"i{self.bits}"] if self.kind == "uint" else self

    @property
    def real(self) -> ScalarType:
        """The type of one part of a complex number; any other type is its own real part."""
        return SCALARS[f"f{self.bits // 2}"] if self.kind == "complex" else self


# By width: the bits of exponent and mantissa. FN has no infinity, UZ no -0, and U no sign.
_SMALL_FLOATS = {
    4: ("E2M1FN",),
    6: ("E2M3FN", "E3M2FN"),
    8: ("E3M4", "E4M3", "E4M3FN", "E4M3FNUZ", "E4M3B11FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU"),
}


def _scalars() -> Iterable[ScalarType]:
    yield ScalarType("i1", "bool", 1, "bool")
    for bits, formats in _SMALL_FLOATS.items():
        for format in formats:
            yield ScalarType(f"f{bits}{format}", "float", bits, f"float{bits}_{format.lower()}")
    for bits in (2, 4, 8, 16, 32, 64):
        yield ScalarType(f"i{bits}", "int", bits, f"int{bits}")
        yield ScalarType(f"ui{bits}", "uint", bits, f"uint{bits}")
    yield ScalarType("index", "index", 64, "int64")
    yield ScalarType("bf16", "float", 16, "bfloat16")
    for bits in (16, 32, 64):
        yield ScalarType(f"f{bits}", "float", bits, f"float{bits}")
    for bits in (32, 64):
        yield ScalarType(f"complex<f{bits}>", "complex", 2 * bits, f"complex{2 * bits}")


SCALARS = {scalar.name: scalar for scalar in _scalars()}
I1, I32, I64, INDEX, F32, F64 = (SCALARS[n] for n in ("i1", "i32", "i64", "index", "f32", "f64"))
NONE = Type.element = ScalarType("none", "none", 0, "object_")
_BY_NUMPY_NAME = {scalar.numpy_name: scalar for scalar in SCALARS.values() if scalar != INDEX}


@functools.lru_cache(256)
def scalar_type_of(dtype: np.dtype[Any]) -> ScalarType | None:
    """The scalar type that NumPy stores as `dtype`, if there is one."""
    return _BY_NUMPY_NAME.get(dtype.name)


def limits_of(dtype: np.dtype[Any]) -> Any:
    """NumPy's `iinfo` or `finfo`, also for the types that NumPy itself lacks."""
    library = np if hasattr(np, dtype.name) else _ml_dtypes()
    return library.iinfo(dtype) if "int" in dtype.name else library.finfo(dtype)


def _ml_dtypes() -> Any:
    """It has bf16 and the smaller types. It can take a second to load, so that waits for need."""
    import ml_dtypes

    return ml_dtypes


class TensorType(Type):
    """An immutable array: `tensor<4x?xf32>`."""

    def __init__(self, shape: Iterable[int], element: ScalarType) -> None:
        self.shape = tuple(map(int, shape))
        self.element = element
        super().__init__(f"tensor<{''.join(_extent(n) + 'x' for n in self.shape)}{element}>")

    def with_element(self, element: ScalarType) -> TensorType:
        return TensorType(self.shape, element)

    def with_shape(self, shape: Iterable[int]) -> TensorType:
        return TensorType(shape, self.element)


class MemRefType(Type):
    """A reference to mutable memory: `memref<4x8xf32>`.

    A view into a larger buffer also has a layout: `memref<4x8xf32, strided<[64, 1], offset: ?>>`.
    On a GPU, a buffer `in_workgroup` is shared by the threads of one workgroup, and by no others.
    """

    def __init__(
        self,
        shape: Iterable[int],
        element: ScalarType,
        strides: Iterable[int] | None = None,
        offset: int = 0,
        in_workgroup: bool = False,
    ) -> None:
        self.shape = tuple(map(int, shape))
        self.element = element
        self.in_workgroup = in_workgroup
        self.has_layout = strides is not None
        self.strides = row_major_strides(self.shape) if strides is None else tuple(strides)
        self.offset = offset
        layout = ""
        if self.has_layout:
            start = f", offset: {_extent(offset)}" if offset else ""
            layout = f", strided<[{', '.join(map(_extent, self.strides))}]{start}>"
        sizes = "".join(_extent(n) + "x" for n in self.shape)
        super().__init__(f"memref<{sizes}{element}{layout}{f', {WORKGROUP}' * in_workgroup}>")

    def with_element(self, element: ScalarType) -> MemRefType:
        strides = self.strides if self.has_layout else None
        return MemRefType(self.shape, element, strides, self.offset, self.in_workgroup)

    def with_shape(self, shape: Iterable[int]) -> MemRefType:
        return MemRefType(shape, self.element, in_workgroup=self.in_workgroup)

    def sliced(
        self,
        offsets: Sequence[int],
        sizes: Sequence[int],
        strides: Sequence[int],
        kept_axes: Sequence[int] | None = None,
    ) -> MemRefType:
        """The type of a view, with as much of its layout as is known at compile time."""
        starts = zip(offsets, self.strides, strict=True)
        terms = [self.offset, *(product(pair) for pair in starts if pair[0] != 0)]
        steps = [product(pair) for pair in zip(strides, self.strides, strict=True)]
        kept = range(self.rank) if kept_axes is None else kept_axes
        offset = DYNAMIC if DYNAMIC in terms else sum(terms)
        shape, steps = [sizes[a] for a in kept], [steps[a] for a in kept]
        return MemRefType(shape, self.element, steps, offset, self.in_workgroup)


class VectorType(Type):
    """Values held in registers: `vector<4x8xf32>`.

    A scalable dimension, `vector<4x[8]xf32>`, has `vscale` times the size written.
    """

    def __init__(
        self, shape: Iterable[int], element: ScalarType, scalable: Iterable[bool] | None = None
    ) -> None:
        self.shape = tuple(map(int, shape))
        self.element = element
        self.scalable = (False,) * len(self.shape) if scalable is None else tuple(scalable)
        dims = zip(self.shape, self.scalable, strict=True)
        sizes = "".join(f"[{n}]x" if scales else f"{n}x" for n, scales in dims)
        super().__init__(f"vector<{sizes}{element}>")

    def with_element(self, element: ScalarType) -> VectorType:
        return VectorType(self.shape, element, self.scalable)

    def with_shape(self, shape: Iterable[int]) -> VectorType:
        return VectorType(shape, self.element)

    def with_dims(self, dims: Iterable[int]) -> VectorType:
        """The vector made of these dimensions of this one, in this order."""
        dims = list(dims)
        scalable = [self.scalable[d] for d in dims]
        return VectorType([self.shape[d] for d in dims], self.element, scalable)

    def shape_at(self, vscale: int) -> tuple[int, ...]:
        dims = zip(self.shape, self.scalable, strict=True)
        return tuple(n * vscale if scales else n for n, scales in dims)


class UnrankedType(Type):
    """`memref<*xf32>` or `tensor<*xf32>`. It serves to hand an array of any rank to a function."""

    def __init__(self, kind: str, of: ScalarType) -> None:
        self.kind, self.of = kind, of
        super().__init__(f"{kind}<*x{of}>")


class TupleType(Type):
    def __init__(self, members: Iterable[Type]) -> None:
        self.members = tuple(members)
        super().__init__(f"tuple<{type_list(self.members)}>")


class FunctionType(Type):
    def __init__(self, inputs: Iterable[Type], results: Iterable[Type]) -> None:
        self.inputs = tuple(inputs)
        self.results = tuple(results)
        super().__init__(f"({type_list(self.inputs)}) -> {result_list(self.results)}")


class OpaqueType(Type):
    """A type of a dialect that we do not know, kept as it was written."""


def type_list(types: Iterable[Type]) -> str:
    return ", ".join(map(str, types))


def without_tuples(types: Iterable[Type]) -> list[Type]:
    """The types, with each tuple replaced by its members."""
    nested = (without_tuples(t.members) if isinstance(t, TupleType) else [t] for t in types)
    return [type for group in nested for type in group]


def result_list(types: Sequence[Type]) -> str:
    """Types as they stand after an arrow: in parentheses, unless there is just one."""
    if len(types) == 1 and not isinstance(types[0], FunctionType):
        return str(types[0])
    return f"({type_list(types)})"


def product(sizes: Iterable[int]) -> int:
    """The product of sizes, which is DYNAMIC if one of them is."""
    sizes = list(sizes)
    return DYNAMIC if DYNAMIC in sizes else math.prod(sizes)


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(product(shape[dim + 1 :]) for dim in range(len(shape)))


def compatible(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two shapes could turn out to be the same at run time."""
    return len(first) == len(second) and all(
        a == b or DYNAMIC in (a, b) for a, b in zip(first, second, strict=True)
    )


def is_tensor_type(type: Type) -> bool:
    return isinstance(type, TensorType) or (
        isinstance(type, UnrankedType) and type.kind == "tensor"
    )


def element_of(type: Type) -> ScalarType:
    """Also of an unranked type, which as a rule counts as having no numbers."""
    return type.of if isinstance(type, UnrankedType) else type.element
