"""The two functions that numba compiles: one for any kernel, and one that calls kernels.

A wrapper that Python can call takes numba longer to compile than a small kernel does. So kernels
have none. Each takes the address of its arguments, and all are called through `launch`.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from workbench.backend.cpu.simd.nests import build_nest
from workbench.backend.cpu.simd.values import call

_WORD = ir.IntType(64)


class Arguments(types.Opaque):
    """The address of a word for each parameter: an integer, or where a buffer begins.

    The type also holds the kernel's text, so that each kernel is one specialization of `kernel`.
    """

    def __init__(self, name: str, text: str = "", takes_buffer: Sequence[bool] = ()) -> None:
        super().__init__(name)
        self.text, self.takes_buffer = text, takes_buffer


register_model(Arguments)(models.OpaqueModel)
ANY_ARGUMENTS = Arguments("arguments")


def kernel(arguments: Any) -> Any:
    return _whole_text(arguments)


def launch(address: int, arguments: Any) -> Any:
    """From Python, `arguments` is a pair: `takes_buffer` as bytes, and a tuple of the values."""
    return _call_at(address, arguments)


@intrinsic
def _whole_text(typing: Any, arguments: Arguments) -> Any:
    def build(context: Any, b: ir.IRBuilder, signature: Any, given: Sequence[Any]) -> Any:
        words, passed = b.bitcast(given[0], _WORD.as_pointer()), []
        for number, is_buffer in enumerate(arguments.takes_buffer):
            type = cgutils.voidptr_t if is_buffer else _WORD
            passed.append(b.load(b.bitcast(b.gep(words, [_WORD(number)]), type.as_pointer())))
        return build_nest(b, arguments.text, passed)

    return types.int64(arguments), build


@intrinsic
def _call_at(typing: Any, address: types.Type, arguments: Arguments) -> Any:
    def build(context: Any, b: ir.IRBuilder, signature: Any, given: Sequence[Any]) -> Any:
        convention = context.call_conv
        type = convention.get_function_type(types.int64, [arguments]).as_pointer()
        callee = b.inttoptr(given[0], type)
        outcome, status = convention.call_function(b, callee, types.int64, [arguments], given[1:])
        with b.if_then(outcome.is_error, likely=False):  # Interrupt: see `polling.py`.
            convention.return_status_propagate(b, outcome)
        return status

    return types.int64(address, arguments), build


@unbox(Arguments)
def _words_of(type: Arguments, pair: Any, context: Any) -> NativeValue:
    b, python = context.builder, context.pyapi
    kinds, values = (
        python.bytes_as_string(python.tuple_getitem(pair, 0)),
        python.tuple_getitem(pair, 1),
    )
    count = python.tuple_size(values)
    words = b.alloca(_WORD, count)
    with cgutils.for_range(b, count) as loop:
        value = call(b, "PyTuple_GetItem", values.type, values, loop.index)
        word = b.gep(words, [loop.index])
        is_buffer = cgutils.is_true(b, b.load(b.gep(kinds, [loop.index])))
        with b.if_else(is_buffer) as (buffer, integer):
            with buffer:  # In NumPy's C interface, an array's `data` follows the object's header.
                data = cgutils.pointer_add(b, value, object.__basicsize__, words.type)
                b.store(b.load(data), word)
            with integer:
                b.store(python.long_as_longlong(value), word)
    return NativeValue(b.bitcast(words, cgutils.voidptr_t), is_error=python.c_api_error())
