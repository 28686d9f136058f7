"""Cutting a layer or one op out of a model, with the values that reached it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from workbench.dialects.func import Function, create_function, entry_function
from workbench.interpreter import bind_arguments, interpret
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Array, Builder, Error, Module, Operation, Value, suggestion, types_of
from workbench.rewrite import borrowed, run_unrecorded


class Cut(NamedTuple):
    """A small program, and the inputs that it got inside the large one."""

    module: Module
    inputs: tuple[Array, ...]


def cut(module: Module, part: str | Operation, *inputs: Any, entry: str | None = None) -> Cut:
    """`part` is a layer, such as "h.3.ln_1", or one op of the entry function.

    The program is interpreted up to there, on `inputs`.
    """
    function = entry_function(module, entry)
    arrays = bind_arguments(function, inputs).arrays
    ops = _layer(function, part) if isinstance(part, str) else [_outermost(function, part)]
    inside = {inner for op in ops for inner in op.walk()}
    needed = list(dict.fromkeys(x for op in ops for x in _reads(op) if x.op not in inside))
    constants = [x.op for x in needed if x.op and x.op.is_constant]
    arguments = [x for x in needed if x.op not in constants]
    results = [x for op in ops for x in op.results if any(u not in inside for u in x.users)]
    if not results:
        raise Error("this part gives nothing that the rest of the program uses", ops[0].location)

    earlier = function.body.ops[: function.body.ops.index(ops[-1])]
    before = _program(module, function, function.body.arguments, earlier, arguments)
    reached = unpack_results(interpret(before, *(x.copy() for x in arrays), entry="main"))
    return Cut(_program(module, function, arguments, [*constants, *ops], results), tuple(reached))


def layers_of(function: Function) -> list[str]:
    """Each path, and each that it lies inside."""
    paths = (op.location.layer.split(".") for op in function.body.ops if not op.is_constant)
    found = (".".join(path[:end]) for path in paths for end in range(1, len(path) + 1))
    return list(filter(None, dict.fromkeys(found)))


def _layer(function: Function, name: str) -> list[Operation]:
    """The start of a path may be left out, if only one layer ends so."""
    layers = layers_of(function)
    matches = [name] if name in layers else [x for x in layers if x.endswith(f".{name}")]
    if not layers:
        raise Error("this program has no layers, as one from wb.from_torch has; give an op instead")
    if not matches:
        endings = {x.split(".", n)[-1] for x in layers for n in range(x.count(".") + 1)}
        hint = suggestion(name, endings) or f"; there are {', '.join(layers[:6])}, and so on"
        raise Error(f"there is no layer `{name}`{hint}")
    if len(matches) > 1:
        raise Error(f"`{name}` may be {' or '.join(matches[:3])}; give more of its path")
    own = (op for op in function.body.ops[:-1] if not op.is_constant)
    return [op for op in own if f"{op.location.layer}.".startswith(f"{matches[0]}.")]


def _outermost(function: Function, op: Operation) -> Operation:
    """It may be the op of a copy, such as a lowering's first stage."""
    if not isinstance(op, Operation):
        raise Error(f"expected a layer's name or an op, but got {type(op).__name__}")
    around = {outer.id for outer in op.ancestors()}
    found = next((each for each in function.body.ops[:-1] if each.id in around), None)
    if found is None:
        raise op.error(f"is not one of the ops that @{function.sym_name} computes with")
    return found


def _reads(op: Operation) -> list[Value]:
    return [*op.operands, *(x for region in op.regions for x in region.captures())]


def _program(
    module: Module,
    function: Function,
    arguments: Sequence[Value],
    ops: Sequence[Operation],
    results: Sequence[Value],
) -> Module:
    """The module with another entry, `main`. What that does not need is left out."""
    copy = module.clone()
    copy.original = None
    for other in copy.body.ops:
        if isinstance(other, Function):
            other.set_attribute("sym_visibility", "private")
    if "main" in copy.symbols:
        copy.symbols["main"].set_attribute("sym_name", copy.unused_name("whole"))
    b = Builder(copy.body)
    b.location = function.location
    with b.region(types_of(arguments), isolated=True) as body:
        mapping = dict(zip(arguments, body.block.arguments, strict=True))
        for old, new in mapping.items():
            new.name = old.name
        for op in ops:
            b.clone(op, mapping)
        b.create("func.return", [mapping[x] for x in results])
    create_function(b, "main", body)
    return run_unrecorded(copy, borrowed("inline", "erase_unused_functions")).module
