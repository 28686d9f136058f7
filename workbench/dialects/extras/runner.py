"""Printing: `vector.print`, and the functions that `mlir-runner` lends to a program.

A program declares such a function, as in `func.func private @printMemrefF32(memref<*xf32>)`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.dialects.func import Call, Function
from workbench.dialects.shared.console import HOLE, Console
from workbench.dialects.shared.views import layout_of
from workbench.ir import F64, INDEX, SCALARS, Array, Operation, Run, ScalarType, Type, VectorType
from workbench.ir.fields import STRING, Attr, OptionalOperand, enum
from workbench.ir.types import is_tensor_type, row_major_strides
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


class Print(Operation):
    """Prints a scalar, a vector or a string, and then some punctuation."""

    name = "vector.print"
    source = OptionalOperand(ScalarType, VectorType)
    punctuation = Attr(enum(_PUNCTUATION, "vector.punctuation<{}>"), "newline")
    string = Attr(STRING, "", key="stringLiteral")
    num_results = 0

    def verify(self) -> None:
        if self.source and (self.string or self.source.type.element.kind in ("none", "complex")):
            raise self.error("prints either a string or real numbers")

    def evaluate(self, run: Run, *operands: Array) -> None:
        self.to_console(run.console, *operands)

    def to_console(self, console: Console, numbers: Array | None = None) -> None:
        if self.source and numbers is not None:
            frame, type = HOLE, self.source.type
            for size in reversed(numbers.shape or (1,) * isinstance(type, VectorType)):
                frame = f"( {', '.join([frame] * size)} )"
            console.show(frame, numbers, type.element)
        console.write(self.string or _PUNCTUATION[self.punctuation])

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        """Only a value on the op's own line is its operand: the next line may start with one."""
        on_its_line = parser.location().line == parser.op_location.line
        parts = Parts([parser.operand()] if parser.peek("%") and on_its_line else [], [])
        if parts.operands:
            parser.expect(":")
            parser.types_of(parts.operands)
        while parser.peek("str") or parser.peek("punctuation"):
            if parser.word() == "str":
                parts.attributes["stringLiteral"] = parser.string()
            else:
                parts.attributes["punctuation"] = "".join(parser.delimited("<>", parser.word))
        parts.attributes |= parser.dictionary()
        return parts

    def print(self, printer: Printer) -> str:
        text = f" {printer.value(self.source)} : {self.source.type}" if self.source else ""
        text += f" str {attribute_text(self.string)}" if self.string else ""
        if self.punctuation != "newline" or not text:
            text += f" punctuation <{self.punctuation}>"
        return text + printer.attributes(self, self.attribute_fields)


class Passed(NamedTuple):
    """An argument of a routine, with the layout that a memref's description would give."""

    array: Array
    offset: int = 0
    strides: Sequence[int] = ()


def as_argument(type: Type, array: Array) -> Passed:
    offset, strides = (
        (0, row_major_strides(array.shape)) if is_tensor_type(type) else layout_of(array)
    )
    return Passed(array, offset, strides)


class Routine(NamedTuple):
    call: Callable[..., float | None]  # It takes the console, and each argument as `Passed`.
    prints: ScalarType | None = None

    def __call__(self, console: Console, *arguments: Passed) -> list[Array]:
        result = self.call(console, *arguments)
        return [] if result is None else [np.asarray(result)]


def _print_memref(element: ScalarType, is_unranked: bool, has_data: bool = True) -> Routine:
    def call(console: Console, x: Passed) -> None:
        shape = x.array.shape
        console.write(
            f"{'Unranked ' * is_unranked}Memref base@ = 0x0 rank = {len(shape)} "
            f"offset = {x.offset} sizes = {list(shape)} strides = {list(x.strides)}"
        )
        if has_data:
            frame = HOLE if shape else f"[{HOLE}]"
            for axis in reversed(range(len(shape))):
                gap = ", " + "\n" * (axis < len(shape) - 1) + " " * (axis + 1)
                frame = f"[{gap.join([frame] * shape[axis])}]"
            console.show(f" data = \n{frame}", x.array, element)
        console.write("\n")

    return Routine(call, element if has_data else None)


def _print_scalar(element: ScalarType, frame: str = HOLE, unit: float = 1) -> Routine:
    def call(console: Console, x: Passed) -> None:
        number = x.array.astype(np.int64) if element == INDEX else x.array
        console.show(frame, number if unit == 1 else np.asarray(number / unit), element)

    return Routine(call, element)


def _print_text(text: str) -> Routine:
    return Routine(lambda console: console.write(text))


def _routines() -> Iterator[tuple[str, str, Routine]]:
    """Each name, and its signature with `memref` for a tensor too."""
    names = {name: name for name in ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")}
    names |= {"ind": "index", "c32": "complex<f32>", "c64": "complex<f64>"}
    for suffix, name in names.items():
        element, unranked = SCALARS[name], f"(memref<*x{name}>) -> ()"
        yield f"printmemref{suffix}", unranked, _print_memref(element, True)
        yield f"printmemrefshape{suffix}", unranked, _print_memref(element, True, has_data=False)
        for rank in range(5):
            ranked = f"(memref<{'?x' * rank}{name}>) -> ()"
            yield f"printmemref{rank}d{suffix}", ranked, _print_memref(element, False)
    for name in ("i64", "f16", "bf16", "f32", "f64"):
        yield f"print{name}", f"({name}) -> ()", _print_scalar(SCALARS[name])
    yield "printu64", "(i64) -> ()", _print_scalar(INDEX)
    yield "printflops", "(f64) -> ()", _print_scalar(F64, f"{HOLE} GFLOPS\n", 1e9)
    for name, text in _PUNCTUATION.items():
        yield f"print{name}", "() -> ()", _print_text(text)
    yield "rtclock", "() -> f64", Routine(lambda console: float(console.clock()))
    yield "nanotime", "() -> i64", Routine(lambda console: int(console.clock() * 1e9))


_ROUTINES = {name: (signature, routine) for name, signature, routine in _routines()}


def library_routine(function: Function) -> Routine | None:
    """What a function without a body stands for. `print_memref_f32` is an older spelling."""
    found = None if function.has_body else _ROUTINES.get(function.sym_name.replace("_", "").lower())
    if found is None:
        return None
    signature, routine = found
    written = str(function.function_type).replace("tensor<", "memref<")
    if re.sub(r"\b\d+x|(?<=x)\d+x", "?x", written) != signature:
        raise function.error(f"declares @{function.sym_name}, which is {signature}, as {written}")
    return routine


def printed_elements(module: Operation) -> list[ScalarType] | None:
    """The types of the numbers that a program may print; or None, if it prints nothing at all."""
    found: list[ScalarType | None] = []
    for op in module.walk():
        if isinstance(op, Print):
            found.append(op.source.type.element if op.source else None)
        elif isinstance(op, Call) and (routine := library_routine(op.function)):
            found.append(routine.prints)
    return [element for element in dict.fromkeys(found) if element] if found else None
