"""Programs that can be made at any size, each growing in another way, and what to do with them."""

import numpy as np

import workbench as wb
from workbench.backend.cpu.host import emit_program
from workbench.dialects.func import entry_function
from workbench.rewrite import run_unrecorded

T, S = "tensor<4xf32>", "tensor<f32>"


def function(body, arguments="", result="", value=""):
    ending = f"return {value} : {result}" if result else "return"
    return f"func.func @main({arguments}) -> ({result}) {{\n{body}\n{ending}\n}}"


def chain(*lines, type=T, start=""):
    """The lines, again and again. Each round makes `{new}` of `{old}`, and has its own `{n}`."""

    def program(count):
        rounds = (
            "\n".join(lines).format(new=f"%v{n + 1}", old=f"%v{n}", n=n, t=type)
            for n in range(count)
        )
        return _main("\n".join([start, *rounds]), f"%v{count}", type)

    return program


def _main(body, value, type, result=None):
    return function(
        body, f"%v0: {type}, %i: index, %e: f32, %k: tensor<i32>", result or type, value
    )


def functions(count):
    calls = chain("{new} = func.call @f{n}({old}) : ({t}) -> {t}")(count)
    body = f"(%x: {T}) -> {T} {{ %y = stablehlo.abs %x : {T} return %y : {T} }}\n"
    return calls + "".join(f"func.func private @f{n}{body}" for n in range(count))


def operands(count):
    pieces = [f"%p{n} = stablehlo.power %v0, %v0 {{number = {n}}} : {T}" for n in range(count)]
    names, whole = ", ".join(f"%p{n}" for n in range(count)), f"tensor<{4 * count}xf32>"
    joined = f"%y = stablehlo.concatenate {names}, dim = 0 : ({', '.join([T] * count)}) -> {whole}"
    return _main("\n".join([*pieces, joined]), "%y", T, whole)


def branches(count):
    branch = f"{{ %y = stablehlo.abs %v0 : {T} stablehlo.return %y : {T} }}"
    case = f'%z = "stablehlo.case"(%k) ({", ".join([branch] * count)}) : (tensor<i32>) -> {T}'
    return _main(case, "%z", T)


PROGRAMS = {
    "ops": chain("{new} = stablehlo.add {old}, %v0 : {t}"),
    "any size": chain("{new} = stablehlo.add {old}, %v0 : {t}", type="tensor<?xf32>"),
    "scalars": chain("{new} = arith.mulf {old}, %e : f32", type="f32"),
    "indices": chain("{new} = arith.addi {old}, %i : index", type="index"),
    "one source": chain(
        "%p{n} = stablehlo.multiply %shared, {old} : {t}",
        "{new} = stablehlo.reverse %p{n}, dims = [0] : {t}",
        start=f"%shared = stablehlo.exponential %v0 : {T}",
    ),
    "constants": chain(
        "%c{n} = stablehlo.constant dense<[{n}.0, 1.0, 2.0, 3.0]> : {t}",
        "{new} = stablehlo.add {old}, %c{n} : {t}",
    ),
    "reductions": chain(
        f"%s{{n}} = stablehlo.reduce({{old}} init: %zero) applies stablehlo.add"
        f" across dimensions = [1] : ({{t}}, {S}) -> {T}",
        f"%b{{n}} = stablehlo.broadcast_in_dim %s{{n}}, dims = [0] : ({T}) -> {{t}}",
        "{new} = stablehlo.subtract {old}, %b{n} : {t}",
        type="tensor<4x4xf32>",
        start=f"%zero = stablehlo.constant dense<0.0> : {S}",
    ),
    "reshapes": chain(
        "%m{n} = tensor.expand_shape {old} [[0, 1]] output_shape [2, 2] : {t} into tensor<2x2xf32>",
        "{new} = tensor.collapse_shape %m{n} [[0, 1]] : tensor<2x2xf32> into {t}",
    ),
    "slices": chain("{new} = tensor.extract_slice {old}[0] [4] [1] : {t} to {t}"),
    "updates": chain("{new} = tensor.insert %e into {old}[%i] : {t}"),
    "sizes": chain(
        "%n{n} = tensor.dim {old}, %c0 : {t}",
        "%j{n} = arith.subi %n{n}, %c1 : index",
        "{new} = tensor.insert %e into {old}[%j{n}] : {t}",
        type="tensor<?xf32>",
        start="%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index",
    ),
    "versions": chain(
        "%u{n} = tensor.insert %e into %shared[%i] : {t}",
        "{new} = stablehlo.add {old}, %u{n} : {t}",
        start=f"%shared = stablehlo.exponential %v0 : {T}",
    ),
    "loops": chain(
        "{new} = scf.for %j = %i to %c2 step %c2 iter_args(%x = {old}) -> {t} {{",
        "%y = tensor.insert %e into %x[%j] : {t} scf.yield %y : {t} }}",
        start="%c2 = arith.constant 2 : index",
    ),
    "functions": functions,
    "operands": operands,
    "branches": branches,
}


def _interpreting(text):
    module = wb.parse(text)
    types = entry_function(module).function_type.inputs
    inputs = [np.ones([4 if n < 0 else n for n in type.shape], type.dtype) for type in types]
    return lambda: wb.interpret(module, *inputs)


def _lowering(pipeline):
    def prepare(text):
        module = wb.parse(text)
        return lambda: wb.lower(module, pipeline)

    return prepare


def _emitting(text):
    """All of `wb.compile` but numba, which takes each kernel by itself."""
    module = wb.parse(text)
    return lambda: emit_program(entry_function(run_unrecorded(module, "plain").module))


STEPS = {
    "read": lambda text: lambda: str(wb.parse(text)),
    "interpret": _interpreting,
    "default": _lowering("default"),
    "fast": _lowering("fast"),
    "emit": _emitting,
}
"""From the text of a program to the work that is measured."""
