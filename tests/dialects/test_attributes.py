"""An attribute of an op's upstream definition is obeyed or refused, and never ignored."""

import importlib
import inspect
import re

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, op_names
from tests.tools import jax
from workbench.ir import REGISTRY

COMPILED = [False, pytest.param(True, marks=pytest.mark.slow)]
BOUND_BY_JAX = "arith builtin cf chlo func math memref scf sdy stablehlo vector"


@pytest.mark.slow
@pytest.mark.parametrize("dialect", BOUND_BY_JAX.split())
def test_each_op_declares_every_attribute_that_upstream_defines(dialect):
    """JAX ships the Python classes that MLIR generates from the ops' definitions."""
    jax()
    source = inspect.getsource(importlib.import_module(f"jaxlib.mlir.dialects._{dialect}_ops_gen"))
    undeclared = {}
    for text in source.split("\nclass "):
        name = re.search(r'OPERATION_NAME = "(.*)"', text)
        if kind := name and REGISTRY.get(name[1]):
            defined = set(re.findall(r'attributes\["(\w+)"\]', text))
            undeclared[kind.name] = defined - {*kind.attribute_fields, *kind.hints}
    assert undeclared
    assert {name: keys for name, keys in undeclared.items() if keys} == {}


def around(line):
    return f"""func.func @main(%x: tensor<4xf32>, %i: tensor<4xi32>, %u: tensor<4xui32>, %f: f32, %n: index) {{
      {line}
      return
    }}"""


def compare(how, x, element):
    tensor = f"tensor<4x{element}>"
    return f"%y = stablehlo.compare LT, {x}, {x}, {how} : ({tensor}, {tensor}) -> tensor<4xi1>"


def accurate(how):
    accuracy = f"#stablehlo.result_accuracy<{how}>"
    return f"%y = stablehlo.exponential %x {{result_accuracy = {accuracy}}} : tensor<4xf32>"


TOLERANCE = "mode = #stablehlo.result_accuracy_mode<TOLERANCE>"
REFUSED = {
    "%y = arith.truncf %f {roundingmode = 1 : i32} : f32 to f16": "rounds to the nearest",
    compare("UNSIGNED", "%i", "i32"): "cannot compare i32 as UNSIGNED",
    compare("SIGNED", "%u", "ui32"): "cannot compare ui32 as SIGNED",
    compare("SIGNED", "%x", "f32"): "cannot compare f32 as SIGNED",
    accurate(f"atol = 0.0, rtol = 0.0, ulps = 0, {TOLERANCE}"): "cannot promise",
    "check.expect_close %x, %x, max_ulp_difference = 1, min_ulp_difference = 1 : "
    "tensor<4xf32>, tensor<4xf32>": "min_ulp_difference",
    '%y = "stablehlo.negate"(%x) <{twice = true}> : (tensor<4xf32>) -> tensor<4xf32>': "`twice`",
    '%y = "chlo.constant_like"(%x) {value = 1.5 : f32} : (tensor<4xf32>) -> tensor<4xi32>': "1.5",
    "%y = stablehlo.negate %x {dimension = 0} : tensor<4xf32>": "no attribute `dimension`",
    "%y = stablehlo.reverse %x, dims = [0] {dimension = 0} : tensor<4xf32>": "mean `dimensions`",
    "%y = bufferization.to_buffer %x {read_only = false} : tensor<4xf32> to memref<4xf32>": "unit",
}


@pytest.mark.parametrize("line", REFUSED)
def test_what_cannot_be_obeyed_is_refused_on_its_line(line):
    with pytest.raises(wb.Error, match=REFUSED[line]) as caught:
        wb.parse(around(line))
    assert caught.value.location.line == 2


@pytest.mark.parametrize("note", ["seen", 'mhlo.sharding = "{replicated}"'])
def test_a_note_that_is_not_meant_for_the_op_is_kept(note):
    assert note in str(wb.parse(around(f"%y = stablehlo.negate %x {{{note}}} : tensor<4xf32>")))


@pytest.mark.parametrize("compiled", COMPILED)
def test_a_raised_accuracy_rounds_once_from_f64(compiled):
    line = accurate("mode = #stablehlo.result_accuracy_mode<HIGHEST>").replace("<4x", "<64x")
    text = f"func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {{ {line}\n"
    x = np.linspace(-20, 20, 64, dtype=np.float32)
    expected = np.exp(x.astype(np.float64)).astype(np.float32)
    assert_every_stage(text + "return %y : tensor<64xf32> }", [x], expected, compiled=compiled)


def test_a_call_that_is_marked_no_inline_stays():
    text = """func.func private @f(%x: tensor<2xi32>) -> tensor<2xi32> attributes {no_inline} {
      %y = stablehlo.negate %x : tensor<2xi32>
      return %y : tensor<2xi32>
    }
    func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
      %y = call @f(%x) : (tensor<2xi32>) -> tensor<2xi32>
      return %y : tensor<2xi32>
    }"""
    x = np.array([1, -2], np.int32)
    assert "func.call" in op_names(assert_every_stage(text, [x], -x, compiled=False).final)


def matmul(op, given, summed):
    a, c = f"tensor<2x2x{given}>", f"tensor<2x2x{summed}>"
    if not op.startswith('"'):
        op += f" ins(%a, %b : {a}, {a}) outs(%c : {c}) -> {c}"
    return f"func.func @main(%a: {a}, %b: {a}, %c: {c}) -> {c} {{ %y = {op}\n return %y : {c} }}"


TRANSPOSING = """indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>,
    affine_map<(m, n, k) -> (m, n)>]"""
GENERIC = f""""linalg.matmul"(%a, %b, %c) <{{{TRANSPOSING}, operandSegmentSizes = array<i32: 2, 1>}}> ({{
  ^bb0(%x: i32, %z: i32, %sum: i32):
    %product = arith.muli %x, %z : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
}}) : (tensor<2x2xi32>, tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>"""
A, B = np.array([[[1, 2], [-3, 4]], [[5, -6], [7, 8]]], np.int32)
UNSIGNED = "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}"
MATMULS = {
    "generic form": (GENERIC, "i32", "i32", np.int32, A.T @ B),
    "custom form": (f"linalg.matmul {TRANSPOSING}", "i32", "i32", np.int32, A.T @ B),
    "booleans": ("linalg.matmul", "i1", "i1", bool, np.ones((2, 2), bool)),
    "signed": ("linalg.matmul", "i8", "i32", np.int8, A @ B),
    "unsigned": (UNSIGNED, "i8", "i32", np.int8, (A % 256) @ (B % 256)),
}


@pytest.mark.parametrize("compiled", COMPILED)
@pytest.mark.parametrize("case", MATMULS)
def test_matmul_follows_its_maps_and_element_types(case, compiled):
    op, given, summed, dtype, expected = MATMULS[case]
    inputs = [A.astype(dtype), B.astype(dtype), np.zeros_like(expected)]
    stages = compiled and ["input", "lower-to-loops"]
    assert_every_stage(matmul(op, given, summed), inputs, expected, compiled=stages)


VIEW = "memref<1xi32, strided<[1], offset: 1>>"
WRITES = [
    "memref.store %v, %g[%n] : memref<2xi32>",
    "memref.copy %own, %g : memref<2xi32> to memref<2xi32>",
    "linalg.fill ins(%v : i32) outs(%g : memref<2xi32>)",
    f"%s = memref.subview %g[1] [1] [1] : memref<2xi32> to {VIEW}\n"
    f"memref.store %v, %s[%n] : {VIEW}",
    "%s = arith.select %p, %g, %own : memref<2xi32>\nmemref.store %v, %s[%n] : memref<2xi32>",
    "call @write(%own, %g) : (memref<2xi32>, memref<2xi32>) -> ()",
]


def with_constant(lines):
    return f"""memref.global constant @g : memref<2xi32> = dense<[1, 2]>
    func.func private @write(%from: memref<2xi32>, %to: memref<2xi32>) {{
      memref.copy %from, %to : memref<2xi32> to memref<2xi32>
      return
    }}
    func.func @main(%own: memref<2xi32>, %v: i32, %n: index, %p: i1) {{
      %g = memref.get_global @g : memref<2xi32>
      {lines}
      return
    }}"""


@pytest.mark.parametrize("lines", WRITES)
def test_a_write_to_a_constant_is_refused_however_it_gets_there(lines):
    with pytest.raises(wb.Error, match="that is the constant @g"):
        wb.parse(with_constant(lines))


def test_a_constant_may_be_handed_to_a_function_that_only_reads_it():
    own = np.zeros(2, np.int32)
    module = wb.parse(with_constant(WRITES[-1].replace("%own, %g", "%g, %own")))
    wb.interpret(module, own, 0, 0, True)
    assert own.tolist() == [1, 2]
