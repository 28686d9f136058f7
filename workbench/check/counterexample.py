"""Inputs on which a program goes wrong, and the test that can be made of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench import build
from workbench.analysis.functions import uses_vscale
from workbench.dialects.check import ulps_apart
from workbench.dialects.func import create_function, entry_function
from workbench.interpreter import Results
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Array, Builder, Error, Module, Symbol, Value, hooks
from workbench.ir.types import SCALARS, MemRefType, TensorType, Type
from workbench.rewrite import run_unrecorded
from workbench.syntax.saving import write_weights
from workbench.syntax.weights import setting_aside, stem_of
from workbench.version import __version__

_MAX_ULPS = 1000  # That the saved test allows. It allows fewer if the fault is smaller.


@dataclass(eq=False)
class Counterexample:
    """`actual` is None if the wrong program could not be run at all."""

    class Origin(NamedTuple):
        program: Module  # What the wrong pass, or the backend, was given.
        entry: str
        vscale: int
        story: str
        wrong: Sequence[Array]  # As in a Judgement.

    inputs: tuple[Array, ...]
    expected: Results
    actual: Results
    origin: Origin | None = None

    def mlir(self) -> str:
        """A program without arguments that checks itself. It passes until the fault is applied."""
        assert self.origin is not None, "a counterexample from wb.check knows its program"
        notes = [
            "This program checks itself. It fails once it has gone through what is blamed here:",
            self.origin.story,
            *repr(self).splitlines(),
            f"Found by Workbench {__version__}.",
        ]
        comments = "".join(f"// {line}\n" for note in notes for line in note.splitlines())
        return f"{comments}{self._test(self.origin)}\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `mlir()` to a file. A file that holds something else is left alone."""
        with setting_aside(stem_of) as weights:
            file, text = Path(path), self.mlir().encode()
        try:
            if not (file.is_file() and file.read_bytes() == text):
                with file.open("xb") as stream:
                    stream.write(text)
        except FileExistsError:
            raise Error(f"{file} exists already; delete it, or choose another name") from None
        except OSError as problem:
            raise Error(f"cannot write {file}: {problem.strerror}") from None
        write_weights(weights, file)
        return file

    def _test(self, origin: Origin) -> Module:
        module = origin.program.clone()
        if uses_vscale(module):
            module = run_unrecorded(module, f"set-vscale{{vscale={origin.vscale}}}").module
        function = entry_function(module, origin.entry)
        if "main" in module.symbols:
            module.symbols["main"].attributes["sym_name"] = module.unused_name("program")
        function.attributes["sym_visibility"] = "public"  # `inline` drops unused private ones.
        signature, b = function.function_type, Builder(module.body)
        with b, b.region(isolated=True) as body:
            pairs = zip(self.inputs, signature.inputs, strict=True)
            arguments = [_literal(b, *pair) for pair in pairs]
            callee = {"callee": Symbol((function.sym_name,))}
            call = b.create("func.call", [arguments], signature.results, callee)
            outputs = [member for result in call.results for member in _members(b, result)]
            outputs += [x for position, x in enumerate(arguments) if function.may_write(position)]
            actuals = [] if self.actual is None else unpack_results(self.actual)
            for number, (output, wanted) in enumerate(
                zip(outputs, unpack_results(self.expected), strict=False)
            ):
                is_blamed = number == len(origin.wrong) - 1
                _expect(
                    b, output, wanted, *(actuals[number], origin.wrong[-1]) if is_blamed else ()
                )
            b.create("func.return", [], [])
        create_function(b, "main", body)
        module.verify()
        return module

    def __repr__(self) -> str:
        rows = [(f"input {number}", x) for number, x in enumerate(self.inputs)]
        for title, results in (("expected", self.expected), ("actual", self.actual)):
            arrays = [] if results is None else unpack_results(results)
            rows += [
                (f"{title} {n}" if len(arrays) > 1 else title, x) for n, x in enumerate(arrays)
            ]
        lines = [f"{title + ':':12}{_text(array, 12)}" for title, array in rows]
        return "\n".join(lines + [f"{'actual:':12}an error"] * (self.actual is None))

    def _repr_html_(self) -> str:
        return hooks.show_counterexample(self)


def _text(array: Array, indent: int) -> str:
    if array.size == 0:
        return f"no elements, in the shape {list(array.shape)}"
    if array.size > 64:  # Shrinking has left it mostly zeros, or else it is too large to print.
        others = np.argwhere((array != 0) | np.signbit(array.astype(complex).real))
        if len(others) <= 6:
            listing = "".join(f", {array[tuple(at)]} at {at.tolist()}" for at in others)
            return f"zeros in the shape {list(array.shape)}{listing.replace(',', ', but', 1)}"
    text = np.array2string(
        array, 88, separator=", ", prefix=" " * indent, formatter={"all": str}, threshold=64
    )
    return text.replace("\n\n", "\n")


def _literal(b: Builder, array: Array, type: Type) -> Value:
    if isinstance(type, MemRefType):
        source = _literal(b, array, TensorType(array.shape, type.element))
        buffer = build.allocate(array.shape, type.element)
        b.create(
            "memref.copy", [b.value("bufferization.to_buffer", source, read_only=True), buffer], []
        )
        return build.cast(buffer, type)
    if not isinstance(type, TensorType):
        return b.constant(array, type)
    constant = b.constant(array, type.with_shape(array.shape), "stablehlo.constant")
    return build.cast(constant, type)


def _members(b: Builder, value: Value) -> list[Value]:
    if not hasattr(value.type, "members"):
        return [value]
    parts = range(len(value.type.members))
    return [
        x
        for i in parts
        for x in _members(b, b.value("stablehlo.get_tuple_element", value, index=i))
    ]


def _expect(
    b: Builder,
    output: Value,
    expected: Array,
    actual: Array | None = None,
    wrong: Array | None = None,
) -> None:
    """The test leaves room for rounding, but not as much as the fault takes."""
    if isinstance(output.type, MemRefType):
        output = b.value("bufferization.to_tensor", output, restrict=True)
    type, ulps = output.type, _MAX_ULPS
    if isinstance(type, TensorType):
        type = type.with_shape(expected.shape)
    if actual is not None and wrong is not None and type.element.kind in ("float", "complex"):
        parts = [(part(actual[wrong]), part(expected[wrong])) for part in (np.real, np.imag)]
        if (actual == expected)[wrong].all() and type.element.kind == "float":
            # The check ops take -0.0 for 0.0. Their bits tell them apart.
            bits = type.with_element(SCALARS[f"i{type.element.bits}"])
            cast = "stablehlo.bitcast_convert" if isinstance(type, TensorType) else "arith.bitcast"
            output = b.value(cast, output, type=output.type.with_element(bits.element))
            type, expected = bits, expected.view(bits.dtype)
        else:
            ulps = min(ulps, max(int(ulps_apart(x, y).max()) for x, y in parts) // 2)
    operands = [output, _literal(b, expected, type)]
    if type.element.is_integer:
        b.create("check.expect_eq", operands, [])
    else:
        b.create("check.expect_close", operands, [], {"max_ulp_difference": ulps})
