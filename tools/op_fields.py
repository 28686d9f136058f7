"""A mypy plugin. It gives `make`, `of` and `remake` a parameter for each field of the op's class.

So `Transpose.of(x, permutaton=order)` is found without running it.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, ARG_OPT, ARG_POS, ArgKind, TypeInfo
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    NoneType,
    Type,
    TypeOfAny,
    TypeType,
    UnionType,
    get_proper_type,
)

_OPERATION = "workbench.ir.operation.Operation"
_ANY = AnyType(TypeOfAny.special_form)


class OpFields(Plugin):
    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        method = fullname.rpartition(".")[2]
        if method not in ("make", "of", "remake"):
            return None
        return lambda context: _signature(context, method, self._named)

    def _named(self, fullname: str, *arguments: Type) -> Instance:
        symbol = self.lookup_fully_qualified(fullname)
        assert symbol is not None and isinstance(symbol.node, TypeInfo)
        return Instance(symbol.node, list(arguments))


def _class_of(receiver: Type) -> TypeInfo | None:
    match receiver := get_proper_type(receiver):
        case Instance():
            return receiver.type
        case TypeType():
            return _class_of(receiver.item)
        case FunctionLike() if receiver.is_type_obj():
            return receiver.type_object()
    return None


def _signature(context: MethodSigContext, method: str, named: Callable[..., Type]) -> CallableType:
    default, info = context.default_signature, _class_of(context.type)
    if info is None or all(base.fullname != _OPERATION for base in info.mro[1:]):
        return default
    # The class itself is asked, since mypy's cache forgets the order of its fields.
    kind = getattr(importlib.import_module(info.module_name), info.name)
    index = UnionType([named("workbench.ir.operation.Value"), named("builtins.int")])
    takes = {"Operand": index, "OptionalOperand": UnionType([index, NoneType()])}
    parameters: dict[str, tuple[Type, ArgKind]] = {}
    for field in kind.operand_fields:
        is_required = not field.variadic and all(k == ARG_POS for _, k in parameters.values())
        passed = ARG_NAMED_OPT if method == "remake" else ARG_POS if is_required else ARG_OPT
        parameters[field.name] = (
            takes.get(type(field).__name__, named("typing.Iterable", index)),
            passed,
        )
    names = [field.name for field in kind.attribute_fields.values()]
    for name in (*names, "attributes", "regions", "type" if method == "of" else "result_types"):
        parameters[name] = _ANY, ARG_NAMED_OPT
    types, kinds = zip(*parameters.values(), strict=True)
    return default.copy_modified(arg_types=types, arg_kinds=list(kinds), arg_names=list(parameters))


def plugin(version: str) -> type[Plugin]:
    return OpFields
