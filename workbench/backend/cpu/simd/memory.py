"""Loads and stores. A buffer is plain bytes, and an index counts elements of the type accessed.

Nothing here checks bounds: the emitter puts a check in front of any access that it cannot prove.
"""

from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from numba.core import cgutils

from workbench.backend.cpu.simd import narrow_floats
from workbench.backend.cpu.simd.values import Form, Operand, call, mangled, primitive, splat

_BYTE = ir.IntType(8)


def _stored_type(form: Form) -> ir.Type:
    if form.element.bits < 8 or narrow_floats.is_narrow(form.element):
        return form.shaped(ir.IntType(8 * form.element.dtype.itemsize))
    return form.llvm


def _to_memory(b: Builder, x: Operand) -> Any:
    """An element of fewer than 8 bits gets a byte to itself."""
    element = x.form.element
    bits = narrow_floats.to_bits(b, x.llvm, element) if narrow_floats.is_narrow(element) else x.llvm
    return b.zext(bits, _stored_type(x.form)) if element.bits < 8 else bits


def _from_memory(b: Builder, stored: Any, form: Form) -> Any:
    if narrow_floats.is_narrow(form.element):
        return narrow_floats.from_bits(b, stored, form.element)
    if form.element.kind == "bool":
        return b.icmp_unsigned("!=", stored, splat(stored.type, 0))
    return b.trunc(stored, form.llvm) if form.element.bits < 8 else stored


def _address(b: Builder, buffer: Any, index: Operand, form: Form) -> Any:
    elements = b.bitcast(buffer, _stored_type(Form(form.element)).as_pointer())
    return b.bitcast(b.gep(elements, [index.llvm]), _stored_type(form).as_pointer())


@primitive("load", gives=lambda buffer, index, form: Form.named(form))
def load(b: Builder, buffer: Any, index: Operand, form: str) -> Any:
    wanted = Form.named(form)
    return _from_memory(b, b.load(_address(b, buffer, index, wanted), align=1), wanted)


@primitive("store", gives=lambda buffer, index, x: None)
def store(b: Builder, buffer: Any, index: Operand, x: Operand) -> None:
    b.store(_to_memory(b, x), _address(b, buffer, index, x.form), align=1)


# A masked access is slow on most processors, and most of them are of a full vector: `is_full`.


@primitive("maskedload", gives=lambda buffer, index, mask, passthru, is_full: passthru.form)
def masked_load(
    b: Builder, buffer: Any, index: Operand, mask: Operand, passthru: Operand, is_full: Operand
) -> Any:
    address, type = _address(b, buffer, index, passthru.form), _stored_type(passthru.form)
    slot = cgutils.alloca_once(b, type)
    with b.if_else(is_full.llvm, likely=True) as (full, partial):
        with full:
            b.store(b.load(address, align=1), slot)
        with partial:
            arguments = address, splat(ir.IntType(32), 1), mask.llvm, _to_memory(b, passthru)
            b.store(call(b, f"llvm.masked.load.{mangled(type)}.p0", type, *arguments), slot)
    return _from_memory(b, b.load(slot), passthru.form)


@primitive("maskedstore", gives=lambda buffer, index, mask, x, is_full: None)
def masked_store(
    b: Builder, buffer: Any, index: Operand, mask: Operand, x: Operand, is_full: Operand
) -> None:
    address, stored = _address(b, buffer, index, x.form), _to_memory(b, x)
    with b.if_else(is_full.llvm, likely=True) as (full, partial):
        with full:
            b.store(stored, address, align=1)
        with partial:
            arguments = stored, address, splat(ir.IntType(32), 1), mask.llvm
            call(b, f"llvm.masked.store.{mangled(stored.type)}.p0", ir.VoidType(), *arguments)


@primitive("stack", gives=lambda size: None)
def stack(b: Builder, size: str) -> Any:
    """Room for `size` bytes on the stack. Every iteration of a loop gets the same room."""
    with b.goto_entry_block():
        memory = b.alloca(ir.ArrayType(_BYTE, max(1, int(size))))
        memory.align = 64
    return b.bitcast(memory, _BYTE.as_pointer())
