"""A kernel's values, which are LLVM scalars or vectors, and the way to define operations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from workbench.ir import SCALARS, ScalarType

PRIMITIVES: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Form:
    """A scalar (`lanes` is None) or a 1-D vector. Kernels spell it "f32" or "f32x16"."""

    element: ScalarType
    lanes: int | None = None

    @staticmethod
    @functools.cache
    def named(name: str) -> Form:
        if name in SCALARS:
            return Form(SCALARS[name])
        element, _, lanes = name.rpartition("x")
        return Form(SCALARS[element], int(lanes))

    def of(self, element: ScalarType) -> Form:
        return Form(element, self.lanes)

    def shaped(self, scalar: ir.Type) -> ir.Type:
        return scalar if self.lanes is None else ir.VectorType(scalar, self.lanes)

    @functools.cached_property
    def llvm(self) -> ir.Type:
        """In registers, f16 and bf16 are held as f32, and a complex number as two lanes."""
        element = self.element
        if element.kind == "complex":
            return Form(element.real, 2).llvm
        if element.kind == "float":
            return self.shaped(ir.DoubleType() if element.bits == 64 else ir.FloatType())
        return self.shaped(ir.IntType(element.bits))


@dataclass(frozen=True)
class Operand:
    """An LLVM value with its form."""

    form: Form
    llvm: Any


def primitive(
    name: str, gives: Callable[..., Form | None]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define `simd.<name>`.

    The decorated `build(builder, *arguments)` emits its LLVM, and `gives(*arguments)` is the Form
    of the result, if that is a number. A number arrives as an Operand, a string as itself, and a
    buffer as a pointer.
    """

    def define(build: Callable[..., Any]) -> Callable[..., Any]:
        def emit(b: ir.IRBuilder, *arguments: Any) -> Any:
            form, result = gives(*arguments), build(b, *arguments)
            return Operand(form, result) if form else result

        PRIMITIVES[name] = emit
        return build

    return define


# Small pieces of LLVM that the operations are built from.


def splat(type: ir.Type, number: float) -> ir.Constant:
    """A constant of a scalar or vector type."""
    if isinstance(type, ir.VectorType):
        return ir.Constant(type, [ir.Constant(type.element, number)] * type.count)
    return ir.Constant(type, number)


def like(type: ir.Type, scalar: ir.Type) -> ir.Type:
    """`scalar`, in as many lanes as `type` has."""
    return ir.VectorType(scalar, type.count) if isinstance(type, ir.VectorType) else scalar


def mangled(type: ir.Type) -> str:
    return (
        f"v{type.count}{mangled(type.element)}"
        if isinstance(type, ir.VectorType)
        else type.intrinsic_name
    )


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: Any) -> Any:
    type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, type, name), arguments)


def intrinsic(builder: ir.IRBuilder, name: str, *arguments: Any) -> Any:
    """Call `llvm.<name>`, for the type of the first argument."""
    type = arguments[0].type
    return call(builder, f"llvm.{name}.{mangled(type)}", type, *arguments)


def lane(number: int) -> ir.Constant:
    return ir.Constant(ir.IntType(32), number)


def shuffled(builder: ir.IRBuilder, first: Any, second: Any, picks: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(map(lane, picks)))
    return builder.shuffle_vector(first, second, mask)


def from_lanes(builder: ir.IRBuilder, scalars: Sequence[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
    for number, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, lane(number))
    return vector
