"""A numba type whose values are LLVM scalars or vectors, and the way to define operations on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from workbench.ir import I1, INDEX, SCALARS, ScalarType

PRIMITIVES: dict[str, Callable[..., Any]] = {}


@dataclass(frozen=True)
class Form:
    """A scalar (`lanes` is None) or a 1-D vector. Kernels spell it "f32" or "f32x16"."""

    element: ScalarType
    lanes: int | None = None

    @staticmethod
    def named(name: str) -> Form:
        if name in SCALARS:
            return Form(SCALARS[name])
        element, _, lanes = name.rpartition("x")
        return Form(SCALARS[element], int(lanes))

    def of(self, element: ScalarType) -> Form:
        return Form(element, self.lanes)

    def shaped(self, scalar: ir.Type) -> ir.Type:
        return scalar if self.lanes is None else ir.VectorType(scalar, self.lanes)

    @property
    def llvm(self) -> ir.Type:
        """In registers, f16 and bf16 are held as f32, and a complex number as two lanes."""
        element = self.element
        if element.kind == "complex":
            return Form(element.real, 2).llvm
        if element.kind == "float":
            return self.shaped(ir.DoubleType() if element.bits == 64 else ir.FloatType())
        return self.shaped(ir.IntType(element.bits))

    @property
    def numba(self) -> types.Type:
        """Indices and booleans are numba's own, so that Python's `for` and `if` can use them."""
        return {Form(INDEX): types.int64, Form(I1): types.boolean}.get(self) or SimdType(self)


class SimdType(types.Type):
    def __init__(self, form: Form) -> None:
        self.form = form
        super().__init__(name=f"simd<{form.element} x {form.lanes}>")


@register_model(SimdType)
class SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: SimdType) -> None:
        super().__init__(manager, type, type.form.llvm)


@dataclass(frozen=True)
class Operand:
    """An LLVM value with its form. While numba is only inferring types, `llvm` is None."""

    form: Form
    llvm: Any = None


def primitive(
    name: str, gives: Callable[..., Any]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define `simd.<name>`.

    `gives(*arguments)` is the Form of the result, and the decorated `build(builder, *arguments)`
    emits its LLVM. A number arrives as an Operand, a string as itself, and a buffer as a pointer.
    """

    def define(build: Callable[..., Any]) -> Callable[..., Any]:
        def stand_in(*arguments: Any) -> Any:
            raise TypeError(f"simd.{name} works only inside a function that numba compiles")

        @infer
        class Typing(AbstractTemplate):
            key = stand_in
            prefer_literal = True

            def generic(self, args: Sequence[types.Type], kws: Any) -> Any:
                args = [types.int64 if isinstance(t, types.Integer) else t for t in args]
                result = gives(*(_argument(t, None) for t in args))
                return signature(
                    result.numba if isinstance(result, Form) else result or types.none, *args
                )

        @lower_builtin(stand_in, types.VarArg(types.Any))
        def lower(context: Any, builder: ir.IRBuilder, sig: Any, values: Sequence[Any]) -> Any:
            arguments = [
                context.make_array(t)(context, builder, value).data
                if isinstance(t, types.Array)
                else _argument(t, value)
                for t, value in zip(sig.args, values, strict=True)
            ]
            result = build(builder, *arguments)
            return context.get_dummy_value() if result is None else result

        stand_in.__name__ = stand_in.__qualname__ = name
        infer_global(stand_in, types.Function(Typing))
        PRIMITIVES[name] = stand_in
        return build

    return define


def _argument(type: types.Type, value: Any) -> Any:
    if isinstance(type, types.StringLiteral):
        return type.literal_value
    if isinstance(type, SimdType):
        return Operand(type.form, value)
    if isinstance(type, types.Integer | types.Boolean):
        return Operand(Form(I1 if isinstance(type, types.Boolean) else INDEX), value)
    return value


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
