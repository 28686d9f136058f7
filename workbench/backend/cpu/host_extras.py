"""The host's code for coverage: printing, mutable globals, and views that re-read a buffer."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from workbench.backend.cpu.views import View, product, times
from workbench.dialects import func, memref
from workbench.dialects.extras import memref as more_memref
from workbench.dialects.extras.runner import Print, library_routine
from workbench.ir import Operation, Value

if TYPE_CHECKING:
    from workbench.backend.cpu.host import HostEmitter

_VIEWS = more_memref.ReinterpretCast, more_memref.StridedMetadata, more_memref.View


def has_state(op: Operation) -> bool:
    """Whether it needs what lasts for a whole run: the console, or the globals."""
    if isinstance(op, func.Call):
        return library_routine(op.function) is not None
    return isinstance(op, Print) or (isinstance(op, memref.GetGlobal) and not op.target.constant)


def is_extra(op: Operation) -> bool:
    return isinstance(op, _VIEWS) or has_state(op)


@functools.singledispatch
def emit_extra(op: Operation, host: HostEmitter) -> None:
    raise NotImplementedError


@emit_extra.register(Print)
def _print(op: Print, host: HostEmitter) -> None:
    arguments = ["state.console", *map(host.as_array, op.operands)]
    host.line(f"{host.program.refer(op)}.to_console({', '.join(arguments)})  # {op.name}")


@emit_extra.register(func.Call)
def _call_the_runner(op: func.Call, host: HostEmitter) -> None:
    def passed(value: Value) -> str:
        held = host.get(value)
        layout = f", {held.offset}, {_listed(held.strides)}" if isinstance(held, View) else ""
        return f"Passed({host.as_array(value)}{layout})"

    routine = host.program.refer(library_routine(op.function))
    call = f"{routine}({', '.join(['state.console', *map(passed, op.operands)])})"
    if op.results:
        host.values[op.result] = host.named(host.taken(f"{call}[0]", op.type))
    else:
        host.line(call)


def _listed(numbers: Iterable[object]) -> str:
    return f"[{', '.join(map(str, numbers))}]"


@emit_extra.register(memref.GetGlobal)
def _global(op: memref.GetGlobal, host: HostEmitter) -> None:
    buffer = host.named(f"state.buffer({host.program.refer(op.target)})", "buf")
    host.values[op.result] = View.dense(str(buffer), op.type.shape)


@emit_extra.register(more_memref.ReinterpretCast)
def _reinterpret(op: more_memref.ReinterpretCast, host: HostEmitter) -> None:
    (offset,), sizes, strides = (
        tuple(map(host.expr, n)) for n in (op.offsets, op.sizes, op.strides)
    )
    buffer = host.view(op.source).buffer
    layout = f"{offset}, {_listed(sizes)}, {_listed(strides)}"
    test = f"reaches_outside(len({buffer}) // {op.type.dtype.itemsize}, {layout})"
    host.guard([test], op.error("is out of bounds"))
    view = View(buffer, sizes, strides, offset)
    host.values[op.result] = host.cast(op, view)


@emit_extra.register(more_memref.StridedMetadata)
def _metadata(op: more_memref.StridedMetadata, host: HostEmitter) -> None:
    view, width = host.view(op.source), op.type.dtype.itemsize
    buffer = host.named(f"{view.buffer} if len({view.buffer}) else allocate({width})", "buf")
    numbers = [host.named(number, "n") for number in (view.offset, *view.sizes, *view.strides)]
    host.values.update(zip(op.results, [View.dense(str(buffer), []), *numbers], strict=True))


@emit_extra.register(more_memref.View)
def _view(op: more_memref.View, host: HostEmitter) -> None:
    source, first, sizes = host.view(op.source), host.expr(op.shift), list(map(host.expr, op.sizes))
    end = host.named(f"{first} + {times(product(sizes), op.type.dtype.itemsize)}", "n")
    tests = [*(f"{n} < 0" for n in (first, *sizes)), f"{end} > {source.sizes[0]}"]
    host.guard(tests, op.error("is out of bounds"))
    buffer = host.named(f"{source.buffer}[{first}:{end}]", "buf")
    host.values[op.result] = View.dense(str(buffer), sizes)
