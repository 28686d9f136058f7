"""Which functions a module has, and which types occur in them."""

from workbench.dialects.func import Function
from workbench.dialects.vector.masks import Vscale
from workbench.ir import Module, Type, VectorType


def functions_of(module: Module) -> list[Function]:
    return [op for op in module.walk() if isinstance(op, Function)]


def types_in(function: Function) -> set[Type]:
    """The type of every value in a function, and in its signature."""
    values = (value for op in function.walk() for value in (*op.operands, *op.results))
    signature = function.function_type
    return {*signature.inputs, *signature.results, *(value.type for value in values)}


def is_scalable(type: Type) -> bool:
    return isinstance(type, VectorType) and any(type.scalable)


def uses_vscale(module: Module) -> bool:
    types = (type for function in functions_of(module) for type in types_in(function))
    return any(map(is_scalable, types)) or any(isinstance(op, Vscale) for op in module.walk())
