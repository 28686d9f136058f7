"""Smaller versions of a generated program, one of which may show the same fault."""

import contextlib
import re
from collections.abc import Iterator

from workbench.dialects.func import Call, Function, entry_function
from workbench.ir import Error, FunctionType, MemRefType, Module, Operation, Value, types_of
from workbench.rewrite.driver import is_dead
from workbench.syntax import parse

MAX_CUT_OPS = 40  # A program that has been lowered to more than this is shown as it is.


def smaller_programs(module: Module) -> Iterator[Module]:
    """First ending at some op, then with an op made an argument, then smaller shapes."""
    ops = entry_function(module).body.ops[:-1]
    size = _size(module)
    for cut in (_end_at, _make_argument) if len(ops) <= MAX_CUT_OPS else ():
        for position, op in enumerate(ops):
            if op.results and not op.is_constant and not isinstance(op.type, MemRefType):
                copy = module.clone()
                cut(entry_function(copy).body.ops[position])
                if (smaller := _tidied(copy)) and _size(smaller) < size:
                    yield smaller
    yield from _with_smaller_shapes(str(module))


def _with_smaller_shapes(text: str) -> Iterator[Module]:
    """A shape, or a size, changes wherever it is written. The verifier says if that can be."""
    shapes = sorted(set(re.findall(r"<((?:\d+x){2,})", text)))
    sizes = sorted({n for n in re.findall(r"(?<=[<x])(\d+)x", text) if int(n) > 2})
    edits = [(f"(?<=<){shape}(?=[a-z])", "2x") for shape in shapes]
    for old, new in edits + [(f"(?<=[<x]){size}x", "2x") for size in sizes]:
        if (smaller := re.sub(old, new, text)) != text:
            with contextlib.suppress(Error):
                yield parse(smaller, "<generated>")


def _size(module: Module) -> int:
    return sum(1 + len(op.operands) for op in module.walk())


def _end_at(op: Operation) -> None:
    assert op.parent is not None
    block, old = op.parent, op.parent.terminator
    old.destroy()
    block.insert(type(old)(op.results))


def _make_argument(op: Operation) -> None:
    assert op.parent is not None
    for result in op.results:
        argument = Value(result.type, op.parent, len(op.parent.arguments))
        op.parent.arguments += (argument,)
        for user, position in list(result.uses):
            user.set_operand(position, argument)
    op.destroy()


def _tidied(module: Module) -> Module:
    function = entry_function(module)
    body = function.body
    for op in reversed(body.ops):
        if is_dead(op):
            op.destroy()
    called = {op.function for op in module.walk() if isinstance(op, Call)}
    for other in module.body.ops:
        if (
            isinstance(other, Function)
            and other.sym_visibility == "private"
            and other not in called
        ):
            other.destroy()
    body.arguments = tuple(argument for argument in body.arguments if argument.uses)
    signature = FunctionType(types_of(body.arguments), types_of(body.terminator.operands))
    function.attributes = {"sym_name": function.sym_name, "function_type": signature}
    return parse(str(module), "<generated>")
