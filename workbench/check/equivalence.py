"""`wb.equivalent`: judge a module that no pass of ours has made, such as one written by hand."""

from typing import Any

from workbench.check.assumptions import Assume
from workbench.check.checker import check
from workbench.check.report import Report
from workbench.dialects.func import Function, entry_function
from workbench.ir import Error, Module, Symbol, Type, compatible, counted
from workbench.rewrite import Lowering, Stage, lower


def equivalent(
    a: Module,
    b: Module,
    *inputs: Any,
    entry: str | None = None,
    vscale: int | None = None,
    threads: int | None = None,
    compiled: bool = True,
    assume: Assume = None,
) -> Report:
    """Does `b` compute what `a` does? The report is like that of `wb.check`, with two stages.

    `a` is the yardstick, as the input program is there. The two may be at any level: a memref may
    stand for a tensor of the same shape.
    """
    first, second = (lower(module, []).final for module in (a, b))
    wanted, given = entry_function(first, entry), entry_function(second, entry)
    _require_same_inputs(wanted, given)
    if given.sym_name != wanted.sym_name:
        if wanted.sym_name in second.symbols:
            _rename(second, wanted.sym_name, second.unused_name(wanted.sym_name))
        _rename(second, given.sym_name, wanted.sym_name)
    lowering = Lowering([Stage("a", first), Stage("b", second)], [])
    options: Any = {"vscale": vscale, "threads": threads, "compiled": compiled, "assume": assume}
    return check(lowering, *inputs, entry=wanted.sym_name, **options)


def _require_same_inputs(a: Function, b: Function) -> None:
    def fits(x: Type, y: Type) -> bool:
        return x.dtype == y.dtype and compatible(x.shape, y.shape)

    ours, theirs = a.function_type.inputs, b.function_type.inputs
    if len(ours) != len(theirs):
        cause = f"takes {counted(len(theirs), 'input')}, but the first takes {len(ours)}"
        raise Error(f"the second program {cause}", b.location)
    for number, (x, y) in enumerate(zip(ours, theirs, strict=True)):
        if not fits(x, y):
            cause = f"input {number} of the second program is {y}, but that of the first is {x}"
            raise Error(cause, b.location)


def _rename(module: Module, old: str, new: str) -> None:
    module.symbols[old].attributes["sym_name"] = new
    for op in module.walk():
        for key, value in op.attributes.items():
            if isinstance(value, Symbol) and value == Symbol((old,)):
                op.attributes[key] = Symbol((new,))
