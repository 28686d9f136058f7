"""What threads need to hand each other work without Python. `cpu/crew.py` uses it."""

import sys
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from numba.core import callconv, cgutils

from workbench.backend.cpu.simd.values import Form, Operand, call, primitive
from workbench.ir import INDEX

RAISED = 2**31
"""The status of a kernel that a Python exception has ended."""

_INDEX = Form(INDEX)


def _word(b: Builder, words: Any, place: Operand) -> Any:
    return b.gep(b.bitcast(words, _INDEX.llvm.as_pointer()), [place.llvm])


@primitive("atomic", gives=lambda kind, words, place, x: _INDEX)
def atomic(b: Builder, kind: str, words: Any, place: Operand, x: Operand) -> Any:
    """Update a word in one step, by "add", "max" or "xchg". Gives what it held."""
    return b.atomic_rmw(kind, _word(b, words, place), x.llvm, "seq_cst")


@primitive("peek", gives=lambda words, place: _INDEX)
def peek(b: Builder, words: Any, place: Operand) -> Any:
    """Load a word that another thread may be changing."""
    return b.load_atomic(_word(b, words, place), "acquire", 8)


@primitive("give_way", gives=lambda: None)
def give_way(b: Builder) -> None:
    """Let any other thread that is ready have this core."""
    call(b, "SwitchToThread" if sys.platform == "win32" else "sched_yield", ir.IntType(32))


@primitive("arguments", gives=lambda: None)
def arguments(b: Builder) -> Any:
    """The words that this kernel was called with. There may be more than it has parameters."""
    return b.function.args[-1]


@primitive("call", gives=lambda address, words: _INDEX)
def call_kernel(b: Builder, address: Operand, words: Any) -> Any:
    """All kernels have one signature: a place for the status, one for an exception, the words."""
    _, exception, own_words = b.function.args
    status, callee = cgutils.alloca_once(b, _INDEX.llvm), b.inttoptr(address.llvm, b.function.type)
    outcome = b.call(callee, [status, exception, b.bitcast(words, own_words.type)])
    return b.select(cgutils.is_null(b, outcome), b.load(status), _INDEX.llvm(RAISED))


@primitive("pass_on", gives=lambda status: None)
def pass_on(b: Builder, status: Operand) -> None:
    """If `simd.call` met an exception, end this kernel with it too."""
    with b.if_then(b.icmp_signed("==", status.llvm, _INDEX.llvm(RAISED)), likely=False):
        b.ret(callconv.RETCODE_EXC)
