"""Older text, ops that we do not know, and the ops that upstream cannot run for us."""

from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_every_stage, op_names, random_array

X, ROW = random_array([2, 3], np.float32), np.float32([1, 2, 4])
T, M, V = "tensor<2x3xf32>", "memref<2x3xf32>", "vector<3xf32>"

# Each body makes %y of %x : T and %v : V, with the constants %c0, %c1, %one and %i.
OLDER = {
    "std": (f"%m = memref.buffer_cast %x : {M}\n%a = load %m[%c1, %c0] : {M}\n%y = std.mulf %a, %a : f32", "f32", X[1, 0] ** 2),
    "dim": (f"%n = memref.dim %x, %c1 : {T}\n%y = index_cast %n : index to i32", "i32", np.int32(3)),
    "fill": (f"%m = alloc() : {M}\nlinalg.fill(%m, %one) : {M}, f32\n%y = memref.tensor_load %m : {M}", T, X * 0 + 1),
    "converting fill": (f"%y = linalg.fill ins(%i : i32) outs(%x : {T}) -> {T}", T, X * 0 + 2),
    "copy": (f"%a = bufferization.to_memref %x : {M}\n%b = memref.alloc() : {M}\nlinalg.copy(%a, %b) : {M}, {M}\n%y = bufferization.to_tensor %b : {M}", T, X),
    "lanes": (f"%a = vector.extractelement %v[%i : i32] : {V}\n%b = vector.insertelement %a, %v[%c0 : index] : {V}\n%y = vector.extract %b[0] : {V}", "f32", ROW[2]),
    "expand": (f"%a = tensor.cast %x : {T} to tensor<?x?xf32>\n%b = linalg.tensor_collapse_shape %a [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>\n%y = tensor.expand_shape %b [[0, 1]] : tensor<?xf32> into tensor<?x2xf32>", "tensor<?x2xf32>", X.reshape(3, 2)),
    "pad": (f"%y = linalg.pad_tensor %x low[0, 1] high[0, 0] {{ ^bb0(%a: index, %b: index): linalg.yield %one : f32 }} : {T} to tensor<2x4xf32>", "tensor<2x4xf32>", np.pad(X, [(0, 0), (1, 0)], constant_values=1)),
    "transposed": (f"%a = tensor.splat %one : tensor<2x2xf32>\n%y = linalg.matmul_transpose_b ins(%x, %x : {T}, {T}) outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>", "tensor<2x2xf32>", X @ X.T + 1),
    "elemwise": (f"%y = linalg.elemwise_binary {{fun = #linalg.binary_fn<max_signed>}} ins(%x, %one : {T}, f32) outs(%x : {T}) -> {T}", T, np.maximum(X, 1)),
    "map": (f"%y = linalg.map ins(%x : {T}) outs(%x : {T}) (%a: f32) {{ %b = arith.addf %a, %one : f32\nlinalg.yield %b : f32 }}", T, X + 1),
    "reduce": (f"%n = memref.dim %x, %c1 : {T}\n%y = scf.parallel (%k) = (%c0) to (%n) step (%c1) init (%one) -> f32 {{ %a = tensor.extract %x[%c0, %k] : {T}\nscf.reduce(%a) : f32 {{ ^bb0(%p: f32, %q: f32): %r = addf %p, %q : f32\nscf.reduce.return %r : f32 }}\nscf.yield }}", "f32", X[0].sum() + 1),
    "segments": (f'%m = "memref.alloc"() {{operand_segment_sizes = dense<0> : vector<2xi32>}} : () -> {M}\n%y = memref.rank %m : {M}', "index", np.int64(2)),
    "flags": ("%y = arith.extf %one fastmath<contract> : f32 to f64", "f64", np.float64(1)),
    "broadcast": (f"%y = stablehlo.broadcast %x, sizes = [2] : ({T}) -> tensor<2x2x3xf32>", "tensor<2x2x3xf32>", np.stack([X, X])),
    "scan": (f"%a = vector.broadcast %one : f32 to vector<f32>\n%y, %b = vector.scan <mul>, %v, %a {{inclusive = false, reduction_dim = 0}} : {V}, vector<f32>", V, np.float32([1, 1, 2])),
    "scan of rows": (f"%a = vector.transfer_read %x[%c0, %c0], %one : {T}, vector<2x3xf32>\n%s = arith.constant dense<9.0> : vector<2xf32>\n%y, %b = vector.scan <add>, %a, %s {{inclusive = true, reduction_dim = 1}} : vector<2x3xf32>, vector<2xf32>", "vector<2x3xf32>", X.cumsum(1)),
    "infinite": (f"%a = arith.divf %v, %v : {V}\n%b = math.atanh %a : {V}\n%y = math.isinf %b : {V}", "vector<3xi1>", np.ones(3, bool)),
    "power": ("%y = math.ipowi %i, %i : i32", "i32", np.int32(4)),
    "switch of no case": ("%y = scf.index_switch %c0 -> f32 default { scf.yield %one : f32 }", "f32", np.float32(1)),
}  # fmt: skip


@pytest.mark.parametrize("compiled", [False, pytest.param({"input"}, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", OLDER)
def test_it_is_read_and_means_what_it_should(name, compiled):
    body, type, expected = OLDER[name]
    text = f"""util.func public @main(%x: {T}, %v: {V}) -> {type} {{
      %c0 = constant 0 : index
      %c1 = index.constant 1
      %one = constant 1.0 : f32
      %i = constant 2 : i32
      {body}
      util.return %y : {type}
    }}"""
    assert_every_stage(text, [X, ROW], expected, compiled=compiled)


def test_batch_norm_grad_is_the_gradient():
    jax = tools.jax()
    x, gradient = (np.random.default_rng(n).normal(size=[4, 3, 2]) for n in range(2))
    scale = np.array([1.0, -2.0, 0.5])

    def normalized(x, scale, offset):
        mean, variance = x.mean((0, 2), keepdims=True), x.var((0, 2), keepdims=True)
        return (x - mean) / (variance + 0.25) ** 0.5 * scale[:, None] + offset[:, None]

    expected = jax.vjp(normalized, x, scale, scale)[1](gradient)
    data, each = "tensor<?x3x2xf64>", "tensor<3xf64>"
    text = f"""func.func @main(%x: {data}, %s: {each}, %m: {each}, %v: {each}, %g: {data}) -> ({data}, {each}, {each}) {{
      %r:3 = "stablehlo.batch_norm_grad"(%x, %s, %m, %v, %g) {{epsilon = 0.25 : f32, feature_index = 1}}
        : ({data}, {each}, {each}, {each}, {data}) -> ({data}, {each}, {each})
      return %r#0, %r#1, %r#2 : {data}, {each}, {each}
    }}"""
    inputs = [x, scale, x.mean((0, 2)), x.var((0, 2)), gradient]
    assert_every_stage(text, inputs, expected, tolerance=1e-12, compiled=False, scale=1.0)


UNKNOWN = """#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @main(%x: i32, %dense: tensor<2x2xf32>) -> i32 {
  %sum = llvm.add %x, %x : i32
  %twice = arith.muli %sum, %x : i32
  %own = "toy.twist"(%twice) {turns = 3} : (i32) -> i32
  %sparse = sparse_tensor.convert %dense : tensor<2x2xf32> to tensor<2x2xf32, #csr>
  return %own : i32
}"""


def test_unknown_ops_open_as_text_and_graph():
    module = wb.parse(UNKNOWN)
    assert {"llvm.add", "toy.twist", "sparse_tensor.convert"} <= set(op_names(module))
    assert str(wb.parse(str(module))) == str(module)
    assert "%sum = llvm.add %x, %x : i32" in str(module)
    assert "llvm.add" in module.graph().source


@pytest.mark.parametrize("run", [wb.compile, lambda m: wb.interpret(m, 1, np.eye(2, dtype="f"))])
def test_running_them_names_all_that_is_missing(run):
    with pytest.raises(wb.Error) as caught:
        run(wb.parse(UNKNOWN))
    assert caught.value.cause.startswith("llvm.add")
    assert caught.value.cause.endswith("toy.twist (line 5), sparse_tensor.convert (line 6)")


@pytest.mark.parametrize("name", ["cf", "vector", "memref"])
def test_whole_programs_in_the_llvm_dialect_open_and_print_back(name):
    text = tools.in_llvm((Path(__file__).parent / "programs" / f"{name}.mlir").read_text())
    module = wb.parse(text)
    assert op_names(module).count("llvm.call") == text.count("llvm.call")
    assert sorted(op_names(wb.parse(tools.mlir_opt(str(module))))) == sorted(op_names(module))


PRINTS = """func.func @main(%x: f32) {
  %y = arith.addf %x, %x : f32
  vector.print str "twice: "
  vector.print %y : f32
  return
}"""


@pytest.mark.parametrize(
    ("edit", "detail"),
    [
        (lambda op, rewriter: rewriter.erase(op), "as line 1 it prints `twice:`, not `twice: f32`"),
        (lambda op, rewriter: rewriter.set_operand(op, 0, op.source.op.operands[0]), "the printed f32 at [0] is 3.0, not 6.0"),
    ],
)  # fmt: skip
def test_the_check_compares_what_is_printed(edit, detail, capsys):
    @wb.pattern("vector.print")
    def careless(op, rewriter):
        if op.source and op.source.op:
            edit(op, rewriter)

    report = wb.check(wb.lower(wb.parse(PRINTS), careless), np.float32(3), compiled=False)
    assert (report.stages[-1].verdict, report.stages[-1].detail) == ("wrong", detail)
    assert report.culprit.pattern == "careless"
    assert not capsys.readouterr().out
