"""Letting Interrupt into a kernel that runs for long.

Python handles a signal only between its own instructions. So a long loop burns fuel, and each time
that runs out, the kernel calls a Python function. If that raises, the kernel ends with the same
exception.
"""

from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from numba.core import callconv, cgutils

from workbench.backend import threads
from workbench.backend.cpu.simd.values import Operand, call, primitive

_POINTER = ir.IntType(8).as_pointer()


@primitive("fuel", gives=lambda amount: None)
def fuel(b: Builder, amount: Operand) -> Any:
    """A tank: what is left in it, and then what it holds when full. LLVM keeps it in registers."""
    tank = cgutils.alloca_once(b, amount.llvm.type, size=2)
    for place in range(2):
        b.store(amount.llvm, cgutils.gep(b, tank, place))
    return tank


@primitive("burn", gives=lambda tank, amount: None)
def burn(b: Builder, tank: Any, amount: Operand) -> None:
    left = b.sub(b.load(tank), amount.llvm)
    b.store(left, tank)
    with b.if_then(b.icmp_signed("<", left, left.type(0)), likely=False):
        b.store(b.load(cgutils.gep(b, tank, 1)), tank)
        with b.if_then(_poll_raises(b), likely=False):
            b.ret(callconv.RETCODE_EXC)  # To numba, "a Python exception is already set".


def _poll_raises(b: Builder) -> Any:
    """Call `threads.poll()`. It is found by name, since an address could not be cached on disk."""
    lock = call(b, "PyGILState_Ensure", ir.IntType(32))
    module = call(b, "PyImport_AddModule", _POINTER, _text(b, threads.__name__))
    function = call(b, "PyObject_GetAttrString", _POINTER, module, _text(b, threads.poll.__name__))
    outcome = call(b, "PyObject_CallObject", _POINTER, function, _POINTER(None))
    for reference in (function, outcome):
        call(b, "Py_DecRef", ir.VoidType(), reference)
    call(b, "PyGILState_Release", ir.VoidType(), lock)
    return cgutils.is_null(b, outcome)


def _text(b: Builder, text: str) -> Any:
    letters = cgutils.make_bytearray(text.encode() + b"\0")
    name = b.module.get_unique_name("text")
    return b.bitcast(cgutils.global_constant(b, name, letters), _POINTER)
